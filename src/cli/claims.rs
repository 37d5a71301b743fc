//! `dlock acquire`, `renew` and `release`: a hold that spans several commands.

use std::{future::pending, time::Duration};

use serde_json::json;

use super::{
    exit::{Code, Failure},
    global::Global,
    output::{self, Format},
    request::{self, Request},
    signals::Signals,
};
use crate::{
    api::{Ttl, names},
    client::{Error, Guard},
};

#[derive(Debug, clap::Args)]
pub struct AcquireArgs {
    /// The lock: any text
    #[arg(value_parser = super::lock_name)]
    lock: String,
    /// How long the hold lasts unless renewed: 1s to 720h, or never
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    ttl: Ttl,
    #[command(flatten)]
    request: Request,
    /// The claim's name, so that a retry resumes the same claim [default: a random one]
    #[arg(long, value_parser = claim_name)]
    name: Option<String>,
    /// text is the claim's name; json has claim, token, slot and ttl
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Debug, clap::Args)]
pub struct RenewArgs {
    /// The name that `dlock acquire` printed
    #[arg(value_parser = claim_name)]
    claim: String,
    /// Go on renewing until killed, or until the claim is released or lost
    #[arg(long)]
    keep_alive: bool,
}

#[derive(Debug, clap::Args)]
pub struct ReleaseArgs {
    /// The name that `dlock acquire` printed
    claim: String,
    /// Succeed if there is no such claim, or the name is empty
    #[arg(long)]
    if_exists: bool,
}

/// Parses a claim's name, also as `kubectl -o name` prints it.
pub fn claim_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let name = ["lockclaim.dlock.dev/", "lockclaim/", "lc/"].iter().find_map(|kind| text.strip_prefix(kind));
    Some(name.unwrap_or(text).to_owned())
        .filter(|name| names::is_object_name(name))
        .ok_or("a claim's name has 1 to 253 lower-case letters, digits, inner hyphens and dots")
}

pub async fn acquire(args: AcquireArgs, global: &Global) -> Result<(), Failure> {
    let client = global.client().await?;
    let mut acquire = client.claim(args.request.spec(&args.lock, Some(args.ttl), global, Duration::ZERO)).unrenewed();
    if let Some(name) = args.name {
        acquire = acquire.claim_name(name);
    }
    let granted = request::wait_for(acquire, &mut Signals::fatal(), pending()).await;
    let guard = granted.map_err(|failure| failure.if_busy(args.request.busy_exit_code))?;
    let printed = output::print(describe(&guard, args.output));
    match printed {
        Ok(()) => guard.detach(),
        // Nobody has learnt the claim's name, so nobody else would release it.
        Err(_) => drop(guard.release().await),
    }
    printed
}

fn describe(guard: &Guard, format: Format) -> String {
    let ttl = &guard.stored().status.ttl;
    match format {
        Format::Text => guard.claim().to_owned(),
        Format::Json => {
            output::json(&json!({"claim": guard.claim(), "token": guard.token(), "slot": guard.slot(), "ttl": ttl}))
        }
    }
}

pub async fn renew(args: RenewArgs, global: &Global) -> Result<(), Failure> {
    let claim = global.client().await?.attach(&args.claim).await?;
    if !args.keep_alive {
        return Ok(claim.renew().await.map(drop)?);
    }
    let mut signals = Signals::fatal();
    tokio::select! {
        signal = signals.interrupt() => Err(Failure::signal(signal)),
        ended = async { Err(claim.keep_alive().await?.lost().await.into()) } => ended,
    }
}

pub async fn release(args: ReleaseArgs, global: &Global) -> Result<(), Failure> {
    if args.if_exists && args.claim.trim().is_empty() {
        return Ok(());
    }
    let name = claim_name(&args.claim).map_err(|rule| {
        Failure::new(Code::Usage, format!("{:?} is not a claim: {rule}. Pass what `dlock acquire` printed", args.claim))
    })?;
    let client = global.client().await?;
    match async { client.attach(&name).await?.release().await }.await {
        Err(Error::Lost { reason, .. }) if args.if_exists && reason == Error::GONE => Ok(()),
        released => Ok(released?),
    }
}
