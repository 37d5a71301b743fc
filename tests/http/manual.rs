//! The example of docs/http.md, with the test's own namespace and port.

use super::*;
use crate::support::repository;

#[tokio::test]
async fn the_manuals_example_takes_renews_and_releases_a_lock() {
    let ns = Cluster::shared().namespace().await;
    let (_operator, gateway) = tokio::join!(ns.operator(), Gateway::start(&ns, &[]));
    let mut roles = ns.helm(&["template", "dlock", "--show-only", "templates/user-roles.yaml"]);
    ns.apply(&roles.arg(repository("charts/dlock")).succeeds().await).await;

    let example = include_str!("../../docs/http.md").split("```").find(|block| block.contains("curl")).unwrap();
    let example = example.replace("default", &ns.name).replace("8080", &gateway.port.to_string());
    let (set_up, calls) = example.strip_prefix("sh\n").unwrap().split_once("\n\n").unwrap();
    let role_in_force = format!("kubectl auth can-i -q create lc --as system:serviceaccount:{}:shop", ns.name);
    let answers = ns.shell(&format!("{set_up}\nuntil {role_in_force}; do :; done\n{calls}")).succeeds().await;

    assert!(answers.contains(r#""phase":"Held""#) && answers.contains("validForMs"), "{answers}");
    assert!(gateway.claims().await.is_empty());
}
