//! Stories of claims that queue, renew and end.

use super::{check, checker::Story, script::*, story};
use crate::{
    api::{DistributedLockSpec, LockClaimSpec, Recovery, reason},
    world::{Deed, User},
};

#[test]
fn three_clients_take_a_new_mutex_in_turn() {
    let whole = story(
        1,
        &[],
        &[&[file("a", claim()), file("b", claim()), file("c", claim()), release("a"), release("b")]],
        &[("the last is served", |_, state| state.uses("c"))],
    );
    // With both operators behind, the whole is too large to explore. The next stories do that for its parts.
    Story { both_may_lag: false, ..whole }.check();
}

#[test]
fn three_clients_come_to_a_new_mutex() {
    check(
        1,
        &[],
        &[&[file("a", claim()), file("b", claim()), file("c", claim())]],
        &[("two wait", |_, state| {
            state.uses("a") && state.says("b", reason::QUEUED) && state.says("c", reason::QUEUED)
        })],
    );
}

#[test]
fn two_clients_queue_as_the_first_holder_of_a_new_mutex_leaves() {
    check(
        1,
        &[file("a", claim())],
        &[&[file("b", claim()), file("c", claim()), release("a")]],
        &[("the second is served", |_, state| state.uses("b") && state.says("c", reason::QUEUED))],
    );
}

#[test]
fn a_third_client_queues_as_two_leave_a_new_mutex() {
    check(
        1,
        &[file("a", claim()), file("b", claim())],
        &[&[file("c", claim()), release("a"), release("b")]],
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
    check(
        2,
        &[file("a", with_ttl("100s")), file("b", patient())],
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
    check(
        1,
        &[file("a", claim()), Deed::Reenter("a".into(), "inner".into()), file("b", patient()), wait(6)],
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
    check(
        1,
        &[apply(DistributedLockSpec { recovery_delay, ..policy() }), file("a", manual), file("b", patient())],
        &[&[wait(11), wait(4)], &[release("a")]],
        &[("the permit stays taken", |_, state| state.has_user(|user| user == User::Recovery))],
    );
}

#[test]
fn an_idle_lock_is_removed_as_a_claim_arrives() {
    check(
        1,
        &[file("a", patient()), release("a")],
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
fn a_longer_ttl_races_the_expiry_and_survives_restarts() {
    check(
        2,
        &[file("a", claim()), file("b", patient()), wait(6)],
        &[&[wait(5), wait(90), wait(70)], &[renew_for("a", "100s")]],
        &[
            ("it outlives its first TTL", |_, state| state.uses("a") && state.world.now.as_secs() > 100),
            ("it comes too late", |_, state| state.uses("b") && state.world.now.as_secs() < 100),
        ],
    );
}

#[test]
fn an_abandoned_hold_awaits_recovery() {
    let policy = DistributedLockSpec { recovery: Recovery::Manual, ..policy() };
    check(
        1,
        &[apply(policy), file("a", claim()), file("b", claim()), file("c", patient())],
        &[&[Deed::Abandon("a".into()), Deed::Recover("a".into())], &[Deed::Abandon("b".into())]],
        &[
            ("the permit stays taken", |_, state| {
                state.says("a", reason::ABANDONED) && state.has_user(|it| it == User::Recovery)
            }),
            ("an abandoned waiter blocks nobody", |_, state| state.says("b", reason::ABANDONED) && state.uses("c")),
        ],
    );
}
