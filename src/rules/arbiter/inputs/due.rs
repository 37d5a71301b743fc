//! What news has made due. It follows from what has changed in the knowledge, whichever input changed it.
//!
//! Only claims and Pods need this: all else gets a look at every poll. `Arbiter::assert_nothing_is_overlooked` checks it.

use crate::{
    api::{ClaimPhase, Entry, Lock},
    rules::{
        Request, Target,
        arbiter::{
            known::{Knowledge, Lifeline, pods_of},
            send::Sender,
        },
    },
};

/// Call it after each input.
pub fn after_changes(known: &mut Knowledge, sender: &mut Sender) {
    for (claim, is_of_object) in known.claims.take_changed() {
        Lifeline::bearing_on(&claim)
            .filter(|_| is_of_object)
            .for_each(|lifeline| sender.pods.add(known, &lifeline, &mut sender.schedule));
        let neighbours =
            known.claims.get(&claim.meta.uid).into_iter().flat_map(|it| known.claims.groups().neighbours(it));
        neighbours.chain([&*claim.meta.uid]).for_each(|uid| sender.claims.add(known, uid));
    }
    // A Pod that is forgotten changes its Job.
    while let changed = known.lifelines.pods.take_changed()
        && !changed.is_empty()
    {
        for lifeline in changed {
            claims_living_by(known, sender, &lifeline);
            sender.pods.add_changed(known, &lifeline, &mut sender.schedule);
        }
    }
}

/// `changed` are the entries that differ, and `has_flipped` tells if requests about the lock began or ceased to fail.
pub fn after_lock(
    known: &mut Knowledge,
    sender: &mut Sender,
    old: Option<&Lock>,
    changed: &[&Entry],
    has_flipped: bool,
) {
    fn policy(lock: Option<&Lock>) -> Option<impl PartialEq> {
        lock.map(|Lock { meta, fault, status, overrides, .. }| {
            let stops = (status.frozen().is_some(), &status.freezes_over, status.is_halted());
            (&meta.uid, meta.generation, fault, overrides, stops)
        })
    }
    if policy(old) != policy(known.stored_lock()) || has_flipped {
        known.claims.note_policy_change();
        known.claims.all().for_each(|claim| sender.claims.add(known, claim.uid()));
    } else {
        claims_living_by(known, sender, &Lifeline::Holder);
    }
    if let Some(new) = known.stored_lock().filter(|new| old.is_none_or(|old| old.broken != new.broken)) {
        new.broken.iter().for_each(|uid| sender.claims.add(known, uid));
    }
    for entry in changed {
        sender.claims.add(known, &entry.uid);
        let lifeline = Lifeline::outliving_claim(entry).inspect(|lifeline| claims_living_by(known, sender, lifeline));
        for lifeline in lifeline.into_iter().chain(pods_of(entry).map(Lifeline::Pod)) {
            sender.pods.add(known, &lifeline, &mut sender.schedule);
        }
    }
}

/// After an answer or an alarm.
pub fn target(known: &mut Knowledge, sender: &mut Sender, target: &Target) {
    match target {
        Target::Claim(uid) => sender.claims.add(known, uid),
        Target::Pod(pod) | Target::PodClaim(pod) => {
            sender.pods.add(known, &Lifeline::Pod(pod.clone()), &mut sender.schedule)
        }
        _ => {}
    }
}

pub fn everything(known: &mut Knowledge, sender: &mut Sender) {
    known.claims.all().for_each(|claim| sender.claims.add(known, claim.uid()));
    let pods: Vec<Lifeline> = known.lifelines.pods.ids().cloned().map(Lifeline::Pod).collect();
    pods.iter().for_each(|pod| sender.pods.add(known, pod, &mut sender.schedule));
}

/// Why a waiter waits may lag. Rewriting each at every change of the lock would cost the queue's length in writes.
pub fn only_rewords(request: &Request) -> bool {
    match request {
        Request::WriteClaim { claim, status, .. } => {
            [claim.status.phase, status.phase] == [Some(ClaimPhase::Waiting); 2]
        }
        Request::TellPod { warning, .. } => !warning,
        _ => false,
    }
}

fn claims_living_by(known: &mut Knowledge, sender: &mut Sender, lifeline: &Lifeline) {
    known.claims.note_lifeline_change(lifeline.clone());
    known.claims.living_by(lifeline.clone()).for_each(|claim| sender.claims.add(known, claim.uid()));
}
