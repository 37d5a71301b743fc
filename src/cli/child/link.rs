//! What dlock and its watchdog tell each other, as lines of JSON on a socket pair.

use std::{io, os::unix::net};

use libc::{c_int, pid_t};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::UnixStream,
};

use super::limit::Limit;

/// From dlock to the watchdog.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start {
        env: Vec<(String, Option<String>)>,
        limit: Limit,
        foreground: bool,
    },
    /// Replaces the limit, after a renewal or a loss.
    Limit(Limit),
    /// Passes on a signal by which a process has asked dlock to stop.
    Stop(c_int),
    /// Passes on any other signal, such as a terminal's.
    Signal(c_int),
}

/// From the watchdog to dlock.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The command starts in this process group, or has moved to it.
    Group(pid_t),
    Stopped {
        signal: c_int,
    },
    /// A terminal sent this signal to the command's group.
    Interrupted {
        signal: c_int,
    },
    /// The limit has come, and the command gets SIGTERM.
    CuttingShort,
    /// The command has ended, and what it left running gets SIGTERM.
    Stragglers,
    /// SIGKILL has not ended everything.
    Survivors,
    /// Nothing of the command is left.
    Ended(End),
}

/// How a command ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum End {
    /// By itself and within its limit, with this `wait(2)` status.
    InTime(c_int),
    /// Its limit came first.
    CutShort,
    /// Its limit came before its start, so it never ran.
    TooLate,
    /// It could not be started, for this `errno`.
    NotStarted(c_int),
    /// The watchdog was killed, and the command's process group with it. `all_dead` if surely nothing else is left.
    Unguarded { all_dead: bool },
}

pub struct Link(Lines<BufReader<UnixStream>>);

impl Link {
    pub fn new(socket: net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self(BufReader::new(UnixStream::from_std(socket)?).lines()))
    }

    /// A peer that is gone shows in [`Self::receive`].
    pub async fn send(&mut self, message: &impl Serialize) {
        let _ = self.0.get_mut().write_all(&encode(message)).await;
    }

    /// Drops the message rather than wait for a peer that has stopped reading.
    pub fn offer(&mut self, message: &impl Serialize) {
        let _ = rustix::io::write(self.0.get_mut().get_ref(), &encode(message));
    }

    /// `None` once the peer is gone. Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("a message is plain data");
    line.push(b'\n');
    line
}
