//! The value of a backend key. Both of its forms are stored formats:
//!
//! ```text
//! dlock:<holder>:<lock UID>:<number>
//! dlock:<holder>:<lock UID>:<number>:<cluster>/<namespace>/<lock's object name>
//! ```
//!
//! The holder is any text, so a value is read from its end. The first form ends in digits alone, and no holder can
//! make it pass for the second.

use super::{Meta, names};

const PREFIX: &str = "dlock:";

/// A value that this version of the lock has never had. It names the writer if the cluster is known.
pub fn key_value(holder: &str, lock: &Meta, cluster: Option<&str>) -> String {
    let Meta { namespace, name, uid, version, .. } = lock;
    let writer = cluster.map(|cluster| format!(":{cluster}/{namespace}/{name}"));
    format!("{PREFIX}{holder}:{uid}:{version}{}", writer.unwrap_or_default())
}

/// Whether a lock of any cluster wrote the value, in either form.
pub fn is_dlock_value(value: &str) -> bool {
    value.starts_with(PREFIX)
}

/// The lock that wrote a key's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyWriter<'a> {
    /// The identity of its cluster.
    pub cluster: &'a str,
    /// Its namespace.
    pub namespace: &'a str,
    /// Its object name.
    pub name: &'a str,
}

impl<'a> KeyWriter<'a> {
    /// `None` for a stranger's value, and for the form that names no writer.
    pub fn of(value: &'a str) -> Option<Self> {
        let (_, writer) = value.strip_prefix(PREFIX)?.rsplit_once(':')?;
        let (cluster, lock) = writer.split_once('/')?;
        let (namespace, name) = lock.split_once('/')?;
        (names::is_namespace_name(namespace) && names::is_object_name(name)).then_some(Self {
            cluster,
            namespace,
            name,
        })
    }
}
