//! A name that is mistyped, of the wrong kind, or in another namespace.

use super::stage::{Stage, dlock, ends, in_order, sh};
use crate::support::{Cluster, Run, objects::assert_mentions};

#[tokio::test]
async fn a_locks_name_in_place_of_a_claims_is_answered_with_its_holder() {
    let stage = Stage::new().await;
    let user = stage.user().await;
    let claim = stage.ok("acquire db --ttl 1h --holder alice").await;
    let other = stage.ok("acquire order:42 --ttl 1h").await;
    for (arguments, code, meant) in [
        ("release db", 76, &claim),
        ("release db --if-exists", 0, &claim),
        ("abandon db --reason failed --if-exists", 0, &claim),
        ("renew db --ttl 2h", 76, &claim),
        ("release dlock/db", 2, &claim),
        ("renew order:42", 2, &other),
    ] {
        let verb = arguments.split(' ').next().unwrap();
        ends(dlock(&user, arguments), code, &format!("If that hold is yours: dlock {verb} {meant} -n")).await;
    }
    assert_eq!(stage.claims().await.len(), 2);

    let advice = ends(dlock(&user, "release db"), 76, "alice holds it").await.stderr;
    sh(&user, advice.rsplit_once(": ").unwrap().1).succeeds().await;
    stage.status_shows("db", "Free").await;
    ends(stage.start("release db"), 76, "Nobody holds it").await;
    assert_eq!(ends(stage.start("release db --if-exists"), 0, "").await.stderr, "");

    stage.policy("short-way", "holder: bob, ttl: 1h").await;
    stage.status_shows("short-way", "holding").await;
    let advice = ends(stage.start("release short-way"), 76, "through spec.holder").await.stderr;
    sh(&stage, advice.split_once("To release that: ").unwrap().1).succeeds().await;
    stage.status_shows("short-way", "Free").await;
}

#[tokio::test]
async fn a_name_that_no_lock_has_says_so_first_and_suggests_the_one_that_was_meant() {
    let (stage, elsewhere) = (Stage::new().await, Cluster::shared().namespace().await);
    // No other test has a lock of this name.
    let (ns, name) = (&stage.name, format!("db-migration-{}", stage.name));
    let claim = stage.ok(&format!("acquire {name} --ttl 1h --holder alice")).await;
    stage.policy("unrelated", "permits: 1").await;
    let meant = format!("dlock status {name} -n {ns}\n");
    let typo = name.replace("tion", "toin");
    for (typed, place) in [
        (&*typo, ns),
        (&name.to_uppercase(), ns),
        ("db-migration", ns),
        (&format!("dlock/{name}"), ns),
        (&format!("distributedlock.dlock.dev/{name}"), ns),
        (&claim, ns),
        (&format!("lc/{claim}"), ns),
        (&name, &elsewhere.name),
    ] {
        for verb in ["status", "break --now --reason test"] {
            let said = ends(stage.start(&format!("{verb} {typed} -n {place}")), 0, "").await.stdout;
            assert!(said.starts_with(&format!("no such lock: {typed} in namespace {place}\n")), "{said}");
            assert!(said.ends_with(&meant) && !said.contains("unrelated"), "{said}");
        }
    }
    in_order(&stage.ok(&format!("status -A {typo}")).await, &["no such lock", "any namespace", "held by alice"]);
    let (missing, present) = (stage.report(&typo).await, stage.report(&name).await);
    assert_eq!((&missing["exists"], &missing["phase"]), (&false.into(), &"Free".into()));
    assert_eq!((&present["exists"], &present["phase"]), (&true.into(), &"Held".into()));
}

#[tokio::test]
async fn a_user_is_told_of_no_lock_that_their_rights_do_not_show() {
    let (home, other) = tokio::join!(Stage::new(), Stage::new());
    other.ok("acquire db --ttl 1h --holder alice").await;
    let said = ends(dlock(&home.user().await, "status db"), 0, "").await.stdout;
    assert_mentions(&said, &["no such lock", "name that namespace with -n"]);
    assert!(!said.contains("alice") && !said.contains(&other.name), "{said}");
}

#[tokio::test]
async fn a_new_lock_whose_name_looks_like_a_list_or_a_reference_is_questioned() {
    let stage = Stage::new().await;
    ends(stage.start("run db-a,db-b -- true"), 0, "That is one lock").await;
    ends(stage.start("run dlock/db -- true"), 0, "not the same lock as db").await;
}
