//! `dlock run` on a terminal, under a shell with job control and in scripts without.

use super::{
    pty::{CTRL_C, CTRL_Z, Shell},
    stage::{Stage, UNTIL_GATE},
};
use crate::support::eventually;

const ASK: &str = "printf 'name? '; read name </dev/tty; echo \"hello $name\"";
const SLEEP: &str = "sh -c 'echo started; exec sleep 999'";

async fn setting() -> (Stage, Shell) {
    let stage = Stage::new().await;
    stage.file("ask", ASK);
    let shell = Shell::open(&stage).await;
    (stage, shell)
}

async fn answer(shell: &mut Shell) {
    shell.enter("alice").await;
    shell.expect("hello alice").await;
}

#[tokio::test]
async fn a_prompt_works_alone_piped_nested_and_in_a_script_that_asks_next() {
    let (stage, mut shell) = setting().await;
    for (line, questions) in [
        ("dlock run db -- sh ask", 1),
        ("dlock run db -- sh ask | cat", 1),
        ("dlock run db -- sh ask < /dev/null", 1),
        ("dlock run db -- dlock run db -- sh ask", 1),
        ("dlock run db -- dlock run db -- sh ask | cat", 1),
        ("sh -c 'dlock run db -- sh ask; sh ask'", 2),
        ("sh -c 'dlock run db -- missing; sh ask'", 1),
    ] {
        shell.enter(line).await;
        for _ in 0..questions {
            shell.expect("name? ").await;
            answer(&mut shell).await;
        }
        shell.ends_with(0).await;
    }
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn ctrl_c_ends_the_command_and_the_loop_around_it() {
    let (stage, mut shell) = setting().await;
    stage.file("loop", &format!("for i in 1 2; do dlock run db -- {SLEEP}; touch went-on; done"));
    for line in [&format!("dlock run db -- {SLEEP}"), ". loop", "bash loop", "bash loop < /dev/null", "sh loop"] {
        shell.enter(line).await;
        shell.expect("started").await;
        shell.press(CTRL_C);
        shell.ends_with(130).await;
        eventually("the lock is free", async || stage.claims().await.is_empty()).await;
        assert!(!stage.path("went-on").exists(), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_keys_follow_a_command_into_a_group_or_session_of_its_own() {
    let (stage, mut shell) = setting().await;
    shell.enter("dlock run db -- timeout 1h sh ask").await;
    shell.expect("name? ").await;
    answer(&mut shell).await;
    shell.ends_with(0).await;

    // The wrapper's group is found within a moment, and a key before that is lost.
    for wrapper in ["timeout 1h", "setsid"] {
        shell.enter(&format!("dlock run db -- {wrapper} sh -c 'sleep 1; echo started; exec sleep 999'")).await;
        shell.expect("started").await;
        shell.press(CTRL_C);
        shell.ends_with(130).await;
        assert!(stage.claims().await.is_empty());
    }
}

#[tokio::test]
async fn a_command_that_handles_ctrl_c_gets_it_once_and_sees_a_resize() {
    let (stage, mut shell) = setting().await;
    let traps = "trap 'echo interrupted' INT; trap 'echo resized' WINCH";
    stage.file("job", &format!("{traps}; echo started; until [ -e $1 ]; do sleep 0.1; done; exit 4"));
    for (columns, redirect) in [(150, ""), (140, "< /dev/null")] {
        shell.enter(&format!("dlock run db -- sh job {columns} {redirect}")).await;
        shell.expect("started").await;
        shell.press(CTRL_C);
        shell.expect("interrupted").await;
        shell.resize(columns);
        let between = shell.expect("resized").await;
        stage.file(&columns.to_string(), "");
        assert!(!(between + &shell.ends_with(4).await).contains("interrupted"));
    }
}

#[tokio::test]
async fn ctrl_c_reaches_the_children_of_any_command_and_the_script_around_one_that_handles_it() {
    let (stage, mut shell) = setting().await;
    stage.file("parent", "$SIG{INT} = sub {}; exec @ARGV unless fork; wait");
    stage.file("script", &format!("trap 'echo seen by the script' INT; dlock run db -- perl parent {SLEEP}"));
    for line in ["sh script", "sh script < /dev/null"] {
        shell.enter(line).await;
        shell.expect("started").await;
        shell.press(CTRL_C);
        assert_eq!(shell.ends_with(0).await.matches("seen by the script").count(), 1, "{line}");
    }
}

#[tokio::test]
async fn ctrl_z_stops_the_job_and_fg_continues_it() {
    let (stage, mut shell) = setting().await;
    stage.file("script", "dlock run db --ttl 1h -- sh ask; exit $?");
    for line in ["dlock run db --ttl 1h -- sh ask", "dlock run db --ttl 1h -- sh ask | cat", "sh script"] {
        shell.enter(line).await;
        shell.expect("name? ").await;
        shell.press(CTRL_Z);
        shell.expect("Stopped").await;
        shell.prompt().await;
        shell.enter("fg").await;
        answer(&mut shell).await;
        shell.ends_with(0).await;
    }
}

#[tokio::test]
async fn a_job_that_stays_stopped_is_ended_before_the_lock_passes_on() {
    let (stage, mut shell) = setting().await;
    shell.enter("dlock run db --ttl 6s -- sh -c 'echo $$ > pid; echo started; exec sleep 999' < /dev/null").await;
    shell.expect("started").await;
    shell.press(CTRL_Z);
    shell.expect("a stopped job cannot renew").await;
    shell.prompt().await;
    stage.ok("run db -- sh -c 'test -s pid && ! kill -0 $(cat pid)'").await;
    shell.enter("fg").await;
    shell.ends_with(76).await;
}

#[tokio::test]
async fn a_background_job_leaves_the_terminal_alone_until_fg() {
    let (stage, mut shell) = setting().await;
    shell.enter(&format!("set -b; dlock run other -- {UNTIL_GATE} &")).await;
    shell.expect("started").await;
    shell.enter("dlock run db --ttl 1h -- sh ask &").await;
    shell.expect("Stopped").await;
    shell.enter("fg").await;
    answer(&mut shell).await;
    shell.ends_with(0).await;

    shell.enter("dlock run db --ttl 1h -- sh ask &").await;
    shell.expect("Stopped").await;
    shell.enter("kill %+").await;
    stage.open_gate();
    eventually("both are released", async || stage.claims().await.is_empty()).await;
}

#[tokio::test]
async fn a_job_that_no_shell_would_continue_does_not_keep_the_lock_by_asking() {
    let (stage, mut shell) = setting().await;
    stage.file("job", &format!("{UNTIL_GATE}; {ASK}"));
    shell.enter("(dlock run db --ttl 1h -- sh job &); echo orphaned").await;
    shell.expect("orphaned").await;
    stage.open_gate();
    shell.expect("name? ").await;
    stage.ok("run db -- true").await;
}

#[tokio::test]
async fn a_pager_after_the_command_keeps_the_terminal() {
    let (stage, mut shell) = setting().await;
    stage.file("pager", "read line; echo \"paging $line\"; sh ask; touch $1; cat");
    stage.file("job", "echo one; until [ -e $1 ]; do sleep 0.1; done");
    shell.enter("dlock run db -- sh job a | sh pager a").await;
    shell.expect("name? ").await;
    answer(&mut shell).await;
    shell.ends_with(0).await;

    // As with sudo: the command has had the terminal, and the pager needs it back.
    shell.enter("dlock run db -- sh -c 'sh ask >&2; sh job b' | sh pager b").await;
    for _ in 0..2 {
        shell.expect("name? ").await;
        answer(&mut shell).await;
    }
    shell.ends_with(0).await;
}

#[tokio::test]
async fn waiting_is_one_live_line_and_ctrl_c_leaves_the_queue() {
    let (stage, mut shell) = setting().await;
    stage.ok("acquire db --ttl 1h --holder alice").await;
    shell.enter("for i in 1 2; do dlock run db -- true; done").await;
    let line = "waiting for db (number 1 in the queue): held by alice for ";
    shell.expect(line).await;
    let redrawn = shell.expect(line).await;
    assert!(redrawn.contains('\r') && !redrawn.contains('\n'), "{redrawn:?}");
    shell.press(CTRL_C);
    shell.ends_with(130).await;
    assert_eq!(stage.claims().await.len(), 1);
}

#[tokio::test]
async fn a_killed_editor_leaves_a_usable_terminal() {
    let (stage, mut shell) = setting().await;
    shell.enter("stty tostop; dlock run db -- sh -c 'stty raw -echo; echo started; sleep 999'").await;
    shell.expect("started").await;
    stage.ok("break db --reason test").await;
    assert!(shell.ends_with(76).await.contains("lost the lock db"));
}

#[tokio::test]
async fn closing_the_terminal_ends_the_command_and_frees_the_lock() {
    let (stage, mut shell) = setting().await;
    shell.enter(&format!("dlock run db --ttl 1h -- {SLEEP}")).await;
    shell.expect("started").await;
    shell.hang_up();
    stage.ok("run db -- true").await;
}
