//! From what people write on a Pod to its request, or to what is wrong and what to write instead.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    LockClaimSpec, MAX_HOLDERS, MAX_LOCKS_TOGETHER, MAX_NOTE_CHARS, Meta, Mode, ObjectRef, POD_LOCK, PodRequest, Scope,
    Span, names, text,
};

const BY_USERS: [&str; 10] = [
    "mode",
    "permits",
    "priority",
    "lock-namespace",
    "lock-name",
    "scope",
    "more-locks",
    "wait-timeout",
    "want-item",
    "note",
];
const BY_OPERATOR: [&str; 5] = ["token", "slot", "grants", "progress", "item"];
/// Room for ten of the longest locks.
const MORE_LOCKS_BYTES: usize = 16_384;

/// One thing that a user can set: what to write, and how that is read.
struct Setting<T> {
    expected: &'static str,
    read: fn(&str) -> Option<T>,
}

const MODE: Setting<Mode> = Setting {
    expected: "Exclusive or Shared",
    read: |text| match text {
        "Exclusive" => Some(Mode::Exclusive),
        "Shared" => Some(Mode::Shared),
        _ => None,
    },
};
const PERMITS: Setting<u32> = Setting {
    expected: "a whole number from 1 to 1000",
    read: |text| text.parse().ok().filter(|permits| (1..=MAX_HOLDERS).contains(&(*permits as usize))),
};
const NAMESPACE: Setting<String> = Setting {
    expected: "the name of a namespace",
    read: |text| names::is_namespace_name(text).then(|| text.to_owned()),
};
const PRIORITY: Setting<i32> = Setting { expected: "a whole number", read: |text| text.parse().ok() };
const IS_JOB_SCOPE: Setting<bool> =
    Setting { expected: "Pod or Job", read: |text| matches!(text, "Pod" | "Job").then_some(text == "Job") };
const WAIT_TIMEOUT: Setting<Span> = Setting {
    expected: "a number and a unit (s, m or h) with no space, such as 15m, from 0s to 720h",
    read: |text| text.parse().ok(),
};
const NOTE: Setting<String> = Setting {
    expected: "at most 1024 characters",
    read: |text| (text.chars().count() <= MAX_NOTE_CHARS).then(|| text.to_owned()),
};

const ITEM: Setting<String> = Setting {
    expected: "the name of an item of the pool, or remove the annotation to take any item",
    read: |text| names::check_item_name(text).ok().map(|()| text.to_owned()),
};

impl<T> Setting<T> {
    /// `place` says where the user wrote it.
    fn parse(&self, place: &str, written: Option<&str>) -> Result<Option<T>, String> {
        let wrong = |written| format!("{place} is \"{}\": write {}", text::brief(written, 64), self.expected);
        written.map(|written| (self.read)(written.trim()).ok_or_else(|| wrong(written))).transpose()
    }
}

/// The annotations of a Pod that has dlock's label.
pub struct Annotations<'a>(pub &'a BTreeMap<String, String>);

impl Annotations<'_> {
    /// `job` is the Job that controls the Pod.
    pub fn request(&self, pod: &Meta, label: &str, job: Option<ObjectRef>) -> Result<PodRequest, String> {
        let mut ours = self.0.keys().filter_map(|key| key.strip_prefix("dlock.dev/"));
        let is_known =
            |name: &str| BY_USERS.contains(&name) || BY_OPERATOR.contains(&name) || name.starts_with("item.");
        if let Some(unknown) = ours.find(|name| !is_known(name)) {
            return Err(format!(
                "dlock.dev/{unknown} is not an annotation that dlock knows: use {}",
                BY_USERS.join(", ")
            ));
        }
        let lock = self.text("lock-name").unwrap_or(label);
        names::check_lock_name(lock)
            .map_err(|error| format!("in the label {POD_LOCK} or the annotation dlock.dev/lock-name, {error}"))?;
        let mut specs = vec![spec(
            lock,
            self.get("mode", &MODE)?,
            self.get("permits", &PERMITS)?,
            self.get("lock-namespace", &NAMESPACE)?,
        )];
        specs[0].item = self.get("want-item", &ITEM)?;
        if specs[0].item.is_some() && (specs[0].mode, specs[0].permits) != (Mode::Exclusive, 1) {
            let advice = "remove dlock.dev/mode and dlock.dev/permits";
            return Err(format!("dlock.dev/want-item takes one item of a pool, exclusively: {advice}"));
        }
        let more = more_locks(self.text("more-locks").unwrap_or_default());
        specs.extend(more.map_err(|error| format!("in the annotation dlock.dev/more-locks, {error}"))?);
        let (priority, note) = (self.get("priority", &PRIORITY)?, self.get("note", &NOTE)?);
        for spec in &mut specs {
            (spec.priority, spec.note) = (priority.unwrap_or(0), note.clone().filter(|note| !note.is_empty()));
        }
        let scope = match self.get("scope", &IS_JOB_SCOPE)? {
            Some(true) => job.map_or(Scope::MissingJob, Scope::Job),
            _ => Scope::Pod,
        };
        Ok(PodRequest { wait_timeout: self.get("wait-timeout", &WAIT_TIMEOUT)?, ..PodRequest::new(pod, scope, specs)? })
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(&format!("dlock.dev/{name}")).map(String::as_str)
    }

    fn get<T>(&self, name: &str, setting: &Setting<T>) -> Result<Option<T>, String> {
        setting.parse(&format!("the annotation dlock.dev/{name}"), self.text(name))
    }
}

fn spec(lock: &str, mode: Option<Mode>, permits: Option<u32>, lock_namespace: Option<String>) -> LockClaimSpec {
    let (mode, permits) = (mode.unwrap_or_default(), permits.unwrap_or(1));
    LockClaimSpec { mode, permits, lock_namespace, ..LockClaimSpec::new(lock) }
}

fn more_locks(yaml: &str) -> Result<Vec<LockClaimSpec>, String> {
    const FORM: &str = "write a list such as [cache, {lock: db, mode: Shared}]";
    const MOST: usize = MAX_LOCKS_TOGETHER - 1;
    if yaml.len() > MORE_LOCKS_BYTES {
        return Err(format!("there are {} bytes: write at most {MORE_LOCKS_BYTES}", yaml.len()));
    }
    match serde_saphyr::from_str(yaml) {
        Ok(Value::Null) => Ok(Vec::new()),
        Ok(Value::Array(items)) if items.len() <= MOST => items.iter().map(further_lock).collect(),
        Ok(Value::Array(items)) => Err(format!("there are {} locks: name at most {MOST}", items.len())),
        Ok(_) => Err(format!("\"{}\" is not a list: {FORM}", text::brief(yaml.trim(), 64))),
        Err(error) => {
            let cause = error.to_string();
            Err(format!("the YAML is broken ({}): {FORM}", text::brief(cause.lines().next().unwrap_or_default(), 200)))
        }
    }
}

fn further_lock(item: &Value) -> Result<LockClaimSpec, String> {
    const FIELDS: [&str; 4] = ["lock", "mode", "permits", "lockNamespace"];
    let mut fields = item.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(unknown) = fields.find(|field| !FIELDS.contains(&field.as_str())) {
        return Err(format!("\"{}\" is not a field: use {}", text::brief(unknown, 64), FIELDS.join(", ")));
    }
    let lock = match if item.is_object() { &item["lock"] } else { item } {
        Value::String(lock) => lock,
        Value::Null => return Err("an item names no lock: write its name, or a field called lock".to_owned()),
        // YAML reads 1.10 and 1.1 as one number.
        other => return Err(format!("{} is not text: put the name in quotes", text::brief(&other.to_string(), 64))),
    };
    names::check_lock_name(lock).map_err(|error| error.to_string())?;
    let field = |name: &str| {
        let value = item.get(name).filter(|value| !value.is_null())?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    Ok(spec(
        lock,
        MODE.parse("mode", field("mode").as_deref())?,
        PERMITS.parse("permits", field("permits").as_deref())?,
        NAMESPACE.parse("lockNamespace", field("lockNamespace").as_deref())?,
    ))
}
