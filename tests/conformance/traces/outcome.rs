//! What a poll of a contender shows, in the words of the README.

use std::time::Duration;

use dlock::rules::contender::{Action, Call, Contender};
use serde_json::{Value, json};

use crate::conformance::words::{error, without_nulls};

pub fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap()
}

pub fn describe(contender: &Contender, actions: &[Action], now: Duration) -> Value {
    let hold = contender.hold().map(|hold| {
        json!({
            "deadline": hold.deadline().map(nanos),
            "lost": hold.lost.as_ref().map(error),
            "cutShort": hold.is_cut_short(now),
        })
    });
    without_nulls(json!({
        "actions": actions.iter().map(action).collect::<Vec<_>>(),
        "wake": contender.next_wake(now).map(nanos),
        "filing": contender.is_filing(),
        "done": contender.is_done(),
        "version": contender.claim().map(|claim| claim.meta.version),
        "hold": hold,
    }))
}

fn action(action: &Action) -> Value {
    match action {
        Action::Send { call: sent, timeout, can_wait } => {
            let mut send = call(sent);
            (send["action"], send["timeout"], send["canWait"]) =
                (json!("send"), json!(nanos(*timeout)), json!(can_wait));
            send
        }
        Action::HangUp => json!({"action": "hangUp"}),
        Action::FileAgain(_) => json!({"action": "fileAgain"}),
        Action::Granted(claim) => json!({"action": "granted", "token": claim.status.token}),
        Action::Failed(cause) => json!({"action": "failed", "error": error(cause)}),
        Action::Extended(outcome) => json!({"action": "extended", "error": outcome.as_ref().err().map(error)}),
        Action::Parted(outcome) => json!({"action": "parted", "error": outcome.as_ref().err().map(error)}),
        Action::Reported(Ok(receipt)) => json!({"action": "reported", "receipt": format!("{receipt:?}")}),
        Action::Reported(Err(cause)) => json!({"action": "reported", "error": error(cause)}),
    }
}

fn call(call: &Call) -> Value {
    match call {
        Call::Create(spec) => json!({"call": "Create", "waitTimeout": spec.wait_timeout}),
        Call::Heartbeat => json!({"call": "Heartbeat"}),
        Call::Read => json!({"call": "Read"}),
        Call::Renew { ttl, .. } => json!({"call": "Renew", "ttl": ttl}),
        Call::KeepPlace(claim) => json!({"call": "KeepPlace", "version": claim.meta.version}),
        Call::Abandon { reason, .. } => json!({"call": "Abandon", "reason": reason}),
        Call::Done { .. } => json!({"call": "Done"}),
        Call::Delete(claim) => json!({"call": "Delete", "version": claim.meta.version}),
    }
}
