//! Why there is no login. No message holds a secret, since some end up in a claim's status.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig cannot be read, or selects no server.
    #[error("{0}")]
    Kubeconfig(String),
    #[error("there is no ~/.kube/config with a cluster, and this is not a Pod")]
    NoCluster,
    #[error("{0}. Set automountServiceAccountToken: true on this Pod")]
    NoServiceAccount(String),
    #[error("the kubeconfig has no {}", wanted.as_ref().map_or("current context".to_owned(), |it| format!("context {it:?}")))]
    NoContext { wanted: Option<String>, known: Vec<String> },
    /// A certificate, key or proxy that cannot be used.
    #[error("{0}")]
    Settings(String),
    /// A plugin, issuer or token file gave no credential.
    #[error("{0}")]
    Credentials(String),
    /// The API server has refused the credential, and a refresh is still under way.
    #[error("{0}")]
    Pending(String),
}
