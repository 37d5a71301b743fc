//! What one operator knows of one lock's claims, indexed so that a hand-off costs the same for any queue.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use super::{
    claim::KnownClaim,
    groups::Groups,
    lifeline::kind::{Ending, Lifeline},
    queue::{Queue, Standing},
};
use crate::{
    api::{Claim, ClaimPhase, Outcome},
    rules::{Now, Place, work},
};

/// How a claim that can never be Held again ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    /// Nobody can have acted on it.
    NeverHeld,
    /// An operator ended it, or its holder abandoned it.
    Ended(Outcome),
    /// It was deleted. Its lifeline decides whether that ends the hold.
    Deleted,
}

impl Fate {
    /// For the last state that a claim ever had.
    pub fn of(claim: &Claim) -> Self {
        match Ending::recorded_in(&claim.status) {
            _ if claim.is_unreadable() => Self::Deleted,
            _ if claim.status.token.is_none() => Self::NeverHeld,
            Some(ending) => Self::Ended(ending.outcome()),
            None if claim.status.phase == Some(ClaimPhase::Expired) => Self::Ended(Outcome::Expired),
            None if claim.spec.abandon.is_some() => Self::Ended(Outcome::Expired),
            None if claim.awaits_acknowledgement() && !claim.spec.done => Self::NeverHeld,
            None => Self::Deleted,
        }
    }
}

/// Each claim is present, proven gone, or unknown. Absence from a watch or a list leaves it unknown.
///
/// Invariants:
/// - No claim is both present and gone.
/// - `queue` has the place of each queued claim and no other, and `admitted` counts the admitted ones among them.
/// - `by_lifeline` has each claim under all that bears on its pulse, and nothing else.
/// - `by_once`, `by_item`, `groups` and `enclosed` have each queued claim with a key, an item, a group or a tie to
///   other holds, and no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KnownClaims {
    // Boxed, because a map's first node has room for eleven, and most locks have one claim.
    present: BTreeMap<String, Box<KnownClaim>>,
    /// Kept while the lock may name them.
    gone: BTreeMap<String, Fate>,
    /// The last versions of those that were done, revoked, broken, abandoned or from another namespace.
    last_of_gone: BTreeMap<String, Arc<Claim>>,
    queue: Queue,
    admitted: usize,
    by_lifeline: BTreeSet<(Lifeline, String)>,
    by_once: BTreeSet<(String, String)>,
    by_item: BTreeMap<String, BTreeSet<Place>>,
    groups: Groups,
    enclosed: BTreeSet<Place>,
    /// Every change goes through [`Self::put`], [`Self::change`] or [`Self::remove`], and each notes the claim here,
    /// with whether the news is of the object itself.
    changed: Vec<(Arc<Claim>, bool)>,
}

impl KnownClaims {
    pub fn is_empty(&self) -> bool {
        self.present.is_empty()
    }

    pub fn get(&self, uid: &str) -> Option<&KnownClaim> {
        work::count_lookup();
        self.present.get(uid).map(Box::as_ref)
    }

    pub fn all(&self) -> impl Iterator<Item = &KnownClaim> {
        self.present.values().map(Box::as_ref)
    }

    /// New and Waiting claims in order, with those that have an entry and are not yet marked Held.
    pub fn queue(&self) -> impl Iterator<Item = &KnownClaim> {
        self.at(self.queue.all())
    }

    /// The part of the queue that is granted when its turn comes.
    pub fn in_line(&self) -> impl Iterator<Item = &KnownClaim> {
        self.at(self.queue.in_line())
    }

    /// The part of the queue that asks for this item by name.
    pub fn wanting_item(&self, item: &str) -> impl Iterator<Item = &KnownClaim> + use<'_> {
        self.by_item.get(item).into_iter().flat_map(|places| self.at(places))
    }

    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// The part of the queue that names other holds.
    pub fn enclosed(&self) -> impl Iterator<Item = &KnownClaim> {
        self.at(&self.enclosed)
    }

    /// The first of the queue that still wants the lock, and may have it.
    pub fn first_candidate(&self) -> Option<&KnownClaim> {
        self.get(&self.queue.first_staying()?.uid)
    }

    /// The waiters whose standing may have changed.
    pub fn unsorted(&self) -> impl Iterator<Item = &KnownClaim> {
        self.at(self.queue.unsorted())
    }

    /// Takes the standing of each of [`Self::unsorted`].
    pub fn sort(&mut self, standings: Vec<Standing>) {
        self.queue.sort(standings);
    }

    /// `None` while the waiter is unsorted.
    pub fn standing(&self, waiter: &KnownClaim) -> Option<Standing> {
        self.queue.standing(waiter.place())
    }

    pub fn note_policy_change(&mut self) {
        self.queue.unsort_all();
    }

    pub fn note_lifeline_change(&mut self, lifeline: Lifeline) {
        let places: Vec<Place> = self.living_by(lifeline).map(|it| it.place().clone()).collect();
        places.into_iter().for_each(|place| self.queue.unsort(place));
    }

    /// The UIDs of the waiters with this key of `once`.
    pub fn wanting_key(&self, key: &str) -> impl Iterator<Item = &str> {
        let from = self.by_once.range((key.to_owned(), String::new())..);
        from.take_while(move |(found, _)| found == key).map(|(_, uid)| uid.as_str())
    }

    fn at<'a>(&'a self, places: &'a BTreeSet<Place>) -> impl Iterator<Item = &'a KnownClaim> {
        places.iter().filter_map(|place| self.get(&place.uid))
    }

    /// The length of the queue.
    pub fn admitted(&self) -> usize {
        self.admitted
    }

    /// The claims that this keeps alive. Renewals are each claim's own, so they give none.
    pub fn living_by(&self, lifeline: Lifeline) -> impl Iterator<Item = &KnownClaim> {
        let from = self.by_lifeline.range((lifeline.clone(), String::new())..);
        from.take_while(move |(found, _)| *found == lifeline).filter_map(|(_, uid)| self.get(uid))
    }

    /// `None` while the claim may be live.
    pub fn fate(&self, uid: &str) -> Option<Fate> {
        let over = self.get(uid).filter(|it| it.claim().is_over());
        over.map(|it| Fate::of(it.claim())).or_else(|| self.gone.get(uid).copied())
    }

    /// For a claim that a live answer shows gone. It may have been granted or acknowledged since its last known version.
    pub fn fate_once_missing(&self, uid: &str) -> Fate {
        let granted = self.get(uid).map(KnownClaim::claim).filter(|claim| claim.status.token.is_some());
        let granted = granted.filter(|claim| !claim.awaits_acknowledgement() || claim.spec.abandon.is_some());
        self.fate(uid).or(granted.map(|claim| Fate::of(claim))).unwrap_or(Fate::Deleted)
    }

    /// The claim as it is, or as it was deleted if it had something to say then.
    pub fn last_version(&self, uid: &str) -> Option<&Claim> {
        self.present.get(uid).map(|it| it.claim()).or_else(|| self.last_of_gone.get(uid)).map(Arc::as_ref)
    }

    pub fn is_deleted(&self, uid: &str) -> bool {
        self.gone.contains_key(uid) || self.get(uid).is_some_and(|it| it.claim().meta.deleting)
    }

    pub fn is_unknown(&self, uid: &str) -> bool {
        !self.present.contains_key(uid) && !self.gone.contains_key(uid)
    }

    /// Takes this version unless a later one, or the claim's deletion, is known.
    pub fn put(&mut self, claim: Arc<Claim>, now: Now) {
        let uid = claim.meta.uid.clone();
        self.changed.push((Arc::clone(&claim), true));
        match self.get(&uid) {
            Some(old) if old.claim().meta.version >= claim.meta.version => {}
            Some(_) => self.change(&uid, |known| known.update(claim, now)),
            None if self.gone.contains_key(&uid) => {}
            None => self.insert(Box::new(KnownClaim::new(claim, now))),
        }
    }

    pub fn change(&mut self, uid: &str, change: impl FnOnce(&mut KnownClaim)) {
        if let Some(mut known) = self.take_out(uid) {
            change(&mut known);
            self.changed.push((Arc::clone(known.claim()), false));
            self.insert(known);
        }
    }

    /// The claims that have changed or gone since the last call. To drop them is to say that they are no news.
    pub fn take_changed(&mut self) -> Vec<(Arc<Claim>, bool)> {
        mem::take(&mut self.changed)
    }

    /// The deletion's own event may come after a 404, and tell more.
    pub fn mark_gone(&mut self, uid: &str, fate: Fate, last: Option<&Arc<Claim>>) {
        self.remove(uid);
        let last = last.filter(|claim| {
            let spec = &claim.spec;
            spec.done
                || claim.broken.is_some()
                || [&spec.revoke, &spec.abandon, &spec.lock_namespace].into_iter().any(Option::is_some)
        });
        self.last_of_gone.extend(last.map(|claim| (uid.to_owned(), Arc::clone(claim))));
        let known = self.gone.entry(uid.to_owned()).or_insert(fate);
        if *known == Fate::Deleted {
            *known = fate;
        }
    }

    pub fn retain_gone(&mut self, keep: impl Fn(&str) -> bool) {
        self.gone.retain(|uid, _| keep(uid));
        self.last_of_gone.retain(|uid, _| keep(uid));
    }

    pub fn remove(&mut self, uid: &str) -> Option<Box<KnownClaim>> {
        self.take_out(uid).inspect(|known| self.changed.push((Arc::clone(known.claim()), true)))
    }

    fn take_out(&mut self, uid: &str) -> Option<Box<KnownClaim>> {
        let known = self.present.remove(uid)?;
        if self.queue.remove(known.place()) {
            self.admitted -= usize::from(known.is_admitted);
        }
        lifeline_keys(&known).for_each(|key| _ = self.by_lifeline.remove(&key));
        if let Some(key) = once_key(&known) {
            self.by_once.remove(&key);
        }
        if let Some(item) = wanted_item(&known)
            && self.by_item.get_mut(item).is_some_and(|places| places.remove(known.place()) && places.is_empty())
        {
            self.by_item.remove(item);
        }
        if self.enclosed.remove(known.place()) && self.enclosed.is_empty() {
            self.enclosed = BTreeSet::new();
        }
        self.groups.remove(&known);
        Some(known)
    }

    fn insert(&mut self, known: Box<KnownClaim>) {
        if known.is_queued() {
            self.queue.insert(known.place().clone());
            self.admitted += usize::from(known.is_admitted);
        }
        self.by_lifeline.extend(lifeline_keys(&known));
        self.by_once.extend(once_key(&known));
        if let Some(item) = wanted_item(&known) {
            self.by_item.entry(item.to_owned()).or_default().insert(known.place().clone());
        }
        self.enclosed.extend(is_enclosed(&known).then(|| known.place().clone()));
        self.groups.insert(&known);
        self.present.insert(known.uid().to_owned(), known);
    }

    pub fn assert_invariants(&self) {
        assert!(self.gone.keys().all(|uid| !self.present.contains_key(uid)), "a claim is both present and gone");
        let queued = || self.all().filter(|it| it.is_queued());
        self.queue.assert_invariants();
        let places = self.queue.all();
        let is_exact = queued().all(|it| places.contains(it.place())) && queued().count() == places.len();
        assert!(is_exact, "the queue differs from the queued claims");
        assert_eq!(queued().filter(|it| it.is_admitted).count(), self.admitted, "the queue's length is wrong");
        let indexed: BTreeSet<_> = self.all().flat_map(lifeline_keys).collect();
        assert_eq!(indexed, self.by_lifeline, "the index of lifelines is wrong");
        assert!(self.all().filter_map(once_key).collect::<BTreeSet<_>>() == self.by_once, "the index of keys is wrong");
        let by_item = self.by_item.iter().flat_map(|(item, places)| places.iter().map(move |place| (&**item, place)));
        let wanted: BTreeSet<_> = self.all().filter_map(|it| Some((wanted_item(it)?, it.place()))).collect();
        assert!(by_item.eq(wanted), "the index of items is wrong");
        let enclosed: BTreeSet<_> = self.all().filter(|it| is_enclosed(it)).map(KnownClaim::place).collect();
        assert!(self.enclosed.iter().eq(enclosed), "the index of enclosed waiters is wrong");
        let mut groups = Groups::default();
        self.all().for_each(|known| groups.insert(known));
        assert!(groups == self.groups, "the index of groups is wrong");
        assert!(self.changed.is_empty(), "a change has made nothing due");
    }
}

fn lifeline_keys(known: &KnownClaim) -> impl Iterator<Item = (Lifeline, String)> {
    Lifeline::bearing_on(known.claim()).map(|lifeline| (lifeline, known.uid().to_owned()))
}

fn once_key(known: &KnownClaim) -> Option<(String, String)> {
    let key = known.claim().spec.once.as_ref().filter(|_| known.is_queued())?;
    Some((key.clone(), known.uid().to_owned()))
}

fn is_enclosed(known: &KnownClaim) -> bool {
    let spec = &known.claim().spec;
    known.is_queued() && spec.reenters.is_none() && (spec.follows.is_some() || !spec.enclosing.is_empty())
}

fn wanted_item(known: &KnownClaim) -> Option<&str> {
    let spec = &known.claim().spec;
    spec.item.as_deref().filter(|_| known.is_queued() && spec.reenters.is_none())
}
