//! The last check of every plan: no new hold is past the lock's capacity, and tokens rise.
//!
//! It shares no code with the granting, so that one mistake cannot pass both.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Entry, Lock, Mode, reason},
    rules::{
        Why,
        arbiter::{
            decide::{Plan, View},
            known::Knowledge,
        },
    },
};

/// The plan, or else one that changes nothing and says why.
pub fn checked(view: View<'_>, plan: Plan) -> Plan {
    let Some(breach) = breach(view.known, view.lock, &plan) else { return plan };
    let message = format!(
        "The operator has stopped this lock, because its next write would {breach}. If someone edited the lock's status, \
         undo that. If not, it is a fault in dlock: report it with this lock and its claims as YAML."
    );
    let (status, is_news) = (view.lock.status.clone(), !view.lock.status.is_halted());
    let obstacle = Some(Why::new(reason::SAFETY_CHECK_FAILED, message));
    Plan { status, obstacle, undecided: is_news, is_urgent: is_news, ..Plan::default() }
}

fn breach(known: &Knowledge, lock: &Lock, plan: &Plan) -> Option<String> {
    let stored = &lock.status;
    // A grant that is listed afterwards joins the stored holders that may still be live.
    let live = stored.holders.iter().filter(|entry| known.claims.fate(&entry.uid).is_none());
    let entries: Vec<&Entry> = match &plan.unlisted_grant {
        Some(grant) => live.chain([grant]).collect(),
        None => plan.status.holders.iter().collect(),
    };
    if plan.status.token < stored.token {
        return Some("lower its token".to_owned());
    } else if entries.iter().map(|entry| entry.hold()).eq(stored.holders.iter().map(Entry::hold)) {
        return None;
    }
    let stored_holds: BTreeSet<&str> = stored.holders.iter().map(Entry::hold).collect();
    let holds: BTreeMap<&str, &Entry> = entries.into_iter().map(|entry| (entry.hold(), entry)).collect();
    // A restored recovery, and a claim that holds already, are facts that the lock only records.
    let (new, old): (Vec<&Entry>, Vec<&Entry>) = holds.values().partition(|entry| {
        let holds_already =
            || known.claims.get(entry.hold()).is_some_and(|it| it.claim().status.token == Some(entry.token));
        !stored_holds.contains(entry.hold()) && entry.ended.is_none() && !holds_already()
    });
    let last = old.iter().filter(|it| it.ended.is_none()).map(|it| it.token).chain(stored.token).max();
    let exclusive = holds.values().filter(|it| it.mode == Mode::Exclusive).map(|it| u64::from(it.permits));
    let (permits, has_shared) = (exclusive.sum::<u64>(), holds.values().any(|it| it.mode == Mode::Shared));
    let fits = |entry: &Entry| match &lock.spec.items {
        Some(_) => holds.values().all(|it| it.item.is_some() && (it.item != entry.item || it.hold() == entry.hold())),
        None => permits <= if has_shared { 0 } else { lock.spec.permits.into() },
    };
    new.into_iter().find_map(|entry| match last.filter(|last| entry.token <= *last) {
        Some(last) => Some(format!("give {} the token {}, which is not above {last}", entry.holder, entry.token)),
        None => (lock.spec.permits == 0 || !fits(entry)).then(|| format!("grant {} what is taken", entry.holder)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn entry(uid: &str, token: u64, mut fields: Value) -> Entry {
        let usual = json!({"claim": uid, "namespace": "shop", "uid": uid, "holder": uid, "mode": "Exclusive", "permits": 1,
            "slot": 0, "token": token, "acquiredAt": "2027-01-01T00:00:00Z"});
        for (name, value) in usual.as_object().unwrap() {
            fields.as_object_mut().unwrap().entry(name).or_insert(value.clone());
        }
        from_value(fields).unwrap()
    }

    #[test]
    fn a_new_hold_must_fit_and_have_a_higher_token() {
        let (pool, taken) = (json!({"items": [{"name": "red"}, {"name": "blue"}]}), Some("what is taken"));
        for (spec, old, new, token, expected) in [
            (json!({"permits": 2}), json!({}), json!({}), 8, None),
            (json!({"permits": 2}), json!({}), json!({}), 7, Some("not above 7")),
            (json!({"permits": 2}), json!({"token": 9}), json!({}), 8, Some("not above 9")),
            (json!({}), json!({}), json!({}), 6, Some("lower its token")),
            (json!({}), json!({}), json!({}), 8, taken),
            (json!({}), json!({}), json!({"reenters": "old"}), 7, None),
            (json!({"permits": 2}), json!({}), json!({"permits": 2}), 8, taken),
            (json!({"permits": 2}), json!({}), json!({"mode": "Shared"}), 8, taken),
            (json!({"permits": 2}), json!({"mode": "Shared"}), json!({}), 8, taken),
            (json!({}), json!({"mode": "Shared"}), json!({"mode": "Shared"}), 8, None),
            (json!({"permits": 0}), json!({"mode": "Shared"}), json!({"mode": "Shared"}), 8, taken),
            (pool.clone(), json!({"item": "red"}), json!({"item": "blue"}), 8, None),
            (pool.clone(), json!({"item": "red"}), json!({"item": "red"}), 8, taken),
            (pool, json!({}), json!({"item": "red"}), 8, taken),
        ] {
            let mut lock = Lock { spec: from_value(spec).unwrap(), ..Lock::default() };
            (lock.status.holders, lock.status.token) = (vec![entry("old", 7, old)], Some(7));
            let mut plan = Plan { status: lock.status.clone(), ..Plan::default() };
            plan.status.holders.push(entry("new", token, new));
            plan.status.token = Some(token);
            let found = breach(&Knowledge::default(), &lock, &plan);
            let is_right =
                expected.map_or(found.is_none(), |it| found.as_ref().is_some_and(|found| found.contains(it)));
            assert!(is_right, "{found:?} for {:?}", plan.status.holders);
            plan.unlisted_grant = plan.status.holders.pop();
            assert_eq!(breach(&Knowledge::default(), &lock, &plan), found);
        }
    }
}
