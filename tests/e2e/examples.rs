//! The manifests of `examples/`, in real containers.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    fixtures::{
        Interval, RELEASE, apply_unscheduled, await_pods, await_waiters, example, gated, job, most_at_once, namespace,
        pods, ran, set_policy, start_run,
    },
    support::{Run, repository},
};

fn numbers(text: &str) -> Vec<i64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[tokio::test]
async fn two_cronjobs_never_overlap() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    apply_unscheduled(&ns, "cronjobs.yaml").await;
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
    set_policy(&ns, "licences", json!({"permits": 0})).await;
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
async fn three_replicas_migrate_once_with_only_dlock_user_rights() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let migrations = async |replicas| {
        let mut count = 0;
        for pod in await_pods(&ns, "app=shop", "Running", replicas).await {
            let log = ns.kubectl(&["logs", &pod.name_any(), "-c", "migrate"]).succeeds().await;
            count += log.matches("migrating with token").count();
        }
        count
    };
    let claim = ns.dlock(&["acquire", "db-migration", "--ttl", "10m"]).succeeds().await;
    ns.apply(&example("migration.yaml")).await;
    await_waiters(&ns, "db-migration", 3).await;
    ns.dlock(&["release", &claim]).succeeds().await;
    assert_eq!(migrations(3).await, 1);

    // A later replica does not even wait for the lock.
    ns.dlock(&["acquire", "db-migration", "--ttl", "10m"]).succeeds().await;
    ns.kubectl(&["scale", "deployment/shop", "--replicas=4"]).succeeds().await;
    assert_eq!(migrations(4).await, 1);
}

#[tokio::test]
async fn a_cronjob_skips_its_turn_and_takes_the_next() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    apply_unscheduled(&ns, "skipping-cronjob.yaml").await;
    let claim = ns.dlock(&["acquire", "orders-table", "--ttl", "10m"]).succeeds().await;
    start_run(&ns, "statistics", "skipped").await;
    let by_its_rule = r#"--for=jsonpath={.status.conditions[?(@.type=="Failed")].reason}=PodFailurePolicy"#;
    ns.kubectl(&["wait", by_its_rule, "--timeout=80s", "job/skipped"]).succeeds().await;
    await_waiters(&ns, "orders-table", 0).await;

    ns.dlock(&["release", &claim]).succeeds().await;
    start_run(&ns, "statistics", "next").await;
    await_pods(&ns, "job-name=next", "Succeeded", 1).await;
    let [skipped] = &pods(&ns, "job-name=skipped").await[..] else { panic!("the Job made another Pod") };
    assert_eq!(skipped.spec.as_ref().unwrap().node_name, None);
}

#[tokio::test]
async fn two_jobs_name_two_locks_in_opposite_orders() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let locks = ["archive-table", "orders-table"];
    // Closed until both wait, so that neither Job is done before the other asks.
    for lock in locks {
        set_policy(&ns, lock, json!({"permits": 0})).await;
    }
    ns.apply(&example("several-locks.yaml")).await;
    let mut opposite = job(gated("opposite", "archive-table", "sleep 3"));
    opposite["spec"]["template"]["metadata"]["annotations"] = json!({"dlock.dev/more-locks": "[orders-table]"});
    ns.apply(&opposite.to_string()).await;
    await_waiters(&ns, "archive-table", 2).await;
    for lock in locks {
        set_policy(&ns, lock, json!({"permits": 1})).await;
    }

    let mut pods = await_pods(&ns, "dlock.dev/lock", "Succeeded", 2).await;
    pods.sort_by_key(ran);
    assert!(ran(&pods[0]).1 <= ran(&pods[1]).0, "they overlapped");
    for lock in locks {
        let token = |index: usize| -> u64 {
            let grants: Value = serde_json::from_str(&pods[index].annotations()["dlock.dev/grants"]).unwrap();
            grants[lock]["token"].as_str().unwrap().parse().unwrap()
        };
        assert!(token(0) < token(1), "{lock}");
    }
    let seen: Value = serde_json::from_str(&ns.kubectl(&["logs", "job/archive-orders"]).succeeds().await).unwrap();
    assert!(seen.as_object().unwrap().keys().eq(["archive-table", "orders-table", "schema"]), "{seen}");
}

#[tokio::test]
async fn a_helm_hook_waits_for_the_end_of_a_freeze() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    ns.dlock(&["freeze", "prod", "--reason", "incident"]).succeeds().await;
    let mut helm = ns.helm(&["install", "shop"]).arg(repository("examples/helm-hook")).start();
    await_waiters(&ns, "prod", 1).await;
    assert!(helm.is_running());
    ns.dlock(&["unfreeze", "prod"]).succeeds().await;
    assert_eq!(helm.wait().await.code, Some(0));
    assert!(ns.dlock(&["history", "prod"]).succeeds().await.contains("incident"));
}

#[tokio::test]
async fn a_container_reads_its_item_of_a_pool() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    ns.apply(&example("test-envs.yaml")).await;
    let mut pod = gated("tests", "test-envs", "echo $URL");
    pod["metadata"]["annotations"] = json!({"dlock.dev/want-item": "blue"});
    let url = json!({"fieldRef": {"fieldPath": "metadata.annotations['dlock.dev/item.url']"}});
    pod["spec"]["containers"][0]["env"] = json!([{"name": "URL", "valueFrom": url}]);
    ns.apply(&pod.to_string()).await;
    await_pods(&ns, "app=tests", "Succeeded", 1).await;
    assert_eq!(ns.kubectl(&["logs", "tests"]).succeeds().await, "https://blue.test");
}
