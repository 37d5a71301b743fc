//! The flags of every command: which cluster, and which namespace.

use std::{path::PathBuf, pin::pin, time::Duration};

use tokio::time::timeout;

use super::{
    args::namespace,
    exit::{Code, Failure},
    output,
};
use crate::{
    client::{Client, with_namespace},
    login::{self, Settings},
};

/// After this long, the user is told what the login waits for.
const QUIET_LOGIN: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Global {
    /// The namespace of claims [default: $DLOCK_NAMESPACE, the context's, or the Pod's own]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The namespace of the lock, if it differs from the namespace of the claims
    #[arg(long, global = true, value_name = "NAMESPACE", value_parser = namespace)]
    pub lock_namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or else the Pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl Global {
    /// The cluster that the flags name. Its default namespace honours `--namespace`.
    pub fn settings(&self) -> Result<Settings, Failure> {
        let settings = Settings::find(self.kubeconfig.as_deref(), self.context.as_deref()).map_err(explain)?;
        Ok(with_namespace(settings, self.namespace.as_deref())?)
    }

    /// The operator's way to the cluster of [`Self::settings`].
    #[cfg(feature = "operator")]
    pub async fn connect(&self) -> Result<crate::rest::Rest, Failure> {
        let unusable = |error: &(dyn std::error::Error + 'static)| {
            Failure::because(Code::Unavailable, "cannot use the kubeconfig's credentials", error)
        };
        let settings = self.settings()?;
        let login = naming_a_wait(settings.silent_helper(), settings.log_in()).await;
        // Many connections spread the operator's requests over the API servers, and HTTP/1.1 costs those less.
        crate::rest::Rest::connect(login.map_err(|error| unusable(&error))?, crate::login::Protocols::Http1)
            .map_err(|error| unusable(&error))
    }

    /// A lock client that files its claims in the namespace of [`Self::settings`].
    pub async fn client(&self) -> Result<Client, Failure> {
        let settings = self.settings()?;
        Ok(naming_a_wait(settings.silent_helper(), Client::log_in(settings)).await?)
    }

    /// A lock client in the namespace of the lock.
    pub async fn client_at_lock(&self) -> Result<Client, Failure> {
        let client = self.client().await?;
        Ok(self.lock_namespace.as_ref().map_or_else(|| client.clone(), |namespace| client.in_namespace(namespace)))
    }

    /// A command that can be pasted into a shell, aimed at `namespace` in this cluster.
    pub fn command_line(&self, words: &[&str], namespace: &str) -> String {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.to_string_lossy());
        let flags =
            [("-n", Some(namespace)), ("--context", self.context.as_deref()), ("--kubeconfig", kubeconfig.as_deref())];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag, value?])).flatten();
        let (verb, rest) = words.split_at(words.iter().take_while(|word| !word.starts_with('-')).count());
        let all = verb.iter().copied().chain(flags).chain(rest.iter().copied());
        shlex::try_join(all).expect("no name or argument holds a NUL")
    }
}

async fn naming_a_wait<T>(helper: Option<String>, login: impl Future<Output = T>) -> T {
    let mut login = pin!(login);
    if let Some(helper) = helper {
        match timeout(QUIET_LOGIN, &mut login).await {
            Ok(outcome) => return outcome,
            Err(_) => output::say(format!("waiting for {helper}")),
        }
    }
    login.await
}

fn explain(error: login::Error) -> Failure {
    let advice = match &error {
        login::Error::NoContext { known, .. } => {
            return Failure::new(Code::Usage, format!("{error}: pass --context with one of {}", known.join(", ")));
        }
        login::Error::NoCluster => ". Set $KUBECONFIG or pass --kubeconfig",
        login::Error::Kubeconfig(_) => ". Check --kubeconfig, $KUBECONFIG or ~/.kube/config",
        _ => "",
    };
    Failure::new(Code::Unavailable, format!("no cluster: {error}{advice}"))
}
