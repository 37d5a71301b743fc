//! The flags of every command: which cluster, and which namespace.

use std::{env, io::ErrorKind, path::PathBuf};

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use super::{
    args::namespace,
    exit::{Code, Failure, root_cause},
};
use crate::{client::Client, rest};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Global {
    /// The namespace of claims [default: the context's, or the Pod's own]
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The namespace of the lock, if it is not that of its claims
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
    /// The cluster that the flags name. Its `default_namespace` honours `--namespace`.
    pub async fn config(&self) -> Result<Config, Failure> {
        let mut config = match self.read_kubeconfig()? {
            Some(kubeconfig) => self.select_context(kubeconfig).await?,
            None => in_pod()?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    /// A client for [`Self::config`].
    pub async fn connect(&self) -> Result<rest::Rest, Failure> {
        rest::Rest::connect(self.config().await?)
            .map_err(|error| Failure::because(Code::Unavailable, "cannot use the kubeconfig's credentials", &error))
    }

    /// A lock client that files its claims in the namespace of [`Self::config`].
    pub async fn client(&self) -> Result<Client, Failure> {
        Ok(Client::from_config(self.config().await?)?)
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

    /// `None` only if nothing names a kubeconfig and the usual one is missing. A broken one must not fall back
    /// to the Pod's own cluster, where the same name is another lock.
    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>, Failure> {
        let named = self.kubeconfig.is_some() || env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        let optional = !named && self.context.is_none();
        match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => Ok(Some(kubeconfig)),
            Err(KubeconfigError::FindPath) if optional => Ok(None),
            Err(KubeconfigError::ReadConfig(error, _))
                if optional && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(KubeconfigError::ReadConfig(error, path)) => {
                Err(bad_kubeconfig(format!("cannot read {}: {error}", path.display())))
            }
            Err(error) => Err(bad_kubeconfig(format!("the kubeconfig is not valid: {}", root_cause(&error)))),
        }
    }

    async fn select_context(&self, kubeconfig: Kubeconfig) -> Result<Config, Failure> {
        let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| match error {
            _ if known.is_empty() => bad_kubeconfig("the kubeconfig has no context".to_owned()),
            KubeconfigError::LoadContext(name) => Failure::new(
                Code::Usage,
                format!("the kubeconfig has no context {name:?}: pass --context with one of {}", known.join(", ")),
            ),
            KubeconfigError::CurrentContextNotSet => Failure::new(
                Code::Usage,
                format!("the kubeconfig has no current context: pass --context with one of {}", known.join(", ")),
            ),
            error => bad_kubeconfig(format!("the kubeconfig is not valid: {error}")),
        })
    }
}

fn bad_kubeconfig(cause: String) -> Failure {
    Failure::new(Code::Unavailable, format!("no cluster: {cause}. Check --kubeconfig, $KUBECONFIG or ~/.kube/config"))
}

fn in_pod() -> Result<Config, Failure> {
    Config::incluster().map_err(|error| {
        let cause = if env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            format!("{error}. Set automountServiceAccountToken: true on this Pod")
        } else {
            "there is no ~/.kube/config and this is not a Pod. Set $KUBECONFIG or pass --kubeconfig".to_owned()
        };
        Failure::new(Code::Unavailable, format!("no cluster: {cause}"))
    })
}
