//! A running `dlock operator`.

use std::{
    ops::{Deref, DerefMut},
    process::Command,
};

use kube::{Client, Config};

use super::{Namespace, Process, Run, eventually, free_port};

/// An operator process; it derefs to [`Process`] for signals and logs.
pub struct Operator {
    process: Process,
    command: Command,
    http: Client,
    /// Where it serves `/metrics`, `/healthz` and `/readyz`.
    pub address: String,
    _kubeconfig: Namespace,
}

impl Operator {
    /// Starts one with just these flags and waits until it is ready.
    /// Without `--watch-namespace` it serves the whole cluster, which must then be private.
    pub async fn start(namespace: &Namespace, flags: &[&str]) -> Self {
        let mut operator = Self::spawn(namespace, flags);
        operator.ready().await;
        operator
    }

    /// The same without the wait.
    pub fn spawn(namespace: &Namespace, flags: &[&str]) -> Self {
        Self::spawn_program(namespace.dlock(&[]), namespace, flags)
    }

    /// The same, where `command` is some build of `dlock`.
    pub fn spawn_program(mut command: Command, namespace: &Namespace, flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        command.args(["operator", "--metrics-addr", &address]);
        let mut config = Config::new(format!("http://{address}").parse().unwrap());
        config.default_retry = false;
        Self {
            process: command.args(flags).start(),
            command,
            http: config.try_into().unwrap(),
            address,
            _kubeconfig: namespace.clone(),
        }
    }

    pub async fn ready(&mut self) {
        eventually("the operator is ready", async || {
            assert!(self.process.is_running(), "the operator exited");
            self.fetch("/readyz").await.is_some()
        })
        .await;
    }

    /// Kills it if it still runs, and starts it again.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = self.command.start();
        self.ready().await;
    }

    /// The body of a successful GET.
    pub async fn fetch(&self, path: &str) -> Option<String> {
        self.get(path).await.ok()
    }

    async fn get(&self, path: &str) -> kube::Result<String> {
        self.http.request_text(http::Request::get(path).body(Vec::new()).unwrap()).await
    }

    /// The sum of the series that start with `prefix`: a name, perhaps with its first labels.
    pub async fn metric(&self, prefix: &str) -> f64 {
        // A series that has not appeared yet counts as 0, and so would a misspelt one. The dashboard shows them all.
        let name = prefix.split('{').next().unwrap().trim_end_matches("_sum").trim_end_matches("_count");
        assert!(include_str!("../../charts/dlock/files/dashboard.json").contains(name), "there is no metric {name}");
        let text = self.get("/metrics").await.expect("metrics are served");
        text.lines()
            .filter_map(|line| line.strip_prefix(prefix))
            .filter(|rest| !rest.starts_with('_'))
            .map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
