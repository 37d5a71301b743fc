//! What clients, people and strangers do.
//!
//! A client here is the most trusting that the protocol allows: it sees each Held version of its claim at once, and
//! learns nothing else but from its own renewals. Any slower or better informed client has a window within its window.
//! The real client is a program: see [`programs`](super::programs).

use std::{sync::Arc, time::Duration};

use super::{OPERATORS, World};
use crate::{
    api::{Claim, ClaimPhase, DistributedLockSpec, JobState, LockClaimSpec, ObjectRef, Origin, Ttl},
    modelled::{NAMESPACE, OtherLock, PodLife},
    rules::contender::Window,
};

/// The values under which strangers take the backend key: a program's, another cluster's for a lock of the same
/// name, and one of a cluster that does not say which it is.
pub const STRANGERS: [&str; 3] = ["stranger", "dlock:eve:db-1:1:elsewhere/shop/db", "dlock:eve:db-1:1"];

/// Whoever filed the claim of the same name, until it has let go.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Client {
    pub uid: String,
    pub window: Window,
    pub alive: bool,
    pub(crate) renewed: Duration,
    /// Whether the lock was being deleted at some time since the claim was filed.
    pub(crate) met_deletion: bool,
}

/// Names are those of claims and Pods. A deed whose object is missing does nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Wait(Duration),
    /// With a `renewTime`, the client uses a [`Window`]. Without, it trusts the TTL from the grant.
    File(String, Box<LockClaimSpec>),
    /// The same from another namespace.
    FileFrom(&'static str, String, Box<LockClaimSpec>),
    /// Files the second claim as a re-entry of the first, if that is in use.
    Reenter(String, String),
    Renew(String),
    /// Renews with this TTL, if that is longer.
    RenewFor(String, Ttl),
    Release(String),
    Abandon(String),
    /// The client reports the work of its key as done, whether or not it still holds, and leaves the claim.
    Succeed(String),
    /// `dlock forget` of this key.
    Forget(String),
    /// The client renews and releases no more, and may be acting until its window ends.
    Die(String),
    Revoke(String),
    /// A person deletes an Expired claim.
    Recover(String),
    /// A person deletes a claim whose client has left it.
    DeleteClaim(String),
    /// `break --now` of the oldest holder.
    Break,
    /// The same by the lock's owner, who leaves the claim to the operator.
    BreakThroughLock,
    /// Creates the lock or changes its policy, and leaves `spec.holder` and a freeze as they are.
    Apply(Box<DistributedLockSpec>),
    SetHolder(Option<String>),
    /// For this long on a true clock, or with no end.
    Freeze(Option<Duration>),
    Unfreeze,
    /// The same for a second freeze.
    FreezeToo(Option<Duration>),
    UnfreezeToo,
    /// An administrator lets this claim pass every freeze.
    Override(String),
    /// The lock's owner revokes this claim's hold through the lock.
    TakeBack(String),
    DeleteLock,
    /// Force, if the lock is then deleted.
    StripFinalizers,
    /// The lock is removed by force while no operator runs, and they start again.
    RemoveLockUnseen,
    /// A program asks for the lock, and works from its grant until it is told to finish or must stop.
    Start(String, Box<LockClaimSpec>),
    /// Its work ends, or it leaves the queue.
    Finish(String),
    /// Its process ends with no clean-up, unless it has begun to take up a grant.
    Exit(String),
    /// It stops its work ahead of the deadline, as `dlock run` does.
    StopEarly(String),
    ExtendTtl(String, Ttl),
    HandOver(String),
    /// The two requests of a take-over, by the taker's turn. After the second, a program continues the hold.
    ReadToTakeOver(&'static str),
    SwapToTakeOver(&'static str),
    /// With its further locks.
    CreatePod(String, Box<LockClaimSpec>, Vec<&'static str>),
    OtherLock(String, OtherLock),
    OrphanPod(String),
    SetJobState(String, JobState),
    SetPodLife(String, PodLife),
    DeletePod(String),
    UnlabelPod(String),
    DeleteClaimOfPod(String),
    RevokeClaimOfPod(String),
    /// By its place in [`STRANGERS`].
    StrangerTakes(usize, Duration),
    StrangerLeaves,
    NeighbourTakesKey,
    NeighbourVanishes,
    EvictKey,
    /// This operator begins to lead.
    RaiseOffset(usize),
    /// Of etcd.
    Snapshot,
    /// With this bump of the revision. Both operators are then paused.
    Restore(u64),
    RestoreNamespace,
    DeleteNamespace(&'static str),
}

impl World {
    pub fn perform(&mut self, deed: &Deed) {
        self.narrate(|| format!("{deed:?}"));
        let now = self.now;
        match deed {
            Deed::Wait(length) => self.pass_time(*length),
            Deed::File(name, spec) => self.file(NAMESPACE, name, LockClaimSpec::clone(spec)),
            Deed::FileFrom(namespace, name, spec) => {
                let lock_namespace = Some(NAMESPACE.to_owned());
                self.file(namespace, name, LockClaimSpec { lock_namespace, ..LockClaimSpec::clone(spec) });
            }
            Deed::Reenter(parent, name) => {
                if let Some(held) = self.server.claim(parent).filter(|_| self.is_using(parent)).cloned() {
                    let reenters = Some(ObjectRef { name: parent.clone(), uid: held.meta.uid.clone() });
                    let renew_time = held.spec.renew_time.as_ref().map(|_| "0".to_owned());
                    let spec = LockClaimSpec { reenters, renew_time, revoke: None, once: None, ..held.spec.clone() };
                    self.file(&held.meta.namespace, name, spec);
                }
            }
            Deed::Renew(name) => {
                if let Some(answer) = self.land_renewal(name, None) {
                    self.answer_client(now, &answer);
                }
            }
            Deed::RenewFor(name, ttl) => {
                if let Some(answer) = self.land_renewal(name, Some(ttl)) {
                    self.answer_client(now, &answer);
                }
            }
            Deed::Abandon(name) => {
                if let Some(client) = self.clients.remove(name) {
                    self.judge.let_go(|grant| grant.uid == client.uid);
                    self.server.abandon_claim(name, "it failed");
                }
            }
            Deed::Succeed(name) => {
                if let Some(client) = self.clients.remove(name) {
                    self.judge.let_go(|grant| grant.uid == client.uid);
                    self.server.report_done(name);
                }
                self.succeed_in_program(name);
            }
            Deed::Forget(key) => {
                if self.is_recorded(key) {
                    self.judge.successes.excuse(key);
                    self.server.forget(key, now);
                }
            }
            Deed::Start(name, spec) => self.start_program(name, spec),
            Deed::Finish(name) => self.finish_program(name),
            Deed::Exit(name) => self.exit_program(name),
            Deed::StopEarly(name) => self.stop_program_early(name),
            Deed::ExtendTtl(name, ttl) => self.extend_ttl_of_program(name, ttl),
            Deed::HandOver(name) => self.hand_over(name),
            Deed::ReadToTakeOver(turn) => self.read_to_take_over(turn),
            Deed::SwapToTakeOver(turn) => self.swap_to_take_over(turn),
            Deed::Release(name) => self.release(name),
            Deed::Die(name) => self.clients.get_mut(name).into_iter().for_each(|client| client.alive = false),
            Deed::Revoke(name) => _ = self.server.revoke_claim(name, "stop"),
            Deed::Recover(name) => {
                if self.server.claim(name).is_some_and(|claim| claim.is_final()) {
                    self.server.delete_claim(name);
                }
            }
            Deed::DeleteClaim(name) => self.server.delete_claim(name),
            Deed::Break | Deed::BreakThroughLock => self.break_oldest(*deed == Deed::Break),
            Deed::Apply(policy) => {
                let DistributedLockSpec { holder, frozen, freezes, .. } =
                    self.server.lock().map(|lock| lock.spec.clone()).unwrap_or_default();
                let spec = DistributedLockSpec { holder, frozen, freezes, ..DistributedLockSpec::clone(policy) };
                _ = self.server.apply_lock(spec, now);
            }
            Deed::Freeze(length) => self.server.freeze(length.map(|length| now + length), now),
            Deed::Unfreeze => self.server.unfreeze(now),
            Deed::FreezeToo(length) => self.server.freeze_too(length.map(|length| now + length), now),
            Deed::UnfreezeToo => self.server.unfreeze_too(now),
            Deed::Override(name) => self.server.record_override(name),
            Deed::TakeBack(name) => self.server.revoke_through_lock(name),
            Deed::SetHolder(holder) => self.set_holder(holder),
            Deed::DeleteLock => {
                self.judge.let_go(|grant| grant.origin == Origin::Holder);
                self.server.delete_lock();
            }
            Deed::StripFinalizers => {
                self.judge.excuse(|_| true);
                self.judge.lock_was_forced = true;
                self.server.strip_finalizers();
            }
            Deed::RemoveLockUnseen => {
                [Deed::StripFinalizers, Deed::DeleteLock].iter().for_each(|deed| self.perform(deed));
                (0..OPERATORS).for_each(|operator| self.crash(operator));
            }
            Deed::CreatePod(name, spec, more) => self.server.create_pod(name, LockClaimSpec::clone(spec), more, now),
            Deed::OtherLock(name, act) => self.server.act_as_other_lock(name, *act),
            Deed::OrphanPod(name) => self.server.orphan_pod(name),
            Deed::SetJobState(name, state) => {
                self.server.set_job_state(name, *state);
                self.note_jobs_that_are_over();
            }
            Deed::SetPodLife(name, life) => self.server.set_pod_life(name, *life),
            Deed::DeletePod(name) => self.server.delete_pod(name),
            Deed::UnlabelPod(name) => self.server.unlabel_pod(name),
            Deed::DeleteClaimOfPod(name) => {
                if let Some(claim) = self.claim_of_pod(name).cloned() {
                    self.server.delete_claim(&claim.meta.name);
                }
            }
            Deed::RevokeClaimOfPod(name) => {
                if let Some(claim) = self.claim_of_pod(name).cloned() {
                    self.server.revoke_claim(&claim.meta.name, "stop");
                }
            }
            Deed::StrangerTakes(who, lease) => _ = self.server.stranger_takes_key(STRANGERS[*who], Some(*lease), now),
            Deed::NeighbourTakesKey => _ = self.server.neighbour_takes_key(now),
            Deed::NeighbourVanishes => {
                self.judge.lock_was_forced |= self.server.neighbours_value().is_some();
                self.server.neighbour_vanishes();
            }
            Deed::StrangerLeaves => {
                if self.server.key(now).is_some_and(|key| STRANGERS.contains(&key.value.as_str())) {
                    self.server.drop_key();
                }
            }
            Deed::RaiseOffset(operator) => {
                self.raise_offset(*operator);
                self.decide(*operator);
            }
            Deed::Snapshot => self.take_snapshot(),
            Deed::Restore(bump) => self.restore(*bump),
            Deed::RestoreNamespace => self.restore_namespace(),
            Deed::DeleteNamespace(namespace) => self.delete_namespace(namespace),
            Deed::EvictKey => {
                self.judge.note_eviction(now);
                self.server.drop_key();
            }
        }
        self.publish();
    }

    /// A renewal reaches the server. Its answer may follow later, or never.
    pub fn land_renewal(&mut self, name: &str, ttl: Option<&Ttl>) -> Option<Arc<Claim>> {
        let client = self.clients.get_mut(name)?;
        let claim = self.server.claim(name).filter(|it| it.status.phase.is_some() && it.spec.renew_time.is_some())?;
        if !claim.is_final() {
            client.renewed = self.now;
        }
        let present = claim.spec.ttl.as_ref().or(claim.status.ttl.as_ref());
        let ttl = ttl.filter(|ttl| present.is_some_and(|present| ttl.outlasts(present)));
        let answer = self.server.renew_claim(name, ttl);
        self.publish();
        answer
    }

    pub fn answer_client(&mut self, sent: Duration, answer: &Claim) {
        if let Some(client) = self.clients.get_mut(&answer.meta.name) {
            client.window.answered(sent, answer);
        }
        self.judge_users();
    }

    pub(crate) fn show_client(&mut self, claim: &Claim) {
        if claim.status.phase == Some(ClaimPhase::Held)
            && let Some(client) = self.clients.get_mut(&claim.meta.name)
        {
            client.window.saw(claim);
        }
    }

    pub fn claim_of_pod(&self, pod: &str) -> Option<&Arc<Claim>> {
        self.server.claims().find(|claim| match &claim.spec.job {
            Some(job) => self.server.job_of(pod) == Some(job),
            None => claim.spec.pod.as_ref().is_some_and(|it| it.name == pod),
        })
    }

    pub(crate) fn file(&mut self, namespace: &str, name: &str, spec: LockClaimSpec) {
        let claim = self.server.file_claim(namespace, name, Origin::User, spec, self.now);
        let (uid, mut window) = (claim.meta.uid.clone(), Window::default());
        window.answered(self.now, &claim);
        let client = Client { uid, window, alive: true, renewed: self.now, met_deletion: false };
        self.clients.insert(name.to_owned(), client);
    }

    fn release(&mut self, name: &str) {
        let Some(client) = self.clients.remove(name) else { return };
        self.judge.let_go(|grant| grant.uid == client.uid);
        if self.server.claim(name).is_some_and(|claim| !claim.has_ended_uncleanly()) {
            self.server.delete_claim(name);
        }
    }

    fn break_oldest(&mut self, deletes_claim: bool) {
        let Some(entry) = self.server.lock().and_then(|lock| lock.status.holders.first()).cloned() else { return };
        self.judge.excuse(|grant| grant.uid == entry.uid || (grant.pod.is_some() && grant.pod == entry.pod));
        self.server.annotate_broken(vec![entry.uid.clone()]);
        if deletes_claim && self.server.claim(&entry.claim).is_some_and(|claim| claim.meta.uid == entry.uid) {
            self.server.delete_claim(&entry.claim);
        }
    }

    fn set_holder(&mut self, holder: &Option<String>) {
        let before = self.server.lock().and_then(|lock| lock.spec.holder.clone());
        if before != *holder && self.server.edit_lock(self.now, |spec| spec.holder.clone_from(holder)).is_ok() {
            self.judge.let_go(|grant| grant.origin == Origin::Holder);
        }
    }
}
