//! One line for each request and change, for reading a counter-example.

use crate::{
    api::{DistributedLockStatus, LockClaimStatus},
    rules::{Fact, Request},
};

pub fn describe(request: &Request) -> String {
    match request {
        Request::CreateLock(_) => "CreateLock".to_owned(),
        Request::SetFinalizers { lock, finalizers, .. } => {
            format!("SetFinalizers v{} {finalizers:?}", lock.meta.version)
        }
        Request::WriteLock { lock, status } => format!("WriteLock v{} {}", lock.meta.version, lock_status(status)),
        Request::NoteUnrecovered { lock, record } => {
            format!("NoteUnrecovered v{} {}", lock.meta.version, record.is_some())
        }
        Request::StoreDoneKey(done) => format!("StoreDoneKey {} of {}", done.key, done.uid),
        Request::RetractDoneKey(done) => format!("RetractDoneKey {} of {}", done.key, done.uid),
        Request::DropOverrides { lock, uids } => format!("DropOverrides v{} {uids:?}", lock.meta.version),
        Request::ReadSequence(own) => format!("ReadSequence {}", own.sequence),
        Request::RaiseSequence(own) => format!("RaiseSequence {}", own.sequence),
        Request::DeleteLock(lock) => format!("DeleteLock v{}", lock.meta.version),
        Request::FileClaim { name, .. } => format!("FileClaim {name}"),
        Request::WriteClaim { claim, status, .. } => {
            format!("WriteClaim {} v{} {}", claim.meta.uid, claim.meta.version, claim_status(status))
        }
        Request::DeleteClaim(claim) => format!("DeleteClaim {} v{}", claim.meta.uid, claim.meta.version),
        Request::LiftGate { pod, grant } => format!("LiftGate {} token {}", pod.meta.uid, grant.token),
        Request::NoteProgress { progress, .. } => format!("Note {progress:?}"),
        Request::FailPod { pod, reason, .. } => format!("FailPod {} {reason}", pod.meta.uid),
        Request::TellPod { pod, reason, .. } => format!("TellPod {} {reason}", pod.pod.uid),
        Request::TakeKey { key, lease } => format!("TakeKey {} {lease:?}", key.value),
        Request::ExtendKey { key, lease } => format!("ExtendKey {} {lease:?}", key.value),
        Request::ReleaseKey(key) => format!("ReleaseKey {}", key.value),
        Request::ReadLock
        | Request::FindLoneClaim
        | Request::ReadKeyWriter(_)
        | Request::ReadClaim { .. }
        | Request::ReadPod(_)
        | Request::ReadOffset
        | Request::ReadDoneKey(_)
        | Request::ReadNamespace(_)
        | Request::ReadJob { .. } => {
            format!("{request:?}")
        }
    }
}

pub fn summary(fact: &Fact) -> String {
    match fact {
        Fact::Lock(lock) => {
            let (meta, status) = (&lock.meta, lock_status(&lock.status));
            let marks = [(meta.deleting, " deleting"), (!lock.is_protected(), " unprotected")];
            let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
            format!("lock {} v{} generation {}{marks} {status}", meta.uid, meta.version, meta.generation)
        }
        Fact::Claim(claim) | Fact::ClaimListed(claim) => {
            let meta = &claim.meta;
            format!(
                "claim {} v{} generation {} {}",
                meta.uid,
                meta.version,
                meta.generation,
                claim_status(&claim.status)
            )
        }
        Fact::ClaimDeleted(claim) => format!("claim {} is gone", claim.meta.uid),
        Fact::Pod(pod) => {
            let (gated, progress) = (if pod.gated { " gated" } else { "" }, &pod.progress);
            format!(
                "Pod {} {:?}{gated} round {} with {}",
                pod.meta.uid,
                pod.report,
                progress.round,
                progress.grants.len()
            )
        }
        Fact::LockAbsent(_) | Fact::ClaimUnlisted(_) | Fact::PodUnlisted(_) => format!("{fact:?}"),
    }
}

fn lock_status(status: &DistributedLockStatus) -> String {
    let entries = status.holders.iter().map(|entry| {
        let state = entry.ended.as_ref().map(|_| "ended").or(entry.revoked.as_deref()).unwrap_or("live");
        let job = entry.job.as_ref().map(|job| format!(" {:?} begun {} {:?}", job.pods.keys(), job.begun, job.closed));
        format!("{} token {} {state}{}", entry.uid, entry.token, job.unwrap_or_default())
    });
    let key = status.backend_key.iter().map(|key| format!("key {} retired {}", key.value, key.retired));
    let holder =
        status.holder_claim.iter().map(|it| format!("for {} {:?} ended {:?}", it.holder, it.uid, status.ended));
    let conditions = status.conditions.iter().map(|condition| condition.reason.clone());
    let successor = status.successor.iter().map(|it| format!("then {} v{}", it.uid, it.version));
    let parts: Vec<String> = entries.chain(successor).chain(key).chain(holder).chain(conditions).collect();
    format!("[{}; {} waiting]", parts.join("; "), status.waiting)
}

fn claim_status(status: &LockClaimStatus) -> String {
    let confirmed = status.confirmed_generation.map(|generation| format!(" confirmed {generation}"));
    let ttl = status.ttl.as_ref().map(|ttl| format!(" ttl {ttl}")).unwrap_or_default();
    let ahead = status.token.filter(|_| status.granted_ahead).map(|it| format!(" ahead with {it}")).unwrap_or_default();
    format!("{:?} {}{ahead}{ttl}{}", status.phase, status.reason(), confirmed.unwrap_or_default())
}
