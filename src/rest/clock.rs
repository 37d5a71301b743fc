//! The API server's time.

use http::header::DATE;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::{client::Body, core::request};

use super::Rest;

impl Rest {
    /// To the second, from the header that even a refusal has.
    pub async fn server_time(&self) -> Option<Timestamp> {
        let request = http::Request::get("/version").body(Vec::new()).map_err(request::Error::BuildRequest);
        let answer = self.kube().send(self.authorize(request).ok()?.map(Body::from));
        let answer = tokio::time::timeout(self.exchange.timeout + self.slack(), answer).await.ok()?.ok()?;
        DateTimeParser::new().parse_timestamp(answer.headers().get(DATE)?.as_bytes()).ok()
    }
}
