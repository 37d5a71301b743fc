//! Stories of a lock with a backend key.

use std::time::Duration;

use super::{check, script::*};
use crate::{
    api::reason,
    world::{Deed, User},
};

#[test]
fn a_key_passes_between_claims_and_a_stranger() {
    check(
        1,
        &[apply(with_backend()), file("a", claim())],
        &[&[release("a"), Deed::StrangerTakes(1, Duration::from_secs(2)), file("b", claim()), wait(3)]],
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
        &[&[Deed::EvictKey, wait(1), renew("a")], &[Deed::StrangerTakes(0, Duration::from_secs(2))]],
        &[
            ("a stranger ousts it", |_, state| state.says("a", reason::BACKEND_LOST)),
            ("it takes the key again", |_, state| {
                state.has_user(|user| matches!(user, User::Client(start, _) if start.as_secs() == 7))
            }),
        ],
    );
}

#[test]
fn a_longer_ttl_counts_only_once_the_key_covers_it() {
    check(
        1,
        &[apply(with_backend()), file("a", claim()), wait(1)],
        &[&[renew_for("a", "50s"), wait(6), renew("a"), wait(6), release("a")]],
        &[("it counts", |_, state| {
            state.has_user(|user| matches!(user, User::Client(_, Some(deadline)) if deadline.as_secs() == 57))
        })],
    );
}

#[test]
fn a_key_that_force_left_behind_is_cleared() {
    check(
        1,
        &[apply(with_backend()), file("a", with_ttl("never"))],
        &[&[Deed::RemoveLockUnseen, apply(with_backend()), file("b", claim())]],
        &[("the next claim is served", |_, state| state.uses("b"))],
    );
}

#[test]
fn the_key_of_another_lock_is_left_alone_while_that_uses_it() {
    check(
        1,
        &[apply(with_backend()), Deed::NeighbourTakesKey],
        &[&[file("a", claim()), wait(3), Deed::NeighbourVanishes, wait(3)]],
        &[
            ("it blocks", |_, state| {
                state.world.server.lock().is_some_and(|lock| lock.status.external_holder.is_some())
            }),
            ("it is cleared", |_, state| state.uses("a")),
        ],
    );
}
