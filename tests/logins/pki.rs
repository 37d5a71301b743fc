//! The keys and certificates of `pki.sh`.

use std::{path::PathBuf, process::Command, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tempfile::TempDir;

use crate::support::{Cluster, Run, repository, tool};

pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A script with the functions of `pki.sh`.
    pub fn shell(&self, script: &str) -> Command {
        let mut bash = tool("bash");
        let script = format!("source {:?}\n{script}", repository("tests/logins/pki.sh"));
        bash.args(["-euo", "pipefail", "-c", &script]).env("PKI", self.0.path());
        bash
    }

    /// The same, where clients get certificates for this cluster.
    pub fn shell_for(&self, cluster: &Cluster, script: &str) -> Command {
        let mut bash = self.shell(script);
        bash.env("CLIENTS", cluster.kubeconfig().with_file_name("pki/clients"));
        bash
    }

    pub async fn with_servers() -> Self {
        let pki = Self::new();
        pki.shell("servers").succeeds().await;
        pki
    }

    /// For a server on this machine, signed by `root.crt`.
    pub fn local_server(&self) -> Arc<ServerConfig> {
        let certificate = CertificateDer::from_pem_file(self.path("local.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.path("local.key")).unwrap();
        #[allow(deprecated, reason = "ring is the provider that is compiled in")]
        let builder = ServerConfig::builder();
        Arc::new(builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap())
    }
}
