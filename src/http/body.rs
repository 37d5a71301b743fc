//! The bodies of requests.

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
};
use http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use super::{limits::BODY_TIMEOUT, problem::Problem};
use crate::api::{LockClaimSpec, MAX_NOTE_CHARS, MAX_SEQUENCE, Mode, ObjectRef, Recovery, Span, Ttl, text};

/// What is asked for: a LockClaim's spec, without `renewTime`, `revoke`, `abandon`, `done`, `job` and `follows`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = r#"an object, such as {"lock": "db"}"#)]
pub(super) struct ClaimRequest {
    /// Any text of up to 512 bytes as UTF-8, without control characters. A missing lock is created.
    #[schema(example = "order:42")]
    lock: String,
    /// The lock's namespace, if it is not the claim's. That lock must exist and allow this namespace.
    lock_namespace: Option<String>,
    /// A label that tells people who asks. Claims with the same label still exclude each other. Default: `http@` and the caller's address.
    #[schema(max_length = 253)]
    holder: Option<String>,
    /// Why the lock is held, for people.
    #[schema(max_length = 1024)]
    note: Option<String>,
    /// `Exclusive` (the default) or `Shared`.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    /// How many of a semaphore's permits to take. Default: 1.
    #[schema(minimum = 1, maximum = 1000)]
    permits: Option<u32>,
    /// How long the hold outlives its last renewal: `1s` to `720h`, or `never`. Default: the lock's.
    #[schema(value_type = Option<String>, example = "30s")]
    ttl: Option<Ttl>,
    /// How long the request waits for the lock: up to `720h`. Default: `0s`, a try-lock.
    #[schema(value_type = Option<String>, example = "10s")]
    wait_timeout: Option<Span>,
    /// The lock stays taken this long after the grant, even if released sooner: up to `720h`.
    #[schema(value_type = Option<String>)]
    min_hold: Option<Span>,
    /// Higher priorities are served first. Default: 0.
    priority: Option<i32>,
    /// A held claim on the same lock to re-enter: the `claim` and `uid` of its 201 response, as `name` and `uid`. The new claim is granted at once, with the same token.
    reenters: Option<Reference>,
    /// `Manual` keeps the lock taken after this claim expires or is abandoned, until a person deletes the claim.
    #[schema(value_type = Option<String>)]
    recovery: Option<Recovery>,
    /// A Pod in this namespace. The hold ends when that Pod does and not before, so `ttl` can only be `never`.
    pod: Option<Reference>,
    /// A key for work that must succeed only once: any text of up to 253 bytes as UTF-8. If that work is done, the answer is 412. It needs a mutex, and one exclusive permit.
    #[schema(example = "v7")]
    once: Option<String>,
    /// With `once`: the key lapses this long after the work succeeded, which may then run again: `1s` to `720h`. Default: never.
    #[schema(value_type = Option<String>, example = "48h")]
    remember_for: Option<Span>,
    /// A group in which the newest wins: any text of up to 253 bytes as UTF-8. Its earlier waiters get 409 with the reason `Superseded`.
    #[schema(example = "web")]
    supersede: Option<String>,
    /// With `supersede`: the request's place in its group, such as a pipeline's number. It gets `Superseded` if a higher number waits, holds or has held. Default: it goes by arrival.
    sequence: Option<u64>,
    /// Why this request is to pass every freeze. It needs the role dlock-admin in the lock's namespace, and is in the history.
    #[schema(min_length = 1, max_length = 1024)]
    override_freeze: Option<String>,
    /// The claims that the caller keeps while it waits. By them the operator finds a deadlock, and ends it with 409 and the reason `Deadlock`.
    enclosing: Option<Vec<String>>,
    /// With `supersede`: also revokes the group's older holders. Set a `waitTimeout` that gives them time to stop. Default: false.
    preempt: Option<bool>,
    /// The item of a pool to wait for: up to 128 bytes as UTF-8. Default: any.
    item: Option<String>,
}

/// A reference to one object. The UID tells it apart from a later object of the same name.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with name and uid")]
struct Reference {
    name: String,
    uid: String,
}

impl ClaimRequest {
    pub fn into_spec(self, default_holder: String) -> LockClaimSpec {
        let object = |Reference { name, uid }| ObjectRef { name, uid };
        let defaults = LockClaimSpec::new(self.lock);
        LockClaimSpec {
            lock_namespace: self.lock_namespace,
            holder: self.holder.filter(|holder| !holder.is_empty()).or(Some(default_holder)),
            note: self.note,
            mode: self.mode.unwrap_or(defaults.mode),
            permits: self.permits.unwrap_or(defaults.permits),
            ttl: self.ttl,
            wait_timeout: Some(self.wait_timeout.unwrap_or_default()),
            min_hold: self.min_hold,
            priority: self.priority.unwrap_or(defaults.priority),
            reenters: self.reenters.map(object),
            recovery: self.recovery,
            pod: self.pod.map(object),
            once: self.once,
            remember_for: self.remember_for,
            supersede: self.supersede,
            preempt: self.preempt.unwrap_or_default(),
            sequence: self.sequence,
            override_freeze: self.override_freeze,
            enclosing: self.enclosing.unwrap_or_default(),
            item: self.item,
            ..defaults
        }
    }
}

/// What a renewal may ask for.
#[derive(Default, Deserialize, ToSchema)]
pub(super) struct RenewRequest {
    /// A TTL no shorter than the present one: `1s` to `720h`, or `never`. The lock's `maxHold` caps it. Default: unchanged.
    #[schema(value_type = Option<String>, example = "10m")]
    pub ttl: Option<Ttl>,
}

/// Why a hold ends with its work unfinished.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object, such as {"reason": "step 3 failed"}"#)]
pub(super) struct AbandonRequest {
    /// What was left unfinished. Others who look at the lock see this text.
    #[schema(min_length = 1, max_length = 1024, example = "step 3 failed")]
    pub reason: String,
}

/// Why a lock is frozen, and for how long.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object, such as {"reason": "incident 4711"}"#)]
pub(super) struct FreezeRequest {
    /// The reason, which every waiter is told.
    #[schema(min_length = 1, max_length = 1024, example = "incident 4711")]
    pub reason: String,
    /// How long it lasts on the cluster's clock: `1s` to `720h`. Default: until it is ended.
    #[schema(value_type = Option<String>, example = "2h")]
    pub r#for: Option<Span>,
}

impl<S: Send + Sync> FromRequest<S> for FreezeRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        parse(&read(request).await?, r#"{"reason": "incident 4711"}"#)
    }
}

impl<S: Send + Sync> FromRequest<S> for ClaimRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        parse(&read(request).await?, r#"{"lock": "db"}"#)
    }
}

impl<S: Send + Sync> FromRequest<S> for RenewRequest {
    type Rejection = Problem;

    /// A renewal needs no body, and callers have always been free to send any. Only JSON that has a `ttl` is read.
    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let body = read(request).await?;
        let names_ttl = parse::<Value>(&body, "").is_ok_and(|json| json.get("ttl").is_some());
        if names_ttl { parse(&body, r#"{"ttl": "10m"}"#) } else { Ok(Self::default()) }
    }
}

impl<S: Send + Sync> FromRequest<S> for AbandonRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let body: Self = parse(&read(request).await?, r#"{"reason": "step 3 failed"}"#)?;
        if body.reason.trim_ascii().is_empty() || body.reason.chars().count() > MAX_NOTE_CHARS {
            let detail = format!("reason: write 1 to {MAX_NOTE_CHARS} characters on what was left unfinished");
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail));
        }
        Ok(body)
    }
}

/// Takes any `Content-Type`, since `curl -d` sends a wrong one.
async fn read(request: Request) -> Result<Bytes, Problem> {
    let late = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, format!("send the whole body within {} s", BODY_TIMEOUT.as_secs()))
    };
    Ok(tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await.map_err(late)??)
}

fn parse<T: DeserializeOwned>(body: &[u8], example: &str) -> Result<T, Problem> {
    let not_json =
        |error| Problem::new(StatusCode::BAD_REQUEST, format!("the body is not JSON ({error}): send, say, {example}"));
    // Some editors begin a file with a byte order mark.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut json: Value = serde_json::from_slice(body).map_err(not_json)?;
    json.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(drop_zero_fraction);
    serde_path_to_error::deserialize(json).map_err(|error| {
        let (field, cause) = (error.path().to_string(), error.inner().to_string());
        let detail = match field.as_str() {
            "." => cause,
            "ttl" | "waitTimeout" | "minHold" | "rememberFor" | "for" if cause.starts_with("invalid type") => {
                format!(r#"{field}: write a duration as text with its unit, such as "30s""#)
            }
            _ => format!("{field}: {cause}"),
        };
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, text::brief(&detail, 1000))
    })
}

/// To JSON Schema `2.0` is an integer, and some languages write every number so.
fn drop_zero_fraction(field: &mut Value) {
    if let Some(number) = field.as_f64().filter(|number| number.fract() == 0.0 && number.abs() <= MAX_SEQUENCE as f64) {
        *field = (number as i64).into();
    }
}
