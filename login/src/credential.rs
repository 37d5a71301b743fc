//! What proves who the user is.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use jiff::Timestamp;
use rustls::sign::CertifiedKey;

use super::error::Error;

/// A header, a client certificate, both or neither.
#[derive(Default)]
pub struct Credential {
    /// The value of a request's `Authorization` header.
    pub authorization: Option<HeaderValue>,
    /// What a connection shows in its TLS handshake.
    pub certificate: Option<Arc<CertifiedKey>>,
    /// As its source states it. Only the API server knows whether it still works.
    pub(crate) expires: Option<Timestamp>,
}

impl Credential {
    /// Whether a connection that was made for `other` also serves this credential.
    pub fn has_certificate_of(&self, other: &Self) -> bool {
        self.certificate.as_ref().map(|it| &it.cert) == other.certificate.as_ref().map(|it| &it.cert)
    }

    pub(crate) fn proves_the_same(&self, other: &Self) -> bool {
        self.authorization == other.authorization && self.has_certificate_of(other)
    }
}

pub fn bearer(token: &str) -> Result<HeaderValue, Error> {
    secret_header(format!("Bearer {}", token.trim()))
}

pub fn basic(user: &str, password: &str) -> Result<HeaderValue, Error> {
    secret_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn secret_header(text: String) -> Result<HeaderValue, Error> {
    let refuse = |_| Error::Credentials("the token holds a line break or another control character".to_owned());
    let mut header = HeaderValue::try_from(text).map_err(refuse)?;
    header.set_sensitive(true);
    Ok(header)
}
