//! What no one lock shows: a deadlock, and a run that is superseded while it waits for another of its locks.
//!
//! A waiter names the holds that stay around it. All that follows is a refusal, which is a swap of that waiter. So a
//! stale view can end a wait in vain, but never a hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use petgraph::{
    algo::{astar, kosaraju_scc},
    graph::{DiGraph, NodeIndex},
};

use super::{Arbiter, LockId, Now, Place, settings::Why};
use crate::api::{Claim, Entry, names, reason, text};

/// A cycle may dissolve by itself, as when a script has given up on a child, or a watch is late.
const DEADLOCK_PATIENCE: Duration = Duration::from_secs(5);
const STEPS_NAMED: usize = 6;
const HOLDER_BYTES: usize = 80;

/// A waiter that must be refused.
#[derive(Debug)]
pub struct Verdict {
    /// Its lock.
    pub lock: LockId,
    /// Its UID.
    pub uid: String,
    /// For [`Arbiter::refuse`].
    pub why: Why,
}

/// Looks over all locks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Waits {
    /// By UID, since when each waiter could never be granted.
    stuck_since: BTreeMap<String, Duration>,
}

struct Waiter<'a> {
    lock: &'a LockId,
    claim: &'a Claim,
    /// Places in [`Scene::holds`].
    enclosing: Vec<usize>,
}

struct Hold<'a> {
    lock: &'a LockId,
    arbiter: &'a Arbiter,
    entry: &'a Entry,
}

/// The waiters that name holds, and those holds.
struct Scene<'a> {
    waiters: Vec<Waiter<'a>>,
    holds: Vec<Hold<'a>>,
    by_name: BTreeMap<&'a str, Vec<usize>>,
}

impl Waits {
    /// The waiters to refuse now. Call it again after any news, and at [`Self::next_wake`].
    pub fn judge<'a>(
        &mut self,
        locks: impl Iterator<Item = (&'a LockId, &'a Arbiter)> + Clone,
        now: Now,
    ) -> Vec<Verdict> {
        let scene = Scene::of(locks);
        let stuck = scene.stuck();
        let since = |it: &&Waiter<'_>| self.stuck_since.get(&it.claim.meta.uid).copied().unwrap_or(now.mono);
        self.stuck_since = stuck.iter().map(|it| (it.claim.meta.uid.clone(), since(it))).collect();
        let has_lasted = |it: &Waiter<'_>| self.stuck_since[&it.claim.meta.uid] + DEADLOCK_PATIENCE <= now.mono;
        let superseded = scene.waiters.iter().filter_map(|waiter| Some((waiter, scene.superseded(waiter, now)?)));
        let verdict =
            |(it, why): (&Waiter<'_>, Why)| Verdict { lock: it.lock.clone(), uid: it.claim.meta.uid.clone(), why };
        superseded.chain(scene.deadlocks(&stuck, has_lasted)).map(verdict).collect()
    }

    /// When time alone could bring a verdict.
    pub fn next_wake(&self, now: Now) -> Option<Duration> {
        self.stuck_since.values().map(|since| *since + DEADLOCK_PATIENCE).filter(|at| *at > now.mono).min()
    }
}

impl<'a> Scene<'a> {
    fn of(locks: impl Iterator<Item = (&'a LockId, &'a Arbiter)> + Clone) -> Self {
        let claims: Vec<_> =
            locks.clone().flat_map(|(id, it)| it.standoff().enclosed_waiters().map(move |claim| (id, claim))).collect();
        let named = claims.iter().flat_map(|(_, claim)| claim.spec.enclosing.iter().chain(&claim.spec.follows));
        let by_name = named.map(|name| (name.as_str(), Vec::new())).collect();
        let mut scene = Self { waiters: Vec::new(), holds: Vec::new(), by_name };
        for (lock, arbiter) in locks.take_while(|_| !claims.is_empty()) {
            for entry in arbiter.standoff().lasting_holds() {
                if let Some(places) = scene.by_name.get_mut(entry.claim.as_str()) {
                    places.push(scene.holds.len());
                    scene.holds.push(Hold { lock, arbiter, entry });
                }
            }
        }
        let waiter = |(lock, claim): (_, &'a Claim)| Waiter {
            lock,
            claim,
            enclosing: claim.spec.enclosing.iter().filter_map(|it| scene.find(claim, it)).collect(),
        };
        scene.waiters = claims.into_iter().map(waiter).collect();
        scene
    }

    /// A name that a person chose may be another claim's in another namespace.
    fn find(&self, waiter: &Claim, name: &str) -> Option<usize> {
        let places = self.by_name.get(name)?;
        let own = places.iter().find(|place| self.holds[**place].entry.namespace == waiter.meta.namespace);
        own.or(places.first().filter(|_| names::is_hashed(name))).copied()
    }

    /// A hotfix goes on, since the newer run may not pass the freeze.
    fn superseded(&self, Waiter { claim, .. }: &Waiter<'_>, now: Now) -> Option<Why> {
        let name = claim.spec.follows.as_ref().filter(|_| claim.spec.override_freeze.is_none())?;
        let first = &self.holds[self.find(claim, name)?];
        first
            .arbiter
            .standoff()
            .newer_than(&first.entry.uid, now)
            .filter(|_| first.entry.namespace == claim.meta.namespace)
    }

    /// The waiters that nobody but these very waiters could free. Any other hold is taken to end some time.
    fn stuck(&self) -> Vec<&Waiter<'a>> {
        let mut stuck: Vec<_> = self.waiters.iter().filter(|waiter| !waiter.enclosing.is_empty()).collect();
        loop {
            let blockades = self.holds_around(&stuck).into_iter().map(|(lock, places)| {
                let entries: Vec<Entry> = places.iter().map(|place| self.holds[*place].entry.clone()).collect();
                (lock, self.holds[places[0]].arbiter.standoff().blockade(&entries))
            });
            let (blockades, before): (BTreeMap<_, _>, _) = (blockades.collect(), stuck.len());
            stuck.retain(|waiter| blockades.get(waiter.lock).is_some_and(|stops| stops(waiter.claim)));
            if stuck.len() == before {
                return stuck;
            }
        }
    }

    fn holds_around(&self, waiters: &[&Waiter<'a>]) -> BTreeMap<&'a LockId, Vec<usize>> {
        let mut by_lock: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let places: BTreeSet<usize> = waiters.iter().flat_map(|waiter| waiter.enclosing.iter().copied()).collect();
        places.into_iter().for_each(|place| by_lock.entry(self.holds[place].lock).or_default().push(place));
        by_lock
    }

    /// The youngest waiter of each cycle that waits for no other. Ending those may free the rest.
    fn deadlocks<'w>(
        &self,
        stuck: &[&'w Waiter<'a>],
        has_lasted: impl Fn(&Waiter<'a>) -> bool,
    ) -> Vec<(&'w Waiter<'a>, Why)> {
        // A waiter leads to the holds in its way, and a hold to the waiters inside it. Waiters come first.
        let (mut graph, around) = (DiGraph::<(), (), usize>::default(), self.holds_around(stuck));
        for (node, waiter) in stuck.iter().enumerate() {
            let wanted = waiter.claim.spec.item.as_ref();
            let is_in_way = |it: &&usize| wanted.zip(self.holds[**it].entry.item.as_ref()).is_none_or(|(a, b)| a == b);
            graph
                .extend_with_edges(around[waiter.lock].iter().filter(is_in_way).map(|hold| (node, stuck.len() + hold)));
            graph.extend_with_edges(waiter.enclosing.iter().map(|hold| (stuck.len() + hold, node)));
        }
        let waiter_at = |node: &NodeIndex<usize>| stuck.get(node.index()).copied();
        let deadlock = |nodes: Vec<NodeIndex<usize>>| {
            let nodes = BTreeSet::from_iter(nodes);
            let is_closed = nodes.iter().flat_map(|node| graph.neighbors(*node)).all(|next| nodes.contains(&next));
            let waiters = nodes.iter().filter_map(|node| Some((*node, waiter_at(node)?)));
            let (start, youngest) = waiters.max_by_key(|(_, waiter)| Place::of(waiter.claim).arrival())?;
            let is_due = is_closed && nodes.iter().filter_map(waiter_at).all(&has_lasted);
            let (_, cycle) =
                is_due.then(|| astar(&graph, start, |node| graph.contains_edge(node, start), |_| 1, |_| 0))??;
            let steps =
                cycle.chunks(2).map(|step| (stuck[step[0].index()], &self.holds[step[1].index() - stuck.len()]));
            Some((youngest, describe(youngest, steps.collect())))
        };
        kosaraju_scc(&graph).into_iter().filter_map(deadlock).collect()
    }
}

/// Each step is a waiter and the hold in its way, around which the next one waits.
fn describe(youngest: &Waiter<'_>, steps: Vec<(&Waiter<'_>, &Hold<'_>)>) -> Why {
    let named = steps.iter().take(STEPS_NAMED).map(|(waiter, Hold { lock, arbiter, entry })| {
        let name = arbiter.lock().and_then(|it| it.status.lock_name.as_deref()).unwrap_or(&lock.name);
        let elsewhere = Some(&lock.namespace).filter(|it| **it != youngest.claim.meta.namespace);
        format!(
            "{} waits for {}{}, which {} holds",
            text::brief(waiter.claim.holder(), HOLDER_BYTES),
            elsewhere.map(|namespace| format!("{namespace}/")).unwrap_or_default(),
            text::brief(name, HOLDER_BYTES),
            text::brief(&entry.holder, HOLDER_BYTES),
        )
    });
    let more = if steps.len() > STEPS_NAMED { "; and so on" } else { "" };
    let message = format!(
        "Deadlock: {}{more}. This wait is the youngest, so it ends. Take the locks in one order everywhere, or name \
         them all in one dlock run.",
        named.collect::<Vec<_>>().join("; inside that, ")
    );
    Why::new(reason::DEADLOCK, message)
}
