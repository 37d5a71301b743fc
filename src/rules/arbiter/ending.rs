//! When a hold is asked to stop, when it has ended, and when its permit is free.

use std::{collections::BTreeMap, mem, time::Duration};

use super::{Arbiter, admission::recovers_manually, claims::Fate};
use crate::{
    api::{DistributedLockStatus, End, Entry, Life, Lock, Outcome, PastHold, PodId, reason},
    rules::time::Timer,
};

const HISTORY: usize = 5;
/// A Pod gets this long to start before the lock says that it has not.
const START_PATIENCE: Duration = Duration::from_secs(10);

impl Arbiter {
    pub(super) fn plan_endings(&self, lock: &Lock, status: &mut DistributedLockStatus, timer: &mut Timer) {
        let revocations = self.revocations(lock, timer);
        for mut entry in mem::take(&mut status.holders) {
            let fate = self.claims.fate(&entry.uid);
            let broken = lock.broken.contains(&entry.uid);
            if fate == Some(Fate::NeverHeld) {
                continue;
            }
            if entry.ended.is_none() {
                let outcome =
                    fate.and_then(|fate| if broken { Some(Outcome::Broken) } else { self.outcome(&entry, fate) });
                entry.not_started = None;
                let Some(outcome) = outcome else {
                    entry.revoked = revocations.get(entry.hold()).map(|reason| (*reason).to_owned());
                    entry.not_started = self.not_started(&entry, timer);
                    status.holders.push(entry);
                    continue;
                };
                status.history.insert(0, past_hold(&entry, outcome, timer));
                status.history.truncate(HISTORY);
                let rest =
                    Some(lock.spec.recovery_delay.clone()).filter(|it| outcome.is_unclean() && !it.get().is_zero());
                entry.ended = Some(End { outcome, at: timer.now.wall, rest, awaiting_recovery: outcome.is_unclean() });
            }
            if !broken && self.keeps_permit(&mut entry, lock, timer) {
                status.holders.push(entry);
            }
        }
    }

    /// How the entry of a claim with this fate ended, or `None` while its Pod may run.
    fn outcome(&self, entry: &Entry, fate: Fate) -> Option<Outcome> {
        let outcome = match (fate, PodId::of(&entry.namespace, entry.pod.as_ref())) {
            (Fate::Ended(outcome), _) => outcome,
            (_, Some(pod)) => self.pods.get(&pod)?.end()?,
            (_, None) => Outcome::Released,
        };
        Some(if outcome == Outcome::Released && entry.revoked.is_some() { Outcome::Revoked } else { outcome })
    }

    fn keeps_permit(&self, entry: &mut Entry, lock: &Lock, timer: &mut Timer) -> bool {
        let (age, rest) = (self.record.age(entry, timer.now), self.record.rest(entry, timer.now));
        let Some(end) = &mut entry.ended else { return true };
        end.awaiting_recovery &= !self.claims.is_gone(&entry.uid)
            && self.claims.get(&entry.uid).is_none_or(|tracked| recovers_manually(&tracked.claim, lock));
        let held_long_enough = entry.min_hold.as_ref().is_none_or(|least| timer.reached(age.after(least.get())));
        let rested = end.rest.as_ref().is_none_or(|length| timer.reached(rest.after(length.get())));
        end.awaiting_recovery || !held_long_enough || !rested
    }

    /// The holds that must stop, with the reason. A hold and its re-entries are revoked together.
    fn revocations<'a>(&self, lock: &'a Lock, timer: &mut Timer) -> BTreeMap<&'a str, &'a str> {
        let mut revocations = BTreeMap::new();
        for entry in &lock.status.holders {
            let asked = self.claims.get(&entry.uid).is_some_and(|tracked| tracked.claim.spec.revoke.is_some());
            let age = self.record.age(entry, timer.now);
            let reason = match &entry.revoked {
                Some(reason) => reason,
                None if asked => reason::REVOKED,
                None if self.tenure.is_lost(&lock.status) => reason::BACKEND_LOST,
                None if lock.spec.max_hold.as_ref().is_some_and(|most| timer.reached(age.after(most.get()))) => {
                    reason::MAX_HOLD_EXCEEDED
                }
                None => continue,
            };
            revocations.entry(entry.hold()).or_insert(reason);
        }
        revocations
    }

    fn not_started(&self, entry: &Entry, timer: &mut Timer) -> Option<String> {
        let pod = self.pods.get(&PodId::of(&entry.namespace, entry.pod.as_ref())?)?.last()?;
        let Life::Pending(why) = &pod.life else { return None };
        timer.reached(self.record.age(entry, timer.now).after(START_PATIENCE)).then(|| why.clone())
    }
}

fn past_hold(entry: &Entry, outcome: Outcome, timer: &Timer) -> PastHold {
    PastHold {
        claim: entry.claim.clone(),
        holder: entry.holder.clone(),
        token: entry.token,
        acquired_at: entry.acquired_at,
        ended_at: timer.now.wall,
        outcome,
    }
}
