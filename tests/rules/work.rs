//! What one poll costs, counted in look-ups of claims.

use serde_json::{from_value, json};

use super::{steps::step, world::World};
use crate::{
    api::Origin,
    modelled::{LOCK, NAMESPACE},
    rules::{Target, work::lookups_during},
};

/// The cost of a poll with no news, while this many claims like `spec` wait and no write to one has been answered.
fn cost(setting: &[&str], namespace: &str, spec: &str, waiters: usize) -> usize {
    let mut world = World::new();
    for line in setting {
        step(&mut world, line);
        world.settle();
    }
    let mut spec: serde_json::Value = serde_saphyr::from_str(spec).unwrap();
    (spec["lock"], spec["lockNamespace"]) = (json!(LOCK), json!(NAMESPACE));
    for number in 0..waiters {
        let spec = from_value(spec.clone()).unwrap();
        world.server.file_claim(namespace, &format!("waiter-{number}"), Origin::User, spec, world.time);
    }
    world.start_operator();
    let (now, mut arbiter) = (world.now(), world.operator.unwrap().arbiter().clone());
    while let Some((target, request)) = arbiter.poll(now).into_iter().find(|(target, _)| *target == Target::Lock) {
        arbiter.answer(&target, world.server.execute(&request, now.mono), now);
    }
    arbiter.assert_invariants();
    lookups_during(|| _ = arbiter.poll(now))
}

#[test]
fn a_poll_costs_the_holders_whatever_becomes_of_the_waiters() {
    let held = ["claim alice {ttl: never}"];
    for (setting, namespace, spec) in [
        (&held[..], NAMESPACE, "{}"),
        (&[held[0], "lock {permits: 0}"], NAMESPACE, "{}"),
        (&["lock {permits: 0}"], NAMESPACE, "{mode: Shared}"),
        (&["lock {permits: 3}"], NAMESPACE, "{permits: 4}"),
        (&[held[0], "delete lock"], NAMESPACE, "{}"),
        (&["lock {}"], "outsider", "{}"),
        (&["lock {}"], NAMESPACE, "{revoke: no longer}"),
        (&["lock {}"], NAMESPACE, "{abandon: no longer}"),
        (&["lock {maxHold: 1h}"], NAMESPACE, "{recovery: Manual}"),
        (&["lock {items: [{name: red}], permits: 0}"], NAMESPACE, "{item: red}"),
        (&["lock {}", "freeze"], NAMESPACE, "{}"),
        (&["lock {}"], NAMESPACE, "{supersede: web}"),
        (&["claim alice {ttl: never, supersede: web}", "freeze"], NAMESPACE, "{supersede: web, preempt: true}"),
        (&["lock {items: [{name: red}, {name: blue}]}", held[0]], NAMESPACE, "{item: red}"),
        (&["lock {items: [{name: red, disabled: repair}, {name: blue}]}"], NAMESPACE, "{item: red}"),
    ] {
        let [short, long] = [100, 2_000].map(|waiters| cost(setting, namespace, spec, waiters));
        assert!(long == short && long < 50, "{setting:?} with {spec}: {short} look-ups, then {long}");
    }
}

#[test]
fn a_poll_does_not_walk_the_readers_past_the_limit_of_holders() {
    let [short, long] = [1_200, 2_000].map(|waiters| cost(&["lock {}"], NAMESPACE, "{mode: Shared}", waiters));
    assert!(short >= 1_000 && long == short, "{short} look-ups, then {long}");
}
