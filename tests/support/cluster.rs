//! Control planes: the one that tests share, or one of a test's own.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use k8s_openapi::api::core::v1;
use kube::{Api, api::ObjectMeta, config::Kubeconfig};
use tempfile::TempDir;

use super::{Namespace, Relay, Run, repository, tool};

/// A real control plane. A private one stops when its last clone and namespace are dropped.
#[derive(Clone)]
pub struct Cluster {
    kubeconfig: PathBuf,
    private: Option<Arc<Private>>,
}

struct Private(TempDir);

impl Private {
    fn script(&self, verb: &str) -> Command {
        let mut command = tool(repository("hack/cluster.sh"));
        command.arg(verb).arg(self.0.path()).env("CLUSTER_OWNER", std::process::id().to_string());
        command
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        let _ = self.script("down").status();
    }
}

impl Cluster {
    /// The cluster that all tests share. Stay inside your own namespace there.
    pub fn shared() -> Self {
        Self::at(
            std::env::var_os("DLOCK_TEST_KUBECONFIG")
                .expect("DLOCK_TEST_KUBECONFIG is not set: use `make test`, or `hack/with-cluster.sh cargo test ...`"),
        )
    }

    /// The cluster that a kubeconfig names.
    pub fn at(kubeconfig: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: kubeconfig.into(), private: None }
    }

    /// A new cluster with the CRDs. It costs several seconds of CPU.
    pub async fn private() -> Self {
        let cluster = Self::without_crds().await;
        cluster.script("crds").succeeds().await;
        cluster
    }

    /// A new cluster that knows nothing of dlock.
    pub async fn without_crds() -> Self {
        Self::with_flags(&[]).await
    }

    /// The same with more flags for its API server.
    pub async fn with_flags(flags: &[String]) -> Self {
        let private = Private(TempDir::with_prefix("dlock-cluster.").unwrap());
        private.script("up").env("CLUSTER_FLAGS", flags.join("\n")).succeeds().await;
        Self { kubeconfig: private.0.path().join("kubeconfig"), private: Some(Arc::new(private)) }
    }

    /// `hack/cluster.sh VERB DIR`, as in `script("restart").arg("etcd").succeeds().await`.
    pub fn script(&self, verb: &str) -> Command {
        let private = self.private.as_ref().expect("needs a private cluster");
        private.script(verb)
    }

    /// Starts `kube-apiserver-2`, and gives a balancer with no health checks in front of both API servers.
    pub async fn balancer(&self) -> Relay {
        self.script("start").arg("kube-apiserver-2").succeeds().await;
        Relay::round_robin(vec![self.address("kube-apiserver"), self.address("kube-apiserver-2")])
    }

    /// Where a daemon of `hack/cluster.sh` listens.
    pub fn address(&self, daemon: &str) -> SocketAddr {
        let port = fs::read_to_string(self.kubeconfig.with_file_name(format!("{daemon}.port"))).unwrap();
        (Ipv4Addr::LOCALHOST, port.trim().parse().unwrap()).into()
    }

    /// The administrator's kubeconfig. The pid and port files of `hack/cluster.sh` are beside it.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new namespace with a random name.
    pub async fn namespace(&self) -> Namespace {
        let name = format!("test-{:010x}", fastrand::u64(..1 << 40));
        self.namespace_named(&name).await
    }

    /// A new namespace with this name.
    pub async fn namespace_named(&self, name: &str) -> Namespace {
        let namespace = self.existing_namespace(name);
        let object = v1::Namespace {
            metadata: ObjectMeta { name: Some(name.to_owned()), ..Default::default() },
            ..Default::default()
        };
        let api = Api::all(namespace.client());
        api.create(&Default::default(), &object).await.unwrap();
        namespace
    }

    /// The administrator's way into a namespace, which this does not create.
    pub fn existing_namespace(&self, name: &str) -> Namespace {
        let kubeconfig = Kubeconfig::read_from(&self.kubeconfig).unwrap();
        Namespace::new(self.clone(), name, kubeconfig)
    }
}
