//! The figures of a run.

use std::collections::BTreeMap;

use super::history::{Event, History, SECOND};

pub fn print(history: &History) {
    let mut counts = BTreeMap::<String, usize>::new();
    let mut count = |what: String| *counts.entry(what).or_default() += 1;
    for request in history.requests.values() {
        let (want, how) =
            (&request.want, request.end.as_ref().map_or("killed", |(_, how)| how.split(':').next().unwrap()));
        count(format!("{}: {how}", if request.grant.is_some() { "holds ended" } else { "not granted" }));
        if request.grant.is_some() {
            count(format!("grants on: {}", want.lock.split(':').next().unwrap()));
            let kinds = [("Shared", want.shared), ("re-entry", want.reenters.is_some())];
            kinds.iter().filter(|(_, is)| *is).for_each(|(kind, _)| count(format!("grants that were: {kind}")));
        }
    }
    let mut longest_calm = 0;
    for (at, event) in &history.others {
        match event {
            Event::Fault { target, fault } => {
                count("faults".to_owned());
                count(format!(
                    "faults of {}: {fault}",
                    target.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-')
                ));
            }
            Event::Stranger { .. } => count("holds of strangers".to_owned()),
            Event::Calm { since } => longest_calm = longest_calm.max(at - since),
            _ => {}
        }
    }
    let asked = || history.requests.values().map(|request| request.asked);
    let seconds = (asked().max().unwrap_or(0) - asked().min().unwrap_or(0)) / SECOND;
    println!("{} grants of {} requests in {seconds} s", history.grants(), history.requests.len());
    println!("the slowest recovery after the faults stopped took {} s", longest_calm.div_ceil(SECOND));
    counts.iter().for_each(|(what, count)| println!("{count:>7}  {what}"));
}
