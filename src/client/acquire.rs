//! What to ask for.

use std::time::Duration;

use super::{
    Client, Error, Grant, Guard, Hold, Pending, check_key,
    enclosing::{Enclosing, keep_innermost},
    recall::Recalling,
    requests::{check_claim_name, check_namespace},
    task, work,
};
use crate::{
    api::{
        BadDuration, LockClaimSpec, MAX_GROUP_BYTES, MAX_HOLDER_CHARS, MAX_HOLDERS, MAX_NOTE_CHARS, MAX_SEQUENCE, Mode,
        Recovery, Span, Ttl, names,
    },
    rules::contender::{Naming, Terms},
};

/// A request for a lock. Set its options, then `.await` it for a [`Guard`] or call [`run`](Self::run).
///
/// Dropping the future, at any point, leaves the queue. A bad option is reported as [`Error::Invalid`]
/// when it is awaited.
#[derive(Clone, Debug)]
#[must_use = "nothing is asked for until this is awaited"]
pub struct Acquire {
    client: Client,
    spec: LockClaimSpec,
    claim_name: Option<String>,
    top_up: bool,
    may_return: bool,
    pub(super) reenters_enclosing: bool,
    mistake: Option<Error>,
    /// The requests that follow it. If the work of one is done, this lock is not needed either.
    later: Vec<(Client, LockClaimSpec)>,
}

impl Acquire {
    pub(super) fn new(client: Client, spec: LockClaimSpec) -> Self {
        Self {
            client,
            spec,
            claim_name: None,
            top_up: false,
            may_return: false,
            reenters_enclosing: false,
            mistake: None,
            later: Vec::new(),
        }
    }

    /// How long the hold lasts after its last renewal, from 1 s to 720 h. If this process crashes, the next in line
    /// waits up to this long. Default: the lock's, which is 30 s unless its policy says otherwise.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.spec.ttl = self.checked("ttl", Span::try_from(ttl).and_then(Ttl::try_from));
        self
    }

    /// The hold never expires. After a crash it stays until someone deletes the claim.
    pub fn no_expiry(mut self) -> Self {
        self.spec.ttl = Some(Ttl::NEVER);
        self
    }

    /// Gives up with [`Error::Busy`] after waiting this long, at most 720 h. Default: no limit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.wait_timeout = self.checked("timeout", timeout.try_into());
        self
    }

    /// Holds together with other shared holders and never beside an exclusive one, like a read lock.
    pub fn shared(mut self) -> Self {
        self.spec.mode = Mode::Shared;
        self
    }

    /// How many of a semaphore's permits to take, from 1 (the default) to 1,000.
    pub fn permits(mut self, permits: u32) -> Self {
        self.spec.permits = permits;
        self
    }

    /// Higher priorities are served first, equal ones in order of arrival. Default: 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.spec.priority = priority;
        self
    }

    /// Keeps the lock taken this long after the grant, even if it is released sooner.
    pub fn min_hold(mut self, min_hold: Duration) -> Self {
        self.spec.min_hold = self.checked("min_hold", min_hold.try_into());
        self
    }

    /// A label that tells people who asks. Requests with the same label still exclude each other. Default: the Pod's
    /// name, or `user@host`.
    pub fn holder(mut self, holder: impl Into<String>) -> Self {
        self.spec.holder = Some(holder.into());
        self
    }

    /// Why the lock is held, for people.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.spec.note = Some(note.into());
        self
    }

    /// The lock's namespace, if it is not the client's. That lock must exist and allow the client's namespace.
    pub fn lock_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.spec.lock_namespace = Some(namespace.into());
        self
    }

    /// If the hold expires or is abandoned, the lock stays taken until a person deletes the claim.
    pub fn manual_recovery(mut self) -> Self {
        self.spec.recovery = Some(Recovery::Manual);
        self
    }

    /// Enters a hold that `outer` has on the same lock: granted at once, with its token. The lock is free
    /// when both have ended. To enter a shared hold, also call [`shared`](Self::shared).
    pub fn reenter(mut self, outer: &Guard) -> Self {
        let outer = outer.stored();
        self.client = self.client.in_namespace(&outer.meta.namespace);
        self.spec.lock_namespace = self.spec.lock_namespace.or_else(|| outer.spec.lock_namespace.clone());
        self.spec.reenters = Some(outer.meta.reference());
        self
    }

    /// Under `dlock run`, enters that run's hold if it is on this lock, as a nested run does. Without this, such a request
    /// fails with the reason `Deadlock`. It fails with [`Error::Lost`] if that hold has ended.
    pub fn reenter_enclosing(mut self) -> Self {
        self.reenters_enclosing = true;
        self
    }

    /// Names the claim, so that a restarted process resumes its hold or its place in the queue.
    ///
    /// All processes that use the name at the same time share one hold, so make the name unique to the piece of work.
    pub fn claim_name(mut self, name: impl Into<String>) -> Self {
        self.claim_name = Some(name.into());
        self
    }

    /// Asks for the lock only if the work that `key` names has not succeeded yet. The key is 1 to 253 bytes of text. If
    /// the work has already succeeded, or succeeds during the wait, the request fails with [`Error::AlreadyDone`]. That
    /// answer needs no operator if the work succeeded earlier. The lock must be a mutex.
    ///
    /// Report success with [`Guard::done`], or let [`run_once`](Self::run_once) run the work and report it. If the hold
    /// ends in any other way, the next in line runs the work. That includes a crash between the work and its report.
    pub fn once(mut self, key: impl Into<String>) -> Self {
        self.spec.once = Some(key.into());
        self
    }

    /// With [`once`](Self::once) or [`run_once`](Self::run_once): lets the key lapse this long after the work
    /// succeeded, from 1 s to 720 h. The work may then run again. Default: the key is kept until it is
    /// [forgotten](Client::forget).
    pub fn remember_for(mut self, length: Duration) -> Self {
        self.spec.remember_for = self.checked("remember_for", length.try_into());
        self
    }

    /// Joins a group in which the newest request wins. The group's name is 1 to 253 bytes of text. Each earlier waiter
    /// in the same group and namespace fails with [`Error::Superseded`]. So does this request, if a newer one arrives
    /// while it waits.
    ///
    /// If the claim expires while it waits, as in an outage, the request fails with [`Error::Lost`]. It does not queue
    /// again as other requests do, because that would make it the newest of its group.
    pub fn supersede(mut self, group: impl Into<String>) -> Self {
        self.spec.supersede = Some(group.into());
        self
    }

    /// With [`supersede`](Self::supersede): the request's place in its group, such as a pipeline's number, up to
    /// 2^53 - 1. It fails with [`Error::Superseded`] if a higher number waits, holds or has held, whenever that
    /// arrived. An equal number runs again.
    pub fn sequence(mut self, number: u64) -> Self {
        self.spec.sequence = Some(number);
        self
    }

    /// Passes every [freeze](Client::freeze) of the lock, and still waits for its holders. The history shows the
    /// caller's name and the reason. Without the role `dlock-admin` in the lock's namespace, it is [`Error::Forbidden`].
    pub fn override_freeze(mut self, reason: impl Into<String>) -> Self {
        self.spec.override_freeze = Some(reason.into());
        self
    }

    /// With [`supersede`](Self::supersede): also revokes the group's older holders, and waits until they have stopped.
    pub fn preempt(mut self) -> Self {
        self.spec.preempt = true;
        self
    }

    /// Asks a pool for this item. Default: any that is free, which [`Hold::item`] then names.
    pub fn item(mut self, name: impl Into<String>) -> Self {
        self.spec.item = Some(name.into());
        self
    }

    /// Acquires the lock, runs `work`, and releases it. If the lock is lost, the work's future is dropped.
    /// If that was because the hold's time ran out, the claim is [abandoned](Guard::abandon).
    ///
    /// ```no_run
    /// # async fn migrate(token: u64) -> usize { 0 }
    /// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
    /// let applied = client.lock("db-migration").run(|grant| migrate(grant.token)).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Any error from acquiring the lock, and [`Error::Lost`] if the hold ended before the work did. A release that
    /// fails after the work ended in time is only logged. [`Error::Invalid`] if [`once`](Self::once) is set, since
    /// `run` cannot tell whether the work succeeded.
    pub async fn run<F: IntoFuture>(self, work: impl FnOnce(Grant) -> F) -> Result<F::Output, Error> {
        self.run_with_hold(|hold| work(hold.grant())).await
    }

    /// As [`run`](Self::run), for work that cannot simply be dropped, such as a blocking thread. It gets a [`Hold`]
    /// to check between its steps.
    ///
    /// Losing the lock, or dropping this future, makes the `Hold` invalid. The lock is then kept until every clone of
    /// the `Hold` is dropped, or the time already promised has run out. If a panic drops a clone, the claim is
    /// abandoned.
    ///
    /// ```no_run
    /// # fn copy_batch(token: u64) -> bool { false }
    /// # async fn example(client: dlock::Client) -> Result<(), dlock::Error> {
    /// let copy = |hold: dlock::Hold| while hold.is_valid() && copy_batch(hold.token()) {};
    /// let copied = client.lock("copy").run_with_hold(|hold| tokio::task::spawn_blocking(move || copy(hold))).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub async fn run_with_hold<F: IntoFuture>(self, work: impl FnOnce(Hold) -> F) -> Result<F::Output, Error> {
        if self.spec.once.is_some() {
            return Err(Error::invalid("run cannot tell whether the work of once succeeded: call run_once"));
        }
        work::run(self.await?, work, |_| false).await
    }

    /// As [`run_with_hold`](Self::run_with_hold) with [`once`](Self::once). The key is recorded if `work` gives `Ok`
    /// while the lock is still held. If it gives `Err`, the lock is released and the next in line tries.
    ///
    /// ```no_run
    /// # async fn migrate(token: u64) -> std::io::Result<()> { Ok(()) }
    /// # async fn example(client: dlock::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// match client.lock("schema").run_once("v7", |hold| migrate(hold.token())).await {
    ///     Ok(migrated) => migrated?,
    ///     Err(dlock::Error::AlreadyDone { .. }) => {}
    ///     Err(other) => return Err(other.into()),
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyDone`], and those of [`run`](Self::run). A failure to report success is only logged, since an
    /// error would make the caller repeat work that succeeded. To get that error, use [`Guard::done`].
    pub async fn run_once<T, E, F>(
        self,
        key: impl Into<String>,
        work: impl FnOnce(Hold) -> F,
    ) -> Result<Result<T, E>, Error>
    where
        F: IntoFuture<Output = Result<T, E>>,
    {
        work::run(self.once(key).await?, work, Result::is_ok).await
    }

    pub(crate) fn spec(&self) -> &LockClaimSpec {
        &self.spec
    }

    pub(super) fn followed_by<'a>(mut self, later: impl Iterator<Item = &'a Self>) -> Self {
        self.later = later.map(|request| (request.client.clone(), request.spec.clone())).collect();
        self
    }

    /// For a request that is made while these earlier locks of the same caller are held.
    pub(super) fn after(mut self, held: &[Guard]) -> Self {
        self.spec.enclosing.extend(held.iter().map(|guard| guard.claim().to_owned()));
        self.spec.enclosing = keep_innermost(self.spec.enclosing);
        let mut earlier = held.iter().map(Guard::stored);
        if let Some(first) = earlier.find(|it| it.spec.supersede.is_some() && it.spec.reenters.is_none()) {
            self.spec.follows = Some(first.meta.name.clone());
            // That claim stands for the request. With no number, a later one would pass for newer than it is.
            if self.spec.supersede == first.spec.supersede {
                self.spec.preempt = false;
                self.spec.supersede.take_if(|_| self.spec.sequence.is_none());
            }
        }
        self
    }

    /// Finds the claim for [`Self::reenter_enclosing`].
    pub(super) async fn with_enclosing_claim(mut self) -> Result<Self, Error> {
        if self.reenters_enclosing && self.spec.reenters.is_none() {
            self.check()?;
            self.spec.reenters = Enclosing::read(&self.client).await?.claim_to_reenter(&self.spec).await?;
        }
        Ok(self)
    }

    /// The namespace and the object name of its lock.
    pub(super) fn lock_object(&self) -> (String, String) {
        let namespace = self.spec.lock_namespace.as_deref().unwrap_or(self.client.namespace());
        (namespace.to_owned(), names::lock_object_name(&self.spec.lock))
    }

    /// For a hold that nothing here will renew: it begins with nearly its whole TTL, even after a wait.
    pub(crate) fn unrenewed(mut self) -> Self {
        self.top_up = true;
        self
    }

    /// For a named claim whose caller may hang up and ask again: dropping the wait keeps its place for a while.
    pub(crate) fn resumable(mut self) -> Self {
        self.may_return = true;
        self
    }

    /// Files the claim from a task of its own, unless its work proves to be done.
    pub(crate) fn start(self) -> Pending {
        if let Err(mistake) = self.check() {
            let (pending, mut caller) = Pending::new(self.client, &self.spec, None);
            caller.tell_outcome(Err(mistake));
            return pending;
        }
        let Self { client, mut spec, claim_name, top_up, may_return, mut later, .. } = self;
        later.insert(0, (client.clone(), spec.clone()));
        let recalling = Recalling::begin(later);
        let (pending, mut caller) = Pending::new(client.clone(), &spec, recalling.clone());
        caller.may_return = may_return;
        spec.holder.get_or_insert_with(default_holder);
        let naming = if claim_name.is_some() { Naming::Chosen } else { Naming::Random };
        let file = move |caller| {
            let terms = Terms { top_up, ..client.terms(spec, naming) };
            task::file(client, terms, claim_name, caller);
        };
        let Some(recalling) = recalling else {
            file(caller);
            return pending;
        };
        tokio::spawn(async move {
            tokio::select! {
                biased;
                // Before the grant, the only order is to leave.
                _ = caller.next_order() => {}
                found = recalling.found_soon() => match found {
                    Some(done) => caller.tell_outcome(Err(done)),
                    None => file(caller),
                },
            }
        });
        pending
    }

    fn checked<T>(&mut self, option: &str, value: Result<T, BadDuration>) -> Option<T> {
        value.map_err(|mistake| self.mistake = Some(Error::invalid(format!("{option}: {mistake}")))).ok()
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let spec = &self.spec;
        self.mistake.clone().map_or(Ok(()), Err)?;
        names::check_lock_name(&spec.lock).map_err(Error::invalid)?;
        check_namespace("namespace", self.client.namespace())?;
        spec.lock_namespace.iter().try_for_each(|namespace| check_namespace("lock namespace", namespace))?;
        self.claim_name.iter().try_for_each(|name| check_claim_name(name))?;
        if !(1..=MAX_HOLDERS).contains(&(spec.permits as usize)) {
            return Err(Error::invalid(format!("permits is {}: ask for 1 to {MAX_HOLDERS}", spec.permits)));
        }
        if let Some(key) = &spec.once {
            check_key(key).map_err(|mistake| Error::invalid(format!("once: {mistake}")))?;
            if spec.mode == Mode::Shared || spec.permits > 1 {
                return Err(Error::invalid("once needs a mutex: ask for one exclusive permit, or leave once out"));
            }
        }
        if let Some(length) = &spec.remember_for {
            check_memory(length).map_err(|mistake| Error::invalid(format!("rememberFor: {mistake}")))?;
            if spec.once.is_none() {
                return Err(Error::invalid("rememberFor says how long a key of once is kept: name one with once"));
            }
        }
        spec.supersede
            .iter()
            .try_for_each(|it| check_group(it))
            .map_err(|it| Error::invalid(format!("supersede: {it}")))?;
        if spec.preempt && spec.supersede.is_none() {
            return Err(Error::invalid("preempt revokes the holders of a group: name one with supersede"));
        }
        if spec.sequence.is_some() && spec.supersede.is_none() {
            return Err(Error::invalid("sequence orders the claims of a group: name one with supersede"));
        }
        if let Some(number) = spec.sequence.filter(|number| *number > MAX_SEQUENCE) {
            return Err(Error::invalid(format!("sequence is {number}: write 0 to {MAX_SEQUENCE}")));
        }
        if spec.override_freeze.as_ref().is_some_and(|reason| reason.trim_ascii().is_empty()) {
            return Err(Error::invalid("overrideFreeze needs a reason: write a few words for the history"));
        }
        spec.check_expanded().map_err(|mistake| Error::invalid(format!("in {mistake}")))?;
        if let Some(item) = &spec.item {
            names::check_item_name(item).map_err(Error::invalid)?;
            if spec.mode == Mode::Shared || spec.permits > 1 || spec.once.is_some() {
                return Err(Error::invalid("a claim takes one item, exclusively: leave shared, permits and once out"));
            }
        }
        for (field, text, most) in [
            ("holder", &spec.holder, MAX_HOLDER_CHARS),
            ("note", &spec.note, MAX_NOTE_CHARS),
            ("overrideFreeze", &spec.override_freeze, MAX_NOTE_CHARS),
        ] {
            let length = text.as_ref().map_or(0, |text| text.chars().count());
            if length > most {
                return Err(Error::invalid(format!("{field} has {length} characters: shorten it to at most {most}")));
            }
        }
        Ok(())
    }
}

/// What is wrong with the time for which a key of `once` is to be remembered, if anything.
pub(crate) fn check_memory(length: &Span) -> Result<(), String> {
    let is_enough = length.get() >= Duration::from_secs(1);
    is_enough.then_some(()).ok_or_else(|| format!("\"{length}\" is too short: write 1s to 720h"))
}

/// What is wrong with a group of `supersede`, if anything.
pub(crate) fn check_group(group: &str) -> Result<(), String> {
    let advice = format!("write 1 to {MAX_GROUP_BYTES} bytes of text, such as the name of what is deployed");
    match group.len() {
        0 => Err(format!("the group is empty, as from an unset variable: {advice}")),
        1..=MAX_GROUP_BYTES => Ok(()),
        length => Err(format!("the group has {length} bytes: {advice}")),
    }
}

fn default_holder() -> String {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    // A Pod's host name is its own name.
    let user = std::env::var("USER").ok().filter(|_| std::env::var_os("KUBERNETES_SERVICE_HOST").is_none());
    let holder = user.map_or_else(|| host.clone(), |user| format!("{user}@{host}"));
    holder.chars().take(MAX_HOLDER_CHARS).collect()
}
