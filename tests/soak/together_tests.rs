//! Jobs and holders of several locks that the checker must fail, each beside the nearest that it must pass.

use super::{
    checker::{Kind, PROGRESS},
    checker_tests::{asked, ended, held, mutex, verdict},
    history::{Event, JOB_POD, Time, Want, request_of},
    tally::{POD_AFTER_A_GAP, POD_BESIDE_ANOTHER},
};

/// A hold that no deadline ends.
fn gated(id: &str, by: &str, want: Want, (from, to): (Time, Time), token: u64) -> Vec<(Time, Event)> {
    let mut events = [held(id, want.clone(), (from, Time::MAX), token, 0), ended(id, to)].concat();
    events[0].1 = Event::Asked { id: id.into(), by: by.into(), want };
    events
}

/// It has the token 7, and is over at 20.
fn job(pods: &[((Time, Time), u64)]) -> Vec<(Time, Event)> {
    let pods = pods.iter().enumerate().flat_map(|(index, (times, token))| {
        gated(&format!("pod-{index}"), JOB_POD, Want { reenters: Some("job".into()), ..mutex() }, *times, *token)
    });
    gated("job", "job", mutex(), (1, 20), 7).into_iter().chain(pods).collect()
}

fn rival(at: Time) -> Vec<(Time, Event)> {
    held("rival", mutex(), (at, at + 1), 8, 0)
}

#[test]
fn a_job_holds_between_its_attempts_and_until_it_is_over() {
    let rival_at = |at| verdict(&[job(&[((1, 5), 7), ((10, 15), 7)]), rival(at)]);
    assert_eq!(rival_at(7), [Kind::Overlap]);
    assert_eq!(rival_at(17), [Kind::Overlap]);
    assert_eq!(rival_at(20), []);
}

#[test]
fn a_job_holds_until_its_last_pod_has_ended() {
    let rival_at = |at| verdict(&[job(&[((1, 22), 7), ((1, 30), 7)]), rival(at)]);
    assert_eq!(rival_at(25), [Kind::Overlap]);
    assert_eq!(rival_at(30), []);
}

#[test]
fn a_retry_has_its_jobs_token() {
    assert_eq!(verdict(&[job(&[((1, 5), 7), ((10, 15), 7)])]), []);
    assert_eq!(verdict(&[job(&[((1, 5), 7), ((10, 15), 8)])]), [Kind::BadReentry]);
}

#[test]
fn a_run_must_have_retries_and_parallel_pods() {
    let has = |figure: &str, second| {
        let expected = vec![(99, Event::Expected { figures: vec![figure.into()] })];
        verdict(&[job(&[((1, 5), 7), (second, 7)]), expected]).is_empty()
    };
    assert!(has(POD_AFTER_A_GAP, (6, 9)) && !has(POD_BESIDE_ANOTHER, (6, 9)));
    assert!(has(POD_BESIDE_ANOTHER, (4, 9)) && !has(POD_AFTER_A_GAP, (4, 9)));
}

fn one_of_several(lock: &str) -> Want {
    Want { lock: lock.into(), with_others: true, ..mutex() }
}

#[test]
fn each_of_several_locks_excludes() {
    let both = ["x", "y"].map(|lock| gated(&request_of("pod", lock), "pod", one_of_several(lock), (1, 9), 7)).concat();
    let rival_on =
        |lock: &str, at| verdict(&[both.clone(), held("b", Want { lock: lock.into(), ..mutex() }, (at, 20), 8, 0)]);
    assert_eq!(rival_on("x", 5), [Kind::Overlap]);
    assert_eq!(rival_on("y", 5), [Kind::Overlap]);
    assert_eq!(rival_on("y", 9), []);
    assert_eq!(rival_on("z", 5), []);
}

#[test]
fn a_deadlock_is_stuck_while_another_lock_goes_on() {
    let parts = [("a", "x"), ("a", "y"), ("b", "y"), ("b", "x")].map(|(by, lock)| (request_of(by, lock), lock));
    let waits: Vec<_> = parts.iter().flat_map(|(id, lock)| asked(id, 0, one_of_several(lock))).collect();
    let ends = parts.iter().flat_map(|(id, _)| ended(id, PROGRESS)).collect();
    let calm = [rival(15), ended("rival", 16), vec![(PROGRESS + 20, Event::Calm { since: 10 })]].concat();
    assert_eq!(verdict(&[waits.clone(), calm.clone()]), [Kind::Stuck; 4]);
    assert_eq!(verdict(&[waits, ends, calm]), []);
}
