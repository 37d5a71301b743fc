//! Every decision about who holds a lock, as pure functions of state and time.

mod place;

pub use place::Place;
