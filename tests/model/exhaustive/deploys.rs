//! Stories of deploys: the newest wins, and a freeze stops them.

use std::time::Duration;

use super::{check, script::*};
use crate::{
    api::{LockClaimSpec, reason},
    world::Deed,
};

fn deploy(spec: LockClaimSpec) -> LockClaimSpec {
    LockClaimSpec { supersede: Some("web".to_owned()), ..spec }
}

#[test]
fn an_urgent_deploy_is_done_and_gone_before_an_older_one_is_looked_at() {
    let urgent = LockClaimSpec { priority: 1, ..deploy(patient()) };
    check(
        2,
        &[apply(policy()), file("holder", claim()), file("old", deploy(patient()))],
        &[&[file("new", urgent), release("new")], &[release("holder")]],
        &[
            ("the older makes way", |_, state| state.says("old", reason::SUPERSEDED) && state.uses("new")),
            ("the older runs first", |_, state| state.uses("old") && state.says("new", reason::QUEUED)),
        ],
    );
}

#[test]
fn a_deploy_that_expires_while_it_waits_does_not_come_back_as_the_newest() {
    check(
        1,
        &[apply(policy()), file("holder", with_ttl("12s")), start("old", deploy(claim()))],
        &[&[
            wait(11),
            file("new", LockClaimSpec { priority: 1, ..deploy(patient()) }),
            release("holder"),
            release("new"),
        ]],
        &[("the older expires", |_, state| state.says("old", reason::WAITER_EXPIRED))],
    );
}

#[test]
fn preemption_races_the_grant_of_the_older_deploy() {
    check(
        1,
        &[apply(policy())],
        &[&[
            file("old", deploy(claim())),
            file("new", LockClaimSpec { preempt: true, ..deploy(patient()) }),
            release("old"),
        ]],
        &[
            ("the older must stop", |_, state| state.says("old", reason::PREEMPTED)),
            ("the older never starts", |_, state| state.says("old", reason::SUPERSEDED)),
            ("the newer runs", |_, state| state.uses("new")),
        ],
    );
}

#[test]
fn a_freeze_races_a_hand_off() {
    check(
        2,
        &[apply(policy()), file("a", claim()), file("b", patient())],
        &[&[release("a")], &[Deed::Freeze(None)]],
        &[
            ("the waiter is told", |_, state| state.world.is_surely_frozen() && state.says("b", reason::FROZEN)),
            ("the earlier grant stands", |_, state| state.world.is_surely_frozen() && state.uses("b")),
        ],
    );
}

#[test]
fn a_freeze_runs_out_while_it_is_made_longer() {
    check(
        1,
        &[apply(policy()), Deed::Freeze(Some(Duration::from_secs(5))), file("a", patient())],
        &[&[wait(6)], &[Deed::Freeze(None)]],
        &[
            ("the waiter slips in", |_, state| state.world.is_surely_frozen() && state.uses("a")),
            ("the waiter stays", |_, state| state.world.now.as_secs() > 5 && state.says("a", reason::FROZEN)),
        ],
    );
}

fn numbered(number: u64) -> LockClaimSpec {
    LockClaimSpec { sequence: Some(number), ..deploy(patient()) }
}

#[test]
fn a_lower_number_races_a_higher_one_that_is_done_and_gone() {
    check(
        1,
        &[apply(policy())],
        &[&[file("new", numbered(8)), release("new")], &[file("old", numbered(7))]],
        &[
            ("the lower loses to a finished one", |_, state| {
                state.is_gone("new") && state.says("old", reason::SUPERSEDED)
            }),
            ("the lower runs first", |_, state| state.uses("old") && state.says("new", reason::QUEUED)),
        ],
    );
}

#[test]
fn a_lower_number_has_its_turn_after_a_higher_one_that_it_never_met() {
    check(
        1,
        &[apply(policy()), file("holder", claim())],
        &[&[release("holder"), file("new", numbered(8)), file("old", numbered(7)), release("new")]],
        &[("the lower loses", |_, state| state.says("old", reason::SUPERSEDED))],
    );
}

#[test]
fn one_freeze_ends_while_another_begins() {
    check(
        1,
        &[apply(policy()), Deed::Freeze(None), file("a", patient())],
        &[&[Deed::FreezeToo(Some(Duration::from_secs(5))), wait(6)], &[Deed::Unfreeze]],
        &[
            ("the waiter slips in between", |_, state| state.world.is_surely_frozen() && state.uses("a")),
            ("the first outlasts the second", |_, state| {
                state.world.now.as_secs() > 5 && state.says("a", reason::FROZEN)
            }),
        ],
    );
}

#[test]
fn an_override_races_the_end_of_the_freeze() {
    let hotfix = LockClaimSpec { override_freeze: Some("a hotfix".to_owned()), ..patient() };
    check(
        1,
        &[apply(policy()), Deed::Freeze(None), file("a", patient())],
        &[&[file("hotfix", hotfix), Deed::Override("hotfix".into())], &[Deed::Unfreeze]],
        &[
            ("the hotfix passes", |_, state| state.uses("hotfix") && state.says("a", reason::FROZEN)),
            ("the hotfix waits its turn", |_, state| state.uses("a") && state.says("hotfix", reason::QUEUED)),
        ],
    );
}
