//! Locks and claims as they are read back from the API server: small, hashable, and never failing
//! on their spec or status, so that one bad object cannot stall a list or a watch.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    BREAK_ANNOTATION, BREAK_REASON_ANNOTATION, BROKEN_ANNOTATION, BreakReason, CLIENT_LABEL, CREATED_FOR_LABEL,
    ClaimPhase, DistributedLockSpec, DistributedLockStatus, FIELD_MANAGER, FORGET_ANNOTATION, Freeze, LockClaimSpec,
    LockClaimStatus, Meta, NAME_ANNOTATION, NO_BACKUP_LABEL, OVERRIDE_ANNOTATION_PREFIX, OWNER_ANNOTATION,
    REVOKE_ANNOTATION, REVOKED_BY_ANNOTATION, Revocation, TURN_ANNOTATION, UNRECOVERED_ANNOTATION, Unrecovered, names,
    reason, text,
};

/// A part of a stored object that cannot be decoded. A default stands in its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The spec, with the decoder's message.
    Spec(String),
    /// The status, with the decoder's message. Writing over it could lose a hold.
    Status(String),
}

/// Who made a claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A person or a program.
    #[default]
    User,
    /// The operator, for a lock's `spec.holder`.
    Holder,
    /// The operator, for a gated Pod.
    Pod,
}

impl Origin {
    /// The value of [`CREATED_FOR_LABEL`].
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::User => None,
            Self::Holder => Some("holder"),
            Self::Pod => Some("pod"),
        }
    }
}

/// Who is expected to end a claim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Keeper {
    /// Nothing tells.
    #[default]
    Anyone,
    /// The process that filed it.
    Process,
    /// The user in [`OWNER_ANNOTATION`].
    User(Box<str>),
}

/// A stored LockClaim.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Raw")]
pub struct Claim {
    /// Its metadata.
    pub meta: Meta,
    /// Who made it.
    pub origin: Origin,
    /// Its spec.
    pub spec: LockClaimSpec,
    /// Its status; the default if it has none.
    pub status: LockClaimStatus,
    /// The name in [`REVOKED_BY_ANNOTATION`].
    pub revoked_by: Option<Box<str>>,
    /// The reason in [`BROKEN_ANNOTATION`].
    pub broken: Option<Box<str>>,
    /// What [`TURN_ANNOTATION`] says.
    pub turn: Option<Box<str>>,
    /// Who is expected to end it.
    pub keeper: Keeper,
    /// What could not be decoded.
    pub fault: Option<Fault>,
    /// A field of its spec that this release does not know, such as `spec.colour`.
    pub unknown_field: Option<Box<str>>,
}

impl Claim {
    /// The holder's label: `spec.holder`, or else the claim's name.
    pub fn holder(&self) -> &str {
        self.spec.holder.as_deref().filter(|holder| !holder.is_empty()).unwrap_or(&self.meta.name)
    }

    /// The namespace of its lock.
    pub fn lock_namespace(&self) -> &str {
        self.spec.lock_namespace.as_deref().unwrap_or(&self.meta.namespace)
    }

    /// The object name of its lock.
    pub fn lock_name(&self) -> String {
        names::lock_object_name(&self.spec.lock)
    }

    /// Whether it is new or Waiting.
    pub fn is_queued(&self) -> bool {
        !self.meta.deleting && matches!(self.status.phase, None | Some(ClaimPhase::Waiting))
    }

    /// Whether it has ended uncleanly, or will as soon as an operator sees it. Only a person may delete it.
    pub fn has_ended_uncleanly(&self) -> bool {
        self.status.phase == Some(ClaimPhase::Expired) || (self.spec.abandon.is_some() && !self.is_final())
    }

    /// Whether a newer claim of its group took its place before its work could begin.
    pub fn is_superseded(&self) -> bool {
        self.status.phase == Some(ClaimPhase::Refused)
            && matches!(self.status.reason(), reason::SUPERSEDED | reason::PREEMPTED)
    }

    /// The key whose work it reports as done, while that counts: it was granted, and no operator has ended it.
    pub fn key_to_record(&self) -> Option<&str> {
        self.spec.once.as_deref().filter(|_| self.spec.done && self.status.token.is_some() && !self.is_final())
    }

    /// Whether its status cannot be read, so that it may be in any phase.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.fault, Some(Fault::Status(_)))
    }

    /// Whether its phase is final.
    pub fn is_final(&self) -> bool {
        self.status.phase.is_some_and(ClaimPhase::is_final)
    }

    /// Whether it is final or being deleted, and so can never be Held again.
    pub fn is_over(&self) -> bool {
        self.meta.deleting || self.is_final()
    }
}

/// A stored DistributedLock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Raw")]
pub struct Lock {
    /// Its metadata.
    pub meta: Meta,
    /// `metadata.finalizers`.
    pub finalizers: Vec<String>,
    /// Whether a claim created it, and it has no policy or edit that would be lost with it.
    pub disposable: bool,
    /// What [`NAME_ANNOTATION`] says, if that text is a name of this lock.
    pub given_name: Option<String>,
    /// Whether it has the label [`Self::CREATED_FOR_FREEZE`].
    pub awaits_backend: bool,
    /// The UIDs in [`REVOKE_ANNOTATION`].
    pub revoked: Vec<String>,
    /// By a claim's UID, who lets it pass every freeze, and why.
    pub overrides: BTreeMap<String, Revocation>,
    /// The UIDs in [`BREAK_ANNOTATION`].
    pub broken: Vec<String>,
    /// What [`BREAK_REASON_ANNOTATION`] says.
    pub break_reason: Option<Box<BreakReason>>,
    /// The UIDs in [`FORGET_ANNOTATION`].
    pub forgotten: Vec<String>,
    /// What [`UNRECOVERED_ANNOTATION`] says.
    pub unrecovered: Option<Box<Unrecovered>>,
    /// The size of its labels, annotations and finalizers.
    pub metadata_bytes: usize,
    /// Its spec.
    pub spec: DistributedLockSpec,
    /// Its status; the default if it has none.
    pub status: DistributedLockStatus,
    /// What could not be decoded.
    pub fault: Option<Fault>,
    /// A field of its spec that this release does not know, such as `spec.colour`.
    pub unknown_field: Option<Box<str>>,
}

impl Lock {
    /// The value of [`CREATED_FOR_LABEL`] on a lock that a claim created.
    pub const CREATED_FOR_CLAIM: &str = "claim";
    /// The same for a freeze. The swap that first protects the lock removes the label, and gives the lock the
    /// backend that it would have got from a claim.
    pub const CREATED_FOR_FREEZE: &str = "freeze";

    /// Whether its status cannot be read, so that it may have any holders.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.fault, Some(Fault::Status(_)))
    }

    /// The freezes that no operator has found to be over.
    pub fn freezes(&self) -> impl Iterator<Item = &Freeze> {
        self.spec.all_freezes().filter(|freeze| freeze.until.is_none_or(|it| !self.status.freezes_over.contains(&it)))
    }

    /// Whether it has dlock's finalizer.
    pub fn is_protected(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == super::FINALIZER)
    }
}

#[derive(Deserialize)]
struct Raw {
    metadata: RawMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMeta {
    #[serde(flatten)]
    meta: Meta,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    #[serde(default)]
    finalizers: Vec<String>,
    #[serde(default)]
    managed_fields: Vec<Manager>,
}

#[derive(Deserialize)]
struct Manager {
    #[serde(default)]
    manager: String,
    #[serde(default)]
    operation: String,
}

impl From<Raw> for Claim {
    fn from(raw: Raw) -> Self {
        let Decoded { spec, status, fault, unknown_field } = raw.decode(|spec| LockClaimSpec {
            lock_namespace: spec["lockNamespace"].as_str().map(str::to_owned),
            ..LockClaimSpec::new(spec["lock"].as_str().unwrap_or_default())
        });
        let label = raw.metadata.labels.get(CREATED_FOR_LABEL).map(String::as_str);
        let origin = [Origin::Holder, Origin::Pod].into_iter().find(|origin| origin.label() == label);
        let meta = raw.metadata.meta;
        let [revoked_by, broken, owner, turn] =
            [REVOKED_BY_ANNOTATION, BROKEN_ANNOTATION, OWNER_ANNOTATION, TURN_ANNOTATION]
                .map(|name| raw.metadata.annotations.get(name).map(|text| Box::<str>::from(text::brief(text, 256))));
        let keeper = match owner {
            Some(user) if !user.is_empty() => Keeper::User(user),
            // Format 2 has only the first label, and names no owner even where no process keeps the claim.
            None if [CLIENT_LABEL, NO_BACKUP_LABEL].iter().all(|it| raw.metadata.labels.contains_key(*it)) => {
                Keeper::Process
            }
            _ => Keeper::Anyone,
        };
        Self {
            meta,
            origin: origin.unwrap_or_default(),
            spec,
            status,
            revoked_by,
            turn,
            broken,
            keeper,
            fault,
            unknown_field,
        }
    }
}

impl From<Raw> for Lock {
    fn from(raw: Raw) -> Self {
        let Decoded { spec, status, fault, unknown_field } = raw.decode(|_| DistributedLockSpec::default());
        let RawMeta { meta, labels, annotations, finalizers, managed_fields } = raw.metadata;
        // A copy of an edited lock has generation 1, and so has a lock to which the default policy was applied.
        let own_annotations =
            [REVOKE_ANNOTATION, BREAK_ANNOTATION, BREAK_REASON_ANNOTATION, FORGET_ANNOTATION, UNRECOVERED_ANNOTATION];
        let disposable = meta.generation == 1
            && spec == DistributedLockSpec { backend: spec.backend.clone(), ..DistributedLockSpec::default() }
            && (&fault, &unknown_field) == (&None, &None)
            && labels.len() == 1
            && labels.get(CREATED_FOR_LABEL).is_some_and(|value| value == Self::CREATED_FOR_CLAIM)
            && annotations
                .keys()
                .all(|key| own_annotations.contains(&&**key) || key.starts_with(OVERRIDE_ANNOTATION_PREFIX))
            && managed_fields.iter().all(|by| by.manager == FIELD_MANAGER || by.operation != "Apply");
        let [revoked, broken, forgotten] = [REVOKE_ANNOTATION, BREAK_ANNOTATION, FORGET_ANNOTATION].map(|annotation| {
            let uids = annotations.get(annotation).into_iter().flat_map(|uids| uids.split(','));
            uids.map(|uid| uid.trim().to_owned()).collect()
        });
        let break_reason = annotations.get(BREAK_REASON_ANNOTATION).and_then(|it| BreakReason::read(it)).map(Box::new);
        let overrides = annotations.iter().filter_map(|(key, value)| {
            Some((key.strip_prefix(OVERRIDE_ANNOTATION_PREFIX)?.to_owned(), Revocation::read(value)?))
        });
        let unrecovered = annotations.get(UNRECOVERED_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
        let is_its_name =
            |text: &&String| names::check_lock_name(text).is_ok() && names::lock_object_name(text) == meta.name;
        let given_name = annotations.get(NAME_ANNOTATION).filter(is_its_name).cloned();
        let metadata_bytes = text::json_bytes(&(&labels, &annotations, &finalizers));
        Self {
            meta,
            finalizers,
            disposable,
            given_name,
            awaits_backend: labels.get(CREATED_FOR_LABEL).is_some_and(|value| value == Self::CREATED_FOR_FREEZE),
            revoked,
            overrides: overrides.collect(),
            broken,
            break_reason,
            forgotten,
            unrecovered,
            metadata_bytes,
            spec,
            status,
            fault,
            unknown_field,
        }
    }
}

struct Decoded<Spec, Status> {
    spec: Spec,
    status: Status,
    fault: Option<Fault>,
    unknown_field: Option<Box<str>>,
}

impl Raw {
    fn decode<Spec, Status>(&self, stand_in: impl FnOnce(&Value) -> Spec) -> Decoded<Spec, Status>
    where
        Spec: DeserializeOwned,
        Status: DeserializeOwned + Default,
    {
        let (mut fault, mut unknown_field) = (None, None);
        let explain = |error: serde_json::Error| text::brief(&error.to_string(), 300);
        let note_unknown = |path: serde_ignored::Path<'_>| {
            // The path shows each `Option` as a step of its own.
            let path = path.to_string().replace(".?", "");
            // A key that was typed with no value asks for nothing.
            if self.spec.pointer(&format!("/{}", path.replace('.', "/"))) != Some(&Value::Null) {
                unknown_field.get_or_insert(format!("spec.{}", text::brief(&path, 100)).into());
            }
        };
        let spec = serde_ignored::deserialize(&self.spec, note_unknown).unwrap_or_else(|error| {
            fault = Some(Fault::Spec(explain(error)));
            stand_in(&self.spec)
        });
        let status = Option::<Status>::deserialize(&self.status).unwrap_or_else(|error| {
            fault = Some(Fault::Status(explain(error)));
            None
        });
        Decoded { spec, status: status.unwrap_or_default(), fault, unknown_field }
    }
}
