//! Which route serves which request.

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    routing::get,
};
use http::{StatusCode, header::CONTENT_TYPE};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    claims,
    gateway::Gateway,
    limits, locks,
    openapi::{Frame, complete},
    problem::Problem,
};

/// The OpenAPI document, as JSON.
pub fn openapi() -> String {
    let document = complete(api().into_openapi());
    document.to_pretty_json().expect("the document is plain data") + "\n"
}

fn api() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::with_openapi(Frame::openapi())
        .routes(routes!(claims::acquire))
        .routes(routes!(claims::renew))
        .routes(routes!(claims::release))
        .routes(routes!(claims::abandon))
        .routes(routes!(claims::done))
        .routes(routes!(locks::list))
        .routes(routes!(locks::inspect))
        .routes(routes!(locks::freeze, locks::unfreeze))
        .routes(routes!(locks::history))
        .routes(routes!(locks::ranking))
}

pub(super) fn router(gateway: Arc<Gateway>) -> Router {
    let unknown =
        |status, what| move || async move { Problem::new(status, format!("no such {what}: see /openapi.json")) };
    Router::from(api())
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], openapi())))
        .fallback(unknown(StatusCode::NOT_FOUND, "route"))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED, "method on this route"))
        .layer(DefaultBodyLimit::max(limits::MAX_BODY_BYTES))
        .with_state(gateway)
}

async fn ready(State(gateway): State<Arc<Gateway>>) -> Result<&'static str, Problem> {
    gateway.anonymous.probe().await?;
    Ok("ok\n")
}
