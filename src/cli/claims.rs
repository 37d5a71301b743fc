//! `dlock acquire`, `renew`, `release` and `abandon`: a hold that spans several commands.

use serde_json::json;

use super::{
    args::{claim_name, lock_name, reason, ttl},
    exit::{Code, Failure},
    global::Global,
    not_a_claim,
    output::{self, Format},
    request::{self, REPORT_IS_STORED, Request},
    signals::Signals,
};
use crate::{
    api::Ttl,
    client::{Attached, Error, Guard, InOrder, Receipt},
};

#[derive(Debug, clap::Args)]
pub struct AcquireArgs {
    /// The lock: any text
    #[arg(value_parser = lock_name)]
    lock: String,
    /// How long the hold lasts unless renewed: 1s to 720h, or never
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = ttl)]
    ttl: Ttl,
    #[command(flatten)]
    request: Request,
    /// The claim's name, so that a retry resumes the same claim [default: a random one]
    #[arg(long, value_parser = claim_name)]
    name: Option<String>,
    /// text is the claim's name; json has claim, token, tokenText, slot, ttl, and for a pool item and data
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Debug, clap::Args)]
pub struct RenewArgs {
    /// The name that `dlock acquire` printed
    claim: String,
    /// A longer TTL from now on: up to 720h, or never. The lock's maxHold caps it [default: unchanged]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true, value_parser = ttl)]
    ttl: Option<Ttl>,
    /// Go on renewing until killed, or until the claim is released or lost
    #[arg(long)]
    keep_alive: bool,
}

#[derive(Debug, clap::Args)]
pub struct ReleaseArgs {
    #[command(flatten)]
    target: Target,
    /// The work of `acquire --once` has succeeded: record its key
    #[arg(long, conflicts_with = "if_exists")]
    done: bool,
}

#[derive(Debug, clap::Args)]
struct Target {
    /// The name that `dlock acquire` printed
    claim: String,
    /// Succeed if the claim is gone or over, unless it awaits recovery, or if the name is empty
    #[arg(long)]
    if_exists: bool,
}

#[derive(Debug, clap::Args)]
pub struct AbandonArgs {
    #[command(flatten)]
    target: Target,
    /// What was left unfinished. Others who look at the lock see this text
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
}

pub async fn acquire(args: AcquireArgs, global: &Global) -> Result<(), Failure> {
    let client = global.client().await?;
    let mut acquire = client.claim(args.request.spec(&args.lock, Some(args.ttl), global)).unrenewed();
    if let Some(name) = args.name {
        acquire = acquire.claim_name(name);
    }
    let mut lock = InOrder::new(vec![acquire])?;
    request::wait_for_all(&mut lock, &mut Signals::fatal()).await.map_err(|failure| args.request.recode(failure))?;
    let guard = lock.into_guards().remove(0);
    if let Some(item) = guard.item().filter(|_| args.output == Format::Text) {
        let data: String = guard.item_data().iter().map(|(key, value)| format!(", {key}={value}")).collect();
        output::say(format!("the item is {item}{data}"));
    }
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
            let (claim, token, slot) = (guard.claim(), guard.token(), guard.slot());
            let mut shown =
                json!({"claim": claim, "token": token, "tokenText": token.to_string(), "slot": slot, "ttl": ttl});
            if let Some(item) = guard.item() {
                (shown["item"], shown["data"]) = (json!(item), json!(guard.item_data()));
            }
            output::json(&shown)
        }
    }
}

pub async fn renew(args: RenewArgs, global: &Global) -> Result<(), Failure> {
    let longer = args.ttl.as_ref().map(|ttl| format!("--ttl={ttl}"));
    let flags: Vec<_> = longer.as_deref().into_iter().chain(args.keep_alive.then_some("--keep-alive")).collect();
    let claim = attach(&args.claim, global, "renew", &flags).await??;
    let say_if_capped = |guard: &Guard| request::say_if_capped(guard, args.ttl.as_ref());
    if !args.keep_alive {
        say_if_capped(&claim.renew(args.ttl.clone()).await?);
        return Ok(());
    }
    let until_lost = async {
        let guard = claim.keep_alive(args.ttl.clone()).await?;
        say_if_capped(&guard);
        Err(guard.lost().await.into())
    };
    let mut signals = Signals::fatal();
    tokio::select! {
        signal = signals.interrupt() => Err(Failure::signal(signal)),
        ended = until_lost => ended,
    }
}

pub async fn release(args: ReleaseArgs, global: &Global) -> Result<(), Failure> {
    if !args.done {
        return end(args.target, global, "release", &[], Attached::release).await;
    }
    if attach(&args.target.claim, global, "release", &["--done"]).await??.done().await? == Receipt::Stored {
        output::say(REPORT_IS_STORED);
    }
    Ok(())
}

pub async fn abandon(args: AbandonArgs, global: &Global) -> Result<(), Failure> {
    end(args.target, global, "abandon", &["--reason", &args.reason], |claim| claim.abandon(args.reason.clone())).await
}

async fn end<F>(
    args: Target,
    global: &Global,
    verb: &str,
    flags: &[&str],
    how: impl FnOnce(Attached) -> F,
) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Error>>,
{
    if args.if_exists && args.claim.trim().is_empty() {
        return Ok(());
    }
    let claim = match attach(&args.claim, global, verb, flags).await? {
        Ok(claim) => claim,
        Err(missing) if args.if_exists => {
            missing.taken_lock.inspect(|advice| output::say(format!("warning: nothing was done. {advice}")));
            return Ok(());
        }
        Err(missing) => return Err(missing.into()),
    };
    let stored = claim.stored();
    let is_settled = stored.is_final() && (stored.status.replaceable || !stored.has_ended_uncleanly());
    match how(claim).await {
        Err(loss @ Error::Lost { .. }) if args.if_exists && is_settled => {
            output::say(format!("the claim had ended already: {loss}"));
            Ok(())
        }
        Err(Error::Lost { reason, .. }) if args.if_exists && reason == Error::GONE => Ok(()),
        ended => Ok(ended?),
    }
}

/// A claim that does not exist.
struct Missing {
    message: String,
    /// What to say if a lock of that name is taken, so that the mistake leaves it so.
    taken_lock: Option<String>,
}

impl From<Missing> for Failure {
    fn from(missing: Missing) -> Self {
        Self::new(Code::Lost, missing.message)
    }
}

/// The claim that `text` names. `verb` and `flags` make the command to suggest, if `text` names a lock.
async fn attach(text: &str, global: &Global, verb: &str, flags: &[&str]) -> Result<Result<Attached, Missing>, Failure> {
    let as_lock = async || {
        let lock = not_a_claim::lock_named(text, global).await?;
        Some((not_a_claim::explain(&lock, global, verb, flags), !lock.holders.is_empty()))
    };
    let name = match claim_name(text) {
        Ok(name) => name,
        Err(rule) => {
            let plain = || format!("{text:?} is not a claim: {rule}. Pass what `dlock acquire` printed");
            return Err(Failure::new(Code::Usage, as_lock().await.map_or_else(plain, |(advice, _)| advice)));
        }
    };
    let client = global.client().await?;
    match client.attach(&name).await {
        Err(Error::Lost { message, .. }) => Ok(Err(match as_lock().await {
            Some((advice, is_taken)) => Missing {
                message: format!("there is no claim {name} in namespace {}: {advice}", client.namespace()),
                taken_lock: is_taken.then_some(advice),
            },
            None => Missing { message, taken_lock: None },
        })),
        attached => Ok(Ok(attached?)),
    }
}
