//! Many callers of the HTTP gateway, against as many that write their claims themselves.

use std::{cell::Cell, collections::HashSet, fs, time::Duration};

use http::{Request, header::AUTHORIZATION};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    report::{self, median},
    stage::{Room, Stage, cycle},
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

/// The writes and the reads of dlock's objects so far, the operator's too.
async fn requests(room: &Room) -> [f64; 2] {
    let answered = room.answered().await;
    let count = |verb| answered.count(&[("group", "dlock.dev"), ("verb", verb)]);
    [["POST", "PUT", "PATCH", "DELETE"].into_iter().map(count).sum(), count("GET")]
}

/// One way to take locks, over all its rounds.
#[derive(Default)]
struct Side {
    rates: Vec<f64>,
    cycles: f64,
    writes: f64,
    reads: f64,
}

impl Side {
    async fn add_round(&mut self, room: &Room, round: impl Future<Output = (f64, f64)>) {
        let [writes_before, reads_before] = requests(room).await;
        let (cycles, rate) = round.await;
        let [writes, reads] = requests(room).await;
        self.rates.push(rate);
        self.cycles += cycles;
        self.writes += writes - writes_before;
        self.reads += reads - reads_before;
    }

    fn cost(&self) -> String {
        format!("{:.1} writes and {:.1} reads", self.writes / self.cycles, self.reads / self.cycles)
    }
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
    let (mut raw, mut served) = (Side::default(), Side::default());
    for _ in 0..ROUNDS {
        raw.add_round(&room, repeat(stage, names.clone(), async |lock| _ = cycle(&client, lock).await)).await;
        tokio::select! {
            () = served.add_round(&room, repeat(stage, names.clone(), &by_gateway)) => {}
            () = count() => {}
        }
    }
    let costs = format!("{}; raw claims make {}", served.cost(), raw.cost());
    let (raw, served, most) = (median(&raw.rates), median(&served.rates), most.get());
    let measured = format!("{served:.0} cycles a second, {:.2} × raw claims ({raw:.0})", served / raw);
    report::row("the gateway with 200 callers", measured, "at least 0.9 ×", served >= 0.9 * raw);
    report::note("the same: requests in a cycle", costs);
    report::row("the same: connections to the API server", most.to_string(), "at most 50", most <= 50);
}
