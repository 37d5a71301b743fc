//! A stop to new grants, with its reason.

use jiff::Timestamp;
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::{text, validation};

/// Before a claim's UID, an annotation on a lock that lets this claim pass every freeze. Its value is the reason, or a
/// [`Revocation`](super::Revocation) as JSON.
pub const OVERRIDE_ANNOTATION_PREFIX: &str = "dlock.dev/override-";

/// Each waiter's status gets a copy.
const REASON_BYTES: usize = 500;
const BY_BYTES: usize = 256;
const DESCRIBED: usize = 3;

/// Why nothing new is granted, who decided that, and until when.
#[derive(KubeSchema, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Freeze {
    /// What everybody who is kept waiting is told.
    #[schemars(length(max = 1024))]
    #[x_kube(validation = validation::freeze_reason())]
    pub reason: String,
    /// Who froze it, as that client reports it. The cluster's audit log is the authority.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub by: Option<String>,
    /// When it ends by itself, on the operator's clock, such as `2027-01-04T08:00:00Z`. Default: never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("pattern" = r"^[^.]*([.][0-9]{1,9}[^0-9].*)?$"))]
    #[x_kube(validation = validation::freeze_end())]
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub until: Option<Timestamp>,
}

impl Freeze {
    /// A freeze with no end, by nobody in particular.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), by: None, until: None }
    }

    /// Such as `by alice until 2027-01-04T08:00:00Z: the year's end`.
    pub(crate) fn describe(&self) -> String {
        let by = self.by.as_deref().filter(|by| !by.is_empty()).map(|by| format!("by {} ", text::brief(by, BY_BYTES)));
        let until = self.until.map_or("further notice".to_owned(), |until| until.to_string());
        format!("{}until {until}: {}", by.unwrap_or_default(), text::brief(&self.reason, REASON_BYTES))
    }

    /// One sentence for each of the first few.
    pub(crate) fn describe_all<'a>(mut freezes: impl Iterator<Item = &'a Self>) -> Option<String> {
        let first = format!("Frozen {}.", freezes.next()?.describe());
        let others: String =
            freezes.by_ref().take(DESCRIBED - 1).map(|it| format!(" Also {}.", it.describe())).collect();
        let more = Some(freezes.count()).filter(|more| *more > 0).map(|more| format!(" And {more} more."));
        Some(format!("{first}{others}{}", more.unwrap_or_default()))
    }
}
