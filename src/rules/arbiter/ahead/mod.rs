//! Grants that are written to the claim first. The lock then catches up.
//!
//! There are two kinds: a [`lone`] claim on a name that has no lock, and the [`successor`] that a lock has named. Each
//! is a swap of one known version of the claim. So an operator rules such a grant out by writing anything to that
//! claim, and does that before it grants a rival.

mod catching_up;
mod lone;
mod record;
mod rivals;
mod serving;
mod successor;

use std::{collections::BTreeSet, time::Duration};

pub use self::record::GrantsAhead;
use self::{record::LoneGrants, rivals::Rivals};
use super::{
    decide::{
        Ahead, Plan, RivalFinder, View,
        claim::{Case, Step},
    },
    known::{Knowledge, KnownClaim},
};
use crate::{
    api::{DistributedLockStatus, Entry},
    rules::{Now, Request, Target, time::next_timer},
};

impl Ahead for GrantsAhead {
    fn unconfirmed(&self, view: View<'_>) -> BTreeSet<String> {
        catching_up::unconfirmed(self, view)
    }

    fn catch_up(&self, view: View<'_>, plan: &mut Plan) {
        catching_up::add_entries(self, view, plan);
    }

    fn may_have_used_token(&self, view: View<'_>, planned: &[Entry]) -> bool {
        successor::may_have_used_token(view, planned)
    }

    fn rivals<'a>(&'a self, placed: &'a BTreeSet<String>) -> RivalFinder<'a> {
        let mut rivals = Rivals::default();
        Box::new(move |waiter, has_company| rivals.of(self, waiter, |uid| placed.contains(uid), has_company))
    }

    fn name_successor(&self, view: View<'_>, plan: &mut Plan) {
        successor::name(self, view, plan);
    }

    fn may_yet_grant(&self, planned: &DistributedLockStatus) -> bool {
        planned.successor.is_some() || self.lone_grants == LoneGrants::MayArrive
    }

    fn awaits_entry(&self, known: &Knowledge, subject: &KnownClaim) -> bool {
        subject.claim().status.granted_ahead && self.awaiting_entry(known).any(|holder| holder.uid() == subject.uid())
    }

    fn serve(&self, case: &Case<'_>) -> Step {
        serving::next_step(self, case)
    }

    fn needs_no_lock(&self, known: &Knowledge, waiter: &KnownClaim) -> bool {
        lone::is_lone(self, known, waiter)
    }

    fn needing_lock<'a>(&self, known: &'a Knowledge, has_waiter: bool, now: Now) -> Option<&'a KnownClaim> {
        self.awaiting_entry(known).find(|holder| has_waiter || lone::needs_lock(holder, now))
    }

    fn own_read(&self, known: &Knowledge, now: Now) -> Option<(Target, Request)> {
        lone::search(self, known, now)
    }

    fn next_change(&self, known: &Knowledge, now: Now) -> Option<Duration> {
        let lock_due = self.awaiting_entry(known).map(lone::lock_due_at).min().filter(|_| known.lock.get().is_none());
        next_timer(now.mono, [lock_due, self.used_until])
    }
}
