//! Stories of programs that run the real client's rules, with faults in their calls and watches too.

use super::{check, checker::State, script::*};
use crate::{
    api::{DistributedLockSpec, Recovery, reason},
    world::{Deed, User},
};

#[test]
fn programs_with_no_ttl_take_turns_and_leave_nothing() {
    check(
        1,
        &[apply(policy())],
        &[&[start("a", with_ttl("never")), start("b", with_ttl("never")), finish("a")]],
        &[("the second works", |_, state| state.uses("b"))],
    );
}

#[test]
fn a_program_gives_up_while_it_files() {
    check(
        2,
        &[apply(policy())],
        &[&[start("a", with_ttl("never")), wait(1), finish("a"), wait(1)]],
        &[("a late create is granted", |_, state| {
            let is_second = state.world.server.claim("a").is_some_and(|claim| claim.meta.uid == "a-2");
            is_second && state.says("a", reason::GRANTED)
        })],
    );
}

#[test]
fn a_program_whose_time_runs_out_abandons() {
    let policy = DistributedLockSpec { recovery: Recovery::Manual, ..with_backend() };
    check(
        1,
        &[apply(policy), start("a", claim()), file("b", patient())],
        &[&[wait(4), wait(7), finish("a")]],
        &[
            ("it abandons", |_, state| state.says("a", reason::ABANDONED) && state.has_user(|it| it == User::Recovery)),
            ("it finishes", |_, state| state.is_gone("a") && state.uses("b")),
        ],
    );
}

#[test]
fn a_slow_answer_gives_a_program_no_more_time() {
    check(
        2,
        &[apply(policy()), start("a", claim()), file("b", patient()), wait(3)],
        &[&[wait(1), wait(1), wait(9)]],
        &[("it is replaced", |_, state| state.uses("b"))],
    );
}

#[test]
fn a_program_that_stops_early_abandons_unless_it_was_revoked() {
    check(
        1,
        &[apply(policy()), start("a", claim()), file("b", patient())],
        &[&[Deed::StopEarly("a".into())], &[Deed::Revoke("a".into())]],
        &[
            ("it abandons", |_, state| state.says("a", reason::ABANDONED)),
            ("it releases", |_, state| state.is_gone("a") && state.uses("b")),
        ],
    );
}

#[test]
fn a_program_is_granted_late_and_extends_its_ttl() {
    let extend = Deed::ExtendTtl("b".into(), "50s".parse().expect("a TTL"));
    check(
        1,
        &[apply(policy()), file("a", with_ttl("never")), start("b", claim())],
        &[&[release("a"), wait(9), extend, wait(9)]],
        &[("the longer TTL counts", |_, state| {
            state.has_user(|user| matches!(user, User::Client(_, Some(deadline)) if deadline.as_secs() > 50))
        })],
    );
}

#[test]
fn a_waiting_program_that_was_taken_for_dead_files_again() {
    check(
        1,
        &[apply(policy()), file("a", with_ttl("never")), start("b", claim())],
        &[&[wait(11), release("a")]],
        &[("its second claim is served", |_, state| state.says("b", reason::WAITER_EXPIRED) && state.uses("b+"))],
    );
}

#[test]
fn a_stricter_recovery_keeps_no_grant_that_nobody_took_up() {
    let stricter = DistributedLockSpec { recovery: Recovery::Manual, ..policy() };
    check(
        1,
        &[apply(policy()), file("a", with_ttl("never"))],
        &[&[start("b", claim()), Deed::Exit("b".into()), apply(stricter), wait(11)], &[release("a")]],
        &[("it expires", |_, state| state.says("b", reason::TTL_EXPIRED))],
    );
}

#[test]
fn a_grant_that_nobody_took_up_frees_the_lock() {
    let policy = DistributedLockSpec { recovery: Recovery::Manual, ..policy() };
    check(
        1,
        &[apply(policy), file("a", with_ttl("never"))],
        &[&[start("b", with_ttl("never")), Deed::Exit("b".into()), wait(19), wait(1)], &[release("a")]],
        &[
            ("it is taken back", |_, state| state.says("b", reason::NOT_ACKNOWLEDGED)),
            ("it is taken up", |_, state| state.uses("b")),
        ],
    );
}

#[test]
fn an_acknowledgement_races_the_end_of_its_grant() {
    check(
        2,
        &[apply(policy()), file("a", with_ttl("never")), start("b", with_ttl("never")), file("c", patient())],
        &[&[wait(10), release("a"), wait(20), wait(1)]],
        &[("it files again", |_, state| state.uses("c") && state.says("b+", reason::QUEUED))],
    );
}

#[test]
fn a_waiters_renewals_race_its_grant_and_its_revocation() {
    check(
        1,
        &[apply(policy()), file("a", with_ttl("never")), file("b", claim()), file("c", patient())],
        &[&[release("a"), Deed::Revoke("b".into())], &[wait(3), renew("b"), wait(8)]],
        &[("the next is served", |_, state| state.says("b", reason::TTL_EXPIRED) && state.uses("c"))],
    );
}

#[test]
fn two_processes_try_the_text_of_one_hand_over() {
    let take_over = |turn| [Deed::ReadToTakeOver(turn), Deed::SwapToTakeOver(turn)];
    check(
        1,
        &[apply(policy()), start("a", claim()), file("b", patient()), wait(3), Deed::HandOver("a".into())],
        &[&take_over("1"), &take_over("2"), &[wait(7)]],
        &[
            ("the second has it", |_, state| state.uses("a") && turn_of(state, "a") == Some("2")),
            ("it expires first", |_, state| state.uses("b") && turn_of(state, "a").is_none()),
        ],
    );
}

fn turn_of<'a>(state: &'a State, claim: &str) -> Option<&'a str> {
    state.world.server.claim(claim)?.turn.as_deref()
}
