//! Why a Pod that holds a lock has not started, and how the lock and the Pod are told.

use crate::{
    api::{Entry, POD_LOCK, reason, text},
    rules::Why,
};

/// 1,000 entries must fit in one object.
pub const BYTES_IN_ENTRY: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay<'a> {
    /// The write that lifts dlock's gate failed with this error.
    LiftFailed(&'a str),
    /// It waits for this further lock, which needs no person.
    NextLock(&'a str),
    /// It has these gates of other controllers.
    OtherGates(&'a str),
    /// The scheduler or the kubelet gives this reason.
    Pending(&'a str),
}

impl Delay<'_> {
    /// For the entry.
    pub fn in_brief(self) -> String {
        match self {
            Self::LiftFailed(_) => "its gate cannot be lifted".to_owned(),
            Self::NextLock(lock) => text::brief(&format!("waits for lock {lock}"), BYTES_IN_ENTRY),
            Self::OtherGates(gates) => text::brief(&format!("gated by {gates}"), BYTES_IN_ENTRY),
            Self::Pending(reason) => text::brief(reason, BYTES_IN_ENTRY),
        }
    }

    /// For the lock's `Ready` condition, if it needs a person.
    pub fn explain(self, entry: &Entry, pod: &str) -> Option<Why> {
        let (namespace, cause) = (&entry.namespace, self.cause());
        let next_step = match self {
            Self::NextLock(_) => return None,
            Self::LiftFailed(_) => "Let the operator patch that Pod",
            Self::OtherGates(_) => "Look at the controller that owns that gate",
            Self::Pending(_) => "Fix what keeps the Pod from starting",
        };
        let (holder, kind, name) = match &entry.job {
            Some(job) => (format!("Job {}, whose Pod {pod}", job.name), "job", job.name.as_str()),
            None => (format!("Pod {pod}, which"), "pod", pod),
        };
        let message = format!(
            "Held by {holder} {cause}. {next_step}, or free the lock: kubectl delete {kind} -n {namespace} {name}"
        );
        Some(Why::new(reason::HOLDER_NOT_STARTED, message))
    }

    /// For the Pod's Event.
    pub fn tell_pod(self, lock: &str) -> String {
        format!("This Pod holds lock {lock} and {}. Others wait until it ends or is deleted.", self.cause())
    }

    fn cause(self) -> String {
        match self {
            Self::LiftFailed(error) => format!("has not started, since the write that lifts {POD_LOCK} fails: {error}"),
            Self::NextLock(lock) => format!("waits for lock {}", text::brief(lock, 200)),
            Self::OtherGates(gates) => format!("has not started, since it is still gated by {gates}"),
            Self::Pending(reason) => format!("has not started ({reason})"),
        }
    }
}
