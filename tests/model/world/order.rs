//! Whether a grant passes a waiter.

use std::cmp::Reverse;

use super::{Promise, World, judge::may_have};
use crate::{
    api::{Claim, DistributedLockStatus, Entry, Lock, Mode, Origin, Recovery},
    modelled::NAMESPACE,
    rules::Request,
};

impl World {
    /// Judges a write that can win its swap. An earlier claim counts whether or not the operator has seen it; a later
    /// one of higher priority only if it has.
    pub(crate) fn judge_order(&mut self, operator: usize, request: &Request) {
        match request {
            Request::WriteLock { lock, status } => self.judge_entries(operator, lock, status),
            Request::WriteClaim { claim, status, .. } if status.granted_ahead && claim.is_queued() => {
                let lock = self.seats[operator].operator.arbiter().lock().cloned().unwrap_or_default();
                let holders = vec![Entry::new(claim, 0, 0, claim.meta.created)];
                self.judge_entries(operator, &lock, &DistributedLockStatus { holders, ..lock.status.clone() });
            }
            _ => {}
        }
    }

    fn judge_entries(&mut self, operator: usize, lock: &Lock, status: &DistributedLockStatus) {
        let added = status.holders.iter().filter(|it| it.reenters.is_none() && lock.status.entry(&it.uid).is_none());
        let added = added.filter(|entry| !self.judge.ahead.is_caught_up_by(entry));
        let mut granted =
            added.filter_map(|entry| self.server.claim(&entry.claim).filter(|it| it.meta.uid == entry.uid));
        let seen = |claim: &Claim| self.seats[operator].operator.arbiter().claim_uids().any(|it| it == claim.meta.uid);
        let rank = |claim: &Claim| (Reverse(claim.spec.priority), serial(claim));
        let passed = granted.find_map(|granted| {
            let item = status.entry(&granted.meta.uid)?.item.as_deref();
            let ahead = self.server.claims().filter(|it| rank(it) < rank(granted) && may_have(it, item, lock));
            let is_hotfix = status.entry(&granted.meta.uid)?.freeze_override.is_some();
            let mut ahead = ahead.filter(|it| !is_hotfix || lock.overrides.contains_key(&it.meta.uid));
            let waiter = ahead.find(|it| (serial(it) < serial(granted) || seen(it)) && self.waits(it, lock, status))?;
            Some(format!("{} passes {}", granted.meta.uid, waiter.meta.uid))
        });
        if let Some(detail) = passed {
            self.judge.breach(Promise::Order, detail);
        }
    }

    fn waits(&self, claim: &Claim, lock: &Lock, status: &DistributedLockStatus) -> bool {
        let (meta, spec) = (&claim.meta, &claim.spec);
        let wanted = match claim.origin {
            Origin::User => true,
            Origin::Holder => status.holder_claim.as_ref().is_some_and(|it| it.uid.as_ref() == Some(&meta.uid)),
            Origin::Pod => spec.pod.as_ref().is_some_and(|own| {
                let pod = self.server.pod(&own.name).filter(|pod| pod.meta.uid == own.uid);
                let asks = pod.is_some_and(|pod| pod.asks().iter().any(|ask| ask.claim == meta.name));
                // A Job waits for as long as its first Pod does, unless it has a hold already.
                let job_holds = lock.status.holders.iter().any(|it| it.job.is_some() && it.claim == meta.name);
                let job_waits = pod.is_some_and(|pod| pod.gated) && !job_holds;
                asks && self.server.pod_may_run(&own.name) && (spec.job.is_none() || job_waits)
            }),
        };
        wanted
            && claim.is_queued()
            && status.entry(&meta.uid).is_none()
            && spec.revoke.is_none()
            && spec.abandon.is_none()
            && !spec.done
            && (spec.once.is_none() || (lock.spec.permits == 1 && !self.judge.successes.may_skip(claim)))
            && spec.reenters.is_none()
            && !self.server.has_higher_number(claim)
            && (spec.override_freeze.is_none() || lock.overrides.contains_key(&meta.uid))
            && (spec.mode == Mode::Shared || spec.permits <= lock.spec.permits)
            && (meta.namespace == NAMESPACE || lock.spec.allowed_namespaces.contains(&meta.namespace))
            && (spec.recovery != Some(Recovery::Manual) || lock.spec.max_hold.is_none())
    }
}

/// The order of creation, with which the modelled server ends each UID.
pub fn serial(claim: &Claim) -> u64 {
    claim.meta.uid.rsplit('-').next().and_then(|serial| serial.parse().ok()).expect("a modelled UID")
}
