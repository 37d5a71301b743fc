//! Stories of holds that `spec.holder` or a Pod keeps alive.

use super::{check, script::*};
use crate::{
    api::reason,
    modelled::PodLife,
    world::{Deed, User},
};

#[test]
fn the_short_way_is_cleared_and_set_again() {
    check(
        1,
        &[apply(policy()), set_holder("alice")],
        &[&[Deed::SetHolder(None), set_holder("alice"), file("b", claim())]],
        &[("it holds again", |_, state| {
            let again = state.world.server.lock().is_some_and(|lock| lock.meta.generation == 4);
            again && state.has_user(|user| matches!(user, User::Script(_)))
        })],
    );
}

#[test]
fn the_short_way_expires_and_another_name_takes_it() {
    check(
        1,
        &[apply(policy())],
        &[&[set_holder("alice"), wait(11), set_holder("bob"), Deed::DeleteLock]],
        &[("the other name holds", |_, state| {
            let bob = state.world.server.lock().is_some_and(|lock| lock.status.holder.as_deref() == Some("bob"));
            bob && state.has_user(|user| matches!(user, User::Script(_)))
        })],
    );
}

#[test]
fn pods_take_turns() {
    check(
        1,
        &[apply(policy())],
        &[&[pod("p"), pod("q"), Deed::DeletePod("p".into())]],
        &[("the second runs", |_, state| state.world.server.pod("q").is_some_and(|pod| !pod.gated))],
    );
}

#[test]
fn a_pod_holds_without_its_claim_or_label() {
    check(
        1,
        &[apply(policy())],
        &[&[pod("p"), Deed::DeleteClaimOfPod("p".into()), Deed::UnlabelPod("p".into()), file("b", claim())]],
        &[("it runs with neither", |_, state| {
            let bare = state.world.claim_of_pod("p").is_none() && state.says("b", reason::QUEUED);
            bare && state.has_user(|user| user == User::Pod)
        })],
    );
}

#[test]
fn a_pod_that_is_reported_failed_holds_until_it_has_stopped() {
    let life = |life| Deed::SetPodLife("p".into(), life);
    check(
        1,
        &[apply(policy()), pod("p"), life(PodLife::Running), file("b", patient())],
        &[&[life(PodLife::Stopping)], &[life(PodLife::NodeLost), life(PodLife::Finished)]],
        &[
            ("its node is lost", |_, state| {
                let is_lost = state.world.server.pod("p").is_some_and(|pod| pod.report.garbage_collected);
                is_lost && state.has_user(|user| user == User::Pod)
            }),
            ("it passes on", |_, state| state.uses("b")),
        ],
    );
}
