//! Judges the groups and the freezes, by replaying what etcd stored. It uses nothing of dlock.

use std::collections::{BTreeMap, BTreeSet};

use super::history::{Event, History, Write};

#[derive(Default)]
pub struct Verdict {
    /// Claims that became Held after a newer one of their group.
    pub overtaken: Vec<String>,
    /// Claims that became Held on a lock whose freeze was confirmed.
    pub granted_while_frozen: Vec<String>,
    pub freezes: usize,
}

pub fn judge(history: &History) -> Verdict {
    let mut verdict = Verdict::default();
    let (mut arrivals, mut told, mut frozen) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    let mut newest_held = BTreeMap::new();
    for (_, event) in &history.others {
        match event {
            Event::Stored { write: Write::Lock(lock), .. } if lock.is_surely_frozen => {
                verdict.freezes += usize::from(frozen.insert(&lock.name));
            }
            Event::Stored { write: Write::Lock(lock), .. } => _ = frozen.remove(&lock.name),
            Event::Stored { revision, write: Write::Claim(claim) } => {
                let arrival = *arrivals.entry(&claim.uid).or_insert((claim.created, *revision));
                if claim.phase != "Held" || claim.reenters || !told.insert(&claim.uid) {
                    continue;
                }
                if frozen.contains(&claim.lock) {
                    verdict.granted_while_frozen.push(format!("{claim:?} at revision {revision}"));
                }
                // An API server stamps a claim before it stores it, so an older one is older by both.
                let last = claim.group.as_ref().and_then(|group| newest_held.insert((&claim.lock, group), arrival));
                if last.is_some_and(|last| last > arrival && last.1 > arrival.1) {
                    verdict.overtaken.push(format!("{claim:?} at revision {revision}"));
                }
            }
            _ => {}
        }
    }
    verdict
}
