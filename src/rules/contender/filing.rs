//! Creating the claim, so that a lost reply neither doubles nor strands it.

use std::{sync::Arc, time::Duration};

use super::{
    error::Error,
    protocol::{Action, Call, Failure, FailureKind, PATIENCE, Reply, Terms},
    retry::Retry,
};
use crate::api::{Claim, LockClaimSpec, Span, WAITER_TTL, names};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filing {
    spec: Box<LockClaimSpec>,
    retry: Retry,
    /// The create met this conflict, so the next call reads the claim of that name.
    conflict: Option<Failure>,
    /// A create went unanswered, and so may have made the claim or may yet.
    create_may_land: bool,
    last_error: Option<Error>,
}

/// The claim, with when its create was sent unless an earlier attempt under this name made it.
pub type Filed = Result<(Arc<Claim>, Option<Duration>), Error>;

impl Filing {
    pub fn new(terms: &Terms, now: Duration) -> Self {
        let mut spec = Box::new(terms.spec.clone());
        if terms.is_refiled {
            let left = |limit: Span| Span::try_from((terms.began + limit.get()).saturating_sub(now)).ok();
            spec.wait_timeout = spec.wait_timeout.and_then(left);
        }
        let patience = spec.wait_timeout.as_ref().map_or(WAITER_TTL, Span::get).max(PATIENCE);
        Self {
            spec,
            retry: Retry::new(now, patience, terms.jitter),
            conflict: None,
            create_may_land: false,
            last_error: None,
        }
    }

    /// Whether stopping now would leave nothing behind.
    pub fn can_be_called_off(&self) -> bool {
        !self.create_may_land && self.retry.next_at().is_some()
    }

    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.retry.next_at()
    }

    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        let timeout = self.retry.begin(now)?;
        let call = if self.conflict.is_some() { Call::Read } else { Call::Create(self.spec.clone()) };
        Some(Action::Send { call, timeout, can_wait: false })
    }

    pub fn take_reply(&mut self, sent: Duration, reply: Reply, now: Duration) -> Option<Filed> {
        let conflict = self.conflict.take();
        let was_create = conflict.is_none();
        let failure = match reply {
            Reply::Claim(claim) if was_create => return Some(Ok((claim, Some(sent)))),
            Reply::Claim(claim) => {
                return Some(difference(&claim, &self.spec).map_or(Ok((claim, None)), Err));
            }
            Reply::Failed(failure) if was_create && failure.kind == FailureKind::Conflict => {
                self.conflict = Some(failure);
                self.retry.go_on(now);
                return None;
            }
            Reply::Failed(failure) => failure,
            // That claim has gone again, or the conflict was about something else, such as a quota.
            _ => conflict.unwrap_or_else(|| Error::unavailable("no claim was made").into()),
        };
        self.create_may_land |= was_create && failure.kind == FailureKind::Unanswered;
        // With a server that it has never met, the caller gets its answer soon.
        self.last_error = (!failure.is_first_contact).then(|| failure.error.clone());
        (!self.retry.after_failure(&failure, now)).then_some(Err(failure.error))
    }
}

/// Why an existing claim cannot stand for this request.
fn difference(existing: &Claim, spec: &LockClaimSpec) -> Option<Error> {
    let lock_namespace = spec.lock_namespace.as_deref().unwrap_or(&existing.meta.namespace);
    let differs = [
        ("lock", existing.lock_name() != names::lock_object_name(&spec.lock)),
        ("lockNamespace", existing.lock_namespace() != lock_namespace),
        ("mode", existing.spec.mode != spec.mode),
        ("permits", existing.spec.permits != spec.permits),
        ("reenters", existing.spec.reenters != spec.reenters),
        ("pod", existing.spec.pod != spec.pod),
        ("once", existing.spec.once != spec.once),
        (
            "rememberFor",
            existing.spec.remember_for.as_ref().map(Span::get) != spec.remember_for.as_ref().map(Span::get),
        ),
        ("supersede", existing.spec.supersede != spec.supersede),
        ("sequence", existing.spec.sequence != spec.sequence),
        ("preempt", existing.spec.preempt != spec.preempt),
        ("item", existing.spec.item != spec.item),
    ];
    let (field, _) = differs.into_iter().find(|(_, differs)| *differs)?;
    Some(Error::invalid(format!(
        "the claim {} exists with another `{field}`: repeat the first request, or choose another name or key",
        existing.meta.name
    )))
}
