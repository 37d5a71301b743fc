//! One seeded trace: a contender's inputs from its filing to its end.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use dlock::{
    Error,
    api::{Claim, LockClaimSpec},
    rules::contender::{Action, Call, Contender, Failure, FailureKind, Naming, Parting, Reply, Terms},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Step,
    outcome::{describe, nanos},
    stored::{Found, Stored, metadata},
};
use crate::conformance::words::{error, without_nulls};

const BEGAN: Duration = Duration::from_secs(1000);
const MOST_STEPS: usize = 90;
const FAILURES: [FailureKind; 6] = [
    FailureKind::Unanswered,
    FailureKind::Unanswered,
    FailureKind::Unserved,
    FailureKind::Denied,
    FailureKind::Rejected,
    FailureKind::Conflict,
];

struct UnderWay {
    number: usize,
    call: Call,
    sent: Duration,
    /// Set once the call has landed.
    found: Option<Found>,
}

struct Story {
    seed: u64,
    rng: Rng,
    now: Duration,
    contender: Contender,
    stored: Stored,
    calls_made: usize,
    calls: VecDeque<UnderWay>,
    /// Unanswered calls that may still land.
    strays: Vec<Call>,
    /// How every call fails for now.
    outage: Option<FailureKind>,
    has_operator: bool,
    has_met_server: bool,
    /// Long timers run out only where little else happens. Until this step, nobody acts but the contender.
    lull_ends: usize,
    steps: Vec<Step>,
}

pub fn tell(seed: u64) -> Vec<Step> {
    let mut story = Story::begin(seed);
    for _ in 0..MOST_STEPS * 5 {
        if story.contender.is_done() || story.steps.len() == MOST_STEPS {
            break;
        }
        if let Some(input) = story.next_input() {
            story.poll(input);
        }
    }
    story.steps
}

impl Story {
    fn begin(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let spec = without_nulls(json!({
            "lock": "db",
            "ttl": rng.choice([None, Some("1s"), Some("7s"), Some("1m40s"), Some("1h"), Some("never")]),
            "waitTimeout": rng.choice([None, None, Some("0s"), Some("3s"), Some("45s")]),
            "once": rng.choice([None, Some("v7")]),
            "supersede": rng.choice([None, None, Some("web")]),
            "recovery": rng.choice([None, None, Some("Manual")]),
            "reenters": (rng.u8(..8) == 0).then(|| json!({"name": "outer", "uid": "uid-0"})),
        }));
        let (is_refiled, jitter) = (rng.u8(..3) == 0, rng.u8(..));
        let now = BEGAN + Duration::from_micros(rng.u64(..if is_refiled { 9_000_000 } else { 900 }));
        let terms = Terms { is_refiled, jitter, ..terms(serde_json::from_value(spec.clone()).unwrap()) };
        let mut stored = Stored::new(&mut rng);
        let adopted = (rng.u8(..8) == 0).then(|| stored.held(&terms.spec, &mut rng));
        let contender = match &adopted {
            Some(claim) => Contender::adopt(terms, decode(claim.clone()), None, now),
            None => Contender::file(terms, now),
        };
        let mut story = Self {
            seed,
            now,
            contender,
            stored,
            calls_made: 0,
            calls: VecDeque::new(),
            strays: Vec::new(),
            outage: rng.choice(FAILURES).filter(|_| rng.u8(..6) == 0),
            has_operator: rng.u8(..8) > 0,
            has_met_server: rng.bool(),
            lull_ends: 0,
            steps: Vec::new(),
            rng,
        };
        let first = if adopted.is_some() { "adopt" } else { "file" };
        story.poll(json!({"do": first, "claim": adopted, "spec": spec, "began": nanos(BEGAN), "refiled": is_refiled, "jitter": jitter}));
        story
    }

    fn poll(&mut self, mut input: Value) {
        let actions = self.contender.poll(self.now);
        for action in &actions {
            match action {
                Action::Send { call, .. } => {
                    let number = self.calls_made;
                    self.calls.push_back(UnderWay { number, call: call.clone(), sent: self.now, found: None });
                    self.calls_made += 1;
                }
                Action::HangUp => self.calls.clear(),
                _ => {}
            }
        }
        input["now"] = json!(nanos(self.now));
        let outcome = describe(&self.contender, &actions, self.now);
        self.steps.push(Step { seed: self.seed, input: without_nulls(input), outcome });
    }

    /// Gives the contender its next input, unless something happens that it does not see.
    fn next_input(&mut self) -> Option<Value> {
        self.now += Duration::from_micros(self.rng.u64(..3000));
        match self.rng.u8(..100) {
            60..66 | 70..89 if self.steps.len() < self.lull_ends => {}
            0..30 => return self.answer(),
            30..48 => return self.observe(),
            48..60 if self.calls.is_empty() || self.rng.u8(..4) == 0 => return Some(self.wait()),
            60..66 => return self.order(),
            66..70 => return Some(self.hint()),
            70..84 if self.has_operator => {
                self.stored.serve(&mut self.rng);
                self.may_begin_lull(8);
            }
            84..86 => self.stored.upset(&mut self.rng),
            86 => self.has_operator |= self.rng.u8(..3) == 0,
            87..89 => {
                self.outage = self.rng.choice(FAILURES).filter(|_| self.outage.is_none());
                self.may_begin_lull(3);
            }
            89 => _ = self.stored.perform(&self.strays.pop()?),
            90..96 if self.outage.is_none() => {
                let call = self.calls.iter_mut().find(|call| call.found.is_none())?;
                call.found = Some(self.stored.perform(&call.call));
            }
            _ => {}
        }
        None
    }

    fn may_begin_lull(&mut self, one_in: u8) {
        if self.rng.u8(..one_in) == 0 {
            self.lull_ends = self.steps.len() + self.rng.usize(..50);
        }
    }

    fn wait(&mut self) -> Value {
        let jump = self.now + Duration::from_millis(self.rng.u64(..40_000));
        let wake = self.contender.next_wake(self.now).filter(|_| self.rng.u8(..6) > 0);
        // Just before a timer, nothing may happen yet.
        self.now = wake.map_or(jump, |wake| wake - Duration::from_nanos((self.rng.u8(..8) == 0).into()));
        json!({"do": "wait"})
    }

    fn answer(&mut self) -> Option<Value> {
        let chosen = self.rng.choice(0..self.calls.len())?;
        let UnderWay { number, call, sent, found } = self.calls.remove(chosen)?;
        let mut input = json!({"do": "answer", "call": number});
        let failure = self.outage.or(self.rng.choice(FAILURES).filter(|_| self.rng.u8(..12) == 0));
        if failure == Some(FailureKind::Unanswered) && found.is_none() {
            self.strays.push(call.clone());
        }
        self.has_met_server |= failure.is_none();
        let outcome = failure.map_or_else(|| Ok(found.unwrap_or_else(|| self.stored.perform(&call))), Err);
        let (field, value, reply) = match outcome {
            Ok(Found::Claim(claim)) => ("claim", claim.clone(), Reply::Claim(decode(claim))),
            Ok(Found::Heartbeat(at)) => ("heartbeat", json!(at), Reply::Heartbeat(at)),
            Ok(Found::Missing) => ("missing", json!(true), Reply::Missing),
            Ok(Found::Deleted) => ("deleted", json!(true), Reply::Deleted),
            Ok(Found::Conflict) => self.failure(FailureKind::Conflict),
            Err(kind) => self.failure(kind),
        };
        input[field] = value;
        self.contender.answer(&call, sent, reply, self.now);
        Some(input)
    }

    fn failure(&mut self, kind: FailureKind) -> (&'static str, Value, Reply) {
        let retry_after = Duration::from_secs(self.rng.choice([0, 0, 0, 0, 1, 20]).unwrap());
        let failure = Failure { kind, error: cause(kind), is_first_contact: !self.has_met_server, retry_after };
        let described = json!({
            "kind": format!("{kind:?}"),
            "error": error(&failure.error),
            "firstContact": failure.is_first_contact,
            "retryAfter": nanos(retry_after),
        });
        ("failed", described, Reply::Failed(failure))
    }

    fn observe(&mut self) -> Option<Value> {
        if self.contender.is_filing() || (self.outage.is_some() && self.rng.u8(..4) > 0) {
            return None;
        }
        let (claim, is_deleted) = self.stored.unseen.pop_front()?;
        self.contender.observe(decode(claim.clone()), is_deleted);
        Some(json!({"do": "observe", "claim": claim, "deleted": is_deleted}))
    }

    fn order(&mut self) -> Option<Value> {
        let parting = match self.rng.u8(..12) {
            0 => Parting::Withdraw,
            _ if self.contender.hold().is_none() => return None,
            1 => Parting::Release,
            2 | 3 => Parting::ReleaseUnlessCutShort,
            4 => Parting::Abandon("売😀".repeat(self.rng.choice([1, 1, 1, 600]).unwrap())),
            5..8 if self.contender.terms().spec.once.is_some() => Parting::Done,
            5 => Parting::Detach,
            8 => {
                self.contender.call_off();
                return Some(json!({"do": "callOff"}));
            }
            _ => {
                let ttl = self.rng.choice(["2s", "30s", "2h"]).unwrap();
                self.contender.extend_ttl(ttl.parse().unwrap(), self.now);
                self.may_begin_lull(2);
                return Some(json!({"do": "extend", "ttl": ttl}));
            }
        };
        let (name, reason) = match &parting {
            Parting::Abandon(reason) => ("Abandon".to_owned(), Some(reason.clone())),
            other => (format!("{other:?}"), None),
        };
        let patience = Duration::from_secs(self.rng.choice([3, 8]).unwrap());
        self.contender.part(parting, patience);
        Some(json!({"do": "part", "parting": name, "reason": reason, "patience": nanos(patience)}))
    }

    /// What a driver tells of the link and the watch.
    fn hint(&mut self) -> Value {
        match self.rng.u8(..6) {
            0 if self.rng.bool() => {
                let denial = cause(FailureKind::Denied);
                self.contender.note_watch_denial(denial.clone());
                json!({"do": "watchDenied", "error": error(&denial)})
            }
            1..4 => {
                self.contender.distrust_watch();
                json!({"do": "distrustWatch"})
            }
            _ => {
                let slack = Duration::from_millis(self.rng.u64(..4000));
                self.contender.note_slack(slack);
                json!({"do": "slack", "slack": nanos(slack)})
            }
        }
    }
}

fn decode(claim: Value) -> Arc<Claim> {
    let claim: Claim = serde_json::from_value(claim).unwrap();
    assert_eq!(claim.fault, None);
    Arc::new(claim)
}

/// An error that names the kind of failure. Only the crate can make one, so it comes from a release that is late.
fn cause(kind: FailureKind) -> Error {
    let terms = Terms { server: format!("{kind:?}").into(), ..terms(LockClaimSpec::new("db")) };
    let claim = decode(json!({"metadata": metadata(1), "spec": {"lock": "db"}}));
    match Contender::end(terms, claim, Parting::Release, Duration::ZERO).poll(BEGAN).remove(0) {
        Action::Parted(Err(error)) => error,
        other => panic!("{other:?}"),
    }
}

fn terms(spec: LockClaimSpec) -> Terms {
    let (naming, slack, server) = (Naming::Random, Duration::ZERO, "the-server".into());
    Terms { spec, naming, top_up: false, began: BEGAN, is_refiled: false, jitter: 0, slack, server }
}
