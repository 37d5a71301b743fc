//! `examples/reboot.sh`, with real drains of Nodes that are only records. The tests play the machines.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{
    Namespace, Run,
    objects::{User, assert_mentions, served},
    pods::Pods,
};

const LOCKS: &str = include_str!("../../docs/locks.md");

struct Machine<'a> {
    ns: &'a Namespace,
    name: String,
}

impl<'a> Machine<'a> {
    /// One that needs a reboot.
    async fn new(ns: &'a Namespace, name: &str) -> Self {
        let machine = Self { ns, name: format!("{}-{name}", ns.name) };
        fs::create_dir(ns.path(&machine.name)).unwrap();
        machine.write("boot_id", "first");
        machine.write("reboot-required", "");
        ns.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": machine.name}}).to_string()).await;
        machine.report("first", "True").await;
        machine
    }

    fn write(&self, file: &str, text: &str) {
        self.ns.file(&format!("{}/{file}", self.name), text);
    }

    fn script(&self) -> Command {
        let script =
            include_str!("../../examples/reboot.sh").replace("/proc/sys/kernel/random/", "").replace("/run/", "");
        // The stand-in for the reboot.
        let script = script.replace("systemctl", "echo systemctl");
        let mut command = self.ns.command("sh");
        command.args(["-c", &script]).current_dir(self.ns.path(&self.name)).env("NODE", &self.name);
        command
    }

    fn needs_no_reboot(&self) {
        fs::remove_file(self.ns.path(&self.name).join("reboot-required")).unwrap();
    }

    async fn report(&self, boot: &str, ready: &str) {
        let status =
            json!({"status": {"nodeInfo": {"bootID": boot}, "conditions": [{"type": "Ready", "status": ready}]}});
        self.ns
            .kubectl(&["patch", "node", &self.name, "--subresource=status", "-p", &status.to_string()])
            .succeeds()
            .await;
    }

    async fn is_cordoned(&self) -> bool {
        self.ns.get(&format!("node/{}", self.name)).await["spec"]["unschedulable"] == true
    }

    fn claim(&self) -> String {
        format!("reboot-{}", self.name)
    }
}

#[tokio::test]
async fn the_next_node_waits_until_the_last_is_back_and_ready() {
    let (ns, _operator) = served().await;
    let (one, two) = tokio::join!(Machine::new(&ns, "one"), Machine::new(&ns, "two"));
    assert_mentions(&one.script().succeeds().await, &["drained", "systemctl reboot"]);
    assert_eq!(ns.claims().get(&one.claim()).await["status"]["ttl"], "never");
    let mut next = two.script().start();
    next.wait_for_log(&format!("held by {}", one.name)).await;

    one.write("boot_id", "second");
    one.needs_no_reboot();
    for (boot, ready) in [("first", "True"), ("second", "False")] {
        one.report(boot, ready).await;
        assert_eq!(one.script().succeeds().await, "");
    }
    ns.still(&[(&one.claim(), "Held"), (&two.claim(), "Waiting")]).await;
    assert_eq!([one.is_cordoned().await, two.is_cordoned().await], [true, false]);

    one.report("second", "True").await;
    one.script().succeeds().await;
    assert_mentions(&next.wait().await.stdout, &["systemctl reboot"]);
    assert_eq!([one.is_cordoned().await, two.is_cordoned().await], [false, true]);
    assert_eq!(one.script().succeeds().await, "");

    // The second never comes back.
    one.write("reboot-required", "");
    let mut next = one.script().start();
    next.wait_for_log(&format!("held by {}", two.name)).await;
    ns.shell(super::block(LOCKS, "One node reboot at a time", "sh", 0)).succeeds().await;
    assert_mentions(&next.wait().await.stdout, &["systemctl reboot"]);
}

#[tokio::test]
async fn a_failed_drain_keeps_the_lock_until_it_is_called_off() {
    let (ns, _operator) = served().await;
    let node = Machine::new(&ns, "one").await;
    // A drain refuses to evict a Pod that has no controller.
    ns.pods().create("bare", json!({"nodeName": node.name, "containers": [{"name": "main", "image": "none"}]})).await;
    let mut tokens = Vec::new();
    for _ in 0..2 {
        let tried = node.script().finishes().await;
        assert!(tried.stderr.contains("unable to drain") && !tried.stdout.contains("systemctl"), "{tried:?}");
        tokens.push(ns.granted(&node.claim()).await["status"]["token"].take());
    }
    assert_eq!(tokens[0], tokens[1]);

    node.needs_no_reboot();
    let mut calling_off = ns.dlock(&["break", "node-reboot", "--reason", "called off"]).start();
    ns.claims().in_phase(&node.claim(), "Revoked").await;
    assert_mentions(&node.script().fails().await, &["called off"]);
    assert_eq!(calling_off.wait().await.code, Some(0));
    assert!(!node.is_cordoned().await);
}
