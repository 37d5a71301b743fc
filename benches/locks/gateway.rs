//! Many callers of the HTTP gateway, against as many that write their claims themselves.

use std::{cell::Cell, collections::HashSet, fs, time::Duration};

use http::{Request, header::AUTHORIZATION};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    report::{self, median},
    stage::{Stage, cycle},
    support::{Process, Run, free_port},
    throughput::repeat,
};

const CALLERS: usize = 200;
const ROUNDS: usize = 3;
const LOOK: Duration = Duration::from_millis(500);

/// Its open connections to this port.
fn connections(process: &Process, port: u16) -> usize {
    let files = fs::read_dir(format!("/proc/{}/fd", process.child.id())).unwrap();
    let own: HashSet<_> = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).collect();
    let is_counted = |line: &&str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        fields[2].ends_with(&format!(":{port:04X}"))
            && own.contains(std::path::Path::new(&format!("socket:[{}]", fields[9])))
    };
    fs::read_to_string("/proc/net/tcp").unwrap().lines().skip(1).filter(is_counted).count()
}

pub async fn many_callers(stage: &Stage) {
    let (room, _operator) = stage.served_room().await;
    let (ns, address) = (&room.namespace, format!("127.0.0.1:{}", free_port()));
    let gateway = ns.dlock(&["serve", "--listen", &address, "--max-waiting-per-caller", "1000"]).start();
    gateway.wait_for_log("listening").await;
    let account = format!("--serviceaccount={}:caller", ns.name);
    ns.kubectl(&["create", "rolebinding", "caller", "--clusterrole=cluster-admin", &account]).succeeds().await;
    let token = ns.token("caller").await;
    // Both sides have the same account, and so the same share of the API server.
    let client = dlock::Client::from_config(ns.with_token(&token).config()).unwrap();
    let http = kube::Client::try_from(kube::Config::new(format!("http://{address}").parse().unwrap())).unwrap();
    let call = async |request: http::request::Builder, body: String| {
        let request = request.header(AUTHORIZATION, format!("Bearer {token}")).body(body.into()).unwrap();
        http.request_text(request).await.unwrap()
    };
    let claims = format!("/v1/namespaces/{}/claims", ns.name);
    let by_gateway = async |lock: &mut String| {
        let granted = call(Request::post(&claims), json!({"lock": lock, "waitTimeout": "1m"}).to_string()).await;
        let granted: Value = serde_json::from_str(&granted).unwrap();
        call(Request::delete(format!("{claims}/{}", granted["claim"].as_str().unwrap())), String::new()).await;
    };

    let (port, most) = (ns.config().cluster_url.port_u16().unwrap(), Cell::new(0));
    let count = async || loop {
        most.set(most.get().max(connections(&gateway, port)));
        sleep(LOOK).await;
    };
    let names: Vec<_> = (0..stage.size(CALLERS)).map(|number| format!("lock-{number}")).collect();
    let (mut raw, mut served) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        raw.push(repeat(stage, names.clone(), async |lock| _ = cycle(&client, lock).await).await.1);
        tokio::select! {
            (_, rate) = repeat(stage, names.clone(), &by_gateway) => served.push(rate),
            () = count() => {}
        }
    }
    let (raw, served, most) = (median(&raw), median(&served), most.get());
    let measured = format!("{served:.0} cycles a second, {:.2} × raw claims ({raw:.0})", served / raw);
    report::row("the gateway with 200 callers", measured, "at least 0.9 ×", served >= 0.9 * raw);
    report::row("the same: connections to the API server", most.to_string(), "at most 50", most <= 50);
}
