//! Every decision about who holds a lock, as pure functions of state and time.
//!
//! An [`Arbiter`] is the operator's side of the protocol, and a [`Contender`](contender::Contender) the client's.
//! [`Waits`] looks over all arbiters for what no one of them can see.

mod arbiter;
pub mod contender;
pub mod history;
mod place;
mod protocol;
mod settings;
mod time;
pub(crate) mod timing;
mod tokens;
mod waits;
pub(crate) mod work;

pub use arbiter::{Arbiter, Census};
pub use place::Place;
pub use protocol::{Answer, Fact, JobKey, Request, Target, Urgency};
pub(crate) use settings::lists;
pub use settings::{BackendPolicy, LockId, Settings, Timers, Why};
pub use time::Now;
pub use tokens::{MAX_TOKEN_FLOOR, TokenBase, may_have_missed_a_restore};
pub use waits::{Verdict, Waits};
