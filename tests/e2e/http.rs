//! The HTTP API, from a Pod, through each address of its Service.

use serde_json::Value;

use crate::{
    fixtures::{RELEASE, await_pod, home, namespace, pod},
    support::Run,
};

/// Prints each answer's status code. `ADDRESS` is the Service's, since a test node has no DNS.
const CALLER: &str = r#"
    account=/var/run/secrets/kubernetes.io/serviceaccount
    call() { # METHOD PATH [BODY]
        printf '%s\r\n' "$1 /v1/namespaces/$(cat $account/namespace)$2 HTTP/1.1" 'Host: dlock' 'Connection: close' \
            "Authorization: Bearer $(cat $account/token)" 'Content-Type: application/json' "Content-Length: ${#3}" '' \
            >/tmp/request
        printf %s "$3" >>/tmp/request
        nc ADDRESS 80 -e sh -c 'cat /tmp/request; cat >/tmp/answer'
        head -1 /tmp/answer | cut -d ' ' -f 2
    }
    call POST /claims '{"lock": "order:42", "ttl": "10m"}'
    claim=$(sed -n 's/.*"claim":"\([^"]*\)".*/\1/p' /tmp/answer)
    [ -n "$claim" ] || exit 0
    call POST /claims '{"lock": "order:42"}'
    call GET /locks/order%3A42
    call POST /claims/$claim/renew
    call DELETE /claims/$claim
    call POST /claims/$claim/renew
"#;

#[tokio::test]
async fn a_pod_takes_a_lock_with_its_own_token() {
    let _release = RELEASE.read().await;
    let ns = namespace().await;
    let service = home().get("service/dlock-http").await;
    let addresses = service["spec"]["clusterIPs"].as_array().unwrap();
    let answers = async |name: &str, address: &Value| {
        let script = CALLER.replace("ADDRESS", address.as_str().unwrap());
        ns.apply(&pod(name, &script).to_string()).await;
        await_pod(&ns, name, "Succeeded").await;
        ns.kubectl(&["logs", name]).succeeds().await.replace('\n', " ")
    };

    assert_eq!(answers("stranger", &addresses[0]).await, "403");
    // The built-in role, to which the chart adds dlock-user.
    let account = format!("--serviceaccount={}:default", ns.name);
    ns.kubectl(&["create", "rolebinding", "edit", "--clusterrole=edit", &account]).succeeds().await;
    for (index, address) in addresses.iter().enumerate() {
        assert_eq!(answers(&format!("editor-{index}"), address).await, "201 409 200 200 204 410", "{address}");
    }
    let pod_addresses = &ns.get("pod/stranger").await["status"]["podIPs"];
    assert_eq!(addresses.len(), pod_addresses.as_array().unwrap().len(), "it lacks a family of {pod_addresses}");
}
