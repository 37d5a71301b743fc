//! The routes of locks. Their doc comments become the OpenAPI document.

use std::time::Duration;

use axum::{
    Json,
    body::Bytes,
    extract::{
        Path, Query,
        rejection::{PathRejection, QueryRejection},
    },
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    body::FreezeRequest,
    caller::Caller,
    limits::{DEFAULT_PAGE, LONGEST_PAGE},
    problem::Problem,
    waiting_room::Seat,
};
use crate::{
    Client,
    api::{Freeze, HISTORY_REACH, Lock, LockPhase, Span},
    client::{
        Which,
        report::{History, LockReport},
    },
};

type InNamespace = Result<Path<String>, PathRejection>;
type Named = Result<Path<(String, String)>, PathRejection>;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The most locks to answer with. Default: 100.
    #[param(minimum = 1, maximum = 500)]
    limit: Option<u32>,
    /// The `continue` value of the previous page, percent-encoded. It is valid for about five minutes.
    r#continue: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Reach {
    /// How far back to look, such as `24h`. Default, and the most that is kept: `168h`.
    #[param(value_type = Option<String>)]
    since: Option<Span>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Thaw {
    /// Ends only the freeze with this reason.
    reason: Option<String>,
    /// Ends every freeze, unless `reason` names one.
    all: Option<bool>,
}

impl Reach {
    fn get(&self) -> Duration {
        self.since.as_ref().map_or(HISTORY_REACH, Span::get)
    }
}

/// Some of a namespace's locks, in the order of their objects' names.
#[derive(Serialize, ToSchema)]
pub(super) struct LockPage {
    locks: Vec<LockSummary>,
    /// Send this as the `continue` parameter to get the next page. Null on the last page.
    #[schema(required)]
    r#continue: Option<String>,
}

/// A lock, without its claims.
#[derive(Serialize, ToSchema)]
pub(super) struct LockSummary {
    /// The lock's name, as claims write it.
    lock: String,
    /// `Free`, `Held`, or `Blocked`: it has no live holder and still cannot be taken.
    #[schema(value_type = String)]
    phase: LockPhase,
    /// How the lock stands and, if it needs a person, what to do.
    message: Option<String>,
    /// The oldest holder and how many more there are, for people.
    holder: Option<String>,
    /// How many claims wait. It may lag a second.
    waiting: usize,
    /// Why nothing new is granted, while the lock is frozen: the first of its freezes.
    frozen: Option<Freeze>,
}

impl LockSummary {
    fn of(lock: &Lock) -> Self {
        Self {
            lock: lock.name().to_owned(),
            phase: lock.status.phase.unwrap_or(LockPhase::Free),
            message: lock.status.ready().map(|ready| ready.message.clone()),
            holder: lock.status.holder.clone(),
            waiting: lock.status.waiting,
            frozen: lock.freezes().next().cloned(),
        }
    }
}

/// List a namespace's locks
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/locks",
    params(("namespace" = String, Path), Paging),
    responses(
        (status = 200, description = "One page.", body = LockPage),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn list(
    caller: Caller,
    namespace: InNamespace,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Result<Response, Problem> {
    let (Path(namespace), Query(paging)) = (namespace?, paging?);
    let limit = paging.limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=LONGEST_PAGE).contains(&limit) {
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format!("limit: write 1 to {LONGEST_PAGE}")));
    }
    read(&caller, &namespace, |client| async move {
        let (locks, next) = client.page_of_locks(limit, paging.r#continue.as_deref()).await?;
        Ok(LockPage { locks: locks.iter().map(LockSummary::of).collect(), r#continue: next })
    })
    .await
}

/// Show a lock's holders and queue
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/locks/{lock}",
    params(("namespace" = String, Path), ("lock" = String, Path, description = "The lock's name, percent-encoded: up to 512 bytes as UTF-8.")),
    responses(
        (status = 200, description = "The lock.", body = LockReport),
        (status = 404, description = "There is no such lock, so nobody holds it."),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn inspect(caller: Caller, path: Named) -> Result<Response, Problem> {
    let Path((namespace, lock)) = path?;
    read(&caller, &namespace, |client| async move {
        client.inspect(&lock).await?.ok_or_else(|| {
            let detail = format!("there is no lock {lock} in namespace {}, so nobody holds it", client.namespace());
            Problem::new(StatusCode::NOT_FOUND, detail)
        })
    })
    .await
}

/// Freeze a lock
///
/// Nothing new is granted, holders finish, and waiters keep their places and are told the reason. A missing lock is created. Freezes add up, and only one with the same reason is replaced. It needs the role dlock-admin.
#[utoipa::path(
    put,
    path = "/v1/namespaces/{namespace}/locks/{lock}/freeze",
    params(("namespace" = String, Path), ("lock" = String, Path, description = "The lock's name, percent-encoded.")),
    request_body = FreezeRequest,
    responses(
        (status = 200, description = "No new grant can happen.", body = Freeze),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn freeze(caller: Caller, path: Named, request: FreezeRequest) -> Result<Json<Freeze>, Problem> {
    let Path((namespace, lock)) = path?;
    let client = caller.client(&namespace, Some(caller.seat()?));
    Ok(Json(client.freeze(lock, request.reason, request.r#for.map(|length| length.get())).await?))
}

/// End a freeze
///
/// With no parameter it ends the only freeze, and answers 422 if there are several. It needs the role dlock-admin.
#[utoipa::path(
    delete,
    path = "/v1/namespaces/{namespace}/locks/{lock}/freeze",
    params(("namespace" = String, Path), ("lock" = String, Path, description = "The lock's name, percent-encoded."), Thaw),
    responses(
        (status = 204, description = "That freeze does not stand, whether or not it did."),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn unfreeze(
    caller: Caller,
    path: Named,
    thaw: Result<Query<Thaw>, QueryRejection>,
) -> Result<StatusCode, Problem> {
    let (Path((namespace, lock)), Query(Thaw { reason, all })) = (path?, thaw?);
    let which = Which::of(reason.as_deref(), all.unwrap_or_default());
    caller.client(&namespace, Some(caller.seat()?)).thaw(&lock, which).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Show who held a lock, and who broke or froze it
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/locks/{lock}/history",
    params(("namespace" = String, Path), ("lock" = String, Path, description = "The lock's name, percent-encoded."), Reach),
    responses(
        (status = 200, description = "The history, which is empty for a name that nobody has held.", body = History),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn history(
    caller: Caller,
    path: Named,
    reach: Result<Query<Reach>, QueryRejection>,
) -> Result<Response, Problem> {
    let (Path((namespace, lock)), Query(reach)) = (path?, reach?);
    read(&caller, &namespace, |client| async move { Ok(client.history(lock, reach.get()).await?) }).await
}

/// Rank a namespace's locks by the time waited for them
#[utoipa::path(
    get,
    path = "/v1/namespaces/{namespace}/history",
    params(("namespace" = String, Path), Reach),
    responses(
        (status = 200, description = "The histories of the 500 locks that were waited for most, in that order.", body = Vec<History>),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn ranking(
    caller: Caller,
    namespace: InNamespace,
    reach: Result<Query<Reach>, QueryRejection>,
) -> Result<Response, Problem> {
    let (Path(namespace), Query(reach)) = (namespace?, reach?);
    read(&caller, &namespace, |client| async move {
        let mut all = client.histories(reach.get()).await?;
        all.truncate(LONGEST_PAGE as usize);
        Ok(all)
    })
    .await
}

/// A read that may be large takes its turn, and keeps its seat until the answer has been sent.
async fn read<T: Serialize, F>(
    caller: &Caller,
    namespace: &str,
    how: impl FnOnce(Client) -> F,
) -> Result<Response, Problem>
where
    F: Future<Output = Result<T, Problem>>,
{
    let seat = caller.seat()?;
    let _turn = seat.read_turn().await?;
    let json = serde_json::to_vec(&how(caller.client(namespace, None)).await?).expect("a report is plain data");
    Ok(([(CONTENT_TYPE, "application/json")], Bytes::from_owner(SeatedBody { json, _seat: seat })).into_response())
}

struct SeatedBody {
    json: Vec<u8>,
    _seat: Seat,
}

impl AsRef<[u8]> for SeatedBody {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
