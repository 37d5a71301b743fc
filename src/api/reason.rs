//! The reasons that conditions and errors give. They are plain text, and a later release may add more.

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $text:literal,)*) => {$($(#[$doc])* pub const $name: &str = $text;)*};
}

reasons! {
    /// Held: the claim has the lock.
    GRANTED = "Granted",
    /// Waiting behind holders or earlier waiters.
    QUEUED = "Queued",
    /// Waiting for more permits than the lock has.
    EXCEEDS_PERMITS = "ExceedsPermits",
    /// Waiting, or on the lock: it has `permits: 0`.
    LOCK_CLOSED = "LockClosed",
    /// Waiting, a try-lock Refused, or on the lock: it has a freeze.
    FROZEN = "Frozen",
    /// Waiting: it has `overrideFreeze`, and the lock has no record of that yet.
    OVERRIDE_NOT_RECORDED = "OverrideNotRecorded",
    /// Waiting, a try-lock Refused, or on the lock: the item that is asked for is disabled, or the pool has no other.
    ITEM_DISABLED = "ItemDisabled",
    /// Waiting: the lock cannot be made, read or written.
    LOCK_UNAVAILABLE = "LockUnavailable",
    /// Refused: a try-lock found the lock taken.
    BUSY = "Busy",
    /// Refused: `waitTimeout` ran out.
    TIMED_OUT = "TimedOut",
    /// Refused: past the limit of holders or waiters.
    QUEUE_FULL = "QueueFull",
    /// Refused, or on the lock: it is being deleted.
    LOCK_DELETED = "LockDeleted",
    /// Refused: a lock in another namespace is missing or does not allow this one, or an override was not recorded.
    FORBIDDEN = "Forbidden",
    /// Refused: the claim that this one re-enters is not Held, or not in this mode.
    CANNOT_REENTER = "CannotReenter",
    /// Refused: it was granted, and its client never acknowledged that.
    NOT_ACKNOWLEDGED = "NotAcknowledged",
    /// Refused: the work of the claim's key of `once` has succeeded.
    ALREADY_DONE = "AlreadyDone",
    /// Refused: a newer claim has the same group of `supersede`.
    SUPERSEDED = "Superseded",
    /// Refused: the claim waits for a hold that waits for it.
    DEADLOCK = "Deadlock",
    /// Refused: the lock has no item of that name.
    UNKNOWN_ITEM = "UnknownItem",
    /// Refused, or on the lock: it cannot be served as written.
    INVALID = "Invalid",
    /// Revoked or Refused: someone set `spec.revoke`.
    REVOKED = "Revoked",
    /// Revoked: a newer claim of its group has `preempt`.
    PREEMPTED = "Preempted",
    /// Revoked: the hold is older than the lock's `maxHold`.
    MAX_HOLD_EXCEEDED = "MaxHoldExceeded",
    /// Revoked or Refused: a stranger has the backend key.
    BACKEND_LOST = "BackendLost",
    /// Revoked: the lock was removed by force under its holder.
    LOCK_LOST = "LockLost",
    /// Expired: a holder's time ran out.
    TTL_EXPIRED = "TTLExpired",
    /// Expired: the holder set `spec.abandon`, having stopped with its work unfinished.
    ABANDONED = "Abandoned",
    /// Expired: a waiter stopped renewing.
    WAITER_EXPIRED = "WaiterExpired",
    /// Expired: the Pod went while it may have been running.
    POD_VANISHED = "PodVanished",
    /// Released: the Pod ended.
    POD_FINISHED = "PodFinished",
    /// Released: the Job has completed or failed, and its Pods have ended.
    JOB_FINISHED = "JobFinished",
    /// Released: the Job is suspended, and its Pods have ended.
    JOB_SUSPENDED = "JobSuspended",
    /// Released: the Job is deleted, and its Pods have ended.
    JOB_DELETED = "JobDeleted",
    /// Released: the Pod or Job cannot go on under this hold, and asks again if it still needs the lock.
    GIVEN_BACK = "GivenBack",
    /// Released: the work of `once` succeeded, and its key is recorded.
    DONE = "Done",
    /// Released: the claim was deleted.
    RELEASED = "Released",
    /// On the lock: `spec.holder` is not set.
    NO_HOLDER = "NoHolder",
    /// On the lock: the API server keeps refusing the operator's writes to one of its claims.
    CLAIM_UNAVAILABLE = "ClaimUnavailable",
    /// On the lock's `Frozen` condition: a grant from before the freeze has not reached its claim yet.
    GRANT_UNDER_WAY = "GrantUnderWay",
    /// On the lock's `Frozen` condition: the time in `until` has passed.
    FREEZE_OVER = "FreezeOver",
    /// On the lock: it can be taken.
    FREE = "Free",
    /// On the lock: it has holders.
    HELD = "Held",
    /// On the lock: a permit rests for `minHold` or `recoveryDelay`.
    RESTING = "Resting",
    /// On the lock: a permit stays taken until a person deletes an Expired claim.
    AWAITING_RECOVERY = "AwaitingRecovery",
    /// On the lock, and an Event on the Pod: a Pod holds the lock but has not started.
    HOLDER_NOT_STARTED = "HolderNotStarted",
    /// On the lock: a Pod that holds it should have stopped long ago, as on a lost node.
    HOLDER_NOT_STOPPED = "HolderNotStopped",
    /// On the lock: a holder's claim cannot be read, and so never expires.
    HOLDER_UNREADABLE = "HolderUnreadable",
    /// On the lock: the operator cannot read the Job that holds it, and so cannot tell when that is over.
    JOB_UNAVAILABLE = "JobUnavailable",
    /// On the lock: its next write would exceed its capacity or not raise a token, so the operator has stopped it.
    SAFETY_CHECK_FAILED = "SafetyCheckFailed",
    /// On the lock: a stranger has the backend key.
    EXTERNAL_HOLDER = "ExternalHolder",
    /// On the lock, or a try-lock Refused: the backend does not answer.
    BACKEND_UNAVAILABLE = "BackendUnavailable",
    /// On the lock: the operator has no such backend for this namespace.
    BACKEND_UNKNOWN = "BackendUnknown",
    /// On the lock, or Refused: the backend cannot take the key.
    BACKEND_KEY_INVALID = "BackendKeyInvalid",
}

/// The reasons for which a sound lock needs a person.
pub(crate) const OF_A_CLAIMANT: [&str; 5] =
    [HOLDER_NOT_STARTED, HOLDER_NOT_STOPPED, HOLDER_UNREADABLE, JOB_UNAVAILABLE, CLAIM_UNAVAILABLE];
