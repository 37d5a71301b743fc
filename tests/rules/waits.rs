//! What only shows across locks. Each lock is a world of its own, and one `Waits` looks over them all.

use std::time::Duration;

use super::{checks::check, steps::step, world::World};
use crate::{
    api::reason,
    modelled::NAMESPACE,
    rules::{LockId, Waits},
};

struct Locks {
    worlds: Vec<(LockId, World)>,
    waits: Waits,
}

impl Locks {
    fn new(count: usize) -> Self {
        let id = |number| LockId { namespace: NAMESPACE.to_owned(), name: format!("lock{number}") };
        Self { worlds: (0..count).map(|number| (id(number), World::new())).collect(), waits: Waits::default() }
    }

    fn play(&mut self, lines: &[(usize, &str)]) {
        for (lock, line) in lines {
            step(&mut self.worlds[*lock].1, line);
            self.worlds[*lock].1.settle();
            self.look();
        }
    }

    fn look(&mut self) {
        let now = self.worlds[0].1.now();
        let arbiters = self.worlds.iter().map(|(id, world)| (id, world.operator.as_ref().unwrap().arbiter()));
        for verdict in self.waits.judge(arbiters, now) {
            let (_, world) = self.worlds.iter_mut().find(|(id, _)| *id == verdict.lock).unwrap();
            world.operator.as_mut().unwrap().refuse(verdict, now);
            world.settle();
        }
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.worlds.iter_mut().for_each(|(_, world)| world.wait(Duration::from_secs(1)));
            self.look();
        }
    }

    #[track_caller]
    fn assert(&mut self, lock: usize, line: &str) {
        check(&mut self.worlds[lock].1, line).unwrap();
    }
}

#[test]
fn the_youngest_of_a_cycle_is_refused_and_told_the_cycle() {
    let mut locks = Locks::new(3);
    locks.play(&[(0, "client a"), (1, "client b"), (2, "client c"), (1, "client a2 {enclosing: [a]}")]);
    locks.play(&[(2, "client b2 {enclosing: [b]}")]);
    locks.wait(60);
    locks.play(&[(0, "client c2 {enclosing: [c]}")]);
    locks.wait(4);
    locks.assert(0, "c2 Waiting");
    locks.wait(1);
    locks.assert(0, "c2 Refused/Deadlock");
    locks.assert(0, "c2 says \"c2 waits for lock0, which a holds; inside that, a2 waits for lock1, which b holds; inside that, b2\"");
    locks.wait(60);
    locks.assert(1, "a2 Waiting");
    locks.assert(2, "b2 Waiting");
}

#[test]
fn a_cycle_stands_while_a_holder_outside_it_could_free_a_waiter() {
    let mut locks = Locks::new(2);
    locks.play(&[(0, "lock {permits: 2}"), (0, "client a outside"), (1, "client b")]);
    locks.play(&[(1, "client a2 {enclosing: [a]}"), (0, "client b2 {enclosing: [b]}")]);
    locks.wait(60);
    locks.play(&[(0, "delete outside")]);
    locks.assert(0, "b2 Held");
    locks.assert(1, "a2 Waiting");
}

#[test]
fn a_run_is_superseded_while_it_waits_for_a_later_lock() {
    let mut locks = Locks::new(2);
    locks.play(&[
        (1, "freeze"),
        (0, "client one {supersede: web}"),
        (1, "client one2 {enclosing: [one], follows: one}"),
    ]);
    locks.play(&[(1, "client nested {enclosing: [one]}"), (0, "client backup")]);
    locks.assert(1, "one2 Waiting");
    locks.play(&[(0, "client two {supersede: web}")]);
    locks.assert(1, "one2 Refused/Superseded");
    locks.assert(1, "one2 says \"Superseded by two\"");
    locks.assert(1, "nested Waiting");
    locks.assert(0, "one Held");
}

/// Each script holds one lock and then wants another. It ends, and releases both, once it is granted or refused.
#[test]
fn every_script_ends_and_only_a_true_deadlock_refuses_one() {
    let mut deadlocks = 0;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, mut scripts) = (rng.usize(2..5), Vec::new());
        let mut locks = Locks::new(count);
        for lock in 0..count {
            let permits = rng.usize(1..3);
            locks.play(&[(lock, &format!("lock {{permits: {permits}}}"))]);
            scripts.extend((0..permits).map(|slot| (format!("s{lock}{slot}"), lock, rng.usize(..count))));
        }
        rng.shuffle(&mut scripts);
        scripts.iter().for_each(|(name, first, _)| locks.play(&[(*first, &format!("client {name}"))]));
        let idle = if rng.bool() { scripts.pop() } else { None };
        for (name, _, second) in &scripts {
            locks.play(&[(*second, &format!("client in-{name} {{enclosing: [{name}]}}"))]);
        }
        for second in 0..60 {
            let reason = |(name, _, lock): &(String, usize, usize)| {
                locks.worlds[*lock].1.claim(&format!("in-{name}")).unwrap().status.reason().to_owned()
            };
            let (ended, left): (Vec<_>, Vec<_>) = scripts.iter().cloned().partition(|it| reason(it) != reason::QUEUED);
            for script in ended.iter().filter(|it| reason(it) == reason::DEADLOCK) {
                let idle_lock = idle.as_ref().filter(|_| second <= 30).map(|(_, lock, _)| *lock);
                assert!(!could_be_served(script, &scripts, idle_lock), "seed {seed}: {script:?} is refused");
                deadlocks += 1;
            }
            for (name, first, second) in ended {
                locks.play(&[(second, &format!("delete in-{name}")), (first, &format!("delete {name}"))]);
            }
            idle.iter()
                .filter(|_| second == 30)
                .for_each(|(name, lock, _)| locks.play(&[(*lock, &format!("delete {name}"))]));
            scripts = left;
            locks.wait(1);
        }
        assert_eq!(scripts, [], "seed {seed}");
    }
    assert!(deadlocks > 50, "only {deadlocks} deadlocks");
}

/// Whether a chain of waits leads from the script to the lock of the holder that wants nothing more.
fn could_be_served(
    (_, _, wanted): &(String, usize, usize),
    all: &[(String, usize, usize)],
    idle: Option<usize>,
) -> bool {
    let mut reached = std::collections::BTreeSet::from([*wanted]);
    for _ in all {
        let next: Vec<_> =
            all.iter().filter(|(_, held, _)| reached.contains(held)).map(|(.., wanted)| *wanted).collect();
        reached.extend(next);
    }
    idle.is_some_and(|lock| reached.contains(&lock))
}
