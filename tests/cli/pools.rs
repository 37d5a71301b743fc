//! Pools, from the command line.

use serde_json::{Value, json};

use super::stage::{Stage, ends, in_order};
use crate::support::objects::{User, assert_mentions};

const AWKWARD: &str = "a 'b' $(touch pwned) \"c\"\n\u{1b}[31m";

#[tokio::test]
async fn the_command_gets_its_item_and_its_data_as_text() {
    let stage = Stage::new().await;
    let data = json!({"url": "https://red.test", "db.host-name": AWKWARD});
    stage.locks().create("envs", json!({"items": [{"name": "red one", "data": data}]})).await;
    stage.locks().create("phones", json!({"items": [{"name": "pixel", "data": {"serial": "7"}}]})).await;
    let printed = stage.ok("run envs -- printenv DLOCK_ITEM DLOCK_ITEM_URL DLOCK_ITEM_DB_HOST_NAME").await;
    assert_eq!(printed, format!("red one\nhttps://red.test\n{AWKWARD}"));
    assert!(!stage.ok("status envs").await.contains('\u{1b}'));

    let variables = "sh -c 'env | grep ^DLOCK_ITEM | sort'";
    let own = "DLOCK_ITEM=pixel\nDLOCK_ITEM_SERIAL=7";
    assert_eq!(stage.ok(&format!("run envs -- dlock run phones -- {variables}")).await, own);
    assert_eq!(stage.ok(&format!("run db phones -- dlock run phones -- {variables}")).await, own);
    assert_eq!(stage.ok(&format!("run phones envs --item pixel -- {variables}")).await, own);
}

#[tokio::test]
async fn status_and_refusals_name_each_item_and_who_has_it() {
    let stage = Stage::new().await;
    stage
        .policy("envs", "items: [{name: red, disabled: a new disk}, {name: green}, {name: blue, data: {url: b}}]")
        .await;
    stage.ok("acquire envs --ttl 2h --holder ci").await;
    let held: Value =
        serde_json::from_str(&stage.ok("acquire envs --item blue --ttl 2h --holder dana -o json").await).unwrap();
    assert_eq!((&held["item"], &held["data"]), (&json!("blue"), &json!({"url": "b"})));
    let waiter = stage.queued("envs --item blue --holder erin -- true").await;
    assert_mentions(&waiter.stderr(), &["waiting for blue of envs (number 1 in the queue): held by dana"]);

    let shown = stage.ok("status envs").await;
    in_order(
        &shown,
        &["2/2", "a pool of 3", "red", "disabled: a new disk", "green", "ci", "blue", "dana", "url=b", "erin", "blue"],
    );
    assert_mentions(
        &shown,
        &["Ask the holder of blue to stop", &format!("--claim {}", held["claim"].as_str().unwrap())],
    );
    assert_eq!(stage.report("envs").await["items"][2]["holder"], "dana");
    for (flags, code, said) in [
        ("--item red --no-wait", 75, "disabled: a new disk"),
        ("--item blue --no-wait", 75, "Held by dana"),
        ("--item bleu", 2, "Ask for one of red, green, blue"),
        ("--item ''", 2, "unset variable"),
        ("--shared", 2, "is a pool"),
    ] {
        ends(stage.start(&format!("run envs {flags} -- true")), code, said).await;
    }
    ends(stage.start("run db --item blue -- true"), 2, "not a pool").await;
    stage.ok(&format!("release {}", held["claim"])).await;
    ends(waiter, 0, "").await;
}
