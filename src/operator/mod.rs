//! The operator: a thin shell of watches, requests and timers around [`crate::rules`].

mod archivist;
mod complaints;
mod done_keys;
mod engine;
mod events;
mod execute;
mod footing;
mod health;
mod identity;
mod input;
mod installation;
mod leader;
mod lock_metrics;
mod metrics;
mod pod_patches;
mod queue;
mod report;
mod reporter;
mod rewind;
mod seats;
mod sight;
mod watch;

use std::{future::Future, io, sync::Arc};

use tokio::{
    net::TcpListener,
    sync::{mpsc, watch as signal},
    task::JoinSet,
};

use self::{
    archivist::Archivist,
    engine::{Engine, Parts},
    execute::Executor,
    footing::Footing,
    input::{Contact, Input},
    installation::Installation,
    metrics::Metrics,
    queue::{Budget, Queue},
    reporter::Reporter,
    rewind::History,
    seats::Seats,
    sight::Sight,
    watch::Watches,
};
use crate::{
    backend,
    rest::{Resource, Rest},
    rules::{BackendPolicy, Settings, Timers},
};

/// Watch events that may wait for the engine before the watches are slowed down.
const BACKLOG: usize = 256;

/// How one operator runs.
pub struct Options {
    /// The only namespace to serve, or all.
    pub watch_namespace: Option<String>,
    /// The namespace of the leader's Lease, or no election.
    pub lease_namespace: Option<String>,
    /// Its backends.
    pub config: backend::Config,
    /// Every token is above this.
    pub token_floor: u64,
    /// Its long timers.
    pub timers: Timers,
    /// Where `/metrics`, `/healthz` and `/readyz` are served.
    pub listener: TcpListener,
}

/// Serves locks until `stop` resolves. It can be killed at any moment instead: all state is in the cluster.
pub async fn run(rest: Rest, options: Options, stop: impl Future<Output = ()>) -> io::Result<()> {
    let Options { watch_namespace, lease_namespace, config, token_floor, timers, listener } = options;
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let metrics = Arc::new(Metrics::default());
    let (inputs, inbox) = mpsc::channel(BACKLOG);
    let (published, contact) = signal::channel(Contact::Lost);
    let home = watch_namespace.clone().unwrap_or_else(|| rest.kube().default_namespace().to_owned());
    let history = Arc::new(History::new(rest.clone(), home.clone(), inputs.clone()));
    let installation = Arc::new(Installation::new(&rest, watch_namespace.as_deref(), token_floor));
    let (stalled, is_stalled) = signal::channel(false);

    let mut tasks = JoinSet::new();
    let watches = Watches {
        rest: rest.hedged(),
        namespace: watch_namespace.clone(),
        inputs: inputs.clone(),
        metrics: Arc::clone(&metrics),
        history: Arc::clone(&history),
        installation: Arc::clone(&installation),
    };
    tasks.spawn(watches.clone().run(Resource::Locks, Input::Lock));
    tasks.spawn(watches.clone().run(Resource::Claims, Input::Claim));
    tasks.spawn(watches.run(Resource::Pods, Input::Pod));
    if !config.backends.is_empty() {
        let (rest, scope, inputs) = (rest.clone(), watch_namespace.clone(), inputs.clone());
        tasks.spawn(async move {
            identity::find(rest, scope.as_deref(), &inputs).await;
            std::future::pending().await
        });
    }
    let mut election = lease_namespace.map(|namespace| {
        leader::Election::new(rest.clone(), Arc::clone(&installation), &namespace, watch_namespace.as_deref(), &host)
    });

    let backends = config.backends.iter().map(|backend| BackendPolicy {
        name: backend.name.clone(),
        namespaces: backend.namespaces.clone(),
        key_prefix: backend.key_prefix.clone(),
        lock_prefixes: backend.lock_prefixes.clone(),
    });
    let settings =
        Settings { namespace: watch_namespace.clone(), backends: backends.collect(), timers, ..Settings::default() };
    let budget = Arc::new(Budget::new(metrics.written_bytes.clone()));
    let reporter = Arc::new(Reporter::new(rest.clone(), host, Arc::clone(&budget)));
    let archivist = Arc::new(Archivist::new(
        rest.clone(),
        Arc::clone(&budget),
        Arc::clone(&reporter),
        Arc::clone(&metrics),
        timers,
    ));
    tasks.spawn(Arc::clone(&archivist).run(watch_namespace.clone()));
    let parts = Parts {
        archivist,
        seats: Seats::new(Arc::new(settings)),
        sight: Sight::new(!config.backends.is_empty(), published),
        executor: Arc::new(Executor::new(
            &rest,
            &config,
            Arc::clone(&installation),
            Arc::clone(&reporter),
            Arc::clone(&metrics),
        )),
        footing: Footing::new(installation, Arc::clone(&reporter)),
        stalled,
        reporter,
        metrics: Arc::clone(&metrics),
        history: Arc::clone(&history),
        home: home.clone(),
    };
    let link = rest.clone();
    tasks.spawn(Engine::new(parts, Queue::new(budget, move || link.slack()), election.is_none()).run(inbox));

    let campaign = async {
        match &mut election {
            Some(election) => election.campaign(&inputs, contact.clone()).await,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        () = stop => Ok(()),
        () = campaign => Ok(()),
        () = history.look_out() => Ok(()),
        served = health::serve(listener, metrics, inputs.clone(), contact.clone(), is_stalled) => served,
        // These tasks never end, so this is a panic. Exiting lets a fresh process take over.
        ended = tasks.join_next() => Err(io::Error::other(format!("a task of the operator ended: {ended:?}"))),
    };
    tasks.shutdown().await;
    if let Some(election) = election {
        election.resign().await;
    }
    outcome
}
