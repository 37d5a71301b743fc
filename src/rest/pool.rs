//! The connections to the API server.
//!
//! Over HTTP/2 they are few, and each carries many requests. A server that offers only HTTP/1.1 gets one for each
//! request under way.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, uri::Scheme};
use http_body_util::BodyExt;
use hyper::body::{Body as HttpBody, Bytes};
use hyper_util::{
    client::legacy::{
        self, Error,
        connect::{Connect, capture_connection},
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;
use tokio::sync::OnceCell;

use crate::login::Protocols;

/// An API server takes 100 streams on one connection. Past that, a renewal would queue behind watches.
const STREAMS: usize = 80;
/// How many watches that were hung up on may still get an event, without that counting as the server's fault.
const ENDED_WATCHES: usize = 1_000;
/// A frozen server still acknowledges TCP's keep-alives, but answers no ping.
const PING_INTERVAL: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Pool<C> {
    connector: C,
    protocols: Protocols,
    /// Each request keeps a clone of its lane until its answer has ended.
    lanes: Vec<Arc<Lane<C>>>,
}

/// One HTTP/2 connection, or any number of the other kind.
struct Lane<C> {
    client: legacy::Client<C, Body>,
    first_attempt: OnceCell<()>,
}

impl<C: Connect + Clone + Send + Sync + 'static> Pool<C> {
    pub fn new(connector: C, protocols: Protocols) -> Self {
        Self { connector, protocols, lanes: Vec::new() }
    }

    pub fn send(
        &mut self,
        mut request: Request<Body>,
    ) -> impl Future<Output = Result<Response<impl HttpBody<Data = Bytes, Error = hyper::Error> + use<C>>, Error>> + use<C>
    {
        let may_share = self.protocols == Protocols::Both && request.uri().scheme() == Some(&Scheme::HTTPS);
        let lane = self.lane(if may_share { STREAMS } else { usize::MAX });
        let mut connection = capture_connection(&mut request);
        async move {
            let (mut sending, mut early) = (lane.client.request(request), None);
            // Until the first handshake has shown the protocol, each request would open a connection of its own.
            let connect = async || {
                tokio::select! {
                    _ = connection.wait_for_connection_metadata() => {}
                    answer = &mut sending => early = Some(answer),
                }
            };
            if may_share {
                lane.first_attempt.get_or_init(connect).await;
            }
            let answer = match early {
                Some(answer) => answer,
                None => sending.await,
            };
            Ok(answer?.map(|body| {
                body.map_frame(move |frame| {
                    let _keeps = &lane;
                    frame
                })
            }))
        }
    }

    fn lane(&mut self, most_requests: usize) -> Arc<Lane<C>> {
        if let Some(lane) = self.lanes.iter().find(|lane| Arc::strong_count(lane) <= most_requests) {
            return Arc::clone(lane);
        }
        let client = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .http2_max_concurrent_reset_streams(ENDED_WATCHES)
            .build(self.connector.clone());
        let lane = Arc::new(Lane { client, first_attempt: OnceCell::new() });
        self.lanes.push(Arc::clone(&lane));
        lane
    }
}
