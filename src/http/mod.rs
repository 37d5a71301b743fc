//! The HTTP API: a stateless gateway over the client, with no rights of its own.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "only the command line starts it"))]

mod body;
mod caller;
mod limits;
mod openapi;
mod problem;
mod routes;
mod server;
mod tls;

pub(crate) use limits::Limits;
pub(crate) use server::serve;
pub(crate) use tls::TlsFiles;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    routing::get,
};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::sync::watch;
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use self::{limits::WaitingRoom, problem::Problem};
use crate::{Client, Error};

pub(crate) struct Gateway {
    /// The connections that all callers share.
    anonymous: Client,
    waiting: WaitingRoom,
    stop: watch::Sender<bool>,
}

impl Gateway {
    /// Takes from `config` only the way to the API server.
    pub fn new(mut config: kube::Config, limits: Limits) -> Result<Self, Error> {
        // A client certificate would outrank the caller's token, and impersonation would replace its user.
        config.auth_info = Default::default();
        config.headers.clear();
        Ok(Self {
            anonymous: Client::from_config(config)?,
            waiting: WaitingRoom::new(limits),
            stop: Default::default(),
        })
    }

    async fn stopping(&self) {
        let _ = self.stop.subscribe().wait_for(|stop| *stop).await;
    }
}

/// The OpenAPI document, as JSON.
pub fn openapi() -> String {
    let document = openapi::complete(api().into_openapi());
    document.to_pretty_json().expect("the document is plain data") + "\n"
}

fn api() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::with_openapi(openapi::Frame::openapi())
        .routes(routes!(routes::acquire))
        .routes(routes!(routes::renew))
        .routes(routes!(routes::release))
        .routes(routes!(routes::inspect))
}

fn router(gateway: Arc<Gateway>) -> Router {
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
