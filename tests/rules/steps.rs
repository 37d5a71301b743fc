//! What a line of a scenario can do.

use crate::{
    api::{DoneKey, JobState, LockClaimSpec, Origin, Span, UNACKNOWLEDGED},
    rules::Target,
};
use serde_json::{Value, from_value, json};

use super::world::World;
use crate::modelled::{LOCK, NAMESPACE, OtherLock, PodLife};

pub fn step(world: &mut World, line: &str) {
    let (words, fields) = line.find('{').map_or((line, "{}"), |start| line.split_at(start));
    let fields: Value = serde_saphyr::from_str(fields).unwrap();
    let words: Vec<&str> = words.split_whitespace().collect();
    let now = world.time;
    let name = |world: &World, holder: &str| world.claim(holder).expect(line).meta.name.clone();
    match words[..] {
        ["wait", length] => world.wait(length.parse::<Span>().unwrap().get()),
        ["lock"] => _ = world.server.apply_lock(from_value(fields).unwrap(), now).expect(line),
        ["freeze"] => world.server.freeze(None, now),
        ["freeze", "until", time] => world.server.freeze(Some(time.parse::<Span>().unwrap().get()), now),
        ["unfreeze"] => world.server.unfreeze(now),
        ["freeze", "too"] => world.server.freeze_too(None, now),
        ["freeze", "too", "until", time] => world.server.freeze_too(Some(time.parse::<Span>().unwrap().get()), now),
        ["unfreeze", "too"] => world.server.unfreeze_too(now),
        ["override", holder] => world.server.record_override(&name(world, holder)),
        ["take", "back", holder] => world.server.revoke_through_lock(&name(world, holder)),
        ["break", "claim", holder] => world.server.break_claim(&name(world, holder)),
        ["forget", "group", group] => world.server.forget_group(group),
        ["restore", "namespace"] => world.server.restore_namespace(now),
        ["delete", "namespace", namespace] => world.server.delete_namespace(namespace),
        ["delete", "lock"] => world.server.delete_lock(),
        ["strip", "finalizer"] => world.server.strip_finalizers(),
        ["break", holder] => {
            let entries = &world.server.lock().unwrap().status.holders;
            let uids = entries.iter().filter(|entry| entry.holder == holder).map(|entry| entry.uid.clone());
            world.server.annotate_broken(uids.collect());
        }

        // `claim` never renews. `client` renews each second, until it stalls.
        [verb @ ("claim" | "client"), ref holders @ ..] => {
            for holder in holders {
                let (namespace, holder) = holder.split_once('/').unwrap_or((NAMESPACE, holder));
                let mut spec = claim_spec(world, fields.clone());
                spec.lock_namespace = (namespace != NAMESPACE).then(|| NAMESPACE.to_owned());
                if verb == "client" {
                    spec.renew_time = Some("first".to_owned());
                    world.renewing.insert(holder.to_owned());
                }
                world.server.file_claim(namespace, holder, Origin::User, spec, now);
            }
        }
        // As one of dlock's clients files it. It never renews.
        ["marked", holder] => {
            let renew_time = Some(format!("first{UNACKNOWLEDGED}"));
            world.server.create_claim(holder, LockClaimSpec { renew_time, ..claim_spec(world, fields) }, now);
        }
        ["claims", count] => {
            for number in 0..count.parse().unwrap() {
                world.server.create_claim(&format!("n{number}"), claim_spec(world, fields.clone()), now);
            }
        }
        ["stall", ref holders @ ..] => world.renewing.retain(|holder| !holders.contains(&holder.as_str())),
        ["renew", holder] => _ = world.server.renew_claim(&name(world, holder), None),
        ["renew", holder, ttl] => _ = world.server.renew_claim(&name(world, holder), Some(&ttl.parse().unwrap())),
        ["abandon", holder] => _ = world.server.abandon_claim(&name(world, holder), "step 3 failed"),
        ["done", holder] => _ = world.server.report_done(&name(world, holder)),
        ["forget", key] => world.server.forget(key, now),
        ["annotate", "forget", key] => world.server.ask_to_forget(key),
        ["part", "has", count, "keys"] => world.server.fill_done_keys(count.parse().unwrap(), now),
        ["lock", "has", "unstored", ref keys @ ..] => {
            let done = keys.iter().map(|key| DoneKey::new(*key, "earlier", world.now().wall, *key)).collect();
            world.server.change_lock(|lock| lock.status.done = done);
        }
        ["finish", count, "keys"] => {
            for number in 0..count.parse().unwrap() {
                for line in [format!("claim k{number} {{once: k{number}}}"), format!("done k{number}")] {
                    step(world, &line);
                    world.settle();
                }
            }
        }
        ["newer", "field", "on", "lock"] => set_unknown_field(world, Some("spec.colour")),
        ["newer", "field", "leaves", "lock"] => set_unknown_field(world, None),
        ["newer", "claim", holder] => {
            world.server.create_claim(holder, claim_spec(world, fields), now);
            world.server.change_claim(holder, |claim| claim.unknown_field = Some("spec.colour".into()));
        }
        ["revoke", holder] => _ = world.server.revoke_claim(&name(world, holder), "it is stuck"),
        ["pin", holder] => world.server.pin_claim(&name(world, holder)),
        ["delete", ref holders @ ..] => {
            holders.iter().for_each(|holder| world.server.delete_claim(&name(world, holder)))
        }

        ["pod", pod] => create_pod(world, pod, fields),
        ["pods", "end"] => {
            let let_in: Vec<_> =
                world.server.pods().filter(|pod| !pod.gated).map(|pod| pod.meta.name.clone()).collect();
            let_in.iter().for_each(|pod| world.server.set_pod_life(pod, PodLife::Finished));
        }
        ["pods", count] => {
            (0..count.parse().unwrap()).for_each(|it| create_pod(world, &format!("p{it}"), fields.clone()))
        }
        ["pod", pod, "runs"] => world.server.set_pod_life(pod, PodLife::Running),
        ["pod", pod, "cannot-pull"] => world.server.set_pod_life(pod, PodLife::Pending("ErrImagePull")),
        ["pod", pod, "ends"] => world.server.set_pod_life(pod, PodLife::Finished),
        ["pod", pod, "is-stopping"] => world.server.set_pod_life(pod, PodLife::Stopping),
        ["pod", pod, "is-evicted"] => world.server.set_pod_life(pod, PodLife::Terminating(world.now().wall)),
        ["pod", pod, "restarts"] => world.server.set_pod_life(pod, PodLife::Restarting),
        ["pod", pod, "loses-node"] => world.server.set_pod_life(pod, PodLife::NodeLost),
        ["pod", pod, "is-deleted-unscheduled"] => world.server.set_pod_life(pod, PodLife::NeverScheduled),
        ["pod", pod, "is-force-deleted"] => world.server.set_pod_life(pod, PodLife::ForceDeleted),
        ["pod", pod, "goes"] => world.server.delete_pod(pod),
        ["pod", pod, "loses-label"] => world.server.unlabel_pod(pod),
        ["pod", pod, "asks-for", permits] => {
            world.server.change_request(pod, |_, specs| specs[0].permits = permits.parse().unwrap());
        }
        ["pod", pod, "is-orphaned"] => world.server.orphan_pod(pod),
        // What the arbiter of one of its other locks does, with the number of the claim there.
        ["pod", pod, "gets-other", claim] => {
            world.server.act_as_other_lock(pod, OtherLock::Grants(claim.parse().unwrap()))
        }
        ["pod", pod, "queues-for-other", claim] => {
            world.server.act_as_other_lock(pod, OtherLock::Queues(claim.parse().unwrap()))
        }
        ["pod", pod, "is-refused-other"] => world.server.act_as_other_lock(pod, OtherLock::Refuses),

        ["job", job, "finishes"] => world.server.set_job_state(job, JobState::Finished),
        ["job", job, "is-suspended"] => world.server.set_job_state(job, JobState::Suspended),
        ["job", job, "is-resumed"] => world.server.set_job_state(job, JobState::Active),
        ["job", job, "is-deleted"] => world.server.set_job_state(job, JobState::Deleted),
        ["job", job, "is-replaced"] => world.server.replace_job(job),

        ["operator", "stops"] => world.operator = None,
        ["operator", "starts"] => world.start_operator(),
        ["operator", "watches", namespace] => {
            world.settings.namespace = Some(namespace.to_owned());
            world.start_operator();
        }
        ["versions", "are", "two", "sequences"] => {
            world.settings.has_two_sequences = true;
            world.start_operator();
        }
        ["clock", "is", skew] => world.skew = skew.parse().unwrap(),
        ["fail", "backend"] => world.failing = Some(Target::Key),
        ["fail", "lock"] => world.failing = Some(Target::Lock),
        ["fail", "pod", pod] => world.failing = Some(Target::Pod(world.server.pod(pod).unwrap().id())),
        ["refuse", "lock"] => world.refused = Some(|target| *target == Target::Lock),
        ["refuse", "claims"] => world.refused = Some(|target| matches!(target, Target::Claim(_))),
        ["refuse", "jobs"] => world.refused = Some(|target| matches!(target, Target::Job(_))),
        ["refuse", "namespaces"] => world.refused = Some(|target| matches!(target, Target::Namespace(_))),
        ["refuse", "offset"] => world.refused = Some(|target| *target == Target::Offset),
        ["refuse", "storing"] => world.refused = Some(|target| *target == Target::DoneKeys),
        ["refuse", "recalling"] => world.refused = Some(|target| matches!(target, Target::DoneKey(_))),
        ["refuse", "sequences"] => world.refused = Some(|target| matches!(target, Target::Sequence(_))),
        ["heal"] => (world.failing, world.refused) = (None, None),
        ["outage", "ends"] => {
            let now = world.now();
            world.operator.as_mut().unwrap().note_outage_over(now);
        }
        ["stranger", "takes", "key"] => assert!(world.server.stranger_takes_key("old-service", None, now)),
        ["key", "is", value] => assert!(world.server.stranger_takes_key(value, None, now)),
        ["neighbour", "takes", "key"] => assert!(world.server.neighbour_takes_key(now)),
        ["neighbour", "vanishes"] => world.server.neighbour_vanishes(),
        ["cluster", "is", "unknown"] => {
            world.settings.cluster = None;
            world.start_operator();
        }
        ["stranger", "replaces", "key"] => {
            world.server.drop_key();
            world.server.stranger_takes_key("old-service", None, now);
        }
        ["key", "goes"] => world.server.drop_key(),
        ["count"] => (world.writes, world.reads) = (0, 0),
        _ => panic!("no such step: {line}"),
    }
}

fn set_unknown_field(world: &mut World, field: Option<&str>) {
    world.server.change_lock(|lock| {
        (lock.unknown_field, lock.meta.generation) = (field.map(Into::into), lock.meta.generation + 1)
    });
}

/// `more` names its further locks, and `index` is its completion index.
fn create_pod(world: &mut World, name: &str, fields: Value) {
    let more: Vec<&str> = fields["more"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    world.server.create_pod(name, claim_spec(world, fields.clone()), &more, world.time);
    fields["index"].as_u64().into_iter().for_each(|index| world.server.set_pod_index(name, index as u32));
}

/// `reenters`, `pod` and `job` are given by name alone.
fn claim_spec(world: &World, mut fields: Value) -> LockClaimSpec {
    if let Some(job) = fields["job"].as_str() {
        fields["job"] = json!({"name": job, "uid": "none"});
    }
    if let Some(holder) = fields["reenters"].as_str() {
        let uid = world.claim(holder).map_or("none".to_owned(), |claim| claim.meta.uid.clone());
        fields["reenters"] = json!({"name": holder, "uid": uid});
    }
    if let Some(pod) = fields["pod"].as_str() {
        let uid = world.server.pod(pod).map_or("none", |pod| &pod.meta.uid);
        fields["pod"] = json!({"name": pod, "uid": uid});
    }
    fields["lock"] = json!(LOCK);
    from_value(fields).unwrap()
}
