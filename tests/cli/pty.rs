//! An interactive bash on a pseudo-terminal.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Write},
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, process::CommandExt},
    },
    process::Child,
    sync::{Arc, Mutex},
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    process::{self, Pid, Signal},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::support::{Namespace, eventually_some};

const PROMPT: &str = "PROMPT> ";
pub const CTRL_C: &str = "\x03";
pub const CTRL_Z: &str = "\x1a";

pub struct Shell {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been matched.
    seen: usize,
    bash: Child,
}

/// The two ends of a new terminal: the user's and the program's.
pub fn open() -> (OwnedFd, OwnedFd) {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&master).unwrap();
    pty::unlockpt(&master).unwrap();
    let path = pty::ptsname(&master, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(OsStr::from_bytes(path.as_bytes()), flags, Mode::empty()).unwrap();
    (master, device)
}

impl Shell {
    pub async fn open(namespace: &Namespace) -> Self {
        let (master, device) = open();
        let mut bash = namespace.command("bash");
        bash.args(["--norc", "--noediting", "-i"]).current_dir(namespace.path(""));
        bash.env("PS1", PROMPT).env("TERM", "xterm").env("HISTFILE", "").env_remove("NO_COLOR");
        bash.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap()).stderr(device);
        let take_terminal = || {
            process::setsid()?;
            super::stage::default_signals();
            Ok(process::ioctl_tiocsctty(std::io::stdin())?)
        };
        // SAFETY: it makes only system calls.
        let bash = unsafe { bash.pre_exec(take_terminal) }.spawn().unwrap();
        let mut shell = Self { keyboard: File::from(master), screen: Arc::default(), seen: 0, bash };
        shell.resize(160);
        let (mut output, screen) = (shell.keyboard.try_clone().unwrap(), shell.screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                screen.lock().unwrap().extend(&chunk[..length]);
            }
        });
        shell.prompt().await;
        shell
    }

    pub fn resize(&self, columns: u16) {
        tcsetwinsize(&self.keyboard, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line, and reads past its echo.
    pub async fn enter(&mut self, line: &str) {
        self.press(&format!("{line}\n"));
        self.expect(&format!("{line}\r\n")).await;
    }

    /// Waits for `text`, and gives what came before it.
    pub async fn expect(&mut self, text: &str) -> String {
        let before = eventually_some(&format!("the terminal shows {text:?}"), async || {
            let screen = self.screen.lock().unwrap();
            let end = screen[self.seen..].windows(text.len()).position(|window| window == text.as_bytes())?;
            Some(screen[self.seen..][..end].to_vec())
        })
        .await;
        self.seen += before.len() + text.len();
        String::from_utf8_lossy(&before).into_owned()
    }

    pub async fn prompt(&mut self) -> String {
        self.expect(PROMPT).await
    }

    /// Waits for the prompt, checks the exit code, and gives what came before the prompt.
    pub async fn ends_with(&mut self, code: i32) -> String {
        let output = self.prompt().await;
        self.enter("echo $?").await;
        assert_eq!(self.prompt().await.trim(), code.to_string());
        output
    }

    /// What closing the window does.
    pub fn hang_up(&self) {
        let _ = process::kill_process(Pid::from_child(&self.bash), Signal::HUP);
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.bash.wait();
        if std::thread::panicking() {
            eprintln!(
                "--- the terminal\n{}",
                String::from_utf8_lossy(&self.screen.lock().unwrap()).replace('\x1b', "^[")
            );
        }
    }
}
