//! Gated Pods. The control plane has no nodes, so this plays their owner, the scheduler and the kubelet.

use std::{cell::Cell, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    admin::{Admin, POLL, items},
    history::{Event, Journal, Time, Want},
    people::{DOOMED, DOOMED_PATIENCE},
    workload::{choose, priority},
};
use crate::support::objects::Fields;

const GATE: &str = "dlock.dev/lock";

/// Runs one Pod after another.
pub struct Kubelet<'a> {
    pub name: &'a str,
    pub admin: &'a Admin,
    pub journal: &'a Journal,
}

impl Kubelet<'_> {
    /// Never returns.
    pub async fn run(&self, mut rng: Rng, stopping: &Cell<bool>) {
        for number in 0.. {
            if !stopping.get() {
                let id = format!("{}-{number}{}", self.name, if number % 4 == 1 { DOOMED } else { "" });
                self.turn(&id, &mut rng).await;
            }
            sleep(Duration::from_millis(rng.u64(..2000))).await;
            self.keep_only("").await;
        }
    }

    async fn turn(&self, id: &str, rng: &mut Rng) {
        // A Pod's hold has no deadline by which to judge it against a stranger.
        let want = std::iter::repeat_with(|| choose(rng)).find(|want| want.backend.is_none()).unwrap();
        self.journal.record(Event::Asked { id: id.to_owned(), by: "kubelet".to_owned(), want: want.clone() });
        let end = |how: &str| self.journal.record(Event::Ended { id: id.to_owned(), how: how.to_owned() });
        if self.admin.send("POST", &self.admin.pods(), &self.manifest(id, &want, priority(rng))).await.is_err() {
            return end("Pod not created");
        }
        let Some(pod) = self.admitted(id).await else { return end("Pod deleted at its gate") };
        let annotation = |name: &str| pod["metadata"]["annotations"][name].as_str().unwrap();
        let (token, slot) =
            (annotation("dlock.dev/token").parse().unwrap(), annotation("dlock.dev/slot").parse().unwrap());
        self.journal.record(Event::Granted { id: id.to_owned(), token, slot, claim: String::new() });
        self.journal.record(Event::Promised { id: id.to_owned(), until: Time::MAX });

        let path = format!("{}/{id}", self.admin.pods());
        let binding = json!({"metadata": {"name": id}, "target": {"kind": "Node", "name": "node"}});
        self.admin.insist("POST", &format!("{path}/binding"), binding).await;
        self.report(&path, "Running", json!({"running": {}})).await;
        // Neither a deletion nor a revocation takes the lock from containers that still run.
        if rng.u32(..5) == 0 {
            self.admin.insist("DELETE", &path, json!({"gracePeriodSeconds": 30})).await;
        }
        sleep(Duration::from_millis(if id.ends_with(DOOMED) { 1000 } else { rng.u64(..300) })).await;
        let (phase, code) = match rng.u32(..10) {
            0 => {
                end("Pod vanished");
                self.keep_only("").await;
                return;
            }
            1..3 => ("Failed", 1),
            _ => ("Succeeded", 0),
        };
        end(&format!("Pod {phase}"));
        self.report(&path, phase, json!({"terminated": {"exitCode": code}})).await;
    }

    fn manifest(&self, id: &str, want: &Want, priority: i32) -> Value {
        let annotations = json!({
            "dlock.dev/lock-name": want.lock,
            "dlock.dev/mode": if want.shared { "Shared" } else { "Exclusive" },
            "dlock.dev/permits": want.permits.to_string(),
            "dlock.dev/priority": priority.to_string(),
        });
        json!({
            "metadata": {"name": id, "labels": {GATE: "named", "kubelet": self.name}, "annotations": annotations},
            "spec": {"schedulingGates": [{"name": GATE}], "containers": [{"name": "main", "image": "none"}]},
        })
    }

    /// The Pod once its gate is lifted.
    async fn admitted(&self, id: &str) -> Option<Value> {
        let began = Instant::now();
        while !id.ends_with(DOOMED) || began.elapsed() < DOOMED_PATIENCE {
            sleep(POLL).await;
            if let Some(pod) = self.keep_only(id).await.filter(|pod| pod["spec"]["schedulingGates"].is_null()) {
                return Some(pod);
            }
        }
        None
    }

    /// Gives this Pod, and deletes the others: those that are over, and those whose failed create landed after all.
    async fn keep_only(&self, id: &str) -> Option<Value> {
        let pods = self.admin.read(&format!("{}?labelSelector=kubelet={}", self.admin.pods(), self.name)).await;
        for other in items(&pods["items"]).filter(|pod| pod.name() != id) {
            let path = format!("{}/{}", self.admin.pods(), other.name());
            let _ = self.admin.send("DELETE", &path, &json!({"gracePeriodSeconds": 0})).await;
        }
        items(&pods["items"]).find(|pod| pod.name() == id).cloned()
    }

    async fn report(&self, path: &str, phase: &str, state: Value) {
        let container =
            json!({"name": "main", "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let status = json!({"status": {"phase": phase, "containerStatuses": [container]}});
        self.admin.insist("PATCH", &format!("{path}/status"), status).await;
    }
}
