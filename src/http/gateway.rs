//! What all requests share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;

use super::{
    limits::Limits,
    waiting_room::{Fingerprint, WaitingRoom},
};
use crate::{Client, Error, client::UserName, login::Settings};

const USERS_KEPT: usize = 10_000;

pub(crate) struct Gateway {
    /// The connections that all callers share.
    pub(super) anonymous: Client,
    pub(super) waiting: Arc<WaitingRoom>,
    users: Mutex<HashMap<Fingerprint, UserName>>,
    stop: watch::Sender<bool>,
}

impl Gateway {
    /// Takes from `settings` only the way to the API server.
    pub async fn new(settings: Settings, limits: Limits) -> Result<Self, Error> {
        Ok(Self {
            // A client certificate would outrank the caller's token, and impersonation would replace its user.
            anonymous: Client::log_in(settings.anonymous()).await?,
            waiting: WaitingRoom::new(limits),
            users: Mutex::default(),
            stop: Default::default(),
        })
    }

    /// Saves asking the API server for a token's user at each acquire and release.
    pub(super) fn user_of(&self, token: Fingerprint) -> UserName {
        let mut users = self.users.lock().expect("nothing panics under it");
        if users.len() >= USERS_KEPT {
            users.clear();
        }
        Arc::clone(users.entry(token).or_default())
    }

    pub(super) fn stop(&self) {
        self.stop.send_replace(true);
    }

    pub(super) async fn stopping(&self) {
        let _ = self.stop.subscribe().wait_for(|stop| *stop).await;
    }
}
