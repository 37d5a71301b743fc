use std::time::Duration;

use dlock::api::{BadDuration, Span, Ttl};
use proptest::prelude::*;

#[test]
fn every_form_that_the_api_server_admits_is_read() {
    for vector in super::vectors("readDurations") {
        let span: Span = vector["text"].as_str().unwrap().parse().unwrap();
        assert!(vector["nanos"] == span.get().as_nanos() as u64 && vector["text"] == span.to_string(), "{vector}");
    }
    for text in super::vectors("unreadableDurations") {
        assert!(text.as_str().unwrap().parse::<Span>().is_err(), "{text}");
    }
}

#[test]
fn every_client_writes_a_duration_alike() {
    let write = |nanos| Span::try_from(Duration::from_nanos(nanos)).map(|span| span.to_string());
    for vector in super::vectors("writtenDurations") {
        assert_eq!(write(vector["nanos"].as_u64().unwrap()).unwrap(), vector["text"]);
    }
    // A Duration cannot be negative.
    for nanos in super::vectors("unwritableDurations").iter().filter_map(|nanos| nanos.as_u64()) {
        assert!(write(nanos).is_err(), "{nanos}");
    }
}

#[test]
fn a_likely_mistake_is_told_what_to_write() {
    for text in ["1d", "30", "30 s", "", "s", "-5s", "5S", "never", "1,5s"] {
        let error = text.parse::<Span>().unwrap_err();
        assert!(matches!(error, BadDuration::Syntax(_)) && error.to_string().contains("such as 30s"), "{text}");
    }
    assert!(matches!("720h1ms".parse::<Span>(), Err(BadDuration::TooLong(_))));
    assert!(matches!("999ms".parse::<Ttl>(), Err(BadDuration::TooShort(_))));
    assert_eq!("never".parse::<Ttl>().unwrap().get(), None);
}

#[test]
fn a_huge_number_is_an_error() {
    for text in [
        "99999999999999999999999999h",
        &"9".repeat(400),
        &format!("{}h", "9".repeat(400)),
        &"9999999999999999h".repeat(9),
    ] {
        assert!(text.parse::<Span>().is_err(), "{text}");
    }
    assert!(Span::try_from(Duration::MAX).is_err());
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn what_is_read_is_stored_as_typed(text in "\\PC{0,8}|[-+]?([0-9.]{0,22}(ns|us|ms|s|m|h|d)?){1,3}") {
        if let Ok(span) = text.parse::<Span>() {
            prop_assert!(span.get() <= Duration::from_secs(720 * 3600));
            prop_assert_eq!(serde_json::to_value(span).unwrap(), text);
        }
    }

    #[test]
    fn units_add_up(hours in 0..700u64, minutes in 0..600u64, millis in 0..100_000u64) {
        let span: Span = format!("{minutes}m{hours}h{millis}ms").parse().unwrap();
        prop_assert_eq!(span.get(), Duration::from_millis((hours * 60 + minutes) * 60_000 + millis));
    }

    #[test]
    fn a_programs_duration_is_rounded_up_to_a_millisecond(nanos in 0..=2_592_000_000_000_000u64) {
        let span = Span::try_from(Duration::from_nanos(nanos)).unwrap();
        prop_assert_eq!(span.get(), Duration::from_millis(nanos.div_ceil(1_000_000)));
    }
}
