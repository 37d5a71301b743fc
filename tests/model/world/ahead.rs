//! Grants that reach their claim before the lock. They are judged when the claim becomes Held, not when it is listed.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Promise, World};
use crate::{
    api::{Claim, ClaimPhase, Entry, Lock},
    modelled::clocks,
    rules::Fact,
};

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Ahead {
    /// By UID: the token, and whether a lock has listed the hold since.
    granted: BTreeMap<String, (u64, bool)>,
    /// The highest token that any client has been given.
    pub(crate) last_held_token: u64,
}

impl Ahead {
    /// Whether this entry only records a grant that was judged already.
    pub fn is_caught_up_by(&self, entry: &Entry) -> bool {
        self.granted.get(&entry.uid).is_some_and(|(token, _)| *token == entry.token)
    }

    /// The UIDs of the holds that no lock has listed yet.
    pub fn unlisted(&self) -> impl Iterator<Item = &String> {
        self.granted.iter().filter(|(_, (_, is_listed))| !is_listed).map(|(uid, _)| uid)
    }
}

impl World {
    /// A successor's terms are those of the lock that named it, and force on that lock voids them as it does an entry's.
    pub(crate) fn note_successor(&mut self, before: &Lock, lock: &Lock) {
        let Some(named) = lock.status.successor.as_ref().filter(|_| lock.status.successor != before.status.successor)
        else {
            return;
        };
        if before.spec.all_freezes().next().is_some() {
            self.judge.breach(Promise::Freeze, format!("{} is named on a frozen lock", named.uid));
        }
        if let Some(claim) = self.server.claim(&named.claim).filter(|it| it.meta.uid == named.uid && it.is_queued()) {
            let entry = Entry::new(claim, 0, 0, clocks(self.now).wall);
            let grant = self.new_grant(claim, &entry, lock, SignedDuration::ZERO);
            self.judge.grants.retain(|old| old.uid != grant.uid || old.forced);
            self.judge.grants.push(grant);
        }
    }

    /// A hold is listed once, and before any later one begins. After force, a new lock may list it again.
    pub(crate) fn judge_catching_up(&mut self, entry: &Entry) {
        let ahead = &self.judge.ahead;
        let is_in_time = ahead.unlisted().any(|uid| *uid == entry.uid) && entry.token >= ahead.last_held_token;
        if !is_in_time && !self.judge.lock_was_forced {
            self.judge.breach(Promise::Exclusion, format!("{} is listed after its time", entry.uid));
        }
    }

    pub(crate) fn judge_ahead(&mut self, fact: &Fact) {
        match fact {
            Fact::Claim(claim) if claim.status.phase == Some(ClaimPhase::Held) => self.judge_held(claim),
            Fact::Lock(lock) => {
                for entry in &lock.status.holders {
                    if self.judge.ahead.is_caught_up_by(entry) {
                        self.judge.ahead.granted.insert(entry.uid.clone(), (entry.token, true));
                    }
                }
            }
            _ => {}
        }
    }

    fn judge_held(&mut self, claim: &Claim) {
        let (uid, token) = (&claim.meta.uid, claim.status.token.expect("a Held claim has a token"));
        let last_token = self.judge.ahead.last_held_token;
        self.judge.ahead.last_held_token = last_token.max(token);
        for grant in self.judge.grants.iter_mut().filter(|grant| grant.uid == *uid) {
            grant.has_no_key &= claim.status.confirmed_generation.is_none();
        }
        if !claim.status.granted_ahead || self.judge.ahead.granted.contains_key(uid) {
            return;
        }
        self.judge.ahead.granted.insert(uid.clone(), (token, false));
        self.judge.last_token = self.judge.last_token.max(token);
        if self.judge.grants.iter().all(|grant| grant.uid != *uid) {
            let entry = claim.entry_to_catch_up().expect("it was granted ahead");
            let grant = self.new_grant(claim, &entry, &Lock::default(), SignedDuration::ZERO);
            self.judge.grants.push(grant);
        }
        let mut is_forced = false;
        for grant in self.judge.grants.iter_mut().filter(|grant| grant.uid == *uid) {
            (grant.token, grant.slot, grant.item, grant.has_no_key) = (token, 0, None, true);
            is_forced |= grant.forced;
        }
        if token <= last_token && !is_forced {
            self.judge.breach(Promise::Fencing, format!("{uid} got token {token} after {last_token}"));
        }
    }
}
