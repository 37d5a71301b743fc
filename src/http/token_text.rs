//! `tokenText` beside each `token`, since JavaScript rounds a JSON number above 2^53.

use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::openapi::{Components, RefOr, Schema};

use crate::client::report::{LockReport, Waiter};

const FIELD: &str = "tokenText";

/// The report as JSON, with the field on the lock and on each holder.
pub(super) fn report_json(mut report: LockReport) -> Vec<u8> {
    #[derive(Serialize)]
    struct Answer {
        #[serde(flatten)]
        lock: Map<String, Value>,
        queue: Vec<Waiter>,
    }

    // The queue has no token, and as a `Value` it would take several times the memory.
    let queue = std::mem::take(&mut report.queue);
    let mut json = json!(report);
    json[FIELD] = json!(report.token.map(|token| token.to_string()));
    for (index, holder) in report.holders.iter().enumerate() {
        json["holders"][index][FIELD] = holder.token.to_string().into();
    }
    let Value::Object(mut lock) = json else { unreachable!("a report is an object") };
    lock.remove("queue");
    serde_json::to_vec(&Answer { lock, queue }).expect("the report is plain data")
}

/// Adds the field to each object of the OpenAPI document that has a `token`.
pub(super) fn describe(components: &mut Components) {
    components.schemas.values_mut().for_each(describe_in);
}

fn describe_in(schema: &mut RefOr<Schema>) {
    match schema {
        RefOr::T(Schema::AllOf(parts)) => parts.items.iter_mut().for_each(describe_in),
        RefOr::T(Schema::Object(object)) if object.properties.contains_key("token") => {
            let is_required = object.required.iter().any(|name| name == "token");
            let text = json!({
                "type": if is_required { json!("string") } else { json!(["string", "null"]) },
                "description": "`token` in decimal digits, for JavaScript and others that round a number above 2^53.",
                "pattern": "^[0-9]+$",
            });
            object.properties.insert(FIELD.to_owned(), serde_json::from_value(text).expect("the schema is valid"));
            if is_required && !object.required.iter().any(|name| name == FIELD) {
                object.required.push(FIELD.to_owned());
            }
        }
        _ => {}
    }
}
