//! The recipes that are no plain shell: the lines of the CI jobs, and the Helm hook.

use serde_json::Value;

use super::block;
use crate::support::{
    Run,
    jobs::Job,
    objects::{Fields, User, assert_mentions, served},
    pods::Pods,
    repository,
};

const CHECK_OUT: &str = "git init -qb main origin; git clone -q origin work; cd work
    printf '#!/bin/sh\\necho $RUN >>../deployed' >deploy; chmod +x deploy";
const PUSH: &str = "cd origin; git -c user.name=dev -c user.email=dev@example.com commit -qm change --allow-empty
    git rev-parse HEAD";

/// Two pipelines queue behind a freeze, and the older is then run again.
async fn only_the_newest_commit_is_deployed(heading: &str, script_at: &str, variables: &[(&str, &str)], commit: &str) {
    let (ns, _operator) = served().await;
    let job: Value = serde_saphyr::from_str(block(heading, "yaml", 0)).unwrap();
    let script = job.text(script_at).replace("-n shop", &format!("-n {}", ns.name));
    let at_home = async |script| ns.shell(script).current_dir(ns.path("")).succeeds().await;
    let run = |name: &str, sha: &str| {
        let mut shell = ns.shell(&script);
        shell
            .current_dir(ns.path("work"))
            .envs(variables.iter().copied())
            .env(commit, sha.trim())
            .env("RUN", name)
            .start()
    };
    at_home(CHECK_OUT).await;
    at_home("dlock freeze prod --reason incident").await;
    let first = at_home(PUSH).await;
    let mut older = run("older", &first);
    older.wait_for_log("incident").await;
    let mut newer = run("newer", &at_home(PUSH).await);
    let superseded = older.wait().await;
    let again = run("again", &first).wait().await;
    assert_mentions(&at_home("dlock status prod").await, &["dana", "https://ci.test/", "/7"]);
    at_home("dlock unfreeze prod").await;

    assert_eq!([superseded.code, again.code, newer.wait().await.code], [Some(0); 3]);
    assert_mentions(&(superseded.stderr + &again.stdout), &["Superseded by dana", "a newer commit"]);
    assert_eq!(at_home("cat deployed").await, "newer");
}

#[tokio::test]
async fn the_job_for_github_actions() {
    let variables = [
        ("GITHUB_REF", "refs/heads/main"),
        ("GITHUB_ACTOR", "dana"),
        ("GITHUB_SERVER_URL", "https://ci.test"),
        ("GITHUB_REPOSITORY", "shop/web"),
        ("GITHUB_RUN_ID", "7"),
    ];
    only_the_newest_commit_is_deployed("GitHub Actions", "/jobs/deploy/steps/1/run", &variables, "GITHUB_SHA").await;
}

#[tokio::test]
async fn the_job_for_gitlab_ci() {
    let variables =
        [("CI_COMMIT_BRANCH", "main"), ("GITLAB_USER_LOGIN", "dana"), ("CI_JOB_URL", "https://ci.test/jobs/7")];
    only_the_newest_commit_is_deployed("GitLab CI", "/deploy/script/0", &variables, "CI_COMMIT_SHA").await;
}

/// The test plays the Job's controller and the kubelet.
#[tokio::test]
async fn the_helm_hook_waits_for_the_end_of_a_freeze() {
    let (ns, _operator) = served().await;
    ns.dlock(&["freeze", "prod", "--reason", "incident"]).succeeds().await;
    let mut helm = ns.shell(block("A Helm hook", "sh", 0)).current_dir(repository("")).start();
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
