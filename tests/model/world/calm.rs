//! How every run ends: the faults stop, whoever is served lets go at once, and people do only what the lock asks of
//! them. Everyone alive must be served, and then all must go quiet and be cleared away.

use std::time::Duration;

use super::{Deed, Promise, Role, Work, World, judge::may_have};
use crate::{
    api::{BackendRef, Claim, ClaimPhase, Condition, Freeze, JobState, LockClaimSpec, Mode, Ttl, reason},
    modelled::{BACKEND, LOCK, NAMESPACE, OtherLock, PodLife, Resource, clocks},
};

/// After this long with no user, an operator has nothing left to clear away.
const AFTERMATH: [u64; 7] = [3, 3, 61, 3, 3_601, 3, 61];
/// The longest that a grant which nobody took up may stand.
const STRANDED: Duration = Duration::from_secs(30);
/// Far more than there are users.
const MOST_DEEDS_IN_A_ROUND: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Calm {
    /// The time between two rounds, in each of which all who wait renew.
    step: Duration,
    /// The longest that the holders may stay the same while anyone waits or has an entry.
    patience: Duration,
    unchanged_for: Duration,
}

impl Calm {
    /// Ends every fault. What was held back now gets through.
    pub fn begin(world: &mut World, step: Duration, patience: Duration) -> Self {
        world.narrate(|| "the faults stop".to_owned());
        world.calls.iter_mut().for_each(|call| call.delayed = false);
        for operator in 0..world.seats.len() {
            world.seats[operator].stalled = Resource::ALL.map(|_| false);
            world.set_role(operator, Role::Leading);
        }
        world.programs.reconnect_all();
        [Deed::StrangerLeaves, Deed::NeighbourVanishes].iter().for_each(|deed| world.perform(deed));
        Self { step, patience, unchanged_for: Duration::ZERO }
    }

    /// Plays one round, and says whether it was the last.
    pub fn round(&mut self, world: &mut World) -> bool {
        let holders = |world: &World| -> Vec<String> {
            world.server.lock().iter().flat_map(|lock| &lock.status.holders).map(|it| it.uid.clone()).collect()
        };
        let before = holders(world);
        let waiting: Vec<String> = world.clients.iter().filter(|(_, it)| it.alive).map(|it| it.0.clone()).collect();
        for name in waiting {
            if !world.is_using(&name) {
                world.perform(&Deed::Renew(name));
            }
        }
        world.settle();
        for count in 0.. {
            let Some(deed) = next_deed(world) else { break };
            if count == MOST_DEEDS_IN_A_ROUND {
                world.judge.breach(Promise::Progress, format!("{deed:?} is needed again and again"));
                return false;
            }
            self.unchanged_for = Duration::ZERO;
            world.perform(&deed);
            world.settle();
        }
        let Some(unserved) = unserved(world) else {
            return clear_away(world);
        };
        world.pass_time(self.step);
        world.settle();
        self.unchanged_for = if holders(world) == before { self.unchanged_for + self.step } else { Duration::ZERO };
        let mut entries = world.server.lock().into_iter().flat_map(|lock| &lock.status.holders);
        if let Some(stranded) = entries.find(|entry| world.judge.must_free_itself(entry)).map(|it| it.uid.clone()) {
            if self.unchanged_for > STRANDED {
                world.judge.breach(Promise::Stranded, format!("{stranded} keeps the lock"));
            }
        } else if self.unchanged_for > self.patience {
            world.judge.breach(Promise::Progress, format!("{unserved} is stuck"));
        }
        false
    }
}

fn next_deed(world: &World) -> Option<Deed> {
    let lock = world.server.lock();
    let permits = lock.map_or(1, |lock| lock.spec.permits);
    // A freeze ends by the operators' clocks, and all of them may be behind.
    let (wall, fastest) = (clocks(world.now).wall, world.seats.iter().map(|seat| seat.skew).max().unwrap_or_default());
    let needs_person = |freeze: &Freeze| freeze.until.is_none_or(|until| wall + fastest < until && until <= wall);
    if lock.is_some_and(|lock| lock.spec.frozen.as_ref().is_some_and(needs_person)) {
        return Some(Deed::Unfreeze);
    }
    if lock.is_some_and(|lock| lock.spec.freezes.iter().any(needs_person)) {
        return Some(Deed::UnfreezeToo);
    }
    let asks_for_record = |claim: &Claim| {
        claim.status.reason() == reason::OVERRIDE_NOT_RECORDED
            && lock.is_none_or(|lock| !lock.overrides.contains_key(&claim.meta.uid))
    };
    if let Some(claim) = world.server.claims().find(|claim| asks_for_record(claim)) {
        return Some(if lock.is_some() { Deed::Override } else { Deed::Release }(claim.meta.name.clone()));
    }
    let lacks_item = |claim: &Claim| {
        let items = lock.and_then(|lock| Some((lock, lock.spec.items.as_ref()?)));
        items.is_some_and(|(lock, items)| !items.iter().any(|item| may_have(claim, Some(&item.name), lock)))
    };
    let never_fits = |claim: &Claim| {
        permits == 0 || (claim.spec.mode == Mode::Exclusive && claim.spec.permits > permits) || lacks_item(claim)
    };
    let mut programs = world.programs.callers();
    let program = programs.find(|(_, it)| it.work() == Work::Running || it.queued_claim().is_some_and(never_fits));
    let client = world.clients.iter().find(|(name, client)| {
        let Some(claim) = world.server.claim(name) else { return true };
        let revoked = claim.status.phase == Some(ClaimPhase::Revoked);
        let never_ends = claim.status.token.is_some() && claim.status.ttl == Some(Ttl::NEVER);
        claim.is_final() || never_fits(claim) || never_ends || (client.alive && (revoked || world.is_using(name)))
    });
    let pod = world.server.pods().find(|pod| {
        let claim = world.claim_of_pod(&pod.meta.name);
        // Only a Pod that holds one lock alone needs a person when that is revoked.
        let is_revoked = claim.is_some_and(|it| it.status.phase == Some(ClaimPhase::Revoked) && it.spec.job.is_none());
        let is_left_over = world.server.job_of(&pod.meta.name).is_some_and(|job| !world.server.is_job_active(job));
        let has_ended = !world.server.pod_may_run(&pod.meta.name);
        let names_unknown_item = claim.is_some_and(|claim| claim.status.reason() == reason::UNKNOWN_ITEM);
        names_unknown_item
            || !pod.gated
            || pod.asks().is_empty()
            || has_ended
            || is_left_over
            || (is_revoked && pod.asks().len() == 1)
    });
    let mut pod_names = world.server.pods().map(|pod| pod.meta.name.clone());
    // A lock that was given back is asked for again only after the time for which a refusal stands.
    let is_refused =
        |name: &str| world.claim_of_pod(name).is_some_and(|it| it.status.phase == Some(ClaimPhase::Refused));
    let other_lock = pod_names.find(|name| world.server.awaits_other_lock(name) && !is_refused(name));
    let has_pod =
        |job: &str| world.server.pods().any(|it| world.server.job_of(&it.meta.name).is_some_and(|it| it.name == job));
    let job = world.server.active_jobs().find(|job| !has_pod(job));
    let holder = lock.filter(|lock| {
        let acquired = Condition::find(&lock.status.conditions, Condition::ACQUIRED).is_some_and(Condition::holds);
        lock.spec.holder.is_some() && (acquired || lock.status.ended.is_some() || lock.meta.deleting)
    });
    let mut entries = lock.iter().flat_map(|lock| &lock.status.holders);
    let to_recover = entries.find(|entry| {
        entry.ended.as_ref().is_some_and(|end| end.awaiting_recovery)
            && !world.judge.must_free_itself(entry)
            && world.server.claim(&entry.claim).is_some_and(|claim| claim.meta.uid == entry.uid)
    });
    let to_break = lock.filter(|lock| {
        lock.status.holders.first().is_some_and(|it| it.is_claim_lost() && !lock.broken.contains(&it.uid))
    });
    let pod = pod.map(|pod| pod.meta.name.clone()).map(|name| match world.server.pod_may_run(&name) {
        true => Deed::SetPodLife(name, PodLife::Finished),
        false => Deed::DeletePod(name),
    });
    let release =
        client.map(|(name, _)| Deed::Release(name.clone())).or(program.map(|it| Deed::Finish(it.0.to_owned())));
    let pod = pod.or(other_lock.map(|name| Deed::OtherLock(name, OtherLock::Grants(1))));
    let job = job.map(|name| Deed::SetJobState(name.to_owned(), JobState::Finished));
    release
        .or(pod)
        .or(job)
        .or(holder.map(|_| Deed::SetHolder(None)))
        .or(to_recover.map(|it| Deed::Recover(it.claim.clone())))
        .or(to_break.map(|_| Deed::Break))
}

fn unserved(world: &World) -> Option<String> {
    let lock = world.server.lock();
    let program = world.programs.callers().next().map(|(name, _)| name.to_owned());
    let client = world.clients.keys().next();
    let pod = world.server.pods().next().map(|pod| &pod.meta.name);
    let holder = lock.and_then(|lock| lock.spec.holder.as_ref());
    let entry = lock.and_then(|lock| lock.status.holders.first()).map(|entry| &entry.uid);
    client.or(pod).or(holder).or(entry).cloned().or(program)
}

/// Says whether that was the end.
fn clear_away(world: &mut World) -> bool {
    for seconds in AFTERMATH {
        world.pass_time(Duration::from_secs(seconds));
        world.settle();
    }
    // After force, no object may name the key any more. Then the next claim on it must be served, and clear it.
    if world.server.key(world.now).is_some() && std::mem::take(&mut world.judge.lock_was_forced) {
        let backend = Some(BackendRef::new(BACKEND));
        world.server.edit_lock(world.now, |spec| spec.backend = backend).expect("nobody holds it");
        world.file(
            NAMESPACE,
            "latecomer",
            LockClaimSpec { renew_time: Some("0".to_owned()), ..LockClaimSpec::new(LOCK) },
        );
        world.publish();
        return false;
    }
    let lock = world.server.lock();
    let remembers = |seat: &super::Seat| {
        let arbiter = seat.operator.arbiter();
        arbiter.claim_uids().next().is_some() || (lock.is_none() && !arbiter.is_empty())
    };
    let leftovers = [
        (world.server.claims().next().is_some(), "a claim"),
        (lock.is_some_and(|lock| lock.disposable || lock.meta.deleting), "the lock"),
        (lock.is_some_and(|lock| lock.is_protected()), "the finalizer"),
        (lock.is_some_and(|lock| lock.status.waiting > 0), "a count of waiters"),
        (lock.is_some_and(|lock| !lock.overrides.is_empty()), "an override"),
        (world.server.key(world.now).is_some(), "the key"),
        (world.next_wake().is_some(), "a timer"),
        (!world.programs.is_empty(), "a program"),
        (world.seats.iter().any(remembers), "something in an operator's memory"),
    ];
    if let Some((_, what)) = leftovers.into_iter().find(|(is_left, _)| *is_left) {
        world.judge.breach(Promise::Quiet, format!("{what} is left"));
    }
    true
}
