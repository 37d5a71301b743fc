//! `dlock serve`, against a real API server and operator.

mod callers;
mod claims;
mod document;
mod input;
mod limits;
mod listening;
mod manual;
mod once;
mod pipelines;
mod serving;

use crate::support::{
    Cluster, Namespace, Process, Run, eventually, free_port,
    objects::{Fields, User},
    within,
};
use dlock::api::LockClaim;
use http::{HeaderMap, Request};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

/// A running `dlock serve`. Its kubeconfig is the administrator's, which no caller may gain from.
struct Gateway {
    ns: Namespace,
    process: Process,
    port: u16,
}

/// One token's way to a gateway.
#[derive(Clone)]
struct Caller {
    http: kube::Client,
    namespace: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    json: Value,
}

impl Gateway {
    async fn start(ns: &Namespace, flags: &[&str]) -> Self {
        let port = free_port();
        let process = ns.dlock(&["serve", "--listen", &format!("127.0.0.1:{port}")]).args(flags).start();
        process.wait_for_log("listening").await;
        Self { ns: ns.clone(), process, port }
    }

    fn anonymous(&self) -> Caller {
        self.reached_by(kube::Config::new(format!("http://127.0.0.1:{}", self.port).parse().unwrap()))
    }

    fn reached_by(&self, mut config: kube::Config) -> Caller {
        config.default_retry = false;
        Caller { http: config.try_into().unwrap(), namespace: self.ns.name.clone(), headers: Vec::new() }
    }

    fn bearer(&self, token: &str) -> Caller {
        self.anonymous().with("authorization", &format!("Bearer {token}"))
    }

    /// A new ServiceAccount with the rights that the manual asks for.
    async fn user(&self, name: &str) -> Caller {
        let (kind, group) = ("rbac.authorization.k8s.io/v1", "dlock.dev");
        let rules = json!([
            {"apiGroups": [group], "resources": ["lockclaims"], "verbs": ["create", "get", "list", "watch", "patch", "delete"]},
            {"apiGroups": [group], "resources": ["distributedlocks"], "verbs": ["get"]},
        ]);
        let items = json!([
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
            {"apiVersion": kind, "kind": "Role", "metadata": {"name": name}, "rules": rules},
            {"apiVersion": kind, "kind": "RoleBinding", "metadata": {"name": name},
             "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}, "subjects": [{"kind": "ServiceAccount", "name": name}]},
        ]);
        self.ns.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).await;
        let caller = self.bearer(&self.ns.token(name).await);
        eventually("the role is in force", async || caller.call("GET", "locks/none", "").await.status == 404).await;
        caller
    }

    /// A ServiceAccount with every right in the namespace.
    async fn admin(&self) -> Caller {
        let account = format!("--serviceaccount={}:admin", self.ns.name);
        self.ns.kubectl(&["create", "rolebinding", "admin", "--clusterrole=cluster-admin", &account]).succeeds().await;
        let caller = self.bearer(&self.ns.token("admin").await);
        eventually("the role is in force", async || caller.call("GET", "locks", "").await.status == 200).await;
        caller
    }

    async fn claims(&self) -> Vec<LockClaim> {
        self.ns.api().list(&Default::default()).await.unwrap().items
    }

    /// Starts a long poll for the lock `db`, and returns once it is in the queue.
    async fn enqueue(&self, caller: &Caller, holder: &str) -> JoinHandle<Answer> {
        let (caller, body) =
            (caller.clone(), json!({"lock": "db", "holder": holder, "ttl": "1h", "waitTimeout": "1h"}));
        let poll = tokio::spawn(async move { caller.post_when_seated(body).await });
        let is_queued = |claim: &Value| claim["spec"]["holder"] == holder && claim.reason() == "Queued";
        eventually("it waits", async || self.ns.claims().list().await.iter().any(is_queued)).await;
        poll
    }
}

impl Caller {
    fn with(&self, header: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.push((header, value.to_owned()));
        caller
    }

    /// A path that does not begin with a slash is under the namespace.
    async fn try_call(&self, method: &str, path: &str, body: &str) -> kube::Result<Answer> {
        let uri =
            if path.starts_with('/') { path.to_owned() } else { format!("/v1/namespaces/{}/{path}", self.namespace) };
        let request = Request::builder().method(method).uri(uri);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let sent = self.http.send(request.body(body.as_bytes().to_vec().into()).unwrap());
        let (head, body) = within("the gateway answers", sent).await?.into_parts();
        let json = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, json })
    }

    async fn call(&self, method: &str, path: &str, body: &str) -> Answer {
        self.try_call(method, path, body).await.unwrap()
    }

    async fn post(&self, body: Value) -> Answer {
        self.call("POST", "claims", &body.to_string()).await
    }

    /// A claim is gone a moment before its seat is free.
    async fn post_when_seated(&self, body: Value) -> Answer {
        let attempts = async {
            loop {
                match self.post(body.clone()).await {
                    Answer { status: 429, .. } => {}
                    answer => return answer,
                }
            }
        };
        within("a seat is free", attempts).await
    }

    async fn renew(&self, claim: &Value) -> Answer {
        self.call("POST", &format!("claims/{}/renew", claim["claim"].as_str().unwrap()), "").await
    }

    async fn release(&self, claim: &Value) -> Answer {
        self.call("DELETE", &format!("claims/{}", claim["claim"].as_str().unwrap()), "").await
    }

    async fn queue(&self) -> Vec<Value> {
        self.call("GET", "locks/db", "").await.json["queue"].as_array().cloned().unwrap_or_default()
    }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        self.json
    }

    /// Expects a problem whose detail has this text.
    #[track_caller]
    fn is_problem(&self, status: u16, text: &str) -> &Value {
        assert!(self.status == status && self.json["status"] == status, "expected {status}: {self:?}");
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(self.json["detail"].as_str().unwrap().contains(text), "expected {text:?}: {self:?}");
        &self.json
    }
}

/// A gateway, an operator and a user.
async fn scene(flags: &[&str]) -> (Gateway, crate::support::Operator, Caller) {
    let ns = Cluster::shared().namespace().await;
    let (gateway, operator) = tokio::join!(Gateway::start(&ns, flags), ns.operator());
    let alice = gateway.user("alice").await;
    (gateway, operator, alice)
}

fn db() -> Value {
    json!({"lock": "db", "ttl": "1h"})
}
