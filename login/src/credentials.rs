//! The credential in use, and when it is replaced.
//!
//! No request waits for a refresh until the API server has refused the old credential.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use tokio::{
    sync::RwLock,
    time::{Instant, timeout},
};

use super::{credential::Credential, error::Error, plugin::Occasion, source::Source};

/// How long before its expiry a credential is refreshed, on top of the time that it took to get.
const LEAD: SignedDuration = SignedDuration::from_secs(60);
/// A login in a browser can take minutes.
const LONGEST_REFRESH: Duration = Duration::from_secs(300);
/// The pause after a refresh that did not help. It doubles.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const WAIT_AT_EXIT: Duration = Duration::from_secs(3);

/// Read-locked by each refresh in the process.
static REFRESHES: RwLock<()> = RwLock::const_new(());

/// Call before an exit. A refresh that is cut short may have spent a refresh token and not saved the next.
pub async fn finish_refreshes() {
    let _ = timeout(WAIT_AT_EXIT, REFRESHES.write()).await;
}

/// The credential in use, and the source of the next.
pub struct Credentials {
    /// Locked while a refresh runs.
    source: Arc<tokio::sync::Mutex<Source>>,
    source_name: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Arc<Credential>,
    is_refused: bool,
    /// The one before, if that still worked, until the current one has been accepted.
    fallback: Option<Arc<Credential>>,
    refresh_at: Option<Timestamp>,
    /// How the last refresh failed.
    failure: Option<Error>,
    /// When the last refresh ended and how long to pause after it, until a request shows that it helped.
    pause: Option<(Instant, Duration)>,
}

impl Credentials {
    pub(crate) async fn first(mut source: Source) -> Result<Arc<Self>, Error> {
        let began = Timestamp::now();
        let first = source.fetch(Occasion::First).await?;
        let refresh_at = refresh_time(first.expires, None, began, Timestamp::now());
        let state = State { current: Arc::new(first), refresh_at, ..State::default() };
        Ok(Arc::new(Self { source_name: source.name(), source: Arc::new(source.into()), state: state.into() }))
    }

    /// The credential to send. If it will soon expire, a refresh begins in the background.
    pub fn current(self: &Arc<Self>) -> Arc<Credential> {
        let state = self.state();
        if state.refresh_at.is_some_and(|at| at <= Timestamp::now()) {
            self.begin_refresh(&state);
        }
        Arc::clone(&state.current)
    }

    /// Call after each request that succeeded.
    pub fn note_accepted(&self, accepted: &Credential) {
        let mut state = self.state();
        if state.current.proves_the_same(accepted) {
            (state.is_refused, state.fallback) = (false, None);
            state.pause = state.pause.filter(|_| state.failure.is_some());
        }
    }

    /// Tries to replace a credential that got a 401, and says whether there is another now.
    /// The refresh goes on when the patience is used up.
    pub async fn replace(self: &Arc<Self>, refused: &Credential, patience: Duration) -> Result<bool, Error> {
        {
            let mut state = self.state();
            if !state.current.proves_the_same(refused) {
                return Ok(true);
            }
            if let Some(fallback) = state.fallback.take() {
                let failure =
                    Error::Credentials(format!("{} gave new credentials that are refused too", self.source_name));
                (state.current, state.failure, state.refresh_at) = (fallback, Some(failure), Some(Timestamp::now()));
                return Ok(true);
            }
            state.is_refused = true;
            self.begin_refresh(&state);
        }
        let has_ended = timeout(patience, self.source.lock()).await.is_ok();
        let state = self.state();
        match &state.failure {
            _ if !state.current.proves_the_same(refused) => Ok(true),
            Some(failure) if has_ended => Err(failure.clone()),
            None if has_ended => Ok(false),
            Some(failure) => Err(Error::Pending(format!("{failure}, and another try is under way"))),
            None => Err(Error::Pending(format!("{} has not answered yet", self.source_name))),
        }
    }

    fn begin_refresh(self: &Arc<Self>, state: &State) {
        if state.pause.is_some_and(|(since, length)| since.elapsed() < length) {
            return;
        }
        let Ok(mut source) = Arc::clone(&self.source).try_lock_owned() else { return };
        let Ok(under_way) = REFRESHES.try_read() else { return };
        let this = Arc::clone(self);
        tokio::spawn(async move {
            let began = Timestamp::now();
            let too_slow = || format!("{} gave no answer in {} s", this.source_name, LONGEST_REFRESH.as_secs());
            let fetched = timeout(LONGEST_REFRESH, source.fetch(Occasion::Refresh)).await;
            this.take(fetched.unwrap_or_else(|_| Err(Error::Credentials(too_slow()))), began);
            drop((source, under_way));
        });
    }

    fn take(&self, fetched: Result<Credential, Error>, began: Timestamp) {
        let mut state = self.state();
        let length = state.pause.map_or(FIRST_PAUSE, |(_, length)| (length * 2).min(LONGEST_PAUSE));
        state.pause = Some((Instant::now(), length));
        match fetched {
            Ok(fresh) => {
                state.refresh_at = refresh_time(fresh.expires, state.current.expires, began, Timestamp::now());
                if !fresh.proves_the_same(&state.current) && !std::mem::take(&mut state.is_refused) {
                    state.fallback = Some(Arc::clone(&state.current));
                }
                (state.current, state.failure) = (Arc::new(fresh), None);
            }
            Err(error) => {
                if state.failure.is_none() {
                    tracing::warn!(
                        target: "dlock::login::credentials",
                        %error,
                        "cannot refresh the credentials, so the old ones stay in use"
                    );
                }
                state.failure = Some(error);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// When to refresh a credential that was asked for at `began` and came `now`. `None` leaves it to a 401.
fn refresh_time(
    expires: Option<Timestamp>,
    previous: Option<Timestamp>,
    began: Timestamp,
    now: Timestamp,
) -> Option<Timestamp> {
    let expires = expires?;
    if expires <= now {
        return Some(now + LONGEST_PAUSE);
    }
    // A plugin with a cache gives the same credential until that has expired.
    if previous.is_some_and(|previous| expires <= previous) {
        return Some(expires);
    }
    Some(expires - (LEAD + now.duration_since(began).abs()).min(expires.duration_since(now) / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refresh_comes_early_but_once() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let planned = |expires: Option<i64>, previous: Option<i64>, took: i64| {
            refresh_time(expires.map(at), previous.map(at), at(-took), at(0)).map(Timestamp::as_second)
        };
        assert_eq!(planned(Some(900), None, 0), Some(840));
        assert_eq!(planned(Some(900), Some(60), 100), Some(740));
        assert_eq!(planned(Some(30), None, 0), Some(15));
        assert_eq!(planned(Some(60), Some(60), 0), Some(60));
        assert_eq!(planned(Some(-5), None, 0), Some(5));
        assert_eq!(planned(None, Some(60), 0), None);
    }
}
