//! The kinds of lifeline, and what follows from the kind alone.

use std::time::Duration;

use crate::{
    api::{Claim, ClaimPhase, Entry, LockClaimStatus, ObjectRef, Origin, Outcome, PodId, reason},
    rules::{JobKey, Why},
};

/// A gated Pod whose claim was refused, or that gave its lock back, asks again after this long.
const POD_RETRY: Duration = Duration::from_secs(15);
/// A Job that was suspended can ask again after this long.
const RESUMPTION: Duration = Duration::from_secs(3);

/// What keeps a hold alive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lifeline {
    /// The claim itself, within its TTL.
    Renewals,
    /// The lock's `spec.holder`, within its TTL.
    Holder,
    /// A Pod, until it ends.
    Pod(PodId),
    /// A Job, until it is over and the Pods that were let through have ended.
    Job(JobKey),
}

/// How a lifeline ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    PodFinished,
    PodVanished,
    JobFinished,
    JobSuspended,
    JobDeleted,
    GivenBack,
}

impl Ending {
    const ALL: [Self; 6] = [
        Self::PodFinished,
        Self::PodVanished,
        Self::JobFinished,
        Self::JobSuspended,
        Self::JobDeleted,
        Self::GivenBack,
    ];

    pub fn with_reason(reason: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ending| ending.reason() == reason)
    }

    pub fn reason(self) -> &'static str {
        self.words().0
    }

    pub fn outcome(self) -> Outcome {
        if self == Self::PodVanished { Outcome::PodVanished } else { Outcome::Released }
    }

    /// How the claim's status records it.
    pub fn record(self, claim: &Claim) -> (ClaimPhase, Why) {
        let ending = if self == Self::PodVanished && claim.status.token.is_none() { Self::PodFinished } else { self };
        let (reason, message) = ending.words();
        let phase = if ending.outcome().is_unclean() { ClaimPhase::Expired } else { ClaimPhase::Released };
        (phase, Why::new(reason, message))
    }

    /// The reverse of [`Self::record`].
    pub fn recorded_in(status: &LockClaimStatus) -> Option<Self> {
        Self::with_reason(status.reason()).filter(|_| status.phase.is_some_and(ClaimPhase::is_final))
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::PodFinished => (reason::POD_FINISHED, "The Pod has ended."),
            Self::PodVanished => {
                (reason::POD_VANISHED, "The Pod is gone, and was not seen to stop. Check that its work has ended.")
            }
            Self::JobFinished => (reason::JOB_FINISHED, "The Job has finished."),
            Self::JobSuspended => (reason::JOB_SUSPENDED, "The Job is suspended. It queues again when it is resumed."),
            Self::JobDeleted => (reason::JOB_DELETED, "The Job is deleted."),
            Self::GivenBack => (reason::GIVEN_BACK, "The lock was given back. A Pod that needs it asks again in 15 s."),
        }
    }
}

impl Lifeline {
    pub fn of_claim(claim: &Claim) -> Self {
        let namespace = &claim.meta.namespace;
        if let Some(job) = &claim.spec.job {
            return Self::Job(JobKey {
                namespace: namespace.clone(),
                job: job.uid.clone(),
                claim: claim.meta.name.clone(),
            });
        }
        match PodId::of(namespace, claim.spec.pod.as_ref()) {
            Some(pod) => Self::Pod(pod),
            None if claim.origin == Origin::Holder => Self::Holder,
            None => Self::Renewals,
        }
    }

    /// All whose news can change the claim's pulse: its lifeline, and the first Pod that asked for a Job's claim.
    pub fn bearing_on(claim: &Claim) -> impl Iterator<Item = Self> + use<> {
        let first_pod = claim.spec.job.as_ref().and_then(|_| PodId::of(&claim.meta.namespace, claim.spec.pod.as_ref()));
        Some(Self::of_claim(claim)).filter(|it| *it != Self::Renewals).into_iter().chain(first_pod.map(Self::Pod))
    }

    /// The lifeline of an entry, if it keeps the hold even after the claim is deleted.
    pub fn outliving_claim(entry: &Entry) -> Option<Self> {
        JobKey::of_entry(entry)
            .map(Self::Job)
            .or_else(|| PodId::of(&entry.namespace, entry.pod.as_ref()).map(Self::Pod))
    }

    pub fn has_ttl(&self) -> bool {
        matches!(self, Self::Renewals | Self::Holder)
    }

    pub fn grant_message(&self) -> &'static str {
        match self {
            Self::Pod(_) => "Granted until the Pod ends.",
            Self::Job(_) => "Granted until the Job is over and its Pods have ended.",
            Self::Renewals | Self::Holder => "Granted. Delete this claim to release the lock.",
        }
    }

    /// After how long a final claim is removed early, so that the operator can file it again.
    pub fn retry_after(claim: &Claim) -> Option<Duration> {
        match Ending::recorded_in(&claim.status) {
            _ if claim.origin != Origin::Pod || !claim.is_final() => None,
            Some(Ending::JobFinished | Ending::JobDeleted) => None,
            Some(Ending::JobSuspended) => Some(RESUMPTION),
            Some(Ending::GivenBack) => Some(POD_RETRY),
            _ => (claim.spec.job.is_some() || claim.status.phase == Some(ClaimPhase::Refused)).then_some(POD_RETRY),
        }
    }
}

impl JobKey {
    pub(crate) fn of_entry(entry: &Entry) -> Option<Self> {
        let job = entry.job.as_ref()?.uid.clone();
        Some(Self { namespace: entry.namespace.clone(), job, claim: entry.claim.clone() })
    }

    /// The entry under which this Job's Pods can still be let through.
    pub(crate) fn open_hold<'a>(&self, entries: &'a [Entry]) -> Option<&'a Entry> {
        entries.iter().find(|entry| {
            let is_open = entry.ended.is_none()
                && entry.job.as_ref().is_some_and(|job| job.uid == self.job && job.closed.is_none());
            is_open && (&entry.namespace, &entry.claim) == (&self.namespace, &self.claim)
        })
    }
}

/// The entry's own Pod, or those that its Job's hold has recorded.
pub fn pods_of(entry: &Entry) -> impl Iterator<Item = PodId> {
    let recorded = entry.job.iter().flat_map(|job| &job.pods).map(|(uid, pod)| ObjectRef::new(&pod.name, uid));
    entry.pod.clone().into_iter().chain(recorded).map(|pod| PodId { namespace: entry.namespace.clone(), pod })
}
