//! Who holds a lock, and who waits for it.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use kube::api::ListParams;

use super::{Client, Error, requests::Requests};
use crate::{
    api::{Claim, Condition, Entry, Lock, LockPhase, names},
    rest::Resource,
    rules::{Place, contender::Failure},
};

/// A lock with its claims. Those in namespaces that the caller cannot read are left out.
#[derive(Clone, Debug)]
pub(crate) struct Inspection {
    pub lock: Lock,
    pub holders: Vec<Holding>,
    /// The first is served first.
    pub queue: Vec<Claim>,
    /// Whether the stored lock has yet to list a holder that was granted ahead. `lock` shows it already.
    pub is_behind: bool,
}

/// An entry of the lock, and its claim unless that is gone or unreadable.
#[derive(Clone, Debug)]
pub(crate) struct Holding {
    pub entry: Entry,
    pub claim: Option<Claim>,
}

/// What a name that no lock has may have meant, as far as the caller may read.
#[derive(Debug)]
pub(crate) struct Lookalikes {
    /// Every lock that was searched.
    pub locks: Vec<Lock>,
    /// The locks of that name in all namespaces. `None` if those cannot be listed.
    pub namesakes: Option<Vec<Lock>>,
    /// The claim of that name.
    pub claim: Option<Claim>,
}

impl Lock {
    /// The text that claims name it by.
    pub(crate) fn name(&self) -> &str {
        self.status.lock_name.as_ref().or(self.given_name.as_ref()).unwrap_or(&self.meta.name)
    }

    /// Whether the entry is the hold of `spec.holder`, which no process watches.
    pub(crate) fn is_spec_holder(&self, entry: &Entry) -> bool {
        self.status.holder_claim.as_ref().is_some_and(|claim| claim.uid.as_ref() == Some(&entry.uid))
    }

    /// Shows the holder that was granted ahead, as the operator is about to. Says whether there is one.
    fn catch_up(&mut self, claims: &[Claim]) -> bool {
        let status = &mut self.status;
        let is_new = |entry: &Entry| status.entry(&entry.uid).is_none();
        let Some(entry) = claims.iter().filter_map(Claim::entry_to_catch_up).find(is_new) else { return false };
        // The claims were read after the lock, so its holder may have come and gone several times since.
        status.holders.retain(|old| old.token > entry.token || claims.iter().any(|claim| claim.meta.uid == old.uid));
        status.conditions.retain(|condition| condition.kind != Condition::READY);
        (status.phase, status.holder) = (Some(LockPhase::Held), Some(entry.holder.clone()));
        status.token = status.token.max(Some(entry.token));
        status.holders.push(entry);
        true
    }

    /// The `spec.holder`, if no operator has seen it yet.
    pub(crate) fn unseen_holder(&self) -> Option<&str> {
        let seen = self.status.holder_claim.as_ref().map(|claim| claim.holder.as_str());
        self.spec.holder.as_deref().filter(|holder| !holder.is_empty() && seen != Some(holder) && !self.meta.deleting)
    }
}

impl Entry {
    /// Whether it awaits recovery with no claim that a person could delete.
    pub(crate) fn has_lost_claim(&self) -> bool {
        self.ended.as_ref().is_some_and(|end| end.awaiting_recovery && end.claim_lost)
    }
}

impl Inspection {
    fn new(mut lock: Lock, claims: Vec<Claim>) -> Self {
        let is_behind = !lock.is_unreadable() && lock.catch_up(&claims);
        let mut claims: HashMap<_, _> = claims.into_iter().map(|claim| (claim.meta.uid.clone(), claim)).collect();
        let holding = |entry: &Entry| Holding { entry: entry.clone(), claim: claims.remove(&entry.uid) };
        let holders = lock.status.holders.iter().map(holding).collect();
        let mut queue: Vec<_> = claims.into_values().filter(Claim::is_queued).collect();
        queue.sort_by_cached_key(Place::of);
        Self { lock, holders, queue, is_behind }
    }

    /// Stands in for a lock that does not exist, with the claims that wait for it or hold it already.
    pub fn unmade(namespace: &str, text: &str, claims: Vec<Claim>) -> Self {
        let mut lock = Lock::default();
        (lock.meta.namespace, lock.meta.name) = (namespace.to_owned(), names::lock_object_name(text));
        lock.status.lock_name = Some(text.to_owned());
        Self::new(lock, claims)
    }

    /// False for [`Self::unmade`].
    pub fn exists(&self) -> bool {
        !self.lock.meta.uid.is_empty()
    }

    /// The text that claims name the lock by.
    pub fn name(&self) -> &str {
        self.lock.name()
    }
}

impl Client {
    /// The lock that `text` names in this client's namespace, if it exists, without its claims.
    pub(crate) async fn stored_lock(&self, text: &str) -> Result<Option<Lock>, Error> {
        let name = &names::lock_object_name(text);
        self.requests.repeat(|requests| async move { requests.lock(name).await }).await
    }

    /// The same with its claims, or a stand-in if a claim holds the name with no lock.
    pub(crate) async fn inspect_stored(&self, text: &str) -> Result<Option<Inspection>, Error> {
        names::check_lock_name(text).map_err(Error::invalid)?;
        let read = |requests| async move {
            let client = Self { requests, ..self.clone() };
            let Some(lock) = client.requests.lock(&names::lock_object_name(text)).await? else {
                return client.inspect_lone_holder(text).await;
            };
            let claims = client.claims_of(&lock, text, false).await?;
            Ok(Some(Inspection::new(lock, claims)))
        };
        self.requests.repeat(read).await
    }

    /// The first second of a lone hold has no lock.
    async fn inspect_lone_holder(&self, text: &str) -> Result<Option<Inspection>, Failure> {
        let missing = Inspection::unmade(self.namespace(), text, Vec::new());
        let claims = self.claims_of(&missing.lock, text, false).await?;
        Ok(Some(Inspection::unmade(self.namespace(), text, claims)).filter(|it| it.is_behind))
    }

    /// Every lock that exists or is waited for, by namespace and name.
    pub(crate) async fn inspect_all(&self, all_namespaces: bool) -> Result<Vec<Inspection>, Error> {
        let everything = &ListParams::default();
        let read = |requests| async move {
            let client = Self { requests, ..self.clone() };
            let locks: Vec<Lock> = client.requests.list(Resource::Locks, all_namespaces, everything).await?;
            let claims = match all_namespaces {
                true => client.requests.list(Resource::Claims, true, everything).await?,
                false => client.list_claims(locks.iter().any(is_shared), everything).await?,
            };
            Ok((locks, claims))
        };
        let (locks, claims): (_, Vec<Claim>) = self.requests.repeat(read).await?;
        let mut by_lock = HashMap::<_, Vec<_>>::new();
        for claim in claims {
            by_lock.entry((claim.lock_namespace().to_owned(), claim.lock_name())).or_default().push(claim);
        }
        let with_claims = |lock: Lock| {
            let claims = by_lock.remove(&(lock.meta.namespace.clone(), lock.meta.name.clone()));
            Inspection::new(lock, claims.unwrap_or_default())
        };
        let mut all: Vec<_> = locks.into_iter().map(with_claims).collect();
        for ((namespace, _), claims) in by_lock {
            let is_in_use = claims.iter().any(|claim| claim.is_queued() || claim.holds_ahead());
            if (all_namespaces || namespace == self.namespace()) && is_in_use {
                all.push(Inspection::unmade(&namespace, &claims[0].spec.lock.clone(), claims));
            }
        }
        all.sort_by(|a, b| (&a.lock.meta.namespace, a.name()).cmp(&(&b.lock.meta.namespace, b.name())));
        Ok(all)
    }

    /// Up to `limit` of this namespace's locks by object name, from where an earlier page ended, and where this one ends.
    pub(crate) async fn page_of_locks(
        &self,
        limit: u32,
        from: Option<&str>,
    ) -> Result<(Vec<Lock>, Option<String>), Error> {
        let params = &ListParams { continue_token: from.map(str::to_owned), ..ListParams::default().limit(limit) };
        let read = |requests: Requests| async move { requests.page(Resource::Locks, false, params).await };
        let page = self.requests.repeat(read).await?;
        Ok((page.items, page.metadata.continue_.filter(|token| !token.is_empty())))
    }

    /// Each read is made once, and one that fails finds nothing.
    pub(crate) async fn lookalikes(&self, text: &str, all_namespaces: bool) -> Lookalikes {
        let everything = ListParams::default();
        let by_name = ListParams::default().fields(&format!("metadata.name={}", names::lock_object_name(text)));
        let (locks, namesakes, claim) = tokio::join!(
            self.requests.list(Resource::Locks, all_namespaces, &everything),
            self.requests.list(Resource::Locks, true, &by_name),
            async { if names::is_object_name(text) { self.requests.claim(text).await.ok()? } else { None } },
        );
        Lookalikes { locks: locks.unwrap_or_default(), namesakes: namesakes.ok(), claim }
    }

    /// The API server's time, to the second, if it tells.
    pub(crate) async fn cluster_time(&self) -> Option<Timestamp> {
        self.requests.rest.server_time().await
    }

    /// The claims on a lock of this client's namespace, under each of its spellings.
    pub(super) async fn claims_of(&self, lock: &Lock, text: &str, may_lag: bool) -> Result<Vec<Claim>, Failure> {
        let recorded = lock.status.lock_name.as_deref().filter(|text| names::lock_object_name(text) == lock.meta.name);
        let mut claims = Vec::new();
        for spelling in BTreeSet::from([&lock.meta.name, text, recorded.unwrap_or(text)]) {
            let escaped = spelling.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            let params = ListParams::default().fields(&format!("spec.lock={escaped}"));
            claims.extend(self.list_claims(is_shared(lock), &if may_lag { params.match_any() } else { params }).await?);
        }
        claims.retain(|claim| claim.lock_namespace() == lock.meta.namespace);
        Ok(claims)
    }

    async fn list_claims(&self, elsewhere_too: bool, params: &ListParams) -> Result<Vec<Claim>, Failure> {
        match self.requests.list(Resource::Claims, elsewhere_too, params).await {
            Err(failure) if elsewhere_too && failure.error.is_denial() => {
                self.requests.list(Resource::Claims, false, params).await
            }
            answer => answer,
        }
    }
}

/// Whether claims in other namespaces may hold it or wait for it.
fn is_shared(lock: &Lock) -> bool {
    !lock.spec.allowed_namespaces.is_empty()
        || lock.status.holders.iter().any(|entry| entry.namespace != lock.meta.namespace)
}
