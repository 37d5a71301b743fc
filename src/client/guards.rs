//! Several locks that are held together.

use std::{fmt, future::pending, time::Duration};

use futures::{
    FutureExt,
    future::{join_all, select_all},
};

use super::{Guard, Hold, clock, guard::abandonment};
use crate::rules::contender::{Error, PATIENCE, Parting, Receipt};

/// Several held locks, from [`lock_all`](crate::lock_all). It works like a [`Guard`], and counts as lost when any one
/// of its locks is lost.
#[must_use = "dropping the guards releases the locks"]
pub struct Guards {
    guards: Vec<Guard>,
    holds: Vec<Hold>,
}

impl Guards {
    pub(super) fn new(guards: Vec<Guard>) -> Self {
        Self { holds: guards.iter().map(Guard::hold).collect(), guards }
    }

    /// Each lock's token and slot, in the order in which they were named. Each [`Hold`] reports only on its own lock.
    pub fn holds(&self) -> &[Hold] {
        &self.holds
    }

    /// Whether all are still held. It reads the clock and makes no request.
    pub fn is_valid(&self) -> bool {
        self.loss().is_none()
    }

    /// How long all last if no more renewals get through: zero once one is lost, `None` if none expires.
    pub fn valid_for(&self) -> Option<Duration> {
        self.holds.iter().filter_map(Hold::valid_for).min()
    }

    /// Resolves to an [`Error::Lost`] when any hold is revoked, deleted or out of time. Cancel-safe.
    pub async fn lost(&self) -> Error {
        first_loss(&self.guards).await
    }

    /// Releases all the locks. If the time of any hold has run out, the work may have been cut short, so all are
    /// abandoned instead.
    ///
    /// # Errors
    ///
    /// As for [`Guard::release`]. If several releases fail, the first error is returned.
    pub async fn release(self) -> Result<(), Error> {
        self.part(&self.release_as_of_now()).await
    }

    /// Ends every hold with its work unfinished. See [`Guard::abandon`].
    ///
    /// # Errors
    ///
    /// As for [`release`](Self::release).
    pub fn abandon(self, reason: impl Into<String>) -> impl Future<Output = Result<(), Error>> + Send + 'static {
        self.part(&abandonment(reason.into()))
    }

    /// Reports success for each lock that has a key of [`once`](crate::Acquire::once), and releases the others.
    /// If any was lost, nothing is reported.
    ///
    /// # Errors
    ///
    /// As for [`Guard::done`].
    pub fn done(self) -> impl Future<Output = Result<Receipt, Error>> + Send + 'static {
        let (keyed, others): (Vec<_>, Vec<_>) = self.guards.iter().partition(|guard| guard.has_key());
        let no_key = || keyed.is_empty().then(|| Error::no_key(self.guards[0].stored(), "all were released instead"));
        if let Some(error) = self.loss().or_else(no_key) {
            return self.part(&self.release_as_of_now()).map(|_| Err(error)).left_future();
        }
        let reports = join_all(keyed.into_iter().map(|guard| guard.report_done(PATIENCE)));
        let releases = join_all(others.into_iter().map(|guard| guard.part(Parting::Release, PATIENCE)));
        let outcome = async {
            let (reports, releases) = tokio::join!(reports, releases);
            for error in releases.into_iter().filter_map(Result::err) {
                tracing::warn!(%error, "the work ended in time, but a release failed");
            }
            let receipts: Vec<_> = reports.into_iter().collect::<Result<_, _>>()?;
            Ok(if receipts.contains(&Receipt::Stored) { Receipt::Stored } else { Receipt::Recorded })
        };
        outcome.right_future()
    }

    fn loss(&self) -> Option<Error> {
        self.holds.iter().find_map(Hold::loss)
    }

    fn release_as_of_now(&self) -> Parting {
        let cut_short = self.holds.iter().find(|hold| hold.state().is_cut_short(clock::now()));
        cut_short.and_then(Hold::loss).map_or(Parting::Release, |loss| Parting::Abandon(loss.to_string()))
    }

    fn part(&self, parting: &Parting) -> impl Future<Output = Result<(), Error>> + use<> {
        let parted = join_all(self.guards.iter().map(|guard| guard.part_and_report_loss(parting.clone())));
        parted.map(|outcomes| outcomes.into_iter().collect())
    }
}

impl Drop for Guards {
    fn drop(&mut self) {
        // In a panic each guard abandons by itself.
        if !std::thread::panicking() {
            let parting = self.release_as_of_now();
            self.guards.iter().for_each(|guard| guard.part_unattended(parting.clone()));
        }
    }
}

impl fmt::Debug for Guards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.guards).finish()
    }
}

/// Resolves when any is lost, and so never for none.
pub(super) async fn first_loss(guards: &[Guard]) -> Error {
    if guards.is_empty() {
        return pending().await;
    }
    select_all(guards.iter().map(|guard| guard.lost().boxed())).await.0
}
