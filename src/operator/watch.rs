//! List, then watch, for ever.
//!
//! kube's watcher only ever resumes a silent watch, which may be just as silent. This one also lists again, so that
//! locks pass on even while every watch stalls, and it hands over a list whole, with its version.

use std::{pin::pin, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde::de::DeserializeOwned;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{
    input::{Change, Contact, Input},
    installation::Installation,
    metrics::Metrics,
    rewind::History,
};
use crate::{
    api::{Claim, Lock, Meta, POD_LOCK, Pod},
    rest::{Error, Resource, Rest},
    rules::timing::{SHORT_WATCH, WATCH_GRACE},
};

/// The API server ends each watch after its length, so a longer silence is a stall.
const LENGTH: Duration = Duration::from_secs(15);
/// While watches stall, it lists this often.
const RELIST: Duration = Duration::from_secs(12);
const PAGE: u32 = 500;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

pub trait Stored: DeserializeOwned {
    fn meta(&self) -> &Meta;
}

macro_rules! stored {
    ($($kind:ty),*) => {$(
        impl Stored for $kind {
            fn meta(&self) -> &Meta {
                &self.meta
            }
        }
    )*};
}

stored!(Lock, Claim, Pod);

/// What all watches share.
#[derive(Clone)]
pub struct Watches {
    pub rest: Rest,
    pub namespace: Option<String>,
    pub inputs: mpsc::Sender<Input>,
    pub metrics: Arc<Metrics>,
    pub history: Arc<History>,
    pub installation: Arc<Installation>,
}

struct Watch<T> {
    shared: Watches,
    resource: Resource,
    wrap: fn(Change<T>) -> Input,
    /// From where to resume. `None` asks for a list.
    version: Option<u64>,
    /// When a list or a watch last showed that the operator was up to date.
    current_at: Instant,
    /// Until a watch has shown that it works, opening one proves nothing.
    has_stalled: bool,
    /// What the engine was last told.
    contact: Option<Contact>,
}

impl Watches {
    pub async fn run<T: Stored>(self, resource: Resource, wrap: fn(Change<T>) -> Input) {
        self.metrics.watch_worked(resource.plural());
        let (version, current_at) = (None, Instant::now());
        Watch { shared: self, resource, wrap, version, current_at, has_stalled: false, contact: None }.run().await;
    }
}

impl<T: Stored> Watch<T> {
    async fn run(mut self) {
        let retries = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY);
        let retries = retries.without_max_times().with_jitter();
        let (mut pauses, mut last_error, mut restarts) = (retries.build(), None, self.shared.history.restarts());
        loop {
            let ended = tokio::select! {
                biased;
                _ = restarts.changed() => {
                    (self.version, self.contact) = (None, None);
                    continue;
                }
                ended = self.follow() => ended,
            };
            let Err(error) = ended else {
                (pauses, last_error) = (retries.build(), None);
                continue;
            };
            self.recover_from(&error).await;
            let text = Some(error.to_string());
            if error.code() != Some(410) && std::mem::replace(&mut last_error, text.clone()) != text {
                let advice = match error.code() {
                    Some(404) => "install the CRDs, by the chart or with `kubectl apply --server-side -f crds`",
                    Some(401 | 403) => "check the operator's rights, or give it --watch-namespace",
                    _ => "trying again",
                };
                tracing::warn!(resource = self.resource.plural(), %error, "cannot watch; {advice}");
            }
            sleep(pauses.next().max(error.retry_after()).unwrap_or(LONGEST_RETRY)).await;
        }
    }

    async fn recover_from(&mut self, error: &Error) {
        self.shared.metrics.watch_restarted(self.resource.plural());
        let (needs_list, contact) = match error.code() {
            _ if self.version.is_none() => (true, Some(Contact::Lost)),
            _ if matches!(error, Error::Timeout) => {
                self.has_stalled = true;
                self.shared.rest.drop_idle_connections();
                (self.current_at.elapsed() >= RELIST, Some(Contact::OnlyLists))
            }
            Some(410) => (true, None),
            // A list is the last thing that an overloaded API server needs.
            Some(429) | None => (false, Some(Contact::Lost)),
            Some(_) => (true, Some(Contact::OnlyLists)),
        };
        self.version.take_if(|_| needs_list);
        if let Some(contact) = contact {
            self.note_contact(contact).await;
        }
    }

    /// Follows one watch to its end, after a list if there is no version to resume from.
    async fn follow(&mut self) -> Result<(), Error> {
        let from = match self.version {
            Some(known) => known,
            None => self.list().await?,
        };
        let rest = self.shared.rest.clone();
        let is_short = self.resource == Resource::Claims || self.has_stalled;
        // Nothing is seen between two watches, which on a slow link is long. A server that is only busy must not
        // lengthen them, or a stall would be found after the clients have given up.
        let length = if is_short { SHORT_WATCH.max(rest.slack() * 2) } else { LENGTH };
        let params = WatchParams { label_selector: self.labels(), ..WatchParams::default() };
        let params = params.timeout(length.as_secs() as u32);
        let began = Instant::now();
        let mut events = pin!(rest.watch::<T>(self.resource, self.shared.namespace.as_deref(), &params, from).await?);
        let end = Instant::now() + length;
        if !self.has_stalled {
            self.note_contact(Contact::Works).await;
        }
        loop {
            let stalled_at = end.max(Instant::now()) + WATCH_GRACE + rest.slack();
            let event = timeout_at(stalled_at, events.next()).await.map_err(|_| Error::Timeout)?;
            let Some(event) = event.transpose()? else { break };
            self.take(event).await;
        }
        // An API server that is shutting down ends each new watch at once, with no error.
        if began.elapsed() < LONGEST_RETRY {
            sleep_until(began + LONGEST_RETRY).await;
            return if self.current_at.elapsed() < LENGTH + WATCH_GRACE { Ok(()) } else { Err(Error::Timeout) };
        }
        self.note_proof().await;
        Ok(())
    }

    async fn take(&mut self, event: WatchEvent<T>) {
        let (version, change) = match event {
            WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                (Some(it.meta().version), Some(Change::Applied(it.into())))
            }
            WatchEvent::Deleted(it) => (Some(it.meta().version), Some(Change::Deleted(it.into()))),
            WatchEvent::Bookmark(mark) => (mark.metadata.resource_version.parse().ok(), None),
            WatchEvent::Error(_) => (None, None),
        };
        version.into_iter().for_each(|version| self.note_version(version));
        if let Some(change) = change {
            self.tell(change).await;
        }
        self.note_proof().await;
    }

    /// Gives the list's version.
    async fn list(&mut self) -> Result<u64, Error> {
        // An operator that lacks this right must not become ready, and so replace one that works.
        if self.resource == Resource::Claims {
            self.shared.installation.offset().await?;
        }
        loop {
            let from = self.shared.history.highest_version(self.resource);
            let (items, version) = self.list_pages().await?;
            if version >= from {
                self.tell(Change::Listed(items, version)).await;
                self.note_version(version);
                self.current_at = Instant::now();
                return Ok(version);
            }
            self.shared.history.follow_up_drop(self.resource, from).await?;
        }
    }

    async fn list_pages(&self) -> Result<(Vec<Arc<T>>, u64), Error> {
        let mut params = ListParams { label_selector: self.labels(), ..ListParams::default() }.limit(PAGE);
        let mut items = Vec::new();
        loop {
            let mut page = self.shared.rest.list(self.resource, self.shared.namespace.as_deref(), &params).await?;
            items.append(&mut page.items);
            params.continue_token = page.metadata.continue_.take().filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((items, page.version()?));
            }
        }
    }

    /// The operator's memory must not grow with the cluster's other Pods.
    fn labels(&self) -> Option<String> {
        (self.resource == Resource::Pods).then(|| POD_LOCK.to_owned())
    }

    fn note_version(&mut self, version: u64) {
        self.version = Some(version);
        self.shared.history.note_version(self.resource, version);
    }

    /// The watch has brought an event, or ended on time.
    async fn note_proof(&mut self) {
        (self.current_at, self.has_stalled) = (Instant::now(), false);
        self.shared.metrics.watch_worked(self.resource.plural());
        self.note_contact(Contact::Works).await;
    }

    async fn note_contact(&mut self, contact: Contact) {
        if self.contact.replace(contact) != Some(contact) {
            self.tell(Change::Contact(contact)).await;
        }
    }

    async fn tell(&self, change: Change<T>) {
        // The engine only goes away when the operator stops.
        let _ = self.shared.inputs.send((self.wrap)(change)).await;
    }
}
