//! Replies that a client's rules must survive, and that the modelled network does not make.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Claim, ClaimPhase, LockClaimSpec},
    modelled::{LOCK, Operator, Server, at, settings},
    rules::contender::{Action, Contender, Naming, Terms},
};

/// Carries out a contender's calls until it has none, and gives its other actions.
fn run(contender: &mut Contender, server: &mut Server, now: Duration) -> Vec<Action> {
    let actions = contender.poll(now);
    let [Action::Send { call, .. }] = &actions[..] else { return actions };
    contender.answer(call, now, server.perform("alice", call, now), now);
    run(contender, server, now)
}

/// It has held the lock since time 0, with a TTL of 30 s.
fn holder(server: &mut Server) -> Contender {
    let (spec, naming, now) = (LockClaimSpec::new(LOCK), Naming::Random, Duration::ZERO);
    let terms = Terms {
        spec,
        naming,
        top_up: false,
        began: now,
        is_refiled: false,
        jitter: 0,
        slack: Duration::ZERO,
        server: "it".into(),
    };
    let mut contender = Contender::file(terms, now);
    run(&mut contender, server, now);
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
