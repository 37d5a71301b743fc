//! A cluster that trusts an OIDC issuer, and has server certificates of many kinds.

use std::sync::Arc;

use super::{issuer::Issuer, pki::Pki};
use crate::support::{Cluster, Run, eventually};

pub struct Site {
    pub cluster: Cluster,
    pub pki: Pki,
    pub issuer: Arc<Issuer>,
}

impl Site {
    pub async fn start() -> Self {
        let pki = Pki::with_servers().await;
        let issuer = Issuer::start(&pki).await;
        let path = |name: &str| pki.path(name).display().to_string();
        let names = ["api", "p521", "ed25519", "expired", "self"].map(|name| (path(name), name));
        let mut flags = Vec::from(
            names.map(|(path, name)| format!("--tls-sni-cert-key={path}.test.crt,{path}.test.key:{name}.test")),
        );
        flags.extend([
            format!("--oidc-issuer-url={}", issuer.url),
            format!("--oidc-ca-file={}", path("root.crt")),
            "--oidc-client-id=cluster".to_owned(),
            "--oidc-username-prefix=-".to_owned(),
        ]);
        let cluster = Cluster::with_flags(&flags).await;
        cluster.script("crds").succeeds().await;
        let alice = cluster.existing_namespace("default").with_token(&issuer.id_token("alice", 600));
        let is_known = async || alice.kubectl(&["auth", "whoami"]).finishes().await.status.success();
        eventually("the API server knows the issuer", is_known).await;
        Self { cluster, pki, issuer }
    }
}
