//! Asking for several locks at once.

use std::{pin::Pin, time::Duration};

use super::{Acquire, Error, Guards, InOrder};

/// Takes several locks, each with its own options, and gives one guard for all.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
/// let requests = [client.lock("index"), client.lock("db").shared()];
/// let guards = dlock::lock_all(requests).timeout(Duration::from_secs(60)).await?;
/// let index_token = guards.holds()[0].token();
/// guards.release().await?;
/// # Ok(()) }
/// ```
///
/// They are taken one by one, in the order of namespace and then object name, as `dlock run` does. So such requests
/// cannot deadlock, however they list their locks. Give each the same [`supersede`](Acquire::supersede):
/// the whole request can then be superseded until it has them all.
pub fn lock_all(requests: impl IntoIterator<Item = Acquire>) -> AcquireAll {
    AcquireAll { requests: requests.into_iter().collect(), timeout: None }
}

/// A request for several locks, from [`lock_all`]. `.await` it for the [`Guards`].
///
/// An error, or dropping the future, gives back the locks that it had got. An empty list, or a lock that is named
/// twice, is [`Error::Invalid`]. A lock that is lost during the wait for a later one is [`Error::Lost`].
#[derive(Clone, Debug)]
#[must_use = "nothing is asked for until this is awaited"]
pub struct AcquireAll {
    requests: Vec<Acquire>,
    timeout: Option<Duration>,
}

impl AcquireAll {
    /// Gives up with [`Error::Busy`] after waiting this long for all together. A lock's own
    /// [`timeout`](Acquire::timeout) counts from the same moment, and the shorter applies.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    async fn take(self) -> Result<Guards, Error> {
        if self.requests.is_empty() {
            return Err(Error::invalid("lock_all got no requests: name at least one lock"));
        }
        let limited = |request: Acquire| match (self.timeout, &request.spec().wait_timeout) {
            (Some(all), own) if own.as_ref().is_none_or(|own| all < own.get()) => request.timeout(all),
            _ => request,
        };
        Ok(Guards::new(InOrder::new(self.requests.into_iter().map(limited).collect())?.take_all().await?))
    }
}

impl IntoFuture for AcquireAll {
    type Output = Result<Guards, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.take())
    }
}
