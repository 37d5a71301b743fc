//! kubectl, the command line, the operator and each client try every case of `cases.yaml`. `CASE` picks cases by name.
//!
//! No user has any right, so the API server's refusal tells who it took the caller for, and in which namespace.

use std::{collections::BTreeMap, fs, io::Write, path::Path};

use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::{proxy::ForwardProxy, site::Site};
use crate::{
    cli::pty,
    conformance::built,
    support::{Proxy, Run, eventually, free_port, repository},
};

const KUBECTL: &str = "kubectl get lockclaims --cache-dir $PKI/cache";
const COMMAND_LINE: &str = "dlock run db -- true";
const LIBRARY: &str = "$EXAMPLES/fenced_write db";
const OPERATOR: &str = "dlock operator --metrics-addr 127.0.0.1:0";
const DRIVER: &str = "$DRIVER";
const ORDER: &str = r#"{"op": "acquire", "id": "1", "locks": [{"lock": "db"}]}"#;
/// Gives the program a ServiceAccount of `$POD`, as bob.
const AS_A_POD: &str = r#"files=run/secrets/kubernetes.io/serviceaccount; mkdir -p $files
printf %s $BOB >$files/token; printf %s $POD >$files/namespace; cp $CA $files/ca.crt
export KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=$PORT
set -- unshare --map-root-user --mount sh -c 'mount --bind "$HOME/run" /var/run && exec "$@"' sh"#;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Case {
    name: String,
    cluster: Map<String, Value>,
    user: Option<Value>,
    context: Map<String, Value>,
    shell: String,
    terminal: bool,
    pod: Option<String>,
    proxy_login: Option<String>,
    gives: Option<String>,
    fails: Option<String>,
    proxied: bool,
    plugin_runs: usize,
    kubectl_fails: bool,
    kubectl_gives: Option<String>,
}

/// A file in `ports`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Differences {
    lacks: BTreeMap<String, String>,
    says: BTreeMap<String, String>,
}

#[derive(Debug)]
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
    cases: Vec<Case>,
    language: Option<&'static str>,
}

#[tokio::test(flavor = "multi_thread")]
async fn rust() {
    let bench = Bench::start(None).await;
    bench.check(async |case| bench.faults_of_rust(case).await).await;
}

macro_rules! ports {
    ($($language:ident)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $language() {
            check_port(stringify!($language)).await;
        }
    )*};
}
ports!(python java go);

async fn check_port(language: &'static str) {
    let listed = fs::read_to_string(repository(&format!("tests/logins/ports/{language}.yaml"))).unwrap();
    let (differences, bench): (Differences, _) =
        (serde_saphyr::from_str(&listed).unwrap(), Bench::start(Some(language)).await);
    for (names, must_fail) in [(differences.lacks.keys(), false), (differences.says.keys(), true)] {
        for name in names {
            assert!(bench.cases.iter().any(|case| case.name == *name && case.fails.is_some() == must_fail), "{name}");
        }
    }
    bench.check(async |case| Vec::from_iter(bench.fault_of_port(case, &differences).await)).await;
}

impl Bench {
    async fn start(language: Option<&'static str>) -> Self {
        let cases: Value = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
        let cases = Vec::<Case>::deserialize(&cases["cases"]).unwrap();
        let site = Site::start().await;
        let plain = site.cluster.existing_namespace("default").with_token(&site.issuer.id_token("plain", 3600));
        Self { plain: plain.proxy().await, site, cases, language }
    }

    async fn check(&self, faults_of: impl AsyncFn(&Case) -> Vec<String>) {
        let picked = std::env::var("CASE").unwrap_or_default();
        let cases: Vec<_> = self.cases.iter().filter(|case| case.name.contains(&picked)).collect();
        let faults = stream::iter(&cases).map(|case| faults_of(case)).buffered(3).concat().await;
        assert!(!cases.is_empty(), "no case has {picked:?} in its name");
        assert!(faults.is_empty(), "{} faults in {} cases:\n{}", faults.len(), cases.len(), faults.join("\n"));
    }

    async fn faults_of_rust(&self, case: &Case) -> Vec<String> {
        assert!(case.gives.is_some() != case.fails.is_some(), "{} needs `gives` or `fails`", case.name);
        let mut faults = Vec::new();
        let (kubectl, said) = self.run(case, KUBECTL).await;
        let gives = case.kubectl_gives.as_deref().or(case.gives.as_deref());
        if if case.kubectl_fails { kubectl.user.is_some() } else { !case.is_met(&kubectl, gives) } {
            faults.push(format!("{}: kubectl: {kubectl:?}: {said}", case.name));
        }
        // An operator that cannot reach its cluster keeps trying.
        for program in [COMMAND_LINE, LIBRARY].into_iter().chain(case.gives.as_ref().map(|_| OPERATOR)) {
            let (mut seen, said) = self.run(case, program).await;
            if program == OPERATOR {
                // It asks for all namespaces.
                seen.namespace = case.gives.as_deref().map(|gives| user_and_namespace(gives).1.to_owned());
            }
            let is_right = match &case.fails {
                Some(cause) => said.contains(cause),
                None => case.kubectl_fails || seen.plugin_runs == kubectl.plugin_runs,
            };
            if !is_right || !case.is_met(&seen, case.gives.as_deref()) || !is_discreet(&said) {
                faults.push(format!("{}: {program}: {seen:?} where kubectl has {kubectl:?}: {said}", case.name));
            }
        }
        faults
    }

    async fn fault_of_port(&self, case: &Case, Differences { lacks, says }: &Differences) -> Option<String> {
        let (seen, said) = self.run(case, DRIVER).await;
        let is_right = match lacks.get(&case.name).or(says.get(&case.name)).or(case.fails.as_ref()) {
            Some(cause) => said.contains(cause) && seen.user.is_none() && !said.contains("system:anonymous"),
            None if case.plugin_runs == 0 => case.is_met(&seen, case.gives.as_deref()),
            // A library need not offer its program's terminal to a plugin.
            None => {
                let kubectl = self.run(case, KUBECTL).await.0;
                case.is_met(&seen, case.gives.as_deref()) && (case.terminal || seen.plugin_runs == kubectl.plugin_runs)
            }
        };
        (!is_right || !is_discreet(&said)).then(|| format!("{}: {seen:?}: {said}", case.name))
    }

    async fn run(&self, case: &Case, program: &str) -> (Outcome, String) {
        let Site { cluster, pki, issuer } = &self.site;
        let (folder, proxy) =
            (TempDir::new().unwrap(), ForwardProxy::start(pki.local_server(), case.proxy_login.clone()).await);
        let pod = case.pod.as_ref().map_or(String::new(), |namespace| format!("POD={namespace}; {AS_A_POD}"));
        // A driver ends with its input, so that stays open.
        let orders = match program == DRIVER && !case.terminal {
            true => format!("mkfifo orders; exec <>orders; echo '{ORDER}' >&0"),
            false => String::new(),
        };
        let script = format!(
            "config() {{ cat <<END\n{:#}\nEND\n}}\nconfig >config\n{pod}\n{}\n{orders}\nexec \"$@\" {program}",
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
            ("DRIVER", self.language.map(|language| built(language).display().to_string()).unwrap_or_default()),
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
        let _keyboard = case.terminal.then(pty::open).map(|(keyboard, device)| {
            let mut keyboard = fs::File::from(keyboard);
            writeln!(keyboard, "{ORDER}").unwrap();
            (keyboard, _ = bash.stdin(device))
        });

        let mut process = bash.start();
        let has_answer = async || match program {
            _ if !process.is_running() => true,
            DRIVER => process.stdout().contains("\"failed\"") && process.stdout().ends_with('\n'),
            _ => process.logs().contains(" WARN "),
        };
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

fn user_and_namespace(gives: &str) -> (&str, &str) {
    gives.split_once('/').unwrap_or((gives, "shop"))
}

fn is_discreet(said: &str) -> bool {
    !["panicked", "Traceback", "hunter2"].iter().any(|word| said.contains(word))
}

impl Case {
    fn is_met(&self, seen: &Outcome, gives: Option<&str>) -> bool {
        (seen.user.as_deref(), seen.namespace.as_deref()) == gives.map(user_and_namespace).unzip()
            && seen.proxied == self.proxied
            && (self.fails.is_some() || seen.plugin_runs.len() == self.plugin_runs)
    }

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
