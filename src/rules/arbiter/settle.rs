//! The next step for one claim: marking it Held, ending it, or clearing it away.

use std::time::Duration;

use super::{Arbiter, claims::Tracked, plan::Plan};
use crate::{
    api::{ClaimPhase, Condition, Deadline, Entry, Fault, LockClaimStatus, Origin, Outcome, reason, text},
    rules::{
        Now,
        settings::Why,
        time::{CLOCK_TRUST, Timer, wall_after},
    },
};

/// How long a final claim stays for people to read.
const KEEP_FINAL: Duration = Duration::from_secs(3600);
/// A gated Pod whose claim was refused asks again after this long.
const POD_RETRY: Duration = Duration::from_secs(15);

pub enum Step {
    /// Nothing until news or a timer.
    Rest,
    /// Look again at the next poll, since the answer depends on the lock's.
    Postpone,
    /// As `Postpone`, after a live read of the lock.
    CheckLock,
    Read,
    Write(Box<LockClaimStatus>),
    Delete,
}

impl Arbiter {
    pub(super) fn settle(&self, tracked: &Tracked, plan: &Plan, timer: &mut Timer) -> Step {
        let (claim, now) = (&tracked.claim, timer.now);
        if tracked.is_unreadable() {
            return Step::Rest;
        }
        if claim.is_final() {
            return self.clear_away(tracked, timer);
        }
        if claim.meta.deleting {
            return self.mark(
                tracked,
                ClaimPhase::Released,
                Why::new(reason::RELEASED, "The claim is being deleted."),
                now,
            );
        }
        if let Some(outcome) = tracked.pod().and_then(|pod| self.pods.get(&pod)?.end()) {
            return if outcome == Outcome::PodVanished && claim.status.token.is_some() {
                let message = "The Pod is gone, and was not seen to stop. Check that its work has ended.";
                self.mark(tracked, ClaimPhase::Expired, Why::new(reason::POD_VANISHED, message), now)
            } else {
                self.mark(tracked, ClaimPhase::Released, Why::new(reason::POD_FINISHED, "The Pod has ended."), now)
            };
        }
        if self.is_stray(tracked) {
            return self.once_checked(tracked, Step::Delete);
        }
        match self.record.entry(tracked.uid()) {
            entry if !claim.is_queued() => self.keep(tracked, entry, timer),
            Some(entry) => self.hand_over(tracked, entry, plan, timer),
            None if tracked.doubted => Step::Read,
            None => self.wait(tracked, plan, timer),
        }
    }

    /// Whether the operator filed this claim for something that no longer asks for it.
    pub(super) fn is_stray(&self, tracked: &Tracked) -> bool {
        match tracked.claim.origin {
            Origin::User => false,
            Origin::Holder => self.is_stray_holder_claim(tracked),
            Origin::Pod => self.is_stray_pod_claim(tracked),
        }
    }

    /// A step that rests on what the lock lacks, which only a live answer proves.
    pub(super) fn once_checked(&self, tracked: &Tracked, step: Step) -> Step {
        let checked = self.record.is_checked(tracked.uid()) || !self.settings.sees(&self.id.namespace);
        if checked { step } else { Step::CheckLock }
    }

    fn entries_are_readable(&self) -> bool {
        self.record.lock().is_none_or(|lock| !matches!(lock.fault, Some(Fault::Status(_))))
    }

    fn clear_away(&self, tracked: &Tracked, timer: &mut Timer) -> Step {
        let claim = &tracked.claim;
        let retried = claim.origin == Origin::Pod && claim.status.phase == Some(ClaimPhase::Refused);
        let due =
            !claim.meta.deleting && timer.reached(tracked.timer.after(if retried { POD_RETRY } else { KEEP_FINAL }));
        if due && self.record.entry(tracked.uid()).is_none() && self.entries_are_readable() {
            self.once_checked(tracked, Step::Delete)
        } else {
            Step::Rest
        }
    }

    /// For a claim that the lock has an entry for, and that is not marked Held yet.
    fn hand_over(&self, tracked: &Tracked, entry: &Entry, plan: &Plan, timer: &mut Timer) -> Step {
        let now = timer.now;
        if let Some(why) = self.revocation(tracked, Some(entry)) {
            return self.mark(tracked, ClaimPhase::Refused, why, now);
        }
        if tracked.claim.fault.is_some() {
            let why = Why::new(reason::INVALID, "The spec cannot be read. Delete this claim and create a correct one.");
            return self.mark(tracked, ClaimPhase::Refused, why, now);
        }
        let has_backend = self.record.lock().is_some_and(|lock| lock.spec.backend.is_some());
        if has_backend && self.confirmed(tracked).is_none() {
            return self.wait_for_key(tracked, plan, timer);
        }
        let message = match entry.pod {
            Some(_) => "Granted until the Pod ends.",
            None => "Granted. Delete this claim to release the lock.",
        };
        let mut status = self.status(tracked, ClaimPhase::Held, Why::new(reason::GRANTED, message), now);
        status.token = Some(entry.token);
        status.slot = Some(entry.slot);
        status.acquired_at = Some(entry.acquired_at);
        status.confirmed_generation = self.confirmed(tracked).filter(|_| has_backend);
        self.record_deadline(tracked, &mut status, now);
        Step::Write(Box::new(status))
    }

    /// For a Held or Revoked claim.
    fn keep(&self, tracked: &Tracked, entry: Option<&Entry>, timer: &mut Timer) -> Step {
        let (claim, now) = (&tracked.claim, timer.now);
        let ttl = self.ttl(claim);
        if ttl.get().is_some_and(|ttl| timer.reached(tracked.timer.after(ttl))) {
            let message = match claim.status.phase {
                Some(ClaimPhase::Revoked) => {
                    format!("Revoked ({}), and not released within its TTL of {ttl}.", claim.status.reason())
                }
                _ => format!("Not renewed or released within its TTL of {ttl}. The lock is lost."),
            };
            return self.mark(tracked, ClaimPhase::Expired, Why::new(reason::TTL_EXPIRED, message), now);
        }
        if claim.status.phase == Some(ClaimPhase::Revoked) {
            return Step::Rest;
        }
        let revocation = self.revocation(tracked, entry);
        let mut status = match revocation {
            Some(why) => self.status(tracked, ClaimPhase::Revoked, why, now),
            None => LockClaimStatus {
                confirmed_generation: claim.status.confirmed_generation.max(self.confirmed(tracked)),
                ..claim.status.clone()
            },
        };
        self.record_deadline(tracked, &mut status, now);
        match entry {
            _ if status == claim.status => Step::Rest,
            // One write serves both, when the extension's answer is in.
            Some(_) if status.phase == claim.status.phase && self.awaits_extension(tracked) => Step::Rest,
            Some(_) => Step::Write(Box::new(status)),
            None => self.once_checked(tracked, Step::Write(Box::new(status))),
        }
    }

    fn revocation(&self, tracked: &Tracked, entry: Option<&Entry>) -> Option<Why> {
        let (reason, cause) = match (&tracked.claim.spec.revoke, entry.map(|entry| entry.revoked.as_deref())) {
            (Some(why), _) => (reason::REVOKED, format!("Revoked: {}.", text::brief(why, 1024))),
            (None, Some(None)) => return None,
            (None, None) if !self.entries_are_readable() => return None,
            (None, None) => (reason::LOCK_LOST, "The lock was removed by force.".to_owned()),
            (None, Some(Some(reason::MAX_HOLD_EXCEEDED))) => {
                (reason::MAX_HOLD_EXCEEDED, "Held for longer than the lock's maxHold.".to_owned())
            }
            (None, Some(Some(reason::BACKEND_LOST))) => {
                (reason::BACKEND_LOST, "The backend key vanished, and someone else took it.".to_owned())
            }
            (None, Some(Some(_))) => (reason::REVOKED, "A claim that shares this hold was revoked.".to_owned()),
        };
        Some(Why::new(reason, format!("{cause} The holder must stop and release the lock.")))
    }

    /// Records when a long TTL ends, once for each generation.
    fn record_deadline(&self, tracked: &Tracked, status: &mut LockClaimStatus, now: Now) {
        let claim = &tracked.claim;
        let Some(ttl) = self.ttl(claim).get().filter(|ttl| *ttl > CLOCK_TRUST) else { return };
        if status.deadline.is_none_or(|deadline| deadline.generation != claim.meta.generation) {
            let starts_now = claim.is_queued() && claim.spec.renew_time.is_none();
            let left = if starts_now { ttl } else { tracked.timer.after(ttl).saturating_sub(now.mono) };
            status.deadline = Some(Deadline { generation: claim.meta.generation, at: wall_after(now.wall, left) });
        }
    }

    pub(super) fn mark(&self, tracked: &Tracked, phase: ClaimPhase, why: Why, now: Now) -> Step {
        Step::Write(Box::new(self.status(tracked, phase, why, now)))
    }

    fn status(&self, tracked: &Tracked, phase: ClaimPhase, why: Why, now: Now) -> LockClaimStatus {
        let (claim, old) = (&tracked.claim, &tracked.claim.status);
        let held = phase == ClaimPhase::Held;
        let made_lock =
            self.creator.as_deref() == Some(tracked.uid()) && self.record.lock().is_some_and(|it| it.disposable);
        LockClaimStatus {
            phase: Some(phase),
            holder: Some(text::printable(claim.holder())),
            // An outsider's TTL could tell of the lock's policy.
            ttl: if self.is_outsider(claim) && !held { old.ttl.clone() } else { Some(self.ttl(claim)) },
            arrival: Some(tracked.place.arrival),
            deadline: old.deadline.filter(|_| !phase.is_final()),
            created_lock: old.created_lock || made_lock,
            conditions: vec![Condition::new(
                Condition::ACQUIRED,
                held,
                why.reason,
                why.message,
                &old.conditions,
                now.wall,
            )],
            ..old.clone()
        }
    }
}
