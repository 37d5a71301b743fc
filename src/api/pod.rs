//! The little that dlock reads of a Pod: what it asks for, and what its status reports.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Ask, GRANTS_ANNOTATION, Meta, ObjectRef, POD_LOCK, PROGRESS_ANNOTATION, PodGrant, PodRequest, Progress,
    SLOT_ANNOTATION, Scope, TOKEN_ANNOTATION, grants_text,
    pod_annotations::Annotations,
    pod_progress::{ITEM_ANNOTATION, is_of_item},
    text,
};

/// The condition of a Pod that the operator ended because its time to wait ran out.
pub const REFUSED_CONDITION: &str = "dlock.dev/Refused";

const INDEX_ANNOTATION: &str = "batch.kubernetes.io/job-completion-index";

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
    /// Whether a container of its work has run, so that the phase Pending only means a restart.
    pub has_run: bool,
    /// When the grace period of its deletion ends.
    pub stop_due: Option<Timestamp>,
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
    /// What its label and annotations ask for, or what is wrong with them. `None` without the label.
    pub request: Option<Result<PodRequest, String>>,
    /// Its completion index in an indexed Job.
    pub index: Option<u32>,
    /// Which of its locks it has.
    pub progress: Progress,
    /// The annotations of an item that it has at its gate, as a copy of an earlier Pod does.
    pub stale_item_annotations: Vec<String>,
}

impl Pod {
    /// The annotations that go with the lifting of its gate, once `last` completes its grants.
    pub fn annotations_at_start(&self, last: &PodGrant) -> BTreeMap<String, String> {
        let mut annotations = BTreeMap::new();
        let all = || self.asks().iter().zip(self.progress.grants.iter().chain([last]));
        if let Some((_, grant)) = all().find(|(ask, _)| ask.is_labelled) {
            annotations.insert(TOKEN_ANNOTATION.to_owned(), grant.token.to_string());
            annotations.insert(SLOT_ANNOTATION.to_owned(), grant.slot.to_string());
        }
        let items = all().filter_map(|(ask, grant)| Some((ask, grant.item.as_ref()?, &grant.data)));
        if let Some((_, item, data)) = items.min_by_key(|(ask, ..)| !ask.is_labelled) {
            annotations.insert(ITEM_ANNOTATION.to_owned(), item.clone());
            annotations.extend(data.iter().map(|(key, value)| (format!("{ITEM_ANNOTATION}.{key}"), value.clone())));
        }
        let grants = grants_text(&self.meta.namespace, all().map(|(ask, grant)| (&ask.spec, grant)));
        annotations.insert(GRANTS_ANNOTATION.to_owned(), grants);
        annotations
    }

    /// Its identity.
    pub fn id(&self) -> PodId {
        PodId { namespace: self.meta.namespace.clone(), pod: self.meta.reference() }
    }

    /// Its request, unless that is wrong.
    pub fn valid_request(&self) -> Option<&PodRequest> {
        self.request.as_ref()?.as_ref().ok().filter(|request| request.scope != Scope::MissingJob)
    }

    /// The claims that it asks for, in order. None if its request is wrong.
    pub fn asks(&self) -> &[Ask] {
        self.valid_request().map_or(&[], |request| &request.asks)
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
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    #[serde(default)]
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    controller: bool,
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
    #[serde(rename = "restartCount")]
    restarts: u32,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    running: Option<Reasoned>,
    waiting: Option<Reasoned>,
    terminated: Option<Reasoned>,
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
        let RawMeta { meta, labels, annotations, .. } = &raw.metadata;
        let request =
            labels.get(POD_LOCK).map(|label| Annotations(annotations).request(meta, label, raw.metadata.job()));
        let asks = if let Some(Ok(request)) = &request { &request.asks[..] } else { &[] };
        let gated = raw.spec.scheduling_gates.iter().any(|gate| gate.name == POD_LOCK);
        Self {
            stale_item_annotations: annotations.keys().filter(|key| gated && is_of_item(key)).cloned().collect(),
            progress: Progress::read(annotations.get(PROGRESS_ANNOTATION), &meta.uid, asks),
            report: raw.report(),
            gated,
            request,
            index: annotations.get(INDEX_ANNOTATION).and_then(|index| index.parse().ok()),
            meta: Meta { deleting: raw.metadata.deletion_timestamp.is_some(), ..raw.metadata.meta },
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
            has_run: condition("AllContainersRestarting").is_some()
                || status.container_statuses.iter().any(|it| it.restarts > 0 || it.state.terminated.is_some()),
            stop_due: self.metadata.deletion_timestamp,
            garbage_collected: condition("DisruptionTarget") == Some("DeletionByPodGC"),
            force_deleted: self.metadata.deletion_grace_period_seconds == Some(0)
                && self.spec.termination_grace_period_seconds != Some(0),
            other_gates: (!other_gates.is_empty()).then(|| text::brief(&other_gates.join(", "), 400).into()),
            waiting_reason: reason.map(|reason| text::brief(reason, 40)),
        }
    }
}

impl RawMeta {
    fn job(&self) -> Option<ObjectRef> {
        let is_job = |owner: &&Owner| owner.controller && owner.kind == "Job" && owner.api_version == "batch/v1";
        self.owner_references.iter().find(is_job).map(|job| ObjectRef::new(&job.name, &job.uid))
    }
}
