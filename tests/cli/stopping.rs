//! A command is stopped from the top down, and nobody gets a signal twice for one request.

use std::time::Duration;

use rustix::process::Signal;

use super::stage::{Stage, ends, sh};
use crate::support::{Process, Run, eventually, throughout};

/// `perl tree a b` is a process `a` with a child `b`, and is no shell. Each notes its signals in the file of its
/// name, and ends when `NAME.end` exists.
const TREE: &str = r#"$| = 1;
    $SIG{$_} = sub { open my $file, '>>', $name; print $file "$_[0] " } for qw(HUP INT QUIT TERM);
    do { $name = shift } while @ARGV && !fork;
    print "started\n" unless @ARGV;
    select undef, undef, undef, 0.02 until -e "$name.end" || !-e 'tree';"#;
const BOTH: &str = "perl tree parent child";
/// Long enough for a signal that was sent with another to have been noted.
const MOMENT: Duration = Duration::from_millis(200);

async fn setting() -> Stage {
    let stage = Stage::new().await;
    stage.file("tree", TREE);
    stage
}

/// Waits until the parent and the child have had just these signals, and checks that no more follow.
async fn have_had(stage: &Stage, signals: [&str; 2]) {
    let matches = async || ["parent", "child"].map(|name| stage.read(name).trim().to_owned()) == signals;
    eventually(&format!("they have had {signals:?}"), matches).await;
    throughout(&format!("they have had {signals:?}"), MOMENT, matches).await;
}

/// Lets both end, and clears their files for the next run.
async fn finish(stage: &Stage, holder: Process, code: i32) {
    stage.file("parent.end", "");
    stage.file("child.end", "");
    ends(holder, code, "").await;
    sh(stage, "rm -f parent child *.end").succeeds().await;
}

/// Starts `dlock break`, which waits for the holder's end.
async fn revoke(stage: &Stage, holder: &Process) -> Process {
    let breaking = stage.start("break db --reason test");
    holder.wait_for_log("stopping the command").await;
    breaking
}

#[tokio::test]
async fn a_child_gets_each_signal_once_its_parent_has_ended() {
    let stage = setting().await;
    for (name, signal) in [("HUP", Signal::HUP), ("INT", Signal::INT), ("QUIT", Signal::QUIT), ("TERM", Signal::TERM)] {
        let holder = stage.running(&format!("db -- {BOTH}")).await;
        holder.signal(signal);
        have_had(&stage, [name, ""]).await;
        stage.file("parent.end", "");
        eventually("the child has it", async || stage.read("child").starts_with(name)).await;
        finish(&stage, holder, 0).await;
    }
}

#[tokio::test]
async fn a_second_signal_starts_from_the_top_again() {
    let stage = setting().await;
    let holder = stage.running(&format!("db -- sh -c '{BOTH}; true'")).await;
    for had in ["TERM", "TERM TERM"] {
        holder.signal(Signal::TERM);
        have_had(&stage, [had, ""]).await;
    }
    finish(&stage, holder, 143).await;
}

#[tokio::test]
async fn shells_pass_a_signal_to_their_children_and_no_further() {
    let stage = setting().await;
    // The trap keeps each shell alive, so its child is no orphan.
    stage.file("deploy", &format!("#!/usr/bin/env bash\ntrap : TERM; ({BOTH}; true) & wait; wait"));
    stage.file("busy", &format!("trap : TERM; {BOTH}; true"));
    sh(&stage, "chmod +x deploy").succeeds().await;
    for command in ["sh -c 'trap : TERM; ./deploy; true'", "busybox sh busy", "dlock run db -- sh busy"] {
        let holder = stage.running(&format!("db -- {command}")).await;
        holder.signal(Signal::TERM);
        have_had(&stage, ["TERM", ""]).await;
        finish(&stage, holder, 0).await;
    }
}

#[tokio::test]
async fn a_program_that_outlives_its_shell_cleans_up_under_the_lock_with_its_output() {
    let stage = setting().await;
    let holder = stage.running(&format!("db --grace 0s -- sh -c '({BOTH}; true) | tee log'")).await;
    holder.signal(Signal::TERM);
    have_had(&stage, ["TERM", ""]).await;
    // What a command merely leaves running would be killed after 1 s.
    throughout("the lock is held", Duration::from_millis(1300), async || stage.claims().await.len() == 1).await;
    finish(&stage, holder, 143).await;

    stage.file(
        "job",
        "sh -c 'trap \"sleep 0.2; echo saved; exit\" TERM; echo started; while :; do sleep 0.1; done' | tee log",
    );
    assert_eq!(stage.running("db -- sh job").await.terminate().await.stdout, "started\nsaved\n");
}

#[tokio::test]
async fn what_ignores_the_signal_is_a_leftover() {
    let stage = setting().await;
    let job = "(trap \"\" TERM; echo started; exec sleep 999) & wait";
    let holder = stage.running(&format!("db --grace 0s -- sh -c '{job}'")).await;
    holder.signal(Signal::TERM);
    ends(holder, 143, "left processes running").await;
}

#[tokio::test]
async fn a_leftover_that_handles_sigint_is_not_hurried_by_sigterm() {
    let stage = setting().await;
    let holder = stage.running(&format!("db --grace 1h -- {BOTH}")).await;
    holder.signal(Signal::INT);
    have_had(&stage, ["INT", ""]).await;
    stage.file("parent.end", "");
    have_had(&stage, ["INT", "INT"]).await;
    throughout("it is left alone", Duration::from_millis(1200), async || stage.read("child") == "INT ").await;
    finish(&stage, holder, 0).await;
}

#[tokio::test]
async fn the_clean_up_of_a_trap_is_left_alone_and_an_orphan_is_not() {
    let stage = setting().await;
    let clean_up = "(sleep 0.2 && echo orphan done &); sleep 0.3 && echo child done; exit 5";
    stage.file("job", &format!("trap '{clean_up}' TERM; sleep 999 & (perl tree parent &); wait"));
    for is_revoked in [false, true] {
        let holder = stage.running("db --ttl 10h --grace 1h -- sh job").await;
        let kill = format!("kill {}", holder.pid().as_raw_pid());
        let _asking = sh(&stage, if is_revoked { "exec dlock break db --reason test" } else { &kill }).start();
        holder.wait_for_log("orphan done").await;
        holder.wait_for_log("child done").await;
        have_had(&stage, ["TERM", ""]).await;
        finish(&stage, holder, if is_revoked { 76 } else { 5 }).await;
    }
}

#[tokio::test]
async fn what_a_trap_leaves_running_does_not_wait_for_half_the_grace() {
    let stage = setting().await;
    stage.file("job", "trap 'sleep 999 & exit' TERM; echo started; while :; do sleep 0.1; done");
    let holder = stage.running("db --ttl 10h --grace 1h -- sh job").await;
    stage.ok("break db --reason test").await;
    ends(holder, 76, "lost the lock db").await;
}

#[tokio::test]
async fn after_a_loss_the_rest_get_sigterm_halfway_and_nobody_gets_it_twice() {
    let wrappers = ["", "sh job", "dlock run db --grace 4s --", "dlock run other --", "sh -c 'exec make -s'"];
    let stopped = wrappers.map(async |wrapper| {
        let stage = setting().await;
        stage.file("job", "\"$@\"; true");
        stage.file("Makefile", &format!("all:\n\t{BOTH}"));
        let holder = stage.running(&format!("db --ttl 1h --grace 4s -- {wrapper} {BOTH}")).await;
        let _breaking = revoke(&stage, &holder).await;
        ends(holder, 76, "lost the lock db").await;
        assert_eq!([stage.read("parent"), stage.read("child")], ["TERM "; 2], "{wrapper}");
        let [parent, child] = ["parent", "child"].map(|name| stage.path(name).metadata().unwrap().modified().unwrap());
        assert!(child > parent + Duration::from_millis(500), "{wrapper}");
    });
    futures::future::join_all(stopped).await;
}

#[tokio::test]
async fn a_loss_and_the_first_sigterm_are_one_request() {
    let stage = setting().await;
    for is_lost_first in [false, true] {
        let holder = stage.running(&format!("db --ttl 10h --grace 1h -- {BOTH}")).await;
        if !is_lost_first {
            holder.signal(Signal::TERM);
            have_had(&stage, ["TERM", ""]).await;
        }
        let _breaking = revoke(&stage, &holder).await;
        if is_lost_first {
            holder.signal(Signal::TERM);
        }
        have_had(&stage, ["TERM", ""]).await;
        holder.signal(Signal::TERM);
        have_had(&stage, ["TERM TERM", ""]).await;
        finish(&stage, holder, 76).await;
    }
}

#[tokio::test]
async fn what_timeout_or_make_has_signalled_gets_no_second_signal() {
    let stage = setting().await;
    stage.file("Makefile", &format!("all:\n\t{BOTH}; true"));
    for (command, child, code) in [
        (format!("timeout 1h sh -c '{BOTH}; true'"), "TERM", 143),
        (format!("timeout --foreground 1h {BOTH}"), "", 0),
        ("make -s".to_owned(), "", 143),
    ] {
        let holder = stage.running(&format!("db -- {command}")).await;
        holder.signal(Signal::TERM);
        have_had(&stage, ["TERM", child]).await;
        finish(&stage, holder, code).await;
    }
}

#[tokio::test]
async fn make_counts_as_a_shell_for_a_signal_that_it_does_not_pass_on() {
    let stage = setting().await;
    stage.file("Makefile", &format!("all:\n\t{BOTH}"));
    let holder = stage.running("db -- make -s").await;
    holder.signal(Signal::HUP);
    have_had(&stage, ["HUP", ""]).await;
    finish(&stage, holder, 129).await;
}

#[tokio::test]
async fn signal_group_reaches_all_at_once() {
    let stage = setting().await;
    let holder = stage.running(&format!("db --ttl 10h --grace 1h --signal-group -- {BOTH}")).await;
    holder.signal(Signal::HUP);
    have_had(&stage, ["HUP"; 2]).await;
    let _breaking = revoke(&stage, &holder).await;
    have_had(&stage, ["HUP TERM"; 2]).await;
    finish(&stage, holder, 76).await;
}

#[tokio::test]
async fn as_process_one_it_keeps_the_order_if_it_has_a_proc_of_its_own() {
    let stage = setting().await;
    for (proc, child) in [("--mount-proc", ""), ("", "TERM")] {
        let job = format!("(until [ -e parent.go ]; do sleep 0.05; done; kill 1) & exec {BOTH}");
        let holder =
            sh(&stage, &format!("exec unshare -Urpf --kill-child {proc} dlock run db -- sh -c '{job}'")).start();
        holder.wait_for_log("started").await;
        stage.file("parent.go", "");
        have_had(&stage, ["TERM", child]).await;
        std::fs::remove_file(stage.path("parent.go")).unwrap();
        finish(&stage, holder, 0).await;
    }
}
