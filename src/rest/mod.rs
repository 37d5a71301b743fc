//! Every call to the API server, for the client, the command line and the operator.
//!
//! Each call has a time-out, and is sent once unless it is [hedged](Rest::hedged) or a 401 leads to new credentials.
//! `None` always means that the API server said that this very object
//! does not exist; any other 404 is an error.

#![allow(missing_docs, reason = "it is public only for the benchmark")]

mod clock;
mod connection;
mod error;
mod exchange;
mod link;
mod pool;
mod resource;
mod tab;

use std::{io, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt};
use http::{
    HeaderValue,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use kube::{
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent, WatchParams},
    core::{ListMeta, request},
};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use self::exchange::Exchange;
pub use self::{
    error::Error,
    resource::{Object, Resource},
    tab::Tab,
};
use crate::{
    api::{FIELD_MANAGER, Meta, status_manager},
    login::{Login, Protocols},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

type Built = Result<http::Request<Vec<u8>>, request::Error>;

/// One identity's way to the API server. Clones share their connections.
#[derive(Clone)]
pub struct Rest {
    exchange: Exchange,
    /// The header of the gateway's caller.
    authorization: Option<HeaderValue>,
}

/// One page of a list.
#[derive(Deserialize)]
pub struct Page<T> {
    pub metadata: ListMeta,
    pub items: Vec<T>,
}

impl<T> Page<T> {
    pub fn version(&self) -> Result<u64, Error> {
        decode(self.metadata.resource_version.as_deref().unwrap_or_default().as_bytes())
    }
}

impl Rest {
    /// It makes no request.
    pub fn connect(login: Login, protocols: Protocols) -> Result<Self, kube::Error> {
        let (link, credentials) = (Arc::default(), Arc::clone(&login.credentials));
        let kube = connection::connect(login, protocols, &link)?;
        let exchange = Exchange { kube, link, credentials, timeout: DEFAULT_TIMEOUT, is_hedged: false };
        Ok(Self { exchange, authorization: None })
    }

    pub fn kube(&self) -> &kube::Client {
        &self.exchange.kube
    }

    pub fn within(&self, timeout: Duration) -> Self {
        let mut rest = self.clone();
        rest.exchange.timeout = timeout;
        rest
    }

    /// Sends a request that meets a silent connection on a new one too. Only for requests that may land twice.
    pub fn hedged(&self) -> Self {
        let mut rest = self.clone();
        rest.exchange.is_hedged = true;
        rest
    }

    pub fn on_behalf_of(&self, authorization: HeaderValue) -> Self {
        Self { authorization: Some(authorization), ..self.clone() }
    }

    /// Whether the API server has ever answered, if only with a refusal or a TLS handshake.
    pub fn has_met_server(&self) -> bool {
        self.exchange.link.has_met_server()
    }

    /// What to add to a time-out that was chosen for a fast link. Those of requests have it already.
    pub fn slack(&self) -> Duration {
        self.exchange.link.slack()
    }

    /// Call when a watch has stalled, so that the next one does not go to the same frozen server.
    pub fn drop_idle_connections(&self) {
        self.exchange.link.suspect_pool();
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

    /// The resourceVersion that the store of this resource has reached, past every cache.
    pub async fn present_version(&self, resource: Resource, namespace: &str) -> Result<u64, Error> {
        // A selector that names one object makes the list cheap.
        let one = ListParams::default().fields("metadata.name=dlock");
        self.list::<IgnoredAny>(resource, Some(namespace), &one).await?.version()
    }

    /// The time-out is for the start of the watch. An `ERROR` event comes as an error.
    pub async fn watch<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        params: &WatchParams,
        from_version: u64,
    ) -> Result<impl Stream<Item = Result<WatchEvent<T>, Error>> + use<T>, Error> {
        let request = self.authorize(resource.requests(namespace).watch(params, &from_version.to_string()))?;
        let body = self.exchange.open(request).await?;
        let lines = body.into_data_stream().map_err(io::Error::other).into_async_read().lines();
        Ok(lines.map(|line| match decode(line.map_err(kube::Error::ReadEvents)?.as_bytes())? {
            WatchEvent::Error(status) => Err(Error::Refused { status, retry_after: None }),
            event => Ok(event),
        }))
    }

    /// `content` is the object without its type and name.
    pub async fn create<T: DeserializeOwned>(&self, object: Object<'_>, content: Value) -> Result<T, Error> {
        self.send(object.requests().create(&as_dlock(), body(object, content)).and_then(strictly)).await
    }

    /// As [`Self::create`], but the fields that the API server fills in get no manager, so anyone may apply others.
    pub async fn create_by_apply<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        mut content: Value,
    ) -> Result<T, Error> {
        // No object has this version, so one that exists gives a conflict. A missing one is created all the same.
        content["metadata"]["resourceVersion"] = json!("1");
        self.send(object.requests().patch(object.name, &patch_as_dlock(), &Patch::Apply(typed(object, content)))).await
    }

    /// The name that the API server gives the caller.
    pub async fn user_name(&self) -> Result<Option<String>, Error> {
        let object = Object { resource: Resource::SelfReviews, namespace: None, name: "" };
        let review: Value = self.create(object, json!({})).await?;
        Ok(review["status"]["userInfo"]["username"].as_str().map(str::to_owned))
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
        let params = PostParams { field_manager: Some(status_manager()), ..as_dlock() };
        self.send_about(object, object.requests().replace_subresource("status", object.name, &params, body)).await
    }

    /// Replaces an object's status if each JSON pointer leads to its value there. `Null` stands for an absent field.
    /// If one does not, the answer is 422.
    pub async fn replace_status_if<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        conditions: &[(&str, Value)],
        status: &impl Serialize,
    ) -> Result<Option<T>, Error> {
        let params = PatchParams { field_manager: Some(status_manager()), ..patch_as_dlock() };
        let steps = steps(conditions, &[("/status", json!(status))]);
        self.send_about(
            object,
            object.requests().patch_subresource("status", object.name, &params, &steps).map(as_json_patch),
        )
        .await
    }

    /// Sets the value at each JSON pointer, whatever has become of the status. `None` if the spec has changed since, or
    /// the object is gone.
    pub async fn edit_generation<T: DeserializeOwned>(
        &self,
        resource: Resource,
        old: &Meta,
        fields: &[(&str, Value)],
    ) -> Result<Option<T>, Error> {
        let (object, same) = (
            resource.stored(old),
            [("/metadata/uid", json!(old.uid)), ("/metadata/generation", json!(old.generation))],
        );
        let built = object.requests().patch(object.name, &patch_as_dlock(), &steps(&same, fields));
        match self.send_about(object, built.and_then(strictly).map(as_json_patch)).await {
            Err(error) if error.code() == Some(422) => {
                let stored: Value = self.get(object).await?.unwrap_or_default();
                if same.iter().all(|(path, value)| stored.pointer(path) == Some(value)) { Err(error) } else { Ok(None) }
            }
            written => written,
        }
    }

    /// Fails if the caller may not patch the object, and changes nothing. Says whether it exists.
    pub async fn try_patch(&self, object: Object<'_>) -> Result<bool, Error> {
        let built = object.requests().patch(object.name, &patch_as_dlock().dry_run(), &Patch::Merge(json!({})));
        Ok(self.send_about::<IgnoredAny>(object, built).await?.is_some())
    }

    pub async fn patch_status<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        patch: &Patch<Value>,
    ) -> Result<Option<T>, Error> {
        self.send_about(object, object.requests().patch_subresource("status", object.name, &patch_as_dlock(), patch))
            .await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
        patch: &Patch<Value>,
    ) -> Result<Option<T>, Error> {
        self.send_about(object, object.requests().patch(object.name, &patch_as_dlock(), patch).and_then(strictly)).await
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
        decode(&self.exchange.fetch(self.authorize(built)?).await?)
    }

    fn authorize(&self, built: Built) -> Result<http::Request<Vec<u8>>, Error> {
        let mut request = built.map_err(kube::Error::BuildRequest)?;
        request.headers_mut().extend(self.authorization.clone().map(|bearer| (AUTHORIZATION, bearer)));
        Ok(request)
    }
}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, Error> {
    Ok(serde_json::from_slice(json).map_err(kube::Error::SerdeError)?)
}

/// The metadata that makes a write a compare-and-swap.
pub fn same_version(meta: &Meta) -> Value {
    json!({"uid": meta.uid, "resourceVersion": meta.version.to_string()})
}

fn body(object: Object<'_>, content: Value) -> Vec<u8> {
    typed(object, content).to_string().into_bytes()
}

fn typed(object: Object<'_>, mut content: Value) -> Value {
    content["apiVersion"] = json!(object.resource.api_version());
    content["kind"] = json!(object.resource.kind());
    content["metadata"]["name"] = json!(object.name);
    content
}

/// The body of a JSON patch that tests some values and then sets others. Send it [`as_json_patch`].
fn steps(tests: &[(&str, Value)], fields: &[(&str, Value)]) -> Patch<Vec<Value>> {
    let step = |op: &'static str| move |(path, value): &(&str, Value)| json!({"op": op, "path": path, "value": value});
    Patch::Merge(tests.iter().map(step("test")).chain(fields.iter().map(step("add"))).collect())
}

fn as_json_patch(mut request: http::Request<Vec<u8>>) -> http::Request<Vec<u8>> {
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json-patch+json"));
    request
}

fn as_dlock() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(FIELD_MANAGER.to_owned()) }
}

fn patch_as_dlock() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

/// Has the API server reject a field that its CRDs lack, which it would otherwise drop in silence.
fn strictly(mut request: http::Request<Vec<u8>>) -> Result<http::Request<Vec<u8>>, request::Error> {
    let uri = format!("{}&fieldValidation=Strict", request.uri()).parse::<http::Uri>();
    *request.uri_mut() = uri.map_err(|error| request::Error::BuildRequest(error.into()))?;
    Ok(request)
}
