//! Tells a busy operator from an absent one, while a claim has no phase.

use std::time::Duration;

use super::{
    error::Error,
    protocol::{PATIENCE, Terms},
};
use crate::api::{Claim, Lock, reason};

/// How long the client looks for signs of an operator before it takes it for absent.
const SEARCH: Duration = Duration::from_secs(5);
/// The longest that one sign counts, and the least that any caller waits for an operator that is at work.
const TRUST: Duration = Duration::from_secs(30);
/// How long a caller with no time-out waits for an operator that is at work.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FirstAnswer {
    filed: Duration,
    /// The last sign since then of an operator at work in the claim's namespace.
    last_sign: Option<Duration>,
    lock_version: u64,
    /// What the lock says, if the operator cannot write one of its claims.
    obstacle: Option<String>,
}

impl FirstAnswer {
    pub fn new(filed: Duration) -> Self {
        Self { filed, last_sign: None, lock_version: 0, obstacle: None }
    }

    pub fn note_operator_at_work(&mut self, at: Duration) {
        self.last_sign = self.last_sign.max(Some(at).filter(|at| *at > self.filed));
    }

    /// A write to the lock since the claim was filed is a sign too.
    pub fn note_lock(&mut self, lock: &Lock, claim: &Claim, now: Duration) {
        let obstacle = lock.status.ready().filter(|ready| ready.reason == reason::CLAIM_UNAVAILABLE);
        self.obstacle = obstacle.map(|ready| ready.message.clone());
        if lock.meta.version > self.lock_version.max(claim.meta.version) && self.obstacle.is_none() {
            self.note_operator_at_work(now);
        }
        self.lock_version = lock.meta.version;
    }

    /// `due_since` is when the API server was last out of reach, or else when the claim was filed.
    pub fn doubt_from(&self, due_since: Duration) -> Duration {
        self.absent_at(due_since) - SEARCH
    }

    /// When to give up.
    pub fn overdue(&self, terms: &Terms, due_since: Duration) -> Duration {
        let absent_at = self.absent_at(due_since) + terms.slack;
        if self.last_sign.is_some() { absent_at.min(self.too_busy_at(terms)) } else { absent_at }
    }

    /// Each sign counts as long as the wait before it, since looking for signs adds to the load.
    fn absent_at(&self, due_since: Duration) -> Duration {
        let by_sign = self.last_sign.map(|sign| sign + (sign - self.filed).clamp(PATIENCE, TRUST));
        by_sign.unwrap_or_default().max(due_since + PATIENCE)
    }

    fn too_busy_at(&self, terms: &Terms) -> Duration {
        let told = terms.spec.wait_timeout.as_ref().map_or(LONGEST_WAIT, |limit| limit.get());
        (terms.began + told).max(self.filed + TRUST)
    }

    pub fn delay(&self, claim: &Claim, now: Duration) -> Option<Error> {
        let is_late = claim.status.phase.is_none() && self.last_sign.is_some() && now >= self.filed + PATIENCE;
        is_late
            .then(|| Error::unavailable(format!("the operator is slow or busy in namespace {}", claim.meta.namespace)))
    }

    pub fn explain(&self, terms: &Terms, claim: &Claim, now: Duration) -> Error {
        if let Some(obstacle) = &self.obstacle {
            return Error::unavailable(format!("did not get the lock {}: {obstacle}", claim.spec.lock));
        }
        let (namespace, waited) = (&claim.meta.namespace, now.saturating_sub(self.filed).as_secs());
        Error::unavailable(if self.last_sign.is_some() && now >= self.too_busy_at(terms) {
            format!(
                "the dlock operator is at work in namespace {namespace}, but has not answered this claim in {waited} s: \
                 wait longer, or see its log and its metric dlock_queued_requests"
            )
        } else {
            format!(
                "no dlock operator answered in namespace {namespace} within {waited} s: check that one runs and watches \
                 it, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`"
            )
        })
    }
}
