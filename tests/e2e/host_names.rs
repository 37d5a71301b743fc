//! The static binary on a Linux that is not the one that built it.

use serde_json::json;

use crate::{
    fixtures::{RELEASE, await_pod, namespace, pod},
    support::{Run, eventually},
};

/// A glibc that heeded this file would look for those modules, and never read /etc/hosts.
const SCRIPT: &str = "
    echo 'hosts: mymachines resolve myhostname' >/etc/nsswitch.conf
    echo $KUBERNETES_SERVICE_HOST kubernetes.default.svc >>/etc/hosts
    KUBERNETES_SERVICE_HOST=kubernetes.default.svc /dlock/dlock run by-name -- echo held
";

#[tokio::test]
async fn a_name_resolves_whatever_modules_the_host_names() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let account = format!("{}:default", ns.name);
    ns.kubectl(&["create", "rolebinding", "locks", "--clusterrole=dlock-user", "--serviceaccount", &account])
        .succeeds()
        .await;
    let may_lock = ["auth", "can-i", "create", "lockclaims", &format!("--as=system:serviceaccount:{account}")];
    eventually("the role is in force", async || ns.kubectl(&may_lock).finishes().await.status.success()).await;

    let (mut pod, mounts) = (pod("by-name", SCRIPT), json!([{"name": "dlock", "mountPath": "/dlock"}]));
    let image = std::env::var("IMAGE").unwrap();
    pod["spec"]["volumes"] = json!([{"name": "dlock", "emptyDir": {}}]);
    pod["spec"]["initContainers"] =
        json!([{"name": "install", "image": image, "args": ["install", "/dlock"], "volumeMounts": mounts}]);
    pod["spec"]["containers"][0]["volumeMounts"] = mounts;
    ns.apply(&pod.to_string()).await;
    await_pod(&ns, "by-name", "Succeeded").await;
    assert!(ns.kubectl(&["logs", "by-name", "-c", "main"]).succeeds().await.contains("held"));
}
