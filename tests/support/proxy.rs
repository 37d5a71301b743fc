//! Faults between one program and the real API server.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    extract::{Request, State},
    response::Response,
    serve::ListenerExt,
};
use futures::{StreamExt, stream};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, HOST};
use kube::{Client, Config};
use tokio::sync::{oneshot, watch};

use super::{Recorded, Relay, relay::in_background, within};

const GONE: &str = concat!(
    r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"#,
    r#""status":"Failure","message":"too old resource version","reason":"Expired","code":410}}"#,
    "\n"
);

/// A plain-HTTP front for the API server. A request without a token has the starter's rights.
pub struct Proxy {
    relay: Relay,
    faults: Arc<Faults>,
    _running: oneshot::Sender<()>,
}

/// Which requests the proxy answers itself, and how.
struct Interception {
    wanted: Box<dyn Fn(&Recorded) -> bool + Send>,
    answer: http::Response<String>,
}

#[derive(Default)]
struct Faults {
    requests: Mutex<Vec<Recorded>>,
    traps: Mutex<Vec<Armed>>,
    /// The requests that were trapped, each with whether its sender still waits.
    trapped: Mutex<Vec<(Recorded, Weak<()>)>>,
    passes_hang_ups: AtomicBool,
    intercepted: Mutex<Option<Interception>>,
    watches_opened: AtomicU64,
    /// Watches with a lower number are stalled.
    stalled_below: watch::Sender<u64>,
    watches_expired: watch::Sender<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    HoldRequest,
    HoldAnswer,
    DropAnswer,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Armed,
    Sprung,
    Released,
    Done,
}

struct Armed {
    method: String,
    path_part: String,
    fault: Fault,
    trap: Trap,
}

/// A fault that waits for one request.
#[derive(Clone)]
pub struct Trap(watch::Sender<Stage>);

impl Trap {
    /// Waits until the request is caught; for a fault on the answer, until the server has acted.
    pub async fn sprung(&self) {
        within("the trapped request comes", self.reach(Stage::Sprung)).await;
    }

    /// Lets what was held go on, and waits until the server has answered.
    pub async fn release(&self) {
        self.sprung().await;
        self.advance(Stage::Released);
        within("the held request is answered", self.reach(Stage::Done)).await;
    }

    async fn reach(&self, stage: Stage) {
        let _ = self.0.subscribe().wait_for(|now| *now >= stage).await;
    }

    fn advance(&self, stage: Stage) {
        self.0.send_modify(|now| *now = if stage > *now { stage } else { *now });
    }

    async fn hold(&self) {
        self.advance(Stage::Sprung);
        self.reach(Stage::Released).await;
    }
}

impl Proxy {
    pub(super) fn start(config: Config) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (running, stopped) = oneshot::channel();
        let proxy =
            Self { relay: Relay::to(listener.local_addr().unwrap()), faults: Arc::default(), _running: running };
        let faults = proxy.faults.clone();
        in_background(async move || {
            let mut anonymous = config.clone();
            anonymous.auth_info = Default::default();
            let routes = Router::new().fallback(handle).with_state(Upstream {
                starter: config.try_into().unwrap(),
                anonymous: anonymous.try_into().unwrap(),
                faults,
            });
            let listener =
                tokio::net::TcpListener::from_std(listener).unwrap().tap_io(|socket| drop(socket.set_nodelay(true)));
            tokio::select! {
                _ = axum::serve(listener, routes) => {}
                _ = stopped => {}
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.relay.address)
    }

    /// Passes nothing more, with sockets open.
    pub fn blackhole(&self) {
        self.relay.blackhole();
    }

    /// Closes every connection and refuses new ones.
    pub fn refuse(&self) {
        self.relay.refuse();
    }

    /// Makes requests, answers and watch events arrive this late. The delays overlap, as on a long line.
    pub fn delay(&self, each_way: Duration) {
        self.relay.delay(each_way);
    }

    /// Holds back the events of all watches, new ones too. Other requests work.
    pub fn stall_watches(&self) {
        self.faults.stalled_below.send_replace(u64::MAX);
    }

    /// Holds back the events of the watches that are open now. New ones work.
    pub fn stall_open_watches(&self) {
        let opened = self.faults.watches_opened.load(Ordering::SeqCst);
        self.faults.stalled_below.send_replace(opened);
    }

    /// Ends the open watches with a 410 Gone event.
    pub fn expire_watches(&self) {
        self.faults.watches_expired.send_replace(());
    }

    /// Answers all such requests itself, as a load balancer or a rate limit would.
    pub fn intercept(&self, path_part: &str, status: u16, text: &str) {
        let path_part = path_part.to_owned();
        self.intercept_if(move |request| request.path.contains(&path_part), status, &[], text);
    }

    /// The same for any choice of requests, and with headers. Each interception replaces the last.
    pub fn intercept_if(
        &self,
        wanted: impl Fn(&Recorded) -> bool + Send + 'static,
        status: u16,
        headers: &[(&str, &str)],
        text: &str,
    ) {
        let head = headers.iter().fold(Response::builder(), |head, (name, value)| head.header(*name, *value));
        let answer = head.status(status).body(text.to_owned()).unwrap();
        *self.faults.intercepted.lock().unwrap() = Some(Interception { wanted: Box::new(wanted), answer });
    }

    /// Undoes `blackhole`, `refuse`, `delay`, `intercept` and the stalling of watches.
    pub fn heal(&self) {
        self.faults.intercepted.lock().unwrap().take();
        self.faults.stalled_below.send_replace(0);
        self.relay.heal();
    }

    /// Keeps the next such request from the server until released, even if its sender hangs up.
    pub fn hold_request(&self, method: &str, path_part: &str) -> Trap {
        self.arm(method, path_part, Fault::HoldRequest)
    }

    /// Lets the server act on the next such request, and keeps the answer until released.
    pub fn hold_answer(&self, method: &str, path_part: &str) -> Trap {
        self.arm(method, path_part, Fault::HoldAnswer)
    }

    /// Lets the server act on the next such request, then closes the connection unanswered.
    pub fn drop_answer(&self, method: &str, path_part: &str) -> Trap {
        self.arm(method, path_part, Fault::DropAnswer)
    }

    /// Gives up a request when its sender does, unless a trap is set. Under load the API server would
    /// otherwise drown in renewals that nobody waits for.
    pub fn pass_hang_ups_on(&self) {
        self.faults.passes_hang_ups.store(true, Ordering::SeqCst);
    }

    /// Removes the traps that have caught nothing yet.
    pub fn disarm(&self) {
        self.faults.traps.lock().unwrap().clear();
    }

    fn arm(&self, method: &str, path_part: &str, fault: Fault) -> Trap {
        let trap = Trap(watch::Sender::new(Stage::Armed));
        self.faults.traps.lock().unwrap().push(Armed {
            method: method.to_owned(),
            path_part: path_part.to_owned(),
            fault,
            trap: trap.clone(),
        });
        trap
    }

    /// The requests since the start or the last `forget_requests`, in order.
    pub fn requests(&self) -> Vec<Recorded> {
        self.faults.requests.lock().unwrap().clone()
    }

    pub fn count(&self, wanted: impl Fn(&Recorded) -> bool) -> usize {
        self.requests().into_iter().filter(wanted).count()
    }

    pub fn forget_requests(&self) {
        self.faults.requests.lock().unwrap().clear();
    }
}

#[derive(Clone)]
struct Upstream {
    starter: Client,
    anonymous: Client,
    faults: Arc<Faults>,
}

async fn handle(State(upstream): State<Upstream>, request: Request) -> Response {
    let faults = &upstream.faults;
    let ends_with_sender = faults.passes_hang_ups.load(Ordering::SeqCst) && faults.traps.lock().unwrap().is_empty();
    let sender = Arc::new(());
    let response = match ends_with_sender {
        true => Ok(forward(upstream, request, Arc::downgrade(&sender)).await),
        // Spawned, so that a held request still lands after its sender has given up.
        false => tokio::spawn(forward(upstream, request, Arc::downgrade(&sender))).await,
    };
    match response {
        Ok(Some(response)) => response,
        // A handler can close its connection only by unwinding; this way prints nothing.
        _ => std::panic::resume_unwind(Box::new(())),
    }
}

async fn forward(upstream: Upstream, request: Request, sender: Weak<()>) -> Option<Response> {
    let (mut head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.ok()?;
    head.headers.remove(HOST);
    head.headers.remove(ACCEPT_ENCODING);
    let seen = Recorded {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        body: String::from_utf8_lossy(&body).into_owned(),
        at: Instant::now(),
    };
    let faults = upstream.faults;
    faults.requests.lock().unwrap().push(seen.clone());
    if let Some(interception) = faults.intercepted.lock().unwrap().as_ref().filter(|it| (it.wanted)(&seen)) {
        return Some(interception.answer.clone().map(Body::from));
    }
    // The operator sends a copy of a request that meets silence, which must not slip past the trap.
    faults.trapped.lock().unwrap().retain(|(_, sender)| sender.strong_count() > 0);
    if faults.trapped.lock().unwrap().iter().any(|(trapped, _)| trapped.is_same_as(&seen)) {
        return std::future::pending().await;
    }
    let armed =
        (faults.traps.lock().unwrap()).extract_if(.., |armed| seen.matches(&armed.method, &armed.path_part)).next();
    faults.trapped.lock().unwrap().extend(armed.is_some().then(|| (seen.clone(), sender)));
    let trap_for = |fault| Some(&armed.as_ref().filter(|armed| armed.fault == fault)?.trap);
    let client = match head.headers.contains_key(AUTHORIZATION) {
        true => upstream.anonymous,
        false => upstream.starter,
    };
    let expired = faults.watches_expired.subscribe();

    if let Some(trap) = trap_for(Fault::HoldRequest) {
        trap.hold().await;
    }
    let answer = client.send(Request::from_parts(head, body.into())).await;
    if let Some(trap) = trap_for(Fault::HoldAnswer) {
        trap.hold().await;
    }
    if let Some(armed) = &armed {
        armed.trap.advance(Stage::Done);
    }
    if trap_for(Fault::DropAnswer).is_some() {
        return None;
    }
    let answer = answer.ok()?.map(Body::new);
    Some(match seen.is_watch() && answer.status().is_success() {
        true => answer.map(|events| faulty_watch(events, &faults, expired)),
        false => answer,
    })
}

/// Passes on whole events only, so that an injected one never lands inside another.
fn faulty_watch(events: Body, faults: &Faults, expired: watch::Receiver<()>) -> Body {
    let number = faults.watches_opened.fetch_add(1, Ordering::SeqCst);
    let stalled = faults.stalled_below.subscribe();
    let start = Some((events.into_data_stream(), Vec::new(), stalled, expired));
    Body::from_stream(stream::unfold(start, move |state| async move {
        let (mut events, mut pending, mut stalled, mut expired) = state?;
        let next = async {
            let chunk = events.next().await;
            let _ = stalled.wait_for(|below| number >= *below).await;
            chunk
        };
        let chunk = tokio::select! {
            biased;
            _ = expired.changed() => return Some((Ok(Bytes::from(GONE)), None)),
            chunk = next => chunk?,
        };
        let whole_events = chunk.map(|chunk| {
            pending.extend(chunk);
            let end = pending.iter().rposition(|byte| *byte == b'\n');
            pending.drain(..end.map_or(0, |end| end + 1)).collect()
        });
        Some((whole_events, Some((events, pending, stalled, expired))))
    }))
}
