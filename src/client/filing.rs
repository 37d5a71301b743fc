//! Creating a claim so that a lost answer neither doubles nor strands it.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::{
    Client, Error, clock,
    feed::{Notice, Subscription},
    removal::{PERSISTENCE, Removal},
    requests::{Failure, Kind, PATIENCE},
    retry::Attempts,
    tracker::Tracker,
};
use crate::api::{Claim, LockClaimSpec, Span, WAITER_TTL, names};

/// One claim name, and what is known of the attempts to create it.
pub(super) struct Filing {
    client: Client,
    name: String,
    chosen: bool,
    /// A create may still land.
    unanswered: bool,
    uid: Option<String>,
}

impl Filing {
    pub fn new(client: &Client, lock: &str, chosen: Option<&str>) -> Self {
        let name = chosen.map_or_else(|| names::hashed_name(lock, &Uuid::new_v4().to_string()), str::to_owned);
        Self { client: client.clone(), name, chosen: chosen.is_some(), unanswered: false, uid: None }
    }

    /// Creates the claim, or takes up the one of this name. `None` if it is `unwanted` and nothing was made.
    pub async fn file(&mut self, spec: &LockClaimSpec, unwanted: impl Fn() -> bool) -> Result<Option<Tracker>, Error> {
        let client = self.client.clone();
        // The watch opens beside the create, and shows the claim whichever is first.
        let subscription = match self.chosen {
            true => Subscription::by_name(&client.requests, &self.name),
            false => client.subscribe(&self.name),
        };
        let _turn = client.turn().await;
        let patience = spec.wait_timeout.as_ref().map_or(WAITER_TTL, Span::get).clamp(PATIENCE, WAITER_TTL);
        let mut attempts = Attempts::new(&client.requests, patience);
        while self.unanswered || !unwanted() {
            match self.attempt(&attempts, spec).await {
                Ok((claim, written)) => {
                    self.uid = Some(claim.meta.uid.clone());
                    return Ok(Some(Tracker::new(client.clone(), subscription, claim, written)));
                }
                Err(failure) => attempts.after(failure).await?,
            }
        }
        Ok(None)
    }

    async fn attempt(
        &mut self,
        attempts: &Attempts,
        spec: &LockClaimSpec,
    ) -> Result<(Claim, Option<Duration>), Failure> {
        let sent = clock::now();
        let failure = match attempts.next().create(&self.name, &self.client.shared.id, spec).await {
            Ok(claim) => return Ok((claim, Some(sent))),
            Err(failure) => failure,
        };
        self.unanswered |= failure.kind == Kind::Unanswered;
        if failure.kind != Kind::Conflict {
            return Err(failure);
        }
        let existing = attempts.next().claim(&self.name).await?.ok_or(failure)?;
        check_same_request(&existing, spec)?;
        Ok((existing, None))
    }

    /// Deletes what a create that was never answered leaves later. Others may use a chosen name again.
    pub fn sweep(self) {
        if self.unanswered && !self.chosen {
            let subscription = self.client.subscribe(&self.name);
            tokio::spawn(tokio::time::timeout(PERSISTENCE, self.delete_strays(subscription)));
        }
    }

    async fn delete_strays(self, mut subscription: Subscription) {
        let (requests, name) = (&self.client.requests, &self.name);
        // The watch may have shown it before this subscription began.
        let mut seen = match self.uid {
            Some(_) => None,
            None => {
                let _turn = self.client.turn().await;
                requests.claim(name).await.ok().flatten().map(Arc::new)
            }
        };
        loop {
            if let Some(stray) = seen.take().filter(|claim| self.uid.as_ref() != Some(&claim.meta.uid)) {
                let _ = Removal::of(stray, requests).run(PERSISTENCE, |_| true).await;
            }
            if let Notice::Present(claim) = subscription.next().await {
                seen = Some(claim);
            }
        }
    }
}

fn check_same_request(existing: &Claim, spec: &LockClaimSpec) -> Result<(), Error> {
    let lock_namespace = spec.lock_namespace.as_deref().unwrap_or(&existing.meta.namespace);
    let differs = [
        ("lock", existing.lock_name() != names::lock_object_name(&spec.lock)),
        ("lockNamespace", existing.lock_namespace() != lock_namespace),
        ("mode", existing.spec.mode != spec.mode),
        ("permits", existing.spec.permits != spec.permits),
        ("reenters", existing.spec.reenters != spec.reenters),
        ("pod", existing.spec.pod != spec.pod),
    ];
    differs.iter().find(|(_, differs)| *differs).map_or(Ok(()), |(field, _)| {
        Err(Error::invalid(format!(
            "the claim {} exists with another `{field}`: repeat the first request, or choose another name or key",
            existing.meta.name
        )))
    })
}
