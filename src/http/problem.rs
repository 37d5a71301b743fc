//! Errors as `application/problem+json`.

use axum::{
    Json,
    extract::rejection::{BytesRejection, PathRejection, QueryRejection},
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
};
use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::limits::MAX_BODY_BYTES;
use crate::{
    Error,
    api::{reason, text},
};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";

/// An error, as RFC 9457 shapes it.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Problem {
    /// The name of the HTTP status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// The cause and the next step, for people.
    detail: String,
    /// With 409, 410 and 412: one word for programs, such as `Busy`, `TimedOut`, `Frozen`, `Superseded`, `Revoked`, `TTLExpired`, `Gone` or `AlreadyDone`.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// With 409: who has held the lock longest, if it is still held and the caller may read it. With 412: who did the work.
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<String>,
    /// With 412: when the work was recorded as done.
    #[serde(rename = "doneAt", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    done_at: Option<Timestamp>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { title, status: status.as_u16(), detail: detail.into(), reason: None, holder: None, done_at: None }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy { holder, reason, message } => {
                Self { holder, reason: Some(reason), ..Self::new(StatusCode::CONFLICT, message) }
            }
            Error::AlreadyDone { holder, at, message } => Self {
                holder,
                done_at: at,
                reason: Some(reason::ALREADY_DONE.to_owned()),
                ..Self::new(StatusCode::PRECONDITION_FAILED, message)
            },
            Error::Superseded { message } => {
                Self { reason: Some(reason::SUPERSEDED.to_owned()), ..Self::new(StatusCode::CONFLICT, message) }
            }
            Error::Lost { reason, message } => Self { reason: Some(reason), ..Self::new(StatusCode::GONE, message) },
            Error::Unauthenticated { message } => Self::new(StatusCode::UNAUTHORIZED, message),
            Error::Forbidden { message } => Self::new(StatusCode::FORBIDDEN, message),
            Error::Unavailable { message } => Self::new(StatusCode::SERVICE_UNAVAILABLE, message),
            Error::Invalid { message } => Self::new(StatusCode::UNPROCESSABLE_ENTITY, message),
        }
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{}: percent-encode the name's UTF-8", rejection.body_text()))
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, text::brief(&rejection.body_text(), 1000))
    }
}

impl From<BytesRejection> for Problem {
    fn from(rejection: BytesRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Self::new(status, format!("the body is too large: send at most {MAX_BODY_BYTES} bytes"))
            }
            status => Self::new(status, rejection.body_text()),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, HeaderValue::from(1)))
            }
            _ => None,
        });
        response
    }
}
