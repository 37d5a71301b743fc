//! Until when a client may act on its claim.

use std::time::Duration;

use crate::api::{Claim, ClaimPhase};

/// Forgetting a write only shortens the window, and a confirmation lags by a write or two.
const WRITES_KEPT: usize = 4;

/// What one client knows of one claim, and so the time in which it may act.
///
/// Once it has seen Held with no acknowledgement awaited, that is until `status.ttl` after it sent the last write that counts. Times are
/// readings of the client's own clock, from any origin. Answers and sightings may come in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    stage: Stage,
    /// The generation that each write made, and when it was sent, for those that do not count yet.
    uncounted: Vec<(i64, Duration)>,
    /// The highest `status.confirmedGeneration` seen.
    confirmed: Option<i64>,
    start: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Stage {
    #[default]
    NotHeld,
    Held {
        ttl: Option<Duration>,
    },
    Closed,
}

impl Window {
    /// Takes the answer to this client's own create or renewal, which it sent at `sent`.
    pub fn answered(&mut self, sent: Duration, answer: &Claim) {
        if self.stage != Stage::Closed && answer.fault.is_none() && answer.status.phase != Some(ClaimPhase::Revoked) {
            if self.uncounted.len() == WRITES_KEPT {
                self.uncounted.remove(0);
            }
            self.uncounted.push((answer.meta.generation, sent));
        }
        self.saw(answer);
    }

    /// Takes the claim as a watch or a read showed it.
    pub fn saw(&mut self, claim: &Claim) {
        if claim.is_over() || claim.has_ended_uncleanly() || self.stage == Stage::Closed {
            return self.close();
        }
        self.confirmed = self.confirmed.max(claim.status.confirmed_generation);
        if let (Some(ClaimPhase::Held), Some(ttl)) = (claim.status.phase, &claim.status.ttl)
            && !claim.awaits_acknowledgement()
        {
            // A TTL only grows, so a shorter one is from an older version.
            let known = if let Stage::Held { ttl } = self.stage { ttl } else { Some(Duration::ZERO) };
            self.stage = Stage::Held { ttl: known.zip(ttl.get()).map(|(known, shown)| known.max(shown)) };
        }
        // Only a Held claim tells whether its lock has a backend.
        if self.stage != Stage::NotHeld {
            let confirmed = self.confirmed.unwrap_or(i64::MAX);
            let counted = self.uncounted.extract_if(.., |(generation, _)| *generation <= confirmed);
            self.start = self.start.max(counted.map(|(_, sent)| sent).max());
        }
    }

    /// Ends the window for good: the claim is gone, or the client is about to release it.
    pub fn close(&mut self) {
        *self = Self { stage: Stage::Closed, ..Self::default() };
    }

    /// Whether nobody else can have the permit at `now`. A revoked holder may use what is left to stop.
    pub fn may_act(&self, now: Duration) -> bool {
        self.start.is_some() && self.deadline().is_none_or(|deadline| now < deadline)
    }

    /// When the last write that counts was sent. `None` before the window opens and once it is closed.
    pub fn start(&self) -> Option<Duration> {
        self.start
    }

    /// The end of an open window, unless its TTL is `never`.
    pub fn deadline(&self) -> Option<Duration> {
        match self.stage {
            Stage::Held { ttl } => Some(self.start? + ttl?),
            Stage::NotHeld | Stage::Closed => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{LockClaimSpec, LockClaimStatus, Meta, Ttl};
    use ClaimPhase::{Expired, Held, Revoked, Waiting};

    fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// A claim with a TTL of 30 s.
    fn claim(generation: i64, phase: Option<ClaimPhase>, confirmed_generation: Option<i64>) -> Claim {
        Claim {
            revoked_by: None,
            broken: None,
            turn: None,
            keeper: Default::default(),
            meta: Meta { generation, ..Meta::default() },
            origin: Default::default(),
            spec: LockClaimSpec::new("db"),
            status: LockClaimStatus {
                phase,
                ttl: phase.map(|_| Ttl::default()),
                confirmed_generation,
                ..Default::default()
            },
            fault: None,
            unknown_field: None,
        }
    }

    fn created_at(seconds: u64) -> Window {
        let mut window = Window::default();
        window.answered(at(seconds), &claim(1, None, None));
        window
    }

    #[test]
    fn opens_at_held_and_counts_from_the_send() {
        let mut window = created_at(5);
        window.saw(&claim(1, Some(Waiting), None));
        assert!(!window.may_act(at(6)));
        window.saw(&claim(1, Some(Held), None));
        assert!(window.may_act(at(34)) && !window.may_act(at(35)));
        window.answered(at(15), &claim(2, Some(Held), None));
        assert_eq!(window.deadline(), Some(at(45)));
    }

    #[test]
    fn seeing_held_without_a_write_of_its_own_opens_nothing() {
        let mut window = Window::default();
        window.saw(&claim(7, Some(Held), None));
        assert!(!window.may_act(at(0)));
    }

    #[test]
    fn a_renewal_answered_revoked_adds_nothing_and_takes_nothing() {
        let mut window = created_at(0);
        window.saw(&claim(1, Some(Held), None));
        window.answered(at(10), &claim(3, Some(Revoked), None));
        assert_eq!(window.deadline(), Some(at(30)));

        let mut never_held = created_at(0);
        never_held.saw(&claim(2, Some(Revoked), None));
        assert!(!never_held.may_act(at(1)));
    }

    #[test]
    fn an_end_is_for_good() {
        let mut deleting = claim(2, Some(Held), None);
        deleting.meta.deleting = true;
        let mut abandoned = claim(2, Some(Held), None);
        abandoned.spec.abandon = Some("it failed".to_owned());
        for end in [claim(2, Some(Expired), None), deleting, abandoned] {
            let mut window = created_at(0);
            window.saw(&claim(1, Some(Held), None));
            window.answered(at(10), &end);
            window.answered(at(9), &claim(2, Some(Held), None));
            assert!(!window.may_act(at(11)));
        }
    }

    #[test]
    fn with_a_backend_only_confirmed_writes_count() {
        let mut window = created_at(0);
        window.answered(at(10), &claim(2, Some(Waiting), None));
        window.saw(&claim(2, Some(Held), Some(1)));
        assert_eq!(window.deadline(), Some(at(30)));
        window.answered(at(20), &claim(3, Some(Held), Some(1)));
        assert_eq!(window.deadline(), Some(at(30)));
        window.saw(&claim(3, Some(Held), Some(2)));
        assert_eq!(window.deadline(), Some(at(40)));
    }

    #[test]
    fn a_confirmation_may_overtake_the_answer() {
        let mut window = created_at(0);
        window.saw(&claim(2, Some(Held), Some(2)));
        window.answered(at(10), &claim(2, Some(Waiting), None));
        assert_eq!(window.deadline(), Some(at(40)));
    }

    #[test]
    fn a_longer_ttl_counts_once_the_status_shows_it_and_an_older_version_does_not_undo_that() {
        let mut window = created_at(0);
        let mut renewed = claim(2, Some(Held), None);
        renewed.spec.ttl = "10m".parse().ok();
        window.answered(at(10), &renewed);
        assert_eq!(window.deadline(), Some(at(40)));
        renewed.status.ttl = "10m".parse().ok();
        window.saw(&renewed);
        window.saw(&claim(1, Some(Held), None));
        assert_eq!(window.deadline(), Some(at(610)));
    }

    #[test]
    fn never_has_no_deadline() {
        let mut held = claim(1, Some(Held), None);
        held.status.ttl = Some(Ttl::NEVER);
        let mut window = created_at(0);
        window.saw(&held);
        assert!(window.may_act(at(1 << 40)) && window.deadline().is_none());
    }
}
