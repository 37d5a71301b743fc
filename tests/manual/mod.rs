//! The manual works as typed: its blocks marked `sh tested` run, and its links lead somewhere.

mod dockerfile;
mod helm;
mod reboot;
mod recipes;

use std::{fs, path::PathBuf};

use crate::support::{Cluster, Run, repository};

/// What the examples take the reader to have.
const HOME: &str =
    "PATH=~/.local/bin:$PATH; for own in migrate report; do echo '#!/bin/sh' >$own; chmod +x $own; done\n";

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(repository))
        .collect()
}

fn tested_blocks(page: &str) -> Vec<&str> {
    page.split("```sh tested\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A block of this kind after a heading of a page, counted from 0.
fn block(page: &'static str, heading: &str, kind: &str, place: usize) -> &'static str {
    let section = page.split_once(&format!("## {heading}\n")).unwrap().1;
    section.split(&format!("```{kind}\n")).nth(place + 1).unwrap().split_once("```").unwrap().0
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let titles = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let kept = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
    titles.map(|title| title.to_lowercase().replace(' ', "-").chars().filter(kept).collect()).collect()
}

#[tokio::test]
async fn the_examples_of_each_page_run_in_order() {
    let mut run = Vec::new();
    for path in pages() {
        let script = tested_blocks(&fs::read_to_string(&path).unwrap()).concat();
        if script.is_empty() {
            continue;
        }
        let ns = Cluster::shared().namespace().await;
        let _operator = ns.operator().await;
        std::os::unix::fs::symlink(repository("examples"), ns.path("examples")).unwrap();
        let mut shell = ns.shell(&format!("{HOME}set -x\n{script}"));
        let done = shell.current_dir(ns.path("")).env("HOME", ns.path("")).finishes().await;
        assert_eq!(done.code, Some(0), "{}:\n{}", path.display(), done.stderr);
        run.push(path.file_name().unwrap().to_str().unwrap().to_owned());
    }
    let expected = ["README.md", "locks.md", "cli.md", "deploys.md", "pools.md"];
    assert!(expected.iter().all(|page| run.iter().any(|it| it == page)), "only {run:?} ran");
}

/// `make e2e` runs these on one release of Kubernetes. This check follows `KUBERNETES_VERSION`.
#[tokio::test]
async fn the_api_server_accepts_the_example_manifests() {
    let ns = Cluster::shared().namespace().await;
    let create = || ns.kubectl(&["create", "--dry-run=server", "-f"]);
    create().arg(repository("examples")).succeeds().await;
    let hook = ns.helm(&["template", "shop"]).arg(repository("examples/helm-hook")).succeeds().await;
    create().arg("-").input(&hook).succeeds().await;
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    let clients = ["README.md", "python/README.md", "java/README.md", "java/spring.md", "go/README.md"];
    let guides = ["tests/README.md", "tests/conformance/README.md"].map(repository);
    for path in pages().into_iter().chain(guides).chain(clients.map(|page| repository("clients").join(page))) {
        let page = fs::read_to_string(&path).unwrap();
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name("").join(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
