//! What one operator has seen of grants ahead on one lock.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use crate::{
    api::{Claim, Entry, Lock},
    rules::{
        Fact, Now, Request, Target,
        arbiter::{
            decide::{Plan, terms},
            known::{Knowledge, KnownClaim},
        },
    },
};

/// Invariant: `open`, `unanswered` and `unlisted` follow from the known claims and `listed`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct GrantsAhead {
    /// How many claims are not final.
    pub(super) open: usize,
    /// The version and UID of each claim that another operator could be granting alone.
    unanswered: BTreeSet<(u64, String)>,
    /// The claims that were granted ahead and never seen on the lock, and those that were.
    unlisted: Vec<String>,
    listed: Vec<String>,
    /// The claims whose end an answer has shown, and the watch has not.
    pub ended_unwatched: Vec<String>,
    /// The claim whose creation the watch showed after the end of every earlier one, and the token offset then.
    pub(super) arrived_alone: Option<(String, u64)>,
    /// Each claim that was read live, the version of the lock that was known then, and whether the answer has come.
    pub(super) confirmations: Vec<(String, u64, bool)>,
    pub(super) lone_grants: LoneGrants,
    /// The token of the last hold that was seen to have a successor.
    pub(super) had_successor_at: Option<u64>,
    /// A name with no lock that was used is not called new, for as long as an idle lock would stay.
    pub(super) used_until: Option<Duration>,
}

/// What is known of the grants that were decided before this lock existed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LoneGrants {
    #[default]
    MayArrive,
    /// A live search found no claim that could still get one.
    HaveArrived,
    /// A claim became Held through this lock, which needs every earlier one to be listed, answered or over.
    AreSettled,
}

impl GrantsAhead {
    /// Whether a claim was seen to become Held through this lock, in the usual order.
    pub(super) fn has_served(&self) -> bool {
        self.lone_grants == LoneGrants::AreSettled
    }

    /// The UIDs of those that could be granted alone, and that have one of these versions.
    pub(super) fn unanswered(&self, versions: Range<u64>) -> impl Iterator<Item = &str> {
        let from = self.unanswered.range((versions.start, String::new())..);
        from.take_while(move |(version, _)| *version < versions.end).map(|(_, uid)| uid.as_str())
    }

    /// The claims that were granted ahead, and that the lock has yet to list.
    pub fn awaiting_entry<'a>(&self, known: &'a Knowledge) -> impl Iterator<Item = &'a KnownClaim> {
        // Once a lock has served a claim, only its successor can be granted ahead. Any other such claim is old news.
        let unlisted = self.unlisted.iter().filter_map(|uid| known.claims.get(uid));
        unlisted.filter(|holder| has_succeeded(known, holder) || !self.has_served())
    }

    /// Takes a fact before the knowledge does. Gives the UID of a claim that it shows to arrive alone.
    pub fn note_fact(&mut self, known: &Knowledge, fact: &Fact) -> Option<String> {
        let have_all_ended = self.open == 0 && self.ended_unwatched.is_empty();
        let (uid, has_ended) = match fact {
            Fact::Claim(claim) | Fact::ClaimListed(claim) => (&claim.meta.uid, claim.is_final()),
            Fact::ClaimDeleted(claim) => (&claim.meta.uid, true),
            Fact::ClaimUnlisted(uid) => (uid, true),
            _ => return None,
        };
        self.ended_unwatched.retain(|other| !has_ended || other != uid);
        let is_new = matches!(fact, Fact::Claim(_)) && known.claims.is_unknown(uid) && known.lock.get().is_none();
        (have_all_ended && is_new).then(|| uid.clone())
    }

    pub fn note_arrival(&mut self, known: &Knowledge, uid: String) {
        self.arrived_alone = Some((uid, known.token_offset()));
    }

    /// Takes news of a claim after the knowledge has. `old` is the version that was known before.
    pub fn note_claim(&mut self, known: &Knowledge, uid: &str, old: Option<&Claim>) {
        let new = known.claims.get(uid).map(|it| it.claim().as_ref());
        if old.map(|it| it.meta.version) != new.map(|it| it.meta.version) {
            self.arrived_alone.take_if(|(alone, _)| alone == uid);
            self.unlisted.retain(|other| other != uid);
            self.open -= usize::from(old.is_some_and(|it| !it.is_final()));
            // An emptied set keeps its memory, and this one is empty for most of the time.
            if old.is_some_and(|it| self.unanswered.remove(&(it.meta.version, uid.to_owned())))
                && self.unanswered.is_empty()
            {
                self.unanswered = BTreeSet::new();
            }
            new.into_iter().for_each(|claim| self.index(claim));
        }
        if new.is_none() {
            self.listed.retain(|other| other != uid);
            self.confirmations.retain(|(other, ..)| other != uid);
        }
        self.match_entry(known, uid);
    }

    /// Takes a live answer about a claim, after [`Self::note_claim`].
    pub fn note_answer(&mut self, known: &Knowledge, uid: &str, was_open: bool) {
        self.confirmations.iter_mut().filter(|(other, ..)| other == uid).for_each(|(.., has_come)| *has_come = true);
        if was_open && known.claims.get(uid).is_none_or(|it| it.claim().is_final()) {
            self.ended_unwatched.push(uid.to_owned());
        }
    }

    /// Takes news of the lock after the knowledge has.
    pub fn note_lock(&mut self, known: &Knowledge, is_same_lock: bool, changed: &[&Entry]) {
        if !is_same_lock {
            (self.lone_grants, self.had_successor_at) = Default::default();
        }
        if let Some(lock) = known.stored_lock().filter(|lock| lock.status.successor.is_some()) {
            self.had_successor_at = lock.status.token;
        }
        changed.iter().for_each(|entry| self.match_entry(known, &entry.uid));
    }

    pub fn note_empty_search(&mut self, known: &Knowledge, lock_uid: &str) {
        if known.stored_lock().is_some_and(|lock| lock.meta.uid == lock_uid) {
            self.lone_grants = self.lone_grants.max(LoneGrants::HaveArrived);
        }
    }

    /// Call it as a poll begins.
    pub fn note_time(&mut self, known: &Knowledge, now: Now) {
        let holder = self.awaiting_entry(known).next();
        self.used_until = match holder {
            _ if known.lock.get().is_some() => None,
            Some(holder) => Some(holder.since_creation.after(known.settings.timers.idle)),
            None => self.used_until.filter(|end| now.mono < *end),
        };
    }

    /// Call it as a poll ends.
    pub fn note_requests(&mut self, known: &Knowledge, plan: &Plan, requests: &[(Target, Request)]) {
        for request in requests {
            if let ((Target::Claim(uid), Request::ReadClaim { .. }), Some(lock)) = (request, known.stored_lock())
                && plan.to_confirm.contains(uid)
                && known.claims.get(uid).is_some()
            {
                self.confirmations.retain(|(other, ..)| other != uid);
                self.confirmations.push((uid.clone(), lock.meta.version, false));
            }
        }
    }

    pub fn stand_by(&mut self) {
        self.used_until = None;
    }

    pub fn is_empty(&self) -> bool {
        self.ended_unwatched.is_empty() && self.used_until.is_none()
    }

    pub fn assert_invariants(&self, known: &Knowledge) {
        let mut right = Self { listed: self.listed.clone(), ..Self::default() };
        known.claims.all().for_each(|subject| right.index(subject.claim()));
        let is_right =
            (right.open, &right.unanswered, &right.unlisted) == (self.open, &self.unanswered, &self.unlisted);
        assert!(is_right, "the index of grants ahead is wrong");
    }

    fn index(&mut self, claim: &Claim) {
        self.open += usize::from(!claim.is_final());
        if claim.may_be_granted_alone() && !claim.is_unreadable() {
            self.unanswered.insert((claim.meta.version, claim.meta.uid.clone()));
        }
        if claim.holds_ahead() && !self.listed.contains(&claim.meta.uid) {
            self.unlisted.push(claim.meta.uid.clone());
            self.unlisted.sort();
        }
    }

    /// Notes that the lock and the claim agree on a grant, if they do.
    fn match_entry(&mut self, known: &Knowledge, uid: &str) {
        let Some(claim) = known.claims.get(uid).map(KnownClaim::claim).filter(|it| it.status.token.is_some()) else {
            return;
        };
        match known.lock.entry(uid).is_some_and(|it| terms::is_its_hold(it, claim))
            && !self.listed.contains(&claim.meta.uid)
        {
            true if claim.status.granted_ahead => {
                self.unlisted.retain(|other| other != uid);
                self.listed.push(uid.to_owned());
                self.listed.sort();
            }
            true => self.lone_grants = LoneGrants::AreSettled,
            false => {}
        }
    }
}

/// Whether it was granted as the lock's present successor. A stale operator may name a claim that held long before.
pub fn has_succeeded(known: &Knowledge, subject: &KnownClaim) -> bool {
    known.stored_lock().is_some_and(|Lock { status, .. }| {
        status.successor.as_ref().is_some_and(|it| it.uid == subject.uid())
            && subject.claim().status.token > status.token
    })
}
