//! Orders of grants that the checker must fail, each beside the nearest one that it must pass.

use super::{
    checker::Kind,
    checker_tests::{asked, ended, verdict},
    history::{Event, Origin, StoredClaim, StoredLock, Time, Want, Write},
};

fn claim(id: &str) -> StoredClaim {
    StoredClaim { name: id.into(), uid: id.into(), request: id.into(), ..StoredClaim::default() }
}

fn plain(id: &str) -> Write {
    Write::Claim(claim(id))
}

fn lock(holders: &[&str], next: &[&str]) -> StoredLock {
    let owned = |ids: &[&str]| ids.iter().map(|id| (*id).to_owned()).collect();
    StoredLock { holders: owned(holders), next: owned(next), ..StoredLock::default() }
}

fn grant(holders: &[&str]) -> Write {
    Write::Lock(lock(holders, &[]))
}

/// Each write has the next revision from 1, and that is also its time.
fn stored(writes: &[Write]) -> Vec<(Time, Event)> {
    (1..).zip(writes).map(|(revision, write)| (revision, Event::Stored { revision, write: write.clone() })).collect()
}

fn is_passed(writes: &[Write]) -> bool {
    let found = verdict(&[stored(writes)]);
    assert!(matches!(found[..], [] | [Kind::Passed]), "{found:?}");
    !found.is_empty()
}

#[test]
fn equals_are_granted_in_order_of_arrival() {
    assert!(is_passed(&[plain("a"), plain("b"), grant(&["b"])]));
    assert!(!is_passed(&[plain("a"), plain("b"), grant(&["a"]), grant(&["b"])]));
    assert!(!is_passed(&[plain("a"), plain("b"), grant(&["b", "a"])]));
}

#[test]
fn the_stamp_counts_before_the_revision() {
    let later = |id| Write::Claim(StoredClaim { created: 1, ..claim(id) });
    assert!(!is_passed(&[later("a"), plain("b"), grant(&["b"])]));
    assert!(is_passed(&[later("a"), plain("b"), Write::Lock(lock(&["a"], &["b"]))]));
}

#[test]
fn only_a_change_before_the_first_answer_can_cost_a_place() {
    let waiting = Write::Claim(StoredClaim { phase: "Waiting".into(), ..claim("a") });
    assert!(is_passed(&[plain("a"), plain("b"), waiting.clone(), waiting, grant(&["b"])]));
    assert!(!is_passed(&[plain("a"), plain("b"), plain("a"), grant(&["b"])]));
}

#[test]
fn a_higher_priority_goes_first_once_the_operator_can_have_seen_it() {
    let urgent = || Write::Claim(StoredClaim { priority: 1, ..claim("urgent") });
    assert!(is_passed(&[urgent(), plain("a"), grant(&["a"])]));
    assert!(!is_passed(&[plain("a"), urgent(), grant(&["urgent"])]));
    assert!(!is_passed(&[plain("a"), urgent(), grant(&["a"])]));
    assert!(is_passed(&[plain("a"), urgent(), Write::Lock(lock(&["a"], &["urgent"]))]));
    assert!(is_passed(&[plain("a"), urgent(), plain("b"), Write::Lock(lock(&["a"], &["b"]))]));
}

#[test]
fn whoever_does_not_wait_for_that_lock_is_not_passed() {
    let then = |write| is_passed(&[plain("a"), write, plain("b"), grant(&["b"])]);
    assert!(then(plain("a")));
    assert!(!then(Write::ClaimDeleted("a".into())));
    assert!(!then(Write::Claim(StoredClaim { phase: "Expired".into(), ..claim("a") })));
    assert!(!then(Write::Claim(StoredClaim { revoke: Some("stop".into()), ..claim("a") })));
    assert!(!then(Write::Claim(StoredClaim { given_up: true, ..claim("a") })));
    assert!(!is_passed(&[Write::Claim(StoredClaim { lock: "other".into(), ..claim("a") }), plain("b"), grant(&["b"])]));
    assert!(!is_passed(&[plain("a"), Write::Claim(StoredClaim { reenters: true, ..claim("b") }), grant(&["b"])]));
}

#[test]
fn a_pod_waits_until_it_is_deleted() {
    let writes = stored(&[Write::Claim(StoredClaim { origin: Origin::Pod, ..claim("a") }), plain("b"), grant(&["b"])]);
    let deleted_at = |at| verdict(&[asked("a", 0, Want::default()), ended("a", at), writes.clone()]);
    assert_eq!(deleted_at(4), [Kind::Passed]);
    assert_eq!(deleted_at(3), []);
}

#[test]
fn the_claim_of_spec_holder_waits_while_the_lock_names_it() {
    let filed = Write::Claim(StoredClaim { origin: Origin::SpecHolder, ..claim("a") });
    let naming_it = Write::Lock(StoredLock { holder_claim: Some("a".into()), ..lock(&["b"], &[]) });
    assert!(is_passed(&[filed.clone(), plain("b"), naming_it]));
    assert!(!is_passed(&[filed, plain("b"), grant(&["b"])]));
}

#[test]
fn a_pod_gives_up_its_place_once_another_of_its_locks_is_revoked() {
    let of = |pod: &str, id| StoredClaim { origin: Origin::Pod, pod: Some(pod.into()), ..claim(id) };
    let after_revoking = |pod| {
        let earlier = StoredClaim { lock: "earlier".into(), revoke: Some("stop".into()), ..of(pod, "e") };
        let writes = [Write::Claim(of("p", "a")), Write::Claim(earlier), plain("b"), grant(&["b"])];
        verdict(&[asked("a", 0, Want::default()), stored(&writes)])
    };
    assert_eq!(after_revoking("another"), [Kind::Passed]);
    assert_eq!(after_revoking("p"), []);
}

#[test]
fn a_claim_with_a_key_waits_until_that_work_is_reported() {
    let keyed = |id, key: &str, done| Write::Claim(StoredClaim { once: Some(key.into()), done, ..claim(id) });
    let after = |key, done| {
        let (first, waiter) = (keyed("h", key, false), keyed("a", "v1", false));
        is_passed(&[first, grant(&["h"]), waiter, plain("b"), keyed("h", key, done), grant(&["b"])])
    };
    assert!(after("v1", false));
    assert!(after("v2", true));
    assert!(!after("v1", true));
}
