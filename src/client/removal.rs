//! Deleting a claim: that very one, in the very state that was judged, and never an Expired one.

use std::{sync::Arc, time::Duration};

use super::{
    Error,
    requests::{Kind, Requests},
    retry::Attempts,
};
use crate::api::{Claim, ClaimPhase};

/// How long a removal goes on in the background after its caller has had an answer.
pub(super) const PERSISTENCE: Duration = Duration::from_secs(60);

pub(super) struct Removal {
    requests: Requests,
    claim: Arc<Claim>,
    /// A delete of this version may have happened.
    unanswered: bool,
}

impl Removal {
    pub fn of(claim: Arc<Claim>, requests: &Requests) -> Self {
        Self { requests: requests.clone(), claim, unanswered: false }
    }

    /// Deletes the claim if `may_delete` agrees. Gives the loss, if it had ended before, or was revoked.
    pub async fn run(
        &mut self,
        patience: Duration,
        may_delete: impl Fn(&Claim) -> bool,
    ) -> Result<Option<Error>, Error> {
        let mut attempts = Attempts::new(&self.requests, patience);
        let mut conflicts = 0;
        // Deleting an Expired claim would defeat manual recovery.
        while self.claim.status.phase != Some(ClaimPhase::Expired) && may_delete(&self.claim) {
            let failure = match attempts.next().delete(&self.claim).await {
                Ok(()) => break,
                Err(failure) => failure,
            };
            let now = match failure.kind {
                Kind::Missing => Ok(None),
                Kind::Conflict => attempts.next().reread(&self.claim).await,
                kind => {
                    self.unanswered |= kind == Kind::Unanswered;
                    attempts.after(failure).await?;
                    continue;
                }
            };
            match now {
                Ok(None) if self.unanswered => break,
                Ok(None) => return Ok(Error::loss_of(&self.claim).or_else(|| Some(Error::deleted(&self.claim)))),
                Ok(Some(newer)) => {
                    (self.claim, self.unanswered) = (Arc::new(newer), false);
                    conflicts += 1;
                    // A grant or a renewal explains the first few, which must not delay a hand-off.
                    if conflicts > 3 {
                        attempts.after(failure).await?;
                    }
                }
                Err(failure) => attempts.after(failure).await?,
            }
        }
        Ok(Error::loss_of(&self.claim))
    }

    /// Tries for `patience`, reports, and goes on trying if the cluster did not answer.
    pub async fn run_and_report(
        mut self,
        patience: Duration,
        may_delete: impl Fn(&Claim) -> bool,
        report: impl FnOnce(Result<Option<Error>, Error>),
    ) {
        let first = tokio::time::timeout(patience, self.run(patience, &may_delete)).await;
        let first = first.unwrap_or_else(|_| {
            self.unanswered = true;
            Err(self.requests.silence())
        });
        let again = matches!(first, Err(Error::Unavailable { .. }));
        report(first);
        if again && let Err(error) = self.run(PERSISTENCE, may_delete).await {
            tracing::warn!(claim = self.claim.meta.name, %error, "cannot delete the claim; it stays until it expires");
        }
    }
}
