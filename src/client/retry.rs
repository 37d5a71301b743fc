//! When to send a failed request again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{
    Error, clock,
    requests::{ATTEMPT, Failure, Kind, PATIENCE, Requests},
};

/// The patience with a server that has never answered and takes no connection: the address is probably wrong.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);

/// Growing pauses between attempts, with jitter so that clients do not return together after an outage.
pub(super) struct Pauses(ExponentialBackoff);

impl Pauses {
    /// None is longer than `longest`.
    pub fn up_to(longest: Duration) -> Self {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(20)).with_max_delay(longest / 2);
        Self(pauses.with_jitter().without_max_times().build())
    }

    pub fn next(&mut self) -> Duration {
        self.0.next().unwrap_or(ATTEMPT)
    }
}

/// Repeats of a request, for a limited time.
pub(super) struct Attempts {
    requests: Requests,
    began: Duration,
    patience: Duration,
    pauses: Pauses,
}

impl Attempts {
    /// A server that has never answered gets [`PATIENCE`] at most.
    pub fn new(requests: &Requests, patience: Duration) -> Self {
        Self { requests: requests.clone(), began: clock::now(), patience, pauses: Pauses::up_to(patience / 8) }
    }

    fn end(&self) -> Duration {
        self.began + if self.requests.has_had_an_answer() { self.patience } else { self.patience.min(PATIENCE) }
    }

    /// The way to make the next attempt. Time-outs grow, in case the server is only slow, up to the limit.
    pub fn next(&self) -> Requests {
        let timeout = ATTEMPT + (clock::now() - self.began);
        self.requests.within(clock::until(self.end()).clamp(Duration::from_millis(500), timeout))
    }

    /// Pauses before the next attempt, or gives the error if there is to be none.
    pub async fn after(&mut self, failure: Failure) -> Result<(), Error> {
        let end = match failure.kind {
            Kind::Rejected => return Err(failure.error),
            Kind::Unserved if !self.requests.has_had_an_answer() => self.began + FIRST_CONTACT_PATIENCE,
            _ => self.end(),
        };
        let pause = self.pauses.next();
        if clock::now() + pause >= end {
            return Err(failure.error);
        }
        tokio::time::sleep(pause).await;
        Ok(())
    }

    /// Makes a request that is safe to repeat until it is answered.
    pub async fn repeat<T, F>(&mut self, request: impl Fn(Requests) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            match request(self.next()).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => self.after(failure).await?,
            }
        }
    }
}
