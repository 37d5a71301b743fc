//! What the clients did, on the test's own clock, in the form that the judge reads.

use std::{cell::RefCell, collections::BTreeMap, time::Instant};

use serde_json::{Value, json};

use crate::conformance::Language;

pub struct History {
    began: Instant,
    steps: RefCell<Vec<Value>>,
    counts: RefCell<BTreeMap<String, usize>>,
}

impl History {
    pub fn new() -> Self {
        Self { began: Instant::now(), steps: RefCell::default(), counts: RefCell::default() }
    }

    /// `grant` has the fields that all steps of one hold share.
    pub fn record(&self, grant: &Value, op: &str, called: Instant, returned: Instant) {
        let micros = |moment: Instant| json!((moment - self.began).as_micros() as u64);
        let mut step = grant.clone();
        (step["op"], step["call"], step["return"]) = (json!(op), micros(called), micros(returned));
        self.steps.borrow_mut().push(step);
    }

    pub fn count(&self, what: String) {
        *self.counts.borrow_mut().entry(what).or_default() += 1;
    }

    pub fn grants(&self, language: Language) -> usize {
        self.counts.borrow().get(&format!("grants to {language}")).copied().unwrap_or(0)
    }

    pub fn tally(&self) -> String {
        format!("{:#?}", self.counts.borrow())
    }

    pub fn lines(&self) -> String {
        self.steps.borrow().iter().map(|step| format!("{step}\n")).collect()
    }

    /// Has one holder in the middle of the history use this mutex just after the next was told of its grant.
    pub fn plant_overlap(&self, lock: &str) {
        let mut steps = self.steps.borrow_mut();
        let mut grants: Vec<_> = steps.iter().filter(|it| it["lock"] == lock && it["op"] == "acquire").collect();
        grants.sort_by_key(|grant| grant["token"].as_u64());
        let [earlier, later, ..] = grants[(grants.len() - 1) / 2..] else { panic!("too few grants of {lock}") };
        let (mut late, moment) = (earlier.clone(), json!(later["return"].as_u64().unwrap() + 1));
        (late["op"], late["call"], late["return"]) = (json!("use"), moment.clone(), moment);
        steps.push(late);
    }
}
