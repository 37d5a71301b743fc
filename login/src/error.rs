//! The crate's error.

/// Why there is no login. No message holds a secret, so a caller may store it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig cannot be read, or selects no server.
    #[error("{0}")]
    Kubeconfig(String),
    /// Nothing names a cluster.
    #[error("there is no ~/.kube/config with a cluster, and this is not a Pod")]
    NoCluster,
    /// This is a Pod, but its ServiceAccount cannot be read.
    #[error("{0}. Set automountServiceAccountToken: true on this Pod")]
    NoServiceAccount(String),
    /// The kubeconfig lacks the context.
    #[error("the kubeconfig has no {}", wanted.as_ref().map_or("current context".to_owned(), |it| format!("context {it:?}")))]
    NoContext {
        /// `None` if no context was named.
        wanted: Option<String>,
        /// The contexts that it has.
        known: Vec<String>,
    },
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
