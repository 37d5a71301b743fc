//! How the static binary finds its cluster from inside a Pod.

use serde_json::json;

use crate::{
    fixtures::{RELEASE, await_pod, namespace, pod},
    support::{Run, eventually},
};

/// A glibc that heeded this file would look for those modules, and never read /etc/hosts.
#[tokio::test]
async fn a_name_resolves_whatever_modules_the_host_names() {
    let script = "
        echo 'hosts: mymachines resolve myhostname' >/etc/nsswitch.conf
        echo $KUBERNETES_SERVICE_HOST kubernetes.default.svc >>/etc/hosts
        KUBERNETES_SERVICE_HOST=kubernetes.default.svc /dlock/dlock run by-name -- echo held";
    assert!(output_of(script).await.contains("held"));
}

#[tokio::test]
async fn the_pods_cluster_serves_unless_a_kubeconfig_is_named() {
    let script = r#"
        export HOME=/dlock
        try() { code=0; env "$2" /dlock/dlock run db -- true 2>/dev/null || code=$?; echo "$1 $code"; }
        echo '{' >/dlock/broken
        try missing KUBECONFIG=/dlock/missing
        try broken KUBECONFIG=/dlock/broken
        try empty KUBECONFIG=/dev/null
        try dead-proxy HTTPS_PROXY=127.0.0.1:1
        mkdir /dlock/.kube && echo 'current-context: ""' >/dlock/.kube/config
        try unused KUBECONFIG="#;
    assert_eq!(output_of(script).await, "missing 69\nbroken 69\nempty 69\ndead-proxy 0\nunused 0");
}

/// Runs a script in a Pod that has `/dlock/dlock` and the right to lock.
async fn output_of(script: &str) -> String {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let account = format!("{}:default", ns.name);
    ns.kubectl(&["create", "rolebinding", "locks", "--clusterrole=dlock-user", "--serviceaccount", &account])
        .succeeds()
        .await;
    let may_lock = ["auth", "can-i", "create", "lockclaims", &format!("--as=system:serviceaccount:{account}")];
    eventually("the role is in force", async || ns.kubectl(&may_lock).finishes().await.status.success()).await;

    let (mut pod, mounts) = (pod("script", script), json!([{"name": "dlock", "mountPath": "/dlock"}]));
    let image = std::env::var("IMAGE").unwrap();
    pod["spec"]["volumes"] = json!([{"name": "dlock", "emptyDir": {}}]);
    pod["spec"]["initContainers"] =
        json!([{"name": "install", "image": image, "args": ["install", "/dlock"], "volumeMounts": mounts}]);
    pod["spec"]["containers"][0]["volumeMounts"] = mounts;
    ns.apply(&pod.to_string()).await;
    await_pod(&ns, "script", "Succeeded").await;
    ns.kubectl(&["logs", "script", "-c", "main"]).succeeds().await
}
