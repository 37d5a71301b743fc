//! The manual's recipe, with a real OpenTofu and a real provider process.

use rustix::process::Signal;

use crate::{
    cli::stage::{Stage, sh},
    support::{Process, Run, eventually},
};

const PAGE: &str = include_str!("../docs/supervision.md");
const CONFIGURATION: &str = r#"
    resource "time_static" "first" {}
    resource "time_sleep" "slow" {
      create_duration = "1h"
      depends_on      = [time_static.first]
    }"#;
/// Has tofu take the provider from the tools, so that it needs no registry and no `init`.
const SETTINGS: &str = r#"provider_installation {
    dev_overrides { "hashicorp/time" = "providers" }
}"#;
const PROVIDER_DIED: &str = "Plugin did not respond";

fn recipe() -> &'static str {
    let section = PAGE.split_once("## Terraform and OpenTofu\n").unwrap().1;
    section.split_once("```sh\n").unwrap().1.split_once("\n```").unwrap().0
}

/// Starts `line` with no state, and waits until the provider is at work on the second resource.
async fn applying(stage: &Stage, line: &str) -> Process {
    stage.file("main.tf", CONFIGURATION);
    stage.file("settings", SETTINGS);
    let prepare =
        r#"rm -f *.tfstate trace; mkdir -p providers; ln -sf "$(command -v terraform-provider-time)" providers"#;
    sh(stage, prepare).succeeds().await;
    let mut command = sh(stage, &format!("exec {line}"));
    command.env("TF_CLI_CONFIG_FILE", stage.path("settings")).env("TF_CLI_ARGS", "-no-color");
    let apply = command.env("TF_LOG_PROVIDER", "trace").env("TF_LOG_PATH", stage.path("trace")).start();
    let creates = |line: &str| line.contains("Calling provider defined Resource Create") && line.contains("time_sleep");
    eventually("the provider is at work", async || stage.read("trace").lines().any(creates)).await;
    apply
}

/// Checks that the provider answered to the last, and that tofu saved what it had made.
async fn stops_cleanly(stage: &Stage, mut apply: Process, code: i32) {
    assert_eq!(apply.wait().await.code, Some(code));
    let said = apply.logs();
    assert!(said.contains("Gracefully shutting down") && said.contains("context canceled"));
    assert!(!said.contains(PROVIDER_DIED) && !said.contains("Two interrupts"));
    assert!(stage.read("terraform.tfstate").contains("time_static"));
}

#[tokio::test]
async fn tofu_keeps_its_provider_until_it_has_stopped() {
    let stage = Stage::new().await;
    let (dlock, tofu) = recipe().split_once(" -- ").unwrap();
    stage.file("deploy.sh", &format!("#!/bin/bash\n{tofu} 2>&1 | tee log\necho deployed"));
    sh(&stage, "chmod +x deploy.sh").succeeds().await;
    let in_scripts = format!("{dlock} -- sh -c './deploy.sh; echo done'");
    let nested = format!("{dlock} -- {}", recipe());
    for (line, code) in [(recipe(), 1), (&in_scripts, 143), (&nested, 1)] {
        let apply = applying(&stage, line).await;
        apply.signal(Signal::TERM);
        stops_cleanly(&stage, apply, code).await;

        let apply = applying(&stage, line).await;
        stage.ok("break tfstate:prod --reason test").await;
        stops_cleanly(&stage, apply, 76).await;
    }
    assert!(stage.claims().await.is_empty());
}

#[tokio::test]
async fn a_signal_to_the_group_takes_the_provider_away() {
    let stage = Stage::new().await;
    let mut apply = applying(&stage, &recipe().replace(" -- ", " --signal-group -- ")).await;
    assert!(apply.terminate().await.stderr.contains(PROVIDER_DIED));
}
