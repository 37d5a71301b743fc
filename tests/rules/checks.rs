//! What a `?` line of a scenario can ask. A check gives what it found instead.

use std::fmt::Debug;

use crate::api::Condition;
use serde_json::{Value, json};

use super::world::World;

pub fn check(world: &mut World, line: &str) -> Result<(), String> {
    let (words, text) = line.split_once(" \"").map_or((line, ""), |(words, text)| (words, text.trim_end_matches('"')));
    let words: Vec<&str> = words.split_whitespace().collect();
    let lock = world.server.lock().cloned();
    let status = lock.as_ref().map(|lock| lock.status.clone()).unwrap_or_default();
    let token = |holder: &str| world.claim(holder).and_then(|claim| claim.status.token);
    match words[..] {
        ["writes", count] => equal(std::mem::take(&mut world.writes).to_string(), count),
        ["writes", "between", least, most] => {
            holds((least.parse().unwrap()..=most.parse().unwrap()).contains(&world.writes), world.writes)
        }
        ["reads", count] => equal(world.reads.to_string(), count),
        ["claims", count] => equal(world.server.claims().count().to_string(), count),
        ["holders", ref holders @ ..] => {
            equal(status.holders.iter().map(|it| &*it.holder).collect::<Vec<_>>(), holders)
        }
        ["done", ref keys @ ..] => equal(status.done.iter().map(|it| &*it.key).collect::<Vec<_>>(), keys),
        ["token", a, "<", b] => holds(token(a).is_some() && token(a) < token(b), (token(a), token(b))),
        ["token", a, "=", b] => holds(token(a).is_some() && token(a) == token(b), (token(a), token(b))),
        ["lock", "gone"] => holds(lock.is_none(), lock),
        ["lock", "unprotected"] => holds(lock.as_ref().is_some_and(|lock| !lock.is_protected()), lock),
        ["lock", "protected"] => holds(lock.as_ref().is_some_and(|lock| lock.is_protected()), lock),
        ["lock", "says"] => holds(status.ready().is_some_and(|ready| ready.message.contains(text)), status.ready()),
        ["lock", "ready", wanted] => equal(status.ready().map_or("none", |it| &it.status), wanted),
        ["lock", "overrides", count] => equal(lock.map_or(0, |lock| lock.overrides.len()).to_string(), count),
        ["lock", "acquired", wanted] => {
            let acquired = Condition::find(&status.conditions, Condition::ACQUIRED);
            equal(acquired.map_or("none".to_owned(), |it| format!("{}/{}", it.status, it.reason)), wanted)
        }
        ["lock", "frozen", wanted] => {
            let frozen = Condition::find(&status.conditions, Condition::FROZEN);
            equal(frozen.map_or("none".to_owned(), |it| format!("{}/{}", it.status, it.reason)), wanted)
        }
        ["lock", path, "is"] => field(json!(status), path, text),
        ["lock", path, "=", wanted] => field(json!(status), path, wanted),
        ["lock", wanted] => state(json!(status.phase), status.ready().map_or("", |ready| &ready.reason), wanted),
        ["key", "is", value] => equal(world.server.key(world.time).map(|key| &*key.value), Some(value)),
        ["key", wanted] => {
            let found = match world.server.key(world.time) {
                None => "none",
                Some(key) if !key.value.starts_with("dlock:") => "stranger's",
                Some(key) if key.expires.is_none() => "lasting",
                Some(_) => "ours",
            };
            equal(found, wanted)
        }
        ["pod", pod, "gated"] => {
            holds(world.server.pod_may_run(pod) && world.server.pod(pod).unwrap().gated, "no gate, or an end")
        }
        ["pod", pod, "let-in"] => {
            let holder = world.server.job_of(pod).map_or(pod.to_owned(), |job| format!("job/{}", job.name));
            let entry = status.holders.iter().find(|entry| entry.holder == holder).map(|it| (it.token, it.slot));
            holds(entry.is_some() && world.server.annotations(pod) == entry, (world.server.annotations(pod), entry))
        }
        ["pod", pod, "has", count] => equal(world.server.pod(pod).unwrap().progress.grants.len().to_string(), count),
        ["pod", pod, "queues"] => holds(world.server.pod(pod).unwrap().progress.queues_with.is_some(), "no note"),
        ["pod", pod, "failed"] => {
            holds(!world.server.pod_may_run(pod) && world.server.pod(pod).unwrap().gated, "it may run")
        }
        ["pods", "gated", count] => equal(world.server.pods().filter(|pod| pod.gated).count().to_string(), count),
        ["pod", pod, "told", reason] => {
            let told = |event: &&String| event.starts_with(&format!("{pod} {reason} ")) && event.contains(text);
            holds(world.events.iter().filter(told).count() == 1, &world.events)
        }
        [holder, "says"] => {
            let message = world.claim(holder).map(|claim| claim.status.message().to_owned()).unwrap_or_default();
            holds(message.contains(text), message)
        }
        [holder, path, "=", wanted] => field(json!(world.claim(holder).map(|it| it.status.clone())), path, wanted),
        [ref holders @ .., wanted] if !holders.is_empty() => {
            holders.iter().try_for_each(|holder| match world.claim(holder) {
                Some(claim) => state(json!(claim.status.phase), claim.status.reason(), wanted),
                None => equal("gone", wanted),
            })
        }
        _ => panic!("no such check: {line}"),
    }
}

fn holds(condition: bool, found: impl Debug) -> Result<(), String> {
    if condition { Ok(()) } else { Err(format!("{found:?}")) }
}

fn equal<T: PartialEq<U> + Debug, U>(found: T, wanted: U) -> Result<(), String> {
    holds(found == wanted, found)
}

/// `Phase`, or `Phase/Reason`. No phase is `new`.
fn state(phase: Value, reason: &str, wanted: &str) -> Result<(), String> {
    let phase = phase.as_str().unwrap_or("new");
    let found = format!("{phase}/{reason}");
    holds(wanted == phase || wanted == found, found)
}

/// A field of a status, by a dotted path.
fn field(status: Value, path: &str, wanted: &str) -> Result<(), String> {
    let found = status.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null);
    equal(found.to_string().replace('"', ""), wanted)
}
