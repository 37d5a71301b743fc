//! What an [`Arbiter`](super::Arbiter) is told, what it asks for, and the answers that it takes.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::settings::LockId;
use crate::api::{
    BackendKey, BackendRef, Claim, ClaimPhase, DistributedLockSpec, DistributedLockStatus, DoneKey, GroupRecord,
    Highest, Job, Lock, LockClaimSpec, LockClaimStatus, Origin, Pod, PodGrant, PodId, Progress, Recall, Unrecovered,
};

/// What a watch shows. Each resource's facts come in the API server's order, however late.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// A version of the lock.
    Lock(Arc<Lock>),
    /// The lock did not exist at this resourceVersion.
    LockAbsent(u64),
    /// A version of a claim.
    Claim(Arc<Claim>),
    /// The same from a list, which does not tell what came before it.
    ClaimListed(Arc<Claim>),
    /// A claim was deleted in this state.
    ClaimDeleted(Arc<Claim>),
    /// A new list lacks the claim with this UID, which alone proves nothing.
    ClaimUnlisted(String),
    /// A version of a Pod whose label or annotations name this lock.
    Pod(Arc<Pod>),
    /// The watch no longer shows this Pod for this lock: it is gone, or its label changed.
    PodUnlisted(PodId),
}

/// What a request is about. Each has at most one request under way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// The lock.
    Lock,
    /// The lock's backend key.
    Key,
    /// The claim with this UID.
    Claim(String),
    /// The claims that could be granted as if the lock with this UID did not exist.
    LoneClaims(String),
    /// The claim of this name, to be filed for `spec.holder`.
    HolderClaim(String),
    /// The claim to be filed for this Pod.
    PodClaim(PodId),
    /// A Pod.
    Pod(PodId),
    /// The Job of a hold.
    Job(JobKey),
    /// The installation's token offset.
    Offset,
    /// The keys that are to be stored or retracted.
    DoneKeys,
    /// Whether the work of this key is done.
    DoneKey(String),
    /// The `sequence` of the claim with this UID.
    Sequence(String),
    /// The namespace of the claim, or of the lock, with this UID.
    Namespace(String),
}

/// One Job's request for one lock, by the claim that its Pods ask for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey {
    /// The namespace of the Job and the claim.
    pub namespace: String,
    /// The Job's UID.
    pub job: String,
    /// The claim's name.
    pub claim: String,
}

/// How pressing a request is. The least is sent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Urgency {
    /// It keeps, ends or hands over a hold.
    Hold,
    /// It leads to a first answer, or tells a waiter why it waits.
    Answer,
    /// It has failed before, and will probably fail again.
    Retry,
    /// It removes what nobody needs.
    CleanUp,
}

impl Urgency {
    /// In order.
    pub const ALL: [Self; 4] = [Self::Hold, Self::Answer, Self::Retry, Self::CleanUp];
}

/// One call. A request that carries an object must fail unless its UID and resourceVersion still hold, except as
/// [`Request::survives_renewals`] allows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are named as in the objects")]
pub enum Request {
    /// Read the lock, past every cache.
    ReadLock,
    /// Create the lock for a claim, with the finalizer.
    CreateLock(DistributedLockSpec),
    /// Replace the lock's finalizers. A lock that awaits its backend gets that too, or none.
    SetFinalizers { lock: Arc<Lock>, finalizers: Vec<String>, backend: Option<BackendRef> },
    /// Replace the lock's status.
    WriteLock { lock: Arc<Lock>, status: DistributedLockStatus },
    /// Replace or remove the lock's annotation of the holds that await recovery.
    NoteUnrecovered { lock: Arc<Lock>, record: Option<Unrecovered> },
    /// Remove the lock's annotations that let the claims with these UIDs pass a freeze.
    DropOverrides { lock: Arc<Lock>, uids: Vec<String> },
    /// Delete the lock.
    DeleteLock(Arc<Lock>),
    /// Read a claim, past every cache.
    ReadClaim { namespace: String, name: String },
    /// Find out, past every cache, whether a claim on the lock [may be granted alone](Claim::may_be_granted_alone).
    FindLoneClaim,
    /// Create a claim.
    FileClaim { namespace: String, name: String, origin: Origin, spec: LockClaimSpec },
    /// Replace a claim's status. `age` is how long it has existed, for metrics.
    WriteClaim { claim: Arc<Claim>, status: LockClaimStatus, age: Duration },
    /// Delete a claim.
    DeleteClaim(Arc<Claim>),
    /// Read a Pod, past every cache.
    ReadPod(PodId),
    /// Annotate a Pod and lift its gate, in one write. The grant is that of its last lock.
    LiftGate { pod: Arc<Pod>, grant: PodGrant },
    /// Replace a gated Pod's progress.
    NoteProgress { pod: Arc<Pod>, progress: Progress },
    /// End a gated Pod as Failed, with dlock's condition.
    FailPod { pod: Arc<Pod>, reason: &'static str, message: String },
    /// Read a Job, past every cache.
    ReadJob { namespace: String, name: String },
    /// Record an Event on a Pod.
    TellPod { pod: PodId, warning: bool, reason: &'static str, message: String },
    /// Set the key if it is absent, or extend it if it has this value.
    TakeKey { key: BackendKey, lease: Duration },
    /// Extend the key if it has this value. No lease takes the expiry off.
    ExtendKey { key: BackendKey, lease: Option<Duration> },
    /// Delete the key if it has this value.
    ReleaseKey(BackendKey),
    /// Read the lock that wrote the key's present value, past every cache.
    ReadKeyWriter(LockId),
    /// Read the installation's token offset, past every cache.
    ReadOffset,
    /// Read whether the work of this key is done, past every cache.
    ReadDoneKey(String),
    /// [Remember](crate::api::DoneKeysPart::remember) this key.
    StoreDoneKey(Box<DoneKey>),
    /// [Retract](crate::api::DoneKeysPart::retract) this key.
    RetractDoneKey(Box<DoneKey>),
    /// [Compare](crate::api::DoneKeysPart::compare) a number with the highest of its group, past every cache.
    ReadSequence(Box<GroupRecord>),
    /// The same, in the swap that [raises](crate::api::DoneKeysPart::raise) the highest.
    RaiseSequence(Box<GroupRecord>),
    /// Read a namespace, past every cache. One that is being deleted counts as missing.
    ReadNamespace(String),
}

impl Request {
    /// Whether it only reads from the API server.
    pub fn is_read(&self) -> bool {
        matches!(
            self,
            Self::ReadLock
                | Self::FindLoneClaim
                | Self::ReadKeyWriter(_)
                | Self::ReadClaim { .. }
                | Self::ReadPod(_)
                | Self::ReadJob { .. }
                | Self::ReadOffset
                | Self::ReadDoneKey(_)
                | Self::ReadSequence(_)
                | Self::ReadNamespace(_)
        )
    }

    /// The key of `once` that it reads or writes.
    pub fn done_key(&self) -> Option<&str> {
        match self {
            Self::ReadDoneKey(key) => Some(key),
            Self::StoreDoneKey(done) | Self::RetractDoneKey(done) => Some(&done.key),
            _ => None,
        }
    }

    /// The version of the Pod that it swaps, if it writes one.
    pub fn swapped_pod(&self) -> Option<&Arc<Pod>> {
        match self {
            Self::LiftGate { pod, .. } | Self::NoteProgress { pod, .. } | Self::FailPod { pod, .. } => Some(pod),
            _ => None,
        }
    }

    /// Whether it is a claim's status that no renewal can make wrong. On a slow link, renewals would beat its swap
    /// for ever. So it may be written over a later version, if that is not deleted, abandoned, done or newly
    /// revoked, and has the same phase, TTL and confirmed generation.
    pub fn survives_renewals(&self) -> bool {
        let Self::WriteClaim { claim, status, .. } = self else { return false };
        let is_renewed = claim.spec.renew_time.is_some() && claim.status.phase.is_some();
        // A successor is named for one version of its claim.
        let is_grant_ahead = status.granted_ahead && !claim.status.granted_ahead;
        // Until then a holder counts each renewal at once, whether or not the key covers it.
        let begins_confirming = claim.status.phase == Some(ClaimPhase::Held)
            && claim.status.confirmed_generation.is_none()
            && status.confirmed_generation.is_some();
        is_renewed
            && !is_grant_ahead
            && !begins_confirming
            && match status.phase {
                Some(ClaimPhase::Waiting | ClaimPhase::Held) => true,
                // A revoked claim's deadline is trusted, so it must cover the last renewal.
                Some(ClaimPhase::Revoked) => status.deadline.is_none(),
                Some(ClaimPhase::Refused) => claim.is_queued(),
                _ => false,
            }
    }
}

/// How a request ended.
///
/// A write that lost its swap is answered by a live read. So an object here is always at least as
/// new as the request, and whether the write won makes no difference to the rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// The lock of that name, whatever its UID.
    Lock(Arc<Lock>),
    /// The claim of that name, whatever its UID; or one that was searched for.
    Claim(Arc<Claim>),
    /// The Pod of that name, whatever its UID.
    Pod(Arc<Pod>),
    /// The Job of that name, whatever its UID.
    Job(Job),
    /// The stored token offset.
    Offset(u64),
    /// What the namespace's done keys say.
    Recall(Recall),
    /// How a number compares with the highest of its group.
    Highest(Highest),
    /// The namespace of that name was created at this time.
    Namespace(Timestamp),
    /// The object, or the key, does not exist.
    Missing,
    /// The key is ours as asked, or the Event or the done key is written.
    Done,
    /// The key has someone else's value.
    Stranger(String),
    /// The backend can never take this key.
    InvalidKey(String),
    /// It may or may not have happened, and may still.
    Failed(String),
    /// As `Failed`, by an answer of the API server, which a repeat would probably get too.
    Refused(String),
}
