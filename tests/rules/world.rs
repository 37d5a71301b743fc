//! One operator, the modelled server and a clock.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use crate::{
    api::Claim,
    rules::{Answer, Now, Request, Settings, Target},
};
use jiff::SignedDuration;

use crate::modelled::{self, Operator, Resource, Server};

pub struct World {
    pub server: Server,
    pub operator: Option<Operator>,
    pub settings: Settings,
    pub time: Duration,
    /// How wrong the operator's wall clock is.
    pub skew: SignedDuration,
    /// The claims that renew each second.
    pub renewing: BTreeSet<String>,
    /// The target whose requests fail.
    pub failing: Option<Target>,
    /// The targets whose requests the API server refuses.
    pub refused: Option<fn(&Target) -> bool>,
    /// The operator's writes to the API server since they were last counted.
    pub writes: usize,
    /// Its reads since then.
    pub reads: usize,
    pub events: Vec<String>,
}

impl World {
    pub fn new() -> Self {
        let mut world = Self {
            server: Server::default(),
            operator: None,
            settings: modelled::settings(),
            time: Duration::ZERO,
            skew: SignedDuration::ZERO,
            renewing: BTreeSet::new(),
            failing: None,
            refused: None,
            writes: 0,
            reads: 0,
            events: Vec::new(),
        };
        world.start_operator();
        world
    }

    pub fn now(&self) -> Now {
        let now = modelled::clocks(self.time);
        Now { wall: now.wall + self.skew, ..now }
    }

    pub fn start_operator(&mut self) {
        self.server.take_news();
        self.operator = Some(Operator::start(&self.server, Arc::new(self.settings.clone()), self.now()));
    }

    /// The newest claim of this holder.
    pub fn claim(&self, holder: &str) -> Option<Arc<Claim>> {
        let own = self.server.claims().filter(|claim| claim.holder() == holder);
        own.max_by_key(|claim| (!claim.is_final(), claim.meta.version)).cloned()
    }

    pub fn settle(&mut self) {
        let now = self.now();
        let Some(operator) = &mut self.operator else { return };
        for _ in 0..2000 {
            operator.hear(&self.server.take_news());
            Resource::ALL.into_iter().for_each(|resource| while operator.deliver(resource, now) {});
            let requests = operator.poll(now);
            if requests.is_empty() {
                return;
            }
            for (target, request) in requests {
                match &request {
                    Request::TellPod { pod, reason, message, .. } => {
                        self.events.push(format!("{} {reason} {message}", pod.pod.name));
                    }
                    Request::FailPod { pod, reason, message } if self.failing.is_none() => {
                        self.events.push(format!("{} {reason} {message}", pod.meta.name));
                    }
                    _ if request.is_read() => self.reads += 1,
                    _ => self.writes += usize::from(target != Target::Key),
                }
                let answer = match self.failing.as_ref() == Some(&target) {
                    true => Answer::Failed("it is down".to_owned()),
                    _ if self.refused.is_some_and(|refused| refused(&target)) => {
                        Answer::Refused("it is forbidden".to_owned())
                    }
                    false => self.server.execute(&request, now.mono),
                };
                operator.answer(&target, answer, now);
            }
        }
        panic!("the operator never comes to rest");
    }

    /// Lets time pass. The operator runs only at the moments that it asked for, and on news.
    pub fn wait(&mut self, length: Duration) {
        let end = self.time + length;
        loop {
            let renewal = (!self.renewing.is_empty()).then(|| Duration::from_secs(self.time.as_secs() + 1));
            let wake = self.operator.as_ref().and_then(Operator::next_wake);
            let Some(next) = renewal.into_iter().chain(wake).min().filter(|next| *next <= end) else { break };
            assert!(next > self.time, "the operator asks to wake in the past");
            self.time = next;
            for name in self.renewing.iter().filter(|_| renewal == Some(next)) {
                if self.server.claim(name).is_some_and(|claim| claim.status.phase.is_some()) {
                    self.server.renew_claim(name, None);
                }
            }
            self.settle();
        }
        self.time = end;
    }
}
