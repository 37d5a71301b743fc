//! The requests that a contender's calls come to.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Client, requests::Requests};
use crate::{
    api::{
        CLIENT_LABEL, Claim, LockClaimSpec, NO_BACKUP_LABEL, OVERRIDE_ANNOTATION_PREFIX, OWNER_ANNOTATION, Revocation,
        UNACKNOWLEDGED, names,
    },
    rest::{Object, Resource, same_version},
    rules::contender::{Call, Failure, FailureKind, Reply, Terms},
};

impl Client {
    /// Makes a call about the claim `name` with `requests`. `filing` has the terms until the claim is known to exist.
    pub(super) async fn perform(&self, requests: &Requests, name: &str, call: &Call, filing: Option<&Terms>) -> Reply {
        let is_unkept = filing.is_some_and(|terms| terms.top_up);
        match filing.and_then(|terms| Some((&terms.spec, terms.spec.override_freeze.as_ref()?))) {
            Some((spec, reason)) => {
                let filed = self.file_with_override(requests, name, call, (spec, reason), is_unkept).await;
                filed.unwrap_or_else(Reply::Failed)
            }
            None => self.send(requests, name, call, is_unkept).await,
        }
    }

    /// Tries the right first, so that a caller without it changes nothing. Then the lock gets the claim's UID.
    async fn file_with_override(
        &self,
        requests: &Requests,
        name: &str,
        call: &Call,
        (spec, reason): (&LockClaimSpec, &String),
        is_unkept: bool,
    ) -> Result<Reply, Failure> {
        let lock_name = names::lock_object_name(&spec.lock);
        let lock = Resource::Locks.object(spec.lock_namespace.as_deref().unwrap_or(self.namespace()), &lock_name);
        let failure = |cause| requests.failure_to_change(Resource::Locks, &cause);
        if let Call::Create(spec) = call
            && !requests.rest.try_patch(lock).await.map_err(failure)?
        {
            // A lock that does not exist has no freeze.
            let plain = Call::Create(Box::new(LockClaimSpec { override_freeze: None, ..LockClaimSpec::clone(spec) }));
            return Ok(self.send(requests, name, &plain, is_unkept).await);
        }
        let (reply, by) = tokio::join!(self.send(requests, name, call, is_unkept), self.user_name());
        if let Reply::Claim(claim) = &reply
            && claim.is_queued()
        {
            let record = Revocation { by, reason: reason.clone() };
            // The claim exists by now, so the contender must look for it again.
            let unanswered = |cause| Failure { kind: FailureKind::Unanswered, ..failure(cause) };
            annotate(requests, lock, format!("{OVERRIDE_ANNOTATION_PREFIX}{}", claim.meta.uid), record)
                .await
                .map_err(unanswered)?;
        }
        Ok(reply)
    }

    /// A claim that no process keeps names its user, so that a release by another can be told from the holder's.
    async fn send(&self, requests: &Requests, name: &str, call: &Call, is_unkept: bool) -> Reply {
        let (rest, object) = (&requests.rest, Resource::Claims.object(&requests.namespace, name));
        let patch = |uid, spec: Value| rest.patch_by_uid(object, uid, json!({"spec": spec}));
        let claim = |found: Option<Arc<Claim>>| found.map_or(Reply::Missing, Reply::Claim);
        let reply = match call {
            Call::Create(spec) => {
                let spec =
                    LockClaimSpec { renew_time: Some(new_renew_time() + UNACKNOWLEDGED), ..LockClaimSpec::clone(spec) };
                let mut metadata = json!({"labels": {CLIENT_LABEL: self.shared.feeds.id, NO_BACKUP_LABEL: "true"}});
                if is_unkept {
                    metadata["annotations"] = json!({OWNER_ANNOTATION: self.user_name().await.unwrap_or_default()});
                }
                rest.create(object, json!({"metadata": metadata, "spec": spec})).await.map(Reply::Claim)
            }
            Call::Heartbeat => return self.shared.feeds.heartbeats.read(requests).await,
            Call::Read => rest.get(object).await.map(claim),
            Call::Renew { uid, ttl } => {
                let mut spec = json!({"renewTime": new_renew_time()});
                if let Some(ttl) = ttl {
                    spec["ttl"] = json!(ttl);
                }
                patch(uid, spec).await.map(claim)
            }
            Call::KeepPlace(old) => {
                let spec = json!({"renewTime": new_renew_time() + UNACKNOWLEDGED});
                let swap = json!({"metadata": same_version(&old.meta), "spec": spec});
                rest.patch_by_uid(object, &old.meta.uid, swap).await.map(claim)
            }
            Call::Abandon { uid, reason } => patch(uid, json!({"abandon": reason})).await.map(claim),
            Call::Done { uid } => patch(uid, json!({"done": true})).await.map(claim),
            Call::Delete(old) => {
                let deleted = rest.delete_version(Resource::Claims, &old.meta).await;
                deleted.map(|found| found.map_or(Reply::Missing, |()| Reply::Deleted))
            }
        };
        reply.unwrap_or_else(|cause| Reply::Failed(requests.failure(Resource::Claims, &cause)))
    }
}

async fn annotate(
    requests: &Requests,
    lock: Object<'_>,
    key: String,
    record: Revocation,
) -> Result<(), crate::rest::Error> {
    let patch = json!({"metadata": {"annotations": {key: json!(record).to_string()}}});
    requests.rest.patch::<IgnoredAny>(lock, &kube::api::Patch::Merge(patch)).await.map(drop)
}

/// A repeated value would be a silent no-op, so this does not rely on the clock moving.
fn new_renew_time() -> String {
    format!("{:.3} {:08x}", jiff::Timestamp::now(), Uuid::new_v4().as_fields().0)
}
