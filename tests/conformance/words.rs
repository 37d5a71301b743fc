//! JSON as the drivers write it.

use dlock::Error;
use serde_json::{Value, json};

pub fn error(error: &Error) -> Value {
    let (kind, reason, holder) = match error {
        Error::Busy { reason, holder, .. } => ("Busy", Some(reason), holder.as_ref()),
        Error::AlreadyDone { holder, .. } => ("AlreadyDone", None, holder.as_ref()),
        Error::Superseded { .. } => ("Superseded", None, None),
        Error::Lost { reason, .. } => ("Lost", Some(reason), None),
        Error::Unauthenticated { .. } => ("Unauthenticated", None, None),
        Error::Forbidden { .. } => ("Forbidden", None, None),
        Error::Unavailable { .. } => ("Unavailable", None, None),
        Error::Invalid { .. } => ("Invalid", None, None),
        other => panic!("no client knows {other:?}"),
    };
    without_nulls(json!({"kind": kind, "reason": reason, "holder": holder, "message": error.to_string()}))
}

pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, value)| !value.is_null());
            present.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
