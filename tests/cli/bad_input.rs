//! Each mistake gets its own short message and exit code.

use super::stage::{dlock, ends, sh};
use crate::support::{Cluster, Namespace, Run, free_port};

const VERBS: [&str; 6] =
    ["run db -- touch ran", "acquire db --ttl 1m", "renew a", "release a", "status", "break db --reason test"];

async fn every_verb_fails(namespace: &Namespace, flags: &str, code: i32, said: &str) {
    for process in VERBS.map(|verb| dlock(namespace, &format!("{flags} {verb}"))) {
        let finished = ends(process, code, said).await;
        assert_eq!((finished.stderr.lines().count(), finished.stdout.as_str()), (1, ""), "{}", finished.stderr);
    }
    assert!(!namespace.path("ran").exists());
}

#[tokio::test]
async fn a_mistyped_argument_is_a_usage_error() {
    let namespace = Cluster::shared().existing_namespace("default");
    for (arguments, said) in [
        ("run db --ttl 30 -- true", "such as 30s"),
        ("run db --ttl 1day -- true", "or 2d"),
        ("run db --ttl 31d -- true", "which is 30d"),
        ("run db --wait '30 s' -- true", "no space"),
        ("run db --wait -5s -- true", "not a duration"),
        ("run db --ttl 100ms -- true", "at least 1s"),
        ("run db --min-hold 9999h -- true", "at most 720h"),
        ("run db --wait 1s --no-wait -- true", "cannot be used with"),
        ("run db --permits 0 -- true", "1..=1000"),
        ("run db --busy-exit-code 256 -- true", "0..=255"),
        ("run db --holder $(printf %0254d 0) -- true", "at most 253"),
        ("run db ./migrate", "-- <COMMAND>"),
        ("run '' -- true", "the lock name is empty"),
        (r"run $'db\r' -- true", "control character"),
        ("run $(printf %0513d 0) -- true", "at most 512"),
        ("acquire db", "--ttl"),
        ("acquire db --ttl 1m --name My_Job", "lower-case"),
        ("release ''", "is not a claim"),
        ("renew ../x", "lower-case"),
        ("status -n ../kube-system", "lower-case"),
        ("status --context nowhere", "no context \"nowhere\""),
        ("break db", "--reason"),
        ("break db --reason ' '", "a few words"),
        ("run db -n no-such-namespace -- true", "does not exist"),
    ] {
        ends(dlock(&namespace, arguments), 2, said).await;
    }
}

#[tokio::test]
async fn another_tools_word_is_answered_with_dlocks() {
    let namespace = Cluster::shared().existing_namespace("default");
    for (arguments, tip) in [
        ("list", "`dlock status`"),
        ("-n shop ls", "`dlock status`"),
        ("unlock db", "`dlock release CLAIM`"),
        ("lock db", "`dlock acquire LOCK`"),
        ("version", "`dlock --version`"),
        ("nightly -- ./report", "`dlock run LOCK -- COMMAND`"),
        ("stauts", "'status'"),
        ("run db --timeout 5s -- true", "'--wait <DURATION>'"),
        ("acquire db --ttl 1m --timeout=5s", "'--wait <DURATION>'"),
        ("run db --nonblock -- true", "'--no-wait'"),
        ("run db --reason x -- true", "'--note <TEXT>'"),
        ("run db --no-wiat -- true", "'--no-wait'"),
        ("run db ls -l", "go after --"),
        ("run db ./migrate", "go after --"),
        ("run -n db -- true", "--no-wait"),
        ("break db --force", "'--now'"),
        ("release db --force", "`dlock break LOCK"),
        ("release db --now", "a flag of `dlock break`"),
        ("--ttl 1m run db -- true", "goes after the subcommand"),
        ("status --json", "'--output <FORMAT>'"),
    ] {
        let said = ends(dlock(&namespace, arguments), 2, "").await.stderr;
        let tips: Vec<_> = said.lines().filter(|line| line.contains("tip:")).collect();
        assert!(tips.len() == 1 && tips[0].contains(tip), "{arguments}: {said}");
    }
}

#[tokio::test]
async fn no_kubeconfig() {
    let namespace = Cluster::shared().existing_namespace("default");
    every_verb_fails(&namespace, "--kubeconfig missing", 69, "cannot read missing").await;
    namespace.file("broken", "users:\n- name: a\n  user: {token: hunter2\n");
    let broken = ends(dlock(&namespace, "status --kubeconfig broken"), 69, "not valid").await;
    assert!(!broken.stderr.contains("hunter2"));
    let bare = sh(&namespace, "env -u KUBECONFIG -u KUBERNETES_SERVICE_HOST HOME=$PWD dlock status").start();
    ends(bare, 69, "this is not a Pod").await;
}

#[tokio::test]
async fn no_cluster() {
    let namespace = Cluster::shared().existing_namespace("default");
    every_verb_fails(&namespace.with_server(&format!("https://127.0.0.1:{}", free_port())), "", 69, "cannot reach")
        .await;
    let proxy = namespace.proxy().await;
    proxy.blackhole();
    every_verb_fails(&namespace.through(&proxy), "", 69, "no answer in time").await;
}

#[tokio::test]
async fn no_crds() {
    every_verb_fails(&Cluster::without_crds().await.existing_namespace("default"), "", 69, "helm install").await;
}

#[tokio::test]
async fn no_operator() {
    let namespace = Cluster::shared().namespace().await;
    let verbs = ["run db -- true", "run db --no-wait --busy-exit-code 0 -- true", "acquire db --ttl 1m --wait 1s"];
    for process in verbs.map(|verb| dlock(&namespace, verb)) {
        ends(process, 69, "no dlock operator").await;
    }
}

#[tokio::test]
async fn no_rights() {
    let namespace = Cluster::shared().namespace().await;
    every_verb_fails(&namespace.as_service_account("nobody").await, "", 77, "dlock-user").await;
    every_verb_fails(&namespace.with_token("stale"), "", 77, "log in again").await;
}

#[tokio::test]
async fn the_commands_that_need_no_cluster_work_without_one() {
    let namespace = Cluster::shared().existing_namespace("default");
    let offline = async |line: &str| sh(&namespace, line).env("KUBECONFIG", "missing").succeeds().await;
    assert_eq!(offline("dlock --version").await, concat!("dlock ", env!("CARGO_PKG_VERSION")));
    assert_eq!(offline("dlock name db").await, "db");
    assert_eq!(offline("dlock name order:42").await, dlock::api::names::lock_object_name("order:42"));
    let complete = r#"eval "$(dlock completions bash)"; COMP_WORDS=(dlock run --no-w) COMP_CWORD=2
        _dlock dlock --no-w run; echo "${COMPREPLY[@]}""#;
    assert_eq!(offline(complete).await, "--no-wait");
    namespace.file("file", "");
    ends(dlock(&namespace, "install file"), 1, "writable directory").await;
}
