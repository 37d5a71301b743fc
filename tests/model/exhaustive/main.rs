//! Small stories of one lock and two operators, each explored to exhaustion under a budget of faults.
//!
//! `DLOCK_MODEL_FAULTS=N` replaces each story's own budget.

mod checker;
mod script;

use std::{env, time::Duration};

use checker::{Story, Witness};
use dlock_model::{
    Deed, User,
    api::{DistributedLockSpec, LockClaimSpec, Recovery, reason},
};
use script::*;

fn check(faults: u8, prologue: &[Deed], actors: &[&[Deed]], witnesses: &[Witness]) {
    let faults = env::var("DLOCK_MODEL_FAULTS").map_or(faults, |text| text.parse().expect("a number of faults"));
    let actors = actors.iter().map(|deeds| deeds.to_vec()).collect();
    let story = Story { prologue: prologue.to_vec(), actors, faults, witnesses: witnesses.to_vec() };
    story.check(std::thread::current().name().unwrap_or_default());
}

#[test]
fn three_clients_take_a_new_mutex_in_turn() {
    check(
        1,
        &[],
        &[&[file("a", claim()), file("b", claim()), file("c", claim()), release("a"), release("b")]],
        &[("the last is served", |_, state| state.uses("c"))],
    );
}

#[test]
fn a_renewal_races_the_expiry() {
    check(
        2,
        &[file("a", claim()), file("b", claim()), file("c", claim()), wait(6), renew("c")],
        &[&[wait(5)], &[renew("a")], &[renew("b")]],
        &[
            ("the holder outlives its first TTL", |_, state| state.uses("a") && state.world.now.as_secs() > 10),
            ("the holder is replaced", |_, state| state.says("a", reason::TTL_EXPIRED) && state.uses("b")),
            ("a waiter is dropped", |_, state| state.says("b", reason::WAITER_EXPIRED) && state.uses("c")),
        ],
    );
}

#[test]
fn a_long_ttl_survives_restarts() {
    let long = || LockClaimSpec { ttl: "100s".parse().ok(), ..claim() };
    let patient = LockClaimSpec { renew_time: None, ..claim() };
    check(
        2,
        &[file("a", long()), file("b", patient)],
        &[&[wait(90), renew("a"), wait(90), wait(15), release("a")]],
        &[("the holder is replaced", |_, state| state.says("a", reason::TTL_EXPIRED) && state.uses("b"))],
    );
}

#[test]
fn priority_passes_and_a_try_lock_does_not() {
    let urgent = LockClaimSpec { priority: 1, ..claim() };
    let hasty = LockClaimSpec { wait_timeout: "0s".parse().ok(), ..claim() };
    check(
        1,
        &[file("a", claim()), file("b", claim())],
        &[&[file("urgent", urgent), file("hasty", hasty)], &[release("a")]],
        &[
            ("priority passes", |_, state| state.uses("urgent") && state.says("b", reason::QUEUED)),
            ("the try-lock is refused", |_, state| state.says("hasty", reason::BUSY)),
        ],
    );
}

#[test]
fn readers_share_and_do_not_starve_a_writer() {
    check(
        1,
        &[file("r1", shared())],
        &[&[file("r2", shared()), release("r1")], &[file("w", claim())]],
        &[
            ("readers share", |_, state| state.uses("r1") && state.uses("r2")),
            ("a reader waits for the writer", |_, state| state.uses("w") && state.says("r2", reason::QUEUED)),
        ],
    );
}

#[test]
fn a_semaphore_shrinks() {
    let permits = |permits| apply(DistributedLockSpec { permits, ..policy() });
    check(
        1,
        &[permits(3), file("a", claim())],
        &[&[file("big", LockClaimSpec { permits: 2, ..claim() }), file("c", claim()), release("a")], &[permits(2)]],
        &[
            ("three permits are taken", |_, state| state.uses("a") && state.uses("big")),
            ("a small claim waits behind a big one", |_, state| {
                state.uses("a") && state.says("big", reason::QUEUED) && state.says("c", reason::QUEUED)
            }),
        ],
    );
}

#[test]
fn a_reentry_outlives_its_parent() {
    check(
        1,
        &[file("a", claim()), file("b", claim()), wait(6), renew("b")],
        &[&[Deed::Reenter("a".into(), "inner".into()), release("a")], &[wait(5)]],
        &[
            ("both hold", |_, state| state.uses("a") && state.uses("inner")),
            ("the parent has gone", |_, state| state.is_gone("a") && state.uses("inner")),
        ],
    );
}

#[test]
fn a_revoked_holder_keeps_the_time_it_was_promised() {
    let patient = LockClaimSpec { renew_time: None, ..claim() };
    check(
        1,
        &[file("a", claim()), Deed::Reenter("a".into(), "inner".into()), file("b", patient), wait(6)],
        &[&[renew("a"), wait(5), renew("a"), wait(6)], &[Deed::Revoke("inner".into())]],
        &[
            ("it acts on a renewal while revoked", |_, state| {
                state.says("a", reason::REVOKED) && state.uses("a") && state.world.now.as_secs() > 10
            }),
            ("it is replaced", |_, state| state.says("a", reason::TTL_EXPIRED) && state.uses("b")),
        ],
    );
}

#[test]
fn a_claim_is_revoked_as_its_turn_comes() {
    check(
        2,
        &[file("a", claim()), file("b", claim()), file("c", claim())],
        &[&[release("a"), Deed::Revoke("b".into()), Deed::Reenter("b".into(), "inner".into())]],
        &[
            ("it is refused", |_, state| state.says("b", reason::REVOKED) && state.uses("c")),
            ("it holds, and cannot be re-entered", |_, state| state.says("inner", reason::CANNOT_REENTER)),
        ],
    );
}

#[test]
fn min_hold_outlives_the_claim() {
    let job = LockClaimSpec { min_hold: "5s".parse().ok(), ..claim() };
    check(
        1,
        &[apply(policy())],
        &[&[file("a", job), release("a"), file("b", claim()), wait(3), wait(3)]],
        &[
            ("the permit rests", |_, state| state.has_user(|user| matches!(user, User::MinHold(_)))),
            ("it passes on", |_, state| state.uses("b") && state.world.now.as_secs() > 5),
        ],
    );
}

#[test]
fn an_expired_hold_awaits_recovery() {
    let recovery_delay = "3s".parse().expect("a duration");
    let manual = LockClaimSpec { recovery: Some(Recovery::Manual), ..claim() };
    let patient = LockClaimSpec { renew_time: None, ..claim() };
    check(
        1,
        &[apply(DistributedLockSpec { recovery_delay, ..policy() }), file("a", manual), file("b", patient)],
        &[&[wait(11), wait(4)], &[release("a")]],
        &[("the permit stays taken", |_, state| state.has_user(|user| user == User::Recovery))],
    );
}

#[test]
fn an_idle_lock_is_removed_as_a_claim_arrives() {
    check(
        1,
        &[file("a", claim()), release("a")],
        &[&[wait(61), file("b", claim()), file("c", claim())]],
        &[
            ("the new lock is granted", |_, state| {
                state.uses("b") && state.world.server.lock().is_some_and(|lock| lock.status.history.is_empty())
            }),
            ("the old lock is granted", |_, state| {
                state.uses("b") && state.world.server.lock().is_some_and(|lock| !lock.status.history.is_empty())
            }),
        ],
    );
}

#[test]
fn a_lock_is_deleted_under_its_users() {
    check(
        1,
        &[apply(policy())],
        &[&[file("a", claim()), Deed::DeleteLock, file("b", claim())], &[release("a")]],
        &[
            ("it waits for its holder", |_, state| state.uses("a") && state.says("b", reason::LOCK_DELETED)),
            ("it is made again", |_, state| state.uses("b")),
        ],
    );
}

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
fn a_key_passes_between_claims_and_a_stranger() {
    check(
        1,
        &[apply(with_backend()), file("a", claim())],
        &[&[release("a"), Deed::StrangerTakes(Duration::from_secs(2)), file("b", claim()), wait(3)]],
        &[
            ("the stranger blocks", |_, state| {
                state.world.server.lock().is_some_and(|lock| lock.status.external_holder.is_some())
            }),
            ("the next claim is served", |_, state| state.uses("b")),
        ],
    );
}

#[test]
fn a_key_is_evicted_under_its_holder() {
    check(
        1,
        &[apply(with_backend()), file("a", claim()), file("b", claim()), wait(6), renew("b")],
        &[&[Deed::EvictKey, wait(1), renew("a")], &[Deed::StrangerTakes(Duration::from_secs(2))]],
        &[
            ("a stranger ousts it", |_, state| state.says("a", reason::BACKEND_LOST)),
            ("it takes the key again", |_, state| {
                state.has_user(|user| matches!(user, User::Client(start, _) if start.as_secs() == 7))
            }),
        ],
    );
}
