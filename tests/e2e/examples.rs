//! The manifests of `examples/`, in real containers.

use std::collections::BTreeMap;

use kube::ResourceExt;

use crate::{
    fixtures::{Interval, RELEASE, await_pods, await_waiters, example, most_at_once, namespace, ran, set_policy},
    support::Run,
};

fn numbers(text: &str) -> Vec<i64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[tokio::test]
async fn two_cronjobs_never_overlap() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    ns.apply(&example("cronjobs.yaml")).await;
    ns.shell("for job in {backup,vacuum}-{1,2}; do kubectl create job $job --from cronjob/${job%-*}; done")
        .succeeds()
        .await;

    let pods = await_pods(&ns, "dlock.dev/lock", "Succeeded", 4).await;
    assert_eq!(most_at_once(&pods.iter().map(ran).collect::<Vec<_>>()), 1);
}

#[tokio::test]
async fn ten_jobs_share_three_licences() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    // Closed until all wait, so that the first three start together however slow the cluster is.
    set_policy(&ns, "licences", serde_json::json!({"permits": 0})).await;
    let jobs = vec![example("licensed-job.yaml"); 10].join("---\n");
    ns.kubectl(&["create", "-f", "-"]).input(&jobs).succeeds().await;
    await_waiters(&ns, "licences", 10).await;
    ns.apply(&example("licences.yaml")).await;

    await_pods(&ns, "dlock.dev/lock", "Succeeded", 5).await;
    let pods = await_pods(&ns, "dlock.dev/lock", "Succeeded", 10).await;
    assert_eq!(most_at_once(&pods.iter().map(ran).collect::<Vec<_>>()), 3);
    let mut by_slot: BTreeMap<i64, BTreeMap<i64, Interval>> = BTreeMap::new();
    for pod in &pods {
        let log = ns.kubectl(&["logs", &pod.name_any()]).succeeds().await;
        let [slot, token] = numbers(&log)[..] else { panic!("no slot and token in {log:?}") };
        assert_eq!(by_slot.entry(slot).or_default().insert(token, ran(pod)), None, "a token came twice");
    }
    assert!(by_slot.keys().eq(&[0, 1, 2]), "{by_slot:?}");
    for by_token in by_slot.values() {
        assert!(by_token.values().flat_map(|(start, end)| [start, end]).is_sorted(), "{by_slot:?}");
    }
}

#[tokio::test]
async fn replicas_migrate_in_turn_with_only_dlock_user_rights() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let claim = ns.dlock(&["acquire", "db-migration", "--ttl", "10m"]).succeeds().await;
    ns.apply(&example("migration.yaml")).await;
    await_waiters(&ns, "db-migration", 3).await;
    ns.dlock(&["release", &claim]).succeeds().await;

    let mut by_token = BTreeMap::new();
    for pod in await_pods(&ns, "app=shop", "Running", 3).await {
        let log = ns.kubectl(&["logs", &pod.name_any(), "-c", "migrate"]).succeeds().await;
        let own: String = log
            .lines()
            .filter(|line| line.starts_with("token ") || line.starts_with("until "))
            .flat_map(|line| [line, " "])
            .collect();
        let [token, start, end] = numbers(&own)[..] else { panic!("no token and times in {log:?}") };
        by_token.insert(token, [start, end]);
    }
    assert!(by_token.len() == 3 && by_token.values().flatten().is_sorted(), "{by_token:?}");
}
