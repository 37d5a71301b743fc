//! Every call to the API server, for the client, the command line and the operator.
//!
//! Each call is sent once and has a time-out. `None` always means that the API server said that this very object
//! does not exist; any other 404 is an error.

#![allow(missing_docs, reason = "it is public only for the benchmark")]

mod connection;
mod error;
mod resource;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{Stream, StreamExt};
use http::{HeaderValue, header::AUTHORIZATION};
use kube::{
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent, WatchParams},
    core::{ListMeta, request},
};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

pub use self::{
    connection::connect,
    error::Error,
    resource::{Object, Resource},
};
use crate::api::{FIELD_MANAGER, Meta};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

type Built = Result<http::Request<Vec<u8>>, request::Error>;

/// One identity's way to the API server. Clones share their connections.
#[derive(Clone)]
pub struct Rest {
    kube: kube::Client,
    /// The header of the gateway's caller.
    authorization: Option<HeaderValue>,
    timeout: Duration,
    has_had_an_answer: Arc<AtomicBool>,
}

/// One page of a list.
#[derive(Deserialize)]
pub struct Page<T> {
    pub metadata: ListMeta,
    pub items: Vec<T>,
}

impl Rest {
    pub fn new(kube: kube::Client) -> Self {
        Self { kube, authorization: None, timeout: DEFAULT_TIMEOUT, has_had_an_answer: Arc::default() }
    }

    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    pub fn on_behalf_of(&self, authorization: HeaderValue) -> Self {
        Self { authorization: Some(authorization), ..self.clone() }
    }

    /// Whether the API server has ever answered, if only with a refusal.
    pub fn has_had_an_answer(&self) -> bool {
        self.has_had_an_answer.load(Ordering::Relaxed)
    }

    pub async fn version(&self) -> Result<(), Error> {
        let request = http::Request::get("/version").body(Vec::new()).map_err(request::Error::BuildRequest);
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    pub async fn get<T: DeserializeOwned>(&self, object: Object<'_>) -> Result<Option<T>, Error> {
        self.send_about(object, object.requests().get(object.name, &Default::default())).await
    }

    /// `namespace` is `None` for all.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Page<T>, Error> {
        self.send(resource.requests(namespace).list(params)).await
    }

    /// The time-out is for the start of the watch.
    pub async fn watch<T: DeserializeOwned + Clone>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        params: &WatchParams,
        from_version: u64,
    ) -> Result<impl Stream<Item = Result<WatchEvent<T>, Error>> + use<T>, Error> {
        let request = self.authorize(resource.requests(namespace).watch(params, &from_version.to_string()))?;
        let events = self.in_time(self.kube.request_events::<T>(request)).await?;
        Ok(events.map(|event| event.map_err(Error::Kube)))
    }

    /// `content` is the object without its type and name.
    pub async fn create<T: DeserializeOwned>(&self, object: Object<'_>, content: Value) -> Result<T, Error> {
        self.send(object.requests().create(&as_dlock(), body(object, content)).and_then(strictly)).await
    }

    /// Replaces the object. With a `resourceVersion` in `content`, that is a compare-and-swap.
    pub async fn replace<T: DeserializeOwned>(&self, object: Object<'_>, content: Value) -> Result<Option<T>, Error> {
        self.send_about(object, object.requests().replace(object.name, &as_dlock(), body(object, content))).await
    }

    /// Replaces the status of this very version of an object.
    pub async fn swap_status<T: DeserializeOwned>(
        &self,
        resource: Resource,
        old: &Meta,
        status: &impl Serialize,
    ) -> Result<Option<T>, Error> {
        let object = resource.stored(old);
        let body = body(object, json!({"metadata": same_version(old), "status": status}));
        self.send_about(object, object.requests().replace_subresource("status", object.name, &as_dlock(), body)).await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        patch: &Patch<Value>,
    ) -> Result<Option<T>, Error> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        self.send_about(object, object.requests().patch(object.name, &params, patch).and_then(strictly)).await
    }

    /// Merges `patch` into the object with this UID. `None` if that is gone, even if another has its name.
    pub async fn patch_by_uid<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        uid: &str,
        mut patch: Value,
    ) -> Result<Option<T>, Error> {
        patch["metadata"]["uid"] = json!(uid);
        self.unless_replaced(object, uid, self.patch(object, &Patch::Merge(patch)).await).await
    }

    /// Deletes the object with this UID. `None` if that is gone, even if another has its name.
    pub async fn delete_by_uid(&self, object: Object<'_>, uid: &str) -> Result<Option<()>, Error> {
        self.unless_replaced(object, uid, self.delete(object, uid, None).await).await
    }

    /// Deletes this very version of an object.
    pub async fn delete_version(&self, resource: Resource, old: &Meta) -> Result<Option<()>, Error> {
        self.delete(resource.stored(old), &old.uid, Some(old.version)).await
    }

    async fn delete(&self, object: Object<'_>, uid: &str, version: Option<u64>) -> Result<Option<()>, Error> {
        let same = Preconditions { uid: Some(uid.to_owned()), resource_version: version.map(|it| it.to_string()) };
        let request = object.requests().delete(object.name, &DeleteParams::default().preconditions(same));
        Ok(self.send_about::<IgnoredAny>(object, request).await?.map(drop))
    }

    /// Another UID is reported as a conflict or an invalid change. Only a read tells it from other rejections.
    async fn unless_replaced<T>(
        &self,
        object: Object<'_>,
        uid: &str,
        written: Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        match written {
            Err(error) if matches!(error.code(), Some(409 | 422)) => match self.get::<Value>(object).await? {
                Some(present) if present["metadata"]["uid"] == uid => Err(error),
                _ => Ok(None),
            },
            written => written,
        }
    }

    async fn send_about<T: DeserializeOwned>(&self, object: Object<'_>, built: Built) -> Result<Option<T>, Error> {
        match self.send(built).await {
            Err(error) if error.says_absent(object) => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn send<T: DeserializeOwned>(&self, built: Built) -> Result<T, Error> {
        let body = self.in_time(self.kube.request_text(self.authorize(built)?)).await?;
        Ok(serde_json::from_str(&body).map_err(kube::Error::SerdeError)?)
    }

    fn authorize(&self, built: Built) -> Result<http::Request<Vec<u8>>, Error> {
        let mut request = built.map_err(kube::Error::BuildRequest)?;
        request.headers_mut().extend(self.authorization.clone().map(|bearer| (AUTHORIZATION, bearer)));
        Ok(request)
    }

    async fn in_time<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        let answer = tokio::time::timeout(self.timeout, call).await.map_err(|_| Error::Timeout)?;
        if matches!(answer, Ok(_) | Err(kube::Error::Api(_))) {
            self.has_had_an_answer.store(true, Ordering::Relaxed);
        }
        Ok(answer?)
    }
}

/// The metadata that makes a write a compare-and-swap.
pub fn same_version(meta: &Meta) -> Value {
    json!({"uid": meta.uid, "resourceVersion": meta.version.to_string()})
}

fn body(object: Object<'_>, mut content: Value) -> Vec<u8> {
    content["apiVersion"] = json!(object.resource.api_version());
    content["kind"] = json!(object.resource.kind());
    content["metadata"]["name"] = json!(object.name);
    content.to_string().into_bytes()
}

fn as_dlock() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.to_owned()) }
}

/// Has the API server reject a field that its CRDs lack, which it would otherwise drop in silence.
fn strictly(mut request: http::Request<Vec<u8>>) -> Result<http::Request<Vec<u8>>, request::Error> {
    let uri = format!("{}&fieldValidation=Strict", request.uri()).parse::<http::Uri>();
    *request.uri_mut() = uri.map_err(|error| request::Error::BuildRequest(error.into()))?;
    Ok(request)
}
