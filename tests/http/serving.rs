//! Health, TLS, starting and stopping.

use std::{fs, path::PathBuf};

use super::*;

/// A self-signed certificate for 127.0.0.1 and its key. The DER form is beside it.
async fn certificate(ns: &Namespace, name: &str) -> (PathBuf, PathBuf) {
    let base = ns.path(name).display().to_string();
    let script = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} \
           -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -out {base}.crt -keyout {base}.key
         openssl x509 -in {base}.crt -outform der -out {base}.der"
    );
    ns.shell(&script).succeeds().await;
    (format!("{base}.crt").into(), format!("{base}.key").into())
}

#[tokio::test]
async fn health_and_the_document_need_no_token_and_readiness_follows_the_api_server() {
    let ns = Cluster::shared().existing_namespace("default");
    let relay = ns.proxy().await;
    let gateway = Gateway::start(&ns.through(&relay), &[]).await;
    let anyone = gateway.anonymous();
    anyone.call("GET", "/readyz", "").await.is(200);
    let document = anyone.call("GET", "/openapi.json", "").await.is(200);
    assert_eq!(document["paths"].as_object().unwrap().len(), 10);

    relay.refuse();
    anyone.call("GET", "/readyz", "").await.is_problem(503, "cannot reach");
    anyone.call("GET", "/healthz", "").await.is(200);
}

#[tokio::test]
async fn a_new_certificate_is_served_and_a_broken_one_is_not() {
    let ns = Cluster::shared().existing_namespace("default");
    let ((cert, key), (new_cert, new_key)) = (certificate(&ns, "old").await, certificate(&ns, "new").await);
    let gateway =
        Gateway::start(&ns, &["--tls-cert", cert.to_str().unwrap(), "--tls-key", key.to_str().unwrap()]).await;
    let is_trusted_by = async |root: &str| {
        let mut config = kube::Config::new(format!("https://127.0.0.1:{}", gateway.port).parse().unwrap());
        config.root_cert = Some(vec![fs::read(ns.path(root)).unwrap()]);
        gateway.reached_by(config).try_call("GET", "/healthz", "").await.is_ok()
    };
    assert!(is_trusted_by("old.der").await && !is_trusted_by("new.der").await);

    fs::rename(new_cert, &cert).unwrap();
    gateway.process.wait_for_log("keeping the old certificate").await;
    assert!(is_trusted_by("old.der").await);
    fs::rename(new_key, &key).unwrap();
    eventually("the new certificate is served", async || is_trusted_by("new.der").await).await;
}

#[tokio::test]
async fn a_bad_start_says_why() {
    let ns = Cluster::shared().existing_namespace("default");
    let running = Gateway::start(&ns, &[]).await;
    let (taken, junk) = (format!("127.0.0.1:{}", running.port), ns.file("junk.pem", "junk"));
    let (junk, missing) = (junk.to_str().unwrap(), ns.path("missing.pem"));
    for (flags, text) in [
        (&["--listen", &taken][..], "cannot listen on"),
        (&["--listen", "8080"], "such as 127.0.0.1:8080"),
        (&["--tls-cert", junk], "--tls-key"),
        (&["--tls-cert", junk, "--tls-key", junk], "must be a PEM certificate"),
        (&["--tls-cert", junk, "--tls-key", missing.to_str().unwrap()], "missing.pem"),
    ] {
        let message = ns.dlock(&["serve"]).args(flags).fails().await;
        assert!(message.contains(text), "{message}");
    }
}

#[tokio::test]
async fn a_stop_empties_the_queue_and_keeps_the_holds() {
    let (mut gateway, _operator, alice) = scene(&[]).await;
    let held = alice.post(db()).await.is(201);
    let waiter = gateway.enqueue(&alice, "bob").await;
    let (stopped, answer) = tokio::join!(gateway.process.terminate(), waiter);
    assert_eq!(stopped.code, Some(0));
    answer.unwrap().is_problem(503, "stopping");
    assert_eq!(gateway.claims().await.len(), 1);

    let other = Gateway::start(&gateway.ns, &[]).await;
    Caller { headers: alice.headers, ..other.anonymous() }.release(&held).await.is(204);
}
