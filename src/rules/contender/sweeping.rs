//! Looking out for the claim that an unanswered create may still make.

use std::{sync::Arc, time::Duration};

use super::protocol::{ATTEMPT, Action, Call, PERSISTENCE};
use crate::api::Claim;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    /// The timer at which the look-out ends.
    until: Duration,
    /// The UID of the last claim of this name that has been dealt with.
    handled: Option<String>,
    /// The watch may have begun too late to show it.
    needs_read: bool,
    stray: Option<Arc<Claim>>,
}

impl Sweep {
    /// `own` is the claim that the filing ended with, if any.
    pub fn new(own: Option<&Claim>, now: Duration) -> Self {
        let handled = own.map(|claim| claim.meta.uid.clone());
        Self { until: now + PERSISTENCE, handled, needs_read: true, stray: None }
    }

    pub fn until(&self) -> Duration {
        self.until
    }

    pub fn observe(&mut self, claim: Arc<Claim>) {
        if self.handled.as_ref() != Some(&claim.meta.uid) {
            self.stray = Some(claim);
        }
    }

    pub fn take_stray(&mut self) -> Option<Arc<Claim>> {
        let stray = self.stray.take()?;
        self.handled = Some(stray.meta.uid.clone());
        Some(stray)
    }

    pub fn poll(&mut self) -> Option<Action> {
        std::mem::take(&mut self.needs_read).then_some(Action::Send {
            call: Call::Read,
            timeout: ATTEMPT,
            can_wait: true,
        })
    }
}
