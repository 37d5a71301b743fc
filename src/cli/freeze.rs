//! `dlock freeze` and `dlock unfreeze`.

use super::{
    args::{lock_name, reason, span},
    exit::Failure,
    global::Global,
    no_such_lock, output,
};
use crate::{
    api::{Freeze, Lock, Span, text::printable},
    client::{Frozen, Thawed, Which},
};

#[derive(Debug, clap::Args)]
pub struct FreezeArgs {
    /// The lock, which is made if it is missing
    #[arg(value_parser = lock_name)]
    lock: String,
    /// The reason, which every waiter is told. A freeze with the same reason is replaced, and any other stays
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    /// End the freeze after this long on the cluster's clock, such as 2h or 3d [default: at `dlock unfreeze`]
    #[arg(long = "for", value_name = "DURATION", allow_hyphen_values = true, value_parser = span)]
    length: Option<Span>,
}

#[derive(Debug, clap::Args)]
pub struct UnfreezeArgs {
    /// The lock
    #[arg(value_parser = lock_name)]
    lock: String,
    /// End only the freeze with this reason [default: the only freeze]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// End every freeze
    #[arg(long, conflicts_with = "reason")]
    all: bool,
}

pub async fn freeze(FreezeArgs { lock: name, reason, length }: FreezeArgs, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    let Frozen { freeze, lock, before } = client.freeze_and_show(&name, reason, length.map(|it| it.get())).await?;
    if before.is_none() {
        output::say(format!("created the lock {name} in namespace {}", client.namespace()));
    }
    for earlier in before.iter().flat_map(Lock::freezes) {
        let fate = if earlier.reason == freeze.reason { "this replaces a freeze" } else { "it also stays frozen" };
        output::say(format!("{fate} {}", earlier.describe()));
    }
    if lock.meta.deleting {
        output::say("the lock is being deleted, and stays until the freeze ends");
    }
    if let Some(holder) = &lock.status.holder {
        output::say(format!("{holder} still holds it, and may finish"));
    }
    output::print(printable(&format!("{name} is frozen {}", freeze.describe())))
}

pub async fn unfreeze(UnfreezeArgs { lock: name, reason, all }: UnfreezeArgs, global: &Global) -> Result<(), Failure> {
    let client = global.client_at_lock().await?;
    let Some(Thawed { ended, lock }) = client.thaw(&name, Which::of(reason.as_deref(), all)).await? else {
        return output::print(no_such_lock::explain(&client, global, &name, false).await);
    };
    let (was, is) = (describe(ended.iter()), describe(lock.freezes()));
    output::print(printable(&match (was.is_empty(), is.is_empty()) {
        (true, true) => format!("nothing to do: {name} is not frozen"),
        (true, false) => format!("nothing to do: that freeze is over, but {name} is still frozen {is}"),
        (false, false) => format!("ended the freeze {was}. {name} is still frozen {is}"),
        _ if lock.meta.deleting => format!("{name} is no longer frozen, so its deletion goes on. It was frozen {was}"),
        _ => format!("{name} is open again. It was frozen {was}"),
    }))
}

fn describe<'a>(freezes: impl Iterator<Item = &'a Freeze>) -> String {
    freezes.map(Freeze::describe).collect::<Vec<_>>().join("; and ")
}
