//! A lock's backend key. It is recorded on the lock, taken, and only then is anything granted; it is
//! retired on the lock, deleted, and only then forgotten.

use std::{mem, time::Duration};

use super::{Arbiter, Requests, admission::recovers_manually, claims::Tracked, plan::Plan};
use crate::{
    api::{BackendKey, ClaimPhase, DistributedLockStatus, Entry, Lock, Span, Ttl, reason, text},
    rules::{Answer, Now, Request, Target, settings::Why, time::Timer},
};

/// The key outlives every promise by this much.
const MARGIN: Duration = Duration::from_secs(5);
/// How often a key that is ours is checked and extended.
const CHECK: Duration = Duration::from_secs(2);
/// How often a stranger's key is tried.
const POLL: Duration = Duration::from_millis(100);
/// After having the key for `TURN`, the lock leaves it free for `YIELD`, which is above another cluster's `POLL`.
const TURN: Duration = Duration::from_secs(1);
const YIELD: Duration = Duration::from_millis(250);

/// How long another operator gets to use a value that it recorded. It may know of a claim that this one does not.
const COURTESY: Duration = Duration::from_secs(2);

/// What the backend last said.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Sight {
    Ours,
    /// `ousted` if the lock already had holders when the backend was asked.
    Stranger {
        value: String,
        ousted: bool,
    },
    Deleted,
    Down(String),
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Call {
    Take {
        with_holders: bool,
    },
    /// With each claim's UID, generation and TTL, as read before the call.
    Extend(Vec<(String, i64, Ttl)>),
    Release,
}

/// This operator's dealings with one value of the key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenure {
    /// The last value that this operator tried to record.
    proposed: Option<String>,
    key: Option<Box<BackendKey>>,
    sight: Option<Sight>,
    call: Option<Call>,
    next_call: Duration,
    /// A take may have revived a value that was retired meanwhile. It gets no longer lease until a
    /// live answer about the lock has followed it.
    unchecked: bool,
    checking: bool,
    turn_began: Option<Duration>,
    freed_at: Duration,
}

impl Tenure {
    pub fn has_key(&self) -> bool {
        self.sight == Some(Sight::Ours)
    }

    pub fn is_lost(&self, status: &DistributedLockStatus) -> bool {
        let key = status.backend_key.as_ref().filter(|key| !key.retired);
        matches!(key.and_then(|key| self.sight_of(key)), Some(Sight::Stranger { ousted: true, .. }))
    }

    pub fn note_request(&mut self, request: &Request) {
        if let Request::WriteLock { lock, status } = request
            && let (None, Some(key)) = (&lock.status.backend_key, &status.backend_key)
        {
            self.proposed = Some(key.value.clone());
        }
    }

    pub fn begin_check(&mut self) {
        self.checking = self.unchecked;
    }

    pub fn end_check(&mut self, conclusive: bool) {
        self.unchecked &= !(mem::take(&mut self.checking) && conclusive);
    }

    fn is_about(&self, key: &BackendKey) -> bool {
        self.key.as_ref().is_some_and(|own| own.value == key.value)
    }

    fn sight_of(&self, key: &BackendKey) -> Option<&Sight> {
        self.sight.as_ref().filter(|_| self.is_about(key))
    }
}

impl Arbiter {
    /// Brings the key's record in line with the holders, and says whether new holders may be added.
    pub(super) fn plan_key(
        &self,
        lock: &Lock,
        plan: &mut Plan,
        first_grant: Option<&Entry>,
        timer: &mut Timer,
    ) -> bool {
        let status = &mut plan.status;
        status.external_holder = None;
        let text = status.lock_name.as_ref().unwrap_or(&lock.meta.name);
        let wanted = lock.spec.backend.as_ref().and_then(|backend| {
            let key = self.settings.backend_key(&lock.meta.namespace, backend, text);
            Some((backend.name.clone(), key.map_err(|why| plan.obstacle = Some(why)).ok()?))
        });
        let is_wanted = |key: &BackendKey| wanted.as_ref().is_some_and(|it| (&it.0, &it.1) == (&key.backend, &key.key));

        if let Some(key) = &mut status.backend_key {
            let deleted =
                self.tenure.sight_of(key) == Some(&Sight::Deleted) || !self.settings.has_backend(&key.backend);
            if key.retired && deleted {
                status.backend_key = None;
            } else if status.holders.is_empty()
                && !(is_wanted(key) && first_grant.is_some_and(|it| it.uid == key.claim))
            {
                let awaits_another = !key.retired
                    && lock.status.holders.is_empty()
                    && self.tenure.proposed.as_ref() != Some(&key.value)
                    && !timer.reached(self.record.key_seen + COURTESY);
                if awaits_another {
                    plan.undecided = true;
                    return false;
                }
                key.retired = true;
            }
        }
        if status.backend_key.is_none()
            && let Some((backend, key)) = wanted.clone()
            && let Some(first) = status.holders.first().or(first_grant)
        {
            let value = format!("dlock:{}:{}:{}", first.holder, lock.meta.uid, lock.meta.version);
            status.backend_key = Some(BackendKey { backend, key, value, claim: first.uid.clone(), retired: false });
        }

        let Some(key) = &status.backend_key else { return lock.spec.backend.is_none() };
        let backend = text::printable(&key.backend);
        match self.tenure.sight_of(key) {
            Some(Sight::Ours) if !key.retired => return is_wanted(key),
            Some(Sight::Stranger { value, .. }) if !key.retired => {
                let value = text::brief(value, 256);
                let message =
                    format!("Held outside this cluster: the key on backend {backend} has the value \"{value}\".");
                plan.obstacle = Some(Why::new(reason::EXTERNAL_HOLDER, message));
                status.external_holder = Some(value);
            }
            Some(Sight::Down(error)) => {
                plan.obstacle =
                    Some(Why::new(reason::BACKEND_UNAVAILABLE, format!("Backend {backend} is unavailable: {error}.")));
            }
            Some(Sight::Invalid(error)) => {
                let message = format!("Backend {backend} cannot take the key: {error}.");
                let why = Why::new(reason::BACKEND_KEY_INVALID, message);
                plan.refused.extend(first_grant.map(|entry| (entry.uid.clone(), why.clone())));
                plan.obstacle = Some(why);
            }
            _ => plan.undecided |= plan.obstacle.is_none(),
        }
        lock.spec.backend.is_none()
    }

    /// The generation whose promise the key covers. Until a claim has a status, a new policy can lengthen that promise.
    pub(super) fn confirmed(&self, tracked: &Tracked) -> Option<i64> {
        let (generation, ttl) = tracked.extended.as_ref()?;
        (*ttl == self.ttl(&tracked.claim)).then_some(*generation)
    }

    /// Whether this claim has a generation that the key has not been extended for.
    fn is_unconfirmed(&self, tracked: &Tracked) -> bool {
        let claim = &tracked.claim;
        !claim.is_over()
            && claim.status.phase != Some(ClaimPhase::Revoked)
            && self.confirmed(tracked).max(claim.status.confirmed_generation) < Some(claim.meta.generation)
    }

    /// Whether a write of this claim can wait for an extension that would only cause another.
    pub(super) fn awaits_extension(&self, tracked: &Tracked) -> bool {
        let nothing_confirmed = self.confirmed(tracked) <= tracked.claim.status.confirmed_generation;
        self.tenure.has_key() && self.is_unconfirmed(tracked) && nothing_confirmed
    }

    /// Makes the next call to the backend, and says whether it needs a live read of the lock first.
    pub(super) fn tend_key(&mut self, now: Now, requests: &mut Requests) -> bool {
        if !self.agenda.is_free(&Target::Key) {
            return false;
        }
        let lock = self.record.lock().cloned();
        if lock.as_ref().is_some_and(|lock| lock.fault.is_some()) {
            return false;
        }
        let recorded = lock.as_ref().and_then(|lock| lock.status.backend_key.as_ref());
        let recorded = recorded.filter(|key| self.settings.has_backend(&key.backend));
        let mut timer = Timer::new(now);
        let tenure = &mut self.tenure;
        let call = match (lock.as_deref().zip(recorded), tenure.key.as_deref()) {
            (_, Some(own)) if tenure.has_key() && !recorded.is_some_and(|key| tenure.is_about(key)) => {
                Some((Call::Release, Request::ReleaseKey(own.clone())))
            }
            (Some((lock, key)), _) => {
                if !tenure.is_about(key) {
                    (tenure.key, tenure.sight) = (Some(Box::new(key.clone())), None);
                }
                self.next_call(lock, key, &mut timer)
            }
            (None, _) => {
                (tenure.key, tenure.sight) = (None, None);
                None
            }
        };
        self.agenda.set_alarm(&Target::Key, timer.wake);
        match call {
            Some((Call::Extend(_), _)) if self.tenure.unchecked => return true,
            Some((call, request)) => {
                self.tenure.call = Some(call);
                self.send(Target::Key, request, requests);
            }
            None => {}
        }
        false
    }

    fn next_call(&self, lock: &Lock, key: &BackendKey, timer: &mut Timer) -> Option<(Call, Request)> {
        let (tenure, key) = (&self.tenure, key.clone());
        if key.retired {
            return (tenure.sight != Some(Sight::Deleted)).then_some((Call::Release, Request::ReleaseKey(key)));
        }
        let entries = &lock.status.holders;
        let lease = entries.iter().try_fold(Duration::ZERO, |most, entry| Some(most.max(self.promise(entry, lock)?)));
        let lease = lease.map(|lease| lease + MARGIN);
        if !tenure.has_key() {
            let take = Request::TakeKey { key, lease: lease.unwrap_or(MARGIN) };
            return timer.reached(tenure.next_call).then_some((Call::Take { with_holders: !entries.is_empty() }, take));
        }
        let unconfirmed = entries.iter().filter_map(|it| self.claims.get(&it.uid)).filter(|it| self.is_unconfirmed(it));
        let read: Vec<_> =
            unconfirmed.map(|it| (it.uid().to_owned(), it.claim.meta.generation, self.ttl(&it.claim))).collect();
        (!read.is_empty() || timer.reached(tenure.next_call))
            .then_some((Call::Extend(read), Request::ExtendKey { key, lease }))
    }

    /// How long from now this entry could keep its permit with no further word. `None` is for ever.
    fn promise(&self, entry: &Entry, lock: &Lock) -> Option<Duration> {
        let length = |span: Option<&Span>| span.map_or(Duration::ZERO, Span::get);
        let held = match (&entry.ended, self.claims.get(&entry.uid)) {
            (Some(end), _) if end.awaiting_recovery => return None,
            (Some(end), _) => length(end.rest.as_ref()),
            _ if entry.pod.is_some() => return None,
            (None, Some(tracked)) if recovers_manually(&tracked.claim, lock) => return None,
            (None, Some(tracked)) => self.ttl(&tracked.claim).get()? + lock.spec.recovery_delay.get(),
            (None, None) => Duration::ZERO,
        };
        Some(held.max(length(entry.min_hold.as_ref())))
    }

    pub(super) fn answer_key(&mut self, answer: Answer, now: Now) {
        let (tenure, now) = (&mut self.tenure, now.mono);
        let Some(call) = tenure.call.take() else { return };
        let (sight, pause) = match (call, answer) {
            (_, Answer::Failed(error)) => (Some(Sight::Down(error)), Duration::ZERO),
            (Call::Release, _) => {
                let turn_over = tenure.turn_began.take_if(|began| now >= *began + TURN).is_some();
                tenure.freed_at = now;
                let pause = if turn_over { YIELD } else { Duration::ZERO };
                (Some(Sight::Deleted), pause)
            }
            (_, Answer::InvalidKey(error)) => (Some(Sight::Invalid(error)), CHECK),
            (Call::Take { with_holders: ousted }, Answer::Stranger(value)) => {
                tenure.turn_began = None;
                (Some(Sight::Stranger { value, ousted }), POLL)
            }
            (Call::Take { .. }, Answer::Done) => {
                (tenure.unchecked, tenure.checking) = (true, false);
                tenure.turn_began = tenure.turn_began.filter(|_| now < tenure.freed_at + YIELD).or(Some(now));
                (Some(Sight::Ours), CHECK)
            }
            (Call::Extend(read), Answer::Done) => {
                for (uid, generation, ttl) in read {
                    self.claims.change(&uid, |tracked| tracked.extended = Some((generation, ttl)));
                }
                (Some(Sight::Ours), CHECK)
            }
            // The key is not ours any more. A take at once gets it back, or shows who has it.
            _ => (None, Duration::ZERO),
        };
        (self.tenure.sight, self.tenure.next_call) = (sight, now + pause);
        let holders: Vec<&Tracked> = self.record.entries().iter().filter_map(|it| self.claims.get(&it.uid)).collect();
        self.due_holders.extend(holders.into_iter().map(|it| it.uid().to_owned()));
    }
}
