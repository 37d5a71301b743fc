//! Running a command's async work.

use tokio::runtime::Builder;

use super::exit::{Code, Failure};
use crate::login;

/// For all but the gateway: more threads would only slow the start.
pub fn on_one_thread(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    block_on(Builder::new_current_thread(), command)
}

pub fn block_on(mut runtime: Builder, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime =
        runtime.enable_all().build().map_err(|error| Failure::because(Code::Failed, "cannot start", &error))?;
    let outcome = runtime.block_on(work);
    runtime.block_on(login::finish_refreshes());
    // Dropping it would wait for a DNS look-up that hangs.
    runtime.shutdown_background();
    outcome
}
