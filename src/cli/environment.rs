//! What the command of `dlock run` is told of its locks.

use std::env;

use crate::{
    api::{PodGrant, grants_text, names::lock_object_name},
    client::{
        Guard,
        enclosing::{self, CLAIMS_VARIABLE},
    },
};

const ITEM_VARIABLE: &str = "DLOCK_ITEM";

/// Each variable with its value, or with `None` to unset it. `locks` are in the order in which they were named.
pub fn variables(locks: &[String], guards: &[Guard]) -> Vec<(String, Option<String>)> {
    let guard_of = |text: &String| guards.iter().find(|guard| guard.stored().lock_name() == lock_object_name(text));
    let named: Vec<&Guard> = locks.iter().map(|text| guard_of(text).expect("every lock is held")).collect();
    let mut claims = enclosing::names();
    claims.extend(guards.iter().map(|guard| guard.claim().to_owned()));
    let mut variables = vec![
        ("DLOCK_TOKEN".to_owned(), Some(named[0].token().to_string())),
        ("DLOCK_SLOT".to_owned(), Some(named[0].slot().to_string())),
        (CLAIMS_VARIABLE.to_owned(), Some(claims.join(" "))),
        ("DLOCK_GRANTS".to_owned(), Some(grants(guards))),
    ];
    if let Some((item, data)) = named.iter().find_map(|guard| Some((guard.item()?, guard.item_data()))) {
        // The data of an enclosing run's item would pass for this one's.
        let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        variables.extend(inherited.filter(|name| name.starts_with(&variable_for(""))).map(|name| (name, None)));
        variables.push((ITEM_VARIABLE.to_owned(), Some(item.to_owned())));
        variables.extend(data.iter().map(|(key, value)| (variable_for(key), Some(value.clone()))));
    }
    variables
}

fn grants(guards: &[Guard]) -> String {
    let grant = |guard: &Guard| PodGrant {
        claim: guard.claim().to_owned(),
        uid: guard.stored().meta.uid.clone(),
        token: guard.token(),
        slot: guard.slot(),
        item: guard.item().map(str::to_owned),
        data: guard.item_data().clone(),
    };
    let grants: Vec<_> = guards.iter().map(grant).collect();
    grants_text(&guards[0].stored().meta.namespace, guards.iter().map(|guard| &guard.stored().spec).zip(&grants))
}

/// The CRD rejects two keys that would give one variable.
fn variable_for(key: &str) -> String {
    format!("{ITEM_VARIABLE}_{}", key.to_ascii_uppercase().replace(['-', '.'], "_"))
}
