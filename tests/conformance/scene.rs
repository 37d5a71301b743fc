//! One client behind a fault proxy, with no more rights than the chart's `dlock-user`.

use dlock::{Client, Guard};
use k8s_openapi::api::{
    authentication::v1::TokenRequest,
    core::v1::ServiceAccount,
    rbac::v1::{Role, RoleBinding},
};
use serde_json::{Value, from_value, json};
use tokio::sync::OnceCell;

use super::{Driver, Language, Request};
use crate::support::{Namespace, Operator, Proxy, Run, eventually, eventually_some, objects::*, repository, within};

/// Short enough to wait out, and long enough to renew on a busy machine.
pub const SHORT_TTL: u64 = 6000;
/// Nothing in a test ends by this TTL.
pub const LONG_TTL: u64 = 3_600_000;

pub struct Scene {
    pub driver: Driver,
    pub proxy: Proxy,
    pub operator: Operator,
    /// It is not behind the proxy.
    pub rival: Client,
    pub ns: Namespace,
}

impl Scene {
    pub async fn new(language: Language) -> Self {
        let (ns, operator) = served().await;
        Self::with(language, ns, operator).await
    }

    pub async fn with(language: Language, ns: Namespace, operator: Operator) -> Self {
        let user = as_dlock_user(&ns).await;
        let proxy = user.proxy().await;
        let driver = Driver::start(language, &user.through(&proxy)).await;
        driver.warm_up().await;
        let scene = Self { driver, proxy, operator, rival: Client::from_config(ns.config()).unwrap(), ns };
        scene.claims_left(0).await;
        scene
    }

    pub async fn rival_holds(&self, lock: &str) -> Guard {
        within("the rival gets the lock", self.rival.lock(lock).holder("rival").into_future()).await.unwrap()
    }

    /// Asks for a lock as `holder`, and gives the claim's name once it is in the queue.
    pub async fn enqueue(&self, holder: &str, mut lock: Value) -> (Request<'_>, String) {
        lock["holder"] = json!(holder);
        let request = self.driver.ask(lock);
        (request, self.waiting(holder).await)
    }

    pub async fn waiting(&self, holder: &str) -> String {
        let is_it = |claim: &Value| claim["spec"]["holder"] == holder && claim.phase() == "Waiting";
        let found = async || self.ns.claims().list().await.into_iter().find(is_it);
        text(&eventually_some(&format!("{holder} waits"), found).await["metadata"]["name"]).to_owned()
    }

    pub async fn claims_left(&self, count: usize) {
        eventually(&format!("{count} claims are left"), async || self.ns.claims().list().await.len() == count).await;
    }

    /// Waits until the claim of a hold is Expired and says why its work stopped.
    pub async fn is_abandoned(&self, hold: &Value) -> String {
        let has_stopped = |claim: &Value| claim.phase() == "Expired" && claim["spec"]["abandon"].is_string();
        let claim = self.ns.claims().until(text(&hold["claim"]), "is abandoned", has_stopped).await;
        text(&claim["spec"]["abandon"]).to_owned()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn token(hold: &Value) -> u64 {
    hold["token"].as_u64().unwrap()
}

#[track_caller]
pub fn assert_error(error: &Value, kind: &str, reason: &str) {
    assert!(error["kind"] == kind && error["reason"] == reason, "not {kind} for {reason}: {error}");
}

#[track_caller]
pub fn assert_says(error: &Value, kind: &str, words: &str) {
    assert!(error["kind"] == kind && text(&error["message"]).contains(words), "not {kind} with {words:?}: {error}");
}

/// The namespace as a ServiceAccount sees it that has the rules of the chart's role there.
pub async fn as_dlock_user(ns: &Namespace) -> Namespace {
    give_role(ns, "dlock-user").await;
    let (accounts, plain) = (ns.api::<ServiceAccount>(), Default::default());
    accounts.create(&plain, &from_value(json!({"metadata": {"name": "user"}})).unwrap()).await.unwrap();
    let issued = accounts.create_token_request("user", &plain, &TokenRequest::default()).await.unwrap();
    ns.with_token(text(&json!(issued)["status"]["token"]))
}

/// Gives that ServiceAccount the rules of one of the chart's roles.
pub async fn give_role(ns: &Namespace, name: &str) {
    static ROLES: OnceCell<Vec<Value>> = OnceCell::const_new();
    let render = async || {
        let mut helm = ns.helm(&["template", "--show-only=templates/user-roles.yaml", "--kube-version=1.34.0"]);
        serde_saphyr::from_multiple(&helm.arg(repository("charts/dlock")).succeeds().await).unwrap()
    };
    let of_chart = ROLES.get_or_init(render).await.iter().find(|role| role["metadata"]["name"] == name).unwrap();
    let (metadata, plain) = (json!({"name": name}), Default::default());
    let role = json!({"metadata": metadata, "rules": of_chart["rules"]});
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": "user", "namespace": ns.name}],
    });
    ns.api::<Role>().create(&plain, &from_value(role).unwrap()).await.unwrap();
    ns.api::<RoleBinding>().create(&plain, &from_value(binding).unwrap()).await.unwrap();
}
