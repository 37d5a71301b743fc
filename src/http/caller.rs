//! Who sent a request. The gateway passes the token on and never judges it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::extract::{ConnectInfo, FromRequestParts};
use http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION, request::Parts};
use sha2::{Digest, Sha256};

use super::{
    gateway::Gateway,
    limits::MAX_KEY_BYTES,
    problem::Problem,
    waiting_room::{Fingerprint, Seat},
};
use crate::{Client, api::names, client::clock};

pub(super) struct Caller {
    pub gateway: Arc<Gateway>,
    authorization: HeaderValue,
    peer: Option<SocketAddr>,
    /// No earlier than the caller sent the request.
    received: Duration,
}

impl FromRequestParts<Arc<Gateway>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Problem> {
        let authorization = bearer(&parts.headers).ok_or_else(|| {
            let detail = "send a Kubernetes token in the header `Authorization: Bearer TOKEN`. A Pod has one in \
                          /var/run/secrets/kubernetes.io/serviceaccount/token";
            Problem::new(StatusCode::UNAUTHORIZED, detail)
        })?;
        let peer = parts.extensions.get().map(|ConnectInfo(peer)| *peer);
        Ok(Self { gateway: gateway.clone(), authorization, peer, received: clock::now() })
    }
}

impl Caller {
    /// A client with this caller's rights, for this request alone. It keeps `seat` until the last of its work has
    /// ended, which may be long after the caller has gone.
    pub fn client(&self, namespace: &str, seat: Option<Seat>) -> Client {
        let feeds = seat.as_ref().map(Seat::feeds).unwrap_or_default();
        self.gateway.anonymous.on_behalf_of(
            self.authorization.clone(),
            namespace,
            feeds,
            self.gateway.user_of(self.fingerprint()),
            seat,
        )
    }

    pub fn seat(&self) -> Result<Seat, Problem> {
        self.gateway.waiting.enter(self.fingerprint())
    }

    pub fn seat_even_if_full(&self) -> Seat {
        self.gateway.waiting.enter_even_if_full(self.fingerprint())
    }

    fn fingerprint(&self) -> Fingerprint {
        Sha256::digest(&self.authorization).into()
    }

    /// The holder of a claim that names none.
    pub fn address(&self) -> String {
        self.peer.map_or_else(|| "http".to_owned(), |peer| format!("http@{}", peer.ip().to_canonical()))
    }

    /// The claim name for an `Idempotency-Key`. It depends on the token, or two callers who both count
    /// their requests from 1 would share a hold.
    pub fn claim_name(&self, headers: &HeaderMap) -> Result<Option<String>, Problem> {
        let Some(key) = headers.get("idempotency-key") else { return Ok(None) };
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            let detail = format!("Idempotency-Key has {} bytes: send 1 to {MAX_KEY_BYTES}, such as a UUID", key.len());
            return Err(Problem::new(StatusCode::BAD_REQUEST, detail));
        }
        let identity = Sha256::new().chain_update(self.fingerprint()).chain_update(key).finalize();
        Ok(Some(names::hashed_name("http", &format!("{identity:x}"))))
    }

    /// From the arrival of the request to `deadline`.
    pub fn valid_for_ms(&self, deadline: Option<Duration>) -> Option<u64> {
        deadline.map(|deadline| deadline.saturating_sub(self.received).as_millis() as u64)
    }
}

/// The header in its plain form. The API server would take an empty token for an anonymous request.
fn bearer(headers: &HeaderMap) -> Option<HeaderValue> {
    let words: Vec<_> = headers.get(AUTHORIZATION)?.to_str().ok()?.split_whitespace().collect();
    let [scheme, token] = words[..] else { return None };
    let mut header = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
    header.set_sensitive(true);
    scheme.eq_ignore_ascii_case("bearer").then_some(header)
}
