//! Deals out faults. Each victim has its own seeded sequence, so faults overlap in every way.

use std::{fmt::Debug, time::Duration};

use fastrand::Rng;
use tokio::time::{Instant, sleep_until};

use super::{
    history::{Event, Journal},
    tally,
};

pub trait Victim {
    type Fault: Copy + Debug + 'static;
    /// Dealt like a deck of cards: all come up before one is repeated.
    const FAULTS: &'static [Self::Fault];

    fn name(&self) -> &str;

    /// Causes the fault, and returns when it has been undone.
    async fn suffer(&mut self, fault: Self::Fault, rng: &mut Rng);
}

/// How long a fault lasts: from a blink to more than every TTL, the leader's Lease and a request's time-out.
pub fn outage(rng: &mut Rng) -> Duration {
    Duration::from_millis(if rng.bool() { rng.u64(50..2_000) } else { rng.u64(2_000..12_000) })
}

pub struct Nemesis<V: Victim> {
    pub victim: V,
    pub rng: Rng,
    deck: Vec<V::Fault>,
}

impl<V: Victim> Nemesis<V> {
    pub fn of(victim: V, seeds: &mut Rng) -> Self {
        Self { victim, rng: seeds.fork(), deck: Vec::new() }
    }

    /// The figure of each of its faults.
    pub fn figures(&self) -> Vec<String> {
        V::FAULTS.iter().map(|fault| tally::fault_of(self.victim.name(), &format!("{fault:?}"))).collect()
    }

    /// Causes faults until `end`, with `rest` between them on average, and leaves the victim whole.
    pub async fn storm(&mut self, end: Instant, rest: Duration, journal: &Journal) {
        loop {
            let next = Instant::now() + rest.mul_f64(2.0 * self.rng.f64());
            sleep_until(next.min(end)).await;
            if next >= end {
                return;
            }
            if self.deck.is_empty() {
                self.deck = V::FAULTS.to_vec();
                self.rng.shuffle(&mut self.deck);
            }
            let fault = self.deck.pop().unwrap();
            journal.record(Event::Fault { target: self.victim.name().to_owned(), fault: format!("{fault:?}") });
            self.victim.suffer(fault, &mut self.rng).await;
        }
    }
}
