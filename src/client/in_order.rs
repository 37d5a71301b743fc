//! Taking locks one by one, in the order that keeps any two such requests from a deadlock.

use std::{mem, pin::Pin, time::Duration, vec};

use futures::future::join_all;

use super::{Acquire, Error, Guard, Pending, clock, guards::first_loss};
use crate::rules::contender::{PATIENCE, Parting};

/// Call [`Self::ask_next`] and [`Self::granted`] in turn. Dropping it gives back the locks that it still has.
pub(crate) struct InOrder {
    /// Each with its place in the list as it was named.
    left: vec::IntoIter<(usize, Acquire)>,
    asked: Vec<(usize, Acquire)>,
    began: Duration,
    guards: Vec<Guard>,
}

impl InOrder {
    /// It fails for any bad request, so that no lock is waited for in vain.
    pub fn new(requests: Vec<Acquire>) -> Result<Self, Error> {
        requests.iter().try_for_each(Acquire::check)?;
        let mut requests: Vec<_> = requests.into_iter().enumerate().collect();
        requests.sort_by_cached_key(|(_, request)| request.lock_object());
        if let Some(pair) = requests.windows(2).find(|pair| pair[0].1.lock_object() == pair[1].1.lock_object()) {
            let lock = &pair[0].1.spec().lock;
            return Err(Error::invalid(format!("the lock {lock} is named twice, and would wait for itself: drop one")));
        }
        Ok(Self { left: requests.into_iter(), asked: Vec::new(), began: clock::now(), guards: Vec::new() })
    }

    /// Each time-out counts from the first request.
    pub async fn ask_next(&mut self) -> Result<Option<Pending>, Error> {
        let Some((place, request)) = self.left.next() else { return Ok(None) };
        let limit = request.spec().wait_timeout.as_ref().map(|limit| clock::until(self.began + limit.get()));
        let request = match self.guards.is_empty() {
            true => request.followed_by(self.left.as_slice().iter().map(|(_, later)| later)),
            false => limit.into_iter().fold(request, Acquire::timeout).after(&self.guards),
        };
        self.asked.push((place, request.clone()));
        Ok(Some(request.with_enclosing_claim().await?.start()))
    }

    /// The loss of an earlier lock ends the wait.
    pub async fn granted(&mut self, pending: &mut Pending) -> Result<&Guard, Error> {
        let granted = tokio::select! {
            biased;
            loss = first_loss(&self.guards) => Err(loss),
            granted = pending.granted() => granted,
        };
        if let (Err(Error::Invalid { .. }), Some((_, request))) = (&granted, self.asked.last()) {
            // The enclosing hold may have ended just now, which is a loss and no mistake.
            drop(request.clone().with_enclosing_claim().await?);
        }
        self.guards.push(granted?);
        self.guards.iter().find_map(|guard| guard.hold().loss()).map_or(Ok(&self.guards[self.guards.len() - 1]), Err)
    }

    /// Takes them all with nobody watching, and gives them as they were named. After an error it has none.
    pub async fn take_all(mut self) -> Result<Vec<Guard>, Error> {
        if let Err(error) = self.take_the_rest().await {
            self.give_back().await;
            return Err(error);
        }
        let places = mem::take(&mut self.asked).into_iter().map(|(place, _)| place);
        let mut named: Vec<_> = places.zip(self.into_guards()).collect();
        named.sort_by_key(|(place, _)| *place);
        Ok(named.into_iter().map(|(_, guard)| guard).collect())
    }

    /// In the order in which they were taken.
    pub fn into_guards(mut self) -> Vec<Guard> {
        mem::take(&mut self.guards)
    }

    async fn take_the_rest(&mut self) -> Result<(), Error> {
        while let Some(mut pending) = self.ask_next().await? {
            if let Err(error) = self.granted(&mut pending).await {
                let _ = pending.leave().await;
                return Err(error);
            }
        }
        Ok(())
    }

    /// No work has begun, so even a hold whose time has run out is released, and not abandoned.
    fn give_back(&self) -> impl Future + use<> {
        join_all(self.guards.iter().map(|guard| guard.part(Parting::Release, PATIENCE)))
    }
}

impl Drop for InOrder {
    fn drop(&mut self) {
        drop(self.give_back());
    }
}

impl IntoFuture for Acquire {
    type Output = Result<Guard, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            match self.reenters_enclosing {
                true => Ok(InOrder::new(vec![self])?.take_all().await?.remove(0)),
                false => self.start().granted().await,
            }
        })
    }
}
