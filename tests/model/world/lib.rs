//! One lock's whole world: the real rules in two operators, a modelled API server, the network between them, users,
//! and a judge of the promises. The model checker enumerates its states, and the simulation wanders through them.

extern crate self as dlock;

#[path = "../../../src/api/mod.rs"]
pub mod api;
#[path = "../../modelled/mod.rs"]
pub mod modelled;
#[path = "../../../src/rules/mod.rs"]
pub mod rules;

mod cached;
mod calm;
mod deeds;
mod exclusion;
mod judge;
mod narration;
mod order;
mod world;

pub use calm::Calm;
pub use deeds::{Client, Deed};
pub use exclusion::User;
pub use judge::{Breach, Promise};
pub use world::{Call, Event, OPERATORS, Role, Stage, World};
