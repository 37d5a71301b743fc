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
