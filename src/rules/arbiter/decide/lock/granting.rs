//! Who gets the free permits: the head of the queue, as far as it fits, and every re-entry.

use std::{collections::BTreeSet, iter};

use super::{journal, key_record, reentry, room::Room};
use crate::{
    api::{Entry, reason},
    rules::{
        Now, Why,
        arbiter::{
            decide::{
                Plan, Question, View,
                admission::{is_candidate, never_fits},
                freeze,
                lifeline::{self, Pulse},
                newest,
                once::{self, Doubt},
                pool::FreeItems,
                sequence, terms, tokens,
                usage::Usage,
            },
            known::{Knowledge, KnownClaim},
        },
    },
};

/// On a lock that has all the holders it can, one plan refuses this many waiters. Later plans refuse the rest.
const REFUSALS_PLANNED: usize = 64;

pub fn grant(view @ View { known, lock, now, .. }: View<'_>, plan: &mut Plan) {
    // A field that this operator does not know may forbid any grant.
    let mut grants = if lock.unknown_field.is_none() { choose(view, plan) } else { Vec::new() };
    if plan.status.lock_name.is_none() {
        let creator = known.claims.first_candidate().filter(|it| known.lock.was_created_for(it.uid()));
        let namers = grants.iter().filter_map(|entry| known.claims.get(&entry.uid)).chain(creator);
        let mut texts = lock.given_name.iter().chain(namers.map(|it| &it.claim().spec.lock));
        plan.status.lock_name = texts.find(|text| **text != lock.meta.name).cloned();
    }
    let has_key = key_record::update(known, lock, plan, grants.first(), now);
    let awaits_offset = has_key && tokens::awaits_offset(known, lock) && grants.iter().any(|it| it.reenters.is_none());
    match tokens::failure(known) {
        Some(why) if awaits_offset => plan.obstacle = Some(why),
        _ if awaits_offset => (plan.awaits_read, plan.undecided) = (true, true),
        _ => {}
    }
    if !has_key || awaits_offset {
        let held_back = grants.extract_if(.., |entry| entry.reenters.is_none()).map(|entry| entry.uid);
        plan.granting.extend(held_back.filter(|_| plan.undecided));
    }
    plan.granting.extend(grants.iter().map(|entry| entry.uid.clone()));
    if lock.is_protected() && !lock.meta.deleting {
        plan.status.token = grants.iter().map(|entry| entry.token).chain(plan.status.token).max();
        if plan.status.token != lock.status.token {
            plan.status.token_offset = known.token_offset();
        }
        plan.status.holders.append(&mut grants);
    }
}

/// The entries to add, in order.
fn choose(view @ View { known, lock, ahead, now }: View<'_>, plan: &mut Plan) -> Vec<Entry> {
    let Plan { status, refused, undecided, to_answer, to_recall, to_compare, granting, awaits_read, obstacle, .. } =
        plan;
    let entries = &status.holders;
    let (mut grants, mut room) = (reentry::replacements(known, lock, entries), Room::of(known, lock, status));
    grants.retain(|entry| room.take(entry).is_ok());
    let placed: BTreeSet<String> = entries.iter().chain(&grants).map(|entry| entry.uid.clone()).collect();
    let token = tokens::next(known, lock, status.token);
    let (mut usage, mut pool) = (Usage::of(entries), FreeItems::of(lock, entries));
    let is_frozen = freeze::is_frozen(lock, now);
    let needs_newer_version = ahead.may_have_used_token(view, entries);
    let mut rivals = ahead.rivals(&placed);
    // Those in line have passed the checks of admission. No grant rests on that alone.
    let is_due = |waiter: &&KnownClaim| {
        let claim = waiter.claim();
        !placed.contains(waiter.uid())
            && !waiter.needs_live_read
            && is_candidate(known, claim)
            && lifeline::is_recorded(claim, status)
            && (claim.spec.reenters.is_some() || never_fits(claim, lock).is_none())
    };
    // Re-entries head the line, and no freeze stops them.
    let is_reentry = |waiter: &&KnownClaim| waiter.claim().spec.reenters.is_some();
    let line = known.claims.in_line().take_while(|waiter| !is_frozen || is_reentry(waiter)).filter(is_due);
    let others: Vec<_> = match is_frozen {
        true => freeze::overriding(known, lock).filter(|waiter| !is_reentry(waiter)).filter(is_due).collect(),
        false => pool
            .iter()
            .flat_map(FreeItems::names)
            .filter_map(|item| known.claims.wanting_item(item).find(is_due))
            .collect(),
    };

    for waiter in in_order(line, others) {
        let (claim, uid) = (waiter.claim(), waiter.uid());
        let has_room = pool.as_ref().map_or_else(|| usage.fits(claim, lock), |pool| !pool.is_empty());
        let has_its_turn = claim.spec.reenters.is_some() || has_room;
        // The line waits for an answer, and its failure is the lock's obstacle.
        let mut await_answer = |failure: Option<Why>, is_read: bool| {
            (*awaits_read, *undecided) =
                (*awaits_read || (is_read && failure.is_none()), *undecided || failure.is_none());
            granting.extend(failure.is_none().then(|| uid.to_owned()));
            *obstacle = failure.or(obstacle.take());
        };
        if has_its_turn && let Some(doubt) = once::doubt(known, lock, status, waiter) {
            match doubt {
                Doubt::Unstored => await_answer(once::write_failure(known), false),
                Doubt::Unread(failure) => {
                    to_recall.extend(claim.spec.once.clone().filter(|_| waiter.recalled.is_some()));
                    await_answer(failure, true);
                }
            }
            if claim.spec.reenters.is_some() { continue } else { break }
        }
        let question = sequence::question(lock, waiter);
        let mut ask = |question| {
            *to_compare = Some((uid.to_owned(), question));
            await_answer(sequence::failure(waiter), true);
        };
        let entry = match &claim.spec.reenters {
            Some(parent) => reentry::reenter(known, claim, parent, lock, entries),
            None if !has_its_turn => break,
            // A waiter that may be dead is not granted, and keeps its place until that is known.
            None if may_be_dead(known, waiter, now) || needs_newer_version => {
                *undecided = true;
                break;
            }
            None if let Some(question) =
                question.filter(|it| *it == Question::Read || sequence::failure(waiter).is_some()) =>
            {
                ask(question);
                break;
            }
            // The line stands still for the one write that settles which of a group is left.
            None if let Some(rival) = unsettled_in_group(known, waiter, now) => {
                let has_entry = placed.contains(rival.uid());
                let why = newest::superseded(known, rival, now).filter(|_| !has_entry);
                refused.extend(why.map(|why| (rival.uid().to_owned(), why)));
                // One that has its entry may wait for a backend that is down, and no time-out must wait with it.
                *undecided |= !(rival.is_failing || (has_entry && lock.spec.backend.is_some()));
                break;
            }
            None => {
                let in_the_way = rivals(waiter, !(entries.is_empty() && grants.is_empty()));
                if !in_the_way.is_empty() {
                    to_answer.extend(in_the_way);
                    *undecided = true;
                    break;
                }
                let item = pool.as_mut().map(|pool| pool.take(claim.spec.item.as_deref(), &known.claims));
                if item == Some(None) {
                    continue;
                }
                // Only now, so that a number is not raised for a claim that cannot be granted.
                if let Some(question) = question {
                    ask(question);
                    break;
                }
                let passing = lock.overrides.get(uid).filter(|_| is_frozen);
                let entry = Entry {
                    freeze_override: passing
                        .map(|it| Box::new(journal::short_revocation(it.by.as_deref(), &it.reason))),
                    item: item.flatten().map(str::to_owned),
                    waited_ms: journal::waited_ms(waiter, now),
                    note: journal::short_note(claim),
                    ..terms::new_entry(claim, lock, token, usage.lowest_free_slot(), now.wall)
                };
                Ok(lifeline::bind(known, claim, entry))
            }
        };
        let place = entries.len() + grants.len();
        match entry.and_then(|entry| room.admit(journal::as_brief_as_needed(entry, place), place)) {
            Ok(entry) => {
                if entry.reenters.is_none() {
                    usage.add(&entry);
                }
                grants.push(entry);
            }
            Err(why) => {
                let is_full = why.reason == reason::QUEUE_FULL;
                refused.insert(uid.to_owned(), why);
                if is_full && refused.len() >= REFUSALS_PLANNED {
                    break;
                }
            }
        }
    }
    grants
}

/// The line, with a few more waiters at their places in it.
fn in_order<'a>(
    line: impl Iterator<Item = &'a KnownClaim>,
    mut more: Vec<&'a KnownClaim>,
) -> impl Iterator<Item = &'a KnownClaim> {
    more.sort_by(|a, b| b.place().cmp(a.place()));
    let mut line = line.peekable();
    iter::from_fn(move || {
        more.pop_if(|extra| line.peek().is_none_or(|next| extra.place() < next.place())).or_else(|| line.next())
    })
}

/// The claim that must leave the queue before this one's turn is clear: itself if it is superseded, or an older one.
fn unsettled_in_group<'a>(known: &'a Knowledge, waiter: &'a KnownClaim, now: Now) -> Option<&'a KnownClaim> {
    newest::superseded(known, waiter, now).map(|_| waiter).or_else(|| newest::older_waiter(known, waiter))
}

fn may_be_dead(known: &Knowledge, waiter: &KnownClaim, now: Now) -> bool {
    now.has_reached(terms::waiter_deadline(waiter, known.stored_lock()))
        || lifeline::pulse(known, waiter.claim()) == Pulse::Unknown
}
