//! Every decision about who holds a lock, as pure functions of state and time.

mod place;
mod window;

pub use place::Place;
pub use window::Window;
