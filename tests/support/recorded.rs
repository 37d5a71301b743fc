//! What a proxy remembers of a request.

use std::time::Instant;

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub method: String,
    /// With the query.
    pub path: String,
    pub body: String,
    /// When it arrived, after any delay.
    pub at: Instant,
}

impl Recorded {
    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    /// A read of a collection that is not a watch.
    pub fn is_list(&self) -> bool {
        let path = self.path.split('?').next().unwrap_or_default();
        let is_collection = match path.split('/').collect::<Vec<_>>().as_slice() {
            ["", "api", _, rest @ ..] | ["", "apis", _, _, rest @ ..] => matches!(rest, [_] | ["namespaces", _, _]),
            _ => false,
        };
        is_collection && self.method == "GET" && !self.is_watch()
    }

    /// An operator's heartbeat does not count.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("/leases/dlock-installation")
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.method, &self.path, &self.body) == (&other.method, &other.path, &other.body)
    }

    pub fn matches(&self, method: &str, path_part: &str) -> bool {
        self.method == method && self.path.contains(path_part)
    }
}
