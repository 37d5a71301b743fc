//! Which claims must get an answer before a waiter is granted, in case an operator that found no lock grants them too.

use super::record::GrantsAhead;
use crate::rules::arbiter::known::KnownClaim;

/// How many are answered at once.
const MOST_NAMED: usize = 8;

/// Goes through the waiters that one plan grants, in its order.
#[derive(Default)]
pub struct Rivals {
    /// Each claim with a lower version has an answer or an entry.
    cleared_below: u64,
}

impl Rivals {
    /// The UIDs of the claims that keep this waiter from its grant. `has_entry` is by the lock as it is planned.
    ///
    /// Only an earlier claim can be one: a claim that is granted alone came after all others had ended.
    pub fn of(
        &mut self,
        ahead: &GrantsAhead,
        waiter: &KnownClaim,
        has_entry: impl Fn(&str) -> bool,
        has_company: bool,
    ) -> Vec<String> {
        let arrival = waiter.place().arrival;
        let earlier = ahead.unanswered(self.cleared_below..arrival);
        // Until the lock has served a claim, an entry may still lose to a lone grant, which has slot 0 and no item.
        let is_cleared = |uid: &&str| ahead.has_served() && has_entry(uid);
        let mut rivals: Vec<String> =
            earlier.filter(|uid| !is_cleared(uid)).take(MOST_NAMED).map(str::to_owned).collect();
        if rivals.is_empty() && ahead.has_served() {
            self.cleared_below = self.cleared_below.max(arrival + 1);
        }
        // For the same reason, the waiter must get an answer itself before it is granted beside others.
        let includes_itself = has_company && !ahead.has_served() && waiter.claim().may_be_granted_alone();
        rivals.extend(includes_itself.then(|| waiter.uid().to_owned()));
        rivals
    }
}
