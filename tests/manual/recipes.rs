//! The recipes that are no plain shell: the lines of the CI jobs, and the Helm hook.
//!
//! No CI system runs here. The tests set its variables, and cancel as GitHub's runner and GitLab's shell executor do.
//! By the runners' source, GitHub sends the step's shell alone SIGINT, SIGTERM after 7.5 s and SIGKILL after 10 s, and
//! waits 5 s more for its output to end: hence `exec` and `--grace 4s`. GitLab sends the job's process group SIGTERM.

use std::{fs, os::unix::process::CommandExt};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use serde_json::Value;

use super::block;
use crate::{
    cli::stage::sh,
    support::{
        Namespace, Process, Run, eventually,
        jobs::Job,
        objects::{Fields, User, assert_mentions, served},
        pods::Pods,
        repository,
    },
};

const DEPLOYS: &str = include_str!("../../docs/deploys.md");
const JOBS: &str = include_str!("../../docs/jobs.md");
const CHECK_OUT: &str = r#"printf '#!/bin/sh\necho $RUN >>deployed; eval "$THEN"' >deploy; chmod +x deploy"#;

/// A CI system: its jobs in the manual, and how its runner starts and cancels them.
struct Ci {
    heading: &'static str,
    /// Which block has the job, and where in that its script is.
    deploy: (usize, &'static str),
    rollback: (usize, &'static str),
    number: &'static str,
    variables: &'static [(&'static str, &'static str)],
    /// Runs the file `$STEP`. With `bash -c`, bash would exec the last command unasked.
    runner: &'static str,
    cancel: fn(&Process),
}

const GITHUB: Ci = Ci {
    heading: "GitHub Actions",
    deploy: (0, "/jobs/deploy/steps/1/run"),
    rollback: (1, "/jobs/rollback/steps/1/run"),
    number: "GITHUB_RUN_NUMBER",
    variables: &[
        ("GITHUB_ACTOR", "dana"),
        ("GITHUB_SERVER_URL", "https://ci.test"),
        ("GITHUB_REPOSITORY", "shop/web"),
        ("GITHUB_RUN_ID", "7"),
    ],
    runner: r#"exec bash -e "$STEP""#,
    cancel: |shell| shell.signal(Signal::INT),
};

const GITLAB: Ci = Ci {
    heading: "GitLab CI",
    deploy: (0, "/deploy/script/0"),
    rollback: (0, "/rollback/script/0"),
    number: "CI_PIPELINE_IID",
    variables: &[("GITLAB_USER_LOGIN", "dana"), ("CI_JOB_URL", "https://ci.test/jobs/7")],
    runner: r#"set -e; : | source "$STEP""#,
    cancel: |shell| kill_process_group(shell.pid(), Signal::TERM).unwrap(),
};

impl Ci {
    /// The deploy writes down `name`, and then runs `then`.
    fn start(&self, ns: &Namespace, (place, pointer): (usize, &str), number: u32, name: &str, then: &str) -> Process {
        let jobs: Value = serde_saphyr::from_str(block(DEPLOYS, self.heading, "yaml", place)).unwrap();
        let step = ns.file(name, &jobs.text(pointer).replace("-n shop", &format!("-n {}", ns.name)));
        let mut shell = sh(ns, self.runner);
        shell.envs(self.variables.iter().copied()).envs([("RUN", name), ("THEN", then)]);
        shell.env(self.number, number.to_string()).env("STEP", step).process_group(0).start()
    }

    async fn deploys_no_old_number_but_a_rollback(&self) {
        let (ns, _operator) = served().await;
        let deploy = |number, name| self.start(&ns, self.deploy, number, name, "");
        let passes = async |mut job: Process| {
            let finished = job.wait().await;
            assert_eq!(finished.code, Some(0));
            finished.stderr
        };
        sh(&ns, CHECK_OUT).succeeds().await;
        ns.dlock(&["freeze", "prod", "--reason", "incident"]).succeeds().await;
        let older = deploy(9, "older");
        older.wait_for_log("incident").await;
        let newest = deploy(10, "newest");
        assert_mentions(&passes(older).await, &["Superseded by", "dana"]);
        newest.wait_for_log("incident").await;
        assert_mentions(&passes(deploy(8, "slow")).await, &["Superseded by"]);
        assert_mentions(&ns.dlock(&["status", "prod"]).succeeds().await, &["dana", "https://ci.test/", "/7"]);
        ns.dlock(&["unfreeze", "prod"]).succeeds().await;
        passes(newest).await;

        assert_mentions(&passes(deploy(9, "late")).await, &["Superseded by", "dlock forget prod", "--group web"]);
        passes(deploy(10, "again")).await;
        passes(self.start(&ns, self.rollback, 1, "rollback", "")).await;
        passes(deploy(11, "next")).await;
        assert_eq!(fs::read_to_string(ns.path("deployed")).unwrap(), "newest\nagain\nrollback\nnext\n");
    }

    async fn a_cancel_ends_the_wait_or_the_deploy(&self) {
        let (ns, _operator) = served().await;
        sh(&ns, CHECK_OUT).succeeds().await;
        let cancel = async |mut job: Process, claims_left| {
            (self.cancel)(&job);
            assert!(!job.wait().await.status.success());
            eventually("its claim is gone", async || ns.claims().list().await.len() == claims_left).await;
        };
        for (number, job) in [(1, self.deploy), (3, self.rollback)] {
            let holder = self.start(&ns, job, number, "holder", "echo $$; echo deploying >&2; exec sleep 200");
            holder.wait_for_log("deploying").await;
            let deploy = Pid::from_raw(holder.stdout().trim().parse().unwrap()).unwrap();
            let waiter = self.start(&ns, job, number + 1, "waiter", "");
            waiter.wait_for_log("in the queue").await;

            cancel(waiter, 1).await;
            assert!(test_kill_process(deploy).is_ok());
            cancel(holder, 0).await;
            assert!(test_kill_process(deploy).is_err());
        }
        assert_eq!(fs::read_to_string(ns.path("deployed")).unwrap(), "holder\nholder\n");
    }
}

#[tokio::test]
async fn github_actions_deploys_no_old_number_but_a_rollback() {
    GITHUB.deploys_no_old_number_but_a_rollback().await;
}

#[tokio::test]
async fn gitlab_ci_deploys_no_old_number_but_a_rollback() {
    GITLAB.deploys_no_old_number_but_a_rollback().await;
}

#[tokio::test]
async fn a_cancel_on_github_actions_ends_the_wait_or_the_deploy() {
    GITHUB.a_cancel_ends_the_wait_or_the_deploy().await;
}

#[tokio::test]
async fn a_cancel_on_gitlab_ci_ends_the_wait_or_the_deploy() {
    GITLAB.a_cancel_ends_the_wait_or_the_deploy().await;
}

/// The test plays the Job's controller and the kubelet.
#[tokio::test]
async fn the_helm_hook_waits_for_the_end_of_a_freeze() {
    let (ns, _operator) = served().await;
    ns.dlock(&["freeze", "prod", "--reason", "incident"]).succeeds().await;
    let mut helm = ns.shell(block(JOBS, "A Helm hook", "sh", 0)).current_dir(repository("")).start();
    let job = Job::made_by_another(&ns, "shop-migrate").await;
    job.add_pod("migrate").await;
    assert_mentions(&ns.event("migrate", "WaitingForLock").await, &["incident"]);

    ns.dlock(&["unfreeze", "prod"]).succeeds().await;
    ns.run("migrate").await;
    assert_mentions(&ns.dlock(&["status", "prod"]).succeeds().await, &["job/shop-migrate", "shop, revision 1"]);
    assert!(helm.is_running());
    ns.finish("migrate", "Succeeded").await;
    job.complete().await;
    assert_eq!(helm.wait().await.code, Some(0));
    ns.locks().in_phase("prod", "Free").await;
}
