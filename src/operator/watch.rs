//! List, then watch, for ever.
//!
//! kube's watcher resumes a silent watch, which may be just as silent. This one lists again, so that locks
//! pass on even while every watch stalls, and it hands over a list whole, with its version.

use std::{pin::pin, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde::de::DeserializeOwned;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    input::{Change, Input},
    metrics::Metrics,
};
use crate::{
    api::{Claim, Lock, Meta, POD_LOCK, Pod},
    rest::{Error, Resource, Rest},
};

/// The API server ends each watch after this long, so a longer silence is a stall.
const WATCH_SECONDS: u32 = 15;
const STALL: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const PAGE: u32 = 500;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

pub trait Stored: DeserializeOwned + Clone {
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

pub struct Watch {
    rest: Rest,
    resource: Resource,
    namespace: Option<String>,
    /// The operator's memory must not grow with the cluster's other Pods.
    labels: Option<String>,
    inputs: mpsc::Sender<Input>,
    metrics: Arc<Metrics>,
}

impl Watch {
    pub fn new(
        rest: Rest,
        resource: Resource,
        namespace: Option<&str>,
        inputs: mpsc::Sender<Input>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let labels = (resource == Resource::Pods).then(|| POD_LOCK.to_owned());
        Self { rest, resource, namespace: namespace.map(str::to_owned), labels, inputs, metrics }
    }

    pub async fn run<T: Stored>(self, wrap: fn(Change<T>) -> Input) {
        let resource = self.resource.plural();
        let retries = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY);
        let retries = retries.without_max_times().with_jitter();
        let (mut pauses, mut version, mut last_error) = (retries.build(), None, None);
        loop {
            let began = Instant::now();
            let Err(error) = self.follow(&mut version, wrap).await else {
                (pauses, last_error) = (retries.build(), None);
                // An API server that is shutting down ends each new watch at once, with no error.
                sleep_until(began + LONGEST_RETRY).await;
                continue;
            };
            self.metrics.watch_restarted(resource);
            // A list is the last thing that an overloaded API server needs.
            if matches!(error, Error::Timeout) || error.code().is_some_and(|code| code != 429) {
                version = None;
            }
            if error.code() != Some(410) {
                self.tell(wrap(Change::Contact(false))).await;
                let text = Some(error.to_string());
                if last_error != text {
                    let advice = match error.code() {
                        Some(404) => "install the CRDs: helm install dlock charts/dlock",
                        Some(401 | 403) => "check the operator's rights, or give it --watch-namespace",
                        _ => "trying again",
                    };
                    tracing::warn!(resource, %error, "cannot watch; {advice}");
                }
                last_error = text;
            }
            sleep(pauses.next().max(error.retry_after()).unwrap_or(LONGEST_RETRY)).await;
        }
    }

    /// Follows one watch to its end, after a list if there is no version to resume from.
    async fn follow<T: Stored>(&self, version: &mut Option<u64>, wrap: fn(Change<T>) -> Input) -> Result<(), Error> {
        let from = match *version {
            Some(known) => known,
            None => {
                let (items, listed) = self.list().await?;
                self.tell(wrap(Change::Listed(items, listed))).await;
                *version.insert(listed)
            }
        };
        let params =
            WatchParams { label_selector: self.labels.clone(), ..WatchParams::default() }.timeout(WATCH_SECONDS);
        let mut events =
            pin!(self.rest.within(STALL).watch::<T>(self.resource, self.namespace.as_deref(), &params, from).await?);
        self.tell(wrap(Change::Contact(true))).await;
        while let Some(event) = timeout(STALL, events.next()).await.map_err(|_| Error::Timeout)?.transpose()? {
            let (seen, change) = match event {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => (it.meta().version, Change::Applied(Arc::new(it))),
                WatchEvent::Deleted(it) => (it.meta().version, Change::Deleted(Arc::new(it))),
                WatchEvent::Bookmark(mark) => {
                    (mark.metadata.resource_version.parse().unwrap_or(from), Change::Contact(true))
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            *version = Some(seen);
            self.tell(wrap(change)).await;
        }
        Ok(())
    }

    async fn list<T: Stored>(&self) -> Result<(Vec<Arc<T>>, u64), Error> {
        let mut params = ListParams { label_selector: self.labels.clone(), ..ListParams::default() }.limit(PAGE);
        let mut items = Vec::new();
        loop {
            let mut page = self.rest.list(self.resource, self.namespace.as_deref(), &params).await?;
            items.append(&mut page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = serde_json::from_str(&page.metadata.resource_version.unwrap_or_default());
                return Ok((items, version.map_err(kube::Error::SerdeError)?));
            }
        }
    }

    async fn tell(&self, input: Input) {
        // The engine only goes away when the operator stops.
        let _ = self.inputs.send(input).await;
    }
}
