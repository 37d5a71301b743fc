//! Refreshed OIDC tokens are shared by way of the kubeconfig.

use std::{fs, os::unix::fs::PermissionsExt};

use futures::future::join_all;
use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Run, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn dlock_and_kubectl_share_refresh_tokens_that_work_once() {
    let Site { cluster, pki, issuer } = Site::start().await;
    let ns = cluster.namespace().await;
    let _operator = ns.operator().await;
    ns.kubectl(&["create", "rolebinding", "carol", "--clusterrole=cluster-admin", "--user=carol"]).succeeds().await;
    let mut settings: Value = serde_json::from_slice(&fs::read(ns.kubeconfig()).unwrap()).unwrap();
    let mut log_in = |refresh_token: &str| {
        let config = json!({
            "idp-issuer-url": issuer.url, "idp-certificate-authority": pki.path("root.crt"), "client-id": "public",
            "refresh-token": refresh_token,
        });
        // Texts that a careless rewrite would turn into other things.
        let tricky = json!([
            "no",
            "y",
            "off",
            "0123",
            "1e3",
            "1_000",
            "0x1f",
            "1:30",
            "null",
            "~",
            "",
            "a: b",
            "2026-01-01",
            "a\n"
        ]);
        let other = json!({"name": "other", "user": {"exec": {"command": "login", "args": tricky}}});
        settings["users"] =
            json!([{"name": "admin", "user": {"auth-provider": {"name": "oidc", "config": config}}}, other]);
        let file = ns.file("oidc", &settings.to_string());
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        file
    };
    let file = log_in("carol:3600:first");
    let sh = |script: &str| {
        let mut shell = ns.shell(script);
        shell.env("KUBECONFIG", &file).current_dir(ns.path(""));
        shell
    };
    let view =
        "kubectl config view --raw -o json | jq 'del(.users[0].user[][\"config\"][\"id-token\", \"refresh-token\"])'";
    let before = sh(view).succeeds().await;

    join_all((0..5).map(async |_| sh("dlock run db -- kubectl get dlock").succeeds().await)).await;
    assert_eq!(issuer.refreshes(), 1);
    assert!(fs::read_to_string(&file).unwrap().contains("carol:3600:first+"));
    assert_eq!(sh(view).succeeds().await, before);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    // kubectl refreshes each time, since these id-tokens have less than 10 s left.
    log_in("carol:8:second");
    let mut holder =
        sh("exec dlock run db --ttl 15s -- sh -c 'echo started; until [ -e gate ]; do sleep 0.1; done'").start();
    holder.wait_for_log("started").await;
    let refreshes = issuer.refreshes();
    eventually("dlock has refreshed during the hold", async || issuer.refreshes() > refreshes).await;
    let saved = format!("carol:8:second{}", "+".repeat(issuer.refreshes() - 1));
    eventually("and has saved the token", async || fs::read_to_string(&file).unwrap().contains(&saved)).await;
    sh("kubectl get --raw /version").succeeds().await;
    let refreshes = issuer.refreshes();
    eventually("dlock goes on from kubectl's token", async || issuer.refreshes() > refreshes).await;
    ns.file("gate", "");
    assert_eq!(holder.wait().await.code, Some(0));
}
