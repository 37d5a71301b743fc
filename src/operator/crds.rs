//! Whether the installed CRDs allow grants ahead.

use std::time::Duration;

use kube::api::ListParams;
use serde::de::IgnoredAny;
use tokio::{sync::mpsc, time::sleep};

use super::input::Input;
use crate::{
    api::GRANTED_AHEAD_SELECTOR,
    rest::{Error, Resource, Rest},
};

const BETWEEN_CHECKS: Duration = Duration::from_secs(10);

/// Tells the engine. The operator may not read CRDs, but a list shows whether they have a field selector.
pub async fn check(rest: &Rest, namespace: Option<&str>, inputs: &mpsc::Sender<Input>) -> Result<(), Error> {
    let params = ListParams::default().fields(&format!("metadata.name=dlock,{GRANTED_AHEAD_SELECTOR}"));
    let allowed = match rest.list::<IgnoredAny>(Resource::Claims, namespace.or(Some("default")), &params).await {
        Err(error) if error.code() == Some(400) => false,
        answer => answer.map(|_| true)?,
    };
    // The engine only goes away when the operator stops.
    let _ = inputs.send(Input::GrantsAhead(allowed)).await;
    Ok(())
}

/// It never ends. The watch of claims makes the first check, and reports an API server that fails.
pub async fn keep_checking(rest: Rest, namespace: Option<String>, inputs: mpsc::Sender<Input>) {
    loop {
        sleep(BETWEEN_CHECKS).await;
        let _ = check(&rest, namespace.as_deref(), &inputs).await;
    }
}
