//! Leader election on one Lease. It saves work; two leaders at once are safe.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use serde_json::json;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, timeout},
};

use super::{
    input::{Contact, Input},
    installation::Installation,
    sight::OUTAGE,
};
use crate::{
    api::PROTOCOL,
    rest::{Error, Resource, Rest},
    rules::timing::{LEADER_LEASE, LEADER_RENEWAL, STANDBY_POLL},
};

const NAME: &str = "dlock-operator";
/// Ends an operator's identity, before its protocol.
const PROTOCOL_MARK: &str = "_protocol";

pub struct Election {
    rest: Rest,
    installation: Arc<Installation>,
    namespace: String,
    name: String,
    identity: String,
    /// The Lease's resourceVersion, and since when this process has seen it. No wall clock is compared.
    seen: Option<(Option<String>, Instant)>,
    /// When the Lease last gave an answer, or the whole API server was last out of reach.
    last_answer: Instant,
}

impl Election {
    /// Operators that serve different namespaces must not stand by for each other, so each scope has its Lease.
    pub fn new(rest: Rest, installation: Arc<Installation>, namespace: &str, scope: Option<&str>, host: &str) -> Self {
        let identity = format!("{host}_{}{PROTOCOL_MARK}{PROTOCOL}", uuid::Uuid::new_v4());
        let name = scope.map_or(NAME.to_owned(), |scope| format!("{NAME}-{scope}"));
        Self {
            rest,
            installation,
            namespace: namespace.to_owned(),
            name,
            identity,
            seen: None,
            last_answer: Instant::now(),
        }
    }

    /// Never returns.
    pub async fn campaign(&mut self, inputs: &mpsc::Sender<Input>, contact: watch::Receiver<Contact>) {
        let (mut leading, mut watched_at) = (false, Instant::now());
        loop {
            let contact = *contact.borrow();
            match contact {
                Contact::Works => watched_at = Instant::now(),
                _ => self.last_answer = Instant::now(),
            }
            // One that cannot watch lets the Lease lapse, so that one that can takes over.
            let leads = match contact {
                Contact::Works => self.should_lead(leading).await,
                _ if watched_at.elapsed() < OUTAGE => leading,
                // Serving from lists is slow, and better than no leader.
                Contact::OnlyLists => self.read_unless_taken().await.map_or(leading, |lease| lease.is_some()),
                Contact::Lost => false,
            };
            if leading && !leads && contact != Contact::Works {
                tracing::warn!("stepping down, since this operator cannot watch locks and claims");
            }
            if leads != leading {
                leading = leads;
                tracing::info!(identity = self.identity, "{}", if leads { "leading" } else { "standing by" });
                let _ = inputs.send(Input::Leading(leads)).await;
            }
            sleep(if leading { LEADER_RENEWAL } else { STANDBY_POLL }).await;
        }
    }

    /// No leader stops every lock, and two only waste work. So a Lease that cannot be used stops nobody.
    async fn should_lead(&mut self, leading: bool) -> bool {
        match self.try_to_lead().await {
            Ok(leads) => {
                self.last_answer = Instant::now();
                leads
            }
            Err(error) => {
                let lasting = matches!(error.code(), Some(403 | 404)) || self.last_answer.elapsed() >= LEADER_LEASE;
                if lasting && !leading {
                    tracing::warn!(%error, "cannot use the Lease, so this operator works without an election");
                } else {
                    tracing::debug!(%error, "cannot read or renew the Lease");
                }
                sleep(error.retry_after().unwrap_or_default()).await;
                leading || lasting
            }
        }
    }

    /// Hands the Lease over at once. If that fails, it lapses.
    pub async fn resign(self) {
        let vacate = async {
            let mut lease = self.read().await.ok()??;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.identity)?;
            self.write(&lease).await.ok()
        };
        let _ = timeout(LEADER_RENEWAL, vacate).await;
    }

    /// The Lease, unless another operator keeps renewing it.
    async fn read_unless_taken(&mut self) -> Result<Option<Lease>, Error> {
        let lease = self.read().await?.unwrap_or_default();
        let version = &lease.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let (_, since) = self.seen.get_or_insert_with(|| (version.clone(), Instant::now()));
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default();
        let is_taken = !holder.is_empty() && holder != self.identity && since.elapsed() < LEADER_LEASE;
        Ok((!is_taken || self.is_shut_out(holder).await?).then_some(lease))
    }

    /// Such a holder renews the Lease, and can grant nothing.
    async fn is_shut_out(&self, holder: &str) -> Result<bool, Error> {
        let protocol = holder.rsplit_once(PROTOCOL_MARK).and_then(|(_, number)| number.parse().ok()).unwrap_or(0);
        Ok(protocol < PROTOCOL && protocol < self.installation.protocol().await?)
    }

    async fn try_to_lead(&mut self) -> Result<bool, Error> {
        let Some(mut lease) = self.read_unless_taken().await? else { return Ok(false) };
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(LEADER_LEASE.as_secs() as i32));
        match self.write(&lease).await {
            Err(error) if error.code() == Some(409) => Ok(false),
            written => written.map(|lease| lease.is_some()),
        }
    }

    async fn read(&self) -> Result<Option<Lease>, Error> {
        self.rest.hedged().get(Resource::Leases.object(&self.namespace, &self.name)).await
    }

    /// `None` if the Lease was deleted meanwhile.
    async fn write(&self, lease: &Lease) -> Result<Option<Lease>, Error> {
        let object = Resource::Leases.object(&self.namespace, &self.name);
        match lease.metadata.resource_version {
            Some(_) => self.rest.replace(object, json!(lease)).await,
            None => self.rest.create(object, json!(lease)).await.map(Some),
        }
    }
}
