//! What all requests share.

use std::sync::Arc;

use tokio::sync::watch;

use super::{limits::Limits, waiting_room::WaitingRoom};
use crate::{Client, Error, login::Settings};

pub(crate) struct Gateway {
    /// The connections that all callers share.
    pub(super) anonymous: Client,
    pub(super) waiting: Arc<WaitingRoom>,
    stop: watch::Sender<bool>,
}

impl Gateway {
    /// Takes from `settings` only the way to the API server.
    pub async fn new(settings: Settings, limits: Limits) -> Result<Self, Error> {
        Ok(Self {
            // A client certificate would outrank the caller's token, and impersonation would replace its user.
            anonymous: Client::log_in(settings.anonymous()).await?,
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
