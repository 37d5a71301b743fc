//! Contenders that meet only at the key.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::site::{KEY, LOCK, Site};
use crate::support::{Cluster, Server, eventually, within};

/// Who has been inside the critical section.
#[derive(Default)]
struct Section {
    occupied: Cell<bool>,
    visits: RefCell<Vec<usize>>,
}

impl Section {
    async fn visit(&self, visitor: usize) {
        assert!(!self.occupied.replace(true), "two holders at once");
        self.visits.borrow_mut().push(visitor);
        sleep(Duration::from_millis(20)).await;
        self.occupied.set(false);
    }

    fn turns(&self) -> usize {
        self.visits.borrow().chunk_by(PartialEq::eq).count()
    }

    /// Visits from three clients of `site`, so that its queue is never empty, until `done`.
    async fn contend(&self, visitor: usize, site: &Site, done: impl Fn() -> bool) {
        join_all([(); 3].map(async |()| {
            while !done() {
                let guard = site.hold(LOCK).await;
                self.visit(visitor).await;
                guard.release().await.unwrap();
            }
        }))
        .await;
    }
}

/// Has `waiter` find the key in `holder`'s hands. Until a lock has seen that, it does not share grant by grant.
async fn meet(holder: &Site, waiter: &Site) {
    let guard = holder.hold(LOCK).await;
    let release = async {
        waiter.says(LOCK, "ExternalHolder", "").await;
        guard.release().await.unwrap();
    };
    let (guard, ()) = tokio::join!(waiter.hold(LOCK), release);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn two_control_planes_on_one_redis_exclude_each_other_and_share_the_grants() {
    let server = Server::redis().await;
    let sites = [Site::new(&server.url()).await, Site::in_cluster(&Cluster::private().await, &server.url()).await];
    meet(&sites[0], &sites[1]).await;
    meet(&sites[1], &sites[0]).await;
    let section = Section::default();
    let done = || section.turns() > 24;
    let contenders = sites.iter().enumerate().map(|(number, site)| section.contend(number, site, done));
    within("the clusters have taken turns", join_all(contenders)).await;

    let visits = section.visits.take();
    let first = visits.iter().filter(|visitor| **visitor == 0).count();
    println!("{first} of {} grants", visits.len());
    assert!(first.min(visits.len() - first) * 10 >= visits.len() * 3, "{visits:?}");
}

#[tokio::test]
async fn a_busy_lock_lets_a_stranger_in() {
    let server = Server::memcached().await;
    let site = Site::new(&server.url()).await;
    let (section, served) = (Section::default(), Cell::new(false));
    let stranger = async {
        for _ in 0..2 {
            eventually("dlock is busy", async || section.visits.borrow().ends_with(&[0, 0, 0])).await;
            eventually("the stranger gets the key", async || server.add(KEY, "legacy", 600).await).await;
            for _ in 0..15 {
                section.visit(1).await;
            }
            server.delete(KEY).await;
        }
        served.set(true);
    };
    tokio::join!(section.contend(0, &site, || served.get()), stranger);
    assert_eq!(section.turns(), 5);
}
