//! `dlock break`: takes a lock from its holders.

mod choice;
mod words;

use std::{
    collections::{BTreeSet, HashSet},
    future::pending,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::choice::Choice;
use super::{
    args::{lock_name, reason, span},
    exit::{Code, Failure},
    global::Global,
    no_such_lock,
    output::{self, count},
    remedy, status,
    table::cell_if,
};
use crate::{
    api::{self, Entry, Lock, Revocation, Span, text::printable},
    client::{Client, Error, Holding, Inspection, Presence},
    rest::Resource,
    rules::timing::{CATCHING_UP, PATIENCE},
};

const POLL: Duration = Duration::from_millis(250);
const PARALLEL_WRITES: usize = 8;
/// The most holders to describe one by one.
const DESCRIBED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The lock
    #[arg(value_parser = lock_name)]
    lock: String,
    /// The reason, which the holders are told
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    /// Free the lock at once, even if a holder is still working
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    choice: Choice,
    /// Delete the Pods that hold it, with your own rights. A Job's new Pods queue again
    #[arg(long)]
    delete_pod: bool,
    /// Stop waiting after this long, with exit code 75. The holders stay revoked [default: no limit]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = span)]
    wait: Option<Span>,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    let Some(inspection) = once_listed(&client, &args.lock).await? else {
        return output::print(no_such_lock::explain(&client, global, &args.lock, false).await);
    };
    let holds = args.choice.holds(&args.lock, &inspection.lock)?;
    if holds.is_empty() {
        let status = &inspection.lock.status;
        if let Some(ready) = status.external_holder.as_ref().and(status.ready()) {
            let advice = "stop the program that set the key, or break the other lock that holds it";
            let message = format!("dlock never deletes a backend key that others hold: {advice}. {}", ready.message);
            return Err(Failure::new(Code::Busy, message));
        }
        let later = status.holder.as_ref().map(|holder| format!(" with such a token. {holder} got it later"));
        return output::print(printable(&format!(
            "nothing to break: {} has no holder{}",
            args.lock,
            later.unwrap_or_default()
        )));
    }
    let by = client.user_name().await;
    let mut breaker = Breaker { args: &args, global, client, by, holds, handled: HashSet::new(), said: HashSet::new() };
    let holders: Vec<_> = breaker.targets(&inspection).map(|target| target.entry.holder.clone()).collect();
    breaker.act(&inspection).await?;
    let jobs = breaker.targets(&inspection).filter_map(|it| words::job_goes_on(&inspection.lock, it, args.now, global));
    jobs.take(DESCRIBED).for_each(output::say);
    tokio::select! {
        freed = breaker.until_free() => freed?,
        () = async { match &args.wait { Some(wait) => sleep(wait.get()).await, None => pending().await } } => {
            return Err(Failure::new(Code::Busy, format!("{} is revoked but not free yet: see `dlock status`", args.lock)));
        }
    }
    let who = if let [only] = &holders[..] { only.clone() } else { count(holders.len(), "holder") };
    output::print(printable(&format!("freed {} from {who}", args.lock)))
}

/// Gives the lock a moment to list a holder that was granted ahead, or the history would miss who broke it.
async fn once_listed(client: &Client, lock: &str) -> Result<Option<Inspection>, Error> {
    let end = Instant::now() + CATCHING_UP;
    loop {
        let inspection = client.inspect_stored(lock).await?;
        if inspection.as_ref().is_none_or(|it| !it.is_behind) || Instant::now() > end {
            return Ok(inspection);
        }
        sleep(POLL).await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Revoke,
    /// A Job may have started Pods until the operator saw the revocation.
    DeleteLastPods,
    Delete,
}

struct Breaker<'a> {
    args: &'a Args,
    global: &'a Global,
    client: Client,
    /// Who breaks it, for the history.
    by: Option<String>,
    holds: HashSet<String>,
    /// The step last taken for each claim's UID.
    handled: HashSet<(String, Step)>,
    /// The entries that have been described, whether they had ended then, and whether they had several Pods.
    said: HashSet<(String, bool, bool)>,
}

impl Breaker<'_> {
    fn targets<'i>(&self, inspection: &'i Inspection) -> impl Iterator<Item = &'i Holding> {
        inspection.holders.iter().filter(|holding| self.holds.contains(holding.entry.hold()))
    }

    fn step(&self, entry: &Entry) -> Step {
        if self.args.now || entry.awaits_recovery() {
            Step::Delete
        } else if self.args.delete_pod && entry.job.is_some() && entry.revoked.is_some() {
            Step::DeleteLastPods
        } else {
            Step::Revoke
        }
    }

    /// Takes the steps that are due and not yet taken. Says whether there were any.
    async fn act(&mut self, inspection: &Inspection) -> Result<bool, Failure> {
        let key = |target: &Holding| (target.entry.uid.clone(), self.step(&target.entry));
        let due: Vec<_> = self.targets(inspection).filter(|target| !self.handled.contains(&key(target))).collect();
        let is_marked = self.args.now && !due.is_empty() && self.mark_broken(inspection, &due).await?;
        let steps = stream::iter(&due).map(async |target| Ok::<_, Error>((*target, self.end_claim(target).await?)));
        let denials: Vec<_> = steps.buffer_unordered(PARALLEL_WRITES).try_collect().await?;
        let denials = denials.into_iter().filter_map(|(target, denial)| Some((target, denial?)));
        let put_off = if is_marked { Vec::new() } else { self.end_through_lock(inspection, denials.collect()).await? };
        self.delete_pods(&due).await?;
        let taken: Vec<_> = due.iter().filter(|it| !put_off.contains(&&it.entry.uid)).map(|it| key(it)).collect();
        self.handled.extend(taken);
        Ok(!due.is_empty())
    }

    /// Tells the operator to drop the entries, and says whether it may. Plain holds go without, so a user can break them.
    async fn mark_broken(&self, inspection: &Inspection, due: &[&Holding]) -> Result<bool, Failure> {
        let lock = &inspection.lock;
        let marked = self.mark(lock, (api::BREAK_ANNOTATION, &lock.broken), due).await;
        match (marked, due.iter().find_map(|target| outlives_claim(&target.entry))) {
            (Err(Error::Forbidden { .. }), None) => Ok(false),
            (Err(Error::Forbidden { .. }), Some(what)) => {
                let has_other_way = !due.iter().any(|target| target.entry.has_lost_claim());
                let (namespace, or) = (&lock.meta.namespace, cell_if(has_other_way, ", or break without --now"));
                let message = format!("overriding {what} needs the role dlock-admin in {namespace}: ask for it{or}");
                Err(Failure::new(Code::Forbidden, message))
            }
            (marked, _) => Ok(marked.map(|()| true)?),
        }
    }

    /// The owner of a lock needs no right to the claims. Gives the UIDs whose recovery must wait for their delay.
    async fn end_through_lock<'i>(
        &self,
        inspection: &Inspection,
        denials: Vec<(&'i Holding, Error)>,
    ) -> Result<Vec<&'i String>, Error> {
        let (lock, targets) = (&inspection.lock, denials.iter().map(|(target, _)| *target));
        let (to_delete, to_revoke): (Vec<_>, Vec<_>) = targets.partition(|it| self.step(&it.entry) == Step::Delete);
        let is_resting = |it: &&Holding| {
            !self.args.now && status::rest_end(&it.entry).is_some_and(|(end, _)| Timestamp::now() < end)
        };
        let (resting, to_delete): (Vec<_>, Vec<_>) = to_delete.into_iter().partition(is_resting);
        for (annotation, targets) in
            [((api::REVOKE_ANNOTATION, &lock.revoked), to_revoke), ((api::BREAK_ANNOTATION, &lock.broken), to_delete)]
        {
            match self.mark(lock, annotation, &targets).await {
                Err(Error::Forbidden { .. }) => return Err(denials[0].1.clone()),
                marked => marked?,
            }
        }
        Ok(resting.into_iter().map(|target| &target.entry.uid).collect())
    }

    /// Adds the targets to those that an annotation of the lock names.
    async fn mark(
        &self,
        lock: &Lock,
        (annotation, earlier): (&str, &Vec<String>),
        targets: &[&Holding],
    ) -> Result<(), Error> {
        if targets.is_empty() {
            return Ok(());
        }
        let earlier = earlier.iter().filter(|uid| lock.status.entry(uid).is_some());
        let uids: BTreeSet<_> =
            earlier.chain(targets.iter().map(|target| &target.entry.uid)).map(String::as_str).collect();
        let why = Revocation { by: self.by.clone(), reason: self.args.reason.clone() };
        let why = json!(api::BreakReason::new(why, targets.iter().map(|target| &*target.entry.uid))).to_string();
        let annotations = json!({annotation: Vec::from_iter(uids).join(","), api::BREAK_REASON_ANNOTATION: why});
        let patch = json!({"metadata": {"annotations": annotations}});
        self.client.patch_if_present(Resource::Locks.stored(&lock.meta), &lock.meta.uid, patch).await
    }

    /// Gives the denial, if the caller has no right to the claim.
    async fn end_claim(&self, Holding { entry, claim }: &Holding) -> Result<Option<Error>, Error> {
        let (object, reason) = (Resource::Claims.object(&entry.namespace, &entry.claim), &self.args.reason);
        let ended = async {
            if entry.ended.is_none() && (self.args.now || claim.as_ref().is_none_or(|it| it.spec.revoke.is_none())) {
                let mut annotations = json!({api::REVOKED_BY_ANNOTATION: self.by});
                if self.args.now {
                    annotations[api::BROKEN_ANNOTATION] = json!(reason);
                }
                let patch = json!({"metadata": {"annotations": annotations}, "spec": {"revoke": reason}});
                self.client.patch_if_present(object, &entry.uid, patch).await?;
            }
            match self.step(entry) {
                // Its namespace may be gone, and the caller's rights there with it.
                Step::Delete if !entry.has_lost_claim() => self.client.delete_if_present(object, &entry.uid).await,
                _ => Ok(()),
            }
        };
        match ended.await {
            Err(denial @ Error::Forbidden { .. }) => Ok(Some(denial)),
            ended => ended.map(|()| None),
        }
    }

    async fn delete_pods(&self, targets: &[&Holding]) -> Result<(), Error> {
        let entries = targets.iter().map(|it| &it.entry).filter(|entry| self.args.delete_pod && entry.ended.is_none());
        let pods = entries.flat_map(|entry| remedy::pods(entry).into_iter().map(move |pod| (&entry.namespace, pod)));
        let deletions = stream::iter(pods).map(async |(namespace, pod)| {
            self.client.delete_if_present(Resource::Pods.object(namespace, &pod.name), &pod.uid).await
        });
        deletions.buffer_unordered(PARALLEL_WRITES).try_collect().await
    }

    async fn until_free(&mut self) -> Result<(), Failure> {
        let mut last_progress = (Instant::now(), usize::MAX);
        loop {
            let started = Instant::now();
            let Some(inspection) = self.client.inspect_stored(&self.args.lock).await? else { return Ok(()) };
            let pause = status::pause(POLL, started);
            let left: Vec<_> = self.targets(&inspection).collect();
            if left.is_empty() {
                return Ok(());
            }
            if let Some(lost) = left.iter().find(|target| target.entry.has_lost_claim() && !self.args.now) {
                return Err(Failure::new(Code::Busy, words::claim_is_lost(&inspection.lock, &lost.entry, self.global)));
            }
            let (unseen, seen): (Vec<_>, Vec<_>) =
                left.into_iter().partition(|target| self.awaits_operator(&inspection.lock, target));
            if self.act(&inspection).await? || unseen.is_empty() || unseen.len() < last_progress.1 {
                last_progress = (Instant::now(), unseen.len());
            } else if last_progress.0.elapsed() > PATIENCE {
                let operator = self.client.operator().await;
                let why = operator.explain(self.client.namespace());
                if operator != Presence::Running {
                    return Err(Failure::new(Code::Unavailable, format!("the break takes effect later. So far {why}")));
                }
                output::say(format!("still waiting: {why}"));
                last_progress.0 = Instant::now();
            }
            for target in seen.into_iter().take(DESCRIBED) {
                let entry = &target.entry;
                if self.said.insert((entry.uid.clone(), entry.ended.is_some(), remedy::pods(entry).len() > 1)) {
                    output::say(words::awaited(&inspection.lock, target, self.args.delete_pod, self.global));
                }
            }
            sleep(pause).await;
        }
    }

    /// Whether the entry would not look like this if an operator had seen the last step.
    fn awaits_operator(&self, lock: &Lock, target @ Holding { entry, .. }: &Holding) -> bool {
        let is_to_be_revoked = entry.revoked.is_none() && !remedy::cannot_be_revoked(lock, target);
        self.step(entry) == Step::Delete || (is_to_be_revoked && entry.ended.is_none())
    }
}

/// What keeps an entry on the lock once its claim is deleted.
fn outlives_claim(entry: &Entry) -> Option<&'static str> {
    match &entry.ended {
        None if entry.pod.is_some() => Some("a Pod's hold"),
        None if entry.job.is_some() => Some("a Job's hold"),
        Some(_) if entry.has_lost_claim() => Some("a recovery whose claim is lost"),
        Some(end) if end.rest.is_some() => Some("a recovery delay"),
        _ => entry.min_hold.as_ref().map(|_| "a minimum hold"),
    }
}
