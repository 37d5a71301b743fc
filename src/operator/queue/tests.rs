use std::iter::from_fn;

use super::*;
use Urgency::{Answer, CleanUp, Hold, Retry};

const START: Duration = Duration::ZERO;

fn lock(namespace: &str, name: &str) -> LockId {
    LockId { namespace: namespace.to_owned(), name: name.to_owned() }
}

fn push(queue: &mut Queue, namespace: &str, name: &str, urgency: Urgency, count: usize) {
    for number in 0..count {
        let (target, request) = (Target::Claim(format!("{urgency:?}{number}")), Request::ReadLock);
        queue.push(
            Job { lock: lock(namespace, name), target, request, namespace: namespace.to_owned() },
            urgency,
            START,
        );
    }
}

fn push_locks(queue: &mut Queue, namespace: &str, urgency: Urgency, count: usize) {
    (0..count).for_each(|number| push(queue, namespace, &number.to_string(), urgency, 1));
}

/// Begins all that may begin, and finishes none.
fn begin_all(queue: &mut Queue) -> Vec<String> {
    from_fn(|| queue.pop(START)).map(|(job, _)| format!("{}/{}", job.namespace, job.lock.name)).collect()
}

/// Ends each job at once, and gives the time at which the last one began.
fn run(queue: &mut Queue, failure: Option<Duration>) -> Duration {
    let mut now = START;
    while let Some(wake) = queue.next_wake() {
        now = now.max(wake);
        let (_, slot) = queue.pop(now).unwrap();
        queue.finish(slot, failure, now);
    }
    now
}

#[test]
fn holds_come_first_then_answers_then_retries_then_clean_up() {
    let mut queue = Queue::default();
    for (name, urgency) in [("clean-up", CleanUp), ("retry", Retry), ("answer", Answer), ("hold", Hold)] {
        push(&mut queue, "a", name, urgency, 1);
    }
    assert_eq!(begin_all(&mut queue), ["a/hold", "a/answer", "a/retry", "a/clean-up"]);
}

#[test]
fn namespaces_take_turns_and_so_do_their_locks() {
    let mut queue = Queue::default();
    push(&mut queue, "a", "busy", Answer, 3);
    push(&mut queue, "a", "quiet", Answer, 1);
    push(&mut queue, "b", "only", Answer, 2);
    assert_eq!(begin_all(&mut queue), ["a/busy", "b/only", "a/quiet", "b/only", "a/busy", "a/busy"]);
}

#[test]
fn requests_that_hang_leave_slots_for_holds_and_for_other_namespaces() {
    let mut queue = Queue::default();
    push_locks(&mut queue, "a", Answer, 1000);
    assert_eq!(begin_all(&mut queue).len(), SLOTS / 2);
    push(&mut queue, "a", "held", Hold, 1);
    assert_eq!(begin_all(&mut queue), ["a/held"]);
    for namespace in ["b", "c"] {
        push_locks(&mut queue, namespace, Hold, 1000);
        begin_all(&mut queue);
    }
    push(&mut queue, "quiet", "db", Answer, 1);
    assert_eq!(begin_all(&mut queue), ["quiet/db"]);
}

#[test]
fn a_waiting_clean_up_rises_when_a_claim_needs_its_lock() {
    let mut queue = Queue::default();
    push_locks(&mut queue, "a", CleanUp, 1000);
    assert_eq!(begin_all(&mut queue), ["a/0"]);
    queue.rank(&lock("a", "999"), |_| Answer, START);
    assert_eq!(begin_all(&mut queue), ["a/999"]);
    assert_eq!(queue.waiting(CleanUp), 998);
}

#[test]
fn only_retries_that_fail_again_are_paced() {
    for (failure, seconds) in [(Some(Duration::ZERO), 50), (None, 0)] {
        let mut queue = Queue::default();
        push_locks(&mut queue, "a", Retry, 1001);
        assert_eq!(run(&mut queue, failure).as_secs(), seconds);
    }
}

#[test]
fn clean_up_is_spread_out_and_hurries_as_it_falls_behind() {
    for (jobs, seconds) in [(100, 1), (10_000, 106), (100_000, 433)] {
        let mut queue = Queue::default();
        push_locks(&mut queue, "a", CleanUp, jobs);
        assert_eq!(run(&mut queue, None).as_secs(), seconds);
        assert!(queue.shares.is_empty() && queue.places.is_empty());
    }
}

#[test]
fn retry_after_pauses_one_namespace() {
    let (mut queue, pause) = (Queue::default(), Duration::from_secs(8));
    push(&mut queue, "a", "db", Hold, 1);
    let (_, slot) = queue.pop(START).unwrap();
    queue.finish(slot, Some(pause), START);
    push(&mut queue, "a", "other", Hold, 1);
    push(&mut queue, "b", "db", Answer, 1);
    assert_eq!(begin_all(&mut queue), ["b/db"]);
    assert_eq!(queue.next_wake(), Some(pause));
}
