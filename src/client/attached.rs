//! A claim that another process made, taken up by its name.

use std::{sync::Arc, time::Duration};

use tokio::sync::{mpsc, watch};

use super::{
    Client, Error, Guard, Tenure, clock,
    feed::Subscription,
    holding::{hold, obey},
    removal::Removal,
    requests::{PATIENCE, check_claim_name},
    retry::{Attempts, Pauses},
    tracker::Tracker,
};
use crate::{
    api::{Claim, reason},
    rules::Window,
};

/// The claim that had a name at one moment. No later claim of that name is ever touched.
pub(crate) struct Attached {
    client: Client,
    claim: Claim,
}

impl Client {
    /// Fails with the reason [`Error::GONE`] if there is no such claim.
    pub(crate) async fn attach(&self, name: &str) -> Result<Attached, Error> {
        check_claim_name(name)?;
        let mut attempts = Attempts::new(&self.requests, PATIENCE);
        let claim = attempts.repeat(|requests| async move { requests.claim(name).await }).await?;
        Ok(Attached { client: self.clone(), claim: claim.ok_or_else(|| Error::no_such_claim(name, self.namespace()))? })
    }
}

impl Attached {
    pub fn stored(&self) -> &Claim {
        &self.claim
    }

    /// Renews a Held claim once, and waits until that counts.
    pub async fn renew(mut self) -> Result<Tenure, Error> {
        let (_, deadline) = self.renew_until_it_counts().await?;
        Ok(Tenure { deadline, lost: None })
    }

    /// Renews now and from then on. Dropping this guard releases nothing.
    pub async fn keep_alive(mut self) -> Result<Guard, Error> {
        let (sent, deadline) = self.renew_until_it_counts().await?;
        let subscription = Subscription::by_name(&self.client.requests, &self.claim.meta.name);
        let mut tracker = Tracker::new(self.client, subscription, self.claim, Some(sent));
        let (tenure, updates) = watch::channel(Tenure { deadline, lost: None });
        let (orders, mut ordered) = mpsc::unbounded_channel();
        let guard = Guard::new(tracker.claim.clone(), updates, orders).without_release();
        tokio::spawn(async move {
            let order = hold(&mut tracker, &tenure, &mut ordered).await;
            obey(order, tracker, true).await;
        });
        Ok(guard)
    }

    /// Releases the lock or leaves the queue. [`Error::Lost`] if the hold had ended before.
    pub async fn release(self) -> Result<(), Error> {
        Removal::of(Arc::new(self.claim), &self.client.requests).run(PATIENCE, |_| true).await?.map_or(Ok(()), Err)
    }

    /// Gives the time at which the renewal was sent, and the new deadline.
    async fn renew_until_it_counts(&mut self) -> Result<(Duration, Option<Duration>), Error> {
        Error::loss_of(&self.claim).map_or(Ok(()), Err)?;
        if self.claim.is_queued() {
            let why = format!("its claim {} is still waiting. {}", self.claim.meta.name, self.claim.status.message());
            return Err(Error::busy(&self.claim, reason::QUEUED, why.trim_end()));
        }
        let give_up = clock::now() + PATIENCE;
        let mut attempts = Attempts::new(&self.client.requests, PATIENCE);
        let claim = &self.claim;
        let renew =
            |requests: super::requests::Requests| async move { Ok((clock::now(), requests.renew(claim).await?)) };
        let (sent, answer) = attempts.repeat(renew).await?;
        self.update(answer)?;
        let mut window = Window::default();
        window.answered(sent, &self.claim);
        // Only a lock with a backend gets here. A read or two cost less than a watch's new connection.
        let mut pauses = Pauses::up_to(Duration::from_millis(500));
        while window.start().is_none() && clock::now() < give_up {
            tokio::time::sleep(pauses.next()).await;
            let claim = &self.claim;
            let now = attempts.repeat(|requests| async move { requests.reread(claim).await }).await?;
            self.update(now)?;
            window.saw(&self.claim);
        }
        if !window.may_act(clock::now()) {
            return Err(Error::unavailable(format!(
                "the renewal of {} was not confirmed in time: check the operator and the lock's backend",
                self.claim.meta.name
            )));
        }
        Ok((sent, window.deadline()))
    }

    fn update(&mut self, now: Option<Claim>) -> Result<(), Error> {
        self.claim = now.ok_or_else(|| Error::deleted(&self.claim))?;
        Error::loss_of(&self.claim).map_or(Ok(()), Err)
    }
}
