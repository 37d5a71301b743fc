//! The client's requests to the API server. Each is sent once and has a time-out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::Stream;
use http::{HeaderValue, header::AUTHORIZATION};
use kube::{
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent, WatchParams},
    core::{Request, request},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;
use uuid::Uuid;

use super::{Error, error::names_an_object};
use crate::{
    api::{API_VERSION, Claim, FIELD_MANAGER, Lock, LockClaimSpec, names},
    connection::Built,
};

/// How long a caller is kept waiting by a cluster or an operator that does not answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);
/// The time-out of one request.
pub(super) const ATTEMPT: Duration = Duration::from_secs(5);

/// The label by which a client's watch finds its own claims.
pub(super) const CLIENT_LABEL: &str = "dlock.dev/client";
pub(super) const CLAIMS: &str = "lockclaims";
pub(super) const LOCKS: &str = "distributedlocks";

/// One identity's way to one namespace.
#[derive(Clone)]
pub(super) struct Requests {
    pub kube: kube::Client,
    pub namespace: Arc<str>,
    /// Names the API server in messages.
    pub server: Arc<str>,
    /// The gateway's caller.
    pub authorization: Option<HeaderValue>,
    pub timeout: Duration,
    contacted: Arc<AtomicBool>,
}

/// A request that did not succeed.
pub(super) struct Failure {
    pub kind: Kind,
    pub error: Error,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The object does not exist.
    Missing,
    /// It exists already, or has another version or UID.
    Conflict,
    /// It did not happen, and may work later.
    Unserved,
    /// It may have happened, or may yet.
    Unanswered,
    /// It did not happen, and a repeat would fare the same.
    Rejected,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: Kind::Rejected, error }
    }
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

impl Requests {
    pub fn new(kube: kube::Client, server: &str) -> Self {
        let namespace = kube.default_namespace().into();
        Self {
            kube,
            namespace,
            server: server.into(),
            authorization: None,
            timeout: ATTEMPT,
            contacted: Arc::default(),
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub async fn create(&self, name: &str, client: &str, spec: &LockClaimSpec) -> Result<Claim, Failure> {
        let claim = json!({
            "apiVersion": API_VERSION,
            "kind": "LockClaim",
            "metadata": {"name": name, "labels": {CLIENT_LABEL: client}},
            "spec": LockClaimSpec { renew_time: Some(new_renew_time()), ..spec.clone() },
        });
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        self.send(self.path(CLAIMS)?.create(&params, claim.to_string().into())).await
    }

    /// Renews this very claim. `None` if it is gone, even if another has its name.
    pub async fn renew(&self, claim: &Claim) -> Result<Option<Claim>, Failure> {
        let patch = json!({"metadata": {"uid": claim.meta.uid}, "spec": {"renewTime": new_renew_time()}});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() };
        match found(self.send(self.path(CLAIMS)?.patch(&claim.meta.name, &params, &Patch::Merge(patch))).await) {
            // Another UID is reported as an invalid change. Only a read tells it from other rejections.
            Err(failure) if failure.kind == Kind::Conflict || matches!(failure.error, Error::Invalid { .. }) => {
                self.reread(claim).await?.map_or(Ok(None), |_| Err(failure))
            }
            answer => answer,
        }
    }

    /// Deletes this very version of this very claim.
    pub async fn delete(&self, claim: &Claim) -> Result<(), Failure> {
        let same =
            Preconditions { uid: Some(claim.meta.uid.clone()), resource_version: Some(claim.meta.version.to_string()) };
        let request = self.path(CLAIMS)?.delete(&claim.meta.name, &DeleteParams::default().preconditions(same));
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    /// Reads this very claim again. `None` if it is gone, even if another has its name.
    pub async fn reread(&self, claim: &Claim) -> Result<Option<Claim>, Failure> {
        Ok(self.claim(&claim.meta.name).await?.filter(|now| now.meta.uid == claim.meta.uid))
    }

    pub async fn claim(&self, name: &str) -> Result<Option<Claim>, Failure> {
        found(self.send(self.path(CLAIMS)?.get(name, &Default::default())).await)
    }

    pub async fn lock(&self, object_name: &str) -> Result<Option<Lock>, Failure> {
        found(self.send(self.path(LOCKS)?.get(object_name, &Default::default())).await)
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        plural: &str,
        all_namespaces: bool,
        params: &ListParams,
    ) -> Result<Vec<T>, Failure> {
        let path =
            if all_namespaces { Request::new(format!("/apis/{API_VERSION}/{plural}")) } else { self.path(plural)? };
        Ok(self.within(PATIENCE).send::<List<T>>(path.list(params)).await?.items)
    }

    /// The matching claims as the server's cache has them, then each change. It needs no list before it.
    pub async fn watch(
        &self,
        params: &WatchParams,
    ) -> Result<impl Stream<Item = kube::Result<WatchEvent<Claim>>> + use<>, Failure> {
        let request = self.authorize(self.path(CLAIMS)?.watch(params, "0"))?;
        self.answer(self.kube.request_events(request)).await
    }

    /// Whether the server answers at all, even with a refusal.
    pub async fn probe(&self) -> Result<(), Error> {
        let request = http::Request::get("/version").body(Vec::new()).map_err(request::Error::BuildRequest);
        match self.send::<IgnoredAny>(request).await {
            Err(failure) if failure.kind != Kind::Rejected => Err(failure.error),
            _ => Ok(()),
        }
    }

    fn path(&self, plural: &str) -> Result<Request, Error> {
        check_namespace("namespace", &self.namespace)?;
        Ok(Request::new(format!("/apis/{API_VERSION}/namespaces/{}/{plural}", self.namespace)))
    }

    fn authorize(&self, built: Built) -> Result<http::Request<Vec<u8>>, Error> {
        let mut request = built.map_err(Error::invalid)?;
        request.headers_mut().extend(self.authorization.clone().map(|bearer| (AUTHORIZATION, bearer)));
        Ok(request)
    }

    async fn send<T: DeserializeOwned>(&self, built: Built) -> Result<T, Failure> {
        self.answer(self.kube.request(self.authorize(built)?)).await
    }

    async fn answer<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
        let Ok(answer) = tokio::time::timeout(self.timeout, call).await else {
            return Err(Failure { kind: Kind::Unanswered, error: self.silence() });
        };
        if matches!(answer, Ok(_) | Err(kube::Error::Api(_))) {
            self.contacted.store(true, Ordering::Relaxed);
        }
        answer.map_err(|cause| {
            let error = Error::from_server(&cause, &self.namespace, &self.server);
            let kind = match cause {
                kube::Error::Api(status) => match status.code {
                    404 if names_an_object(&status) => Kind::Missing,
                    409 => Kind::Conflict,
                    429 => Kind::Unserved,
                    408 | 500.. => Kind::Unanswered,
                    _ => Kind::Rejected,
                },
                _ if error.is_denial() => Kind::Rejected,
                kube::Error::Service(cause) if never_connected(&cause) => Kind::Unserved,
                _ => Kind::Unanswered,
            };
            Failure { kind, error }
        })
    }

    pub fn has_had_an_answer(&self) -> bool {
        self.contacted.load(Ordering::Relaxed)
    }

    pub fn silence(&self) -> Error {
        Error::unreachable(&self.server, "no answer in time")
    }
}

fn never_connected(cause: &tower::BoxError) -> bool {
    cause.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
}

fn found<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Err(Failure { kind: Kind::Missing, .. }) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A repeated value would be a silent no-op, so this does not rely on the clock moving.
fn new_renew_time() -> String {
    format!("{:.3} {:08x}", jiff::Timestamp::now(), Uuid::new_v4().as_fields().0)
}

pub(super) fn check_namespace(what: &str, name: &str) -> Result<(), Error> {
    let advice = "write up to 63 lower-case letters, digits and '-'";
    names::is_namespace_name(name).then_some(()).ok_or_else(|| Error::invalid(format!("bad {what} {name:?}: {advice}")))
}

pub(super) fn check_claim_name(name: &str) -> Result<(), Error> {
    let advice = "write up to 253 lower-case letters, digits, '-' and '.'";
    names::is_object_name(name)
        .then_some(())
        .ok_or_else(|| Error::invalid(format!("bad claim name {name:?}: {advice}")))
}
