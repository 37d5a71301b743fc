//! Running work under a hold, and ending the hold according to how the work ended.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::{
    clock,
    guard::{Guard, PANICKED},
    hold::{Hold, InUse},
};
use crate::rules::contender::{Error, PATIENCE, Parting};

/// If the caller is cancelled, this tells the work to stop. The last handle then drops the guard.
struct Supervisor(Arc<Guard>);

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.0.call_off();
    }
}

/// `is_done` tells by the work's output whether to record the claim's key.
pub(super) async fn run<F: IntoFuture>(
    guard: Guard,
    work: impl FnOnce(Hold) -> F,
    is_done: fn(&F::Output) -> bool,
) -> Result<F::Output, Error> {
    let supervisor = Supervisor(Arc::new(guard));
    let (guard, (drops, mut panics)) = (&supervisor.0, mpsc::channel(1));
    let work = work(guard.hold().marked(InUse { drops, _guard: guard.clone() }));
    let output = tokio::select! {
        biased;
        loss = guard.lost() => Err(loss),
        output = work => guard.hold().loss().map_or(Ok(output), Err),
    };
    let has_panicked = panics.try_recv().is_ok();
    if output.is_err() || has_panicked {
        guard.call_off();
        tokio::select! {
            () = async { while panics.recv().await.is_some() {} } => {}
            () = clock::reach(guard.hold().state().deadline()) => {}
        }
        let parting = if has_panicked { Parting::Abandon(PANICKED.to_owned()) } else { guard.release_as_of_now() };
        let _ = guard.part_and_report_loss(parting).await;
        return output;
    }
    if output.as_ref().is_ok_and(is_done) {
        if let Err(error) = guard.report_done(PATIENCE).await {
            tracing::warn!(%error, "the work succeeded, but its key may not be recorded");
        }
        return output;
    }
    match guard.part(Parting::Release, PATIENCE).await {
        Err(error) if error.reason() == Some(Error::GONE) => return Err(error),
        Err(error) => tracing::warn!(%error, "the work ended in time, but the release failed"),
        Ok(()) => {}
    }
    output
}
