//! A claim that another process made, taken up by its name.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::oneshot;

use super::{
    Client, Error, Guard, Pending, clock, enclosing,
    feed::Subscription,
    orders::{Caller, runtime_stopped},
    requests::{Requests, check_claim_name},
    task,
};
use crate::{
    api::{BROKEN_ANNOTATION, Claim, ClaimPhase, Keeper, REVOKED_BY_ANNOTATION, Ttl, text},
    rest::Resource,
    rules::contender::{Contender, DENIAL_PATIENCE, Naming, Parting, Receipt, Terms},
};

/// The claim that had a name at one moment. No later claim of that name is ever touched.
pub(crate) struct Attached {
    client: Client,
    claim: Arc<Claim>,
}

impl Client {
    /// Fails with the reason [`Error::GONE`] if there is no such claim.
    pub(crate) async fn attach(&self, name: &str) -> Result<Attached, Error> {
        check_claim_name(name)?;
        let read = |requests: Requests| async move { requests.claim(name).await };
        let claim = self.requests.repeat_through_denials(DENIAL_PATIENCE, read).await?;
        let claim = claim.ok_or_else(|| Error::no_such_claim(name, self.namespace()))?;
        Ok(Attached { client: self.clone(), claim: Arc::new(claim) })
    }
}

impl Attached {
    pub fn stored(&self) -> &Claim {
        &self.claim
    }

    /// Renews a Held claim, perhaps with a longer TTL, and waits until that counts. Drop the guard at once: it has
    /// no watch, and releases nothing.
    pub async fn renew(self, ttl: Option<Ttl>) -> Result<Guard, Error> {
        self.adopt(ttl, None).await
    }

    /// The same, and the guard goes on renewing.
    pub async fn keep_alive(self, ttl: Option<Ttl>) -> Result<Guard, Error> {
        let subscription = Subscription::by_name(&self.client.requests, &self.claim.meta.name);
        self.adopt(ttl, Some(subscription)).await
    }

    /// Releases the lock or leaves the queue. [`Error::Lost`] if the hold had ended before.
    pub async fn release(self) -> Result<(), Error> {
        self.end(None).await
    }

    /// Ends the claim uncleanly. A repeat succeeds. [`Error::Lost`] if it had ended in another way.
    pub async fn abandon(self, reason: String) -> Result<(), Error> {
        self.end(Some(reason)).await
    }

    /// Reports the work of its key as done. A repeat succeeds. [`Error::Lost`] if it had ended in another way.
    pub async fn done(self) -> Result<Receipt, Error> {
        if self.claim.spec.once.is_none() {
            return Err(Error::no_key(&self.claim, "release it instead"));
        } else if self.claim.is_queued() {
            return Err(Error::still_waiting(&self.claim));
        }
        let contender = Contender::end(self.terms(), Arc::clone(&self.claim), Parting::Done, clock::now());
        let (answer, reported) = oneshot::channel();
        task::resume(self.client, &self.claim.meta.name, contender, None, Caller::awaiting_report(answer));
        reported.await.unwrap_or_else(|_| Err(runtime_stopped()))
    }

    async fn adopt(self, ttl: Option<Ttl>, subscription: Option<Subscription>) -> Result<Guard, Error> {
        let contender = Contender::adopt(self.terms(), Arc::clone(&self.claim), ttl, clock::now());
        let (mut pending, caller) = Pending::new(self.client.clone(), &self.claim.spec, None);
        task::resume(self.client, &self.claim.meta.name, contender, subscription, caller);
        pending.granted().await.map(Guard::without_release)
    }

    /// Tells the history who ends a hold that is not the caller's own. That must not keep the hold from ending.
    async fn sign(&mut self, is_release: bool) -> Option<()> {
        let Self { client, claim } = self;
        let is_live = matches!(claim.status.phase, Some(ClaimPhase::Held | ClaimPhase::Revoked)) && !claim.spec.done;
        let is_own = claim.keeper == Keeper::Anyone
            || (claim.keeper == Keeper::Process && enclosing::names().contains(&claim.meta.name));
        if !is_live || is_own {
            return None;
        }
        let by = client.user_name().await;
        if matches!(&claim.keeper, Keeper::User(owner) if by.as_ref().is_none_or(|by| text::brief(by, 256) == **owner))
        {
            return None;
        }
        let broken = is_release.then_some("released a claim that was not theirs");
        let patch = json!({"metadata": {"annotations": {REVOKED_BY_ANNOTATION: by, BROKEN_ANNOTATION: broken}}});
        let signed =
            client.requests.rest.patch_by_uid(Resource::Claims.stored(&claim.meta), &claim.meta.uid, patch).await;
        *claim = signed.ok()??;
        Some(())
    }

    async fn end(mut self, abandon: Option<String>) -> Result<(), Error> {
        self.sign(abandon.is_none()).await;
        let contender = Contender::end(
            self.terms(),
            Arc::clone(&self.claim),
            abandon.map_or(Parting::Release, Parting::Abandon),
            clock::now(),
        );
        let (answer, ended) = oneshot::channel();
        task::resume(self.client, &self.claim.meta.name, contender, None, Caller::awaiting_parting(answer));
        ended.await.unwrap_or_else(|_| Err(runtime_stopped()))
    }

    fn terms(&self) -> Terms {
        self.client.terms(self.claim.spec.clone(), Naming::Adopted)
    }
}
