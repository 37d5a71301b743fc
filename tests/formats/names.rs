use dlock::api::{
    names::{BadLockName, check_lock_name, claim_name, is_claim_name_for, is_object_name, lock_object_name},
    text::{brief, printable},
};
use proptest::prelude::*;

#[test]
fn the_mapping_never_changes() {
    for vector in super::vectors("names") {
        let text = vector["text"].as_str().unwrap();
        assert_eq!(
            (check_lock_name(text), lock_object_name(text).as_str()),
            (Ok(()), vector["object"].as_str().unwrap())
        );
    }
    for text in super::vectors("badNames") {
        assert!(check_lock_name(text.as_str().unwrap()).is_err(), "{text}");
    }
}

#[test]
fn the_limits_are_in_bytes() {
    assert_eq!(check_lock_name(&"é".repeat(256)), Ok(()));
    assert_eq!(check_lock_name(&("é".repeat(256) + "a")), Err(BadLockName::TooLong(513)));
    assert_eq!(check_lock_name(""), Err(BadLockName::Empty));
    assert_eq!(check_lock_name("db\r"), Err(BadLockName::Control('\r')));
    assert_eq!(lock_object_name(&"a".repeat(253)).len(), 253);
    assert_eq!(lock_object_name(&"a".repeat(254)).len(), 63);
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn any_text_maps_to_a_valid_name_that_is_its_alias(text in "\\PC{1,120}|[-a-cA.:/ ]{1,60}") {
        let name = lock_object_name(&text);
        prop_assert!(is_object_name(&name), "{name}");
        prop_assert_eq!(lock_object_name(&name), name);
    }

    #[test]
    fn a_claims_name_tells_its_lock_and_place(lock in "\\PC{1,80}", random in "[0-9a-f]{8}") {
        let name = claim_name(&lock, "here", &random);
        prop_assert!(is_object_name(&name) && name.len() <= 63, "{name}");
        prop_assert!(is_claim_name_for(&name, &lock_object_name(&lock), "here"));
        prop_assert!(!is_claim_name_for(&name, &lock, "there") && !is_claim_name_for(&name, &(lock + "2"), "here"));
    }

    #[test]
    fn texts_that_look_alike_are_distinct_locks(a in "[aA:/ -]{1,4}", b in "[aA:/ -]{1,4}", stem in "x{0,60}") {
        prop_assert_eq!(lock_object_name(&format!("{stem}{a}")) == lock_object_name(&format!("{stem}{b}")), a == b);
    }

    #[test]
    fn shown_text_cannot_steer_a_terminal(text in "[\\x00-\\x1f\\x7f-\\x9fa-z\u{202e}é]{0,40}") {
        let steers = printable(&text).contains(|c: char| c.is_control() || c == '\u{202e}');
        prop_assert!(!steers);
    }

    #[test]
    fn brief_text_keeps_its_budget_in_the_api_servers_json(text in "[<&\"\\\\\\x01a売😀]{0,200}", budget in 0..300usize) {
        let json = serde_json::to_string(&brief(&text, budget)).unwrap().replace(['<', '&'], "\\u003c");
        prop_assert!(json.len() <= budget + "\"…\"".len());
    }
}

#[test]
fn the_part_of_the_history_for_a_lock_never_changes() {
    assert_eq!(["db", "prod"].map(dlock::api::history_part_name), ["part-59", "part-39"]);
}
