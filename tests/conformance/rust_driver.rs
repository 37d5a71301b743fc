//! The Rust client's driver. It runs inside a copy of the test program, or of the benchmark.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::Rc,
    sync::Mutex,
    time::{Duration, Instant},
};

use dlock::{Acquire, Client, Error, Event, Guard, Guards, Hold};
use futures::{FutureExt, future::select_all};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, LocalSet, spawn_local},
};

use super::words::{error, without_nulls};

/// With this variable set, the program is the driver.
pub const SWITCH: &str = "DLOCK_RUST_DRIVER";
pub const HOST_TEST: &str = "conformance::the_rust_driver_ends_with_its_input";

enum Held {
    One(Guard),
    Several(Guards),
}

impl Held {
    fn holds(&self) -> Vec<Hold> {
        match self {
            Self::One(guard) => vec![guard.hold()],
            Self::Several(guards) => guards.holds().to_vec(),
        }
    }
}

#[derive(Default)]
struct Requests {
    held: HashMap<String, Held>,
    /// Each acquires, and then waits for the loss.
    tasks: HashMap<String, AbortHandle>,
}

type Shared = Rc<RefCell<Requests>>;

static OBSERVED: Mutex<Vec<Value>> = Mutex::new(Vec::new());

fn observe(event: &Event<'_>) {
    let (kind, elapsed) = (format!("{:?}", event.kind).to_lowercase(), event.elapsed.as_millis() as u64);
    let (lock, token, error) = (event.lock, event.token, event.error.map(error));
    OBSERVED
        .lock()
        .unwrap()
        .push(json!({"kind": kind, "lock": lock, "token": token, "elapsed": elapsed, "error": error}));
}

pub async fn run() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let (client, requests) = (Client::connect().await.unwrap().with_observer(observe), Shared::default());
    let (sender, mut orders) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line.unwrap())));
    say("", "ready", json!({}));
    let obey_all = async {
        while let Some(line) = orders.recv().await {
            obey(serde_json::from_str(&line).unwrap(), &client, &requests);
        }
    };
    LocalSet::new().run_until(obey_all).await;
}

fn say(id: &str, event: &str, mut fields: Value) {
    (fields["id"], fields["event"]) = (json!(id), json!(event));
    println!("{}", without_nulls(fields));
}

fn obey(order: Value, client: &Client, shared: &Shared) {
    let (id, requests) = (order["id"].as_str().unwrap().to_owned(), &mut *shared.borrow_mut());
    match order["op"].as_str().unwrap() {
        "acquire" => {
            let locks = order["locks"].as_array().unwrap().iter().map(|lock| request(client, lock, requests)).collect();
            let task = spawn_local(keep(id.clone(), acquire(locks, millis(&order["timeout"])), shared.clone()));
            requests.tasks.insert(id, task.abort_handle());
        }
        "takeOver" => {
            let client = client.clone();
            let taken = async move { client.take_over(order["text"].as_str().unwrap()).await.map(Held::One) };
            requests.tasks.insert(id.clone(), spawn_local(keep(id, taken, shared.clone())).abort_handle());
        }
        "inspect" => {
            let client = client.clone();
            spawn_local(async move {
                let outcome = client.inspect(order["lock"].as_str().unwrap()).await;
                say(
                    &id,
                    "inspected",
                    outcome.map_or_else(|it| json!({"error": error(&it)}), |it| json!({"report": it})),
                );
            });
        }
        "observed" => say(&id, "observed", json!({"events": *OBSERVED.lock().unwrap()})),
        "cancel" if !requests.held.contains_key(&id) => {
            if let Some(task) = requests.tasks.remove(&id) {
                task.abort();
                say(&id, "failed", json!({"error": {"kind": "Cancelled"}}));
            }
        }
        "cancel" => {}
        "check" => {
            let (valid, left) = match &requests.held[&id] {
                Held::One(guard) => (guard.is_valid(), guard.valid_for()),
                Held::Several(guards) => (guards.is_valid(), guards.valid_for()),
            };
            say(&id, "checked", json!({"valid": valid, "validFor": left.map(|left| left.as_millis() as u64)}));
        }
        "extend" => {
            let Some(Held::One(mut guard)) = requests.held.remove(&id) else { panic!("it needs one hold") };
            let shared = shared.clone();
            spawn_local(async move {
                let outcome = guard.extend_ttl(millis(&order["ttl"]).unwrap()).await;
                shared.borrow_mut().held.insert(id.clone(), Held::One(guard));
                say(&id, "extended", json!({"error": outcome.err().as_ref().map(error)}));
            });
        }
        _ => {
            requests.tasks.remove(&id).unwrap().abort();
            let held = requests.held.remove(&id).unwrap();
            spawn_local(async move {
                let outcome = match held {
                    Held::One(guard) if order["op"] == "handOver" => guard.hand_over().await.map(Some),
                    held => end(held, &order).await.map(|()| None),
                };
                say(&id, "ended", outcome.map_or_else(|it| json!({"error": error(&it)}), |text| json!({"text": text})));
            });
        }
    }
}

async fn acquire(mut locks: Vec<Acquire>, timeout: Option<Duration>) -> Result<Held, Error> {
    match locks.len() {
        1 => locks.remove(0).await.map(Held::One),
        _ => timeout.into_iter().fold(dlock::lock_all(locks), |all, it| all.timeout(it)).await.map(Held::Several),
    }
}

async fn keep(id: String, request: impl Future<Output = Result<Held, Error>>, shared: Shared) {
    let began = Instant::now();
    let outcome = request.await;
    let micros = began.elapsed().as_micros() as u64;
    let held = match outcome {
        Ok(held) => held,
        Err(cause) => {
            shared.borrow_mut().tasks.remove(&id);
            return say(&id, "failed", json!({"error": error(&cause)}));
        }
    };
    let holds = held.holds();
    let describe = |hold: &Hold| {
        let data = hold.item().map(|_| hold.item_data());
        json!({"claim": hold.claim(), "token": hold.token(), "slot": hold.slot(), "item": hold.item(), "itemData": data})
    };
    shared.borrow_mut().held.insert(id.clone(), held);
    say(&id, "granted", json!({"holds": holds.iter().map(describe).collect::<Vec<_>>(), "micros": micros}));
    let loss = select_all(holds.iter().map(|hold| hold.lost().boxed())).await.0;
    say(&id, "lost", json!({"error": error(&loss)}));
}

async fn end(held: Held, order: &Value) -> Result<(), Error> {
    match (held, order["op"].as_str().unwrap(), order["reason"].as_str()) {
        (Held::One(guard), _, Some(reason)) => guard.abandon(reason).await,
        (Held::Several(guards), _, Some(reason)) => guards.abandon(reason).await,
        (Held::One(guard), "done", _) => guard.done().await.map(drop),
        (Held::Several(guards), "done", _) => guards.done().await.map(drop),
        (Held::One(guard), ..) => guard.release().await,
        (Held::Several(guards), ..) => guards.release().await,
    }
}

fn millis(value: &Value) -> Option<Duration> {
    value.as_u64().map(Duration::from_millis)
}

fn request(client: &Client, lock: &Value, requests: &Requests) -> Acquire {
    let add = |request: Acquire, (option, value): (&String, &Value)| {
        let (text, number) = (value.as_str().unwrap_or_default(), value.as_i64().unwrap_or_default());
        match option.as_str() {
            "lock" => request,
            "ttl" if text == "never" => request.no_expiry(),
            "ttl" => request.ttl(millis(value).unwrap()),
            "timeout" => request.timeout(millis(value).unwrap()),
            "minHold" => request.min_hold(millis(value).unwrap()),
            "permits" => request.permits(number as u32),
            "priority" => request.priority(number as i32),
            "shared" => request.shared(),
            "manualRecovery" => request.manual_recovery(),
            "preempt" => request.preempt(),
            "holder" => request.holder(text),
            "note" => request.note(text),
            "lockNamespace" => request.lock_namespace(text),
            "once" => request.once(text),
            "rememberFor" => request.remember_for(millis(value).unwrap()),
            "supersede" => request.supersede(text),
            "sequence" => request.sequence(number as u64),
            "overrideFreeze" => request.override_freeze(text),
            "reenterEnclosing" => request.reenter_enclosing(),
            "item" => request.item(text),
            "reenter" if let Held::One(outer) = &requests.held[text] => request.reenter(outer),
            _ => panic!("no such option: {option}"),
        }
    };
    lock.as_object().unwrap().iter().fold(client.lock(lock["lock"].as_str().unwrap()), add)
}
