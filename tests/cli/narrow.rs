//! On a terminal of 80 columns nothing is cut, and no line wraps but a command that is to be pasted.

use super::{
    pty::{CTRL_C, Shell},
    stage::{Stage, in_order},
};
use crate::support::objects::assert_mentions;

const LOCK: &str = "/var/data/exports/2026/the-quarterly-revenue-report-for-every-region.parquet";
const HOLDER: &str = "deploy-bot@runner-7f9c6d5b8d-x2x9k.ci.eu-west-1.example.com";
const NOTE: &str = "rebuilding the orders index, ask in the channel for databases before you break it, back at noon";

async fn held() -> (Stage, Shell, String) {
    let stage = Stage::new().await;
    let claim = stage.ok(&format!("acquire {LOCK} --ttl 2h --holder {HOLDER} --note '{NOTE}'")).await;
    let shell = Shell::open(&stage).await;
    shell.resize(80);
    (stage, shell, claim)
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn status_moves_long_cells_under_their_rows() {
    let (stage, mut shell, claim) = held().await;
    let _waiter = stage.queued(&format!("{LOCK} --holder bob --note '売上の集計' --priority 5 -- true")).await;
    for (arguments, parts) in [(LOCK, &[HOLDER, &claim, NOTE, "売上の集計"][..]), ("", &[LOCK, HOLDER, "Held"])] {
        shell.enter(&format!("dlock status {arguments}")).await;
        let shown = shell.ends_with(0).await;
        assert_mentions(&words(&shown), parts);
        let must_stay_whole = |line: &str| line.contains(LOCK) || line.starts_with("  dlock ");
        assert!(shown.lines().all(|line| line.chars().count() <= 80 || must_stay_whole(line)), "{shown}");
    }
    let piped = stage.ok(&format!("status {LOCK}")).await;
    in_order(piped.lines().find(|line| line.starts_with(HOLDER)).unwrap(), &["holding", &claim, NOTE]);
}

#[tokio::test]
async fn the_waiting_line_goes_on_in_the_next() {
    let (_stage, mut shell, _) = held().await;
    shell.enter(&format!("dlock run {LOCK} -- true")).await;
    let drawn = shell.expect("noon)").await;
    assert_mentions(&words(&drawn), &[LOCK, "number 1 in the queue", HOLDER, NOTE.trim_end_matches("noon").trim()]);
    shell.press(CTRL_C);
    shell.ends_with(130).await;
}
