//! Credentials that run out during a hold.

use std::{fs, ops::Deref, time::Duration};

use dlock::{Client, Error, api::LockClaim};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::pki::Pki;
use crate::{
    cli::{
        pty::Shell,
        stage::{Stage, UNTIL_GATE, dlock, ends, sh},
    },
    support::{Namespace, Process, Run, eventually, repository, within},
};

const PENDING: &str = "the login plugin sh has not answered yet";

/// A namespace whose users log in by `plugin.sh`.
struct Scene {
    stage: Stage,
    user: Namespace,
    pki: Pki,
}

impl Scene {
    async fn new() -> Self {
        let stage = Stage::new().await;
        let subjects = ["--user=first", "--user=second", &format!("--group=system:serviceaccounts:{}", stage.name)];
        stage
            .kubectl(&["create", "rolebinding", "users", "--clusterrole=cluster-admin"])
            .args(subjects)
            .succeeds()
            .await;
        let args = ["-c", r#"cd "$0" && exec "$1""#].map(Value::from).into_iter();
        let args: Vec<_> = args.chain([json!(stage.path("")), json!(repository("tests/logins/plugin.sh"))]).collect();
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh", "args": args});
        Self { user: stage.with_user(json!({"exec": plugin})), stage, pki: Pki::new() }
    }

    /// The status for a certificate that is good for `life` from now, and says nothing of that.
    async fn certificate(&self, name: &str, life: SignedDuration) -> Value {
        let end = (Timestamp::now() + life).strftime("%Y%m%d%H%M%SZ");
        self.pki.shell_for(&self.cluster, &format!("client {name} P-256 {end}")).succeeds().await;
        let read = |ending| fs::read_to_string(self.pki.path(&format!("{name}.{ending}"))).unwrap();
        json!({"clientCertificateData": read("crt"), "clientKeyData": read("key")})
    }

    /// A token that works until [`Self::revoke`].
    async fn give_token(&self, account: &str) {
        self.give(json!({"token": self.token(account).await}));
    }

    /// The plugin states this expiry, and the token goes on working.
    async fn give_token_expiring_in(&self, seconds: i64) {
        self.give(json!({"token": self.token("user").await, "expirationTimestamp": in_seconds(seconds)}));
    }

    async fn revoke(&self, account: &str) {
        self.kubectl(&["delete", "sa", account]).succeeds().await;
    }

    fn give(&self, status: Value) {
        fs::rename(self.file("next", &status.to_string()), self.path("status")).unwrap();
    }

    /// Has each run but the first do this before it answers.
    fn on_refresh(&self, script: &str) {
        self.file("before", &format!("if (($(wc -l <runs) > 1)); then {script}; fi"));
    }

    fn runs(&self) -> Vec<Value> {
        self.read("runs").lines().map(|run| run.parse().unwrap()).collect()
    }

    async fn hold(&self) -> Process {
        hold_as(&self.user).await
    }

    async fn until_runs(&self, count: usize) {
        eventually(&format!("the plugin has run {count} times"), async || self.runs().len() >= count).await;
    }

    /// Waits for the renewals of a whole TTL.
    async fn until_renewed(&self) {
        let generation =
            async || self.api::<LockClaim>().list(&Default::default()).await.unwrap().items[0].metadata.generation;
        let enough = generation().await.map(|generation| generation + 3);
        eventually("renewals go on", async || generation().await >= enough).await;
    }

    async fn ends_well(&self, holder: Process) {
        self.until_renewed().await;
        self.open_gate();
        ends(holder, 0, "").await;
        assert!(self.claims().await.is_empty());
    }
}

impl Deref for Scene {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

async fn hold_as(user: &Namespace) -> Process {
    let holder = dlock(user, &format!("run db --ttl 15s -- {UNTIL_GATE}"));
    holder.wait_for_log("started").await;
    holder
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

#[tokio::test]
async fn a_plugin_runs_once_and_leaves_the_input_to_the_command() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(59).await;
    assert_eq!(sh(&scene.user, "printf 'a\\nb\\n' | dlock run db -- cat").succeeds().await, "a\nb");
    assert_eq!(scene.runs().len(), 1);
}

#[tokio::test]
async fn a_token_with_no_stated_expiry_is_replaced_at_a_401() {
    let scene = Scene::new().await;
    scene.give_token("old").await;
    let holder = scene.hold().await;
    scene.give_token("new").await;
    scene.revoke("old").await;
    scene.until_runs(2).await;
    scene.ends_well(holder).await;
    assert_eq!(scene.runs().len(), 2);
}

#[tokio::test]
async fn a_certificate_with_no_stated_expiry_is_replaced_at_a_401() {
    let scene = Scene::new().await;
    scene.file("second", &scene.certificate("second", SignedDuration::from_hours(1)).await.to_string());
    scene.on_refresh("cp second status");
    scene.give(scene.certificate("first", SignedDuration::from_secs(10)).await);
    let holder = scene.hold().await;
    scene.until_runs(2).await;
    scene.ends_well(holder).await;
    assert_eq!(scene.runs().len(), 2);
}

#[tokio::test]
async fn certificate_files_are_read_again_at_a_401() {
    let scene = Scene::new().await;
    let store = |status: Value| {
        let part = |name: &str| status[name].as_str().unwrap().to_owned();
        let both = scene.file("next", &(part("clientCertificateData") + &part("clientKeyData")));
        fs::rename(both, scene.path("pem")).unwrap();
    };
    store(scene.certificate("first", SignedDuration::from_secs(10)).await);
    let expired = in_seconds(11);
    let user = scene.with_user(json!({"client-certificate": "pem", "client-key": "pem"}));
    let holder = hold_as(&user).await;
    store(scene.certificate("second", SignedDuration::from_hours(1)).await);
    eventually("the first certificate has expired", async || Timestamp::now() > expired).await;
    scene.ends_well(holder).await;
}

#[tokio::test]
async fn a_refresh_that_hangs_delays_no_renewal_and_ends_with_dlock() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh("sleep 600 & echo $! >pid; wait");
    let holder = scene.hold().await;
    scene.until_runs(2).await;
    scene.ends_well(holder).await;
    assert_eq!(scene.runs().len(), 2);
    let alive = format!("source {:?}; alive $(<pid)", repository("hack/lib.sh"));
    eventually("the plugin's child has ended", async || sh(&scene, &alive).finishes().await.code == Some(1)).await;
}

#[tokio::test]
async fn a_refresh_that_fails_costs_no_lock_and_is_tried_again() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh("exit 1");
    let holder = scene.hold().await;
    scene.until_runs(3).await;
    scene.ends_well(holder).await;
}

#[tokio::test]
async fn a_refresh_that_gives_a_bad_token_costs_no_lock_while_the_old_one_works() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh(r#"echo '{"token": "bad"}' >status"#);
    let holder = scene.hold().await;
    scene.until_runs(3).await;
    scene.ends_well(holder).await;
}

#[tokio::test]
async fn an_exit_waits_for_a_refresh_that_is_about_to_end() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh("until [[ -e gate ]]; do sleep 0.1; done; sleep 0.5; : >saved");
    let holder = scene.hold().await;
    scene.until_runs(2).await;
    scene.open_gate();
    ends(holder, 0, "").await;
    assert!(scene.path("saved").exists());
}

#[tokio::test]
async fn a_command_that_is_stopped_for_its_credentials_is_told_so() {
    let cases = [
        ("exit 3", "the login plugin sh failed with exit status: 3"),
        ("exec sleep 600", PENDING),
        (":", "does not accept the credentials"),
    ];
    futures::future::join_all(cases.map(async |(on_refresh, cause)| {
        let scene = Scene::new().await;
        scene.give_token("user").await;
        scene.on_refresh(on_refresh);
        let holder = scene.hold().await;
        scene.revoke("user").await;
        let said = ends(holder, 76, "stopping the command").await.stderr;
        let line = said.lines().find(|line| line.contains("stopping the command")).unwrap();
        // On a busy machine even a quick plugin may not have ended by then.
        assert!(line.contains("credentials") && (line.contains(cause) || line.contains(PENDING)), "{line}");
    }))
    .await;
}

#[tokio::test]
async fn the_library_names_the_credentials_in_its_loss() {
    let scene = Scene::new().await;
    scene.give_token("user").await;
    scene.on_refresh("exec sleep 600");
    let client = Client::from_config(scene.user.config()).unwrap();
    let guard = client.lock("db").ttl(Duration::from_secs(15)).await.unwrap();
    scene.revoke("user").await;
    let loss = within("the lock is lost", guard.lost()).await;
    assert!(matches!(&loss, Error::Lost { .. }) && loss.to_string().contains("credentials have expired"), "{loss}");
}

#[tokio::test]
async fn a_failed_refresh_is_the_error_and_the_client_recovers_with_its_plugin() {
    let scene = Scene::new().await;
    scene.give(json!({"token": "stale"}));
    scene.on_refresh("exit 3");
    let client = Client::from_config(scene.user.config()).unwrap();
    let refusal = client.lock("db").await.unwrap_err();
    assert!(matches!(refusal, Error::Unauthenticated { .. }), "{refusal}");
    assert!(refusal.to_string().contains("sh failed with exit status: 3: log in again"), "{refusal}");
    scene.give_token("user").await;
    scene.on_refresh(":");
    eventually("the client has the lock", async || client.lock("db").await.is_ok()).await;
}

#[tokio::test]
async fn a_slow_first_login_is_named_and_waited_for() {
    let scene = Scene::new().await;
    scene.give_token("user").await;
    scene.file("before", "until [[ -e gate ]]; do sleep 0.1; done");
    let runner = dlock(&scene.user, "run db --wait 0 -- true");
    runner.wait_for_log("waiting for the login plugin sh").await;
    scene.open_gate();
    ends(runner, 0, "").await;
}

#[tokio::test]
async fn a_refresh_leaves_the_terminal_to_the_command() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh("read -r _ </dev/tty || : >no-terminal");
    let mut shell = Shell::open(&scene.user).await;
    shell.enter("dlock run db --ttl 15s -- sh -c 'read line; echo got-$line'").await;
    eventually("the plugin has found no terminal", async || scene.path("no-terminal").exists()).await;
    shell.enter("this").await;
    assert!(shell.ends_with(0).await.contains("got-this"));
    let stdin: Vec<_> = scene.runs().iter().take(2).map(|run| run["stdin"].clone()).collect();
    assert_eq!(stdin, ["terminal", ""]);
}

#[tokio::test]
async fn a_plugin_that_must_have_the_terminal_borrows_it_from_the_command() {
    let scene = Scene::new().await;
    scene.give_token_expiring_in(10).await;
    scene.on_refresh(r#"echo code? >&2; read -r code; echo "$code" >code; jq '{token}' status >next; mv next status"#);
    let mut plugin = json!(scene.user.config().auth_info);
    plugin["exec"]["interactiveMode"] = json!("Always");
    let user = scene.with_user(plugin);
    let mut shell = Shell::open(&user).await;
    shell
        .enter("dlock run db --ttl 15s -- sh -c 'until [ -e code ]; do sleep 0.1; done; read line; echo got-$line'")
        .await;
    shell.expect("code?").await;
    shell.enter("1234").await;
    eventually("the plugin has the code", async || scene.read("code") == "1234\n").await;
    shell.enter("this").await;
    assert!(shell.ends_with(0).await.contains("got-this"));
}
