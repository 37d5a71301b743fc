//! The record of the backend key on the lock, and whether the key allows a grant.

use crate::{
    api::{BackendKey, Entry, Lock, key_value, reason, text},
    rules::{
        Now, Why,
        arbiter::{
            decide::Plan,
            known::{Knowledge, State},
        },
    },
};

/// How much of a stranger's value the status shows.
const STRANGER_BYTES_SHOWN: usize = 200;

/// Brings the record in line with the holders, and says whether new holders may be added.
pub fn update(known: &Knowledge, lock: &Lock, plan: &mut Plan, first_grant: Option<&Entry>, now: Now) -> bool {
    let status = &mut plan.status;
    status.external_holder = None;
    let text = status.lock_name.as_ref().unwrap_or(&lock.meta.name);
    let wanted = lock.spec.backend.as_ref().and_then(|backend| {
        let key = known.settings.backend_key(&lock.meta.namespace, backend, text);
        Some((backend.name.clone(), key.map_err(|why| plan.obstacle = Some(why)).ok()?))
    });
    let is_wanted = |key: &BackendKey| wanted.as_ref().is_some_and(|it| (&it.0, &it.1) == (&key.backend, &key.key));

    if let Some(key) = &mut status.backend_key {
        let is_deleted = *known.key.state_of(key) == State::Released || !known.settings.has_backend(&key.backend);
        let is_for_first_grant = is_wanted(key) && first_grant.is_some_and(|it| it.uid == key.claim);
        if key.retired && is_deleted {
            status.backend_key = None;
        } else if status.holders.is_empty() && !is_for_first_grant {
            if known.key.left_to_another_until(lock).is_some_and(|until| now.mono < until) {
                plan.undecided = true;
                return false;
            }
            key.retired = true;
        }
    }
    if status.backend_key.is_none()
        && let Some((backend, key)) = wanted.clone()
        && let Some(first) = status.holders.first().or(first_grant)
    {
        let value = key_value(&first.holder, &lock.meta, known.settings.cluster.as_deref());
        status.backend_key = Some(BackendKey { backend, key, value, claim: first.uid.clone(), retired: false });
    }

    let Some(key) = &status.backend_key else { return lock.spec.backend.is_none() };
    let backend = text::printable(&key.backend);
    match known.key.state_of(key) {
        state if state.is_ours() && !key.retired => return is_wanted(key),
        State::Occupied { occupant, .. } if !key.retired => {
            let value = text::brief(&occupant.value, STRANGER_BYTES_SHOWN);
            let whose = match known.settings.writer_of(&occupant.value) {
                Some(writer) => format!("by lock {}/{}, which shares its key", writer.namespace, writer.name),
                None => "outside this cluster".to_owned(),
            };
            let message = format!("Held {whose}: the key on backend {backend} has the value \"{value}\".");
            plan.obstacle = Some(Why::new(reason::EXTERNAL_HOLDER, message));
            status.external_holder = Some(value);
        }
        State::Unreachable(error) => {
            let message = format!("Backend {backend} is unavailable: {error}.");
            plan.obstacle = Some(Why::new(reason::BACKEND_UNAVAILABLE, message));
        }
        State::Invalid(error) => {
            let why = Why::new(reason::BACKEND_KEY_INVALID, format!("Backend {backend} cannot take the key: {error}."));
            plan.refused.extend(first_grant.map(|entry| (entry.uid.clone(), why.clone())));
            plan.obstacle = Some(why);
        }
        _ => plan.undecided |= plan.obstacle.is_none(),
    }
    lock.spec.backend.is_none()
}
