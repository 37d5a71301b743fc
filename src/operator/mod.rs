//! The operator: a thin shell of watches, requests and timers around [`crate::rules`].

mod engine;
mod events;
mod execute;
mod health;
mod identity;
mod input;
mod leader;
mod metrics;
mod report;
mod watch;

use std::{future::Future, io, sync::Arc};

use tokio::{
    net::TcpListener,
    sync::{mpsc, watch as signal},
    task::JoinSet,
};

use self::{engine::Engine, execute::Executor, input::Input, metrics::Metrics, watch::Watch};
use crate::{
    backend,
    rest::{Resource, Rest},
    rules::{BackendPolicy, Settings},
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
    /// Where `/metrics`, `/healthz` and `/readyz` are served.
    pub listener: TcpListener,
}

/// Serves locks until `stop` resolves. It can be killed at any moment instead: all state is in the cluster.
pub async fn run(client: kube::Client, options: Options, stop: impl Future<Output = ()>) -> io::Result<()> {
    let Options { watch_namespace, lease_namespace, config, listener } = options;
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let (rest, metrics) = (Rest::new(client), Arc::new(Metrics::default()));
    let (inputs, inbox) = mpsc::channel(BACKLOG);
    let (ready, is_ready) = signal::channel(false);

    let mut tasks = JoinSet::new();
    let watch =
        |resource| Watch::new(rest.clone(), resource, watch_namespace.as_deref(), inputs.clone(), Arc::clone(&metrics));
    tasks.spawn(watch(Resource::Locks).run(Input::Lock));
    tasks.spawn(watch(Resource::Claims).run(Input::Claim));
    tasks.spawn(watch(Resource::Pods).run(Input::Pod));
    if !config.backends.is_empty() {
        let (rest, scope, inputs) = (rest.clone(), watch_namespace.clone(), inputs.clone());
        tasks.spawn(async move {
            identity::find(rest, scope.as_deref(), &inputs).await;
            std::future::pending().await
        });
    }
    let mut election = lease_namespace
        .map(|namespace| leader::Election::new(rest.clone(), &namespace, watch_namespace.as_deref(), &host));

    let backends = config.backends.iter().map(|backend| BackendPolicy {
        name: backend.name.clone(),
        namespaces: backend.namespaces.clone(),
        key_prefix: backend.key_prefix.clone(),
        lock_prefixes: backend.lock_prefixes.clone(),
    });
    let settings = Settings { namespace: watch_namespace.clone(), backends: backends.collect(), cluster: None };
    let executor = Executor::new(rest.clone(), &config, host, Arc::clone(&metrics));
    tasks.spawn(Engine::new(settings, executor, Arc::clone(&metrics), ready, election.is_none()).run(inbox));

    let campaign = async {
        match &mut election {
            Some(election) => election.campaign(&inputs, is_ready.clone()).await,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        () = stop => Ok(()),
        () = campaign => Ok(()),
        served = health::serve(listener, metrics, inputs.clone(), is_ready.clone()) => served,
        // These tasks never end, so this is a panic. Exiting lets a fresh process take over.
        ended = tasks.join_next() => Err(io::Error::other(format!("a task of the operator ended: {ended:?}"))),
    };
    tasks.shutdown().await;
    if let Some(election) = election {
        election.resign().await;
    }
    outcome
}
