//! Old and new clients that take turns on the same locks, and keep a journal.

use std::fs;

use crate::support::{Namespace, Process, Run, eventually};

/// The first has claims that can be granted ahead, and the other a backend key and a long TTL.
const LOCKS: [&str; 2] = ["busy", "key:busy"];

/// Its arguments are the program and the lock. It ends at the first failure.
const WORKER: &str = r#"
    turn='echo "enter $DLOCK_TOKEN $0" >> "$1"; sleep 0.02; echo "leave $DLOCK_TOKEN $0" >> "$1"'
    if [ "$1" = busy ]; then ttl=30s; else ttl=10m; fi
    until [ -e stop ]; do "$0" run "$1" --ttl $ttl -- sh -c "$turn" "$0" "$1"; done
"#;

pub struct Load {
    ns: Namespace,
    /// Each with its program and lock.
    workers: Vec<(Process, String, &'static str)>,
}

impl Load {
    pub fn start(ns: &Namespace, programs: &[&str]) -> Self {
        let start = |program: &str, lock| {
            (ns.shell(WORKER).args([program, lock]).current_dir(ns.path("")).start(), program.to_owned(), lock)
        };
        let workers = programs.iter().flat_map(|program| LOCKS.map(|lock| start(program, lock))).collect();
        Self { ns: ns.clone(), workers }
    }

    fn journal(&self, lock: &str) -> String {
        fs::read_to_string(self.ns.path(lock)).unwrap_or_default()
    }

    /// Waits until each worker has had ten more turns.
    pub async fn goes_on(&self) {
        let lines = || self.workers.iter().map(|(_, program, lock)| self.journal(lock).matches(program).count());
        let before: Vec<_> = lines().collect();
        eventually("all have had more turns", async || lines().zip(&before).all(|(now, then)| now >= then + 20)).await;
    }

    /// No command failed, no two turns overlapped, and each token was above the last.
    pub async fn ends_with_no_fault(mut self) {
        self.ns.file("stop", "");
        for (worker, ..) in &mut self.workers {
            assert_eq!(worker.wait().await.code, Some(0));
        }
        for lock in LOCKS {
            let (journal, mut last_token) = (self.journal(lock), 0);
            for turn in journal.lines().collect::<Vec<_>>().chunks(2) {
                let who = turn[0].strip_prefix("enter ").unwrap();
                assert_eq!(turn[1], format!("leave {who}"), "two holders of {lock}");
                let token: u64 = who.split(' ').next().unwrap().parse().unwrap();
                assert!(token > std::mem::replace(&mut last_token, token), "a token of {lock} fell");
            }
        }
    }
}
