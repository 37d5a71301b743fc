//! Who gets the free permits: the head of the queue, as far as it fits, and every re-entry.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Arbiter, admission::never_fits, claims::Tracked, plan::Plan};
use crate::{
    api::{Claim, ClaimPhase, Entry, Lock, MAX_HOLDERS, Mode, ObjectRef, Origin, PodId, reason, text},
    rules::{Now, settings::Why, time::Timer},
};

/// Bytes of a holder's label in an entry. 1,000 entries with the longest names must fit in one object.
pub const HOLDER_BYTES: usize = 256;

/// What the entries of a lock take of it.
#[derive(Default)]
struct Usage {
    shared: bool,
    exclusive_permits: u32,
    slots: BTreeSet<u32>,
}

impl Usage {
    fn of(entries: &[Entry]) -> Self {
        let mut usage = Self::default();
        let holds: BTreeMap<&str, &Entry> = entries.iter().map(|entry| (entry.hold(), entry)).collect();
        holds.into_values().for_each(|entry| usage.add(entry));
        usage
    }

    fn add(&mut self, entry: &Entry) {
        match entry.mode {
            Mode::Shared => self.shared = true,
            Mode::Exclusive => self.exclusive_permits = self.exclusive_permits.saturating_add(entry.permits),
        }
        self.slots.insert(entry.slot);
    }

    fn fits(&self, claim: &Claim, lock: &Lock) -> bool {
        match claim.spec.mode {
            Mode::Shared => self.exclusive_permits == 0,
            Mode::Exclusive => {
                !self.shared && self.exclusive_permits.saturating_add(claim.spec.permits) <= lock.spec.permits
            }
        }
    }

    fn lowest_free_slot(&self) -> u32 {
        (0..).zip(&self.slots).take_while(|(number, slot)| number == *slot).count() as u32
    }
}

impl Arbiter {
    pub(super) fn plan_grants(&self, lock: &Lock, plan: &mut Plan, timer: &mut Timer) {
        let mut grants = self.choose(lock, plan, timer.now);
        if plan.status.lock_name.is_none() {
            let mut texts = grants.iter().filter_map(|entry| Some(&self.claims.get(&entry.uid)?.claim.spec.lock));
            plan.status.lock_name = texts.find(|text| **text != lock.meta.name).cloned();
        }
        let key_is_ours = self.plan_key(lock, plan, grants.first(), timer);
        grants.retain(|entry| {
            key_is_ours || entry.reenters.is_some() || {
                if plan.undecided {
                    plan.granting.insert(entry.uid.clone());
                }
                false
            }
        });
        plan.granting.extend(grants.iter().map(|entry| entry.uid.clone()));
        if lock.is_protected() && !lock.meta.deleting {
            let tokens = grants.iter().map(|entry| entry.token);
            plan.status.token = tokens.chain(plan.status.token).max();
            plan.status.holders.append(&mut grants);
        }
    }

    /// The entries to add, in order.
    fn choose(&self, lock: &Lock, plan: &mut Plan, now: Now) -> Vec<Entry> {
        let entries = &plan.status.holders;
        let mut grants = self.refiled_for_pods(lock, entries);
        let placed: BTreeSet<String> = entries.iter().chain(&grants).map(|entry| entry.uid.clone()).collect();
        let holder_claim = plan.status.holder_claim.as_ref().and_then(|claim| claim.uid.as_deref());
        let token = lock.meta.version.max(lock.status.token.map_or(0, |last| last.saturating_add(1)));
        let mut usage = Usage::of(entries);

        for waiter in self.claims.queue() {
            let (claim, uid) = (&*waiter.claim, waiter.uid());
            let pod = waiter.pod().map(|pod| self.pods.get(&pod));
            let passed_over = placed.contains(uid)
                || waiter.doubted
                || self.objection(claim).is_some()
                || (claim.origin == Origin::Holder && holder_claim != Some(uid))
                || self.is_stray(waiter)
                || pod.flatten().is_some_and(|pod| pod.end().is_some())
                || (claim.spec.reenters.is_none() && never_fits(claim, lock).is_some());
            if passed_over {
                continue;
            }
            let entry = match &claim.spec.reenters {
                Some(parent) => self.reenter(claim, parent, lock, entries),
                None if !usage.fits(claim, lock) => break,
                // A waiter that may be dead is not granted, and keeps its place until that is settled.
                None if self.may_be_dead(waiter, now) => {
                    plan.undecided = true;
                    break;
                }
                None => Ok(new_entry(claim, lock, token, usage.lowest_free_slot(), now.wall)),
            };
            match entry {
                Ok(_) if entries.len() + grants.len() >= MAX_HOLDERS => {
                    let message = format!("The lock has {MAX_HOLDERS} holders, which is the limit. Try again later.");
                    plan.refused.insert(uid.to_owned(), Why::new(reason::QUEUE_FULL, message));
                }
                Ok(entry) => {
                    if entry.reenters.is_none() {
                        usage.add(&entry);
                    }
                    grants.push(entry);
                }
                Err(why) => _ = plan.refused.insert(uid.to_owned(), why),
            }
        }
        grants
    }

    fn may_be_dead(&self, waiter: &Tracked, now: Now) -> bool {
        self.waiter_deadline(waiter).is_some_and(|deadline| deadline <= now.mono)
            || waiter.pod().is_some_and(|pod| self.pods.get(&pod).is_none_or(|pod| pod.last().is_none()))
    }

    fn reenter(&self, claim: &Claim, parent: &ObjectRef, lock: &Lock, entries: &[Entry]) -> Result<Entry, Why> {
        let refuse = |why: &str| Why::new(reason::CANNOT_REENTER, format!("It re-enters claim {}, {why}", parent.name));
        let held = self.claims.get(&parent.uid).map(|tracked| &tracked.claim).filter(|held| {
            (&held.meta.namespace, &held.meta.name) == (&claim.meta.namespace, &parent.name)
                && held.status.phase == Some(ClaimPhase::Held)
                && !held.is_over()
        });
        let entry = entries.iter().find(|it| it.uid == parent.uid && it.ended.is_none() && it.revoked.is_none());
        match held.zip(entry) {
            None => Err(refuse("which does not hold this lock. Claim the lock without reenters.")),
            Some((held, _)) if held.spec.mode == Mode::Shared && claim.spec.mode != Mode::Shared => {
                Err(refuse("which is Shared, and this claim is not. Release that one first."))
            }
            Some((_, entry)) => Ok(reentry(claim, lock, entry)),
        }
    }

    /// A Pod whose claim was deleted before its gate was lifted gets a new one, which must not queue
    /// behind the Pod's own entry.
    fn refiled_for_pods(&self, lock: &Lock, entries: &[Entry]) -> Vec<Entry> {
        let mut grants: Vec<Entry> = Vec::new();
        for entry in entries.iter().filter(|entry| entry.ended.is_none()) {
            let Some(pod) = PodId::of(&entry.namespace, entry.pod.as_ref()) else { continue };
            for claim in self.claims.for_pod(&pod).map(|tracked| &tracked.claim) {
                let refiled = claim.meta.uid != entry.uid
                    && claim.origin == Origin::Pod
                    && claim.is_queued()
                    && (claim.spec.mode, claim.spec.permits) == (entry.mode, entry.permits)
                    && self.objection(claim).is_none()
                    && entries.iter().chain(&grants).all(|other| other.uid != claim.meta.uid);
                if refiled {
                    grants.push(reentry(claim, lock, entry));
                }
            }
        }
        grants
    }
}

fn new_entry(claim: &Claim, lock: &Lock, token: u64, slot: u32, acquired_at: Timestamp) -> Entry {
    let min_hold = [claim.spec.min_hold.as_ref(), lock.spec.max_hold.as_ref()].into_iter().flatten();
    Entry {
        claim: claim.meta.name.clone(),
        namespace: claim.meta.namespace.clone(),
        uid: claim.meta.uid.clone(),
        holder: text::brief(claim.holder(), HOLDER_BYTES),
        mode: claim.spec.mode,
        permits: claim.spec.permits,
        slot,
        token,
        acquired_at,
        reenters: None,
        pod: claim.spec.pod.clone(),
        not_started: None,
        min_hold: claim.spec.min_hold.as_ref().and(min_hold.min_by_key(|span| span.get())).cloned(),
        revoked: None,
        ended: None,
    }
}

fn reentry(claim: &Claim, lock: &Lock, parent: &Entry) -> Entry {
    Entry {
        mode: parent.mode,
        permits: parent.permits,
        reenters: Some(parent.hold().to_owned()),
        revoked: parent.revoked.clone(),
        ..new_entry(claim, lock, parent.token, parent.slot, parent.acquired_at)
    }
}
