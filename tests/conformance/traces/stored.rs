//! The versions of one claim in a trace. They change at random, and in more ways than a real operator's would.

use std::collections::VecDeque;

use dlock::{api::LockClaimSpec, rules::contender::Call};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const MARK: &str = " dlock.dev/unacknowledged";
const TIME: &str = "2026-01-02T03:04:05Z";
const REFUSALS: [&str; 10] = [
    "Busy",
    "TimedOut",
    "AlreadyDone",
    "Superseded",
    "Preempted",
    "Forbidden",
    "UnknownItem",
    "BackendUnavailable",
    "NotAcknowledged",
    "NotYetKnown",
];
const REVOCATIONS: [&str; 5] = ["Revoked", "Preempted", "MaxHoldExceeded", "BackendLost", "LockLost"];

/// What a call finds.
pub enum Found {
    Claim(Value),
    Heartbeat(Timestamp),
    Missing,
    Deleted,
    Conflict,
}

#[derive(Default)]
pub struct Stored {
    claim: Option<Value>,
    version: u64,
    has_backend: bool,
    /// The heartbeat stops after this many more reads.
    beats_left: u8,
    beats: i64,
    asks_to_acknowledge: bool,
    /// What the watch has not shown yet, each with whether it is the claim's last version.
    pub unseen: VecDeque<(Value, bool)>,
}

impl Stored {
    pub fn new(rng: &mut Rng) -> Self {
        let (has_backend, asks_to_acknowledge) = (rng.u8(..4) == 0, rng.u8(..3) == 0);
        Self { version: 1000, has_backend, asks_to_acknowledge, beats_left: rng.u8(..6), ..Self::default() }
    }

    pub fn perform(&mut self, call: &Call) -> Found {
        if *call == Call::Heartbeat {
            return self.heartbeat();
        }
        let Some(mut claim) = self.claim.clone() else {
            let Call::Create(spec) = call else { return Found::Missing };
            let mut claim = json!({"metadata": metadata(self.version), "spec": spec});
            claim["spec"]["renewTime"] = json!(format!("created{MARK}"));
            return Found::Claim(self.write_spec(claim));
        };
        let (uid, version) = (claim["metadata"]["uid"].clone(), claim["metadata"]["resourceVersion"].clone());
        let spec = &mut claim["spec"];
        match call {
            Call::Create(_) => return Found::Conflict,
            Call::Read | Call::Heartbeat => return Found::Claim(claim),
            Call::Renew { uid: own, .. } | Call::Abandon { uid: own, .. } | Call::Done { uid: own } if uid != *own => {
                return Found::Missing;
            }
            Call::KeepPlace(old) | Call::Delete(old) if version.as_str() != Some(&old.meta.version.to_string()) => {
                return Found::Conflict;
            }
            Call::Delete(_) => {
                self.delete();
                return Found::Deleted;
            }
            Call::KeepPlace(_) => spec["renewTime"] = json!(format!("{}{MARK}", self.version)),
            Call::Renew { ttl, .. } => {
                spec["renewTime"] = json!(self.version.to_string());
                ttl.iter().for_each(|ttl| spec["ttl"] = json!(ttl));
            }
            Call::Abandon { reason, .. } => spec["abandon"] = json!(reason),
            Call::Done { .. } => spec["done"] = json!(true),
        }
        Found::Claim(self.write_spec(claim))
    }

    /// A claim that another process has filed, and that is most often held.
    pub fn held(&mut self, spec: &LockClaimSpec, rng: &mut Rng) -> Value {
        self.perform(&Call::Create(Box::new(spec.clone())));
        for _ in 0..3 {
            self.serve(rng);
        }
        self.claim.clone().unwrap()
    }

    fn heartbeat(&mut self) -> Found {
        self.beats += i64::from(self.beats_left > 0);
        self.beats_left = self.beats_left.saturating_sub(1);
        match self.beats {
            0 if self.has_backend => Found::Missing,
            beats => Found::Heartbeat(TIME.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(beats)),
        }
    }

    /// The next step of an operator.
    pub fn serve(&mut self, rng: &mut Rng) {
        let Some(claim) = self.claim.clone() else { return };
        let (spec, status) = (&claim["spec"], &claim["status"]);
        let ttl = Some(spec["ttl"].clone()).filter(|ttl| !ttl.is_null()).unwrap_or(json!("30s"));
        let is_marked = spec["renewTime"].as_str().unwrap().ends_with(MARK);
        let mut next = match status["phase"].as_str() {
            Some("Expired" | "Refused" | "Released") => return,
            _ if spec["abandon"].is_string() => in_phase(&claim, "Expired", "Abandoned"),
            _ if spec["done"] == true => in_phase(&claim, "Released", "Done"),
            None | Some("Waiting") if rng.u8(..12) == 0 => in_phase(&claim, "Refused", rng.choice(REFUSALS).unwrap()),
            None | Some("Waiting") if rng.bool() => in_phase(&claim, "Waiting", "Queued"),
            Some("Revoked") => return,
            _ if is_marked && status["conditions"][1]["type"] == "AwaitingAcknowledgement" && rng.u8(..4) == 0 => {
                let mut lapsed = in_phase(&claim, "Refused", "NotAcknowledged");
                lapsed["status"].as_object_mut().unwrap().remove("token");
                lapsed
            }
            _ => in_phase(&claim, "Held", "Granted"),
        };
        let is_held = next["status"]["phase"] == "Held";
        let is_capped = is_held && status["ttl"].is_string() && status["ttl"] != ttl && rng.u8(..3) == 0;
        let conditions = next["status"]["conditions"].as_array_mut().unwrap();
        conditions.extend(is_capped.then(|| condition("TTLCapped", "MaxHold")));
        let awaits = is_held && is_marked && self.asks_to_acknowledge;
        conditions.extend(awaits.then(|| condition("AwaitingAcknowledgement", "Granted")));
        if !is_capped {
            next["status"]["ttl"] = ttl;
        }
        if is_held {
            (next["status"]["token"], next["status"]["slot"]) = (json!(1_u64 << 60 | 1), json!(0));
        }
        if is_held && self.has_backend {
            next["status"]["confirmedGeneration"] = claim["metadata"]["generation"].clone();
        }
        if next != claim {
            self.write(next);
        }
    }

    /// Something that ends the claim, or sets it back.
    pub fn upset(&mut self, rng: &mut Rng) {
        let Some(mut claim) = self.claim.clone() else { return };
        let phase = claim["status"]["phase"].as_str().unwrap_or_default().to_owned();
        match (rng.u8(..10), phase.as_str()) {
            (0, _) => self.delete(),
            (1, _) => {
                claim["metadata"]["deletionTimestamp"] = json!(TIME);
                self.write(claim);
            }
            (2, _) => {
                claim["spec"]["abandon"] = json!("a person gave up");
                self.write_spec(claim);
            }
            // As after a restore of etcd.
            (3, _) if self.version > 100 => {
                self.version -= 50;
                self.write(claim);
            }
            (4..=7, "Held") => _ = self.write(in_phase(&claim, "Revoked", rng.choice(REVOCATIONS).unwrap())),
            (_, "Held" | "Revoked") => _ = self.write(in_phase(&claim, "Expired", "TTLExpired")),
            (_, "Waiting") => _ = self.write(in_phase(&claim, "Expired", "WaiterExpired")),
            _ => {}
        }
    }

    fn delete(&mut self) {
        let last = self.claim.take().map(|claim| (self.next_version(claim), true));
        self.unseen.extend(last);
    }

    fn write_spec(&mut self, mut claim: Value) -> Value {
        claim["metadata"]["generation"] = json!(claim["metadata"]["generation"].as_i64().unwrap_or(0) + 1);
        self.write(claim)
    }

    fn write(&mut self, claim: Value) -> Value {
        let claim = self.next_version(claim);
        self.unseen.push_back((claim.clone(), false));
        self.claim.insert(claim).clone()
    }

    fn next_version(&mut self, mut claim: Value) -> Value {
        self.version += 1;
        claim["metadata"]["resourceVersion"] = json!(self.version.to_string());
        claim
    }
}

pub fn metadata(version: u64) -> Value {
    let (uid, version) = (format!("uid-{version}"), version.to_string());
    json!({"name": "db-1", "namespace": "shop", "uid": uid, "resourceVersion": version, "creationTimestamp": TIME})
}

fn in_phase(claim: &Value, phase: &str, reason: &str) -> Value {
    let mut claim = claim.clone();
    claim["status"]["phase"] = json!(phase);
    claim["status"]["conditions"] = json!([condition("Acquired", reason)]);
    claim
}

fn condition(kind: &str, reason: &str) -> Value {
    let message = match reason {
        "AlreadyDone" => format!("\"v7\" was done by bob at home at {TIME}."),
        "Revoked" => "It is \u{1b}[31mrevoked\n\u{202e}, 売上.".to_owned(),
        _ => format!("It is {reason}."),
    };
    json!({"type": kind, "status": "True", "reason": reason, "message": message, "lastTransitionTime": TIME})
}
