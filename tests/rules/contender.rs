//! Replies that a client's rules must survive, and that the modelled network does not make.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Claim, ClaimPhase, LockClaimSpec, Recovery},
    modelled::{LOCK, Operator, Server, at, failed, settings},
    rules::contender::{Action, Call, Contender, Error, FailureKind, Naming, Reply, Terms},
};

/// Carries out a contender's calls until it has none, and gives its other actions.
fn run(contender: &mut Contender, server: &mut Server, now: Duration) -> Vec<Action> {
    let actions = contender.poll(now);
    let [Action::Send { call, .. }] = &actions[..] else { return actions };
    contender.answer(call, now, server.perform("alice", call, now), now);
    run(contender, server, now)
}

/// It has filed its claim at time 0.
fn waiter(server: &mut Server, spec: LockClaimSpec) -> Contender {
    let (naming, now, slack) = (Naming::Random, Duration::ZERO, Duration::ZERO);
    let terms =
        Terms { spec, naming, top_up: false, began: now, is_refiled: false, jitter: 0, slack, server: "it".into() };
    let mut contender = Contender::file(terms, now);
    run(&mut contender, server, now);
    contender
}

/// It has held the lock since time 0, with a TTL of 30 s.
fn holder(server: &mut Server) -> Contender {
    let (mut contender, now) = (waiter(server, LockClaimSpec::new(LOCK)), Duration::ZERO);
    Operator::start(server, Arc::new(settings()), at(0)).run(server, at(0));
    contender.observe(Arc::clone(server.claim("alice").unwrap()), false);
    assert!(matches!(contender.poll(now)[..], [Action::Granted(_)]));
    contender
}

#[test]
fn an_end_at_a_lower_version_is_a_loss() {
    let mut server = Server::default();
    let mut contender = holder(&mut server);
    let mut restored = Claim::clone(server.claim("alice").unwrap());
    (restored.meta.version, restored.status.phase) = (1, Some(ClaimPhase::Expired));
    contender.observe(Arc::new(restored), false);
    contender.poll(at(1).mono);
    assert!(contender.hold().unwrap().lost.is_some());
}

#[test]
fn a_request_for_the_present_ttl_gets_its_own_renewal() {
    let mut server = Server::default();
    let mut contender = holder(&mut server);
    let (sent, asked) = (at(10).mono, at(11).mono);
    let [Action::Send { call, .. }] = &contender.poll(sent)[..] else { panic!("no renewal is sent") };
    contender.extend_ttl("30s".parse().unwrap(), asked);
    contender.answer(call, sent, server.perform("alice", call, sent), asked);
    assert_eq!(run(&mut contender, &mut server, asked), [Action::Extended(Ok(()))]);
}

#[test]
fn a_grant_that_an_older_operator_let_expire_unseen_and_that_awaits_recovery_is_reported() {
    let mut server = Server::default();
    let spec = LockClaimSpec { recovery: Some(Recovery::Manual), ..LockClaimSpec::new(LOCK) };
    let mut contender = waiter(&mut server, spec);
    let expire = |claim: &mut Claim| (claim.status.phase, claim.status.token) = (Some(ClaimPhase::Expired), Some(7));
    contender.observe(server.change_claim("alice", expire).unwrap(), false);
    assert!(matches!(contender.poll(at(40).mono).last(), Some(Action::Failed(Error::Lost { .. }))));
}

/// Lets time pass until it fails, and gives the second and the message. `reply` answers each call at once.
fn failure(contender: &mut Contender, mut reply: impl FnMut(&Call, Duration) -> Reply) -> (u64, String) {
    let mut now = Duration::ZERO;
    loop {
        let actions = contender.poll(now);
        for action in &actions {
            match action {
                Action::Send { call, .. } => contender.answer(call, now, reply(call, now), now),
                Action::Failed(error) => return (now.as_secs(), error.to_string()),
                _ => {}
            }
        }
        if actions.is_empty() {
            now = contender.next_wake(now).expect("it does not wait for ever");
        }
    }
}

#[test]
fn a_missing_operator_shows_after_8_s_and_the_slack_of_the_link() {
    for (slack, seconds) in [(0, 8), (9, 17)] {
        let mut server = Server::default();
        let mut contender = waiter(&mut server, LockClaimSpec::new(LOCK));
        contender.note_slack(Duration::from_secs(slack));
        let (second, message) = failure(&mut contender, |call, now| server.perform("alice", call, now));
        assert!(second == seconds && message.contains("no dlock operator"), "{second}: {message}");
    }
}

#[test]
fn an_unanswered_acknowledgement_outlasts_the_time_out_and_names_the_way_out() {
    let mut server = Server::default();
    let spec = LockClaimSpec { ttl: "never".parse().ok(), wait_timeout: "0s".parse().ok(), ..LockClaimSpec::new(LOCK) };
    let mut contender = waiter(&mut server, spec);
    Operator::start(&server, Arc::new(settings()), at(0)).run(&mut server, at(0));
    contender.observe(Arc::clone(server.claim("alice").unwrap()), false);
    // A restarting API server denies everything for a while, which says nothing of the first attempt.
    let kind = |now: Duration| if now.as_secs() < 10 { FailureKind::Unanswered } else { FailureKind::Denied };
    let (second, message) = failure(&mut contender, |_, now| failed(kind(now)));
    assert!(second >= 60 && message.contains("dlock release -n shop --if-exists alice"), "{second}: {message}");
}
