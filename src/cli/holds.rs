//! The locks that one `dlock run` holds, and the limit that they set on its command.

use std::{cell::OnceCell, pin::pin, time::Duration};

use futures::{Stream, StreamExt, future::join_all, stream};
use tokio::time::{sleep, timeout};

use super::{child::Limit, output, request::REPORT_IS_STORED, signals::Signals};
use crate::{
    api::reason,
    client::{Error, Guard, Receipt, clock},
    rules::contender::{HoldState, PATIENCE, PERSISTENCE, Parting},
};

/// A holder that was cut off is probably still cut off, so dlock waits only this long before it exits.
const PATIENCE_AFTER_LOSS: Duration = Duration::from_secs(3);
/// The grace when the lock may have passed on already, as after `break --now`.
const FORCED_GRACE: Duration = Duration::from_secs(1);

/// The losses after which the time already promised still stands.
const KEEP_PERMIT: [&str; 4] = [reason::REVOKED, reason::PREEMPTED, reason::MAX_HOLD_EXCEEDED, Error::DEADLINE_PASSED];

pub struct Holds {
    guards: Vec<Guard>,
    grace: Duration,
    /// Set when the command is told to stop: the reason to abandon the holds, if they must be.
    stop: OnceCell<Option<String>>,
}

impl Holds {
    pub fn new(guards: Vec<Guard>, grace: Duration) -> Self {
        Self { guards, grace, stop: OnceCell::new() }
    }

    pub fn guards(&self) -> &[Guard] {
        &self.guards
    }

    /// The limit as of now.
    pub fn limit(&self) -> Limit {
        self.guards.iter().map(|guard| self.limit_of(guard)).fold(Limit::NEVER, Limit::and)
    }

    fn limit_of(&self, guard: &Guard) -> Limit {
        let hold = guard.hold().state();
        let promised =
            hold.deadline().zip(hold.ttl).map_or(Limit::NEVER, |(end, ttl)| Limit::before(end, ttl, self.grace));
        match hold.lost {
            None => promised,
            Some(Error::Lost { reason, .. }) if KEEP_PERMIT.contains(&&*reason) => {
                promised.and(Limit::starting(clock::now(), self.grace))
            }
            Some(_) => promised.and(Limit::starting(clock::now(), self.grace.min(FORCED_GRACE))),
        }
    }

    /// The limit after each renewal and loss.
    pub fn limits(&self) -> impl Stream<Item = Limit> {
        let changes = self.guards.iter().map(|guard| {
            let mut hold = guard.hold().changes();
            hold.mark_changed();
            stream::unfold(hold, async |mut hold| hold.changed().await.ok().map(|()| ((), hold))).boxed_local()
        });
        stream::select_all(changes).map(|()| self.limit())
    }

    /// Says, once, why the command has to stop, and settles by that whether its work counts as unfinished.
    pub fn announce_stop(&self) {
        self.stop.get_or_init(|| {
            let holds: Vec<_> = self.guards.iter().map(|guard| guard.hold().state()).collect();
            let cause = holds.iter().find_map(|hold| hold.lost.as_ref()).map_or_else(
                || match holds.iter().find_map(|hold| hold.setback.as_ref()) {
                    Some(setback) => format!("the lock was not renewed in time: {setback}"),
                    None => {
                        "the lock was not renewed in time: the cluster is out of reach, or dlock was stopped".into()
                    }
                },
                ToString::to_string,
            );
            output::say(format!("stopping the command: {cause}"));
            HoldState::must_abandon(&holds).then(|| format!("the command was stopped: {cause}"))
        });
    }

    /// For a command that was stopped.
    pub fn reason_to_abandon(&self) -> Option<String> {
        self.announce_stop();
        self.stop.get().cloned().flatten()
    }

    /// Releases all, when no work was cut short. A failure is only a warning, since the work is over.
    pub async fn release(self, signals: &mut Signals) {
        for loss in self.part(Parting::Release, PATIENCE, signals).await {
            output::say(format!("warning: while releasing: {loss}"));
        }
    }

    /// After a command that succeeded: records the key, if there is one, and releases the other locks. A failure is
    /// only a warning, since an exit code would have the caller repeat the work.
    pub async fn release_as_done(mut self, signals: &mut Signals) {
        let Some(place) = self.guards.iter().position(Guard::has_key) else { return self.release(signals).await };
        let guard = self.guards.remove(place);
        let mut reported = pin!(guard.report_done(PERSISTENCE));
        let patience = sleep(PATIENCE);
        self.release(signals).await;
        let outcome = tokio::select! {
            biased;
            outcome = &mut reported => outcome,
            () = patience => {
                output::say("the command succeeded: still trying to record its key");
                tokio::select! {
                    biased;
                    outcome = reported => outcome,
                    _ = signals.interrupt() => Err(Error::unavailable("dlock was interrupted")),
                }
            }
        };
        match outcome {
            Ok(Receipt::Recorded) => {}
            Ok(Receipt::Stored) => output::say(REPORT_IS_STORED),
            Err(error) => {
                let (namespace, claim) = (&guard.stored().meta.namespace, guard.claim());
                let retry = format!(". Until the claim expires, try `dlock release -n {namespace} --done {claim}`");
                let retry = if matches!(error, Error::Lost { .. }) { "" } else { &retry };
                output::say(format!("warning: the key may not be recorded, so the work may run again: {error}{retry}"));
            }
        }
    }

    /// Releases what is left after a revocation that has been reported.
    pub async fn release_lost(self, signals: &mut Signals) {
        self.part(Parting::Release, PATIENCE_AFTER_LOSS, signals).await;
    }

    /// Ends every hold uncleanly, so that each lock's recovery applies.
    pub async fn abandon(self, reason: String, signals: &mut Signals) {
        self.part(Parting::Abandon(reason), PATIENCE_AFTER_LOSS, signals).await;
    }

    /// Stops renewing and releases nothing.
    pub fn detach(self) {
        self.guards.into_iter().for_each(Guard::detach);
    }

    /// Reports each claim that could not be ended, and gives the losses of those that had ended before.
    async fn part(self, parting: Parting, patience: Duration, signals: &mut Signals) -> Vec<Error> {
        let part = async |guard: Guard| {
            let (lock, claim) = (guard.stored().spec.lock.clone(), guard.claim().to_owned());
            let hold = guard.hold().state();
            let lasts = hold.deadline().is_none_or(|deadline| clock::until(deadline) > PERSISTENCE);
            // No TTL would soon make up for a failure, and nothing tries again once dlock has exited.
            let mut parted = pin!(guard.part(parting.clone(), if lasts { PERSISTENCE } else { patience }));
            let outcome = match timeout(patience, &mut parted).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    if lasts {
                        output::say(format!("still trying to let go of {lock}, as its hold would not expire soon"));
                    }
                    parted.await
                }
            };
            match outcome {
                Ok(()) => hold.lost,
                Err(loss @ Error::Lost { .. }) => Some(loss),
                Err(error) => {
                    let fate = if lasts {
                        format!("stays taken until its claim {claim} ends")
                    } else {
                        "is left to expire".to_owned()
                    };
                    output::say(format!("warning: {lock} was not released, and {fate}: {error}"));
                    None
                }
            }
        };
        let parted = join_all(self.guards.into_iter().map(part));
        // A signal ends only the long wait. One that came for the command must not cost the release.
        let interrupted = async {
            sleep(patience).await;
            signals.interrupt().await
        };
        tokio::select! {
            biased;
            losses = parted => losses.into_iter().flatten().collect(),
            _ = interrupted => {
                output::say("warning: interrupted before all was released: `dlock status` shows what is still taken");
                Vec::new()
            }
        }
    }
}
