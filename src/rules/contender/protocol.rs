//! What a [`Contender`](super::Contender) is told, what it asks for, and the replies that it takes.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::error::Error;
use crate::api::{Claim, LockClaimSpec, Ttl};
pub use crate::rules::timing::{ATTEMPT, PATIENCE};

/// How long a waiter with no time-out sits out calls that fail.
pub const OUTAGE: Duration = Duration::from_secs(600);
/// How long the clean-up of a claim goes on after its caller has had an answer.
pub const PERSISTENCE: Duration = Duration::from_secs(60);
/// How long a denial of a request about an existing claim is doubted. A restarting API server denies everything.
pub const DENIAL_PATIENCE: Duration = Duration::from_secs(3);

/// What stays the same for all the claims of one acquisition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Terms {
    /// What to ask for.
    pub spec: LockClaimSpec,
    /// Where the claim's name comes from.
    pub naming: Naming,
    /// Whether the hold should begin with nearly its whole TTL, since nothing here will renew it.
    pub top_up: bool,
    /// When the caller asked.
    pub began: Duration,
    /// Whether an earlier claim has used up a part of `waitTimeout`.
    pub is_refiled: bool,
    /// A random share that is added to each pause, in 256ths, so that clients do not return together.
    pub jitter: u8,
    /// What a slow link or a slow API server adds to each wait for an answer.
    pub slack: Duration,
    /// Names the API server in messages.
    pub server: Arc<str>,
}

/// Where a claim's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Naming {
    /// It is random, so nobody else knows it.
    Random,
    /// The caller chose it, so another process may take the claim up.
    Chosen,
    /// Another process filed the claim. It is deleted only on an explicit order.
    Adopted,
}

/// One request about the contender's claim name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are named as in the claim")]
pub enum Call {
    /// Create the claim, with a new `renewTime` that marks it as unacknowledged.
    Create(Box<LockClaimSpec>),
    /// Read the claim of that name, past every cache.
    Read,
    /// Write a new `renewTime` to the claim with this UID, and the TTL if there is one. That acknowledges a grant.
    Renew { uid: String, ttl: Option<Ttl> },
    /// Write a new `renewTime` that keeps the mark, to this very version of this very claim.
    KeepPlace(Arc<Claim>),
    /// Set `abandon` on the claim with this UID.
    Abandon { uid: String, reason: String },
    /// Set `done` on the claim with this UID.
    Done { uid: String },
    /// Delete this very version of this very claim.
    Delete(Arc<Claim>),
    /// Read the heartbeat of the operators that serve the claim's namespace.
    Heartbeat,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    /// The claim of that name, whatever its UID.
    Claim(Arc<Claim>),
    /// When the API server last stored the heartbeat.
    Heartbeat(Timestamp),
    /// The claim or the heartbeat does not exist, or the claim has been replaced.
    Missing,
    /// The delete happened.
    Deleted,
    /// It did not succeed.
    Failed(Failure),
}

/// A request that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Failure {
    /// What may have happened.
    pub kind: FailureKind,
    /// What to tell the caller, if no attempt follows.
    pub error: Error,
    /// Whether the API server has never answered this client. Then its address is probably wrong.
    pub is_first_contact: bool,
    /// How long the API server asks to be left alone.
    pub retry_after: Duration,
}

/// What a failed request may have done, and whether a repeat could succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    /// The object exists already, or has another version or UID.
    Conflict,
    /// It did not happen, and may work later.
    Unserved,
    /// It may have happened, or may yet.
    Unanswered,
    /// The caller's credentials or rights were refused.
    Denied,
    /// It did not happen, and a repeat would fare the same.
    Rejected,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: FailureKind::Rejected, error, is_first_contact: false, retry_after: Duration::ZERO }
    }
}

/// The caller's last word about its claim.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parting {
    /// It never took the grant, and did no work.
    Withdraw,
    /// The same, but a retry under the claim's name may come soon, and then keeps its place in the queue.
    StepOut,
    /// It has stopped. If the hold's time ran out first, its work counts as unfinished.
    ReleaseUnlessCutShort,
    /// Its work ended within the hold's time, however late this word comes.
    Release,
    /// It has stopped with its work unfinished, for this reason.
    Abandon(String),
    /// The work of its key succeeded within the hold's time, however late this word comes.
    Done,
    /// Stop renewing, and leave the claim as it is.
    Detach,
}

/// How far a report that work is done has got. With either, the work will not run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Receipt {
    /// The lock has the key, and the hold has ended.
    Recorded,
    /// The claim has the report, and no operator answered in time. The key is recorded before the lock passes on,
    /// unless a person deletes the claim while no operator runs.
    Stored,
}

/// What the contender's driver must do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Make this call, and give the contender its reply.
    Send {
        /// The request.
        call: Call,
        /// After this long the reply is a failure.
        timeout: Duration,
        /// Whether it may queue behind other such calls of the same client. A holder's never does.
        can_wait: bool,
    },
    /// Give no reply to any call under way.
    HangUp,
    /// Tell the caller that it holds the lock.
    Granted(Arc<Claim>),
    /// Tell the caller that it does not get the lock.
    Failed(Error),
    /// Answer the caller's request for a longer TTL.
    Extended(Result<(), Error>),
    /// Answer the caller's last word.
    Parted(Result<(), Error>),
    /// The same, if that was [`Parting::Done`].
    Reported(Result<Receipt, Error>),
    /// Hand the caller over to a new contender, with a new name unless the caller chose it.
    FileAgain(Box<Terms>),
}
