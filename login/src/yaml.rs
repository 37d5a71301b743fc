//! Reading a kubeconfig as loosely as kubectl does.

use std::{fs, io, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// The documents of a file. An error gives only the place, because the text there may be a secret.
pub fn read(path: &Path) -> io::Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
    };
    let bytes = fs::read(path)?;
    let documents: Result<Vec<Value>, _> = serde_saphyr::read_with_options(&mut &*bytes, options).collect();
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    let documents = documents.map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        invalid(format!("it is not valid YAML{}", place.unwrap_or_default()))
    })?;
    match documents.iter().all(|document| document.is_object() || document.is_null()) {
        true => Ok(documents),
        false => Err(invalid("it is not valid: a kubeconfig is a YAML mapping of clusters, users and contexts".into())),
    }
}

/// The text of documents that [`read`] gave.
pub fn write(documents: &[Value]) -> io::Result<String> {
    // `read` has lost the digits of such a word.
    if serde_json::to_string(documents)?.contains(r#"".inf""#) {
        return Err(io::Error::other("a value like 12e4567 would be read as a number and lost: put it in quotes"));
    }
    serde_saphyr::to_string_multiple(documents).map_err(io::Error::other)
}

/// No field of a kubeconfig is a number, so `namespace: 2024` is a name.
pub fn integers_as_text(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_f64() => *value = number.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(integers_as_text),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "extensions").for_each(|(_, it)| integers_as_text(it));
        }
        _ => {}
    }
}

/// A null or empty field counts as absent. An error names only the field.
pub fn decode<T: DeserializeOwned>(entry: &Value) -> Result<T, String> {
    let mut entry = if entry.is_null() { Value::Object(Default::default()) } else { entry.clone() };
    drop_unused(&mut entry);
    serde_path_to_error::deserialize(entry)
        .map_err(|error| format!("`{}` is missing, or has a wrong type or value", error.path()))
}

fn drop_unused(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| name != "extensions" && !field.is_null() && *field != "");
            fields.values_mut().for_each(drop_unused);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unused),
        _ => {}
    }
}

/// The content of a field that comes in two forms: `NAME-data` in base64, or the path `NAME`.
pub fn data_or_file(name: &str, data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| {
        let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
        decoded.map_err(|_| format!("{name}-data is not base64"))
    };
    let read = |path| fs::read(path).map_err(|error| format!("cannot read the {name} {path}: {error}"));
    data.map(decode).or_else(|| path.map(read)).transpose()
}
