//! `dlock serve`: the HTTP API.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{
    exit::{Code, Failure},
    global::Global,
    listen,
    logging::LogArgs,
    signals,
};
use crate::http::{self, Gateway, Limits, TlsFiles};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The IP address and port to serve on; :PORT is every address, of IPv4 and IPv6
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// Serve HTTPS with this PEM certificate chain, which is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Answer 429 while this many requests are under way. Renewals and releases are always served
    #[arg(long, value_name = "N", default_value = "2000")]
    max_waiting: NonZeroUsize,
    /// Answer 429 to a token that has this many requests under way
    #[arg(long, value_name = "N", default_value = "500")]
    max_waiting_per_caller: NonZeroUsize,
    #[command(flatten)]
    log: LogArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    args.log.init();
    let failed = |error: std::io::Error| Failure::new(Code::Failed, error.to_string());
    let limits = Limits { waiting: args.max_waiting.get(), waiting_per_caller: args.max_waiting_per_caller.get() };
    let gateway = Gateway::new(global.settings()?, limits).await?;
    let tls = args.tls_cert.zip(args.tls_key).map(|(cert, key)| TlsFiles { cert, key });
    allow_many_sockets();
    let stop = signals::stop_request();
    let listener = listen::bind(&args.listen.to_string()).await.map_err(|error| {
        let advice = "name another address with --listen";
        Failure::new(Code::Failed, format!("cannot listen on {} ({error}): {advice}", args.listen))
    })?;
    http::serve(gateway, listener, tls, stop).await.map_err(failed)
}

/// A waiting request takes up to three sockets, and the usual soft limit is 1,024.
fn allow_many_sockets() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, limit = limit.current, "cannot raise the limit of open files");
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    listen::with_host(text)
        .parse()
        .map_err(|_| "write an IP address and a port, such as 127.0.0.1:8080 or [::1]:8080, or :8080 for every address")
}
