//! What the OpenAPI document allows in a request. The patterns mean the same in JavaScript, Go, Java and Python.

use serde_json::{Value, json};
use utoipa::openapi::{Components, Object, RefOr, Schema, path::Parameter};

use super::limits::MAX_KEY_BYTES;
use crate::api::{
    MAX_ENCLOSING, MAX_GROUP_BYTES, MAX_ONCE_BYTES, MAX_SEQUENCE, Mode, Recovery,
    names::{DNS_WORD, MAX_ITEM_NAME_BYTES, MAX_LOCK_NAME_BYTES},
};

const AMOUNTS: &str = r"(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+";
const TEXT: &str = r"[^\x00-\x1f\x7f-\x9f]";
const VISIBLE: &str = r"[^\x00-\x20\x7f-\xa0]";

/// The keywords for each field or parameter of this name.
fn keywords(name: &str) -> Option<Value> {
    Some(match name {
        "lock" => json!({"minLength": 1, "maxLength": MAX_LOCK_NAME_BYTES, "pattern": format!("^{TEXT}+$")}),
        "namespace" | "lockNamespace" => json!({"maxLength": 63, "pattern": format!("^{DNS_WORD}$")}),
        "name" | "claim" => json!({"maxLength": 253, "pattern": format!(r"^{DNS_WORD}(\.{DNS_WORD})*$")}),
        "uid" => json!({"maxLength": 36, "pattern": "^[-0-9a-zA-Z]+$"}),
        "mode" => json!({"enum": [Mode::Exclusive, Mode::Shared, null]}),
        "recovery" => json!({"enum": [Recovery::Automatic, Recovery::Manual, null]}),
        "priority" => json!({"minimum": i32::MIN, "maximum": i32::MAX}),
        "ttl" => json!({"maxLength": 64, "pattern": format!(r"^(never|\+?{AMOUNTS})$")}),
        "waitTimeout" | "minHold" | "for" | "since" => {
            json!({"maxLength": 64, "pattern": format!(r"^\+?(0|{AMOUNTS})$")})
        }
        "rememberFor" => json!({"maxLength": 64, "pattern": format!(r"^\+?{AMOUNTS}$")}),
        "once" => json!({"minLength": 1, "maxLength": MAX_ONCE_BYTES}),
        "supersede" => json!({"minLength": 1, "maxLength": MAX_GROUP_BYTES}),
        "item" => json!({"maxLength": MAX_ITEM_NAME_BYTES, "pattern": format!("^{VISIBLE}({TEXT}*{VISIBLE})?$")}),
        "sequence" => json!({"maximum": MAX_SEQUENCE}),
        "enclosing" => json!({"maxItems": MAX_ENCLOSING, "items": {"type": "string", "maxLength": 253}}),
        "reason" | "overrideFreeze" => json!({"pattern": r"[^ \t\n\f\r]"}),
        "Idempotency-Key" => json!({"minLength": 1, "maxLength": MAX_KEY_BYTES, "pattern": "^[!-~]([ -~]*[!-~])?$"}),
        _ => return None,
    })
}

fn constrain(name: &str, schema: &mut RefOr<Schema>) {
    let Some(Value::Object(keywords)) = keywords(name) else { return };
    let mut json = json!(schema);
    json.as_object_mut().expect("a schema is an object").extend(keywords);
    *schema = serde_json::from_value(json).expect("the keywords are valid");
}

pub(super) fn add_to_parameter(parameter: &mut Parameter) {
    if let Some(schema) = &mut parameter.schema {
        constrain(&parameter.name, schema);
    }
}

pub(super) fn add_to_bodies(components: &mut Components) {
    for body in ["ClaimRequest", "Reference", "RenewRequest", "AbandonRequest", "FreezeRequest"] {
        object(components, body).properties.iter_mut().for_each(|(name, schema)| constrain(name, schema));
    }
    let pod_with_ttl = json!({
        "required": ["pod", "ttl"],
        "properties": {"pod": {"type": "object"}, "ttl": {"not": {"enum": ["never", null]}}},
    });
    let text = json!({"type": "string"});
    let both = |first: &str, second: &str, value: &Value| json!({"required": [first, second], "properties": {first: text, second: value}});
    let (shared, several) = (json!({"enum": [Mode::Shared]}), json!({"type": "integer", "minimum": 2}));
    let mut clashes = vec![pod_with_ttl, both("item", "once", &text)];
    for needs_one_permit in ["once", "item"] {
        clashes.extend([both(needs_one_permit, "mode", &shared), both(needs_one_permit, "permits", &several)]);
    }
    clashes.push(
        json!({"required": ["preempt"], "properties": {"preempt": {"enum": [true]}, "supersede": {"enum": [null]}}}),
    );
    clashes.push(json!({"required": ["rememberFor"], "properties": {"rememberFor": text, "once": {"enum": [null]}}}));
    let number = json!({"type": "integer"});
    clashes.push(json!({"required": ["sequence"], "properties": {"sequence": number, "supersede": {"enum": [null]}}}));
    let clashes = json!({"anyOf": clashes});
    // utoipa has no field for this keyword.
    object(components, "ClaimRequest").extensions = Some([("not", clashes)].into_iter().collect());
}

pub(super) fn object<'a>(components: &'a mut Components, name: &str) -> &'a mut Object {
    match components.schemas.get_mut(name) {
        Some(RefOr::T(Schema::Object(object))) => object,
        _ => unreachable!("{name} is an object of the document"),
    }
}
