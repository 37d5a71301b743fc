//! Stories of grants that go to the claim first: a lone claim with no lock, and a lock's successor.

use super::{check, checker::State, script::*};
use crate::{
    api::{DistributedLockSpec, LockClaimSpec, reason},
    world::Deed,
};

fn urgent() -> LockClaimSpec {
    LockClaimSpec { priority: 1, ..claim() }
}

fn holds_ahead(state: &State, name: &str) -> bool {
    state.uses(name) && state.world.server.claim(name).is_some_and(|claim| claim.status.granted_ahead)
}

fn has_no_lock(state: &State) -> bool {
    state.world.server.lock().is_none()
}

/// `a` holds, and `b` is its successor.
fn with_successor() -> [Deed; 3] {
    [apply(policy()), file("a", claim()), file("b", claim())]
}

#[test]
fn an_urgent_claim_races_a_lone_one() {
    check(
        2,
        &[],
        &[&[file("a", claim()), file("urgent", urgent())]],
        &[
            ("the first holds with no lock", |_, state| holds_ahead(state, "a") && has_no_lock(state)),
            ("the urgent one passes it", |_, state| state.uses("urgent") && state.says("a", reason::QUEUED)),
        ],
    );
}

#[test]
fn a_lock_is_applied_and_frozen_as_a_lone_claim_is_granted() {
    check(
        2,
        &[],
        &[&[file("a", claim())], &[Deed::Freeze(None)]],
        &[
            ("the grant stands", |_, state| state.world.is_surely_frozen() && holds_ahead(state, "a")),
            ("the claim waits", |_, state| state.world.is_surely_frozen() && state.says("a", reason::FROZEN)),
        ],
    );
}

#[test]
fn a_semaphore_is_applied_as_a_lone_claim_is_granted() {
    let semaphore = apply(DistributedLockSpec { permits: 2, ..policy() });
    check(
        1,
        &[],
        &[&[file("a", claim()), semaphore, file("urgent", urgent()), file("c", claim())]],
        &[("two hold", |_, state| holds_ahead(state, "a") && state.uses("urgent"))],
    );
}

#[test]
fn a_backend_is_applied_during_a_lone_hold() {
    check(
        2,
        &[file("a", claim())],
        &[&[apply(with_backend()), wait(6), renew("a")]],
        &[("the key is taken for it", |_, state| {
            holds_ahead(state, "a") && state.world.server.key(state.world.now).is_some()
        })],
    );
}

#[test]
fn a_lone_holder_is_gone_before_a_late_operator_lists_it() {
    check(
        1,
        &[file("a", claim())],
        &[&[Deed::Reenter("a".into(), "inner".into()), release("a"), file("b", patient())]],
        &[("the next is served", |_, state| state.uses("b") && state.says("inner", reason::CANNOT_REENTER))],
    );
}

#[test]
fn tokens_rise_from_a_deleted_lock_to_a_lone_claim() {
    check(
        2,
        &[apply(policy()), file("a", patient()), release("a")],
        &[&[Deed::DeleteLock, file("b", claim())]],
        &[("it holds with no lock", |_, state| holds_ahead(state, "b") && has_no_lock(state))],
    );
}

#[test]
fn a_lone_holder_is_listed_after_a_second_and_expires() {
    check(
        1,
        &[],
        &[&[file("a", claim()), wait(1), wait(10), file("b", claim())], &[Deed::Revoke("a".into())]],
        &[
            ("it is listed", |_, state| holds_ahead(state, "a") && !has_no_lock(state)),
            ("it is replaced", |_, state| state.says("a", reason::TTL_EXPIRED) && state.uses("b")),
        ],
    );
}

#[test]
fn an_urgent_claim_races_the_successor() {
    check(
        2,
        &with_successor(),
        &[&[release("a")], &[file("urgent", urgent())]],
        &[
            ("the successor holds", |_, state| holds_ahead(state, "b")),
            ("the urgent one passes it", |_, state| state.uses("urgent") && state.says("b", reason::QUEUED)),
        ],
    );
}

#[test]
fn a_freeze_races_the_successor() {
    check(
        2,
        &with_successor(),
        &[&[release("a")], &[Deed::Freeze(None)]],
        &[
            ("the grant stands", |_, state| state.world.is_surely_frozen() && holds_ahead(state, "b")),
            ("the claim waits", |_, state| state.world.is_surely_frozen() && state.says("b", reason::FROZEN)),
        ],
    );
}

#[test]
fn a_reentry_and_a_renewal_race_the_successor() {
    check(
        1,
        &with_successor(),
        &[&[Deed::Reenter("a".into(), "inner".into()), release("a")], &[renew("b")]],
        &[("the re-entry keeps it waiting", |_, state| state.is_gone("a") && state.uses("inner"))],
    );
}

#[test]
fn a_successor_is_gone_before_the_lock_has_listed_it() {
    check(
        2,
        &[apply(policy()), file("a", claim()), file("b", claim()), file("c", claim())],
        &[&[release("a"), release("b")]],
        &[("the last is served", |_, state| state.uses("c"))],
    );
}
