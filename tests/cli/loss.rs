//! Whatever happens to a holder, its command is dead before a rival's starts.

use rustix::process::Signal;

use super::stage::{Stage, UNTIL_GATE, dlock, ends, sh};
use crate::support::{Namespace, Process, Run, eventually};

/// A shell that notes SIGTERM and carries on, and a child that ignores it.
const STUBBORN: &str = "trap '' TERM; sleep 999 & echo $! $$ >> pids
    trap 'touch asked' TERM; echo started; while :; do wait; done";
/// Fails if any of them lives.
const RIVAL: &str = "db -- sh -c 'test -s pids && for pid in $(cat pids); do ! kill -0 $pid || exit 1; done'";

/// A holder that runs `wrapper` around a stubborn shell, and its waiting rival.
async fn contest(stage: &Stage, route: &Namespace, flags: &str, wrapper: &str) -> (Process, Process) {
    stage.file("stubborn", STUBBORN);
    let holder = dlock(route, &format!("run db {flags} -- {wrapper} sh stubborn"));
    holder.wait_for_log("started").await;
    (holder, stage.queued(RIVAL).await)
}

#[tokio::test]
async fn after_break() {
    let stage = Stage::new().await;
    let (holder, rival) = contest(&stage, &stage, "--ttl 1h --grace 2s --holder alice", "").await;
    assert_eq!(stage.ok("break db --reason 'wrong version'").await, "freed db from alice");
    ends(rival, 0, "").await;
    ends(holder, 76, "wrong version").await;
    assert!(stage.path("asked").exists());
}

#[tokio::test]
async fn after_sigkill_of_dlocks_whole_group() {
    let stage = Stage::new().await;
    stage.file("stubborn", STUBBORN);
    let mut command = sh(&stage, "exec dlock run db --ttl 6s -- sh stubborn");
    let holder = std::os::unix::process::CommandExt::process_group(&mut command, 0).start();
    holder.wait_for_log("started").await;
    let rival = stage.queued(RIVAL).await;
    rustix::process::kill_process_group(holder.pid(), Signal::KILL).unwrap();
    ends(rival, 0, "").await;
    assert!(stage.path("asked").exists());
}

#[tokio::test]
async fn after_sigstop_of_dlock() {
    let stage = Stage::new().await;
    let (holder, rival) = contest(&stage, &stage, "--ttl 6s", "").await;
    holder.pause();
    ends(rival, 0, "").await;
    holder.resume();
    ends(holder, 76, "stopping the command").await;
}

#[tokio::test]
async fn after_the_network_goes_silent() {
    let stage = Stage::new().await;
    let proxy = stage.proxy().await;
    let (holder, rival) = contest(&stage, &stage.through(&proxy), "--ttl 6s", "").await;
    proxy.blackhole();
    ends(rival, 0, "").await;
    ends(holder, 76, "stopping the command").await;
}

#[tokio::test]
async fn after_sigstop_of_the_watchdog_and_then_of_dlock() {
    let stage = Stage::new().await;
    let (holder, rival) = contest(&stage, &stage, "--ttl 6s", "sh -c 'kill -STOP $PPID; exec \"$@\"' -").await;
    holder.pause();
    ends(rival, 0, "").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn after_sigstop_of_dlock_and_then_of_the_watchdog() {
    let stage = Stage::new().await;
    let (holder, rival) = contest(&stage, &stage, "--ttl 6s", "sh -c 'echo $PPID > watchdog; exec \"$@\"' -").await;
    holder.pause();
    sh(&stage, "kill -STOP $(cat watchdog)").succeeds().await;
    ends(rival, 0, "").await;
    holder.resume();
    ends(holder, 76, "stopping the command").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn also_in_other_groups_and_sessions() {
    let stage = Stage::new().await;
    let wrapper = "dlock run inner --ttl 1h --grace 1h -- setsid --wait";
    let (holder, rival) = contest(&stage, &stage, "--ttl 6s", wrapper).await;
    holder.pause();
    ends(rival, 0, "").await;
}

#[tokio::test]
async fn the_loss_of_any_one_lock_stops_the_command() {
    let stage = Stage::new().await;
    let (holder, rival) = contest(&stage, &stage, "a z --ttl 1h --grace 0s", "").await;
    stage.ok("break z --reason test").await;
    ends(rival, 0, "").await;
    ends(holder, 76, "lost the lock z").await;
}

#[tokio::test]
async fn break_now_cuts_the_grace_short() {
    let stage = Stage::new().await;
    stage.file("stubborn", STUBBORN);
    let holder = stage.running("db --ttl 10h --grace 1h -- sh stubborn").await;
    stage.ok("break db --now --reason test").await;
    ends(holder, 76, "lost the lock db").await;
}

#[tokio::test]
async fn a_lock_lost_while_waiting_for_the_next_runs_nothing() {
    let stage = Stage::new().await;
    stage.ok("acquire z --ttl 1h").await;
    let waiter = stage.queued("a z -- touch ran").await;
    stage.ok("break a --reason test").await;
    ends(waiter, 76, "lost the lock a").await;
    assert!(!stage.path("ran").exists());
    assert_eq!(stage.claims().await.len(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_kernel_ends_the_command_if_dlock_and_its_watchdog_both_die() {
    let stage = Stage::new().await;
    stage.file("stubborn", &format!("echo $PPID > watchdog; {STUBBORN}"));
    let holder = stage.running("db --ttl 1h -- sh stubborn").await;
    // A stopped dlock can help no more than a dead one.
    holder.pause();
    sh(&stage, "kill -KILL $(cat watchdog)").succeeds().await;
    let runs = |pid: &str| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
    eventually("they are dead", async || !stage.read("pids").split_whitespace().any(runs)).await;
    holder.resume();
    ends(holder, 137, "the watchdog process was killed").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn after_sigkill_of_the_watchdog_also_in_other_groups_and_sessions() {
    let stage = Stage::new().await;
    for wrapper in ["timeout 1h", "setsid --wait"] {
        stage.file("wrap", &format!("echo $PPID > watchdog; {wrapper} \"$@\"; true"));
        let (holder, rival) = contest(&stage, &stage, "--ttl 1h", "sh wrap").await;
        sh(&stage, "kill -KILL $(cat watchdog)").succeeds().await;
        ends(rival, 0, "").await;
        ends(holder, 137, "The hold is abandoned").await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_hold_under_which_nothing_ran_is_released() {
    let stage = Stage::new().await;
    stage.policy("db", "recovery: Manual").await;
    let claim = stage.ok("acquire db --ttl 1h").await;
    let waiter = stage.queued("db -- touch ran").await;
    let pid = waiter.pid().as_raw_pid();
    sh(&stage, &format!("kill -KILL $(grep -ls '^PPid:.{pid}$' /proc/*/status | cut -d / -f 3)")).succeeds().await;
    stage.ok(&format!("release {claim}")).await;
    ends(waiter, 1, "watchdog").await;
    assert!(!stage.path("ran").exists() && stage.claims().await.is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_that_takes_a_session_of_its_own_keeps_the_lock_and_its_exit_code() {
    let stage = Stage::new().await;
    stage.file("work", "mkdir busy || touch overlap; sleep 0.5; rmdir busy; exit 3");
    for run in [(); 3].map(|()| stage.start("run db -- setsid sh work")) {
        ends(run, 3, "").await;
    }
    assert!(!stage.path("overlap").exists());

    let (holder, rival) = contest(&stage, &stage, "--ttl 1h --grace 0s", "setsid").await;
    stage.ok("break db --reason test").await;
    ends(rival, 0, "").await;
    ends(holder, 76, "lost the lock db").await;
}

#[tokio::test]
async fn a_command_that_time_cut_short_is_abandoned_and_a_revoked_one_is_released() {
    let stage = Stage::new().await;
    stage.policy("db", "recovery: Manual").await;
    let revoked = stage.running(&format!("db --ttl 1h -- {UNTIL_GATE}")).await;
    stage.ok("break db --reason test").await;
    ends(revoked, 76, "lost the lock db").await;
    assert!(stage.claims().await.is_empty());

    let holder =
        stage.running("db --ttl 6s -- sh -c 'trap \"touch asked; exit\" TERM; echo started; sleep 999 & wait'").await;
    // So the claim is still Held when dlock goes on.
    stage.operator.pause();
    holder.pause();
    eventually("the command is stopped", async || stage.path("asked").exists()).await;
    holder.resume();
    ends(holder, 76, "stopping the command").await;
    stage.operator.resume();
    stage.status_shows("db", "awaits recovery").await;
    assert!(stage.claims().await[0].spec.abandon.as_ref().unwrap().contains("the command was stopped"));
}

#[tokio::test]
async fn a_command_that_ended_in_time_keeps_its_exit_code() {
    let stage = Stage::new().await;
    let holder = stage.running(&format!("db --ttl 8s -- {UNTIL_GATE}")).await;
    holder.pause();
    stage.open_gate();
    stage.ok("run db -- true").await;
    holder.resume();
    ends(holder, 0, "warning").await;
}

#[tokio::test]
async fn renewals_carry_a_command_past_its_ttl_and_a_lost_answer() {
    let stage = Stage::new().await;
    let proxy = stage.proxy().await;
    let holder = dlock(&stage.through(&proxy), &format!("run db --ttl 9s -- {UNTIL_GATE}"));
    holder.wait_for_log("started").await;
    proxy.drop_answer("PATCH", "/lockclaims/").sprung().await;
    eventually("it has outlasted its TTL", async || proxy.count(|seen| seen.method == "PATCH") > 4).await;
    stage.open_gate();
    ends(holder, 0, "").await;
}
