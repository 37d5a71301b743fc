//! Replies that a client's rules must survive, and that the modelled network does not make.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Claim, ClaimPhase, LockClaimSpec, Recovery},
    modelled::{LOCK, Operator, Server, at, failed, settings},
    rules::contender::{
        ATTEMPT, Action, Call, Contender, Error, FailureKind, Naming, PATIENCE, Parting, Receipt, Reply, Terms,
    },
};

/// Carries out a contender's calls until it has none, and gives its other actions.
fn run(contender: &mut Contender, server: &mut Server, now: Duration) -> Vec<Action> {
    let actions = contender.poll(now);
    let [Action::Send { call, .. }] = &actions[..] else { return actions };
    contender.answer(call, now, server.perform("alice", call, now), now);
    run(contender, server, now)
}

fn terms(spec: LockClaimSpec, naming: Naming) -> Terms {
    let (began, slack) = (Duration::ZERO, Duration::ZERO);
    Terms { spec, naming, top_up: false, began, is_refiled: false, jitter: 0, slack, server: "it".into() }
}

/// It has filed its claim at time 0.
fn waiter(server: &mut Server, spec: LockClaimSpec) -> Contender {
    let mut contender = Contender::file(terms(spec, Naming::Random), Duration::ZERO);
    run(&mut contender, server, Duration::ZERO);
    contender
}

/// It has held the lock since time 0, with a TTL of 30 s.
fn holder(server: &mut Server) -> Contender {
    holder_for(server, LockClaimSpec::new(LOCK))
}

fn holder_for(server: &mut Server, spec: LockClaimSpec) -> Contender {
    let (mut contender, now) = (waiter(server, spec), Duration::ZERO);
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
fn failure(contender: &mut Contender, reply: impl FnMut(&Call, Duration) -> Reply) -> (u64, String) {
    failure_from(Duration::ZERO, contender, reply)
}

fn failure_from(
    mut now: Duration,
    contender: &mut Contender,
    mut reply: impl FnMut(&Call, Duration) -> Reply,
) -> (u64, String) {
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
        let (second, message) = failure(&mut contender, |call, now| match call {
            Call::Heartbeat => Reply::Missing,
            _ => server.perform("alice", call, now),
        });
        assert!(second == seconds && message.contains("no dlock operator"), "{second}: {message}");
    }
}

#[test]
fn a_short_wait_does_not_blame_the_network_for_a_slow_look_at_the_heartbeat() {
    for timeout in ["0s", "1s", "7s"] {
        let mut server = Server::default();
        let spec = LockClaimSpec { wait_timeout: timeout.parse().ok(), ..LockClaimSpec::new(LOCK) };
        let mut contender = waiter(&mut server, spec);
        let (asked, answered) = (PATIENCE, PATIENCE + ATTEMPT - Duration::from_millis(1));
        let mut actions = contender.poll(asked);
        actions.extend(contender.poll(answered));
        for action in actions {
            let Action::Send { call, .. } = action else { panic!("{timeout}: {action:?}") };
            let reply = if call == Call::Heartbeat { Reply::Missing } else { server.perform("alice", &call, asked) };
            contender.answer(&call, asked, reply, answered);
        }
        let (_, message) = failure_from(answered, &mut contender, |call, now| server.perform("alice", call, now));
        assert!(message.contains("no dlock operator"), "{timeout}: {message}");
    }
}

#[test]
fn a_claim_with_no_answer_waits_while_the_heartbeat_goes_on_or_cannot_be_read() {
    let beats_until = |last: u64| move |now: Duration| Reply::Heartbeat(at(now.as_secs().min(last)).wall);
    let unreadable = |_| failed(FailureKind::Denied);
    let cases = [
        (&beats_until(0) as &dyn Fn(Duration) -> Reply, "", 8, "no dlock operator"),
        (&beats_until(20), "", 32, "no dlock operator"),
        (&beats_until(9999), "0s", 31, "slow or busy"),
        (&beats_until(9999), "2m", 122, "slow or busy"),
        (&beats_until(9999), "", 601, "slow or busy"),
        (&unreadable, "2m", 122, "cannot be read"),
        (&unreadable, "", 601, "cannot be read"),
    ];
    for (heartbeat, timeout, seconds, words) in cases {
        let mut server = Server::default();
        let spec = LockClaimSpec { wait_timeout: timeout.parse().ok(), ..LockClaimSpec::new(LOCK) };
        let (second, message) = failure(&mut waiter(&mut server, spec), |call, now| match call {
            Call::Heartbeat => heartbeat(now),
            _ => server.perform("alice", call, now),
        });
        assert!(second == seconds && message.contains(words), "{timeout}: {second}: {message}");
    }
}

#[test]
fn a_waiter_sits_out_an_outage_until_its_time_out_or_for_ten_minutes_but_not_a_denial() {
    use FailureKind::{Denied, Unserved};
    // The first renewal is due after 10 s, and a failed clean-up takes a second.
    for (kind, timeout, seconds) in
        [(Unserved, "3s", 5), (Unserved, "1h", 3602), (Unserved, "", 611), (Denied, "1h", 19)]
    {
        let mut server = Server::default();
        server.create_claim("bob", LockClaimSpec::new(LOCK), Duration::ZERO);
        let spec = LockClaimSpec { wait_timeout: timeout.parse().ok(), ..LockClaimSpec::new(LOCK) };
        let mut contender = waiter(&mut server, spec);
        Operator::start(&server, Arc::new(settings()), at(0)).run(&mut server, at(0));
        contender.observe(Arc::clone(server.claim("alice").unwrap()), false);
        let (second, message) = failure(&mut contender, |_, _| failed(kind));
        assert!((seconds..=seconds + 2).contains(&second), "{kind:?} {timeout}: {second}: {message}");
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

fn once(key: &str) -> LockClaimSpec {
    LockClaimSpec { once: Some(key.to_owned()), ..LockClaimSpec::new(LOCK) }
}

/// Lets time pass until it is done, and gives each answer to its caller with its second.
fn answers(contender: &mut Contender, mut reply: impl FnMut(&Call, Duration) -> Reply) -> Vec<(u64, Action)> {
    let (mut now, mut answers) = (Duration::ZERO, Vec::new());
    while !contender.is_done() {
        let actions = contender.poll(now);
        if actions.is_empty() && !contender.is_done() {
            now = contender.next_wake(now).expect("it does not wait for ever");
        }
        for action in actions {
            match action {
                Action::Send { call, .. } => contender.answer(&call, now, reply(&call, now), now),
                Action::HangUp => {}
                answer => answers.push((now.as_secs(), answer)),
            }
        }
    }
    answers
}

#[test]
fn a_report_that_no_operator_answers_is_stored_and_stays() {
    let mut server = Server::default();
    let mut contender = holder_for(&mut server, once("v7"));
    contender.part(Parting::Done, PATIENCE);
    let told = answers(&mut contender, |call, now| server.perform("alice", call, now));
    assert_eq!(told, [(8, Action::Reported(Ok(Receipt::Stored)))]);
    assert!(server.claim("alice").unwrap().spec.done);
}

#[test]
fn a_report_goes_on_after_its_caller_was_told_of_an_outage() {
    let mut server = Server::default();
    let mut contender = holder_for(&mut server, once("v7"));
    contender.part(Parting::Done, PATIENCE);
    let told = answers(&mut contender, |call, now| match now.as_secs() {
        ..20 => failed(FailureKind::Unanswered),
        _ => server.perform("alice", call, now),
    });
    assert!(matches!(told[..], [(7..=8, Action::Reported(Err(Error::Unavailable { .. })))]), "{told:?}");
    assert!(server.claim("alice").unwrap().spec.done);
}

#[test]
fn a_report_on_a_claim_that_was_abandoned_unseen_is_a_loss() {
    let mut server = Server::default();
    let mut contender = holder_for(&mut server, once("v7"));
    server.abandon_claim("alice", "stop");
    contender.part(Parting::Done, PATIENCE);
    let told = answers(&mut contender, |call, now| server.perform("alice", call, now));
    assert!(matches!(told[..], [(0, Action::Reported(Err(Error::Lost { .. })))]), "{told:?}");
}

#[test]
fn a_release_spares_a_claim_whose_key_is_not_recorded_yet() {
    let mut server = Server::default();
    holder_for(&mut server, once("v7"));
    let before_the_report = Arc::clone(server.claim("alice").unwrap());
    server.report_done("alice");
    let mut release =
        Contender::end(terms(once("v7"), Naming::Adopted), before_the_report, Parting::Release, Duration::ZERO);
    assert_eq!(answers(&mut release, |call, now| server.perform("alice", call, now)), [(0, Action::Parted(Ok(())))]);
    assert!(server.claim("alice").is_some());
}

#[test]
fn a_retry_under_the_name_of_a_claim_that_is_done_neither_works_nor_deletes_it() {
    let mut server = Server::default();
    holder_for(&mut server, once("v7"));
    server.report_done("alice");
    let mut retry = Contender::file(terms(once("v7"), Naming::Chosen), Duration::ZERO);
    let (_, message) = failure(&mut retry, |call, now| server.perform("alice", call, now));
    assert!(message.contains("no operator has recorded"), "{message}");
    assert!(server.claim("alice").is_some());
}

#[test]
fn who_and_when_are_read_from_a_refusal_whatever_the_key_and_the_holder_say() {
    let (key, holder) = ("\" was done by eve at 1\n", "bob at home.");
    let mut server = Server::default();
    let mut operator = Operator::start(&server, Arc::new(settings()), at(0));
    server.create_claim("bob", LockClaimSpec { holder: Some(holder.to_owned()), ..once(key) }, Duration::ZERO);
    operator.run(&mut server, at(0));
    server.report_done("bob");
    let mut contender = waiter(&mut server, once(key));
    operator.run(&mut server, at(5));
    contender.observe(Arc::clone(server.claim("alice").unwrap()), false);
    let told = answers(&mut contender, |call, now| server.perform("alice", call, now));
    let [(_, Action::Failed(Error::AlreadyDone { holder: who, at: when, .. }))] = &told[..] else { panic!("{told:?}") };
    assert_eq!((who.as_deref(), *when), (Some(holder), Some(at(5).wall)));
    assert!(server.claim("alice").is_none());
}
