//! Freezing a lock, and waiting until that has stopped every new grant.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{Client, Error, clock, requests::Requests};
use crate::{
    api::{
        CREATED_FOR_LABEL, Condition, DistributedLockSpec, Fault, Freeze, Lock, MAX_DURATION, MAX_FREEZES,
        MAX_NOTE_CHARS, NAME_ANNOTATION, names,
    },
    rest::Resource,
    rules::contender::{Backoff, PATIENCE},
};

const LONGEST_READ_PAUSE: Duration = Duration::from_millis(250);
/// The API server tells its time in whole seconds.
const SECOND: Duration = Duration::from_secs(1);
/// Others may edit the lock between a read and a write, or it may be removed as idle.
const ATTEMPTS: usize = 20;

/// A freeze that is in force.
pub(crate) struct Frozen {
    pub freeze: Freeze,
    /// With those who still hold it.
    pub lock: Lock,
    /// `None` if it had to be made.
    pub before: Option<Lock>,
}

/// The freezes that have ended, and those that stand.
pub(crate) struct Thawed {
    pub ended: Vec<Freeze>,
    pub lock: Lock,
}

/// The freezes to end.
#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    TheOnly,
    WithReason(&'a str),
    All,
}

impl<'a> Which<'a> {
    pub fn of(reason: Option<&'a str>, all: bool) -> Self {
        reason.map_or(if all { Self::All } else { Self::TheOnly }, Self::WithReason)
    }
}

impl Client {
    /// Stops new grants on a lock in this client's namespace, for this long on the cluster's clock, or with `None`
    /// until [`unfreeze`](Self::unfreeze). Holders finish and may re-enter, and waiters keep their places and are told
    /// the reason. It returns once no new grant can happen. A missing lock is made. Freezes add up, and only one
    /// with the same reason is replaced.
    ///
    /// ```no_run
    /// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
    /// client.freeze("prod", "incident 4711", Some(std::time::Duration::from_secs(7200))).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Forbidden`] without the role `dlock-admin`. [`Error::Unavailable`] if no operator confirms it within
    /// 10 s; the message says whether the freeze is stored.
    pub async fn freeze(
        &self,
        lock: impl AsRef<str>,
        reason: impl Into<String>,
        length: Option<Duration>,
    ) -> Result<Freeze, Error> {
        Ok(self.freeze_and_show(lock.as_ref(), reason.into(), length).await?.freeze)
    }

    /// Ends the only freeze of a lock in this client's namespace. Returns that freeze, or `None` if the lock had none.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`], which lists them, if the lock has several. [`Error::Forbidden`] without the role `dlock-admin`.
    pub async fn unfreeze(&self, lock: impl AsRef<str>) -> Result<Option<Freeze>, Error> {
        Ok(self.thaw(lock.as_ref(), Which::TheOnly).await?.and_then(|mut it| it.ended.pop()))
    }

    /// Ends the freeze that has this reason, and leaves the others.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the lock is frozen, and only for other reasons. [`Error::Forbidden`] without the role.
    pub async fn unfreeze_reason(
        &self,
        lock: impl AsRef<str>,
        reason: impl AsRef<str>,
    ) -> Result<Option<Freeze>, Error> {
        Ok(self.thaw(lock.as_ref(), Which::WithReason(reason.as_ref())).await?.and_then(|mut it| it.ended.pop()))
    }

    /// Ends every freeze of the lock, and gives them.
    ///
    /// # Errors
    ///
    /// [`Error::Forbidden`] without the role `dlock-admin`.
    pub async fn unfreeze_all(&self, lock: impl AsRef<str>) -> Result<Vec<Freeze>, Error> {
        Ok(self.thaw(lock.as_ref(), Which::All).await?.map(|it| it.ended).unwrap_or_default())
    }

    /// `None` if there is no such lock.
    pub(crate) async fn thaw(&self, text: &str, which: Which<'_>) -> Result<Option<Thawed>, Error> {
        names::check_lock_name(text).map_err(Error::invalid)?;
        let mut ended = None;
        for _ in 0..ATTEMPTS {
            let Some(lock) = self.stored_lock(text).await? else { return Ok(None) };
            // A write whose answer was lost may have ended them, and whoever froze it since must not be undone.
            let ended: &Vec<Freeze> = match &ended {
                Some(ended) => ended,
                None => ended.insert(choose(text, &lock, which)?),
            };
            let spec = keeping(&lock, |freeze| !ended.contains(freeze));
            // A lock that cannot be read shows no freeze, and may have one.
            let is_done = spec == lock.spec && shows_freezes(&lock);
            let written = if is_done { Some(lock) } else { self.set_freezes(&lock, &spec).await? };
            if let Some(lock) = written {
                return Ok(Some(Thawed { ended: ended.clone(), lock }));
            }
        }
        Err(keeps_changing(text))
    }

    pub(crate) async fn freeze_and_show(
        &self,
        text: &str,
        reason: String,
        length: Option<Duration>,
    ) -> Result<Frozen, Error> {
        check(text, &reason, length)?;
        for _ in 0..ATTEMPTS {
            let (before, by) = tokio::join!(self.stored_lock(text), self.user_name());
            let before = before?;
            let lock = before.clone().unwrap_or_default();
            check_readable(text, &lock)?;
            let freeze = Freeze { reason: reason.clone(), by, until: self.time_after(length).await? };
            let mut spec = keeping(&lock, |other| other.reason != reason);
            match spec.frozen {
                None => spec.frozen = Some(freeze.clone()),
                Some(_) if spec.freezes.len() < MAX_FREEZES => spec.freezes.push(freeze.clone()),
                Some(_) => {
                    let most = MAX_FREEZES + 1;
                    return Err(Error::invalid(format!(
                        "{text} has {most} freezes, which is the limit: end one first"
                    )));
                }
            }
            let written = match before {
                Some(_) => self.set_freezes(&lock, &spec).await?,
                None => self.create_frozen(text, &freeze).await?,
            };
            if let Some(written) = written {
                return Ok(Frozen { lock: self.until_frozen(text, &reason, &written).await?, freeze, before });
            }
        }
        Err(keeps_changing(text))
    }

    async fn time_after(&self, length: Option<Duration>) -> Result<Option<Timestamp>, Error> {
        let Some(length) = length else { return Ok(None) };
        let now = self.cluster_time().await.ok_or_else(|| Error::no_answer(&self.requests.server))?;
        Ok(Some(now + length + SECOND))
    }

    /// `None` if it exists by now. Only an operator knows which backend a new lock gets, and adds that.
    async fn create_frozen(&self, text: &str, freeze: &Freeze) -> Result<Option<Lock>, Error> {
        let name = names::lock_object_name(text);
        let metadata =
            json!({"labels": {CREATED_FOR_LABEL: Lock::CREATED_FOR_FREEZE}, "annotations": {NAME_ANNOTATION: text}});
        let content = json!({"metadata": metadata, "spec": {"frozen": freeze}});
        let attempt = |requests: Requests| {
            let (object, content) = (Resource::Locks.object(self.namespace(), &name), content.clone());
            async move {
                match requests.rest.create_by_apply(object, content).await {
                    Err(cause) if cause.code() == Some(409) => Ok(None),
                    created => created.map(Some).map_err(|cause| requests.failure_to_change(Resource::Locks, &cause)),
                }
            }
        };
        self.requests.repeat(attempt).await
    }

    /// `None` if the lock has been edited or is gone. A swap would lose to the hand-offs of a busy lock.
    async fn set_freezes(&self, lock: &Lock, spec: &DistributedLockSpec) -> Result<Option<Lock>, Error> {
        let mut fields = vec![("/spec/frozen", json!(spec.frozen))];
        if spec.freezes != lock.spec.freezes || !shows_freezes(lock) {
            fields.push(("/spec/freezes", json!(Some(&spec.freezes).filter(|it| !it.is_empty()))));
        }
        let attempt = |requests: Requests| {
            let fields = &fields;
            async move {
                let patched = requests.rest.edit_generation(Resource::Locks, &lock.meta, fields).await;
                patched.map_err(|cause| requests.failure_to_change(Resource::Locks, &cause))
            }
        };
        self.requests.repeat(attempt).await
    }

    async fn until_frozen(&self, text: &str, reason: &str, written: &Lock) -> Result<Lock, Error> {
        let (mut backoff, began) = (Backoff::new(0), clock::now());
        loop {
            tokio::time::sleep(backoff.next(LONGEST_READ_PAUSE)).await;
            // dlock's finalizer keeps a deleted lock for as long as it is frozen.
            let stays = |lock: &Lock| lock.meta.uid == written.meta.uid && (!lock.meta.deleting || lock.is_protected());
            let lock = self.stored_lock(text).await?.filter(stays);
            let Some(lock) =
                lock.filter(|lock| lock.spec.all_freezes().any(|it| it.reason == reason) || lock.fault.is_some())
            else {
                let message = format!("someone has unfrozen or deleted the lock {text}: check, and freeze it again");
                return Err(Error::unavailable(message));
            };
            let is_seen = lock.status.observed_generation >= Some(written.meta.generation);
            let condition = Condition::find(&lock.status.conditions, Condition::FROZEN).filter(|_| is_seen);
            let obstacle = match condition {
                Some(condition) if condition.holds() => return Ok(lock),
                Some(over) if lock.status.frozen().is_none() => {
                    let advice = "Freeze it for longer, and check the operator's clock";
                    return Err(Error::unavailable(format!("{text} is not frozen. {} {advice}", over.message)));
                }
                _ if clock::now() < began + PATIENCE + self.requests.rest.slack() => continue,
                Some(condition) => format!("{} See `dlock status`", condition.message),
                None if lock.fault.is_some() => "The lock cannot be read: see `dlock status`".to_owned(),
                None => format!("So far {}", self.operator().await.explain(self.namespace())),
            };
            return Err(Error::unavailable(format!(
                "the freeze of {text} is stored, but a grant may still happen. {obstacle}"
            )));
        }
    }
}

/// The spec with only those of its standing freezes that are wanted. Each stays in its field, whose owner may be Git.
fn keeping(lock: &Lock, is_wanted: impl Fn(&Freeze) -> bool) -> DistributedLockSpec {
    let stays = |freeze: &Freeze| lock.freezes().any(|it| it == freeze) && is_wanted(freeze);
    let mut spec = lock.spec.clone();
    spec.frozen.take_if(|freeze| !stays(freeze));
    spec.freezes.retain(stays);
    spec
}

fn shows_freezes(lock: &Lock) -> bool {
    !matches!(lock.fault, Some(Fault::Spec(_)))
}

/// A write that went by a spec that cannot be read would end freezes unseen.
fn check_readable(text: &str, lock: &Lock) -> Result<(), Error> {
    let Some(Fault::Spec(cause)) = &lock.fault else { return Ok(()) };
    Err(Error::invalid(format!(
        "nothing was changed, as the spec of {text} cannot be read ({cause}), so it grants nothing. Mend it with \
         kubectl edit, or end all its freezes (--all)"
    )))
}

fn choose(text: &str, lock: &Lock, which: Which<'_>) -> Result<Vec<Freeze>, Error> {
    if !matches!(which, Which::All) {
        check_readable(text, lock)?;
    }
    let standing: Vec<Freeze> = lock.freezes().cloned().collect();
    let mistake = match which {
        Which::TheOnly if standing.len() > 1 => format!("{text} has {} freezes", standing.len()),
        Which::WithReason(reason) if standing.is_empty() || lock.spec.all_freezes().any(|it| it.reason == reason) => {
            return Ok(standing.into_iter().filter(|freeze| freeze.reason == reason).collect());
        }
        Which::WithReason(reason) => format!("{text} has no freeze with the reason {reason:?}"),
        Which::TheOnly | Which::All => return Ok(standing),
    };
    let listed: Vec<_> = standing.iter().map(Freeze::describe).collect();
    Err(Error::invalid(format!(
        "nothing was changed, as {mistake}. Name one by its reason (--reason TEXT), or end them all (--all). It is \
         frozen {}",
        listed.join("; and ")
    )))
}

fn keeps_changing(text: &str) -> Error {
    Error::unavailable(format!(
        "nothing was changed, since someone keeps editing or deleting the lock {text}: try again"
    ))
}

fn check(lock: &str, reason: &str, length: Option<Duration>) -> Result<(), Error> {
    names::check_lock_name(lock).map_err(Error::invalid)?;
    if reason.trim().is_empty() || reason.chars().count() > MAX_NOTE_CHARS {
        return Err(Error::invalid(format!(
            "reason: write 1 to {MAX_NOTE_CHARS} characters for whoever is kept waiting"
        )));
    }
    match length {
        Some(length) if !(SECOND..=MAX_DURATION).contains(&length) => {
            Err(Error::invalid("a freeze lasts from 1s to 720h: write such a length, or none for a freeze with no end"))
        }
        _ => Ok(()),
    }
}
