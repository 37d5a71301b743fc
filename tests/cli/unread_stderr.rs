//! A stderr that takes nothing stops nothing.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt};

use dlock::api::ClaimPhase;

use super::{
    pty::Shell,
    stage::{Stage, UNTIL_GATE, ends, in_order, sh},
};
use crate::support::{Cluster, Namespace, Run, eventually, free_port};

/// Makes `full`, a pipe with no room, whose reader lasts as long as the result.
async fn full_pipe(ns: &Namespace) -> File {
    sh(ns, "mkfifo full").succeeds().await;
    let mut pipe = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(ns.path("full")).unwrap();
    while pipe.write(b".").is_ok() {}
    pipe
}

/// Waits until the claim of `holder` has been renewed for longer than a short wait goes unannounced.
async fn renews(stage: &Stage, holder: &str) {
    eventually("it renews", async || {
        let claims = stage.claims().await;
        claims.iter().any(|it| it.spec.holder.as_deref() == Some(holder) && it.metadata.generation > Some(1))
    })
    .await;
}

#[tokio::test]
async fn run_waits_renews_supervises_and_exits() {
    let stage = Stage::new().await;
    let _pipe = full_pipe(&stage).await;
    let first = stage.ok("acquire db --ttl 1h").await;
    ends(stage.start("run db --no-wait -- true 2>full"), 75, "").await;
    let run = stage.start(&format!("run db --ttl 10s --holder bob -- {UNTIL_GATE} 2>full"));
    renews(&stage, "bob").await;
    stage.ok(&format!("release {first}")).await;
    run.wait_for_log("started").await;
    stage.until_claim("it holds", |status| status.phase == Some(ClaimPhase::Held)).await;
    stage.ok("break db --reason test").await;
    ends(run, 76, "").await;
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn so_it_does_on_a_terminal_whose_output_is_suspended() {
    const CTRL_S: &str = "\x13";
    const CTRL_Q: &str = "\x11";
    let stage = Stage::new().await;
    let first = stage.ok("acquire db --ttl 1h").await;
    let mut shell = Shell::open(&stage).await;
    shell.enter("dlock run db --ttl 10s --holder bob -- touch ran").await;
    shell.expect("waiting for db").await;
    shell.press(CTRL_S);
    renews(&stage, "bob").await;
    stage.ok(&format!("release {first}")).await;
    eventually("it has run and released", async || stage.path("ran").exists() && stage.claims().await.is_empty()).await;
    shell.press(CTRL_Q);
    shell.ends_with(0).await;
}

#[tokio::test]
async fn a_pipe_that_is_read_gets_each_line_in_its_place() {
    let stage = Stage::new().await;
    let all = sh(&stage, "dlock run db -- no-such-command 2>&1 | cat").succeeds().await;
    in_order(&all, &["there was no lock", "command not found"]);
}

#[tokio::test]
async fn the_operator_grants_though_nobody_reads_its_log() {
    let ns = Cluster::shared().namespace().await;
    let _pipe = full_pipe(&ns).await;
    let flags =
        format!("--watch-namespace {} --leader-election=false --metrics-addr 127.0.0.1:{}", ns.name, free_port());
    let mut operator = sh(&ns, &format!("exec dlock operator {flags} 2>full")).start();
    eventually("it grants", async || sh(&ns, "dlock run db -- true").finishes().await.code == Some(0)).await;
    assert_eq!(operator.terminate().await.code, Some(0));
}
