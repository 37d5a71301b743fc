//! dlock
fn main() {}
