//! Every decision about who holds a lock, as pure functions of state and time.

mod arbiter;
mod place;
mod protocol;
mod settings;
mod time;
mod window;

pub use arbiter::{Arbiter, Census};
pub use place::Place;
pub use protocol::{Answer, Fact, Request, Target};
pub use settings::{BackendPolicy, LockId, Settings};
pub use time::Now;
pub use window::Window;
