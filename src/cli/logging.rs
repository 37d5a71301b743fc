//! The logs of the operator and of the HTTP API.

use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use super::{output::Format, stderr::Stderr};

#[derive(Debug, clap::Args)]
pub struct LogArgs {
    /// The format of the log on stderr. $RUST_LOG sets its level, which is info by default
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

impl LogArgs {
    /// Starts logging. Call it once.
    pub fn init(&self) {
        let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| Stderr::Log).with_ansi(false);
        match self.log_format {
            Format::Text => logger.init(),
            Format::Json => logger.json().flatten_event(true).init(),
        }
    }
}
