use std::collections::BTreeMap;

use dlock::api::{DoneKey, DoneKeysPart, GroupRecord, Highest, Recall, done_keys_part_name, group_part_name};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{from_value, json};

fn at(seconds: i64) -> Timestamp {
    "2027-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

fn is_done(part: &DoneKeysPart, lock: &str, key: &str, now: Timestamp) -> bool {
    matches!(part.recall(lock, key, now), Recall::Done(_))
}

#[test]
fn a_key_is_stored_where_and_as_it_always_was() {
    assert_eq!(done_keys_part_name("schema", "v7"), "part-3253");
    let stored = json!({"keys": "3wrW5DiAptbTQWXvJLCdqWs27ID/////Skms"});
    let mut part = DoneKeysPart::default();
    part.remember("schema", &DoneKey::new("v7", "alice", at(0), "uid-1"), at(0));
    assert_eq!(json!(part)["keys"], stored["keys"]);

    let Recall::Done(done) = from_value::<DoneKeysPart>(stored).unwrap().recall("schema", "v7", at(1 << 30)) else {
        panic!("it is forgotten");
    };
    assert_eq!((done.at, done.until, &*done.holder), (at(0), None, DoneKey::UNKNOWN_HOLDER));
}

#[test]
fn a_groups_number_is_stored_where_and_as_it_always_was_and_a_full_part_refuses_new_groups() {
    assert_eq!(group_part_name("prod", "shop", "web"), "part-1329");
    let record = |group: &str, sequence: u64| json!({"lock": "prod", "namespace": "shop", "group": group, "sequence": sequence, "holder": "ci", "at": at(0)});
    let mut part: DoneKeysPart = from_value(json!({"keys": "", "groups": [record("web", 8)]})).unwrap();
    let number = |group: &str, sequence| from_value::<GroupRecord>(record(group, sequence)).unwrap();
    (0..100).for_each(|other| part.raise(&number(&other.to_string(), 1)));
    part.raise(&number("web", 7));
    assert_eq!(part.compare(&number("web", 7)), Highest::Other(number("web", 8).into()));
    assert_eq!(["16", "17"].map(|group| part.compare(&number(group, 1))), [Highest::Own, Highest::NoRoom]);
}

#[test]
fn a_full_part_refuses_new_keys_and_drops_none() {
    let (mut part, mut keys) = (DoneKeysPart::default(), Vec::new());
    let mut warned_at = None;
    while part.recall("db", "new", at(0)) == Recall::NotDone {
        keys.push(keys.len().to_string());
        part.remember("db", &DoneKey::new(keys.last().unwrap(), "x".repeat(256), at(0), "uid"), at(0));
        warned_at = warned_at.or(part.is_nearly_full(at(0)).then_some(keys.len()));
    }
    assert_eq!((part.recall("db", "new", at(0)), warned_at, keys.len()), (Recall::NoRoom, Some(235), 350));

    keys.push("was already running".to_owned());
    part.remember("db", &DoneKey::new("was already running", "bob", at(0), "uid"), at(0));
    assert!(keys.iter().all(|key| is_done(&part, "db", key, at(1 << 30))));
    assert!(json!(part).to_string().len() < (64 << 20) / 4_096);
}

#[test]
fn a_copy_that_arrives_late_does_not_bring_a_forgotten_key_back() {
    let (mut part, done) = (DoneKeysPart::default(), DoneKey::new("v7", "alice", at(0), "uid-1"));
    part.retract("db", &done, at(1));
    part.remember("db", &done, at(2));
    assert!(!is_done(&part, "db", "v7", at(3)));
    part.remember("db", &DoneKey::new("v7", "bob", at(4), "uid-2"), at(4));
    part.retract("db", &done, at(5));
    assert!(is_done(&part, "db", "v7", at(6)));
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_key_is_done_until_it_lapses_or_is_forgotten(
        steps in prop::collection::vec((0..4u8, 0..2usize, 0..6u8, 1..3_000i64), 1..60),
    ) {
        let (mut part, mut ends, mut now) = (DoneKeysPart::default(), BTreeMap::new(), 0);
        for (number, (action, lock, key, seconds)) in steps.into_iter().enumerate() {
            let (lock, key) = (["db", "db-2"][lock], key.to_string());
            now += seconds / 10;
            ends.retain(|_, end| now < *end);
            match action {
                0 | 1 if !ends.contains_key(&(lock, key.clone())) => {
                    let mut done = DoneKey::new(&key, "alice", at(now), number.to_string());
                    done.until = (action == 1).then(|| at(now + seconds));
                    part.remember(lock, &done, at(now));
                    ends.insert((lock, key), if action == 1 { now + seconds } else { i64::MAX });
                }
                2 => prop_assert_eq!(part.forget(lock, &key, at(now)).is_some(), ends.remove(&(lock, key)).is_some()),
                3 => {
                    let count = ends.extract_if(.., |(of, _), _| *of == lock).count();
                    prop_assert_eq!(part.forget_all(lock, None, at(now)), count);
                }
                _ => {}
            }
            part = from_value(json!(part)).unwrap();
            prop_assert_eq!(part.len(at(now)), ends.len());
            prop_assert!(ends.keys().all(|(lock, key)| is_done(&part, lock, key, at(now))));
        }
    }
}
