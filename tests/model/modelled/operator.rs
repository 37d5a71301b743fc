//! One operator as `src/operator/engine.rs` runs it: the real arbiter, behind three watches that lag independently.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use crate::{
    api::PodId,
    rules::{Answer, Arbiter, Fact, Now, Request, Settings, Target, TokenBase, Verdict, Waits},
};

use super::{Server, lock_id, server::is_watched};

/// What a watch follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Lock,
    Claims,
    Pods,
}

impl Resource {
    pub const ALL: [Self; 3] = [Self::Lock, Self::Claims, Self::Pods];

    pub fn of(fact: &Fact) -> Self {
        match fact {
            Fact::Lock(_) | Fact::LockAbsent(_) => Self::Lock,
            Fact::Claim(_) | Fact::ClaimListed(_) | Fact::ClaimDeleted(_) | Fact::ClaimUnlisted(_) => Self::Claims,
            Fact::Pod(_) | Fact::PodUnlisted(_) => Self::Pods,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operator {
    arbiter: Arbiter,
    waits: Waits,
    next_look: Option<Duration>,
    settings: Arc<Settings>,
    /// What each watch has yet to show.
    backlogs: [VecDeque<Fact>; 3],
    watched_pods: BTreeSet<PodId>,
}

impl Operator {
    /// One that has just listed everything. Take the server's news first: they are older than the lists.
    pub fn start(server: &Server, settings: Arc<Settings>, now: Now) -> Self {
        let arbiter = Arbiter::new(lock_id(), Arc::clone(&settings));
        let (waits, next_look, backlogs, watched_pods) = Default::default();
        let mut operator = Self { arbiter, waits, next_look, settings, backlogs, watched_pods };
        Resource::ALL.into_iter().for_each(|resource| operator.relist(resource, server, now));
        operator
    }

    /// What `src/operator/installation.rs` does, in one step.
    pub fn raise_offset(&mut self, server: &mut Server, now: Now) {
        let tokens =
            TokenBase::raised(server.offset.max(self.settings.tokens.offset), server.present_version(), now.wall, 0);
        server.offset = tokens.offset;
        self.settings = Arc::new(Settings { tokens, ..Settings::clone(&self.settings) });
        self.arbiter.reconfigure(Arc::clone(&self.settings));
    }

    pub fn arbiter(&self) -> &Arbiter {
        &self.arbiter
    }

    /// Queues the server's news behind what the watches have yet to show.
    pub fn hear(&mut self, news: &[Fact]) {
        news.iter().for_each(|fact| self.backlogs[Resource::of(fact) as usize].push_back(fact.clone()));
    }

    pub fn backlog(&self, resource: Resource) -> usize {
        self.backlogs[resource as usize].len()
    }

    /// Shows the arbiter the next event of one watch, and says whether there was one.
    pub fn deliver(&mut self, resource: Resource, now: Now) -> bool {
        self.backlogs[resource as usize].pop_front().map(|fact| self.observe(fact, now)).is_some()
    }

    /// Drops what one watch has yet to show, and lists the resource instead.
    pub fn relist(&mut self, resource: Resource, server: &Server, now: Now) {
        self.backlogs[resource as usize].clear();
        let facts: Vec<Fact> = match resource {
            Resource::Lock => vec![server.lock.clone().map_or(Fact::LockAbsent(server.lock_version), Fact::Lock)],
            Resource::Claims => {
                let absent = self.arbiter.claim_uids().filter(|uid| server.claims().all(|it| it.meta.uid != *uid));
                let absent = absent.map(|uid| Fact::ClaimUnlisted(uid.to_owned()));
                absent.chain(server.claims().cloned().map(Fact::ClaimListed)).collect()
            }
            Resource::Pods => {
                let listed = || server.pods().filter(|pod| is_watched(pod));
                let absent = self.watched_pods.iter().filter(|id| listed().all(|pod| pod.id() != **id));
                absent.cloned().map(Fact::PodUnlisted).chain(listed().cloned().map(Fact::Pod)).collect()
            }
        };
        facts.into_iter().for_each(|fact| self.observe(fact, now));
    }

    /// Shows the arbiter a fact at once, past the backlogs.
    pub fn observe(&mut self, fact: Fact, now: Now) {
        match &fact {
            Fact::Pod(pod) => _ = self.watched_pods.insert(pod.id()),
            Fact::PodUnlisted(id) => _ = self.watched_pods.remove(id),
            _ => {}
        }
        self.arbiter.observe(fact, now);
    }

    /// The requests to send. As in the engine, an arbiter that knows nothing worth keeping is forgotten.
    pub fn poll(&mut self, now: Now) -> Vec<(Target, Request)> {
        let mut requests = self.arbiter.poll(now);
        let verdicts = self.waits.judge([(&lock_id(), &self.arbiter)].into_iter(), now);
        self.next_look = self.waits.next_wake(now);
        for verdict in verdicts {
            self.refuse(verdict, now);
            requests.extend(self.arbiter.poll(now));
        }
        self.arbiter.assert_invariants();
        self.arbiter.assert_nothing_is_overlooked(now);
        if self.arbiter.is_empty() {
            self.arbiter = Arbiter::new(lock_id(), Arc::clone(&self.settings));
        }
        requests
    }

    pub fn refuse(&mut self, Verdict { uid, why, .. }: Verdict, now: Now) {
        self.arbiter.refuse(&uid, why, now);
    }

    pub fn answer(&mut self, target: &Target, answer: Answer, now: Now) {
        self.arbiter.answer(target, answer, now);
    }

    pub fn note_outage_over(&mut self, now: Now) {
        self.arbiter.note_outage_over(now);
    }

    pub fn next_wake(&self) -> Option<Duration> {
        self.arbiter.next_wake().into_iter().chain(self.next_look).min()
    }

    /// As the only operator, with no lag and no fault, does all that is due at `now`. Gives the requests it sent.
    pub fn run(&mut self, server: &mut Server, now: Now) -> Vec<Request> {
        let mut sent = Vec::new();
        loop {
            self.hear(&server.take_news());
            Resource::ALL.into_iter().for_each(|resource| while self.deliver(resource, now) {});
            let requests = self.poll(now);
            if requests.is_empty() {
                return sent;
            }
            for (target, request) in requests {
                self.answer(&target, server.execute(&request, now.mono), now);
                sent.push(request);
            }
            assert!(sent.len() < 100_000, "the operator never comes to rest: {:?}", sent.last());
        }
    }
}
