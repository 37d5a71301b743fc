//! The rules, as scripts in virtual time: one operator, a modelled API server, and no faults but those named.
//!
//! Each `== title` in `scenarios/` begins a new world. After each line the operator does all that is due.
//! A line that begins with `?` must hold. `steps.rs` has the steps, and `checks.rs` the checks.

mod checks;
mod contender;
mod history;
mod races;
mod steps;
mod tokens;
mod waits;
mod work;
mod world;

use world::World;

fn play(file: &str) {
    let path = format!("{}/../rules/scenarios/{file}.txt", env!("CARGO_MANIFEST_DIR"));
    let script = std::fs::read_to_string(&path).unwrap();
    let (mut world, mut title, mut failures, mut checks) = (None, "", Vec::new(), 0);
    for (number, line) in (1..).zip(script.lines()) {
        let line = line.split('#').next().unwrap().trim();
        if let Some(next) = line.strip_prefix("== ") {
            (world, title) = (Some(World::new()), next);
        } else if let (Some(check), Some(playing)) = (line.strip_prefix("? "), &mut world) {
            checks += 1;
            if let Err(found) = checks::check(playing, check) {
                failures.push(format!("{path}:{number}: {title}\n    wanted: {check}\n    found:  {found}"));
                world = None;
            }
        } else if let (false, Some(playing)) = (line.is_empty(), &mut world) {
            steps::step(playing, line);
            playing.settle();
        }
    }
    assert!(checks > 0 && failures.is_empty(), "\n{}", failures.join("\n"));
}

macro_rules! scenarios {
    ($($file:ident),*) => {$(
        #[test]
        fn $file() {
            play(stringify!($file));
        }
    )*};
}

scenarios!(
    abandon,
    acknowledgement,
    ahead,
    backend,
    cost,
    deadlocks,
    expiry,
    freeze,
    holder,
    jobs,
    journal,
    lifecycle,
    memory,
    newest,
    once,
    overrides,
    pods,
    pools,
    queue,
    recovery,
    reentry,
    revocation,
    sequence,
    several_locks,
    strain,
    ttl,
    versions,
    wait_timeout
);
