//! What all requests share.

use std::sync::Arc;

use tokio::sync::watch;

use super::{limits::Limits, waiting_room::WaitingRoom};
use crate::{Client, Error};

pub(crate) struct Gateway {
    /// The connections that all callers share.
    pub(super) anonymous: Client,
    pub(super) waiting: Arc<WaitingRoom>,
    stop: watch::Sender<bool>,
}

impl Gateway {
    /// Takes from `config` only the way to the API server.
    pub fn new(mut config: kube::Config, limits: Limits) -> Result<Self, Error> {
        // A client certificate would outrank the caller's token, and impersonation would replace its user.
        config.auth_info = Default::default();
        config.headers.clear();
        Ok(Self {
            anonymous: Client::from_config(config)?,
            waiting: WaitingRoom::new(limits),
            stop: Default::default(),
        })
    }

    pub(super) fn stop(&self) {
        self.stop.send_replace(true);
    }

    pub(super) async fn stopping(&self) {
        let _ = self.stop.subscribe().wait_for(|stop| *stop).await;
    }
}
