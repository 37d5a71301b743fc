//! The timers of one claim. They follow from its state alone, whichever of them a decision asks about.

use std::time::Duration;

use crate::rules::{
    Now,
    arbiter::{
        decide::{overrides, terms},
        known::{Knowledge, KnownClaim, Lifeline},
    },
    time::next_timer,
    timing::{KEEP_SURPLUS, STATUS_LAG, TIME_TO_RECORD},
};

/// How long a final claim stays for people to read.
const KEEP_FINAL: Duration = Duration::from_secs(3600);
/// On a lock that has just changed hands, a program is told that it waits only after this long.
const SHORT_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct ClaimTimers {
    /// A holder's TTL, or a renewing waiter's, has run out, or the time to acknowledge a grant has.
    pub expiry: Option<Duration>,
    /// Its `waitTimeout` has run out.
    pub wait_timeout: Option<Duration>,
    /// The time to record its override has run out.
    pub unrecorded: Option<Duration>,
    /// Its reason for waiting may be rewritten again.
    pub rewording: Option<Duration>,
    /// Until then it is not marked Waiting, since Held may come first and save that write.
    pub short_wait: Option<Duration>,
    /// A final claim is deleted.
    pub removal: Option<Duration>,
}

impl ClaimTimers {
    pub fn of(known: &Knowledge, subject: &KnownClaim) -> Self {
        let (claim, lock) = (subject.claim(), known.stored_lock());
        let (since_creation, since_renewal) = (subject.since_creation, subject.since_renewal);
        if claim.meta.deleting {
            Self::default()
        } else if claim.is_final() {
            let kept = if subject.is_surplus { KEEP_SURPLUS } else { KEEP_FINAL };
            let removal = Some(since_renewal.after(Lifeline::retry_after(claim).unwrap_or(kept)));
            Self { removal, ..Self::default() }
        } else if claim.is_queued() {
            let is_new_program = claim.status.phase.is_none() && claim.spec.renew_time.is_some();
            let changed_hands_at = known.lock.changed_hands_at().filter(|_| is_new_program);
            Self {
                expiry: terms::waiter_deadline(subject, lock),
                wait_timeout: claim.spec.wait_timeout.as_ref().map(|limit| since_creation.after(limit.get())),
                unrecorded: overrides::awaits_record(known, claim).then(|| since_creation.after(TIME_TO_RECORD)),
                rewording: subject.reworded_at.map(|at| at + STATUS_LAG),
                short_wait: changed_hands_at.map(|at| (at + SHORT_WAIT).min(since_creation.after(SHORT_WAIT))),
                removal: None,
            }
        } else {
            let expiry = terms::ttl_in_force(claim, lock).get().map(|ttl| since_renewal.after(ttl));
            let lapse = subject.awaited_since.map(|since| since + known.settings.timers.acknowledgement);
            Self { expiry: expiry.into_iter().chain(lapse).min(), ..Self::default() }
        }
    }

    pub fn next(&self, now: Now) -> Option<Duration> {
        let Self { expiry, wait_timeout, unrecorded, rewording, short_wait, removal } = *self;
        next_timer(now.mono, [expiry, wait_timeout, unrecorded, rewording, short_wait, removal])
    }
}
