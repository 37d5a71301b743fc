//! Orders of events that a scenario, in which the operator is never behind, cannot make.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{BackendRef, ClaimPhase, Condition, LockClaimSpec, ObjectRef, Origin, reason},
    rules::{Answer, Fact, Now, Request, Settings, Target},
};

use crate::modelled::{
    BACKEND, EARLIER_LOCK, LATER_LOCK, LOCK, NAMESPACE, Operator, OtherLock, PodLife, Resource, Server, at, settings,
};

fn start(server: &mut Server) -> Operator {
    server.take_news();
    Operator::start(server, Arc::new(settings()), at(0))
}

#[test]
fn a_ttl_raised_between_extension_and_grant_is_covered_by_the_key() {
    let mut server = Server::default();
    let backend = Some(BackendRef::new(BACKEND));
    server.edit_lock(Duration::ZERO, |spec| spec.backend = backend).unwrap();
    server.create_claim("alice", LockClaimSpec::new(LOCK), Duration::ZERO);
    let mut operator = start(&mut server);

    for _ in 0..20 {
        let requests = operator.poll(at(0));
        for (target, request) in requests {
            operator.answer(&target, server.execute(&request, Duration::ZERO), at(0));
            if matches!(request, Request::ExtendKey { .. }) {
                server.edit_lock(Duration::ZERO, |spec| spec.ttl = "1h".parse().unwrap()).unwrap();
            }
        }
        operator.hear(&server.take_news());
        while operator.deliver(Resource::Lock, at(0)) {}
    }

    let status = &server.claim("alice").unwrap().status;
    assert_eq!((status.phase, &status.ttl), (Some(ClaimPhase::Held), &Some("1h".parse().unwrap())));
    assert!(server.key(Duration::from_secs(3600)).is_some());
}

#[test]
fn a_holder_cleared_and_set_between_two_polls_is_filed_again() {
    let mut server = Server::default();
    let set = |server: &mut Server, holder: Option<&str>| {
        server.edit_lock(Duration::ZERO, |spec| spec.holder = holder.map(str::to_owned)).unwrap();
    };
    set(&mut server, Some("alice"));
    let mut operator = start(&mut server);
    operator.run(&mut server, at(0));
    operator.run(&mut server, at(30));
    assert_eq!(server.lock().unwrap().status.ended.as_deref(), Some("alice"));

    set(&mut server, None);
    set(&mut server, Some("alice"));
    operator.run(&mut server, at(31));

    let phases: Vec<_> = server.claims().map(|claim| claim.status.phase.unwrap()).collect();
    assert!(phases.len() == 2 && phases.contains(&ClaimPhase::Held), "{phases:?}");
}

#[test]
fn a_late_operator_does_not_end_a_hold_that_another_has_confirmed() {
    let mut server = Server::default();
    server.edit_lock(Duration::ZERO, |spec| spec.holder = Some("alice".to_owned())).unwrap();
    let (mut late, mut other) = (start(&mut server), start(&mut server));
    late.run(&mut server, at(0));
    let claim = server.claims().next().unwrap().meta.uid.clone();

    server.edit_lock(Duration::ZERO, |spec| spec.holder = None).unwrap();
    server.edit_lock(Duration::ZERO, |spec| spec.holder = Some("alice".to_owned())).unwrap();
    late.hear(&server.take_news());
    Resource::ALL.into_iter().for_each(|resource| other.relist(resource, &server, at(1)));
    other.run(&mut server, at(1));
    late.run(&mut server, at(2));

    assert_eq!(server.lock().unwrap().status.holders[0].uid, claim);
    assert_eq!(server.claims().count(), 1);
}

#[test]
fn an_operator_that_still_sees_the_holder_waiting_leaves_acquired_true() {
    let mut server = Server::default();
    server.create_claim("alice", LockClaimSpec::new(LOCK), Duration::ZERO);
    let mut late = start(&mut server);
    late.run(&mut server, at(0));
    server.edit_lock(Duration::ZERO, |spec| spec.holder = Some("bob".to_owned())).unwrap();
    late.run(&mut server, at(0));

    server.delete_claim("alice");
    start(&mut server).run(&mut server, at(0));
    late.relist(Resource::Lock, &server, at(0));
    for (_, request) in late.poll(at(0)) {
        server.execute(&request, Duration::ZERO);
    }

    assert!(Condition::find(&server.lock().unwrap().status.conditions, Condition::ACQUIRED).unwrap().holds());
}

#[test]
fn a_take_that_lands_after_the_release_blocks_for_seconds_even_if_the_cluster_is_unknown() {
    let mut server = Server::default();
    server.edit_lock(Duration::ZERO, |spec| spec.backend = Some(BackendRef::new(BACKEND))).unwrap();
    server.create_claim("alice", LockClaimSpec { ttl: "1h".parse().ok(), ..LockClaimSpec::new(LOCK) }, Duration::ZERO);
    server.take_news();
    let mut operator = Operator::start(&server, Arc::new(Settings { cluster: None, ..settings() }), at(0));
    operator.run(&mut server, at(0));

    // The extension fails, and so does the take that follows. That one is still on its way.
    let mut late = None;
    for now in [at(2), at(3)] {
        for (target, request) in operator.poll(now) {
            operator.answer(&target, Answer::Failed("no answer in time".to_owned()), now);
            late = Some(request);
        }
    }
    server.delete_claim("alice");
    operator.run(&mut server, at(4));
    assert!(server.key(at(4).mono).is_none() && matches!(late, Some(Request::TakeKey { .. })));
    server.execute(&late.unwrap(), at(5).mono);

    server.create_claim("bob", LockClaimSpec::new(LOCK), at(5).mono);
    let phase_at = |seconds| {
        operator.run(&mut server, at(seconds));
        server.claim("bob").unwrap().status.phase
    };
    assert_eq!([5, 10].map(phase_at), [Some(ClaimPhase::Waiting), Some(ClaimPhase::Held)]);
}

#[test]
fn an_abandoned_claim_that_is_deleted_before_it_is_marked_still_rests() {
    let mut server = Server::default();
    server.edit_lock(Duration::ZERO, |spec| spec.recovery_delay = "10s".parse().unwrap()).unwrap();
    server.create_claim("alice", LockClaimSpec::new(LOCK), Duration::ZERO);
    let mut operator = start(&mut server);
    operator.run(&mut server, at(0));
    server.abandon_claim("alice", "it failed");
    operator.relist(Resource::Claims, &server, at(0));
    server.delete_claim("alice");

    // The watch stays behind, so only the answer tells that the claim is gone.
    for _ in 0..5 {
        step(&mut operator, &mut server);
    }
    assert_eq!(server.lock().unwrap().status.ready().unwrap().reason, crate::api::reason::RESTING);
}

/// Polls, and never answers a request about a claim whose name has this prefix, as if it waited for its turn.
fn serve_all_but(operator: &mut Operator, server: &mut Server, prefix: &str, now: Now) {
    for _ in 0..10 {
        operator.hear(&server.take_news());
        Resource::ALL.into_iter().for_each(|resource| while operator.deliver(resource, now) {});
        for (target, request) in operator.poll(now) {
            if !matches!(&target, Target::Claim(uid) if uid.starts_with(prefix)) {
                operator.answer(&target, server.execute(&request, now.mono), now);
            }
        }
    }
}

#[test]
fn neither_another_namespaces_claims_nor_old_refusals_keep_a_waiter_from_its_answer() {
    for namespace in ["elsewhere", NAMESPACE] {
        let mut server = Server::default();
        server.create_claim(
            "holder",
            LockClaimSpec { ttl: "never".parse().ok(), ..LockClaimSpec::new(LOCK) },
            at(0).mono,
        );
        let mut operator = Operator::start(&server, Arc::new(settings()), at(0));
        operator.run(&mut server, at(0));
        let (lock_namespace, wait_timeout) = (Some(NAMESPACE.to_owned()), "0s".parse().ok());
        let spec = LockClaimSpec { lock_namespace, wait_timeout, ..LockClaimSpec::new(LOCK) };
        for number in 0..150 {
            server.file_claim(namespace, &format!("slow-{number}"), Origin::User, spec.clone(), at(0).mono);
        }
        if namespace == NAMESPACE {
            operator.run(&mut server, at(0));
        }
        serve_all_but(&mut operator, &mut server, "slow", at(20));
        server.create_claim("waiter", LockClaimSpec::new(LOCK), at(20).mono);
        serve_all_but(&mut operator, &mut server, "slow", at(20));
        assert_eq!(server.claim("waiter").unwrap().status.phase, Some(ClaimPhase::Waiting), "{namespace}");
    }
}

#[test]
fn a_claim_that_a_stale_operator_granted_again_cannot_be_reentered() {
    let mut server = Server::default();
    server.create_claim("alice", LockClaimSpec::new(LOCK), Duration::ZERO);
    let mut stale = start(&mut server);
    start(&mut server).run(&mut server, at(0));
    server.strip_finalizers();
    server.delete_lock();
    server.take_news();
    stale.run(&mut server, at(0));
    let alice = Arc::clone(server.claim("alice").unwrap());
    assert_ne!(alice.status.token, server.lock().unwrap().status.token);

    let reenters = Some(alice.meta.reference());
    server.create_claim("inner", LockClaimSpec { reenters, ..LockClaimSpec::new(LOCK) }, Duration::ZERO);
    start(&mut server).run(&mut server, at(0));

    assert_eq!(server.claim("inner").unwrap().status.reason(), crate::api::reason::CANNOT_REENTER);
}

#[test]
fn a_claim_that_a_stale_operator_granted_again_lifts_no_gate() {
    let mut server = Server::default();
    server.create_pod("worker", LockClaimSpec::new(LOCK), &[], Duration::ZERO);
    let (mut first, mut late) = (start(&mut server), start(&mut server));
    let news = run_until_held(&mut first, &mut server);
    server.strip_finalizers();
    server.delete_lock();

    // It sees the claim as it was filed, and grants it on a new lock.
    late.hear(&news);
    late.deliver(Resource::Claims, at(0));
    while server.lock().is_none_or(|lock| lock.status.holders.is_empty()) {
        step(&mut late, &mut server);
    }
    late.run(&mut server, at(0));

    assert!(server.pod("worker").unwrap().gated);
    assert_eq!(server.claims().next().unwrap().status.reason(), reason::LOCK_LOST);
}

#[test]
fn a_jobs_claim_that_a_stale_operator_granted_again_takes_no_pod() {
    let mut server = Server::default();
    let spec = LockClaimSpec { job: Some(ObjectRef::new("index", "")), ..LockClaimSpec::new(LOCK) };
    server.edit_lock(Duration::ZERO, |_| {}).unwrap();
    server.create_pod("attempt", spec, &[LATER_LOCK], Duration::ZERO);
    let (mut fresh, mut stale) = (start(&mut server), start(&mut server));
    let news = run_until_held(&mut fresh, &mut server);
    fresh.run(&mut server, at(0));
    server.act_as_other_lock("attempt", OtherLock::Refuses);
    fresh.run(&mut server, at(0));
    assert!(server.lock().unwrap().status.holders.is_empty());

    // It sees the claim as it was filed and grants it, and then sees it Held with the first token.
    stale.hear(&news);
    [Resource::Lock, Resource::Pods].into_iter().for_each(|resource| stale.relist(resource, &server, at(0)));
    stale.deliver(Resource::Claims, at(0));
    while server.lock().unwrap().status.holders.is_empty() {
        step(&mut stale, &mut server);
    }
    while stale.deliver(Resource::Claims, at(0)) {}
    for _ in 0..10 {
        for (target, request) in stale.poll(at(0)).into_iter().filter(|(it, _)| !matches!(it, Target::Claim(_))) {
            stale.answer(&target, server.execute(&request, Duration::ZERO), at(0));
        }
    }

    assert_eq!(server.lock().unwrap().status.holders[0].job.as_ref().unwrap().recorded, 0);
}

/// A plain claim, which can be granted ahead.
fn program() -> LockClaimSpec {
    LockClaimSpec { renew_time: Some("0".to_owned()), ..LockClaimSpec::new(LOCK) }
}

/// Does all that is due, with no news from any watch.
fn run_blind(operator: &mut Operator, server: &mut Server) {
    (0..10).for_each(|_| step(operator, server));
}

fn step(operator: &mut Operator, server: &mut Server) {
    for (target, request) in operator.poll(at(0)) {
        operator.answer(&target, server.execute(&request, Duration::ZERO), at(0));
    }
}

/// Stops as soon as a claim is Held, and gives the news until then.
fn run_until_held(operator: &mut Operator, server: &mut Server) -> Vec<Fact> {
    let mut news = Vec::new();
    while server.claims().all(|claim| claim.status.token.is_none()) {
        step(operator, server);
        let latest = server.take_news();
        operator.hear(&latest);
        while operator.deliver(Resource::Claims, at(0)) {}
        news.extend(latest);
    }
    news
}

#[test]
fn an_old_version_of_a_pod_does_not_make_its_job_give_the_lock_back() {
    let mut server = Server::default();
    let spec = LockClaimSpec { job: Some(ObjectRef::new("index", "")), ..LockClaimSpec::new(LOCK) };
    server.create_pod("attempt", spec, &[EARLIER_LOCK], Duration::ZERO);
    server.act_as_other_lock("attempt", OtherLock::Queues(2));
    let mut stale = start(&mut server);
    server.act_as_other_lock("attempt", OtherLock::Grants(1));
    let mut fresh = start(&mut server);
    fresh.run(&mut server, at(0));
    server.set_pod_life("attempt", PodLife::Finished);
    fresh.run(&mut server, at(1));

    [Resource::Lock, Resource::Claims].into_iter().for_each(|resource| stale.relist(resource, &server, at(0)));
    run_blind(&mut stale, &mut server);

    let job = server.lock().unwrap().status.holders[0].job.as_ref().unwrap();
    assert!(job.pods.is_empty() && job.closed.is_none(), "{job:?}");
}

#[test]
fn a_claim_that_waited_behind_a_deleted_lock_gets_a_token_above_that_locks() {
    let mut server = Server::default();
    let (mut late, mut other) = (start(&mut server), start(&mut server));
    let first = server.create_claim("first", program(), Duration::ZERO);
    other.observe(Fact::ClaimListed(Arc::clone(&first)), at(0));
    let second = server.create_claim("second", program(), Duration::ZERO);
    run_blind(&mut other, &mut server);
    let earlier_token = server.claim("first").unwrap().status.token.unwrap();
    assert!(earlier_token > second.meta.version);
    server.delete_claim("first");
    server.strip_finalizers();
    server.delete_lock();

    // It learns from an answer that the first is gone, and only then sees the second arrive.
    late.observe(Fact::Claim(first), at(0));
    run_blind(&mut late, &mut server);
    late.observe(Fact::Claim(second), at(0));
    run_blind(&mut late, &mut server);

    assert!(server.claim("second").unwrap().status.token.unwrap() > earlier_token);
}

/// The holder files a re-entry and releases. One operator sees only the re-entry, and the other never answers it.
fn reenter_as_the_next_is_granted(server: &mut Server, mut fresh: Operator) {
    let reenters = Some(server.claim("holder").unwrap().meta.reference());
    server.create_claim("inner", LockClaimSpec { reenters, ..program() }, Duration::ZERO);
    let mut stale = Operator::start(server, Arc::new(settings()), at(0));
    server.delete_claim("holder");
    server.create_claim("next", program(), Duration::ZERO);
    while server.claim("next").unwrap().status.token.is_none() {
        fresh.hear(&server.take_news());
        Resource::ALL.into_iter().for_each(|resource| while fresh.deliver(resource, at(0)) {});
        for (target, request) in fresh.poll(at(0)) {
            if !matches!(&target, Target::Claim(uid) if uid.starts_with("inner")) {
                fresh.answer(&target, server.execute(&request, Duration::ZERO), at(0));
            }
        }
    }

    run_blind(&mut stale, server);

    assert_eq!(server.claim("inner").unwrap().status.token, None);
}

#[test]
fn a_stale_operator_does_not_reenter_a_holder_whose_successor_holds() {
    let mut server = Server::default();
    let mut fresh = start(&mut server);
    for name in ["holder", "next"] {
        server.create_claim(name, program(), Duration::ZERO);
        fresh.run(&mut server, at(0));
    }
    assert!(server.lock().unwrap().status.successor.is_some());
    reenter_as_the_next_is_granted(&mut server, fresh);
}

/// The claim `holder` holds a name that has no lock.
fn lone_hold() -> (Server, Operator) {
    let mut server = Server::default();
    let mut operator = start(&mut server);
    server.create_claim("holder", program(), Duration::ZERO);
    operator.run(&mut server, at(0));
    assert!(server.lock().is_none());
    (server, operator)
}

#[test]
fn a_stale_operator_does_not_list_and_reenter_a_lone_holder_that_has_gone() {
    let (mut server, fresh) = lone_hold();
    reenter_as_the_next_is_granted(&mut server, fresh);
}

#[test]
fn a_lone_hold_is_unrecorded_until_the_write_that_lists_it_is_sent() {
    let (mut server, mut operator) = lone_hold();
    let uid = server.claim("holder").unwrap().meta.uid.clone();

    let mut was_listed = false;
    while !was_listed {
        let requests = operator.poll(at(2));
        assert!(!requests.is_empty());
        for (target, request) in requests {
            // The watch may show a write before its answer comes.
            let answer = server.execute(&request, at(2).mono);
            operator.hear(&server.take_news());
            was_listed = server.lock().is_some_and(|lock| lock.status.entry(&uid).is_some());
            assert_eq!(operator.arbiter().is_unrecorded(&uid), !was_listed, "{request:?}");
            while operator.deliver(Resource::Lock, at(2)) {}
            assert_eq!(operator.arbiter().is_unrecorded(&uid), !was_listed, "{request:?}");
            operator.answer(&target, answer, at(2));
        }
    }
}

#[test]
fn an_operator_that_stands_by_forgets_the_names_of_past_lone_holds() {
    let (mut server, mut operator) = lone_hold();
    server.delete_claim("holder");
    operator.run(&mut server, at(0));

    let mut arbiter = operator.arbiter().clone();
    assert!(!arbiter.is_empty());
    arbiter.stand_by();
    assert!(arbiter.is_empty());
}

#[test]
fn an_operator_that_stands_by_keeps_no_place_that_a_claim_has_left() {
    let mut server = Server::default();
    server.create_claim("alice", LockClaimSpec::new(LOCK), Duration::ZERO);
    let arrival = server.claim("alice").unwrap().meta.version;
    // The standby first sees a later version than the leader did.
    server.renew_claim("alice", None);
    let mut standby = start(&mut server);
    server.change_claim("alice", |claim| claim.status.arrival = Some(arrival));
    server.delete_claim("alice");

    server.take_news().into_iter().for_each(|fact| standby.observe(fact, at(0)));
    standby.arbiter().assert_invariants();
}

#[test]
fn a_number_that_was_raised_before_another_operators_grant_is_raised_again() {
    let mut server = Server::default();
    let deploy = |sequence, priority| LockClaimSpec {
        supersede: Some("web".to_owned()),
        sequence: Some(sequence),
        priority,
        ..LockClaimSpec::new(LOCK)
    };
    server.edit_lock(Duration::ZERO, |_| {}).unwrap();
    server.create_claim("new", deploy(8, 0), Duration::ZERO);
    let mut blind = start(&mut server);
    server.create_claim("old", deploy(7, 1), Duration::ZERO);
    let mut late = start(&mut server);

    // It has yet to look the higher number up, so it raises the lower one. That answer is slow.
    let mut slow = Vec::new();
    for _ in 0..10 {
        for (target, request) in late.poll(at(0)) {
            match &request {
                Request::ReadSequence(record) if record.sequence == 8 => {}
                Request::RaiseSequence(_) => slow.push((target, server.execute(&request, Duration::ZERO))),
                _ => late.answer(&target, server.execute(&request, Duration::ZERO), at(0)),
            }
        }
    }
    run_blind(&mut blind, &mut server);
    assert_eq!((slow.len(), server.claim("new").unwrap().status.phase), (1, Some(ClaimPhase::Held)));
    server.delete_claim("new");

    slow.into_iter().for_each(|(target, answer)| late.answer(&target, answer, at(1)));
    late.run(&mut server, at(1));
    assert_eq!(server.claim("old").unwrap().status.reason(), reason::SUPERSEDED);
}
