//! The gateway's certificate, read again when its files change.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use axum_server::tls_rustls::RustlsConfig;

/// The kubelet swaps a Secret's files by a symlink, so reading them is surer than watching them.
const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

/// PEM files: a certificate chain and its private key.
#[derive(Debug)]
pub(crate) struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
}

type Pem = (Vec<u8>, Vec<u8>);

impl TlsFiles {
    /// The settings, and a task that keeps them current. Files that turn bad leave the last good pair in use.
    pub(super) async fn load(self) -> io::Result<(RustlsConfig, impl Future<Output = ()>)> {
        let mut last = self.read()?;
        let config = self.parse(last.clone()).await?;
        Ok((config.clone(), async move {
            loop {
                tokio::time::sleep(RELOAD_INTERVAL).await;
                let Some(pem) = self.read().ok().filter(|pem| *pem != last) else { continue };
                last = pem.clone();
                match self.parse(pem).await {
                    Ok(fresh) => {
                        config.reload_from_config(fresh.get_inner());
                        tracing::info!("serving a new certificate");
                    }
                    Err(error) => tracing::warn!(%error, "keeping the old certificate"),
                }
            }
        }))
    }

    fn read(&self) -> io::Result<Pem> {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))
        };
        Ok((read(&self.cert)?, read(&self.key)?))
    }

    async fn parse(&self, (cert, key): Pem) -> io::Result<RustlsConfig> {
        let parsed = RustlsConfig::from_pem(cert, key).await.map_err(|error| {
            let (cert, key) = (self.cert.display(), self.key.display());
            io::Error::other(format!("{cert} and {key} must be a PEM certificate and its private key: {error}"))
        })?;
        let mut config = Arc::unwrap_or_clone(parsed.get_inner());
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(RustlsConfig::from_config(Arc::new(config)))
    }
}
