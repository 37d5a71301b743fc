//! Whether work with a key runs again after it has succeeded, or is skipped though it has not.

use std::collections::{BTreeMap, BTreeSet};

use super::{Promise, World};
use crate::{
    api::{Claim, ClaimPhase, reason},
    rules::Fact,
};

/// The keys whose work a holder has reported as done while that counted.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Successes {
    ever: BTreeSet<String>,
    /// The claims that have reported, or that held before a report.
    earlier_holders: BTreeSet<String>,
    /// The keys that nobody has dropped since, with the claim that reported each.
    binding: BTreeMap<String, String>,
}

impl Successes {
    /// A person has dropped this key, or with `None` all.
    pub fn excuse(&mut self, key: Option<&str>) {
        self.binding.retain(|bound, _| key.is_some_and(|key| key != bound));
    }
}

impl World {
    pub(crate) fn judge_once(&mut self, fact: &Fact) {
        let recorded = |key: &str| self.server.lock().is_some_and(|lock| lock.status.done_key(key).is_some());
        match fact {
            Fact::Claim(claim) => self.judge_claim_with_key(claim),
            // An operator that is down does not see what a deleted claim had reported.
            Fact::ClaimDeleted(claim) => {
                if let Some(key) = claim.spec.once.as_deref().filter(|key| claim.spec.done && !recorded(key)) {
                    self.judge.successes.excuse(Some(key));
                }
            }
            Fact::LockAbsent(_) if self.judge.lock_was_deleted => self.judge.successes.excuse(None),
            Fact::Lock(lock) => {
                if let Some(done) = lock.status.done.iter().find(|it| !self.judge.successes.ever.contains(&it.key)) {
                    self.judge.breach(Promise::Once, format!("{} is recorded, and nobody did it", done.key));
                }
            }
            _ => {}
        }
    }

    fn judge_claim_with_key(&mut self, claim: &Claim) {
        let (Some(key), uid) = (&claim.spec.once, &claim.meta.uid) else { return };
        let is_forced = self.judge.grants.iter().any(|grant| grant.uid == *uid && grant.forced);
        let successes = &mut self.judge.successes;
        let is_holder = claim.status.token.is_some() && !claim.is_final();
        let is_new_holder = is_holder && successes.earlier_holders.insert(uid.clone());
        let runs_again = is_new_holder && claim.spec.reenters.is_none() && claim.status.phase == Some(ClaimPhase::Held);
        let breach = match successes.binding.get(key) {
            Some(first) if runs_again && !is_forced => Some(format!("{uid} holds for {key}, which {first} has done")),
            _ if claim.status.reason() == reason::ALREADY_DONE && !successes.ever.contains(key) => {
                Some(format!("{uid} skips {key}, which nobody did"))
            }
            _ => None,
        };
        if is_holder && claim.spec.done {
            successes.ever.insert(key.clone());
            let is_forgotten = self.server.lock().is_none_or(|lock| lock.forgotten.contains(uid));
            if !is_forced && !is_forgotten {
                successes.binding.insert(key.clone(), uid.clone());
            }
        }
        breach.into_iter().for_each(|detail| self.judge.breach(Promise::Once, detail));
    }
}
