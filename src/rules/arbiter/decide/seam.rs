//! The one seam between the plain protocol and grants ahead, which `ahead/` implements.
//!
//! To read the plain protocol, take each answer to be the one in brackets.

use std::{collections::BTreeSet, time::Duration};

use super::{
    claim::{Case, Step},
    plan::Plan,
};
use crate::{
    api::{DistributedLockStatus, Entry, Lock},
    rules::{
        Now, Request, Target,
        arbiter::known::{Knowledge, KnownClaim},
    },
};

/// Asked for each waiter that one plan would grant, in order, and told whether it would have company.
pub type RivalFinder<'a> = Box<dyn FnMut(&KnownClaim, bool) -> Vec<String> + 'a>;

pub trait Ahead {
    /// The UIDs of the holders that must be read live before anything is planned. (None.)
    fn unconfirmed(&self, view: View<'_>) -> BTreeSet<String>;
    /// Gives an entry to each claim that holds without one. (Nothing to do.)
    fn catch_up(&self, view: View<'_>, plan: &mut Plan);
    /// Whether the token of this version of the lock may have been used. (No.)
    fn may_have_used_token(&self, view: View<'_>, planned: &[Entry]) -> bool;
    /// The claims that must be written to before a waiter is granted. `placed` are those with an entry. (None.)
    fn rivals<'a>(&'a self, placed: &'a BTreeSet<String>) -> RivalFinder<'a>;
    /// Promises the next hold, or takes the plan back while such a promise stands. (Nothing to do.)
    fn name_successor(&self, view: View<'_>, plan: &mut Plan);
    /// Whether a claim with no entry may yet become Held. (No.)
    fn may_yet_grant(&self, planned: &DistributedLockStatus) -> bool;
    /// Whether this claim holds, and the lock has yet to list it. (No.)
    fn awaits_entry(&self, known: &Knowledge, subject: &KnownClaim) -> bool;
    /// The step for a waiter with no entry. (`waiting::wait`.)
    fn serve(&self, case: &Case<'_>) -> Step;
    /// Whether this waiter is about to be granted with no lock at all. (No.)
    fn needs_no_lock(&self, known: &Knowledge, waiter: &KnownClaim) -> bool;
    /// The holder for which a missing lock must be made now. (None.)
    fn needing_lock<'a>(&self, known: &'a Knowledge, has_waiter: bool, now: Now) -> Option<&'a KnownClaim>;
    /// A read that it needs for itself. (None.)
    fn own_read(&self, known: &Knowledge, now: Now) -> Option<(Target, Request)>;
    /// When time alone changes one of these answers. (Never.)
    fn next_change(&self, known: &Knowledge, now: Now) -> Option<Duration>;
}

/// All that a step of the lock's plan may read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub known: &'a Knowledge,
    pub lock: &'a Lock,
    pub ahead: &'a dyn Ahead,
    pub now: Now,
}
