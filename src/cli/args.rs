//! Parsers of the arguments that several commands take.

use std::time::Duration;

use crate::{
    api::{BadDuration, MAX_NOTE_CHARS, MAX_SEQUENCE, Span, Ttl, names},
    client::{check_group, check_key, check_memory},
};

const SECONDS_A_DAY: f64 = 86_400.0;
/// What kubectl takes for the two kinds, each with or without `.dlock.dev`.
const LOCK_KINDS: [&str; 3] = ["dlock", "distributedlock", "distributedlocks"];
const CLAIM_KINDS: [&str; 3] = ["lc", "lockclaim", "lockclaims"];

pub fn lock_name(text: &str) -> Result<String, names::BadLockName> {
    names::check_lock_name(text).map(|()| text.to_owned())
}

/// `db` for `dlock/db` or `lc/db`. A lock's name is any text, so this only finds what may have been meant.
pub fn without_kind(text: &str) -> &str {
    after_kind(text, LOCK_KINDS).or(after_kind(text, CLAIM_KINDS)).unwrap_or(text)
}

fn after_kind<'a>(text: &'a str, kinds: [&str; 3]) -> Option<&'a str> {
    let (kind, name) = text.split_once('/').filter(|(_, name)| names::is_object_name(name))?;
    kinds.contains(&kind.to_lowercase().trim_end_matches(".dlock.dev")).then_some(name)
}

/// A claim's name, also as `kubectl -o name` prints it.
pub fn claim_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    Some(after_kind(text, CLAIM_KINDS).unwrap_or(text).to_owned())
        .filter(|name| names::is_object_name(name))
        .ok_or("a claim's name has 1 to 253 lower-case letters, digits, inner hyphens and dots")
}

/// A claim's name, perhaps after its namespace and a slash, as `status` shows a claim from another namespace.
pub fn claim_in_namespace(text: &str) -> Result<(Option<String>, String), &'static str> {
    let qualified =
        || text.trim().split_once('/').and_then(|(space, name)| Some((namespace(space).ok(), claim_name(name).ok()?)));
    claim_name(text)
        .map(|name| (None, name))
        .or_else(|rule| qualified().filter(|(space, _)| space.is_some()).ok_or(rule))
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    names::is_namespace_name(text)
        .then(|| text.to_owned())
        .ok_or("a namespace has 1 to 63 lower-case letters, digits and inner hyphens")
}

/// A duration as the resources take it, or with days first, as `status` prints it.
pub fn span(text: &str) -> Result<Span, String> {
    let parsed = match text.split_once('d') {
        Some((days, rest)) => with_days(days, rest).and_then(Span::try_from),
        None => text.parse(),
    };
    parsed.map_err(|mistake| explain(text, &mistake, "write at most 720h, which is 30d"))
}

/// As [`span`], with any number of days.
pub fn age(text: &str) -> Result<Duration, String> {
    let parsed = match text.split_once('d') {
        Some((days, rest)) => with_days(days, rest),
        None => text.parse().map(|span: Span| span.get()),
    };
    parsed.map_err(|mistake| explain(text, &mistake, "write more than 720h in days, such as 90d"))
}

fn explain(text: &str, mistake: &BadDuration, if_too_long: &str) -> String {
    match mistake {
        BadDuration::TooLong(_) => format!("{text:?} is too long: {if_too_long}"),
        _ => format!(
            "{text:?} is not a duration: write a number and a unit (ms, s, m, h or d) with no space, such as 30s, 1h30m or 2d"
        ),
    }
}

fn with_days(days: &str, rest: &str) -> Result<Duration, BadDuration> {
    let is_plain = days.chars().all(|c| c.is_ascii_digit() || c == '.') && !rest.starts_with(['+', '-']);
    let count = days.parse::<f64>().ok().filter(|_| is_plain).ok_or_else(|| BadDuration::Syntax(days.to_owned()))?;
    let rest = if rest.is_empty() { Duration::ZERO } else { rest.parse::<Span>()?.get() };
    Ok(Duration::try_from_secs_f64(count * SECONDS_A_DAY).unwrap_or(Duration::MAX).saturating_add(rest))
}

/// As [`span`], or `never`.
pub fn ttl(text: &str) -> Result<Ttl, String> {
    match text {
        "never" => Ok(Ttl::NEVER),
        _ => Ttl::try_from(span(text)?).map_err(|mistake| mistake.to_string()),
    }
}

/// A key of `--once`.
pub fn key(text: &str) -> Result<String, String> {
    check_key(text).map(|()| text.to_owned())
}

/// How long a key of `--once` is remembered.
pub fn memory(text: &str) -> Result<Span, String> {
    span(text).and_then(|length| check_memory(&length).map(|()| length))
}

/// A group of `--supersede`.
pub fn group(text: &str) -> Result<String, String> {
    check_group(text).map(|()| text.to_owned())
}

pub fn sequence(text: &str) -> Result<u64, String> {
    let advice = || format!("write a whole number from 0 to {MAX_SEQUENCE}, such as the pipeline's number");
    text.trim().parse().ok().filter(|number| *number <= MAX_SEQUENCE).ok_or_else(advice)
}

pub fn item(text: &str) -> Result<String, String> {
    names::check_item_name(text).map(|()| text.to_owned())
}

pub fn reason(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("write a few words that tell others why".to_owned());
    }
    at_most::<MAX_NOTE_CHARS>(text)
}

/// Text of at most `CHARS` characters.
pub fn at_most<const CHARS: usize>(text: &str) -> Result<String, String> {
    match text.chars().count() {
        length if length > CHARS => Err(format!("it has {length} characters: shorten it to at most {CHARS}")),
        _ => Ok(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_become_hours() {
        for (typed, stored) in [
            ("1d", "24h"),
            ("1d0h", "24h"),
            ("2d3h5s", "51h5s"),
            ("1.5d", "36h"),
            ("0.1d", "2h24m"),
            ("30d", "720h"),
            ("0d", "0s"),
            ("90m", "90m"),
        ] {
            assert_eq!(span(typed).unwrap().to_string(), stored);
        }
        for typed in ["d", "1dd", "1d2d", "1h2d", "-1d", "1d-1h", "1d2", "1 d", "1day", "1e1d", "infd", ".d"] {
            assert!(span(typed).unwrap_err().contains("is not a duration"), "{typed}");
        }
        for typed in ["31d", "30d1ms", &format!("{}d", "9".repeat(400))] {
            assert!(span(typed).unwrap_err().contains("is too long"), "{typed}");
        }
    }
}
