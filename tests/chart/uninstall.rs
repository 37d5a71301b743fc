//! The manual's way to remove everything.

use std::fs;

use serde_json::json;

use super::admission::workload;
use crate::support::{
    Namespace, Run, eventually, eventually_some,
    objects::{Fields, User, assert_mentions},
    repository,
};

/// The shell blocks of that section, for the release in `home`.
fn steps(home: &Namespace) -> Vec<String> {
    let page = fs::read_to_string(repository("docs/operations.md")).unwrap();
    let section = page.split_once("\n## Uninstall\n").unwrap().1.split_once("\n#").unwrap().0;
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.map(|block| block.replace("-n dlock", &format!("-n {}", home.name))).collect()
}

pub async fn says_what_it_waits_for_and_finishes(home: &Namespace, ns: &Namespace) {
    ns.apply(&workload("Pod", "runs", Some("by-pod"), true)).await;
    eventually("the gate is lifted", async || ns.get("pod/runs").await["spec"]["schedulingGates"].is_null()).await;
    ns.apply(&workload("Pod", "waits", Some("by-pod"), true)).await;
    ns.holds("brief", json!({"lock": "resting", "minHold": "1h"})).await;
    ns.holds("plain", json!({"lock": "plain"})).await;

    let [delete, remove] = &steps(home)[..] else { panic!("the section has changed") };
    let look = delete.lines().last().unwrap();
    home.shell(delete).succeeds().await;
    ns.locks().gone("plain").await;
    let left = eventually_some("the locks that are left say why", async || {
        Some(home.shell(look).succeeds().await).filter(|left| left.contains("/runs to end") && left.contains("minHold"))
    })
    .await;
    assert_mentions(&left, &[&format!("dlock break resting -n {} --up-to-token", ns.name), "--now"]);
    assert!(ns.locks().get("by-pod").await.is_deleting());

    home.shell(remove).succeeds().await;
    let left = home.kubectl(&["get", "leases,crds,validatingadmissionpolicies", "-A", "-o", "name"]).succeeds().await;
    assert!(!left.contains("dlock"), "{left}");
}
