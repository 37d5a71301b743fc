//! The clock of a holder's deadline. Unlike tokio's, it counts the time that the machine is suspended.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use rustix::time::{ClockId, clock_gettime};

#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: ClockId = ClockId::Boottime;
// On macOS this one goes on during sleep.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: ClockId = ClockId::Monotonic;

/// How soon after a resume a sleeper notices that its time has passed.
const LONGEST_NAP: Duration = Duration::from_millis(250);

/// The time since boot: the same in every process of a machine.
pub(crate) fn now() -> Duration {
    clock_gettime(CLOCK).try_into().expect("the time since boot is not negative")
}

/// The time left until `moment`, or zero.
pub(crate) fn until(moment: Duration) -> Duration {
    moment.saturating_sub(now())
}

/// Ends once [`now`] has reached `moment`. Each poll reads the clock, so work that is raced against this
/// takes no step after that moment, even if its own wake-up comes first.
pub(crate) async fn sleep_until(moment: Duration) {
    let mut naps = pin!(async {
        while now() < moment {
            tokio::time::sleep(until(moment).min(LONGEST_NAP)).await;
        }
    });
    poll_fn(|context| if now() >= moment { Poll::Ready(()) } else { naps.as_mut().poll(context) }).await;
}

/// [`sleep_until`] a deadline, or for ever.
pub(crate) async fn reach(deadline: Option<Duration>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
