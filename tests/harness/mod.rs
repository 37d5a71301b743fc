//! The faults that other tests inject really happen.

use std::time::{Duration, Instant};

use crate::support::{Cluster, Recorded, Run, eventually, within};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, WatchEvent};
use tokio::time::timeout;

const SILENCE: Duration = Duration::from_millis(500);

async fn create(api: &kube::Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    let map =
        ConfigMap { metadata: ObjectMeta { name: Some(name.to_owned()), ..Default::default() }, ..Default::default() };
    api.create(&Default::default(), &map).await
}

#[tokio::test]
async fn the_proxy_loses_and_delays_requests() {
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    let (direct, proxied) = (ns.api::<ConfigMap>(), ns.through(&proxy).api());

    proxy.drop_answer("POST", "/configmaps");
    create(&proxied, "dropped").await.unwrap_err();
    direct.get("dropped").await.unwrap();

    let trap = proxy.hold_request("POST", "/configmaps");
    tokio::select! {
        _ = create(&proxied, "late") => panic!("a held request was answered"),
        _ = trap.sprung() => {}
    }
    direct.get("late").await.unwrap_err();
    trap.release().await;
    direct.get("late").await.unwrap();
    assert_eq!(proxy.count(|request| request.is_write()), 2);

    proxy.blackhole();
    timeout(SILENCE, proxied.get("late")).await.unwrap_err();
    proxy.refuse();
    proxied.get("late").await.unwrap_err();
    proxy.heal();
    let mut get = ns.through(&proxy).kubectl(&["get", "configmap/late"]);
    get.succeeds().await;

    let stranger = ns.as_service_account("stranger").await.through(&proxy);
    let refusal = stranger.api::<ConfigMap>().get("late").await.unwrap_err();
    assert!(refusal.to_string().contains("forbidden"), "{refusal}");
}

#[tokio::test]
async fn the_proxy_stalls_and_expires_watches() {
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    let api = ns.through(&proxy).api::<ConfigMap>();
    let list = api.list(&Default::default()).await.unwrap();
    let version = list.metadata.resource_version.unwrap();
    let events = api.watch(&Default::default(), &version).await.unwrap();
    let mut events = events.boxed();

    proxy.stall_watches();
    create(&api, "a").await.unwrap();
    timeout(SILENCE, events.next()).await.unwrap_err();
    proxy.heal();
    let event = within("an event comes", events.try_next()).await.unwrap();
    assert!(matches!(event, Some(WatchEvent::Added(_))));

    proxy.expire_watches();
    let event = within("the watch ends", events.try_next()).await.unwrap();
    assert!(matches!(event, Some(WatchEvent::Error(status)) if status.code == 410));
}

#[tokio::test]
async fn the_proxy_delays_requests_answers_and_events() {
    const EACH_WAY: Duration = Duration::from_millis(300);
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    let api = ns.through(&proxy).api::<ConfigMap>();
    let version = api.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
    let mut events = api.watch(&Default::default(), &version).await.unwrap().boxed();

    proxy.delay(EACH_WAY);
    let sent = Instant::now();
    let (answered, shown) = tokio::join!(async { create(&api, "a").await.map(|_| Instant::now()).unwrap() }, async {
        within("an event comes", events.try_next()).await.map(|_| Instant::now()).unwrap()
    });
    let arrived = proxy.requests().into_iter().find(Recorded::is_write).unwrap().at;
    assert!(arrived - sent >= EACH_WAY && answered - arrived >= EACH_WAY && shown - arrived >= EACH_WAY);

    proxy.delay(Duration::from_secs(3600));
    proxy.heal();
    within("the link is quick again", api.get("a")).await.unwrap();
}

#[tokio::test]
async fn the_proxy_answers_chosen_requests_with_headers() {
    let ns = Cluster::shared().namespace().await;
    let proxy = ns.proxy().await;
    let proxied = ns.through(&proxy);
    proxy.intercept_if(Recorded::is_list, 429, &[("Retry-After", "8")], "slow down");

    create(&proxied.api(), "a").await.unwrap();
    proxied.api::<ConfigMap>().get("a").await.unwrap();
    for path in [&format!("/api/v1/namespaces/{}/configmaps?limit=1", ns.name), "/apis/dlock.dev/v1alpha1/lockclaims"] {
        let list = http::Request::get(path).body(Vec::new().into()).unwrap();
        let answer = proxied.client().send(list).await.unwrap();
        assert_eq!((answer.status().as_u16(), answer.headers()["retry-after"].to_str().unwrap()), (429, "8"));
    }
}

#[tokio::test]
async fn a_frozen_api_server_gets_every_other_connection() {
    let cluster = Cluster::without_crds().await;
    let balancer = cluster.balancer().await;
    let ns = cluster.namespace().await;
    create(&ns.api(), "a").await.unwrap();
    let read_on_new_connection = async || ns.behind(&balancer).api::<ConfigMap>().get("a").await.unwrap();

    cluster.script("signal").args(["kube-apiserver-2", "STOP"]).succeeds().await;
    within("the first answers", read_on_new_connection()).await;
    let mut second = std::pin::pin!(read_on_new_connection());
    timeout(SILENCE, &mut second).await.unwrap_err();
    cluster.script("signal").args(["kube-apiserver-2", "CONT"]).succeeds().await;
    within("the second answers", second).await;
}

#[tokio::test]
async fn a_restore_takes_etcd_back_to_an_earlier_revision() {
    let cluster = Cluster::without_crds().await;
    let ns = cluster.namespace().await;
    let api = ns.api::<ConfigMap>();
    let version = |map: ConfigMap| map.metadata.resource_version.unwrap().parse::<u64>().unwrap();
    create(&api, "kept").await.unwrap();
    cluster.script("snapshot").succeeds().await;
    // Far more revisions than the API server's own writes will add.
    let mut highest = 0;
    for number in 0..200 {
        highest = version(create(&api, &format!("lost-{number}")).await.unwrap());
    }

    cluster.script("restore").succeeds().await;
    eventually("the API server reaches etcd", async || api.get("kept").await.is_ok()).await;
    assert!(api.get_opt("lost-0").await.unwrap().is_none());
    assert!(version(create(&api, "later").await.unwrap()) < highest);
}
