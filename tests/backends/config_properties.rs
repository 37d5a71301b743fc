//! The config file, under seeded random input.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::direct::load;

const URLS: [&str; 6] = [
    "redis://:s3cret@host",
    "rediss://dlock:s3cret@[::1]:6380/2",
    "valkey://:s3cret@10.0.0.1:1",
    "redis+sentinel://:s3cret@one,two:26380/main/1",
    "rediss+cluster://dlock:s3cret@one,two",
    "memcache://one,two:11212",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read(
        name in "[a-zA-Z0-9._-]{1,63}",
        url in select(&URLS[..5]),
        namespaces in vec("[a-z0-9-]{1,63}|\\*", 1..4),
        key_prefix in "[\\PC&&[^\u{a0}“”‘’]]{0,20}",
        lock_prefixes in vec("[\\PC&&[^\u{a0}“”‘’]]{0,20}", 0..4),
    ) {
        let file = json!({"backends": [{"name": name, "url": url, "namespaces": namespaces, "keyPrefix": key_prefix, "lockPrefixes": lock_prefixes}]});
        for text in [file.to_string(), serde_saphyr::to_string(&file).unwrap()] {
            let read = load(&text).unwrap().backends.remove(0);
            prop_assert_eq!((&read.name, &read.namespaces, &read.key_prefix, &read.lock_prefixes), (&name, &namespaces, &key_prefix, &lock_prefixes));
        }
    }

    #[test]
    fn a_slip_of_the_hand_gives_a_line_and_never_a_secret(
        url in select(&URLS[..]),
        slips in vec((any::<prop::sample::Index>(), 0..8_usize, "[-:@/,#*&!|>'\"\\[\\]{} \t\n]{0,2}"), 1..3),
    ) {
        let mut text = format!("backends:\n- url: {url}\n  name: a\n  namespaces: [shop]\n");
        for (place, cut, typed) in slips {
            let start = place.index(text.len());
            text.replace_range(start..text.len().min(start + cut), &typed);
        }
        if let Err(error) = load(&text) {
            let message = error.to_string();
            prop_assert!(message.contains(", line ") && !message.contains("s3cret"), "{text}\n{message}");
        }
    }

    #[test]
    fn any_bytes_are_read_without_a_panic(bytes in vec(any::<u8>(), 0..60)) {
        prop_assert!(load(bytes).map_or(true, |config| config.backends.is_empty()));
    }

    #[test]
    fn no_lock_matches_two_backends(entries in vec((select(&["a", "b", "*"][..]), "[xy]{0,2}"), 2..4)) {
        let backends: Vec<_> = entries.iter().enumerate().map(|(number, (namespace, prefix))| {
            json!({"name": format!("b{number}"), "url": URLS[0], "namespaces": [namespace], "lockPrefixes": [prefix]})
        }).collect();
        let ambiguous = ["a", "b"].iter().any(|namespace| ["xx", "xy", "yx", "yy"].iter().any(|lock| {
            entries.iter().filter(|(allowed, prefix)| ["*", namespace].contains(allowed) && lock.starts_with(prefix)).count() > 1
        }));
        prop_assert_eq!(load(json!({"backends": backends}).to_string()).is_err(), ambiguous);
    }
}
