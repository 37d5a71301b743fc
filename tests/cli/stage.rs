//! A namespace with its operator, and scripts that run there.

use std::{ops::Deref, os::unix::process::CommandExt, process::Command};

use dlock::api::{LockClaim, LockClaimStatus};
use serde_json::Value;

use crate::support::{Cluster, Finished, Namespace, Operator, Process, Run, eventually};

/// A command that holds until [`Stage::open_gate`].
pub const UNTIL_GATE: &str = "sh -c 'echo started; until [ -e gate ]; do sleep 0.1; done'";

pub struct Stage {
    namespace: Namespace,
    pub operator: Operator,
}

/// A line of bash in the namespace's scratch directory.
pub fn sh(namespace: &Namespace, line: &str) -> Command {
    let mut command = namespace.command("bash");
    command.args(["-c", line]).current_dir(namespace.path(""));
    let reset = || {
        default_signals();
        Ok(())
    };
    // SAFETY: it makes only system calls.
    unsafe { command.pre_exec(reset) };
    command
}

/// Undoes what `nohup` or a script's `&` did to the test run, which a shell could not trap.
pub fn default_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU] {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Starts `dlock` itself, with `arguments` as bash reads them.
pub fn dlock(namespace: &Namespace, arguments: &str) -> Process {
    sh(namespace, &format!("exec dlock {arguments}")).start()
}

/// Waits for the end, and checks the exit code and a part of stderr.
pub async fn ends(mut process: Process, code: i32, said: &str) -> Finished {
    let finished = process.wait().await;
    assert_eq!(finished.code, Some(code));
    assert!(finished.stderr.contains(said), "stderr lacks {said:?}");
    finished
}

/// Checks that `text` has each of `parts`, in order.
#[track_caller]
pub fn in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{text}")).1;
    }
}

/// The command that a status suggests under the line with `effect`.
#[track_caller]
pub fn advice<'a>(status: &'a str, effect: &str) -> &'a str {
    let below = status.lines().skip_while(|line| !line.contains(effect)).nth(1);
    below.unwrap_or_else(|| panic!("{effect:?} is not in:\n{status}"))
}

impl Stage {
    pub async fn new() -> Self {
        let namespace = Cluster::shared().namespace().await;
        Self { operator: namespace.operator().await, namespace }
    }

    /// With an operator for all namespaces of a cluster of its own.
    pub async fn cluster_wide(cluster: &Cluster) -> Self {
        let namespace = cluster.namespace_named("home").await;
        Self { operator: Operator::start(&namespace, &[]).await, namespace }
    }

    pub fn start(&self, arguments: &str) -> Process {
        dlock(self, arguments)
    }

    /// Runs `dlock`, which must succeed, and gives its output.
    pub async fn ok(&self, arguments: &str) -> String {
        ends(self.start(arguments), 0, "").await.stdout.trim_end().to_owned()
    }

    /// Starts a `dlock run` whose command prints `started`, and waits for that.
    pub async fn running(&self, arguments: &str) -> Process {
        let process = self.start(&format!("run {arguments}"));
        process.wait_for_log("started").await;
        process
    }

    /// Starts a `dlock run`, and waits until it says that it waits.
    pub async fn queued(&self, arguments: &str) -> Process {
        let process = self.start(&format!("run {arguments}"));
        process.wait_for_log("waiting for").await;
        process
    }

    pub fn open_gate(&self) {
        self.file("gate", "");
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub async fn policy(&self, lock: &str, spec: &str) {
        let head = "apiVersion: dlock.dev/v1alpha1\nkind: DistributedLock";
        self.apply(&format!("{head}\nmetadata: {{name: {lock}}}\nspec: {{{spec}}}")).await;
    }

    /// The newest hold in the lock's history, once there is one.
    pub async fn last_hold(&self, lock: &str) -> Value {
        let newest = async || {
            let history: Value = serde_json::from_str(&self.ok(&format!("history {lock} -o json")).await).unwrap();
            Some(history["holds"][0].clone()).filter(Value::is_object)
        };
        crate::support::eventually_some("the history has a hold", newest).await
    }

    pub async fn report(&self, lock: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("status {lock} -o json")).await).unwrap()
    }

    /// Waits until `dlock status` shows `text`, and gives all that it shows.
    pub async fn status_shows(&self, arguments: &str, text: &str) -> String {
        let shown = async || Some(self.ok(&format!("status {arguments}")).await).filter(|all| all.contains(text));
        crate::support::eventually_some(&format!("status shows {text:?}"), shown).await
    }

    pub async fn claims(&self) -> Vec<LockClaim> {
        self.api().list(&Default::default()).await.unwrap().items
    }

    pub async fn until_claim(&self, what: &str, wanted: impl Fn(&LockClaimStatus) -> bool) {
        eventually(what, async || self.claims().await.iter().filter_map(|claim| claim.status.as_ref()).any(&wanted))
            .await;
    }

    /// The namespace with the rights of the chart's `dlock-user` alone.
    pub async fn user(&self) -> Namespace {
        self.with_role("user").await
    }

    /// The same for `dlock-user` or `dlock-admin`, as a ServiceAccount called `user` or `admin`.
    pub async fn with_role(&self, name: &str) -> Namespace {
        let chart = crate::support::repository("charts/dlock");
        let rendered = self.helm(&["template", "dlock", chart.to_str().unwrap()]).succeeds().await;
        let is_role =
            |text: &&str| text.contains("\nkind: ClusterRole\n") && text.contains(&format!("\n  name: dlock-{name}\n"));
        let role = rendered.split("\n---").find(is_role).expect("the chart has the role");
        self.apply(&role.replace("kind: ClusterRole", "kind: Role")).await;
        let account = format!("--serviceaccount={}:{name}", self.name);
        self.kubectl(&["create", "rolebinding", name, &format!("--role=dlock-{name}"), &account]).succeeds().await;
        let user = self.as_service_account(name).await;
        eventually("the role is in force", async || user.api::<LockClaim>().list(&Default::default()).await.is_ok())
            .await;
        user
    }

    /// Makes a Pod and a claim for it, both named `name`, and waits for the grant.
    pub async fn pod_holds(&self, lock: &str, name: &str) {
        let script = format!(
            r#"set -e
            kubectl create sa default || true
            uid=$(kubectl run {name} --image=none -o jsonpath={{.metadata.uid}})
            echo '{{"apiVersion": "dlock.dev/v1alpha1", "kind": "LockClaim", "metadata": {{"name": "{name}"}},
                "spec": {{"lock": "{lock}", "pod": {{"name": "{name}", "uid": "'$uid'"}}}}}}' | kubectl create -f -"#
        );
        sh(self, &script).succeeds().await;
        self.until_claim("the Pod holds", |status| status.holder.as_deref() == Some(name) && status.token.is_some())
            .await;
    }
}

impl Deref for Stage {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

/// How many tokens `json` has, at any depth. Each must have its text beside it.
#[track_caller]
pub fn tokens_with_text(json: &Value) -> usize {
    let own = json["token"].as_u64().inspect(|token| assert_eq!(json["tokenText"], token.to_string(), "{json}"));
    let inner = json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(|it| it.values()));
    own.iter().count() + inner.map(tokens_with_text).sum::<usize>()
}
