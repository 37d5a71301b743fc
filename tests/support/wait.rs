//! Waiting for conditions.

use std::time::{Duration, Instant};

/// How long a test waits for something that should happen at once. Machines under test are slow.
pub const PATIENCE: Duration = Duration::from_secs(90);

const POLL: Duration = Duration::from_millis(100);

/// Waits until `condition` is true.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually_some(what, async || condition().await.then_some(())).await
}

/// Waits until `probe` gives a value.
pub async fn eventually_some<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe().await {
                Some(value) => return value,
                None => tokio::time::sleep(POLL).await,
            }
        }
    })
    .await
}

/// Fails the test, rather than hanging it, if `future` never ends.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    match tokio::time::timeout(PATIENCE, future).await {
        Ok(value) => value,
        Err(_) => panic!("gave up after {PATIENCE:?} waiting until {what}"),
    }
}

/// Checks that `condition` stays true for `period`.
pub async fn throughout(what: &str, period: Duration, mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        assert!(condition().await, "after {elapsed:?}, no longer: {what}");
        if elapsed >= period {
            return;
        }
        tokio::time::sleep(POLL).await;
    }
}
