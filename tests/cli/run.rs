//! `dlock run` is transparent: input, exit code, signals, environment.

use rustix::process::Signal;

use super::stage::{Stage, UNTIL_GATE, dlock, ends, in_order, sh};
use crate::support::{Cluster, Operator, Run, eventually};

#[tokio::test]
async fn the_command_keeps_its_input_output_and_exit_code() {
    let stage = Stage::new().await;
    stage.file("input", "one\ntwo\n");
    let first = ends(stage.start("run db -- cat < input"), 0, "there was no lock db in namespace test-").await;
    assert_eq!(first.stdout, "one\ntwo\n");
    let again = ends(stage.start(r#"run db -- sh -c 'echo "$1" >&2; exit 3' - '--ttl  *'"#), 3, "").await;
    assert_eq!(again.stderr, "--ttl  *\n");
    ends(stage.start("run db -- sh -c 'kill -KILL $$'"), 137, "").await;
    ends(stage.start("run db -- sh -c 'kill -TERM 0'"), 143, "").await;
    ends(stage.start("run db -- no-such-program"), 127, "no-such-program: command not found").await;
    ends(stage.start("run db -- ./input"), 126, "./input: cannot execute: Permission denied").await;
    assert_eq!(stage.ok("run db -- sh -c 'cat <&7' 7< input").await, "one\ntwo");
    assert!(stage.claims().await.is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_command_inherits_no_descriptor_or_signal_setting_of_dlock() {
    let stage = Stage::new().await;
    for probe in ["ls /proc/self/fd", "grep -E 'SigBlk|SigIgn' /proc/self/status"] {
        let alone = sh(&stage, &format!("trap '' HUP; exec {probe}")).succeeds().await;
        assert_eq!(sh(&stage, &format!("trap '' HUP; exec dlock run db -- {probe}")).succeeds().await, alone);
    }
}

#[tokio::test]
async fn a_signal_reaches_the_command_which_keeps_the_lock_while_it_cleans_up() {
    let stage = Stage::new().await;
    for (name, signal) in [("HUP", Signal::HUP), ("INT", Signal::INT), ("QUIT", Signal::QUIT), ("TERM", Signal::TERM)] {
        let cleanup = format!("echo got {name}; until [ -e {name} ]; do sleep 0.1; done; exit 9");
        let script = format!(r#"ulimit -c 0; trap "{cleanup}" {name}; echo started; while :; do sleep 0.1; done"#);
        let holder = stage.running(&format!("db --holder alice -- sh -c '{script}'")).await;
        holder.signal(signal);
        holder.wait_for_log(&format!("got {name}")).await;
        ends(stage.start("run db --no-wait -- true"), 75, "alice").await;
        stage.file(name, "");
        ends(holder, 9, "").await;
    }
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn a_user_signal_spares_the_commands_children() {
    let stage = Stage::new().await;
    stage.file("job", &format!("trap 'echo reloaded' USR1\n{UNTIL_GATE} &\nwait $!\nwait $!\n"));
    let holder = stage.running("db -- sh job").await;
    holder.signal(Signal::USR1);
    holder.wait_for_log("reloaded").await;
    stage.open_gate();
    ends(holder, 0, "").await;
}

#[tokio::test]
async fn a_waiter_leaves_the_queue_on_a_signal_unless_under_nohup() {
    let stage = Stage::new().await;
    let claim = stage.ok("acquire db --ttl 1h --holder alice").await;
    let waiter = stage.queued("db -- touch ran").await;
    waiter.signal(Signal::TERM);
    ends(waiter, 143, "waiting for db (number 1 in the queue): held by alice for ").await;
    assert_eq!(stage.claims().await.len(), 1);

    let patient = sh(&stage, &format!("exec nohup dlock run db -- {UNTIL_GATE}")).start();
    patient.wait_for_log("waiting for").await;
    patient.signal(Signal::HUP);
    stage.ok(&format!("release {claim}")).await;
    patient.wait_for_log("started").await;
    patient.signal(Signal::HUP);
    stage.open_gate();
    let log = ends(patient, 0, "acquired db after").await.stderr;
    assert!(!log.contains('\x1b') && !stage.path("ran").exists());
}

#[tokio::test]
async fn what_the_command_leaves_running_ends_before_the_release_except_daemons() {
    let stage = Stage::new().await;
    let linux = cfg!(target_os = "linux");
    let daemon = if linux { "setsid sh -c 'echo $$ > daemon; exec sleep 99' &" } else { "echo > daemon" };
    stage.file(
        "job",
        &format!(
            "trap '' TERM; sleep 999 & echo $! > pid\n{daemon}\nuntil [ -s daemon ]; do sleep 0.1; done\n{UNTIL_GATE}"
        ),
    );
    let holder = stage.running("db --grace 200ms -- sh job").await;
    let rival = stage.queued("db -- sh -c 'test -s pid && ! kill -0 $(cat pid)'").await;
    stage.open_gate();
    ends(holder, 0, "left processes running").await;
    ends(rival, 0, "").await;
    if linux {
        sh(&stage, "kill $(cat daemon)").succeeds().await;
    }
}

#[tokio::test]
async fn a_filter_of_the_commands_output_gets_to_finish() {
    let stage = Stage::new().await;
    assert_eq!(stage.ok("run db -- bash -c 'exec > >(sort); echo b; echo a'").await, "a\nb");
}

#[tokio::test]
async fn a_nested_run_reenters_and_sees_every_enclosing_claim() {
    let stage = Stage::new().await;
    stage.file("show", "echo $DLOCK_TOKEN $DLOCK_SLOT $DLOCK_CLAIM; exec \"$@\"");
    let alias = stage.ok("name 'order:42'").await;
    let nested = format!("run order:42 -- sh show dlock run other -- sh show dlock run {alias} --no-wait -- sh show");
    let output = stage.ok(&nested).await;
    let lines: Vec<Vec<_>> = output.lines().map(|line| line.split(' ').collect()).collect();
    assert_eq!(lines.iter().map(Vec::len).collect::<Vec<_>>(), [3, 4, 5]);
    assert_eq!(lines[2][..3], lines[0], "the re-entry has the outer token, slot and claim");
    assert_ne!(lines[1][0], lines[0][0]);
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn several_locks_give_the_first_ones_slot_and_are_all_released_if_one_is_busy() {
    let stage = Stage::new().await;
    stage.policy("pool", "permits: 3").await;
    stage.ok("acquire pool --ttl 1h").await;
    assert_eq!(stage.ok("run pool a pool -- sh -c 'set -- $DLOCK_CLAIM; echo $DLOCK_SLOT $#'").await, "1 2");
    ends(stage.start("run pool a --shared --no-wait -- true"), 75, "the lock pool").await;
    stage.ok("run a --no-wait -- true").await;
}

#[tokio::test]
async fn busy_and_timed_out_have_the_busy_exit_code() {
    let stage = Stage::new().await;
    stage.ok("acquire db --ttl 1h --shared --holder alice").await;
    stage.ok("run db --shared --no-wait -- true").await;
    ends(stage.start("run db --no-wait -- touch ran"), 75, "alice").await;
    ends(stage.start("run db --wait 500ms -- touch ran"), 75, "alice").await;
    ends(stage.start("run db --no-wait --busy-exit-code 0 -- touch ran"), 0, "alice").await;
    ends(stage.start("acquire db --ttl 1m --no-wait --busy-exit-code 9"), 9, "alice").await;
    ends(stage.start("run other --busy-exit-code 0 -- sh -c 'exit 75'"), 75, "").await;
    assert!(!stage.path("ran").exists());
}

#[tokio::test]
async fn keep_on_failure_leaves_the_lock_until_a_person_frees_it() {
    let stage = Stage::new().await;
    stage.ok("run db --keep-on-failure -- true").await;
    let failed = ends(stage.start("run db --keep-on-failure --ttl 4s --holder alice -- false"), 1, "stays taken").await;
    in_order(&stage.status_shows("db", "awaits recovery").await, &["Blocked", "alice", "dlock break db"]);
    ends(stage.start("run db --no-wait -- true"), 75, "").await;
    sh(&stage, failed.stderr.split_once("To free it: ").unwrap().1).succeeds().await;
    stage.ok("run db --no-wait -- true").await;
}

#[tokio::test]
async fn a_failed_release_warns_and_keeps_the_exit_code() {
    let stage = Stage::new().await;
    let proxy = stage.proxy().await;
    let start = |flags: &str| dlock(&stage.through(&proxy), &format!("run {flags} -- {UNTIL_GATE}"));
    let (brief, lasting) = (start("db --ttl 1m"), start("other --ttl 1h"));
    tokio::join!(brief.wait_for_log("started"), lasting.wait_for_log("started"));
    proxy.refuse();
    stage.open_gate();
    ends(brief, 0, "warning: db was not released, and is left to expire").await;
    lasting.wait_for_log("still trying to let go of other").await;
    lasting.signal(Signal::TERM);
    ends(lasting, 0, "warning: interrupted before all was released").await;
}

#[tokio::test]
async fn a_waiter_whose_watch_breaks_keeps_its_place() {
    let stage = Stage::new().await;
    let claim = stage.ok("acquire db --ttl 1h").await;
    let proxy = stage.proxy().await;
    let first = dlock(&stage.through(&proxy), "run db -- sh -c 'echo first >> order'");
    first.wait_for_log("waiting for").await;
    let second = stage.queued("db -- sh -c 'echo second >> order'").await;
    eventually("it watches", async || proxy.count(|request| request.is_watch()) > 0).await;
    proxy.expire_watches();
    stage.ok(&format!("release {claim}")).await;
    ends(first, 0, "").await;
    ends(second, 0, "number 2 in the queue").await;
    assert_eq!(stage.read("order"), "first\nsecond\n");
}

#[tokio::test]
async fn a_lock_in_another_namespace_is_forbidden_until_it_allows_this_one() {
    let cluster = Cluster::private().await;
    let (shop, infra) = (cluster.namespace_named("shop").await, cluster.namespace_named("infra").await);
    let _operator = Operator::start(&infra, &["--leader-election=false"]).await;
    ends(dlock(&shop, "run db --lock-namespace infra -- true"), 77, "").await;
    let head = "apiVersion: dlock.dev/v1alpha1\nkind: DistributedLock\nmetadata: {name: db}";
    infra.apply(&format!("{head}\nspec: {{allowedNamespaces: [shop]}}")).await;
    let run = "run db --lock-namespace infra --";
    let holder = dlock(&shop, &format!("{run} dlock {run} sh -c 'echo started; sleep 999'"));
    holder.wait_for_log("started").await;
    let status = ends(dlock(&shop, "status db --lock-namespace infra"), 0, "").await.stdout;
    in_order(&status, &["open to shop", "shop/db-", "re-entered", "dlock break db -n infra"]);
    ends(dlock(&shop, "break db --lock-namespace infra --reason test"), 0, "").await;
    ends(holder, 76, "lost the lock db").await;
}

#[tokio::test]
async fn install_gives_a_working_binary_and_kubectl_plugin() {
    let stage = Stage::new().await;
    let script = "umask 077; dlock install new/bin && new/bin/dlock install new/bin && ls -lA new/bin &&
        PATH=$PWD/new/bin:$PATH kubectl lock run db -- echo through kubectl";
    let output = sh(&stage, script).succeeds().await;
    in_order(&output, &["new/bin/dlock", "-rwxr-xr-x", "kubectl-lock -> dlock", "through kubectl"]);
    assert_eq!(std::fs::read_dir(stage.path("new/bin")).unwrap().count(), 2);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn as_process_one_it_passes_signals_on_and_collects_orphans() {
    let stage = Stage::new().await;
    let job = "trap 'echo stopping; exit 7' TERM
        orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.1; done
        cat /proc/1/comm; kill 1; while :; do sleep 0.1; done";
    stage.file("job", job);
    let contained = sh(&stage, "exec unshare -Urpf --kill-child --mount-proc dlock run db -- sh job").start();
    assert_eq!(ends(contained, 7, "").await.stdout, "dlock\nstopping\n");
    assert!(stage.claims().await.is_empty());
}
