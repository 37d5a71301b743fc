//! A busy mutex names its next holder in advance, so that a release needs only the write of Held.
//!
//! The name is good for one version of that claim. While the claim may still have that version, any operator may be
//! making it Held, so the lock's holders do not change. To change them otherwise, an operator first writes to the claim.

use jiff::SignedDuration;

use super::{record::GrantsAhead, rivals::Rivals};
use crate::{
    api::{DistributedLockStatus, Entry, Lock, Mode, Recovery, Successor, reason},
    rules::{
        Now,
        arbiter::{
            decide::{Plan, View, admission::is_candidate, claim::timers::ClaimTimers, tokens},
            known::{Fate, Knowledge, KnownClaim},
        },
    },
};

/// Only a hold this young gets a successor. After a long one, a few milliseconds are not worth a write.
const YOUNG: SignedDuration = SignedDuration::from_secs(1);

pub fn name(ahead: &GrantsAhead, view @ View { known, lock, .. }: View<'_>, plan: &mut Plan) {
    let Some(named) = lock.status.successor.as_deref().filter(|named| stands(known, named)) else {
        plan.status.successor = choose(ahead, view, &plan.status).map(Box::new);
        if plan.status.successor.is_some() {
            plan.status.token_offset = known.token_offset();
            // A successor whose claim has changed is harmless, so only dropping its name can wait.
            plan.is_urgent = plan.status.successor != lock.status.successor;
        }
        return;
    };
    // Whoever follows a successor that came and went unseen must be able to tell its token from the lock.
    let token = lock.meta.version.saturating_add(lock.status.token_offset);
    let is_in_force =
        tokens::by_version(known, lock) == token && lock.status.observed_generation == Some(lock.meta.generation);
    let is_next = known.claims.get(&named.uid).is_none_or(|_| next_in_line(known, &lock.status) == Some(&named.uid));
    if is_in_force && is_next && has_same_holds(&lock.status, &plan.status) {
        return;
    }
    match successors_entry(known, lock, named, &plan.status).filter(|_| is_in_force) {
        Some(entry) => plan.unlisted_grant = Some(entry.clone()),
        None => _ = plan.to_answer.insert(named.uid.clone()),
    }
    (plan.status, plan.undecided) = (lock.status.clone(), true);
}

/// Whether the successor may have held and gone unseen. Its token may then be that of this version of the lock, so
/// the next grant needs another.
pub fn may_have_used_token(View { known, lock, .. }: View<'_>, planned: &[Entry]) -> bool {
    lock.status.successor.as_deref().is_some_and(|named| {
        known.claims.fate(&named.uid).is_some() && planned.iter().all(|entry| entry.uid != named.uid)
    })
}

/// Whether the successor has left the queue, and may have done so by a grant.
pub fn may_have_held(known: &Knowledge, lock: &Lock) -> bool {
    lock.status.successor.as_deref().is_some_and(|named| match known.claims.fate(&named.uid) {
        Some(fate) => fate != Fate::NeverHeld,
        None => known.claims.get(&named.uid).is_some_and(|it| !it.claim().is_queued()),
    })
}

/// Whether the claim may still have the version that was named.
fn stands(known: &Knowledge, named: &Successor) -> bool {
    match known.claims.get(&named.uid) {
        Some(successor) => successor.claim().meta.version <= named.version,
        None => known.claims.is_unknown(&named.uid),
    }
}

/// The entry that the plan gives the successor, if a plain release leads to it and to nothing else.
fn successors_entry<'a>(
    known: &Knowledge,
    lock: &Lock,
    named: &Successor,
    planned: &'a DistributedLockStatus,
) -> Option<&'a Entry> {
    let is_released = lock.status.holders.iter().all(|entry| known.claims.fate(&entry.uid) == Some(Fate::Deleted));
    let is_as_named = known.claims.get(&named.uid).is_some_and(|it| it.claim().meta.version == named.version);
    let [only] = &planned.holders[..] else { return None };
    (is_released && is_as_named && only.uid == named.uid).then_some(only)
}

fn has_same_holds(old: &DistributedLockStatus, new: &DistributedLockStatus) -> bool {
    fn hold(entry: &Entry) -> impl PartialEq {
        (&entry.uid, &entry.revoked, &entry.ended)
    }
    old.holders.iter().map(hold).eq(new.holders.iter().map(hold))
}

fn next_in_line<'a>(known: &'a Knowledge, status: &DistributedLockStatus) -> Option<&'a String> {
    known.claims.in_line().find(|it| status.entry(it.uid()).is_none()).map(|it| &it.claim().meta.uid)
}

fn choose(
    ahead: &GrantsAhead,
    View { known, lock, now, .. }: View<'_>,
    planned: &DistributedLockStatus,
) -> Option<Successor> {
    let [holder] = &planned.holders[..] else { return None };
    let may_name = is_plain_mutex(lock)
        && is_plain_hold(known, holder)
        && now.wall.duration_since(holder.acquired_at) < YOUNG
        // Once for each hold, or two operators that see different queues would overwrite each other without end.
        && ahead.had_successor_at != planned.token
        // Then the successor's token follows from the lock's next version.
        && planned.token <= Some(tokens::by_version(known, lock));
    let next = known.claims.get(next_in_line(known, planned).filter(|_| may_name)?)?;
    let has_no_rival =
        Rivals::default().of(ahead, next, |uid| uid == holder.uid, false).iter().all(|uid| *uid == holder.uid);
    let meta = &next.claim().meta;
    (is_ready(known, next, now) && has_no_rival).then(|| Successor {
        claim: meta.name.clone(),
        uid: meta.uid.clone(),
        version: meta.version,
    })
}

fn is_plain_mutex(lock: &Lock) -> bool {
    let spec = &lock.spec;
    spec.permits == 1
        && spec.recovery == Recovery::Automatic
        && spec.recovery_delay.get().is_zero()
        && spec.backend.is_none()
        && spec.items.is_none()
        && spec.all_freezes().next().is_none()
        && lock.unknown_field.is_none()
        && lock.is_protected()
        && !lock.meta.deleting
}

/// Whether deleting its claim ends it, and leaves nothing to record.
fn is_plain_hold(known: &Knowledge, entry: &Entry) -> bool {
    let is_plain = known.claims.get(&entry.uid).is_some_and(|holder| holder.claim().is_plain());
    is_plain && entry.ended.is_none() && entry.revoked.is_none()
}

/// Whether the waiter could be granted, and no write to it is due, which would cancel the naming.
fn is_ready(known: &Knowledge, waiter: &KnownClaim, now: Now) -> bool {
    let (claim, short_wait) = (waiter.claim(), ClaimTimers::of(known, waiter).short_wait);
    claim.is_plain()
        && claim.spec.mode == Mode::Exclusive
        && is_candidate(known, claim)
        && !waiter.needs_live_read
        && !waiter.is_failing
        && (claim.status.reason() == reason::QUEUED || short_wait.is_some_and(|end| now.mono < end))
}
