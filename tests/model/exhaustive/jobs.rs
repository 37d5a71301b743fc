//! Stories of Jobs, and of Pods that take several locks or stop waiting.

use super::{check, checker::State, script::*};
use crate::{
    api::{JobState, LockClaimSpec, ObjectRef, reason},
    modelled::{EARLIER_LOCK, LATER_LOCK, LOCK, OtherLock, PodLife},
    world::{Deed, User},
};

const JOB: &str = "reindex";

fn of_job() -> LockClaimSpec {
    LockClaimSpec { job: Some(ObjectRef::new(JOB, "")), ..LockClaimSpec::new(LOCK) }
}

fn create(name: &str, spec: LockClaimSpec, more_locks: &[&'static str]) -> Deed {
    Deed::CreatePod(name.into(), spec.into(), more_locks.to_vec())
}

fn attempt(name: &str) -> Deed {
    create(name, of_job(), &[])
}

fn end(name: &str) -> Deed {
    Deed::SetPodLife(name.into(), PodLife::Finished)
}

fn job_is(state: JobState) -> Deed {
    Deed::SetJobState(JOB.into(), state)
}

fn other_lock(name: &str, act: OtherLock) -> Deed {
    Deed::OtherLock(name.into(), act)
}

impl State {
    fn is_let_in(&self, pod: &str) -> bool {
        self.world.server.annotations(pod).is_some()
    }

    fn any_claim_says(&self, reason: &str) -> bool {
        self.world.server.claims().any(|claim| claim.status.reason() == reason)
    }
}

#[test]
fn a_job_holds_between_its_attempts() {
    check(
        1,
        &[apply(policy()), attempt("p"), file("b", patient())],
        &[&[end("p"), attempt("q")]],
        &[
            ("no Pod runs", |_, state| state.has_user(|user| user == User::Job)),
            ("the retry runs", |_, state| state.is_let_in("q")),
        ],
    );
}

#[test]
fn a_late_pod_races_the_end_of_its_job() {
    check(
        1,
        &[apply(policy()), attempt("p"), file("b", patient()), end("p")],
        &[&[attempt("q")], &[job_is(JobState::Deleted), wait(1)]],
        &[("it runs", |_, state| state.is_let_in("q")), ("the lock passes on", |_, state| state.uses("b"))],
    );
}

#[test]
fn a_job_is_suspended_and_resumed() {
    check(
        2,
        &[apply(policy()), attempt("p"), file("b", patient()), end("p"), job_is(JobState::Suspended)],
        &[&[wait(1), job_is(JobState::Active), attempt("q"), wait(1), end("q")]],
        &[
            ("it keeps the lock", |_, state| state.is_let_in("q") && state.says("b", reason::QUEUED)),
            ("it loses the lock", |_, state| state.any_claim_says(reason::JOB_SUSPENDED)),
        ],
    );
}

#[test]
fn a_job_holds_without_its_claim() {
    check(
        1,
        &[apply(policy()), file("a", patient()), attempt("p"), file("b", patient())],
        &[&[release("a"), Deed::DeleteClaimOfPod("p".into()), attempt("q")]],
        &[("a Pod joins the hold", |_, state| state.is_let_in("q") && state.world.claim_of_pod("q").is_none())],
    );
}

#[test]
fn a_time_out_races_the_grant() {
    let impatient = LockClaimSpec { wait_timeout: "5s".parse().ok(), ..LockClaimSpec::new(LOCK) };
    check(
        1,
        &[apply(policy()), file("a", patient()), create("p", impatient, &[])],
        &[&[release("a")], &[wait(6)]],
        &[
            ("it runs", |_, state| state.is_let_in("p")),
            ("it fails", |_, state| state.any_claim_says(reason::POD_FINISHED) && !state.is_let_in("p")),
        ],
    );
}

#[test]
fn a_pod_gives_its_lock_back_when_the_next_is_refused() {
    check(
        1,
        &[apply(policy()), create("p", LockClaimSpec::new(LOCK), &[LATER_LOCK]), file("b", patient())],
        &[&[other_lock("p", OtherLock::Refuses), other_lock("p", OtherLock::Grants(1))]],
        &[("the lock passes on", |_, state| state.any_claim_says(reason::GIVEN_BACK) && state.uses("b"))],
    );
}

#[test]
fn a_revocation_races_the_last_grant() {
    check(
        1,
        &[apply(policy()), create("p", of_job(), &[LATER_LOCK]), file("b", patient())],
        &[&[Deed::RevokeClaimOfPod("p".into())], &[other_lock("p", OtherLock::Grants(1))]],
        &[("it runs", |_, state| state.is_let_in("p")), ("the lock passes on", |_, state| state.uses("b"))],
    );
}

#[test]
fn a_job_that_queues_again_for_an_earlier_lock_gives_this_one_back() {
    let first_attempt = [create("p", of_job(), &[EARLIER_LOCK]), other_lock("p", OtherLock::Grants(1)), end("p")];
    check(
        1,
        &[&[apply(policy())], &first_attempt[..], &[file("b", patient())]].concat(),
        &[&[create("q", of_job(), &[EARLIER_LOCK]), other_lock("q", OtherLock::Queues(2))]],
        &[("the lock passes on", |_, state| state.any_claim_says(reason::GIVEN_BACK) && state.uses("b"))],
    );
}

#[test]
fn a_retry_races_the_end_of_the_pod_that_it_replaces() {
    let life = |life| Deed::SetPodLife("p".into(), life);
    check(
        1,
        &[apply(policy()), attempt("p"), life(PodLife::Running)],
        &[&[life(PodLife::Terminating(jiff::Timestamp::MAX)), attempt("q"), end("p")]],
        &[("the retry starts", |_, state| state.is_let_in("q"))],
    );
}
