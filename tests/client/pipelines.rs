//! Newest wins, freezes, pools and the history.

use super::*;
use crate::support::objects::User;

#[tokio::test]
async fn the_newest_deploy_preempts_the_holder_and_supersedes_the_waiter() {
    let Scene { ns, client, operator: _operator, .. } = Scene::new().await;
    let deploy = |holder: &str| client.lock("prod").supersede("web").holder(holder);
    let running = deploy("first").await.unwrap();
    let waiting = tokio::spawn(deploy("second").claim_name("second").into_future());
    ns.claims().in_phase("second", "Waiting").await;
    let newest = tokio::spawn(deploy("third").preempt().into_future());

    assert!(matches!(within("it is refused", waiting).await.unwrap(), Err(Error::Superseded { .. })));
    let loss = within("it must stop", running.lost()).await;
    assert!(matches!(&loss, Error::Lost { reason, .. } if reason == dlock::reason::PREEMPTED), "{loss:?}");
    drop(running);
    let _newest = within("it is granted", newest).await.unwrap().unwrap();
    let history = client.history("prod", Duration::MAX).await.unwrap();
    assert_eq!((history.holds[0].by.as_deref(), &*history.running[0].holder), (Some("third"), "third"));
    assert_eq!(client.histories(Duration::MAX).await.unwrap()[0].lock, "prod");
    assert!(matches!(client.lock("prod").preempt().await, Err(Error::Invalid { .. })));
}

#[tokio::test]
async fn a_frozen_pool_is_reentered_and_grants_nothing_new() {
    let Scene { ns, client, operator: _operator, .. } = Scene::new().await;
    ns.locks().create("envs", json!({"items": [{"name": "red"}, {"name": "blue", "data": {"url": "b"}}]})).await;
    let blue = client.lock("envs").item("blue").await.unwrap();
    let freeze = client.freeze("envs", "an upgrade", None).await.unwrap();
    assert_eq!(client.inspect("envs").await.unwrap().unwrap().frozen.as_ref(), Some(&freeze));

    let inner = client.lock("envs").reenter(&blue).await.unwrap();
    assert_eq!((inner.item(), &*inner.item_data()["url"]), (Some("blue"), "b"));
    assert!(
        matches!(client.try_lock("envs").await, Err(Error::Busy { reason, .. }) if reason == dlock::reason::FROZEN)
    );
    assert_eq!(client.unfreeze("envs").await, Ok(Some(freeze)));
    assert_eq!(client.unfreeze("envs").await, Ok(None));
    let item = client.lock("envs").run_with_hold(async |hold| hold.item().map(str::to_owned)).await;
    assert_eq!(item, Ok(Some("red".to_owned())));
}

#[tokio::test]
async fn freezes_end_one_by_one_or_all_at_once() {
    let Scene { ns: _ns, client, operator: _operator, .. } = Scene::new().await;
    let mut freezes = Vec::new();
    for reason in ["incident", "audit", "weekend"] {
        freezes.push(client.freeze("prod", reason, None).await.unwrap());
    }
    assert!(matches!(client.unfreeze("prod").await, Err(Error::Invalid { .. })));
    assert_eq!(client.unfreeze_reason("prod", "audit").await, Ok(Some(freezes.remove(1))));
    assert_eq!(client.unfreeze_all("prod").await, Ok(freezes));
    client.lock("prod").supersede("web").sequence(9).await.unwrap().release().await.unwrap();
    client.forget_group("prod", "web").await.unwrap();
    client.lock("prod").supersede("web").sequence(1).await.unwrap().release().await.unwrap();
}
