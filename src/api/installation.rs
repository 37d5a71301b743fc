//! What the operators of one installation share: a Lease with the token offset, the protocol and the heartbeat.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use super::FIELD_MANAGER;

/// The Lease's name. An operator that serves one namespace keeps it there.
pub const INSTALLATION_LEASE: &str = "dlock-installation";
/// Where any other operator keeps it. Every cluster has this namespace, and it outlasts an uninstall.
pub const INSTALLATION_NAMESPACE: &str = "kube-public";
/// Annotation on the Lease: what is added to a resourceVersion to make a token.
pub const TOKEN_OFFSET_ANNOTATION: &str = "dlock.dev/token-offset";
/// Annotation on the Lease: the highest [`PROTOCOL`] of an operator that has led.
pub const PROTOCOL_ANNOTATION: &str = "dlock.dev/protocol";
/// Annotation on the Lease: the namespace that its operators serve, or [`ALL_NAMESPACES`].
pub const SERVES_ANNOTATION: &str = "dlock.dev/serves";
/// Stands for every namespace.
pub const ALL_NAMESPACES: &str = "*";
/// Raise it in a release whose operator cannot safely work beside the last one.
pub const PROTOCOL: u32 = 1;

/// When the API server last stored the Lease, by its own clock, if its operators serve `namespace`.
pub fn last_heartbeat(lease: &Lease, namespace: &str) -> Option<Timestamp> {
    let serves = lease.metadata.annotations.as_ref()?.get(SERVES_ANNOTATION)?;
    let writes = lease.metadata.managed_fields.iter().flatten().filter_map(|by| Some(by.time.as_ref()?.0));
    writes.max().filter(|_| [ALL_NAMESPACES, namespace].contains(&serves.as_str()))
}

/// The field manager of a status, by which the API server knows the operator's protocol. With no number it is 0.
pub fn status_manager() -> String {
    format!("{FIELD_MANAGER}-{PROTOCOL}")
}

/// The admission policy that shuts older operators out once a newer one has led, and its bindings.
///
/// Every default is written out, so that GitOps finds no drift.
pub fn older_operators_policy() -> [Value; 3] {
    const NAME: &str = "dlock-older-operators";
    let object = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let binding = |scope: &str, mut lease: Value| {
        (lease["name"], lease["parameterNotFoundAction"]) = (json!(INSTALLATION_LEASE), json!("Allow"));
        let spec = json!({"policyName": NAME, "paramRef": lease, "validationActions": ["Deny"]});
        object("ValidatingAdmissionPolicyBinding", &format!("{NAME}-{scope}"), spec)
    };
    let number = format!("variables.manager.substring({})", FIELD_MANAGER.len() + 1);
    let policy = json!({
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"},
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [{
                "apiGroups": ["dlock.dev"],
                "apiVersions": ["*"],
                "operations": ["UPDATE"],
                "resources": ["distributedlocks/status", "lockclaims/status"],
                "scope": "*",
            }],
        },
        "variables": [
            {"name": "manager", "expression": "request.options.?fieldManager.orValue('')"},
            {"name": "isOperator", "expression": format!("variables.manager.matches('^{FIELD_MANAGER}(-[0-9]+)?$')")},
            {"name": "protocol", "expression": format!("variables.manager == '{FIELD_MANAGER}' ? 0 : int({number})")},
        ],
        "validations": [{
            // The release's own operator always passes, so a rollback of the chart needs no other step.
            "expression": format!(
                "variables.manager == '{}' || !variables.isOperator || variables.protocol >= {PROTOCOL} \
                 || variables.protocol >= int(params.metadata.annotations['{PROTOCOL_ANNOTATION}'])",
                status_manager(),
            ),
            "message": "a newer dlock operator has led, so this one may write no status: upgrade it, or see \"Rollback\" in dlock's docs/operations.md",
            "reason": "Forbidden",
        }],
    });
    [
        object("ValidatingAdmissionPolicy", NAME, policy),
        binding("cluster", json!({"namespace": INSTALLATION_NAMESPACE})),
        binding("namespace", json!({})),
    ]
}
