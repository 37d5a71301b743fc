//! What can go wrong, each with its next step.

use std::fmt::Display;

use jiff::Timestamp;

use crate::api::{Claim, ClaimPhase, reason, text::printable};

const FIND_OPERATOR: &str = "check that one runs, with `kubectl get pods -A -l app.kubernetes.io/name=dlock`";

/// Why a lock was not acquired, kept or released.
///
/// Each displays as one line that names the cause and the next step, and is safe to print on a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The lock was not granted: it is taken, the wait timed out, or the claim was put out of the queue.
    #[error("{message}")]
    #[non_exhaustive]
    Busy {
        /// Who has held it longest, if it is still held and the caller may read the lock.
        holder: Option<String>,
        /// One word for programs, such as `Busy`, `TimedOut` or `QueueFull`.
        reason: String,
        /// The same for people.
        message: String,
    },
    /// The lock was not granted, because the work of its `once` key has succeeded before. Go on without doing it.
    #[error("{message}")]
    #[non_exhaustive]
    AlreadyDone {
        /// Who did the work. `None` only if a newer operator says it in other words.
        holder: Option<String>,
        /// When that was recorded, to the second, on the operator's clock.
        at: Option<Timestamp>,
        /// The same for people.
        message: String,
    },
    /// The lock was not granted, because a newer claim has the same group of `supersede`. Go on without doing the
    /// work, and do not ask again: that would make this request the newest.
    #[error("{message}")]
    #[non_exhaustive]
    Superseded {
        /// Which claim took its place, for people.
        message: String,
    },
    /// The hold has ended, or must end. Stop using what the lock protects.
    #[error("{message}")]
    #[non_exhaustive]
    Lost {
        /// One word for programs, such as `Revoked`, `TTLExpired`, [`Error::GONE`] or [`Error::DEADLINE_PASSED`].
        reason: String,
        /// The same for people.
        message: String,
    },
    /// The API server does not accept the credentials.
    #[error("{message}")]
    #[non_exhaustive]
    Unauthenticated {
        /// The cause and the next step.
        message: String,
    },
    /// The caller lacks a right, or the lock does not allow the caller's namespace.
    #[error("{message}")]
    #[non_exhaustive]
    Forbidden {
        /// The cause and the next step.
        message: String,
    },
    /// The cluster, dlock's resources, its operator or the lock's backend is missing or does not answer.
    #[error("{message}")]
    #[non_exhaustive]
    Unavailable {
        /// The cause and the next step.
        message: String,
    },
    /// The request cannot be served as written. Trying again will not help.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid {
        /// The cause and the next step.
        message: String,
    },
}

impl Error {
    /// The reason when the claim has been deleted, or never existed.
    pub const GONE: &str = "Gone";
    /// The reason when the holder's own timer ran out before a renewal got through.
    pub const DEADLINE_PASSED: &str = "DeadlinePassed";
    /// The reason when the text of a hand-over has been used before.
    pub const TAKEN_OVER: &str = "TakenOver";

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid { message: printable(&message.to_string()) }
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::Unavailable { message: printable(&message.to_string()) }
    }

    pub(super) fn busy(claim: &Claim, reason: &str, why: &str) -> Self {
        let message = printable(&format!("did not get the lock {}: {why}", claim.spec.lock));
        Self::Busy { holder: None, reason: reason.to_owned(), message }
    }

    pub(super) fn lost(claim: &Claim, reason: &str, why: &str) -> Self {
        let message = printable(&format!("lost the lock {}: {why}", claim.spec.lock));
        Self::Lost { reason: reason.to_owned(), message }
    }

    pub(super) fn deleted(claim: &Claim) -> Self {
        Self::lost(claim, Self::GONE, &format!("its claim {} was released or deleted", claim.meta.name))
    }

    pub(crate) fn still_waiting(claim: &Claim) -> Self {
        let why = format!("its claim {} is still waiting. {}", claim.meta.name, claim.status.message());
        Self::busy(claim, reason::QUEUED, why.trim_end())
    }

    /// For a report of success on a claim that has no `once`.
    pub(crate) fn no_key(claim: &Claim, sequel: &str) -> Self {
        Self::invalid(format!(
            "the claim {} was made without once, so it has no key to record: {sequel}",
            claim.meta.name
        ))
    }

    /// The caller may have no right to read the lock, so who and when come from the refusal.
    pub(crate) fn already_done(lock: &str, key: &str, said: &str) -> Self {
        let key = printable(key);
        let record = said.strip_prefix(&format!("\"{key}\" was done by ")).and_then(|rest| rest.rsplit_once(" at "));
        Self::AlreadyDone {
            holder: record.map(|(holder, _)| printable(holder)),
            at: record.and_then(|(_, at)| at.trim_end_matches('.').parse().ok()),
            message: printable(&format!("nothing to do under the lock {lock}: {said}")),
        }
    }

    pub(crate) fn no_such_claim(name: &str, namespace: &str) -> Self {
        let message = format!("there is no claim {name} in namespace {namespace}: it was released, or never made");
        Self::Lost { reason: Self::GONE.to_owned(), message }
    }

    /// The loss that a stored claim shows, if any.
    pub(crate) fn loss_of(claim: &Claim) -> Option<Self> {
        if claim.key_to_record().is_some() {
            Some(Self::lost(claim, reason::DONE, "its work was reported as done"))
        } else if claim.is_final() || claim.status.phase == Some(ClaimPhase::Revoked) {
            Some(Self::lost(claim, claim.status.reason(), claim.status.message()))
        } else if let Some(why) = &claim.spec.abandon {
            Some(Self::lost(claim, reason::ABANDONED, &format!("it was abandoned: {why}")))
        } else {
            claim.meta.deleting.then(|| Self::deleted(claim))
        }
    }

    /// What a Refused claim means to its caller.
    pub(super) fn refusal_of(claim: &Claim) -> Self {
        let busy = Self::busy(claim, claim.status.reason(), claim.status.message());
        let message = busy.to_string();
        match claim.status.reason() {
            reason::ALREADY_DONE => Self::already_done(
                &claim.spec.lock,
                claim.spec.once.as_deref().unwrap_or_default(),
                claim.status.message(),
            ),
            _ if claim.is_superseded() => Self::Superseded { message },
            reason::FORBIDDEN => Self::Forbidden { message },
            reason::INVALID
            | reason::UNKNOWN_ITEM
            | reason::CANNOT_REENTER
            | reason::BACKEND_KEY_INVALID
            | reason::BACKEND_UNKNOWN => Self::Invalid { message },
            reason::BACKEND_UNAVAILABLE | reason::LOCK_UNAVAILABLE => Self::Unavailable { message },
            _ => busy,
        }
    }

    pub(crate) fn is_denial(&self) -> bool {
        matches!(self, Self::Unauthenticated { .. } | Self::Forbidden { .. })
    }

    pub(crate) fn unreachable(server: &str, cause: impl Display) -> Self {
        Self::unavailable(format!(
            "cannot reach {server} ({cause}): check the network, and the context with `kubectl cluster-info`"
        ))
    }

    pub(crate) fn no_answer(server: &str) -> Self {
        Self::unreachable(server, "no answer in time")
    }

    pub(crate) fn no_operator(namespace: &str) -> Self {
        Self::unavailable(format!("no dlock operator serves namespace {namespace}: {FIND_OPERATOR}"))
    }

    pub(crate) fn busy_operator(namespace: &str) -> Self {
        Self::unavailable(format!(
            "the operator is slow or busy in namespace {namespace}, and has not answered yet: see its log, and its \
             metric dlock_queued_requests"
        ))
    }

    pub(crate) fn unknown_operator(namespace: &str, cause: &Self) -> Self {
        Self::unavailable(format!(
            "no operator has answered in namespace {namespace}, and its heartbeat cannot be read ({cause}): {FIND_OPERATOR}"
        ))
    }

    /// The word for programs, if it has one.
    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Busy { reason, .. } | Self::Lost { reason, .. } => Some(reason),
            _ => None,
        }
    }
}
