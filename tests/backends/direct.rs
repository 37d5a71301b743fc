//! A backend without an operator.

use std::{fs, sync::Arc, time::Duration};

use dlock::backend::{Backend, Config, ConfigError, Error, Owner, Release};
use tempfile::TempDir;

use crate::support::{Server, eventually, eventually_some};

pub const MINUTE: Duration = Duration::from_secs(60);

/// Loads `text` as `config.yaml` of `folder`.
pub fn load_in(folder: &TempDir, text: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    let path = folder.path().join("config.yaml");
    fs::write(&path, text).unwrap();
    Config::load(&path)
}

pub fn load(text: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    load_in(&TempDir::new().unwrap(), text)
}

/// One backend under test. Its plain methods retry, since a busy machine can make any call time out.
pub struct Direct(pub Arc<dyn Backend>);

impl Direct {
    pub fn at(url: &str) -> Self {
        Self::with(&TempDir::new().unwrap(), &format!("url: '{url}'"))
    }

    /// `fields` are those of one entry, with commas between them.
    pub fn with(folder: &TempDir, fields: &str) -> Self {
        let config = load_in(folder, format!("backends: [{{name: cache, namespaces: ['*'], {fields}}}]"));
        Self(config.unwrap().backends[0].connect())
    }

    pub async fn take(&self, key: &str, value: &str, lease: Duration) -> Owner {
        answered(async || self.0.take(key, value, lease).await).await
    }

    pub async fn extend(&self, key: &str, value: &str, lease: Option<Duration>) -> Owner {
        answered(async || self.0.extend(key, value, lease).await).await
    }

    pub async fn release(&self, key: &str, value: &str) -> Release {
        answered(async || self.0.release(key, value).await).await
    }

    /// Takes, extends and releases a key that `server` should store.
    pub async fn works_on(&self, server: &Server) {
        assert_eq!(self.take("probe", "ours", MINUTE).await, Owner::Us);
        assert_eq!(self.extend("probe", "ours", Some(10 * MINUTE)).await, Owner::Us);
        assert_eq!(self.extend("probe", "ours", None).await, Owner::Us);
        assert_eq!(server.get("probe").await.as_deref(), Some("ours"));
        self.release("probe", "ours").await;
        assert_eq!(server.get("probe").await, None);
    }

    /// Waits until taking a key fails with a message that contains `cause`, and fails if it ever succeeds.
    pub async fn fails_with(&self, cause: &str) {
        eventually(&format!("a call fails with {cause:?}"), async || {
            let error = self.0.take("probe", "ours", MINUTE).await.unwrap_err();
            println!("{error}");
            assert!(!error.to_string().contains("s3cret"));
            matches!(error, Error::Unavailable(text) if text.contains(cause))
        })
        .await;
    }
}

async fn answered<T>(call: impl AsyncFn() -> Result<T, Error>) -> T {
    eventually_some("the backend answers", async || call().await.inspect_err(|error| println!("{error}")).ok()).await
}

pub fn stranger(value: &str) -> Owner {
    Owner::Stranger(value.to_owned())
}

/// Makes a module of each `async fn name(server: Server)`, with one test for each kind of server.
macro_rules! on {
    ($servers:tt: $($scenario:ident),+ $(,)?) => { $(crate::backends::direct::on!(@one $scenario $servers);)+ };
    (@one $scenario:ident [$($server:ident),+]) => {
        mod $scenario {
            $(#[tokio::test]
            async fn $server() {
                super::$scenario(crate::support::Server::$server().await).await;
            })+
        }
    };
}
pub(crate) use on;
