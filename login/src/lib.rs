//! Finding a cluster and logging in to it, as kubectl does. dlock's `docs/logins.md` lists where the two differ.
//!
//! [`Settings::find`] reads the kubeconfig, and [`Settings::log_in`] gets the first credential. The [`Login`] has a
//! [`Route`] that makes connections, and [`Credentials`] that stay fresh. The caller sends the requests.
//!
//! This crate serves dlock, and may change in any release.

mod credential;
mod credentials;
mod curve_p521;
mod error;
mod kubeconfig;
mod oidc;
mod plugin;
mod proxy;
mod route;
mod session;
mod source;
mod text;
mod tls;
mod yaml;

use std::{path::Path, sync::Arc};

pub use self::{
    credential::Credential,
    credentials::{Credentials, finish_refreshes},
    error::Error,
    route::{Protocols, Route},
    session::is_plugin,
};
use self::{kubeconfig::UserEntry, proxy::Proxy, source::Source, tls::Trust};

/// A cluster and a user. Nothing has been run or sent yet.
pub struct Settings {
    /// The server, the user and the default namespace.
    pub config: kube::Config,
    proxy: Option<Proxy>,
    /// Where refreshed OIDC tokens are kept.
    user_entry: Option<UserEntry>,
}

/// The way to a cluster, with credentials for it.
pub struct Login {
    /// As in the [`Settings`].
    pub config: kube::Config,
    /// Makes connections to the API server.
    pub route: Route,
    /// What each request must show.
    pub credentials: Arc<Credentials>,
}

impl Settings {
    /// From `file`, or else `$KUBECONFIG`, `~/.kube/config` or the Pod's ServiceAccount.
    pub fn find(file: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let found = kubeconfig::find(file, context)?;
        let proxy = match &found.proxy_url {
            Some(url) => Some(Proxy::named(url)?),
            None => Proxy::from_environment(&found.config.cluster_url)?,
        };
        let proxy = proxy.map(|proxy| Proxy { is_optional: found.is_own_cluster, ..proxy });
        Ok(Self { config: found.config, proxy, user_entry: found.user_entry })
    }

    /// Takes `config` as it is, with no look at the environment.
    pub fn of(mut config: kube::Config) -> Result<Self, Error> {
        config.cluster_url = kubeconfig::server_url(&config.cluster_url.to_string())?;
        let proxy = config.proxy_url.as_ref().map(|url| Proxy::named(&url.to_string())).transpose()?;
        Ok(Self { config, proxy, user_entry: None })
    }

    /// Keeps only the way to the API server.
    pub fn anonymous(mut self) -> Self {
        self.config.auth_info = Default::default();
        self.config.headers.clear();
        self
    }

    /// Names the API server in messages.
    pub fn server(&self) -> String {
        format!("the API server at {}", proxy::describe_way(&self.config.cluster_url, self.proxy.as_ref()))
    }

    /// Names what the login waits for, unless that may be asking the user.
    pub fn silent_helper(&self) -> Option<String> {
        Source::of(&self.config.auth_info, None).silent_helper()
    }

    /// Gets the first credential. A plugin may take as long as its user does.
    pub async fn log_in(self) -> Result<Login, Error> {
        let Self { config, proxy, user_entry } = self;
        let route = Route::new(Trust::of(&config), config.tls_server_name.as_deref(), proxy)?;
        let credentials = Credentials::first(Source::of(&config.auth_info, user_entry)).await?;
        Ok(Login { config, route, credentials })
    }

    /// The same for a caller that cannot await.
    pub fn log_in_blocking(self) -> Result<Login, Error> {
        let cannot_start = |error| Error::Settings(format!("cannot start the login: {error}"));
        let log_in = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
            runtime.block_on(self.log_in())
        };
        // A runtime cannot run on a thread that already has one.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, log_in).map_err(cannot_start)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
