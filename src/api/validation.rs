//! The CEL rules by which the API server rejects bad input, each with what to write instead.

use kube::core::{Message, Rule};

use super::names::DNS_WORD;

const GO_DURATION: &str = "^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$";
const DURATION_FORM: &str = "a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day";

fn rule(expression: impl Into<String>, message: impl Into<String>) -> Rule {
    Rule::new(expression).message(Message::Message(message.into()))
}

fn duration_from(least: &str) -> String {
    // A number that overflows would be answered with the rule's source in place of its message.
    let is_huge = "self.matches('^[1-9][0-9]{7,}[hms]$')";
    format!(
        "self.matches('{GO_DURATION}') && !{is_huge} && duration(self) >= duration('{least}') && duration(self) <= duration('720h')"
    )
}

/// The API server shows a field that may be a number or a string as `""`, so the message names the value itself.
fn rule_naming_value(expression: String, advice: String) -> Rule {
    let value = "type(self) == string ? strings.quote(self) : string(self)";
    Rule::new(expression).message(Message::Expression(format!("'%s is not allowed: {advice}'.format([{value}])")))
}

pub fn duration(least: &str) -> Rule {
    rule_naming_value(
        format!("type(self) == string && {}", duration_from(least)),
        format!("write {DURATION_FORM}, from {least} to 720h"),
    )
}

pub fn ttl() -> Rule {
    rule_naming_value(
        format!("type(self) == string && (self == 'never' || ({}))", duration_from("1s")),
        format!("write {DURATION_FORM}, from 1s to 720h; or write never"),
    )
}

pub fn lock_name() -> Rule {
    rule(
        r"self != '' && bytes(self).size() <= 512 && !self.matches('\\p{Cc}')",
        "write 1 to 512 bytes of text with no control character, such as a tab or a line break",
    )
}

pub fn namespace() -> Rule {
    rule(format!("self.matches('^{DNS_WORD}$')"), "write the name of a namespace: lower-case letters, digits and '-'")
}

pub fn namespaces() -> Rule {
    rule(
        format!("self.all(name, name.matches('^([*]|{DNS_WORD})$'))"),
        "write names of namespaces (lower-case letters, digits and '-'), or \"*\" for all",
    )
}

pub fn object_name() -> Rule {
    rule(
        format!("self.matches('^{DNS_WORD}([.]{DNS_WORD})*$')"),
        "write the object's metadata.name: lower-case letters, digits, '-' and '.'",
    )
}

fn cannot_change(field: &str) -> String {
    format!(
        "{field} cannot change, only renewTime, ttl, revoke, abandon and done can: delete this claim and create another"
    )
}

// This goes on the field. On the spec it would slow every write, since each look-up there is costly.
pub fn fixed(field: &str) -> Rule {
    rule("self == oldSelf", cannot_change(field))
}

/// The rest of [`fixed`] for an optional field, whose own rules run only while it is set.
pub fn neither_added_nor_removed(field: &str) -> Rule {
    rule(format!("has(self.{field}) == has(oldSelf.{field})"), cannot_change(field))
}

pub fn stays_set(field: &str) -> Rule {
    rule(
        format!("!has(oldSelf.{field}) || has(self.{field})"),
        format!("{field} cannot be unset: delete this claim and create another"),
    )
}

pub fn set_once(field: &str) -> Rule {
    rule("self == oldSelf", format!("{field} is set already, and cannot change: leave it as it is"))
}

const TTL_CANNOT_SHRINK: &str = "ttl cannot be shortened or unset: write one at least as long as the present one";

fn is_not_shorter(new: &str, old: &str) -> String {
    format!("{new} == 'never' || ({old} != 'never' && duration({new}) >= duration({old}))")
}

pub fn ttl_only_grows() -> Rule {
    // A value that is no duration is left to the rule that says what to write instead.
    let is_malformed = format!("type(self) != string || (self != 'never' && !self.matches('{GO_DURATION}'))");
    rule(format!("self == oldSelf || {is_malformed} || {}", is_not_shorter("self", "oldSelf")), TTL_CANNOT_SHRINK)
}

pub fn ttl_stays() -> Rule {
    rule("!has(oldSelf.ttl) || has(self.ttl)", TTL_CANNOT_SHRINK)
}

/// A claim that named no TTL has the lock's, which only its status shows.
pub fn added_ttl_is_not_shorter() -> Rule {
    let nothing_added = "has(oldSelf.spec.ttl) || !has(self.spec.ttl)";
    let none_in_force = "!has(oldSelf.status) || !has(oldSelf.status.ttl)";
    let not_shorter = is_not_shorter("self.spec.ttl", "oldSelf.status.ttl");
    rule(format!("{nothing_added} || {none_in_force} || {not_shorter}"), TTL_CANNOT_SHRINK).field_path(".spec.ttl")
}

pub fn pod_has_no_ttl() -> Rule {
    rule(
        "!has(self.pod) || !has(self.ttl) || self.ttl == 'never'",
        "a Pod's claim ends with its Pod and has no TTL: remove ttl or pod",
    )
}

pub fn pod_is_not_abandoned() -> Rule {
    rule(
        "!has(self.pod) || !has(self.abandon)",
        "a Pod's claim cannot be abandoned, as it ends with its Pod: delete the Pod",
    )
}

pub fn once_key() -> Rule {
    rule("self != '' && bytes(self).size() <= 253", "write 1 to 253 bytes of text, such as a version or a date")
}

pub fn once_is_exclusive() -> Rule {
    rule(
        "!has(self.once) || self.mode == 'Exclusive'",
        "once needs a mutex, and Shared claims hold together: remove once or mode",
    )
}

pub fn remembering_has_a_key() -> Rule {
    rule(
        "!has(self.rememberFor) || has(self.once)",
        "rememberFor says how long the key in once is kept, and this claim has none: add once, or remove rememberFor",
    )
}

pub fn group() -> Rule {
    rule(
        "self != '' && bytes(self).size() <= 253",
        "write 1 to 253 bytes of text, such as the name of what is deployed",
    )
}

pub fn preempt_has_a_group() -> Rule {
    rule(
        "!has(self.preempt) || !self.preempt || has(self.supersede)",
        "preempt revokes the holders of the group in supersede, and this claim has none: add supersede, or remove preempt",
    )
}

pub fn sequence_has_a_group() -> Rule {
    rule(
        "!has(self.sequence) || has(self.supersede)",
        "sequence orders the claims of the group in supersede, and this claim has none: add supersede, or remove sequence",
    )
}

pub fn item_name() -> Rule {
    rule(
        r"self != '' && bytes(self).size() <= 128 && !self.matches('\\p{Cc}') && self == self.trim()",
        "write 1 to 128 bytes of text, with no control character and no space at either end",
    )
}

pub fn item_is_taken_alone() -> Rule {
    rule(
        "!has(self.item) || (self.mode == 'Exclusive' && self.permits == 1 && !has(self.once))",
        "a claim on a pool is Exclusive, takes one item and has no once: remove mode, permits and once",
    )
}

pub fn items_replace_permits() -> Rule {
    rule(
        "!has(self.items) || self.permits <= 1",
        "a pool has one permit for each item: remove permits, or set it to 0 to close the pool",
    )
    .field_path(".permits")
}

pub fn data_keys() -> Rule {
    rule(
        "self.all(key, key.matches('^[-A-Za-z0-9_.]{0,57}[A-Za-z0-9]$'))",
        "write keys of up to 58 letters, digits, '-', '_' and '.' that end with a letter or a digit",
    )
}

pub fn data_keys_differ_as_variables() -> Rule {
    let [a, b] = ["a", "b"].map(|key| format!("{key}.upperAscii().replace('-', '_').replace('.', '_')"));
    rule(
        format!("self.all(a, self.all(b, size(a) != size(b) || a >= b || {a} != {b}))"),
        "two keys give the same variable DLOCK_ITEM_..., as case is ignored and '-' and '.' become '_': rename one",
    )
}

pub fn data_values() -> Rule {
    rule(
        r"self.all(key, !self[key].contains('\u0000')) && self.map(key, bytes(self[key]).size()).sum() <= 2048",
        "write at most 2048 bytes of values for one item, with no NUL character",
    )
}

pub fn freeze_reason() -> Rule {
    rule("self.trim() != ''", "write a few words for whoever is kept waiting")
}

/// The last days of the year 9999 cannot be decoded.
pub fn freeze_end() -> Rule {
    rule("self < timestamp('9000-01-01T00:00:00Z')", "that is too far away: leave until out for a freeze with no end")
}

fn is_done(spec: &str) -> String {
    format!("(has({spec}.done) && {spec}.done)")
}

pub fn done_stays() -> Rule {
    rule(format!("!{} || {}", is_done("oldSelf"), is_done("self")), "done cannot be unset: use dlock forget LOCK KEY")
}

pub fn done_has_a_key() -> Rule {
    rule(
        format!("!{} || has(self.once)", is_done("self")),
        "done records the key in once, and this claim has none: delete the claim to release the lock",
    )
}

pub fn done_stands_alone() -> Rule {
    rule(
        format!("!{} || !(has(self.pod) || has(self.abandon))", is_done("self")),
        "done cannot go with pod or abandon: a Pod's claim ends with its Pod, and abandoned work is not done",
    )
}

// This asks for proof that the old hold ended. Asking whether it is held would let a second name
// overwrite the first before the operator has granted it.
pub fn holder_is_not_taken() -> Rule {
    Rule::new(
        "!has(oldSelf.spec.holder) || oldSelf.spec.holder == '' || !has(self.spec.holder) || self.spec.holder == '' \
         || self.spec.holder == oldSelf.spec.holder \
         || (has(oldSelf.status) && has(oldSelf.status.ended) && oldSelf.status.ended == oldSelf.spec.holder)",
    )
    .message(Message::Expression(
        "'taken by ' + oldSelf.spec.holder + ': wait until that hold is released or expires, or queue with a LockClaim'".to_owned(),
    ))
    .field_path(".spec.holder")
}

pub fn backend_stays_while_held() -> Rule {
    rule(
        "has(self.spec.backend) == has(oldSelf.spec.backend) \
         && (!has(self.spec.backend) || self.spec.backend == oldSelf.spec.backend) \
         || !has(oldSelf.status) || !has(oldSelf.status.holders)",
        "backend cannot change while the lock is held: set permits to 0, wait for the holders, then change it",
    )
    .field_path(".spec.backend")
}
