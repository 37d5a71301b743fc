//! Which waiters of one lock can never be granted while certain holds last. `rules/waits.rs` joins that across locks.

use super::{
    admission::{is_candidate, never_fits},
    newest,
    pool::FreeItems,
    usage::Usage,
};
use crate::{
    api::{Claim, Entry, Lock, reason},
    rules::{
        Now, Place, Why,
        arbiter::known::{Knowledge, KnownClaim},
    },
};

/// Why a claim must be refused that the holds around it alone keep from the lock.
pub fn waits_for_its_own_run(known: &Knowledge, entries: &[Entry], claim: &Claim) -> Option<Why> {
    let lock = known.stored_lock().filter(|_| !claim.spec.enclosing.is_empty() && claim.spec.reenters.is_none())?;
    let encloses =
        |entry: &&Entry| entry.namespace == claim.meta.namespace && claim.spec.enclosing.contains(&entry.claim);
    let own: Vec<Entry> = entries.iter().filter(|entry| lasts(entry)).filter(encloses).cloned().collect();
    let Entry { claim: name, uid, .. } = own.last().filter(|_| Blockade::of(lock, &own).stops(claim))?;
    let message = format!(
        "Deadlock: it would wait for the claim {name}, which holds this lock around it. To share that hold, ask to \
         re-enter the enclosing claim, as a nested dlock run does, or set reenters: {{name: {name}, uid: {uid}}}."
    );
    Some(Why::new(reason::DEADLOCK, message))
}

/// A hold that has ended or must stop frees its permit whatever waits inside it.
fn lasts(entry: &Entry) -> bool {
    entry.ended.is_none() && entry.revoked.is_none()
}

/// A lock on which only certain holds are left.
struct Blockade<'a> {
    lock: &'a Lock,
    usage: Usage,
    pool: Option<FreeItems<'a>>,
}

impl<'a> Blockade<'a> {
    fn of(lock: &'a Lock, entries: &[Entry]) -> Self {
        Self { lock, usage: Usage::of(entries), pool: FreeItems::of(lock, entries) }
    }

    /// A claim that would not fit a free lock either waits for a person, and not for these holds.
    fn stops(&self, claim: &Claim) -> bool {
        let fits = match &self.pool {
            Some(pool) => pool.names().any(|free| claim.spec.item.as_ref().is_none_or(|wanted| wanted == free)),
            None => self.usage.fits(claim, self.lock),
        };
        !fits && never_fits(claim, self.lock).is_none()
    }
}

/// One lock, as `waits.rs` sees it.
#[derive(Clone, Copy)]
pub struct Standoff<'a> {
    pub(in crate::rules::arbiter) known: &'a Knowledge,
}

impl<'a> Standoff<'a> {
    /// The waiters that name other holds, and are neither granted nor about to leave.
    pub fn enclosed_waiters(self) -> impl Iterator<Item = &'a Claim> {
        let waits =
            move |claim: &&Claim| self.known.lock.entry(&claim.meta.uid).is_none() && is_candidate(self.known, claim);
        self.known.claims.enclosed().map(|it| &**it.claim()).filter(waits)
    }

    pub fn lasting_holds(self) -> impl Iterator<Item = &'a Entry> {
        self.known
            .lock
            .entries()
            .iter()
            .filter(move |entry| lasts(entry) && self.known.claims.fate(&entry.uid).is_none())
    }

    /// Tells whether a waiter stays one for as long as these entries do, whatever becomes of the others.
    pub fn blockade(self, entries: &[Entry]) -> impl Fn(&Claim) -> bool + use<'a> {
        let blockade = self.known.stored_lock().filter(|_| !entries.is_empty()).map(|lock| Blockade::of(lock, entries));
        // Nobody passes a waiter, but in a pool or with an override.
        let first_stopped = blockade.as_ref().filter(|it| it.pool.is_none()).and_then(|blockade| {
            let waits =
                |it: &&KnownClaim| it.claim().spec.reenters.is_none() && self.known.lock.entry(it.uid()).is_none();
            self.known.claims.in_line().filter(waits).find(|it| blockade.stops(it.claim()))
        });
        move |claim| {
            let Some(blockade) = &blockade else { return false };
            let is_behind = first_stopped.is_some_and(|first| *first.place() < Place::of(claim));
            blockade.stops(claim) || (is_behind && !blockade.lock.overrides.contains_key(&claim.meta.uid))
        }
    }

    /// Why this holder would be superseded if it still waited. Where several may hold, the newer one may not wait.
    pub fn newer_than(self, holder: &str, now: Now) -> Option<Why> {
        let older = self.known.claims.get(holder)?;
        let mut holders = self.lasting_holds().filter_map(|entry| self.known.claims.get(&entry.uid));
        newest::superseded(self.known, older, now)
            .or_else(|| Some(newest::lost_to(holders.find(|it| newest::is_newer(it, older))?, older)))
    }
}
