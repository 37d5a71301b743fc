//! What a program can learn of a hold and a lock, and a TTL that grows.

use std::sync::mpsc;

use dlock::{
    Hold, reason,
    resources::{DistributedLock, DistributedLockSpec, LockPhase, lock_object_name},
};

use super::*;

#[tokio::test]
async fn a_blocking_thread_sees_the_loss_and_the_lock_is_kept_until_it_has_stopped() {
    let scene = Scene::new().await;
    let ((stopping, is_stopping), (may_stop, told_to_stop)) = (mpsc::channel(), mpsc::channel::<()>());
    let work = move |hold: Hold| {
        while hold.is_valid() {
            std::thread::sleep(Duration::from_millis(10));
        }
        stopping.send(hold.valid_for()).unwrap();
        let _ = told_to_stop.recv();
    };
    let request = scene.client.lock("db").holder("alice").ttl(LONG_TTL);
    let run = tokio::spawn(request.run_with_hold(|hold| tokio::task::spawn_blocking(move || work(hold))));
    let claim = scene.claim_in(ClaimPhase::Held, "alice").await;
    let rival = scene.enqueue(scene.client.lock("db"), "rival").await;

    scene.revoke(&claim).await;
    let left = eventually_some("the thread sees the loss", async || is_stopping.try_recv().ok()).await;
    assert_eq!(left, Some(Duration::ZERO));
    crate::support::objects::User::still(&scene.ns, &[(&claim, "Revoked")]).await;
    drop(may_stop);
    assert_lost(&outcome(run).await.unwrap_err(), reason::REVOKED);
    outcome(rival).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_cancelled_run_keeps_the_lock_until_its_thread_has_stopped() {
    let scene = Scene::new().await;
    let (lend, borrow) = tokio::sync::oneshot::channel();
    let work = async |hold| {
        lend.send(hold).unwrap();
        std::future::pending::<()>().await
    };
    let run = tokio::spawn(scene.client.lock("db").ttl(LONG_TTL).run_with_hold(work));
    let hold: Hold = within("the work starts", borrow).await.unwrap();
    run.abort();
    within("the work is told to stop", hold.lost()).await;
    assert_busy(&refused(scene.client.try_lock("db")).await, reason::BUSY);
    drop(hold);
    scene.no_claims_are_left().await;
}

#[tokio::test]
async fn a_ttl_grows_up_to_max_hold_and_never_shrinks() {
    let scene = Scene::new().await;
    let mut policy = DistributedLockSpec::default();
    policy.max_hold = Some("2h".parse().unwrap());
    let lock = DistributedLock::new(&lock_object_name("order:42"), policy);
    scene.ns.api().create(&Default::default(), &lock).await.unwrap();
    let mut guard = held(scene.client.lock("order:42").ttl(LONG_TTL / 2)).await;

    guard.extend_ttl(LONG_TTL).await.unwrap();
    assert!(guard.valid_for() > Some(LONG_TTL / 2) && guard.valid_for() <= Some(LONG_TTL));
    let error = guard.extend_ttl(SHORT_TTL).await.unwrap_err();
    assert!(matches!(error, Error::Invalid { .. }) && guard.is_valid(), "{error:?}");
    guard.extend_ttl(LONG_TTL * 10).await.unwrap();
    assert!(guard.valid_for() > Some(LONG_TTL) && guard.valid_for() <= Some(LONG_TTL * 2));
    guard.release().await.unwrap();
}

#[tokio::test]
async fn inspect_shows_the_holder_and_the_queue() {
    let scene = Scene::new().await;
    assert!(scene.client.inspect("order:42").await.unwrap().is_none());
    let guard = held(scene.client.lock("order:42").holder("alice").note("export")).await;
    let _waiter = scene.enqueue(scene.client.lock("order:42"), "bob").await;

    let lock = scene.client.inspect("order:42").await.unwrap().unwrap();
    assert_eq!((lock.lock.as_str(), lock.phase, lock.token), ("order:42", LockPhase::Held, Some(guard.token())));
    let ([holder], [waiter]) = (&lock.holders[..], &lock.queue[..]) else { panic!("{lock:?}") };
    assert_eq!((holder.who.holder.as_str(), holder.who.note.as_deref()), ("alice", Some("export")));
    assert_eq!((waiter.who.holder.as_str(), waiter.reason.as_str()), ("bob", reason::QUEUED));
}
