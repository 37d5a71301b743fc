//! Many shells on one lock.

use super::stage::{Stage, UNTIL_GATE, ends, sh};
use crate::support::{Process, Run, eventually};

/// Waits for shells that each add lines to `turns`. Only a standstill fails, however slow the machine.
async fn finish(stage: &Stage, mut shells: Vec<Process>, turns: usize) {
    let mut done = 0;
    while done < turns {
        let before = done;
        eventually("another turn ends", async || {
            let failed = |shell: &mut Process| shell.child.try_wait().unwrap().is_some_and(|end| !end.success());
            assert!(!shells.iter_mut().any(failed), "a turn failed");
            done = stage.read("turns").lines().count();
            done > before
        })
        .await;
    }
    for shell in shells {
        ends(shell, 0, "").await;
    }
}

fn repeat(stage: &Stage, times: usize, line: &str) -> Process {
    sh(stage, &format!("for ((i = 0; i < {times}; i++)); do {line} || exit; echo >> turns; done")).start()
}

#[tokio::test]
async fn six_shells_add_to_one_file_and_lose_no_update() {
    let stage = Stage::new().await;
    stage.file("count", "0");
    stage.file("add", "n=$(cat count); sleep 0.01; echo $((n + 1)) > count; echo $DLOCK_TOKEN >> tokens");
    finish(&stage, (0..6).map(|_| repeat(&stage, 10, "dlock run /data/count -- sh add")).collect(), 60).await;
    assert_eq!(stage.read("count"), "60\n");
    let tokens: Vec<u64> = stage.read("tokens").lines().map(|token| token.parse().unwrap()).collect();
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
}

#[tokio::test]
async fn twenty_loops_miss_no_release() {
    let stage = Stage::new().await;
    stage.file("turn", "date +%s >> granted");
    finish(&stage, (0..20).map(|_| repeat(&stage, 25, "dlock run L --ttl 60s -- sh turn")).collect(), 500).await;
    let granted: Vec<u64> = stage.read("granted").lines().map(|second| second.parse().unwrap()).collect();
    assert_eq!(granted.len(), 500);
    let longest = granted.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max().unwrap();
    assert!(longest < 30, "a hand-off took {longest} s, half a TTL or more");
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn five_replicas_run_a_scheduled_job_once() {
    let stage = Stage::new().await;
    let fire = |replica: usize| {
        let flags = "--no-wait --min-hold 10m --busy-exit-code 0";
        stage.start(&format!("run report {flags} --holder replica-{replica} -- sh -c 'echo replica-{replica} >> ran'"))
    };
    for together in [fire(1), fire(2), fire(3)] {
        ends(together, 0, "").await;
    }
    let winner = stage.read("ran");
    assert_eq!(winner.lines().count(), 1);
    for late in [4, 5] {
        ends(fire(late), 0, winner.trim()).await;
    }
    assert_eq!(stage.read("ran").lines().count(), 1);
}

#[tokio::test]
async fn readers_do_not_starve_a_writer_and_priority_goes_first() {
    let stage = Stage::new().await;
    let reader = format!("db --shared -- {UNTIL_GATE}");
    let note = |flags: &str, name: &str| format!("db {flags} -- sh -c 'echo {name} >> order'");
    let all = [
        stage.running(&reader).await,
        stage.running(&reader).await,
        stage.queued(&note("", "writer")).await,
        stage.queued(&note("--priority -1", "idler")).await,
        stage.queued(&note("--shared", "reader")).await,
    ];
    stage.open_gate();
    for process in all {
        ends(process, 0, "").await;
    }
    assert_eq!(stage.read("order"), "writer\nreader\nidler\n");
}

#[tokio::test]
async fn opposite_orders_of_two_locks_do_not_deadlock() {
    let stage = Stage::new().await;
    let alias = stage.ok("name Z:1").await;
    let lines = ["dlock run Z:1 m -- true".to_owned(), format!("dlock run m {alias} -- true")];
    finish(&stage, lines.iter().map(|line| repeat(&stage, 8, line)).collect(), 16).await;
}
