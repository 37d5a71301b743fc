//! What people do by hand: take a lock with `spec.holder`, revoke holds, freeze a lock and edit a pool.

use std::{cell::Cell, path::Path, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    admin::{Admin, POLL, items},
    history::{Event, Journal, Time, Want, now, span},
    workload::{ENVS, ITEMS, PROD, STAGING, STAGING_TTL, want},
};
use crate::support::objects::Fields;

/// Ends the id of a request whose hold is to be revoked. Others are left to outlast their TTL.
pub const DOOMED: &str = "-doomed";
/// A Pod or person that is revoked before the start would wait for ever.
pub const DOOMED_PATIENCE: Duration = Duration::from_secs(5);
/// The reasons that tell the two ways to revoke apart.
pub const BY_BREAK: &str = "dlock break";
pub const BY_PATCH: &str = "spec.revoke";

/// Takes one lock again and again, the short way. Never returns.
pub async fn holder(admin: &Admin, journal: &Journal, mut rng: Rng, stopping: &Cell<bool>) {
    let path = format!("{}/{STAGING}", admin.locks());
    for number in (0..).take_while(|_| !stopping.get()) {
        let id = format!("person-{number}{}", if number % 4 == 1 { DOOMED } else { "" });
        let (asked, want) = (now(), Want { ttl: Some(span(STAGING_TTL)), ..want(STAGING, false) });
        journal.record(Event::Asked { id: id.clone(), by: "person".to_owned(), want });
        admin.edit(&path, json!({"spec": {"holder": id}})).await;
        let how = match acquired(admin, &path, &id, asked).await {
            Some((entry, not_before)) => {
                let (token, slot, claim) = (entry["token"].as_u64().unwrap(), &entry["slot"], entry.text("/claim"));
                let slot = slot.as_u64().unwrap() as u32;
                journal.record(Event::Granted { id: id.clone(), token, slot, claim: claim.to_owned() });
                journal.record(Event::Promised { id: id.clone(), until: not_before + span(STAGING_TTL) });
                // Some stay until the hold has expired.
                sleep(STAGING_TTL.mul_f64(if rng.u32(..8) == 0 { 1.3 } else { rng.f64() / 4.0 })).await;
                "spec.holder cleared"
            }
            None => "spec.holder given up",
        };
        journal.record(Event::Ended { id, how: how.to_owned() });
        admin.edit(&path, json!({"spec": {"holder": null}})).await;
        sleep(Duration::from_millis(rng.u64(..2000))).await;
    }
    std::future::pending().await
}

/// The holder's entry once the lock says Acquired, and a time at which it had no entry yet.
async fn acquired(admin: &Admin, path: &str, id: &str, mut not_before: Time) -> Option<(Value, Time)> {
    let began = Instant::now();
    while !id.ends_with(DOOMED) || began.elapsed() < DOOMED_PATIENCE {
        let sent = now();
        let lock = admin.read(path).await;
        match items(&lock["status"]["holders"]).find(|entry| entry["holder"] == id) {
            _ if lock["status"]["ended"] == id => break,
            Some(entry) if lock.condition("Acquired")["status"] == "True" => return Some((entry.clone(), not_before)),
            None if lock.is_object() => not_before = sent,
            _ => {}
        }
        sleep(POLL).await;
    }
    None
}

/// Revokes the doomed holds, in turn by the command and by a patch. Never returns.
pub async fn revoker(admin: &Admin, journal: &Journal, dlock: &Path) {
    let is_due = |entry: &&Value| entry.text("/holder").ends_with(DOOMED) && entry["revoked"].is_null();
    let mut by_break = false;
    loop {
        sleep(POLL).await;
        let locks = admin.read(&format!("{}?resourceVersion=0", admin.locks())).await;
        for lock in items(&locks["items"]) {
            for claim in items(&lock["status"]["holders"]).filter(is_due).map(|entry| entry.text("/claim")) {
                by_break = !by_break;
                if !by_break {
                    let revoke = json!({"spec": {"revoke": BY_PATCH}});
                    let _ = admin.send("PATCH", &format!("{}/{claim}", admin.claims()), &revoke).await;
                    continue;
                }
                let breaking = ["break", lock.name(), "--claim", claim, "--reason", BY_BREAK, "--wait", "500ms"];
                try_command(admin, journal, dlock, &breaking).await;
            }
        }
    }
}

/// Each freeze ends by itself, since one may land after its `unfreeze`. Never returns.
pub async fn freezer(admin: &Admin, journal: &Journal, dlock: &Path, mut rng: Rng) {
    loop {
        sleep(Duration::from_millis(rng.u64(3_000..9_000))).await;
        try_command(admin, journal, dlock, &["freeze", PROD, "--reason", "an incident", "--for", "2s"]).await;
        if rng.bool() {
            sleep(Duration::from_millis(rng.u64(..1_500))).await;
            try_command(admin, journal, dlock, &["unfreeze", PROD]).await;
        }
    }
}

/// Reorders the pool's items, and removes or disables one. Never returns.
pub async fn keeper_of_the_pool(admin: &Admin, mut rng: Rng) {
    loop {
        sleep(Duration::from_millis(rng.u64(500..3_000))).await;
        let mut items = ITEMS.map(|name| json!({"name": name})).to_vec();
        rng.shuffle(&mut items);
        match rng.u8(..3) {
            0 => _ = items.pop(),
            1 => items[0]["disabled"] = json!("repair"),
            _ => {}
        }
        admin.edit(&format!("{}/{ENVS}", admin.locks()), json!({"spec": {"items": items}})).await;
    }
}

/// Under faults a command may fail in any way that it has a code for.
async fn try_command(admin: &Admin, journal: &Journal, dlock: &Path, arguments: &[&str]) {
    let mut command = tokio::process::Command::from(admin.0.command(dlock));
    let ended = command.args(arguments).kill_on_drop(true).output().await.unwrap();
    if !matches!(ended.status.code(), Some(0..=2 | 69 | 75..=77)) {
        journal.record(Event::Crashed { process: format!("dlock {} ({ended:?})", arguments[0]) });
    }
}
