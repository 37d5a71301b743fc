//! Work that must succeed only once.

use dlock::{Receipt, reason};

use super::*;
use crate::support::{
    Recorded, Run,
    objects::{Fields, User, assert_mentions},
};

impl Scene {
    async fn keys(&self) -> Vec<String> {
        let done = self.ns.locks().get("db").await["status"]["done"].take();
        done.as_array().into_iter().flatten().map(|done| done.text("/key").to_owned()).collect()
    }

    async fn succeed(&self, key: &str) {
        assert_eq!(held(self.client.lock("db").once(key)).await.done().await, Ok(Receipt::Recorded));
    }
}

#[tokio::test]
async fn each_tries_in_turn_until_one_reports_success() {
    let scene = Scene::new().await;
    let request = || scene.client.lock("db").once("v7");
    let alice = held(request()).await;
    let bob = scene.enqueue(request(), "bob").await;
    let carol = scene.enqueue(request(), "carol").await;
    let dave = scene.enqueue(request(), "dave").await;
    alice.release().await.unwrap();
    drop(outcome(bob).await.unwrap());
    let carol = outcome(carol).await.unwrap();
    let (claim, hold) = (carol.claim().to_owned(), carol.hold());
    assert_eq!(carol.done().await, Ok(Receipt::Recorded));
    assert!(!hold.is_valid());

    let when = scene.ns.locks().get("db").await.text("/status/done/0/at").parse::<jiff::Timestamp>().unwrap();
    for error in [outcome(dave).await.unwrap_err(), refused(scene.proxied.lock("db").once("v7")).await] {
        let Error::AlreadyDone { holder, at, .. } = error else { panic!("{error:?}") };
        assert_eq!((holder.as_deref(), at.map(|at| at.as_second())), (Some("carol"), Some(when.as_second())));
    }
    assert_eq!(scene.proxy.count(|request| request.method == "POST"), 0);
    let left = scene.ns.claims().list().await;
    assert_eq!(left.iter().map(|it| (it.name(), it.reason())).collect::<Vec<_>>(), [(&*claim, reason::DONE)]);
}

#[tokio::test]
async fn run_once_records_only_ok() {
    let scene = Scene::new().await;
    let run = async |output: Result<u8, u8>| {
        within("it ends", scene.client.lock("db").run_once("v7", async |_| output)).await
    };
    assert_eq!(run(Err(1)).await, Ok(Err(1)));
    assert_eq!(run(Ok(2)).await, Ok(Ok(2)));
    assert!(matches!(run(Ok(3)).await, Err(Error::AlreadyDone { .. })));
    let undecided = scene.client.lock("db").once("v8").run(async |_| ()).await.unwrap_err();
    assert_mentions(&undecided.to_string(), &["run_once"]);
}

#[tokio::test]
async fn work_that_was_told_to_stop_is_not_recorded() {
    let scene = Scene::new().await;
    let guard = held(scene.client.lock("db").once("v7")).await;
    scene.revoke(guard.claim()).await;
    within("it hears", guard.lost()).await;
    assert_lost(&guard.done().await.unwrap_err(), reason::REVOKED);

    let stops_when_told = async |hold: dlock::Hold| {
        scene.revoke("second").await;
        hold.lost().await;
        Ok::<_, ()>(())
    };
    let run = scene.client.lock("db").claim_name("second").run_once("v7", stops_when_told);
    assert_lost(&within("it ends", run).await.unwrap_err(), reason::REVOKED);
    scene.succeed("v7").await;
}

#[tokio::test]
async fn a_report_survives_a_lost_answer_a_failure_and_a_stalled_watch() {
    let scene = Scene::new().await;
    let guard = held(scene.proxied.lock("db").once("v7").ttl(LONG_TTL)).await;
    scene.proxy.stall_watches();
    let lost = scene.proxy.drop_answer("PATCH", "/lockclaims/");
    assert_eq!(within("it is recorded", guard.done()).await, Ok(Receipt::Recorded));
    lost.sprung().await;
    scene.proxy.heal();

    let guard = held(scene.proxied.lock("db").once("v8").ttl(LONG_TTL)).await;
    scene.proxy.intercept("/lockclaims/", 503, "down");
    scene.proxy.forget_requests();
    drop(guard.done());
    eventually("it fails twice", async || scene.proxy.count(|seen| seen.method == "PATCH") >= 2).await;
    scene.proxy.heal();
    eventually("both are recorded", async || scene.keys().await == ["v8", "v7"]).await;
    assert_eq!(scene.proxy.count(|seen| seen.method == "DELETE"), 0);
}

#[tokio::test]
async fn with_no_operator_a_report_is_stored_and_a_done_key_spares_every_lock() {
    let mut scene = Scene::new().await;
    scene.succeed("v6").await;
    let guard = held(scene.client.lock("db").once("v7")).await;
    scene.operator.kill();
    let all = dlock::lock_all([scene.proxied.lock("a").once("new"), scene.proxied.lock("db").once("v6")]);
    let skipped = within("it ends", all.into_future()).await.unwrap_err();
    assert!(matches!(skipped, Error::AlreadyDone { .. }), "{skipped:?}");
    assert_eq!(scene.proxy.count(Recorded::is_write), 0);
    assert_eq!(guard.done().await, Ok(Receipt::Stored));
    scene.operator.restart().await;
    eventually("it is recorded", async || scene.keys().await == ["v7", "v6"]).await;
}

#[tokio::test]
async fn a_request_that_is_dropped_while_it_reads_its_key_leaves_no_claim() {
    let scene = Scene::new().await;
    let read = scene.proxy.hold_answer("GET", "/donekeys/");
    tokio::select! {
        outcome = scene.proxied.lock("db").once("v7").into_future() => drop(outcome),
        () = read.sprung() => {}
    }
    read.release().await;
    held(scene.proxied.lock("db").once("v7").ttl(LONG_TTL)).await.release().await.unwrap();
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn a_retry_under_a_chosen_name_learns_that_it_is_done() {
    let scene = Scene::new().await;
    // With no right to read the key, only the claim can tell.
    let reads_key = |it: &Recorded| it.matches("GET", "/donekeys/") || it.matches("GET", "/distributedlocks/");
    scene.proxy.intercept_if(reads_key, 403, &[], "not for you");
    let request = |key: &str| scene.proxied.lock("db").claim_name("job").once(key);
    let guard = held(request("v7")).await;
    assert_mentions(&refused(request("v8")).await.to_string(), &["another `once`"]);
    assert_mentions(&refused(request("v7").remember_for(LONG_TTL)).await.to_string(), &["another `rememberFor`"]);
    guard.done().await.unwrap();
    assert!(matches!(refused(request("v7")).await, Error::AlreadyDone { .. }));
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn forgetting_keys_side_by_side_loses_none_and_keeps_the_annotation_short() {
    let scene = Scene::new().await;
    for key in ["a", "b", "c", "d"] {
        scene.succeed(key).await;
    }
    // So that the first two requests are both on the lock, and the one that was held back has to read it again.
    scene.operator.pause();
    let trap = scene.proxy.hold_request("PATCH", "/distributedlocks/");
    let asked = async || scene.ns.locks().get("db").await["metadata"]["annotations"]["dlock.dev/forget"].take();
    let uids = async || asked().await.as_str().map_or(0, |uids| uids.split(',').count());
    let overtake = async {
        trap.sprung().await;
        let let_through = async {
            eventually("one is stored", async || uids().await == 1).await;
            trap.release().await;
            eventually("both are stored", async || uids().await == 2).await;
            scene.operator.resume();
        };
        tokio::join!(scene.client.forget("db", "b"), let_through).0
    };
    let (a, b) = tokio::join!(scene.proxied.forget("db", "a"), overtake);
    assert_eq!([a.unwrap().key, b.unwrap().key], ["a", "b"]);
    eventually("the lock shows neither", async || scene.keys().await == ["d", "c"]).await;

    let lost = scene.proxy.drop_answer("PATCH", "/distributedlocks/");
    let record = scene.proxied.forget("db", "c").await.unwrap();
    lost.sprung().await;
    assert_eq!(asked().await, record.uid);
    scene.succeed("a").await;
}

#[tokio::test]
async fn mistakes_name_the_next_step() {
    let scene = Scene::new().await;
    let db = || scene.proxied.lock("db");
    for (request, cause) in [
        (db().once(""), "empty"),
        (db().once("é".repeat(127)), "254 bytes"),
        (db().once("v7").shared(), "needs a mutex"),
        (db().once("v7").permits(2), "needs a mutex"),
    ] {
        let error = refused(request).await;
        assert!(matches!(&error, Error::Invalid { message, .. } if message.contains(cause)), "{error:?}");
    }
    assert_eq!(scene.proxy.requests().len(), 0);
    assert!(matches!(held(db()).await.done().await, Err(Error::Invalid { .. })));
    assert!(scene.claims().await.is_empty());
    scene.succeed(&"x".repeat(253)).await;
}

#[tokio::test]
async fn crds_that_lack_the_field_ask_for_an_upgrade() {
    let ns = Cluster::private().await.namespace().await;
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    let remove = |path| json!({"op": "remove", "path": format!("{spec}/{path}")});
    let older = json!(["x-kubernetes-validations", "properties/once"].map(remove)).to_string();
    ns.kubectl(&["patch", "crd/lockclaims.dlock.dev", "--type=json", "-p", &older]).succeeds().await;
    eventually("the field is unknown", async || {
        let spec = json!({"lock": "db", "once": "v7"});
        let probe = ns.claims().try_create(json!({"generateName": "probe-"}), spec).await;
        probe.is_ok_and(|claim| claim["spec"]["once"].is_null())
    })
    .await;
    let error = refused(client_of(&ns).lock("db").once("v7")).await;
    assert_mentions(&error.to_string(), &["lack spec.once", "helm upgrade"]);
}
