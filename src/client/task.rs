//! The task that drives one contender. It outlives its caller, so that giving up leaves no claim behind.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use tokio::task::JoinHandle;

use super::{
    Client, Error,
    cause::{is_busy_operator, with_cause},
    clock,
    feed::Subscription,
    orders::Caller,
    watching::Watching,
};
use crate::rules::contender::{Action, Call, Contender, HoldState, Naming, Reply, Terms};

struct Task {
    client: Client,
    name: Arc<str>,
    contender: Contender,
    watching: Option<Watching>,
    /// `None` once it has had its last answer.
    caller: Option<Caller>,
    /// Why a running operator has not answered. The lock tells that only while the claim exists.
    cause: Option<JoinHandle<Error>>,
    /// Each gives its call, when that was sent, and the reply.
    calls: FuturesUnordered<BoxFuture<'static, (Call, Duration, Reply)>>,
}

/// Files a claim under the chosen name, or a new one.
pub(super) fn file(client: Client, terms: Terms, chosen_name: Option<String>, mut caller: Caller) {
    tokio::spawn(async move {
        let name = chosen_name.unwrap_or_else(|| client.new_claim_name(&terms.spec));
        // The watch opens beside the create, and shows the claim whichever is first.
        let subscription = match terms.naming {
            Naming::Random => client.subscribe(&name),
            _ => Subscription::by_name(&client.requests, &name),
        };
        let turn = client.turn().await;
        let mut contender = Contender::file(terms, clock::now());
        if let Some(order) = caller.next_order().now_or_never() {
            caller.pass_on(order, &mut contender, clock::now());
        }
        let mut task = Task::new(client.clone(), &name, contender, Some(subscription), caller);
        while task.contender.is_filing() && task.step().await {}
        drop(turn);
        while task.step().await {}
    });
}

/// Drives a contender for a claim that exists.
pub(super) fn resume(client: Client, name: &str, contender: Contender, watch: Option<Subscription>, caller: Caller) {
    let mut task = Task::new(client, name, contender, watch, caller);
    tokio::spawn(async move { while task.step().await {} });
}

impl Task {
    fn new(client: Client, name: &str, contender: Contender, watch: Option<Subscription>, caller: Caller) -> Self {
        let (watching, calls) = (watch.map(Watching::new), FuturesUnordered::new());
        Self { client, name: name.into(), contender, watching, caller: Some(caller), cause: None, calls }
    }

    /// Does what is due, and waits for one input. False once the contender is done.
    async fn step(&mut self) -> bool {
        self.contender.note_slack(self.client.requests.rest.slack());
        let check_at = self.watching.as_mut().and_then(|watching| watching.check(&mut self.contender, clock::now()));
        let (now, actions) = self.poll();
        if let Some(caller) = &self.caller {
            caller.tell_loss(self.contender.hold().and_then(|hold| hold.lost.as_ref()));
        }
        actions.into_iter().for_each(|action| self.carry_out(action));
        if self.contender.is_done() {
            return false;
        }
        let delay = self.contender.delay(now);
        if let Some(delay) = delay.clone().filter(|it| self.cause.is_none() && is_busy_operator(it, &self.client)) {
            let (client, spec) = (self.client.clone(), self.contender.terms().spec.clone());
            self.cause = Some(tokio::spawn(async move {
                let _turn = client.turn().await;
                with_cause(delay, &client, &spec).await
            }));
        }
        if let Some(caller) = &self.caller {
            caller.tell_queued(self.contender.queued_claim());
            caller.tell_delay(delay);
        }

        let wake = self.contender.next_wake(now).into_iter().chain(check_at).min();
        let alarm = OptionFuture::from(wake.map(|moment| tokio::time::sleep(clock::until(moment))));
        // tokio's timers stand still while the machine is suspended.
        let deadline = self.contender.hold().filter(|hold| hold.lost.is_none()).and_then(HoldState::deadline);
        let watching = self.watching.as_mut().filter(|_| !self.contender.is_filing());
        tokio::select! {
            biased;
            Some(order) = OptionFuture::from(self.caller.as_mut().map(Caller::next_order)) => {
                self.caller.as_mut().expect("it gave the order").pass_on(order, &mut self.contender, clock::now());
            }
            Some(notice) = OptionFuture::from(watching.map(Watching::next)) => {
                self.watching.as_mut().expect("it gave the notice").pass_on(notice, &mut self.contender);
            }
            Some((call, sent, reply)) = self.calls.next() => self.contender.answer(&call, sent, reply, clock::now()),
            Some(()) = alarm => {}
            () = clock::reach(deadline), if self.caller.is_some() => {}
        }
        true
    }

    /// Reads the clock while no handle can read the hold, so that none sees it end and then go on.
    fn poll(&mut self) -> (Duration, Vec<Action>) {
        let mut polled = (Duration::ZERO, Vec::new());
        let mut poll = |shown: &mut HoldState| {
            let now = clock::now();
            polled = (now, self.contender.poll(now));
            self.contender.hold().filter(|hold| *hold != shown).map(|hold| shown.clone_from(hold)).is_some()
        };
        match &self.caller {
            Some(caller) => caller.hold.send_if_modified(poll),
            None => poll(&mut HoldState::default()),
        };
        polled
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Send { call, timeout, can_wait } => {
                let (client, name) = (self.client.clone(), Arc::clone(&self.name));
                let filing = self.contender.is_filing().then(|| self.contender.terms().clone());
                self.calls.push(Box::pin(async move {
                    let _turn = if can_wait { client.turn().await } else { None };
                    let sent = clock::now();
                    let reply = client.perform(&client.requests.within(timeout), &name, &call, filing.as_ref()).await;
                    if let Reply::Failed(failure) = &reply {
                        tracing::debug!(claim = &*name, error = %failure.error, "a request failed");
                    }
                    (call, sent, reply)
                }));
            }
            Action::HangUp => self.calls.clear(),
            Action::Granted(claim) => self.caller.iter_mut().for_each(|it| it.tell_outcome(Ok(Arc::clone(&claim)))),
            Action::Extended(outcome) => {
                let _ = self.caller.as_mut().and_then(|caller| caller.extended.take()).map(|it| it.send(outcome));
            }
            Action::Parted(outcome) => match (self.caller.take().and_then(|caller| caller.parted), outcome) {
                (Some(answer), outcome) => drop(answer.send(outcome)),
                (None, Err(error)) if error.reason().is_none() => {
                    tracing::warn!(claim = &*self.name, %error, "cannot end the claim yet");
                }
                (None, _) => {}
            },
            Action::Reported(outcome) => {
                let unheard = self.caller.take().and_then(|caller| caller.reported?.send(outcome).err());
                if let Some(Err(error)) = unheard {
                    tracing::warn!(claim = &*self.name, %error, "the work succeeded, but its key is not recorded");
                }
            }
            Action::Failed(error) => {
                let Some(mut caller) = self.caller.take() else { return };
                let (client, terms) = (self.client.clone(), self.contender.terms().clone());
                let cause = self.cause.take().filter(|cause| cause.is_finished() && is_busy_operator(&error, &client));
                tokio::spawn(async move {
                    caller.tell_outcome(Err(match terms.naming {
                        _ if let Some(cause) = cause => cause.await.unwrap_or(error),
                        Naming::Adopted => error,
                        _ => with_cause(error, &client, &terms.spec).await,
                    }));
                });
            }
            Action::FileAgain(terms) => {
                let Some(caller) = self.caller.take() else { return };
                let chosen_name = (terms.naming == Naming::Chosen).then(|| self.name.to_string());
                file(self.client.clone(), *terms, chosen_name, caller);
            }
        }
    }
}
