//! The little that dlock reads of a Pod: what it asks for, and what its status reports.

use std::{collections::BTreeMap, str::FromStr};

use serde::Deserialize;

use super::{LockClaimSpec, MAX_HOLDERS, Meta, Mode, ObjectRef, names, text};

/// The name of both the label and the scheduling gate.
pub const POD_LOCK: &str = "dlock.dev/lock";
/// The annotation that gets the fencing token when the gate is lifted.
pub const TOKEN_ANNOTATION: &str = "dlock.dev/token";
/// The annotation that gets the slot when the gate is lifted.
pub const SLOT_ANNOTATION: &str = "dlock.dev/slot";

/// One Pod, and no later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId {
    /// Its namespace.
    pub namespace: String,
    /// Its name and UID.
    pub pod: ObjectRef,
}

impl PodId {
    /// The Pod that a claim or an entry in `namespace` names, if any.
    pub fn of(namespace: &str, pod: Option<&ObjectRef>) -> Option<Self> {
        Some(Self { namespace: namespace.to_owned(), pod: pod?.clone() })
    }
}

/// A Pod's `status.phase`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum PodPhase {
    /// Not every container has started.
    Pending,
    /// `Succeeded` or `Failed`.
    #[serde(rename = "Succeeded", alias = "Failed")]
    Terminal,
    /// `Running`, `Unknown`, or anything else.
    #[default]
    #[serde(other)]
    Other,
}

/// What is reported of a Pod. The rules decide from it whether the Pod has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodReport {
    /// Its phase.
    pub phase: PodPhase,
    /// Whether it was given a node.
    pub scheduled: bool,
    /// Whether any container, init containers included, is reported as running.
    pub container_running: bool,
    /// Whether the Pod garbage collector, and not a kubelet, ended it.
    pub garbage_collected: bool,
    /// Whether it was deleted with no grace period, though it asks for one. Then only a finalizer keeps it.
    pub force_deleted: bool,
    /// The scheduling gates that it has beside dlock's, for people.
    pub other_gates: Option<Box<str>>,
    /// Why a container waits, or why it has no node.
    pub waiting_reason: Option<String>,
}

/// A stored Pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "RawPod")]
pub struct Pod {
    /// Its metadata.
    pub meta: Meta,
    /// What its status reports.
    pub report: PodReport,
    /// Whether it still has dlock's scheduling gate.
    pub gated: bool,
    /// The claim that its label and annotations ask for, or what is wrong with them. `None` without the label.
    pub request: Option<Result<LockClaimSpec, String>>,
}

impl Pod {
    /// Its identity.
    pub fn id(&self) -> PodId {
        PodId { namespace: self.meta.namespace.clone(), pod: self.meta.reference() }
    }

    /// The name of the claim that the operator files for this request. Another request gets another name.
    pub fn claim_name(&self, request: &LockClaimSpec) -> String {
        let LockClaimSpec { lock, lock_namespace, mode, permits, priority, .. } = request;
        let lock_namespace = lock_namespace.as_deref().unwrap_or_default();
        let identity = format!("{}/{lock_namespace}/{mode:?}/{permits}/{priority}/{lock}", self.meta.uid);
        names::hashed_name(&self.meta.name, &identity)
    }
}

#[derive(Deserialize)]
struct RawPod {
    metadata: RawMeta,
    #[serde(default)]
    spec: RawSpec,
    #[serde(default)]
    status: RawStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMeta {
    #[serde(flatten)]
    meta: Meta,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawSpec {
    node_name: String,
    termination_grace_period_seconds: Option<i64>,
    scheduling_gates: Vec<Gate>,
}

#[derive(Deserialize)]
struct Gate {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawStatus {
    phase: PodPhase,
    conditions: Vec<Reasoned>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    running: Option<Reasoned>,
    waiting: Option<Reasoned>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reasoned {
    #[serde(rename = "type")]
    kind: String,
    reason: String,
}

impl From<RawPod> for Pod {
    fn from(raw: RawPod) -> Self {
        Self {
            report: raw.report(),
            gated: raw.spec.scheduling_gates.iter().any(|gate| gate.name == POD_LOCK),
            request: raw.metadata.labels.get(POD_LOCK).map(|label| raw.metadata.request(label)),
            meta: raw.metadata.meta,
        }
    }
}

impl RawPod {
    fn report(&self) -> PodReport {
        let status = &self.status;
        let states = || status.init_container_statuses.iter().chain(&status.container_statuses).map(|it| &it.state);
        let condition = |kind: &str| status.conditions.iter().find(|it| it.kind == kind).map(|it| it.reason.as_str());
        let waiting = states().filter_map(|state| Some(state.waiting.as_ref()?.reason.as_str()));
        let reason = waiting.chain(condition("PodScheduled")).find(|reason| !matches!(*reason, "" | "PodInitializing"));
        let gates = self.spec.scheduling_gates.iter().map(|gate| gate.name.as_str());
        let other_gates: Vec<_> = gates.filter(|name| *name != POD_LOCK).collect();
        PodReport {
            phase: status.phase,
            scheduled: !self.spec.node_name.is_empty(),
            container_running: states().any(|state| state.running.is_some()),
            garbage_collected: condition("DisruptionTarget") == Some("DeletionByPodGC"),
            force_deleted: self.metadata.deletion_grace_period_seconds == Some(0)
                && self.spec.termination_grace_period_seconds != Some(0),
            other_gates: (!other_gates.is_empty()).then(|| text::brief(&other_gates.join(", "), 400).into()),
            waiting_reason: reason.map(|reason| text::brief(reason, 40)),
        }
    }
}

impl RawMeta {
    fn request(&self, label: &str) -> Result<LockClaimSpec, String> {
        const KNOWN: [&str; 7] = ["mode", "permits", "priority", "lock-namespace", "lock-name", "token", "slot"];
        let mut ours = self.annotations.keys().filter_map(|key| key.strip_prefix("dlock.dev/"));
        if let Some(unknown) = ours.find(|name| !KNOWN.contains(name)) {
            return Err(format!(
                "dlock.dev/{unknown} is not an annotation that dlock knows: use mode, permits, priority, lock-namespace or lock-name"
            ));
        }
        let lock = self.annotations.get("dlock.dev/lock-name").map_or(label, String::as_str);
        names::check_lock_name(lock)
            .map_err(|error| format!("in the label {POD_LOCK} or the annotation dlock.dev/lock-name, {error}"))?;
        let mode = self.annotation("mode", "Exclusive or Shared", |text: String| match text.as_str() {
            "Exclusive" => Some(Mode::Exclusive),
            "Shared" => Some(Mode::Shared),
            _ => None,
        })?;
        let permits = self.annotation("permits", "a whole number from 1 to 1000", |permits: u32| {
            (1..=MAX_HOLDERS).contains(&(permits as usize)).then_some(permits)
        })?;
        Ok(LockClaimSpec {
            lock_namespace: self.annotation("lock-namespace", "the name of a namespace", |name: String| {
                names::is_namespace_name(&name).then_some(name)
            })?,
            holder: Some(self.meta.name.clone()),
            mode: mode.unwrap_or_default(),
            permits: permits.unwrap_or(1),
            priority: self.annotation("priority", "a whole number", Some::<i32>)?.unwrap_or(0),
            pod: Some(self.meta.reference()),
            ..LockClaimSpec::new(lock)
        })
    }

    fn annotation<Text: FromStr, T>(
        &self,
        name: &str,
        expected: &str,
        check: impl Fn(Text) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(value) = self.annotations.get(&format!("dlock.dev/{name}")) else { return Ok(None) };
        match value.trim().parse().ok().and_then(check) {
            None => Err(format!("the annotation dlock.dev/{name} is \"{}\": write {expected}", text::brief(value, 64))),
            parsed => Ok(parsed),
        }
    }
}
