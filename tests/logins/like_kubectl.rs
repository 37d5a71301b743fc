//! kubectl, the command line, the library and the operator each try every case of `cases.yaml`.
//!
//! No user has any right, so the API server's refusal tells who it took the caller for, and in which namespace.

use std::{fs, path::Path};

use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::{proxy::ForwardProxy, site::Site};
use crate::{
    cli::pty,
    support::{Proxy, Run, eventually, free_port, repository},
};

const KUBECTL: &str = "kubectl get lockclaims --cache-dir $PKI/cache";
const COMMAND_LINE: &str = "dlock run db -- true";
const LIBRARY: &str = "$EXAMPLES/fenced_write db";
const OPERATOR: &str = "dlock operator --metrics-addr 127.0.0.1:0";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Case {
    name: String,
    cluster: Map<String, Value>,
    user: Option<Value>,
    context: Map<String, Value>,
    shell: String,
    terminal: bool,
    proxy_login: Option<String>,
    gives: Option<String>,
    fails: Option<String>,
    proxied: bool,
    plugin_runs: usize,
    kubectl_fails: bool,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    user: Option<String>,
    namespace: Option<String>,
    proxied: bool,
    /// What the plugin was given at each run.
    plugin_runs: Vec<Value>,
}

struct Bench {
    site: Site,
    /// Like `kubectl proxy`, it takes plain HTTP and logs in by itself.
    plain: Proxy,
}

#[tokio::test(flavor = "multi_thread")]
async fn every_login_works_as_it_does_for_kubectl() {
    let cases: Value = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
    let cases = Vec::<Case>::deserialize(&cases["cases"]).unwrap();
    let site = Site::start().await;
    let plain = site.cluster.existing_namespace("default").with_token(&site.issuer.id_token("plain", 3600));
    let bench = Bench { plain: plain.proxy().await, site };
    let faults = stream::iter(&cases).map(|case| bench.faults_of(case)).buffered(3).concat().await;
    assert!(faults.is_empty(), "{} faults in {} cases:\n{}", faults.len(), cases.len(), faults.join("\n"));
}

impl Bench {
    async fn faults_of(&self, case: &Case) -> Vec<String> {
        assert!(case.gives.is_some() != case.fails.is_some(), "{} needs `gives` or `fails`", case.name);
        let (user, namespace) = case.gives.as_deref().map(|it| it.split_once('/').unwrap_or((it, "shop"))).unzip();
        let is_as_stated = |seen: &Outcome| {
            (seen.user.as_deref(), seen.namespace.as_deref(), seen.proxied) == (user, namespace, case.proxied)
                && (case.fails.is_some() || seen.plugin_runs.len() == case.plugin_runs)
        };
        let mut faults = Vec::new();
        let (kubectl, said) = self.run(case, KUBECTL).await;
        if if case.kubectl_fails { kubectl.user.is_some() } else { !is_as_stated(&kubectl) } {
            faults.push(format!("{}: kubectl: {kubectl:?}: {said}", case.name));
        }
        // An operator that cannot reach its cluster keeps trying.
        for program in [COMMAND_LINE, LIBRARY].into_iter().chain(case.gives.as_ref().map(|_| OPERATOR)) {
            let (seen, said) = self.run(case, program).await;
            // The operator asks for all namespaces.
            let seen =
                if program == OPERATOR { Outcome { namespace: namespace.map(str::to_owned), ..seen } } else { seen };
            let is_right = match &case.fails {
                Some(cause) => said.contains(cause),
                None => case.kubectl_fails || seen == kubectl,
            };
            if !is_right || !is_as_stated(&seen) || said.contains("panicked") || said.contains("hunter2") {
                faults.push(format!("{}: {program}: {seen:?} where kubectl has {kubectl:?}: {said}", case.name));
            }
        }
        faults
    }

    async fn run(&self, case: &Case, program: &str) -> (Outcome, String) {
        let Site { cluster, pki, issuer } = &self.site;
        let (folder, proxy) =
            (TempDir::new().unwrap(), ForwardProxy::start(pki.local_server(), case.proxy_login.clone()).await);
        let script = format!(
            "config() {{ cat <<END\n{:#}\nEND\n}}\nconfig >config\n{}\nexec {program}",
            case.kubeconfig(),
            case.shell
        );
        let mut bash = pki.shell_for(cluster, &script);
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_DIR", "KUBERNETES_SERVICE_HOST"] {
            bash.env_remove(name).env_remove(name.to_lowercase());
        }
        let variables = [
            ("HOME", folder.path().display().to_string()),
            ("KUBECONFIG", "config".to_owned()),
            ("EXAMPLES", Path::new(env!("CARGO_BIN_EXE_dlock")).with_file_name("examples").display().to_string()),
            ("PLUGIN", repository("tests/logins/plugin.sh").display().to_string()),
            ("CA", cluster.kubeconfig().with_file_name("pki/apiserver.crt").display().to_string()),
            ("PORT", cluster.address("kube-apiserver").port().to_string()),
            ("PLAIN_PORT", self.plain.url().rsplit(':').next().unwrap().to_owned()),
            ("PROXY", proxy.address.to_string()),
            ("CLOSED", format!("127.0.0.1:{}", free_port())),
            ("ISSUER", issuer.url.clone()),
            ("ALICE", issuer.id_token("alice", 3600)),
            ("BOB", issuer.id_token("bob", 3600)),
            ("EXPIRED", issuer.id_token("alice", -60)),
            ("REFRESH", format!("carol:3600:{}", fastrand::u64(..))),
        ];
        bash.envs(variables).current_dir(folder.path()).input("for the command");
        let _keyboard = case.terminal.then(pty::open).map(|(keyboard, device)| (keyboard, _ = bash.stdin(device)));

        let mut process = bash.start();
        let has_answer = async || !process.is_running() || process.logs().contains(" WARN ");
        eventually(&format!("{program} gets an answer: {}", case.name), has_answer).await;
        let said = process.logs().replace('\\', "");
        let quoted = |label| Some(said.split_once(label)?.1.split('"').next()?.to_owned());
        let runs = fs::read_to_string(folder.path().join("runs")).unwrap_or_default();
        let plugin_runs = runs.replace(r#","config":null"#, "").lines().map(|run| run.parse().unwrap()).collect();
        let user = quoted("User \"").filter(|user| user != "system:anonymous");
        let namespace = quoted("in the namespace \"").filter(|_| user.is_some());
        (Outcome { user, namespace, proxied: proxy.was_used(), plugin_runs }, said)
    }
}

impl Case {
    fn kubeconfig(&self) -> Value {
        let with = |mut usual: Value, changes: &Map<String, Value>| {
            usual.as_object_mut().unwrap().extend(changes.clone());
            usual
        };
        let cluster = with(json!({"server": "https://127.0.0.1:$PORT", "certificate-authority": "$CA"}), &self.cluster);
        let context = with(json!({"cluster": "c", "user": "u", "namespace": "shop"}), &self.context);
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "x",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": self.user.clone().unwrap_or(json!({"token": "$ALICE"}))}],
            "contexts": [{"name": "x", "context": context}],
        })
    }
}
