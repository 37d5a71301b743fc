//! From the journal of a modelled lock to the history.

use std::time::Duration;

use crate::{
    api::{HISTORY_REACH, HistoryPart, Lock, text::stored_bytes},
    rules::history::{Excerpt, PART_BYTES, ShortHolds},
};

use super::{steps::step, world::World};

fn play(world: &mut World, lines: &[&str]) -> Lock {
    for line in lines {
        step(world, line);
        world.settle();
    }
    Lock::clone(world.server.lock().unwrap())
}

/// The lock after one more hold of this length.
fn hold(world: &mut World, holder: &str, length: &str) -> Lock {
    play(world, &[&format!("claim {holder} {{ttl: never}}"), &format!("wait {length}"), &format!("delete {holder}")])
}

fn excerpt(lock: &Lock) -> Excerpt {
    Excerpt::of(lock).unwrap()
}

fn holders(part: &HistoryPart) -> Vec<&str> {
    part.locks[0].holds.iter().map(|hold| &*hold.holder).collect()
}

#[test]
fn every_hold_counts_once_however_often_and_late_its_journal_is_copied() {
    for seed in 0..20 {
        let (mut world, mut rng) = (World::new(), fastrand::Rng::with_seed(seed));
        let (mut part, mut versions, mut listed) = (HistoryPart::default(), Vec::new(), Vec::new());
        for number in 0..120 {
            let length = ["0s", "0s", "2s", "2s", "50s", "400s"][rng.usize(..6)];
            versions.push(excerpt(&hold(&mut world, &format!("h{number}"), length)));
            listed.extend((length != "0s").then(|| format!("h{number}")));
            part.copy(&versions[number]);
            part.copy(&versions[rng.usize(..=number)]);
        }
        assert_eq!(holders(&part), listed[listed.len() - 50..], "seed {seed}");
        let totals = part.locks[0].totals();
        assert_eq!((totals.holds, totals.held_ms), (120, world.time.as_millis() as u64), "seed {seed}");
    }
}

#[test]
fn a_journal_that_waits_to_be_copied_keeps_the_holds_that_later_versions_drop() {
    let (mut world, mut part) = (World::new(), HistoryPart::default());
    let mut waiting = excerpt(&hold(&mut world, "a", "2s"));
    for holder in ["b", "c"] {
        assert_eq!(waiting.follow(excerpt(&hold(&mut world, holder, "2m"))), None);
    }
    part.copy(&waiting);
    assert_eq!(holders(&part), ["a", "b", "c"]);
    assert!(waiting.follow(excerpt(&hold(&mut world, "d", "6m"))).is_some());
}

#[test]
fn a_hold_is_kept_for_seven_days_and_a_freeze_for_as_long_as_it_lasts() {
    let (mut world, mut part) = (World::new(), HistoryPart::default());
    hold(&mut world, "short", "0s");
    hold(&mut world, "long", "2s");
    let lock = play(&mut world, &["freeze"]);
    part.copy(&excerpt(&lock));
    let end = world.now().wall + HISTORY_REACH;
    part.tidy(end);
    assert_eq!(part.locks[0].totals().holds, 2);
    part.tidy(end + Duration::from_secs(1));
    assert_eq!((part.locks[0].totals().holds, part.locks[0].freezes.len()), (0, 1));

    part.copy(&Excerpt::of_deleted(&lock, end));
    part.tidy(end + HISTORY_REACH + Duration::from_secs(1));
    assert_eq!(part, HistoryPart::default());
}

#[test]
fn names_that_are_used_once_never_push_out_a_lock_that_is_used_again() {
    let (mut world, mut part) = (World::new(), HistoryPart::default());
    (0..50).for_each(|number| part.copy(&excerpt(&hold(&mut world, &format!("h{number}"), "2s"))));
    let regular = part.locks[0].clone();
    let mut one_shot = play(&mut World::new(), &["claim once {note: <&>}", "abandon once"]);
    for number in 0..1000 {
        one_shot.meta.name = format!("order-{number}");
        one_shot.status.journal.as_mut().unwrap().changed_at = world.now().wall + Duration::from_secs(number);
        part.copy(&excerpt(&one_shot));
        if number % 100 == 99 {
            part.tidy(world.now().wall);
            assert!(stored_bytes(&serde_json::to_string(&part.locks).unwrap()) <= PART_BYTES + "[".len());
        }
    }
    assert_eq!(part.locks[0], regular);
    assert_eq!(part.locks.last().unwrap().name, "order-999");
    assert!(part.locks.len() > 100 && part.dropped_until.is_some());
}

#[test]
fn fifty_holds_and_ten_freezes_with_the_longest_texts_fit() {
    let (mut world, mut part, long) = (World::new(), HistoryPart::default(), "x".repeat(1024));
    let (name, item) = (&long[..253], &long[..128]);
    let pool = format!("items: [{{name: {item}}}]");
    for number in 0..50 {
        play(&mut world, &[&format!("lock {{{pool}}}"), &format!("claim h{number} {{holder: {name}, note: {long}}}")]);
        world.server.change_claim(&format!("h{number}"), |claim| {
            (claim.spec.revoke, claim.revoked_by) = (Some(long.clone()), Some(name.into()));
        });
        world.server.delete_claim(&format!("h{number}"));
        let frozen = format!("lock {{{pool}, frozen: {{reason: {long}, by: {name}, until: '2030-01-01T00:00:00Z'}}}}");
        part.copy(&excerpt(&play(&mut world, &[&frozen, "wait 1s"])));
    }
    part.tidy(world.now().wall);
    assert_eq!((part.locks[0].holds.len(), part.locks[0].freezes.len(), part.dropped_until), (50, 10, None));
    assert!(part.locks[0].holds.iter().all(|hold| hold.by.is_some() && hold.note.is_some() && hold.item.is_some()));
}

#[test]
fn holds_that_no_lock_listed_count_once_beside_the_journals() {
    let (mut world, mut part) = (World::new(), HistoryPart::default());
    let mut short_hold = |name: &str| {
        for line in [format!("client {name}"), "wait 300ms".to_owned()] {
            step(&mut world, &line);
            world.settle();
        }
        let holds = ShortHolds::of(&world.claim(name).unwrap(), world.now().wall).unwrap();
        step(&mut world, &format!("delete {name}"));
        world.settle();
        holds
    };
    let mut both = short_hold("alice");
    both.add(short_hold("bob"));
    part.count(&both);
    part.copy(&excerpt(&hold(&mut world, "carol", "2s")));
    part.count(&both);

    let unlisted = part.locks[0].unlisted();
    assert_eq!((unlisted.holds, unlisted.held_ms, holders(&part)), (2, 600, vec!["carol"]));
}
