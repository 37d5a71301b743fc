//! Notices that etcd has gone back in time, as after a restore with no revision bump.
//!
//! A watch does not show that: from a version that lies in the future, it is only silent.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use super::input::{Input, Rewind};
use crate::rest::{Resource, Rest};

const INTERVAL: Duration = Duration::from_secs(5);
/// A restore begins with an outage, and new writes soon hide how far it went back.
const INTERVAL_IN_OUTAGE: Duration = Duration::from_secs(1);

/// How far the operator has seen the cluster's history go.
#[derive(Default)]
pub struct History {
    highest_version: AtomicU64,
    restarts: watch::Sender<()>,
}

impl History {
    pub fn highest_version(&self) -> u64 {
        self.highest_version.load(Ordering::Relaxed)
    }

    pub fn note_version(&self, version: u64) {
        self.highest_version.fetch_max(version, Ordering::Relaxed);
    }

    /// Forgets it, and has every watch list again.
    pub fn restart(&self) {
        self.highest_version.store(0, Ordering::Relaxed);
        self.restarts.send_replace(());
    }

    pub fn restarts(&self) -> watch::Receiver<()> {
        self.restarts.subscribe()
    }

    /// Never returns. `namespace` is any in which the operator may list locks.
    pub async fn look_out(&self, rest: &Rest, namespace: &str, inputs: &mpsc::Sender<Input>) {
        loop {
            let from = self.highest_version();
            let pause = match rest.present_version(Resource::Locks, namespace).await {
                Ok(to) if to < from => {
                    let _ = inputs.send(Input::Rewind(Rewind { from, to })).await;
                    INTERVAL
                }
                Ok(present) => {
                    self.note_version(present);
                    INTERVAL
                }
                Err(error) if error.code().is_some_and(|code| code == 404 || code == 429) => {
                    error.retry_after().unwrap_or_default().max(INTERVAL)
                }
                Err(error) => error.retry_after().unwrap_or(INTERVAL_IN_OUTAGE),
            };
            sleep(pause).await;
        }
    }
}
