//! A count of the rules' work, by which tests bound the cost of a poll. The program counts nothing.

#[cfg(not(test))]
pub(super) fn count_lookup() {}

#[cfg(test)]
thread_local!(static LOOKUPS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

#[cfg(test)]
pub(super) fn count_lookup() {
    LOOKUPS.set(LOOKUPS.get() + 1);
}

/// How often `work` looks a claim up.
#[cfg(test)]
#[allow(dead_code, reason = "only the model's tests call it")]
pub fn lookups_during(work: impl FnOnce()) -> usize {
    LOOKUPS.set(0);
    work();
    LOOKUPS.get()
}
