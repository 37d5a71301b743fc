//! Stories of a pool whose list is edited while its items are held.

use super::{check, checker::State, script::*};
use crate::{
    api::{DistributedLockSpec, Item, LockClaimSpec, reason},
    world::Deed,
};

fn pool(names: &[&str]) -> Deed {
    apply(DistributedLockSpec { items: Some(names.iter().copied().map(Item::new).collect()), ..policy() })
}

fn wanting(item: &str) -> LockClaimSpec {
    LockClaimSpec { item: Some(item.to_owned()), ..patient() }
}

impl State {
    fn has(&self, name: &str, item: &str) -> bool {
        self.uses(name) && self.world.server.claim(name).is_some_and(|it| it.status.item.as_deref() == Some(item))
    }
}

#[test]
fn an_item_is_removed_and_comes_back_in_another_place() {
    check(
        1,
        &[pool(&["red", "blue"]), file("a", claim())],
        &[&[pool(&["blue"]), pool(&["blue", "red"])], &[file("b", wanting("red"))]],
        &[
            ("it waits for the holder", |_, state| state.has("a", "red") && state.says("b", reason::QUEUED)),
            ("it is refused", |_, state| state.says("b", reason::UNKNOWN_ITEM)),
        ],
    );
}

#[test]
fn a_waiter_for_one_item_is_passed_only_for_the_others() {
    check(
        1,
        &[pool(&["red", "blue"]), file("a", claim()), file("b", wanting("red"))],
        &[&[file("c", patient())], &[release("a")]],
        &[
            ("the later one gets the other", |_, state| state.has("a", "red") && state.has("c", "blue")),
            ("the waiter gets its own", |_, state| state.has("b", "red")),
        ],
    );
}

#[test]
fn a_mutex_becomes_a_pool_under_its_holder() {
    check(
        1,
        &[apply(policy())],
        &[&[file("a", claim()), file("b", patient())], &[pool(&["red", "blue"])]],
        &[
            ("both have items", |_, state| state.has("a", "red") && state.has("b", "blue")),
            ("the second waits", |_, state| state.uses("a") && state.says("b", reason::QUEUED)),
        ],
    );
}
