//! Keeps a failure that repeats from flooding the log.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(60);

/// For each topic, when it was last logged and how many failures have followed.
#[derive(Default)]
pub struct Complaints(Mutex<HashMap<String, (Instant, u64)>>);

impl Complaints {
    /// Counts a failure. If it is to be logged, gives how many on this topic were left out before it.
    pub fn admit(&self, topic: String) -> Option<u64> {
        let mut topics = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, left_out)) = topics.get_mut(&topic).filter(|(logged, _)| logged.elapsed() < INTERVAL) {
            *left_out += 1;
            return None;
        }
        let left_out = topics.insert(topic, (Instant::now(), 0)).map_or(0, |(_, left_out)| left_out);
        topics.retain(|_, (logged, _)| logged.elapsed() < INTERVAL * 3);
        Some(left_out)
    }
}
