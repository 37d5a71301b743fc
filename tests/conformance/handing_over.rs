//! Holds that pass between processes.

use dlock::Error;
use serde_json::{Value, json};

use super::{Language, Request, scene::*};
use crate::support::objects::*;

pub async fn hand_over(request: &Request<'_>) -> String {
    request.order("handOver", json!({}));
    text(&request.event(&["ended"]).await["text"]).to_owned()
}

pub async fn a_hold_passes_to_another_process_and_back_and_each_text_works_once(language: Language) {
    let scene = Scene::new(language).await;
    let (request, hold) = scene.driver.hold(json!({"lock": "page:7", "ttl": LONG_TTL, "once": "v7"})).await;
    let first = hand_over(&request).await;
    assert_eq!(first, format!("{}_{}_{}_0", scene.ns.name, text(&hold["claim"]), token(&hold)));
    assert!(matches!(scene.rival.try_lock("page:7").await, Err(Error::Busy { .. })));

    let guard = scene.rival.take_over(&first).await.unwrap();
    assert_eq!(guard.token(), token(&hold));
    assert_error(&scene.driver.take_over(&first).failed().await, "Lost", "TakenOver");
    let second = guard.hand_over().await.unwrap();

    // As when a request is sent twice, and one answer is lost too.
    let lost_answer = scene.proxy.drop_answer("PATCH", "/lockclaims/");
    let takers = [(); 3].map(|()| scene.driver.take_over(&format!(" {second}\n")));
    let mut winners = Vec::new();
    for taker in &takers {
        match taker.event(&["granted", "failed"]).await {
            event if event["event"] == "granted" => winners.push((taker, event["holds"][0].clone())),
            event => assert_error(&event["error"], "Lost", "TakenOver"),
        }
    }
    lost_answer.sprung().await;
    let [(winner, same)] = &winners[..] else { panic!("{} have the hold", winners.len()) };
    assert_eq!(*same, hold);

    let third = hand_over(winner).await;
    let last = scene.driver.take_over(&third);
    last.granted().await;
    assert_eq!(last.end("done", json!({})).await, Value::Null);
    assert!(matches!(scene.rival.lock("page:7").once("v7").await, Err(Error::AlreadyDone { .. })));
    assert_eq!(scene.driver.take_over(&third).failed().await["kind"], "Lost");
}

pub async fn a_hold_that_was_handed_over_expires_unless_its_taker_renews_it(language: Language) {
    let scene = Scene::new(language).await;
    let (given, hold) = scene.driver.hold(json!({"lock": "given", "ttl": SHORT_TTL})).await;
    let kept = scene.rival.lock("kept").ttl(std::time::Duration::from_millis(SHORT_TTL)).await.unwrap();
    let taker = scene.driver.take_over(&kept.hand_over().await.unwrap());
    let taken = taker.granted().await;
    let unused = hand_over(&given).await;
    scene.ns.claims().in_phase(text(&hold["claim"]), "Expired").await;
    assert_error(&scene.driver.take_over(&unused).failed().await, "Lost", "TTLExpired");
    scene
        .ns
        .claims()
        .until(text(&taken["claim"]), "is renewed", |it| it["metadata"]["generation"].as_u64() > Some(4))
        .await;
    assert!(taker.is_valid().await);

    scene.ns.claims().delete(text(&taken["claim"])).await;
    assert_error(&taker.lost().await, "Lost", "Gone");
    assert_error(&taker.end("handOver", json!({})).await, "Lost", "Gone");

    let other = scene.rival_holds("other").await;
    let (ns, claim) = (&scene.ns.name, other.claim());
    for (text, kind) in [
        (String::new(), "Invalid"),
        (format!("{ns}_../x_1_0"), "Invalid"),
        (format!("{ns}_{claim}_{}", other.token()), "Invalid"),
        (format!("elsewhere_{claim}_{}_0", other.token()), "Invalid"),
        (format!("{ns}_{claim}_{}_0", other.token() + 1), "Lost"),
        (format!("{ns}_missing_1_0"), "Lost"),
    ] {
        assert_eq!(scene.driver.take_over(&text).failed().await["kind"], kind, "{text}");
    }
    other.release().await.unwrap();
}
