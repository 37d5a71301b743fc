//! What one operator knows of what keeps a hold alive: renewals, `spec.holder`, a Pod or a Job.

pub mod delay;
pub mod jobs;
pub mod kind;
pub mod pod;
pub mod pods;
pub mod turn;

use self::{jobs::Jobs, pods::Pods};
use crate::api::Lock;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lifelines {
    pub pods: Pods,
    pub jobs: Jobs,
    /// The last generation of the lock that was seen with another `spec.holder` than the present one.
    pub holder_differed_at: i64,
    /// Why the claim for `spec.holder` could not be created.
    pub holder_failure: Option<String>,
}

impl Lifelines {
    pub fn note_lock(&mut self, old: Option<&Lock>, new: Option<&Lock>) {
        match old.zip(new).filter(|(old, new)| old.meta.uid == new.meta.uid) {
            None => self.holder_differed_at = 0,
            Some((old, new)) if old.spec.holder != new.spec.holder && old.fault.is_none() => {
                self.holder_differed_at = old.meta.generation;
            }
            Some(_) => {}
        }
    }
}
