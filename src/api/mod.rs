//! The resources, and the names and formats that are stored with them.

mod acknowledgement;
mod ahead;
mod claim;
mod condition;
mod done_keys;
mod freeze;
mod group_part;
mod group_record;
mod history;
mod installation;
mod job;
mod job_hold;
mod journal;
mod key_value;
mod lock;
mod lock_status;
mod meta;
pub mod names;
mod pod;
mod pod_annotations;
mod pod_progress;
mod pod_request;
mod pool;
pub mod reason;
mod span;
mod stored;
pub mod text;
mod unrecovered;
mod validation;

pub(crate) use acknowledgement::UNACKNOWLEDGED;
pub use ahead::{HOLDER_BYTES, LONGEST_UNCLAIMED_HOLD};
pub use claim::{ClaimPhase, Deadline, LockClaim, LockClaimSpec, LockClaimStatus, Mode, ObjectRef, Recovery};
pub use condition::Condition;
pub use done_keys::{
    DONE_KEY_PARTS, DoneKey, DoneKeysObject, DoneKeysPart, MAX_DONE_KEYS, Recall, StoredDoneKeys, done_keys_part_name,
};
pub use freeze::{Freeze, OVERRIDE_ANNOTATION_PREFIX};
pub use group_part::group_part_name;
pub use group_record::{GroupRecord, Highest, MAX_GROUPS, MAX_SEQUENCE};
pub use history::{
    Bookmark, DayTally, HISTORY_PARTS, HistoryPart, LockHistoryObject, LockPast, StoredHistory, history_part_name,
};
pub use installation::{
    ALL_NAMESPACES, INSTALLATION_LEASE, INSTALLATION_NAMESPACE, PROTOCOL, PROTOCOL_ANNOTATION, SERVES_ANNOTATION,
    TOKEN_OFFSET_ANNOTATION, last_heartbeat, older_operators_policy, status_manager,
};
pub use job::{Job, JobState};
pub use job_hold::{JobHold, JobPod};
pub use journal::{BreakReason, FreezeRecord, HoldRecord, Journal, Revocation, Tally};
pub use key_value::{KeyWriter, is_dlock_value, key_value};
pub use lock::{BackendRef, DistributedLock, DistributedLockSpec};
pub use lock_status::{
    BackendKey, DistributedLockStatus, End, Entry, HolderClaim, LockPhase, Outcome, PastHold, Successor,
};
pub use meta::Meta;
pub use pod::{Pod, PodId, PodPhase, PodReport, REFUSED_CONDITION};
pub use pod_progress::{
    GRANTS_ANNOTATION, PROGRESS_ANNOTATION, PodGrant, Progress, SLOT_ANNOTATION, TOKEN_ANNOTATION, grants_text,
};
pub use pod_request::{Ask, PodRequest, Scope};
pub use pool::{Item, ItemData};
pub use span::{BadDuration, Span, Ttl};
pub use stored::{Claim, Fault, Keeper, Lock, Origin};
pub use unrecovered::{UNRECOVERED_ANNOTATION, Unrecovered};

use std::time::Duration;

/// The `apiVersion` of the resources.
pub const API_VERSION: &str = "dlock.dev/v1alpha1";
/// Keeps a lock from being deleted under its holders.
pub const FINALIZER: &str = "dlock.dev/holders";
/// The field manager of dlock's own writes. A write under this name is not an edit of a lock's policy.
pub const FIELD_MANAGER: &str = "dlock";
/// The name of both the label and the scheduling gate of a Pod.
pub const POD_LOCK: &str = "dlock.dev/lock";
/// Label on what the operator made: `claim` on a lock; `holder` or `pod` on a claim.
pub const CREATED_FOR_LABEL: &str = "dlock.dev/created-for";
/// Annotation on a lock that a freeze created: its name as claims write it.
pub const NAME_ANNOTATION: &str = "dlock.dev/name";
/// Annotation on a claim: a random word that each take-over of its hold replaces.
pub const TURN_ANNOTATION: &str = "dlock.dev/turn";
/// Label on the claims that dlock files. A restored claim would be a new request, which nobody waits for.
pub const NO_BACKUP_LABEL: &str = "velero.io/exclude-from-backup";
/// Label on the claims of dlock's clients, by which a client's watch finds its own.
pub const CLIENT_LABEL: &str = "dlock.dev/client";
/// Annotation on a lock: comma-separated claim UIDs. The operator revokes their holds.
pub const REVOKE_ANNOTATION: &str = "dlock.dev/break";
/// Annotation on a lock: comma-separated claim UIDs. The operator deletes those claims, and their entries then
/// leave the lock at once, whatever a Pod, `minHold` or recovery would ask.
pub const BREAK_ANNOTATION: &str = "dlock.dev/break-now";
/// Annotation on a lock: a [`Revocation`] as JSON, for the claims in [`REVOKE_ANNOTATION`] and [`BREAK_ANNOTATION`].
pub const BREAK_REASON_ANNOTATION: &str = "dlock.dev/break-reason";
/// Annotation on a claim: who revoked it, abandoned it or broke it.
pub const REVOKED_BY_ANNOTATION: &str = "dlock.dev/revoked-by";
/// Annotation on a claim: why someone other than its holder is about to delete it.
pub const BROKEN_ANNOTATION: &str = "dlock.dev/broken";
/// Annotation on a claim that no process keeps: the user who took it, or nothing if that is not known.
pub const OWNER_ANNOTATION: &str = "dlock.dev/owner";
/// Annotation on a lock: comma-separated claim UIDs. The keys in `status.done` that these claims recorded are forgotten.
pub const FORGET_ANNOTATION: &str = "dlock.dev/forget";

/// The most entries on one lock, and so the most permits.
pub const MAX_HOLDERS: usize = 1_000;
/// The longest queue.
pub const MAX_WAITERS: usize = 10_000;
/// The most Pods of Jobs that run under one lock at a time.
pub const MAX_JOB_PODS: usize = 1_500;
/// The most locks that are taken together: one, and ten more.
pub const MAX_LOCKS_TOGETHER: usize = 11;
/// The most holds that a claim may name as enclosing it.
pub const MAX_ENCLOSING: usize = 32;
/// The most freezes in a lock's `spec.freezes`.
pub const MAX_FREEZES: usize = 9;
/// How many of its newest keys of `once` a lock shows.
pub const DONE_KEYS_SHOWN: usize = 100;
/// The longest key of `once`, in bytes.
pub const MAX_ONCE_BYTES: usize = 253;
/// The longest group of `supersede`, in bytes.
pub const MAX_GROUP_BYTES: usize = 253;
/// The most items in a pool, and the most that are held at a time.
pub const MAX_ITEMS: usize = 200;
/// How many holds of one lock the history lists.
pub const MAX_LISTED_HOLDS: usize = 50;
/// How many of its freezes: at least all that can stand together.
pub const MAX_LISTED_FREEZES: usize = MAX_FREEZES + 1;
/// How far back the history reaches.
pub const HISTORY_REACH: Duration = Duration::from_secs(7 * 24 * 3600);
/// The longest `holder`, in characters.
pub const MAX_HOLDER_CHARS: usize = 253;
/// The longest `note`, `revoke` or `abandon`, in characters.
pub const MAX_NOTE_CHARS: usize = 1_024;
/// The shortest TTL.
pub const MIN_TTL: Duration = Duration::from_secs(1);
/// The longest duration in any field.
pub const MAX_DURATION: Duration = Duration::from_secs(720 * 3600);
/// A waiter that renews must do so within its TTL or this, whichever is less.
pub const WAITER_TTL: Duration = Duration::from_secs(30);
