//! The faults that other tests inject really happen.

use std::time::Duration;

use crate::support::{Cluster, Run, within};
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
