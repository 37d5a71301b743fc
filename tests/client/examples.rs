//! The programs in examples/.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::Signal;

use super::*;
use crate::support::Run;

fn example(scene: &Scene, name: &str, argument: impl AsRef<std::ffi::OsStr>) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_dlock")).with_file_name("examples").join(name);
    assert!(program.exists(), "{name} is not built: run `cargo build --examples`");
    let mut command = scene.ns.command(program);
    command.arg(argument);
    command
}

#[tokio::test]
async fn leadership_passes_on_after_a_stop_and_after_a_stall() {
    let scene = Scene::new().await;
    let mut alice = example(&scene, "leader_election", "alice").start();
    alice.wait_for_log("alice leads").await;
    let bob = example(&scene, "leader_election", "bob").start();
    scene.claim_in(ClaimPhase::Waiting, "bob").await;
    assert!(!bob.stdout().contains("leads"));
    alice.signal(Signal::INT);
    assert_eq!(alice.wait().await.code, Some(0));
    bob.wait_for_log("bob leads").await;

    bob.pause();
    let carol = example(&scene, "leader_election", "carol").start();
    carol.wait_for_log("carol leads").await;
    let before = bob.stdout().len();
    bob.resume();
    scene.claim_in(ClaimPhase::Waiting, "bob").await;
    assert!(bob.stdout()[before..].starts_with("bob steps down"), "{}", bob.stdout());
}

#[tokio::test]
async fn a_fenced_file_refuses_a_stalled_holder() {
    let scene = Scene::new().await;
    let file = scene.ns.path("report");
    let mut stalled = example(&scene, "fenced_write", &file).stdin(Stdio::piped()).start();
    stalled.wait_for_log("holding").await;
    stalled.pause();
    example(&scene, "fenced_write", &file).input("new").succeeds().await;
    stalled.child.stdin.take().unwrap().write_all(b"old").unwrap();
    stalled.resume();
    let finished = stalled.wait().await;
    assert!(finished.code == Some(1) && finished.stderr.contains("is stale"), "{finished:?}");
    assert_eq!(fs::read_to_string(file).unwrap(), "new");
}
