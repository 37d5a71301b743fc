//! How well the operator sees the cluster.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

use super::input::Contact;
use crate::rest::Resource;

/// A leader bears with watches that do not work for this long.
pub const OUTAGE: Duration = Duration::from_secs(6);

pub struct Sight {
    /// The watches that have yet to give their first list, and the namespace that identifies the cluster.
    awaited: Vec<Resource>,
    locks: Contact,
    claims: Contact,
    impaired_since: Option<Instant>,
    published: watch::Sender<Contact>,
}

impl Sight {
    const WATCHED: [Resource; 3] = [Resource::Locks, Resource::Claims, Resource::Pods];

    pub fn new(awaits_cluster: bool, published: watch::Sender<Contact>) -> Self {
        let awaited = Self::WATCHED.into_iter().chain(awaits_cluster.then_some(Resource::Namespaces)).collect();
        Self { awaited, locks: Contact::Lost, claims: Contact::Lost, impaired_since: None, published }
    }

    pub fn is_complete(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn awaits(&self, resource: Resource) -> bool {
        self.awaited.contains(&resource)
    }

    pub fn await_new_lists(&mut self) {
        self.awaited.retain(|resource| !Self::WATCHED.contains(resource));
        self.awaited.extend(Self::WATCHED);
        self.publish();
    }

    /// Says whether that was the last one awaited.
    pub fn note_read(&mut self, resource: Resource) -> bool {
        let was_last = self.awaited == [resource];
        self.awaited.retain(|other| *other != resource);
        self.publish();
        was_last
    }

    /// For locks or claims. Says whether that ends an outage.
    pub fn note_contact(&mut self, resource: Resource, contact: Contact) -> bool {
        *if resource == Resource::Locks { &mut self.locks } else { &mut self.claims } = contact;
        self.publish();
        if self.locks.min(self.claims) != Contact::Works {
            self.impaired_since.get_or_insert_with(Instant::now);
            return false;
        }
        self.impaired_since.take().is_some_and(|since| since.elapsed() >= OUTAGE / 2)
    }

    fn publish(&self) {
        self.published.send_replace(if self.is_complete() { self.locks.min(self.claims) } else { Contact::Lost });
    }
}
