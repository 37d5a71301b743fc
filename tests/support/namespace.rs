//! A namespace, as one user reaches it.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use futures::FutureExt;
use kube::{Api, Client, Config, Resource, config::Kubeconfig, core::NamespaceResourceScope};
use serde_json::Value;
use tempfile::TempDir;

use super::{Cluster, Operator, Proxy, Relay, Run, tool};

/// Clients and commands, all aimed at one namespace with one identity and one route.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub cluster: Cluster,
    settings: Kubeconfig,
    client: OnceLock<Client>,
    scratch: Arc<TempDir>,
    kubeconfig: PathBuf,
}

impl Namespace {
    pub(super) fn new(cluster: Cluster, name: &str, mut settings: Kubeconfig) -> Self {
        for named in &mut settings.contexts {
            named.context.as_mut().unwrap().namespace = Some(name.to_owned());
        }
        let scratch = Arc::new(TempDir::new().unwrap());
        let namespace = Self {
            name: name.to_owned(),
            cluster,
            settings,
            client: OnceLock::new(),
            kubeconfig: scratch.path().join("kubeconfig"),
            scratch,
        };
        namespace.write_kubeconfig();
        namespace
    }

    fn write_kubeconfig(&self) {
        let text = serde_json::to_vec(&self.settings).unwrap();
        fs::write(&self.kubeconfig, text).unwrap();
    }

    /// A variant that shares the scratch directory, so its kubeconfig lasts as long as `self`.
    fn with(&self, change: impl FnOnce(&mut Kubeconfig)) -> Self {
        let mut variant = self.clone();
        change(&mut variant.settings);
        variant.client = OnceLock::new();
        variant.kubeconfig = self.path(&format!("kubeconfig-{}", fastrand::u64(..)));
        variant.write_kubeconfig();
        variant
    }

    /// A kubeconfig whose default namespace is this one.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A path in a scratch directory that goes when the test ends.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a scratch file.
    pub fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Client settings, without hidden retries.
    pub fn config(&self) -> Config {
        let mut config = Config::from_custom_kubeconfig(self.settings.clone(), &Default::default())
            .now_or_never()
            .expect("loading a kubeconfig does not wait")
            .unwrap();
        config.default_retry = false;
        config
    }

    pub fn client(&self) -> Client {
        let connect = || self.config().try_into().unwrap();
        self.client.get_or_init(connect).clone()
    }

    pub fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client(), &self.name)
    }

    /// Any program, with `KUBECONFIG` set and with `dlock` and the tools on its PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = tool(program);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.path("cache"))
            .env("HELM_CACHE_HOME", self.path("helm"))
            .env("HELM_CONFIG_HOME", self.path("helm"))
            .env("HELM_DATA_HOME", self.path("helm"))
            .env_remove("DLOCK_CLAIM");
        command
    }

    fn command_with(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.command(program);
        command.args(args);
        command
    }

    pub fn dlock(&self, args: &[&str]) -> Command {
        self.command_with(env!("CARGO_BIN_EXE_dlock"), args)
    }

    pub fn kubectl(&self, args: &[&str]) -> Command {
        self.command_with("kubectl", args)
    }

    pub fn helm(&self, args: &[&str]) -> Command {
        self.command_with("helm", args)
    }

    /// A bash script that stops at its first failure.
    pub fn shell(&self, script: &str) -> Command {
        self.command_with("bash", &["-euo", "pipefail", "-c", script])
    }

    /// `kubectl apply` of YAML or JSON.
    pub async fn apply(&self, manifest: &str) {
        let mut apply = self.kubectl(&["apply", "-f", "-"]);
        apply.input(manifest).succeeds().await;
    }

    /// Expects `kubectl apply` to fail, and gives its message.
    pub async fn apply_fails(&self, manifest: &str) -> String {
        let mut apply = self.kubectl(&["apply", "-f", "-"]);
        apply.input(manifest).fails().await
    }

    /// `kubectl get` of a kind or of `kind/name`; null if absent. To poll, `api` is far cheaper.
    pub async fn get(&self, resource: &str) -> Value {
        let mut get = self.kubectl(&["get", resource, "--ignore-not-found", "-o", "json"]);
        match get.succeeds().await.as_str() {
            "" => Value::Null,
            json => serde_json::from_str(json).unwrap(),
        }
    }

    /// A token of a ServiceAccount here. A missing account is created, with no rights.
    pub async fn token(&self, account: &str) -> String {
        if self.get(&format!("sa/{account}")).await.is_null() {
            self.kubectl(&["create", "sa", account]).succeeds().await;
        }
        self.kubectl(&["create", "token", account]).succeeds().await
    }

    /// This namespace as a ServiceAccount of it sees it.
    pub async fn as_service_account(&self, account: &str) -> Self {
        self.with_token(&self.token(account).await)
    }

    /// This namespace as the bearer of `token` sees it.
    pub fn with_token(&self, token: &str) -> Self {
        self.with_user(serde_json::json!({"token": token}))
    }

    /// This namespace as a kubeconfig's user with these fields sees it.
    pub fn with_user(&self, fields: Value) -> Self {
        self.with(|settings| {
            for user in &mut settings.auth_infos {
                user.auth_info = Some(serde_json::from_value(fields.clone()).unwrap());
            }
        })
    }

    /// A new fault proxy in front of the API server.
    pub async fn proxy(&self) -> Proxy {
        Proxy::start(self.config())
    }

    /// This namespace by way of `proxy`.
    pub fn through(&self, proxy: &Proxy) -> Self {
        self.with_server(&proxy.url())
    }

    /// A relay to this namespace's API server.
    pub fn relay(&self) -> Relay {
        Relay::to(self.config().cluster_url.authority().unwrap().as_str().parse().unwrap())
    }

    /// This namespace by way of a relay or balancer in front of API servers. Unlike with a proxy, TLS goes all the way.
    pub fn behind(&self, relay: &Relay) -> Self {
        self.with_server(&format!("https://{}", relay.address))
    }

    /// This namespace with another address for the API server.
    pub fn with_server(&self, url: &str) -> Self {
        self.with(|settings| {
            for named in &mut settings.clusters {
                named.cluster.as_mut().unwrap().server = Some(url.to_owned());
            }
        })
    }

    /// A ready operator for this namespace alone.
    pub async fn operator(&self) -> Operator {
        self.operator_with(&[]).await
    }

    /// The same with more flags, such as `--config`.
    pub async fn operator_with(&self, flags: &[&str]) -> Operator {
        let alone = ["--watch-namespace", &self.name, "--leader-election=false"];
        Operator::start(self, &[&alone, flags].concat()).await
    }
}
