//! The namespace of a client that was given none.

use std::env;

use super::Error;
use crate::{api::names, login::Settings};

const VARIABLE: &str = "DLOCK_NAMESPACE";

/// The argument outranks the variable, and that outranks the kubeconfig and the Pod.
pub(crate) fn with_namespace(mut settings: Settings, argument: Option<&str>) -> Result<Settings, Error> {
    let variable = env::var_os(VARIABLE).unwrap_or_default();
    let namespace = argument.map_or(variable.to_string_lossy(), Into::into);
    if names::is_namespace_name(&namespace) {
        settings.config.default_namespace = namespace.into_owned();
    } else if !namespace.is_empty() {
        let rule = "write 1 to 63 lower-case letters, digits and inner hyphens";
        return Err(Error::invalid(format!("{VARIABLE} is {namespace:?}, which is no namespace: {rule}")));
    }
    Ok(settings)
}
