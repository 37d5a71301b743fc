//! Go-style durations that are stored as they were typed.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{MAX_DURATION, MIN_TTL};

/// A duration from `0s` to `720h`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    text: String,
    length: Duration,
}

/// A duration from `1s` to `720h`, or `never`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ttl(Option<Span>);

/// Why a text is not a duration, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadDuration {
    /// Not a Go duration.
    #[error(
        "{0:?} is not a duration: write a number and a unit (ms, s, m or h) with no space, such as 30s, 1h30m, or 24h for a day"
    )]
    Syntax(String),
    /// Above 720h.
    #[error("{0:?} is too long: write at most 720h")]
    TooLong(String),
    /// A TTL below one second.
    #[error("{0:?} is too short for a TTL: write at least 1s")]
    TooShort(String),
}

impl Span {
    /// How long it is.
    pub fn get(&self) -> Duration {
        self.length
    }
}

impl Ttl {
    /// A hold that does not expire.
    pub const NEVER: Self = Self(None);

    /// How long it is, or `None` for `never`.
    pub fn get(&self) -> Option<Duration> {
        self.0.as_ref().map(Span::get)
    }

    /// Whether it lasts longer than `other`.
    pub(crate) fn outlasts(&self, other: &Self) -> bool {
        self.get().unwrap_or(Duration::MAX) > other.get().unwrap_or(Duration::MAX)
    }

    /// This TTL, or `cap` if that is shorter.
    pub(crate) fn at_most(self, cap: Option<&Span>) -> Self {
        match cap {
            Some(cap) if self.get().is_none_or(|ttl| ttl > cap.get()) => Self(Some(cap.clone())),
            _ => self,
        }
    }
}

impl Default for Ttl {
    fn default() -> Self {
        Self(Some(Span { text: "30s".to_owned(), length: Duration::from_secs(30) }))
    }
}

impl Default for Span {
    fn default() -> Self {
        Self { text: "0s".to_owned(), length: Duration::ZERO }
    }
}

impl FromStr for Span {
    type Err = BadDuration;

    fn from_str(text: &str) -> Result<Self, BadDuration> {
        let parsed = text.parse::<kube::core::Duration>().ok();
        let length: Duration = parsed
            .filter(|parsed| !parsed.is_negative() && text.contains(|c: char| c.is_ascii_digit()))
            .ok_or_else(|| BadDuration::Syntax(text.to_owned()))?
            .into();
        if length > MAX_DURATION {
            return Err(BadDuration::TooLong(text.to_owned()));
        }
        Ok(Self { text: text.to_owned(), length })
    }
}

impl FromStr for Ttl {
    type Err = BadDuration;

    fn from_str(text: &str) -> Result<Self, BadDuration> {
        if text == "never" { Ok(Self::NEVER) } else { text.parse::<Span>()?.try_into() }
    }
}

impl TryFrom<Duration> for Span {
    type Error = BadDuration;

    /// Rounds up to whole milliseconds, and writes `10m` rather than `600s`.
    fn try_from(length: Duration) -> Result<Self, BadDuration> {
        let ms = length.as_nanos().div_ceil(1_000_000);
        let parts = [(ms / 3_600_000, "h"), (ms / 60_000 % 60, "m"), (ms / 1000 % 60, "s"), (ms % 1000, "ms")];
        let text: String =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
        match text {
            _ if ms == 0 => Ok(Self::default()),
            text if length > MAX_DURATION => Err(BadDuration::TooLong(text)),
            text => text.parse(),
        }
    }
}

impl TryFrom<Span> for Ttl {
    type Error = BadDuration;

    fn try_from(span: Span) -> Result<Self, BadDuration> {
        if span.length < MIN_TTL { Err(BadDuration::TooShort(span.text)) } else { Ok(Self(Some(span))) }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Ttl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_ref().map_or("never", |span| &span.text))
    }
}

macro_rules! stored_as_text {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = BadDuration;

            fn try_from(text: String) -> Result<Self, BadDuration> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            // A bare `30` passes the type check, so that the field's rule can say what to write instead.
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 64})
            }
        }
    )*};
}

stored_as_text!(Span, Ttl);
