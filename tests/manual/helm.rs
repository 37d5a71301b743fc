//! Each `helm` line of the manual works where the manual has it, with Helm 3 and with Helm 4.

use std::{collections::BTreeSet, fs};

use super::pages;
use crate::support::{Cluster, Run, repository};

const IMAGE: &str = "registry.example.com/dlock:";

/// The commands of all pages, in blocks or in the text, that name a release.
fn commands() -> BTreeSet<String> {
    let text: String = pages().into_iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    let text = text.replace("\\\n", "");
    let starts = text.match_indices("helm ").map(|(at, _)| &text[at..]);
    let commands = starts.map(|rest| rest.split(['\n', '`', '#']).next().unwrap().trim());
    commands.filter(|command| command.contains(" dlock")).map(str::to_owned).collect()
}

async fn each_line_works(helm: &str) {
    let cluster = Cluster::without_crds().await;
    let (home, shop) = (cluster.existing_namespace("dlock"), cluster.namespace_named("shop").await);
    let mut left = commands();
    let mut take = |start: &str| -> Vec<_> {
        let found: Vec<_> = left.extract_if(.., |command| command.contains(start)).collect();
        assert!(!found.is_empty(), "the manual has no `{start}`");
        found
    };
    let run = async |command: &str| {
        // No Pod gets ready on a control plane. `make e2e` waits.
        let command = command.replacen("helm", helm, 1).replace(" --wait", "");
        cluster.existing_namespace("default").shell(&command).current_dir(repository("")).succeeds().await;
    };
    let image_of = async |deployment: &str| {
        let pod = &home.get(deployment).await["spec"]["template"]["spec"];
        pod["containers"][0]["image"].as_str().unwrap_or_default().to_owned()
    };

    let [uninstall] = &take("helm uninstall")[..] else { panic!("there is more than one way to uninstall") };
    let [one_namespace] = &take("watchNamespace=shop")[..] else { panic!("there is more than one for one namespace") };
    let readme = include_str!("../../README.md").lines().find(|line| line.starts_with("helm install")).unwrap();
    for install in take("helm install") {
        run(&install).await;
        assert!(image_of("deployment/dlock-operator").await.contains("/dlock:"), "{install}");
        run(uninstall).await;
    }

    run(readme).await;
    for upgrade in take("helm upgrade") {
        run(&upgrade).await;
        assert!(image_of("deployment/dlock-operator").await.starts_with(IMAGE), "{upgrade}");
    }
    assert!(image_of("deployment/dlock-http").await.starts_with(IMAGE));
    for rollback in take("helm rollback") {
        run(&rollback).await;
    }

    let further = include_str!("../../docs/install.md").lines().find(|line| line.starts_with("--set crds")).unwrap();
    run(&format!("{one_namespace} {further}")).await;
    run("helm uninstall dlock -n shop").await;
    run(uninstall).await;
    run(&format!("{one_namespace} --take-ownership")).await;
    assert!(shop.get("deployment/dlock-operator").await.is_object());
    assert!(left.is_empty(), "never run: {left:#?}");
}

#[tokio::test]
async fn with_helm_4() {
    each_line_works("helm").await;
}

#[tokio::test]
async fn with_helm_3() {
    each_line_works("helm3").await;
}
