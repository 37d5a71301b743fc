//! The routes of claims. Their doc comments become the OpenAPI document.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Path, rejection::PathRejection},
    response::IntoResponse,
};
use http::{HeaderMap, StatusCode, header::LOCATION};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    body::{AbandonRequest, ClaimRequest, RenewRequest},
    caller::Caller,
    problem::Problem,
    waiting_room::Seat,
};
use crate::{
    Acquire, Error, Receipt,
    api::{Ttl, names},
    client::Attached,
};

type Named = Result<Path<(String, String)>, PathRejection>;

/// A held lock.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Granted {
    /// The claim's name, by which to renew and release it.
    claim: String,
    /// The claim's UID, for `reenters`.
    uid: String,
    /// The fencing token: above that of every earlier holder of this lock.
    token: u64,
    /// `token` in decimal digits, since JavaScript rounds a number above 2^53.
    token_text: String,
    /// The holder's slot: the lowest number, counting from 0, that no other holder had when the lock was granted.
    slot: u32,
    /// The name of the item, if the lock is a pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<String>,
    /// That item's data.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<BTreeMap<String, String>>,
    /// The caller may act this long, counted from when it sent the request. Null if the hold does not expire.
    #[schema(required)]
    valid_for_ms: Option<u64>,
}

/// A hold that goes on.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Renewed {
    /// The caller may act this long, counted from when it sent the request. Null if the hold does not expire.
    #[schema(required)]
    valid_for_ms: Option<u64>,
    /// The TTL in force, such as `30s` or `never`.
    #[schema(value_type = String)]
    ttl: Ttl,
}

/// Acquire a lock
///
/// Waits in line for up to `waitTimeout`. A caller that hangs up leaves the queue; with an `Idempotency-Key`, only if no retry comes within 10 s.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/claims",
    params(
        ("namespace" = String, Path),
        ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A retry with the same key and the same bearer token resumes the same claim. Use a new UUID for each hold."),
    ),
    request_body = ClaimRequest,
    responses(
        (status = 201, description = "The lock is held.", body = Granted),
        (status = 409, description = "The lock is taken or frozen, or the wait timed out or is in a deadlock. With the reason `Superseded` a newer claim took its place: do not ask again."),
        (status = 410, description = "The claim of this Idempotency-Key awaits recovery or was revoked, or expired and could pass a newer one of its group."),
        (status = 412, description = "The work of `once` is done already. Go on without doing it."),
        (status = 429, description = "Too many requests are under way."),
    )
)]
pub(super) async fn acquire(
    caller: Caller,
    namespace: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    request: ClaimRequest,
) -> Result<impl IntoResponse, Problem> {
    let Path(namespace) = namespace?;
    let (claim_name, seat) = (caller.claim_name(&headers)?, caller.seat()?);
    let winding_up = seat.winding_up();
    let mut acquire = caller.client(&namespace, Some(seat)).claim(request.into_spec(caller.address())).unrenewed();
    let is_resumable = claim_name.is_some();
    if let Some(name) = claim_name {
        acquire = acquire.claim_name(name).resumable();
    }
    let granted = wait_for_grant(&caller, acquire, is_resumable).await;
    winding_up.await;
    let granted = granted?;
    let location = format!("/v1/namespaces/{namespace}/claims/{}", granted.claim);
    Ok((StatusCode::CREATED, [(LOCATION, location)], Json(granted)))
}

async fn wait_for_grant(caller: &Caller, acquire: Acquire, is_resumable: bool) -> Result<Granted, Problem> {
    let mut pending = acquire.start();
    let guard = tokio::select! {
        biased;
        granted = pending.granted() => granted?,
        () = caller.gateway.stopping() => {
            if !is_resumable {
                pending.leave().await?;
            }
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "this gateway is stopping: send the request again"));
        }
    };
    let granted = Granted {
        claim: guard.claim().to_owned(),
        uid: guard.stored().meta.uid.clone(),
        token: guard.token(),
        token_text: guard.token().to_string(),
        slot: guard.slot(),
        item: guard.item().map(str::to_owned),
        data: guard.item().map(|_| guard.item_data().clone()),
        valid_for_ms: caller.valid_for_ms(guard.hold().state().deadline()),
    };
    guard.detach();
    Ok(granted)
}

/// Renew a hold
///
/// Call this every third of the TTL. If it fails with 503, you may still act for the time that the last successful response gave you.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/claims/{claim}/renew",
    params(("namespace" = String, Path), ("claim" = String, Path)),
    request_body = Option<RenewRequest>,
    responses(
        (status = 200, description = "The lock is still held.", body = Renewed),
        (status = 409, description = "The claim is still waiting."),
        (status = 410, description = "The lock is lost, or the claim is unknown. Stop."),
    )
)]
pub(super) async fn renew(caller: Caller, path: Named, request: RenewRequest) -> Result<Json<Renewed>, Problem> {
    // A renewal ends with its caller, so it needs no seat.
    let guard = attach(&caller, path, None).await?.renew(request.ttl).await?;
    let valid_for_ms = caller.valid_for_ms(guard.hold().state().deadline());
    Ok(Json(Renewed { valid_for_ms, ttl: guard.stored().status.ttl.clone().unwrap_or_default() }))
}

/// Release a lock
#[utoipa::path(
    delete,
    path = "/v1/namespaces/{namespace}/claims/{claim}",
    params(("namespace" = String, Path), ("claim" = String, Path)),
    responses(
        (status = 204, description = "The lock is released."),
        (status = 410, description = "The lock had been lost, or the claim is unknown."),
    )
)]
pub(super) async fn release(caller: Caller, path: Named) -> Result<StatusCode, Problem> {
    end(&caller, path, Attached::release).await.map(|()| StatusCode::NO_CONTENT)
}

/// Abandon a hold
///
/// Ends the hold with its work unfinished, as a crash would. The lock stays taken for its `recoveryDelay`, and with manual recovery until a person frees it. Call this in place of a release if you stopped because your time ran out. A repeat succeeds.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/claims/{claim}/abandon",
    params(("namespace" = String, Path), ("claim" = String, Path)),
    request_body = AbandonRequest,
    responses(
        (status = 204, description = "The claim is abandoned."),
        (status = 410, description = "The claim had ended in another way, or is unknown."),
    )
)]
pub(super) async fn abandon(caller: Caller, path: Named, request: AbandonRequest) -> Result<StatusCode, Problem> {
    end(&caller, path, |claim| claim.abandon(request.reason)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Report the work of `once` as done
///
/// Records the claim's key and ends the hold. Call this in place of a release, and only if the work succeeded within your time. A repeat succeeds.
#[utoipa::path(
    post,
    path = "/v1/namespaces/{namespace}/claims/{claim}/done",
    params(("namespace" = String, Path), ("claim" = String, Path)),
    responses(
        (status = 204, description = "The key is recorded, and the lock is released."),
        (status = 202, description = "The report is stored, and no operator has answered yet. The key will be recorded before the lock passes on."),
        (status = 409, description = "The claim is still waiting."),
        (status = 410, description = "The claim had ended in another way, or is unknown. The work may run again."),
    )
)]
pub(super) async fn done(caller: Caller, path: Named) -> Result<StatusCode, Problem> {
    Ok(match end(&caller, path, Attached::done).await? {
        Receipt::Recorded => StatusCode::NO_CONTENT,
        Receipt::Stored => StatusCode::ACCEPTED,
    })
}

/// Ends a claim, which goes on if the caller hangs up.
async fn end<T, F>(caller: &Caller, path: Named, how: impl FnOnce(Attached) -> F) -> Result<T, Problem>
where
    F: Future<Output = Result<T, Error>>,
{
    let seat = caller.seat_even_if_full();
    let winding_up = seat.winding_up();
    let ended = how(attach(caller, path, Some(seat)).await?).await;
    winding_up.await;
    Ok(ended?)
}

async fn attach(caller: &Caller, path: Named, seat: Option<Seat>) -> Result<Attached, Problem> {
    let Path((namespace, claim)) = path?;
    if !names::is_object_name(&claim) {
        return Err(Error::no_such_claim(&claim, &namespace).into());
    }
    Ok(caller.client(&namespace, seat).attach(&claim).await?)
}
