//! `Retry-After` is obeyed.

use std::time::Duration;

use serde_json::json;

use super::run;
use crate::support::{
    Proxy, Recorded, Run, eventually,
    objects::{User, served, served_through_proxy},
};

const PAUSE: Duration = Duration::from_secs(8);

fn throttle(proxy: &Proxy, wanted: impl Fn(&Recorded) -> bool + Send + 'static) {
    proxy.intercept_if(wanted, 429, &[("Retry-After", "8")], "Too many requests, please try again later.");
    proxy.forget_requests();
}

async fn assert_second_waits(proxy: &Proxy, wanted: impl Fn(&Recorded) -> bool) {
    eventually("it tries again", async || proxy.count(&wanted) >= 2).await;
    let times: Vec<_> = proxy.requests().into_iter().filter(wanted).map(|request| request.at).collect();
    assert!(times[1] - times[0] >= PAUSE, "{:?}", times[1] - times[0]);
}

#[tokio::test]
async fn by_a_client_that_files_and_watches() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    throttle(&proxy, |_| true);
    let mut client = run(&ns.through(&proxy), &["db", "--wait", "2m"]).start();
    assert_second_waits(&proxy, Recorded::is_write).await;
    assert_second_waits(&proxy, Recorded::is_watch).await;
    proxy.heal();
    assert_eq!(client.wait().await.code, Some(0));
}

#[tokio::test]
async fn by_a_holder() {
    let (ns, _operator) = served().await;
    let proxy = ns.proxy().await;
    throttle(&proxy, |request| request.method == "PATCH");
    let _holder = ns.through(&proxy).dlock(&["run", "db", "--", "sleep", "99"]).start();
    assert_second_waits(&proxy, |request| request.method == "PATCH").await;
}

#[tokio::test]
async fn by_the_operators_writes() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    throttle(&proxy, Recorded::is_write);
    ns.claim("a", json!({})).await;
    assert_second_waits(&proxy, Recorded::is_write).await;
    proxy.heal();
    ns.granted("a").await;
}

#[tokio::test]
async fn by_the_operators_watches() {
    let (ns, proxy, _operator) = served_through_proxy().await;
    let is_watch_of_claims = |request: &Recorded| request.is_watch() && request.path.contains("/lockclaims");
    throttle(&proxy, is_watch_of_claims);
    eventually("a watch is refused", async || proxy.count(is_watch_of_claims) >= 2).await;
    proxy.forget_requests();
    assert_second_waits(&proxy, is_watch_of_claims).await;
    proxy.heal();
    ns.holds("a", json!({})).await;
}
