//! One watch, and the claims that wait on it.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use tokio::{
    sync::{Notify, mpsc},
    task::AbortHandle,
    time::{sleep, timeout},
};

use super::{
    clock,
    heartbeat::Heartbeats,
    requests::{Requests, jitter},
};
use crate::{
    api::{CLIENT_LABEL, Claim},
    rules::contender::{ATTEMPT, Backoff, Error},
};

/// The server ends each watch after this long, which bounds a stall that no write reveals.
const LIFETIME: Duration = Duration::from_secs(60);
/// A watch that owes an event and has been silent this long is taken for stalled.
pub(super) const SILENCE: Duration = Duration::from_secs(1);
/// A younger watch may only be slow to start, and is not replaced. This doubles while replacing does not help.
const SETTLING: Duration = Duration::from_millis(2500);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Between the reads that stand in for one watch, however many claims wait on it.
const READ_SPACING: Duration = Duration::from_millis(100);
/// A caller of the gateway may name any number of namespaces.
const MOST_IDLE_FEEDS: usize = 16;

/// What a watch tells a subscriber.
#[derive(Clone)]
pub(super) enum Notice {
    Present(Arc<Claim>),
    Deleted(Arc<Claim>),
    /// The watch began again. A claim that it does not show soon may have been deleted meanwhile.
    Gap,
    Denied(Error),
}

/// One watch for each namespace, of the claims that carry one label. All who share it must have the same rights.
pub(crate) struct Feeds {
    /// The value of that label.
    pub(super) id: String,
    pub(super) heartbeats: Heartbeats,
    by_namespace: Mutex<HashMap<Arc<str>, Arc<Feed>>>,
}

impl Default for Feeds {
    fn default() -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), heartbeats: Heartbeats::default(), by_namespace: Mutex::default() }
    }
}

impl Feeds {
    pub(super) fn subscribe(&self, requests: &Requests, name: &str) -> Subscription {
        let mut feeds = self.by_namespace.lock().unwrap_or_else(PoisonError::into_inner);
        if feeds.len() >= MOST_IDLE_FEEDS && !feeds.contains_key(&requests.namespace) {
            feeds.retain(|_, feed| Arc::strong_count(feed) > 1);
        }
        let start = || Feed::start(requests, WatchParams::default().labels(&format!("{CLIENT_LABEL}={}", self.id)));
        feeds.entry(requests.namespace.clone()).or_insert_with(start).subscribe(name)
    }
}

/// A watch that runs while it has subscribers, and a little longer for the next one.
struct Feed {
    board: Arc<Board>,
    task: AbortHandle,
}

#[derive(Default)]
struct Board {
    state: Mutex<State>,
    subscribed: Notify,
    stalled: Notify,
}

#[derive(Default)]
struct State {
    subscribers: HashMap<String, Vec<mpsc::UnboundedSender<Notice>>>,
    settled: Duration,
    last_read: Duration,
    heard: Duration,
}

/// The notices for one claim name.
pub(super) struct Subscription {
    feed: Arc<Feed>,
    name: String,
    notices: mpsc::UnboundedReceiver<Notice>,
}

impl Feed {
    fn start(requests: &Requests, params: WatchParams) -> Arc<Self> {
        let board = Arc::<Board>::default();
        let params = params.timeout(LIFETIME.as_secs() as u32).disable_bookmarks();
        let (shared, requests) = (Arc::clone(&board), requests.clone());
        let run = async move { shared.run(&requests, &params).await };
        Arc::new(Self { board, task: tokio::spawn(run).abort_handle() })
    }

    pub fn subscribe(self: &Arc<Self>, name: &str) -> Subscription {
        let (sender, notices) = mpsc::unbounded_channel();
        self.board.state().subscribers.entry(name.to_owned()).or_default().push(sender);
        self.board.subscribed.notify_one();
        Subscription { feed: self.clone(), name: name.to_owned(), notices }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Board {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(&self, requests: &Requests, params: &WatchParams) {
        let mut backoff = Backoff::new(jitter());
        let (mut resumes, mut settling) = (false, SETTLING);
        loop {
            while self.state().subscribers.is_empty() {
                resumes = false;
                self.subscribed.notified().await;
            }
            let opened = clock::now();
            self.state().settled = opened + settling + requests.rest.slack();
            let mut retry_after = Duration::ZERO;
            settling = tokio::select! {
                ended = timeout(LIFETIME + ATTEMPT, self.watch(requests, params, resumes)) => {
                    retry_after = ended.unwrap_or_default();
                    SETTLING
                }
                () = self.stalled.notified() => {
                    requests.rest.drop_idle_connections();
                    (settling * 2).min(LIFETIME)
                }
            };
            resumes = true;
            if clock::now() > opened + SETTLING {
                backoff.reset();
            }
            sleep(retry_after + backoff.next(LONGEST_PAUSE)).await;
        }
    }

    /// Follows one watch to its end, and gives how long the server asks to be left alone.
    async fn watch(&self, requests: &Requests, params: &WatchParams, resumes: bool) -> Duration {
        let mut events = pin!(match requests.watch(params).await {
            Ok(events) => events,
            Err(failure) => {
                tracing::debug!(error = %failure.error, "cannot watch claims");
                if failure.error.is_denial() {
                    self.tell_all(&Notice::Denied(failure.error));
                }
                return failure.retry_after;
            }
        });
        if resumes {
            self.tell_all(&Notice::Gap);
        }
        while let Some(Ok(event)) = events.next().await {
            let mut state = self.state();
            state.heard = clock::now();
            let (claim, notice): (_, fn(_) -> _) = match event {
                WatchEvent::Added(claim) | WatchEvent::Modified(claim) => (claim, Notice::Present),
                // Removing the client's label looks the same. Stopping is safe then too.
                WatchEvent::Deleted(claim) => (claim, Notice::Deleted),
                WatchEvent::Bookmark(_) | WatchEvent::Error(_) => continue,
            };
            let claim = Arc::new(claim);
            for subscriber in state.subscribers.get(&claim.meta.name).into_iter().flatten() {
                let _ = subscriber.send(notice(claim.clone()));
            }
        }
        Duration::ZERO
    }

    fn tell_all(&self, notice: &Notice) {
        for subscriber in self.state().subscribers.values().flatten() {
            let _ = subscriber.send(notice.clone());
        }
    }
}

impl Subscription {
    /// A watch of its own, for a claim that another client may have made. The name must be a valid one.
    pub fn by_name(requests: &Requests, name: &str) -> Self {
        Feed::start(requests, WatchParams::default().fields(&format!("metadata.name={name}"))).subscribe(name)
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Notice {
        self.notices.recv().await.expect("only dropping the subscription removes its sender")
    }

    /// Call when the watch owes an event. If it brings none for any claim, this replaces it and is true.
    pub fn replace_if_silent(&self) -> bool {
        let (now, state) = (clock::now(), self.feed.board.state());
        let silent = now >= state.heard + SILENCE;
        if silent && now >= state.settled {
            self.feed.board.stalled.notify_waiters();
        }
        silent
    }

    /// Whether a subscriber may read its claim now, in place of the watch.
    pub fn may_read(&self) -> bool {
        let (now, mut state) = (clock::now(), self.feed.board.state());
        let is_time = now >= state.last_read + READ_SPACING;
        if is_time {
            state.last_read = now;
        }
        is_time
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.notices.close();
        let subscribers = &mut self.feed.board.state().subscribers;
        if let Some(senders) = subscribers.get_mut(&self.name) {
            senders.retain(|sender| !sender.is_closed());
            if senders.is_empty() {
                subscribers.remove(&self.name);
            }
        }
    }
}
