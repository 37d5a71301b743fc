//! Passwords, ACL users and TLS.

use std::fs;

use dlock::backend::Owner;
use tempfile::TempDir;

use super::direct::{Direct, MINUTE};
use crate::support::{Run, Server, free_port, repository, tool};

#[tokio::test]
async fn a_password_is_taken_as_typed_or_percent_encoded() {
    let server = Server::redis_with("requirepass s3cret").await;
    let at = |login: &str| Direct::at(&format!("redis://{login}{}", server.address()));
    server.run::<()>(&["ACL", "SETUSER", "default", ">s3cret/@:#?+ %"]).await;
    for login in [":s3cret@", "default:s3cret@", ":s3cret/@:#?+ %@", ":s3cret%2F%40%3A%23%3F%2B%20%25@"] {
        at(login).works_on(&server).await;
    }
    at("").fails_with("refused the login").await;
    at(":not-s3cret@").fails_with("refused the login").await;
}

/// Makes the manual's ACL user, with `more` rights.
pub async fn add_user(server: &Server, more: &str) {
    let manual = fs::read_to_string(repository("docs/backends.md")).unwrap();
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER dlock ")).unwrap();
    let rule = format!("{} {more}", rule.replace("PASSWORD", "s3cret"));
    server.run::<()>(&rule.split_whitespace().collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn an_acl_user_needs_only_the_rights_in_the_manual() {
    let server = Server::redis_with("requirepass admin").await;
    add_user(&server, "").await;
    let backend = Direct::at(&format!("redis://dlock:s3cret@{}", server.address()));
    backend.fails_with("NOPERM").await;

    server.run::<()>(&["ACL", "SETUSER", "dlock", "~probe"]).await;
    backend.works_on(&server).await;
    server.run::<()>(&["ACL", "SETUSER", "dlock", "-set"]).await;
    backend.fails_with("NOPERM").await;
}

#[tokio::test]
async fn a_rotated_secret_needs_no_restart() {
    let server = Server::redis_with("requirepass admin").await;
    let folder = TempDir::new().unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let store = |password: &str| {
        write("password", format!("{password}\n"));
        write("url", format!("\u{feff}redis://dlock:{password}@{}\r\n", server.address()));
    };
    store("s3cret-1");
    let backends = [
        Direct::with(&folder, "urlFile: url"),
        Direct::with(&folder, &format!("url: 'redis://dlock@{}', passwordFile: password", server.address())),
    ];
    for password in ["s3cret-1", "s3cret-2"] {
        server.run::<()>(&["ACL", "SETUSER", "dlock", "reset", "on", "~*", "+@all", &format!(">{password}")]).await;
        server.run::<()>(&["CLIENT", "KILL", "USER", "dlock"]).await;
        store(password);
        for backend in &backends {
            backend.works_on(&server).await;
        }
    }
}

#[tokio::test]
async fn the_url_picks_the_database() {
    let server = Server::redis().await;
    add_user(&server, "~k +select").await;
    Direct::at(&format!("redis://dlock:s3cret@{}/3", server.address())).take("k", "ours", 10 * MINUTE).await;
    assert!(server.run::<String>(&["INFO", "keyspace"]).await.contains("db3:keys=1"));
}

/// A private CA as `ca.crt`, a certificate of it for 127.0.0.1 as `tls.crt` and `tls.key`, and `other.crt`.
async fn certificates() -> TempDir {
    let folder = TempDir::new().unwrap();
    let script = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -nodes -days 2'
        $new -subj /CN=ca -keyout ca.key -out ca.crt
        $new -subj /CN=other -keyout other.key -out other.crt
        $new -subj /CN=redis -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    tool("sh").args(["-ec", script]).current_dir(&folder).succeeds().await;
    folder
}

/// Lines for Redis that add a TLS port. By default it asks clients for a certificate.
fn tls_config(folder: &TempDir, port: u16) -> String {
    let folder = folder.path().display();
    format!(
        "tls-port {port}\ntls-cert-file {folder}/tls.crt\ntls-key-file {folder}/tls.key\ntls-ca-cert-file {folder}/ca.crt"
    )
}

const MUTUAL_TLS: &str = "caFile: ca.crt, certFile: tls.crt, keyFile: tls.key";

#[tokio::test]
async fn tls_checks_the_server_and_can_prove_the_client() {
    let (folder, port) = (certificates().await, free_port());
    let server = Server::redis_with(&tls_config(&folder, port)).await;
    let with = |files: &str| Direct::with(&folder, &format!("url: 'rediss://127.0.0.1:{port}', {files}"));
    with(MUTUAL_TLS).works_on(&server).await;
    with("").fails_with("certificate is not trusted").await;
    with("caFile: other.crt").fails_with("certificate is not trusted").await;
    with("caFile: ca.crt").fails_with("certFile").await;
    Direct::with(&folder, &format!("url: 'rediss://localhost:{port}', {MUTUAL_TLS}"))
        .fails_with("names the host")
        .await;
    Direct::at(&format!("redis://127.0.0.1:{port}")).fails_with("rediss").await;

    server.run::<()>(&["CONFIG", "SET", "tls-auth-clients", "no"]).await;
    with("caFile: ca.crt").works_on(&server).await;
}

#[tokio::test]
async fn sentinel_works_with_tls_an_acl_user_and_a_password_of_its_own() {
    let (folder, port, sentinel_port) = (certificates().await, free_port(), free_port());
    let primary = Server::redis_with(&format!("requirepass s3cret\n{}", tls_config(&folder, port))).await;
    add_user(&primary, "~probe +role").await;
    let config = format!(
        "requirepass s3cret-too\nsentinel auth-pass main s3cret\ntls-replication yes\n{}",
        tls_config(&folder, sentinel_port)
    );
    let _sentinel = Server::sentinel(port, &config).await;
    fs::write(folder.path().join("sentinel"), "s3cret-too").unwrap();
    let fields = format!("url: 'rediss+sentinel://dlock:s3cret@127.0.0.1:{sentinel_port}/main', {MUTUAL_TLS}");
    Direct::with(&folder, &format!("{fields}, sentinelPasswordFile: sentinel")).works_on(&primary).await;
    Direct::with(&folder, &fields).fails_with("refused the login").await;
}

#[tokio::test]
async fn a_cluster_works_with_tls_and_an_acl_user() {
    let (folder, port) = (certificates().await, free_port());
    let config = format!(
        "requirepass s3cret\ncluster-enabled yes\ncluster-port {}\ntls-cluster yes\n{}",
        free_port(),
        tls_config(&folder, port)
    );
    let node = Server::redis_with(&config).await;
    add_user(&node, "~k +cluster|slots +asking +ping").await;
    node.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
    let with = |password: &str| {
        Direct::with(&folder, &format!("url: 'rediss+cluster://dlock:{password}@127.0.0.1:{port}', {MUTUAL_TLS}"))
    };
    assert_eq!(with("s3cret").take("k", "ours", 10 * MINUTE).await, Owner::Us);
    assert_eq!(node.get("k").await.as_deref(), Some("ours"));
    with("not-s3cret").fails_with("refused the login").await;
}
