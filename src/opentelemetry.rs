//! Metrics for OpenTelemetry, with the feature `opentelemetry`.

use opentelemetry::{KeyValue, metrics::Meter};

use crate::{Error, Event, EventKind};

const BOUNDARIES: [f64; 12] = [0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0];

/// An observer for [`Client::with_observer`](crate::Client::with_observer) that records waits, holds and losses.
pub fn observer(meter: &Meter) -> impl Fn(&Event<'_>) + Send + Sync + use<> {
    let seconds = |name| meter.f64_histogram(name).with_unit("s").with_boundaries(BOUNDARIES.into()).build();
    let (waits, holds) = (seconds("dlock.wait.duration"), seconds("dlock.hold.duration"));
    let [waiting, held] = ["dlock.waiting", "dlock.held"].map(|name| meter.i64_up_down_counter(name).build());
    let lost = meter.u64_counter("dlock.lost").build();
    move |event| match event.kind {
        EventKind::Waiting => waiting.add(1, &[]),
        EventKind::Granted | EventKind::Failed => {
            let is_granted = event.kind == EventKind::Granted;
            let outcome = if is_granted { "granted" } else { event.error.map_or("cancelled", kind) };
            waits.record(event.elapsed.as_secs_f64(), &[KeyValue::new("outcome", outcome)]);
            waiting.add(-1, &[]);
            held.add(is_granted.into(), &[]);
        }
        EventKind::Lost => {
            let reason = event.error.and_then(Error::reason).unwrap_or_default();
            lost.add(1, &[KeyValue::new("reason", reason.to_owned())]);
        }
        EventKind::Released => {
            holds.record(event.elapsed.as_secs_f64(), &[]);
            held.add(-1, &[]);
        }
    }
}

fn kind(error: &Error) -> &'static str {
    match error {
        Error::Busy { .. } => "Busy",
        Error::AlreadyDone { .. } => "AlreadyDone",
        Error::Superseded { .. } => "Superseded",
        Error::Lost { .. } => "Lost",
        Error::Unauthenticated { .. } => "Unauthenticated",
        Error::Forbidden { .. } => "Forbidden",
        Error::Unavailable { .. } => "Unavailable",
        Error::Invalid { .. } => "Invalid",
    }
}
