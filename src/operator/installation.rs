//! The Lease on which an installation's operators keep the token offset, the protocol of the newest that has led,
//! and their heartbeat.

use std::{str::FromStr, sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    api::{
        ALL_NAMESPACES, INSTALLATION_LEASE, INSTALLATION_NAMESPACE, PROTOCOL, PROTOCOL_ANNOTATION, SERVES_ANNOTATION,
        TOKEN_OFFSET_ANNOTATION,
    },
    rest::{Error, Object, Resource, Rest},
    rules::TokenBase,
};

/// For the API servers' caches to learn that older operators are shut out.
const SPREADING: Duration = Duration::from_millis(250);
/// One list may be slightly old.
const LOOKS_AT_SEQUENCE: usize = 3;
/// Only another operator can win a swap of the Lease.
const SWAPS: usize = 3;

pub struct Installation {
    rest: Rest,
    namespace: String,
    serves: String,
    token_floor: u64,
}

/// What an operator may decide by, once it has raised the offset.
pub struct Raised {
    pub tokens: TokenBase,
    pub has_two_sequences: bool,
}

impl Installation {
    pub fn new(rest: &Rest, watch_namespace: Option<&str>, token_floor: u64) -> Self {
        let namespace = watch_namespace.unwrap_or(INSTALLATION_NAMESPACE).to_owned();
        Self {
            rest: rest.hedged(),
            namespace,
            serves: watch_namespace.unwrap_or(ALL_NAMESPACES).to_owned(),
            token_floor,
        }
    }

    pub fn object(&self) -> Object<'_> {
        Resource::Leases.object(&self.namespace, INSTALLATION_LEASE)
    }

    /// What to add to a time that was chosen for a fast link.
    pub fn slack(&self) -> Duration {
        self.rest.slack()
    }

    pub async fn offset(&self) -> Result<u64, Error> {
        number(&self.read().await?, TOKEN_OFFSET_ANNOTATION)
    }

    /// Reads the offset, and renews the heartbeat in the background: a write that fails must stop no grant.
    pub async fn offset_with_heartbeat(self: Arc<Self>) -> Result<u64, Error> {
        let lease = self.read().await?;
        let offset = number(&lease, TOKEN_OFFSET_ANNOTATION)?;
        if lease.metadata.resource_version.is_some() {
            tokio::spawn(async move {
                self.write(lease).await.inspect_err(|error| tracing::debug!(%error, "cannot renew the heartbeat"))
            });
        }
        Ok(offset)
    }

    pub async fn protocol(&self) -> Result<u32, Error> {
        number(&self.read().await?, PROTOCOL_ANNOTATION)
    }

    /// Stores an offset of at least `least` that is level with the clock, and shuts older operators out.
    pub async fn raise(&self, least: u64) -> Result<Raised, Error> {
        let (version, has_two_sequences) = self.look_at_versions().await?;
        let mut stored = self.swap(least, version).await;
        for _ in 1..SWAPS {
            // The second is the answer to a creation that came too late.
            if stored.as_ref().is_err_and(|error| matches!(error.code(), Some(409 | 422))) {
                stored = self.swap(least, version).await;
            }
        }
        Ok(Raised { tokens: stored?, has_two_sequences })
    }

    /// The present version of the locks, and whether that of the claims is out of line with it.
    async fn look_at_versions(&self) -> Result<(u64, bool), Error> {
        let present = async |resource| self.rest.present_version(resource, &self.namespace).await;
        let mut locks = present(Resource::Locks).await?;
        for _ in 0..LOOKS_AT_SEQUENCE {
            let (before, claims) = (locks, present(Resource::Claims).await?);
            locks = present(Resource::Locks).await?;
            if (before..=locks).contains(&claims) {
                return Ok((locks, false));
            }
        }
        Ok((locks, true))
    }

    async fn swap(&self, least: u64, version: u64) -> Result<TokenBase, Error> {
        let mut lease = self.read().await?;
        let (offset, protocol) = (number(&lease, TOKEN_OFFSET_ANNOTATION)?, number(&lease, PROTOCOL_ANNOTATION)?);
        let tokens = TokenBase::raised(least.max(offset), version, Timestamp::now(), self.token_floor);
        lease.annotations_mut().extend([
            (TOKEN_OFFSET_ANNOTATION.to_owned(), tokens.offset.to_string()),
            (PROTOCOL_ANNOTATION.to_owned(), PROTOCOL.max(protocol).to_string()),
        ]);
        self.write(lease).await?;
        if protocol < PROTOCOL {
            sleep(SPREADING).await;
        }
        Ok(tokens)
    }

    /// Every write is a heartbeat.
    async fn write(&self, mut lease: Lease) -> Result<(), Error> {
        lease.annotations_mut().insert(SERVES_ANNOTATION.to_owned(), self.serves.clone());
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        // A PUT also creates a Lease, and unlike a POST can be allowed for one name.
        let written = self.rest.replace::<Lease>(self.object(), json!(lease)).await?;
        written.map(drop).ok_or_else(|| Error::Unusable("it was deleted just now".to_owned()))
    }

    async fn read(&self) -> Result<Lease, Error> {
        Ok(self.rest.get(self.object()).await?.unwrap_or_default())
    }
}

/// 0 if it is absent.
fn number<T: FromStr + Default>(lease: &Lease, annotation: &str) -> Result<T, Error> {
    let unreadable = |_| Error::Unusable(format!("the annotation {annotation} of {INSTALLATION_LEASE} is no number"));
    lease.annotations().get(annotation).map_or(Ok(T::default()), |text| text.parse().map_err(unreadable))
}
