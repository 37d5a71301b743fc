//! The task behind an acquisition. It outlives its caller, so that giving up leaves no claim behind.

use std::{sync::Arc, time::Duration};

use tokio::sync::{oneshot, watch};

use super::{
    Client, Error, Tenure, clock,
    filing::Filing,
    holding::{Order, Orders, hold, leave, next_order, obey},
    requests::PATIENCE,
    tracker::Tracker,
};
use crate::api::{Claim, ClaimPhase, LockClaimSpec, Recovery, Span, reason};

/// The operator enforces `waitTimeout`. The client steps in this much later.
const TIMEOUT_GRACE: Duration = Duration::from_secs(2);
/// The time for a last read or a clean-up, once the caller is due its answer.
const LAST_WORD: Duration = Duration::from_secs(1);
/// A waiter sits out an outage as long as its TTL, within these bounds.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(60);
const LONGEST_OUTAGE: Duration = Duration::from_secs(600);

pub(super) type Outcome = Result<(Arc<Claim>, watch::Receiver<Tenure>), Error>;

pub(super) struct Acquisition {
    pub client: Client,
    pub spec: LockClaimSpec,
    pub chosen_name: Option<String>,
    /// Whether the hold should begin with nearly its whole TTL.
    pub top_up: bool,
    pub began: Duration,
    pub orders: Orders,
    /// The claim, while it is Waiting.
    pub queued: watch::Sender<Option<Arc<Claim>>>,
}

enum Verdict {
    Granted,
    FileAgain,
    Failed(Error),
    Ordered(Order),
}

/// The moments that a wait is judged by.
struct Marks {
    /// Since when an operator has had the chance to answer.
    awaiting: Duration,
    granted: Option<Duration>,
}

impl Acquisition {
    pub async fn run(mut self, outcome: oneshot::Sender<Outcome>) {
        let shared_name = self.chosen_name.is_some();
        let mut spec = self.spec.clone();
        loop {
            let mut filing = Filing::new(&self.client, &spec.lock, self.chosen_name.as_deref());
            let filed = filing.file(&spec, || !self.orders.is_empty() || self.orders.is_closed()).await;
            filing.sweep();
            let mut tracker = match filed {
                Ok(Some(tracker)) => tracker,
                Ok(None) => return,
                Err(error) => return drop(outcome.send(Err(error))),
            };
            let verdict = self.wait(&mut tracker).await;
            self.queued.send_replace(None);
            match verdict {
                Verdict::Granted => {
                    let (tenure, updates) = watch::channel(Tenure { deadline: tracker.window.deadline(), lost: None });
                    let _ = outcome.send(Ok((tracker.claim.clone(), updates)));
                    drop(self.queued);
                    let order = hold(&mut tracker, &tenure, &mut self.orders).await;
                    return obey(order, tracker, shared_name).await;
                }
                Verdict::Ordered(order) => return obey(order, tracker, shared_name).await,
                Verdict::Failed(error) => return self.fail(tracker, error, outcome).await,
                Verdict::FileAgain => {
                    let mut left = Ok(());
                    leave(tracker, shared_name, PATIENCE, |report| left = report).await;
                    if let Err(error) = left {
                        return drop(outcome.send(Err(error)));
                    }
                    spec.wait_timeout = self.timeout_at().and_then(|end| Span::try_from(clock::until(end)).ok());
                }
            }
        }
    }

    fn timeout_at(&self) -> Option<Duration> {
        self.spec.wait_timeout.as_ref().map(|timeout| self.began + timeout.get())
    }

    async fn wait(&mut self, tracker: &mut Tracker) -> Verdict {
        // An earlier attempt under this name was turned away, and this one deserves its own answer.
        if self.chosen_name.is_some()
            && tracker.writes == 0
            && !tracker.claim.meta.deleting
            && let Some(ClaimPhase::Refused | ClaimPhase::Released) = tracker.claim.status.phase
        {
            return Verdict::FileAgain;
        }
        let mut marks = Marks { awaiting: clock::now(), granted: None };
        loop {
            if let Some(verdict) = self.judge_claim(tracker, &mut marks) {
                return verdict;
            }
            let wake = match self.judge_time(tracker, &mut marks) {
                Ok(wake) => wake,
                Err(error) => return Verdict::Failed(error),
            };
            let waiting = tracker.claim.status.phase == Some(ClaimPhase::Waiting);
            self.queued.send_replace(waiting.then(|| tracker.claim.clone()));
            tokio::select! {
                biased;
                order = next_order(&mut self.orders) => return Verdict::Ordered(order),
                () = tracker.step(wake) => {}
            }
        }
    }

    fn judge_claim(&self, tracker: &mut Tracker, marks: &mut Marks) -> Option<Verdict> {
        let claim = &tracker.claim;
        let error = match claim.status.phase {
            Some(ClaimPhase::Refused) => Error::refusal_of(claim),
            // It was granted unseen, and now blocks the lock: another claim would only wait behind it.
            Some(ClaimPhase::Expired)
                if claim.status.token.is_some() && claim.spec.recovery == Some(Recovery::Manual) =>
            {
                tracker.loss()?
            }
            Some(ClaimPhase::Expired) if self.chosen_name.is_none() => return Some(Verdict::FileAgain),
            Some(ClaimPhase::Expired) => {
                let why = format!("its claim {} has expired: choose another name or key", claim.meta.name);
                Error::lost(claim, claim.status.reason(), &why)
            }
            // Another attempt under this name gave up, and took the claim with it.
            _ if tracker.gone && self.chosen_name.is_some() && claim.meta.generation != tracker.writes => {
                return Some(Verdict::FileAgain);
            }
            None | Some(ClaimPhase::Waiting) if tracker.gone || claim.meta.deleting => {
                Error::busy(claim, Error::GONE, &format!("someone deleted its claim {}", claim.meta.name))
            }
            None | Some(ClaimPhase::Waiting) => tracker.watch_denied.take()?,
            _ => match tracker.loss() {
                Some(loss) => loss,
                None => return self.may_begin(tracker, marks).then_some(Verdict::Granted),
            },
        };
        Some(Verdict::Failed(error))
    }

    /// Whether a Held claim has enough of its time left. If not, it is renewed first.
    fn may_begin(&self, tracker: &mut Tracker, marks: &mut Marks) -> bool {
        let now = clock::now();
        let may_be_used = tracker.ttl().map(|ttl| if self.top_up { (ttl / 10).min(LAST_WORD) } else { ttl / 2 });
        let fresh = tracker.window.start().is_some_and(|start| {
            may_be_used.is_none_or(|used| now <= start + used) || marks.granted.is_some_and(|granted| start >= granted)
        });
        if fresh && tracker.window.may_act(now) {
            return true;
        }
        if marks.granted.is_none() {
            (marks.granted, marks.awaiting) = (Some(now), now);
        }
        tracker.renew_since(marks.granted.unwrap_or(now));
        false
    }

    /// Gives up if the cluster, the operator or the lock has taken too long. Else says when to look again.
    fn judge_time(&self, tracker: &mut Tracker, marks: &mut Marks) -> Result<Option<Duration>, Error> {
        let now = clock::now();
        if let Some((since, error)) = &tracker.trouble {
            let outage = tracker.ttl().unwrap_or(LONGEST_OUTAGE).clamp(SHORTEST_OUTAGE, LONGEST_OUTAGE);
            if now >= *since + if error.is_denial() { PATIENCE } else { outage } {
                return Err(error.clone());
            }
            marks.awaiting = now;
        }
        let waiting = tracker.claim.status.phase == Some(ClaimPhase::Waiting);
        // A try-lock, and a claim that no operator has seen, get the time that a change of leader takes.
        let timeout_at = self.timeout_at().map(|end| match waiting && end > self.began {
            true => end + TIMEOUT_GRACE,
            false => (end + TIMEOUT_GRACE).max(self.began + PATIENCE),
        });
        if marks.granted.is_none() {
            // An operator that works through a burst of this client's claims is slow, not absent.
            marks.awaiting = marks.awaiting.max(tracker.subscription.operator_seen());
        }
        let due = if waiting { timeout_at } else { Some(marks.awaiting + PATIENCE) };
        if due.is_some_and(|due| now >= due && tracker.is_current_as_of(due)) {
            return Err(overdue(&tracker.claim));
        }
        let cut_off = tracker.trouble.is_some() || due.is_some_and(|due| now >= due);
        let last_moment =
            timeout_at.filter(|_| cut_off).map(|end| end.max(due.filter(|due| now >= *due).unwrap_or(end)) + LAST_WORD);
        if last_moment.is_some_and(|moment| now >= moment) {
            return Err(tracker.trouble.take().map_or_else(|| self.client.requests.silence(), |(_, error)| error));
        }
        Ok(due.filter(|due| now < *due).into_iter().chain(last_moment).min())
    }

    /// Deletes the claim, learns who holds the lock if that is the trouble, and then tells the caller.
    async fn fail(self, tracker: Tracker, mut error: Error, outcome: oneshot::Sender<Outcome>) {
        let requests = self.client.requests.in_namespace(tracker.claim.lock_namespace()).within(TIMEOUT_GRACE);
        let lock = tracker.claim.lock_name();
        let patience = if matches!(error, Error::Unavailable { .. }) { LAST_WORD } else { TIMEOUT_GRACE };
        let (reported, left) = oneshot::channel();
        let leaving = leave(tracker, self.chosen_name.is_some(), patience, |report| drop(reported.send(report)));
        tokio::join!(leaving, async {
            if let Error::Busy { holder, .. } = &mut error
                && let Ok(Some(lock)) = requests.lock(&lock).await
            {
                let oldest = lock.status.holders.into_iter().min_by_key(|entry| entry.ended.is_some());
                *holder = oldest.map(|entry| entry.holder).or(lock.status.external_holder);
            }
            let _ = left.await;
            let _ = outcome.send(Err(error));
        });
    }
}

/// Why a claim that the API server has just shown is still not usable.
fn overdue(claim: &Claim) -> Error {
    match claim.status.phase {
        None => Error::unavailable(format!(
            "no dlock operator answered in namespace {} within {} s: check that one runs and watches it, with \
             `kubectl get pods -A -l app.kubernetes.io/name=dlock`",
            claim.meta.namespace,
            PATIENCE.as_secs()
        )),
        Some(ClaimPhase::Waiting) => {
            Error::busy(claim, reason::TIMED_OUT, &format!("the wait timed out. {}", claim.status.message()))
        }
        Some(_) => Error::unavailable(format!(
            "the lock {} was granted, but no renewal was confirmed in time: check the operator and the lock's backend",
            claim.spec.lock
        )),
    }
}
