//! Which cluster and user the kubeconfig files select. Only the selected entries have to be valid.

use std::{
    env, fs,
    io::{self, ErrorKind, Write},
    path::{self, Path, PathBuf},
};

use http::Uri;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{error::Error, proxy, tls, yaml};

/// The extension of a cluster that is meant for plugins.
const PLUGIN_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub struct Found {
    pub config: kube::Config,
    pub proxy_url: Option<String>,
    pub user_entry: Option<UserEntry>,
    /// Whether it is the cluster of this Pod.
    pub is_own_cluster: bool,
}

/// A user, and the file that has it.
pub struct UserEntry {
    pub file: PathBuf,
    name: String,
}

#[derive(Default, Deserialize)]
struct Context {
    cluster: Option<String>,
    user: Option<String>,
    namespace: Option<String>,
}

/// Documents with their files. The first one to define a thing wins.
#[derive(Default)]
struct Merged(Vec<(PathBuf, Value)>);

pub fn find(file: Option<&Path>, context: Option<&str>) -> Result<Found, Error> {
    let named: Vec<PathBuf> = match file {
        Some(file) => vec![file.to_owned()],
        None => env::var_os("KUBECONFIG").iter().flat_map(env::split_paths).filter(|it| *it != *"").collect(),
    };
    // A kubeconfig that was asked for never gives way to the Pod's cluster, where the same name is another lock.
    let is_asked_for = !named.is_empty() || context.is_some();
    let usual = env::home_dir().map(|home| home.join(".kube/config"));
    let merged = Merged::read(if named.is_empty() { usual.as_slice() } else { &named }, is_asked_for)?;
    let is_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty());
    let may_use_pod = is_pod && !is_asked_for;

    let known: Vec<_> = merged.entries("context").map(|(name, ..)| name.to_owned()).collect();
    let wanted = context.filter(|name| !name.is_empty()).or_else(|| merged.current_context());
    let context: Context = match wanted.map(|name| merged.decode("context", name)).transpose()?.flatten() {
        Some((context, _)) => context,
        None if wanted.is_none() && may_use_pod => Context::default(),
        None if !known.is_empty() => return Err(Error::NoContext { wanted: wanted.map(str::to_owned), known }),
        None if is_asked_for || wanted.is_some() => return Err(invalid("the kubeconfig has no context")),
        None => return Err(Error::NoCluster),
    };
    let mut found = if context.cluster.is_none() && may_use_pod { own_cluster()? } else { merged.select(&context)? };
    if let Some(namespace) = context.namespace {
        found.config.default_namespace = namespace;
    }
    Ok(found)
}

fn own_cluster() -> Result<Found, Error> {
    let mut config = kube::Config::incluster().map_err(|error| Error::NoServiceAccount(error.to_string()))?;
    config.default_namespace = config.default_namespace.trim().to_owned();
    Ok(Found { config, proxy_url: None, user_entry: None, is_own_cluster: true })
}

/// An address with no scheme means plain HTTP.
pub fn server_url(server: &str) -> Result<Uri, Error> {
    let server = server.split(['?', '#']).next().unwrap_or_default();
    let url = if server.contains("://") { server.parse() } else { format!("http://{server}").parse::<Uri>() };
    let is_usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() != Some("");
    url.ok().filter(is_usable).ok_or_else(|| invalid("the cluster's `server` is not a URL like https://host:6443"))
}

fn invalid(cause: impl Into<String>) -> Error {
    Error::Kubeconfig(cause.into())
}

impl Merged {
    /// Missing files are skipped, unless one is needed and all are missing.
    fn read(files: &[PathBuf], needs_one: bool) -> Result<Self, Error> {
        let (mut merged, mut missing) = (Self::default(), Vec::new());
        for file in files {
            let cannot_read = |error| invalid(format!("cannot read {}: {error}", file.display()));
            match yaml::read(file) {
                Ok(mut documents) => {
                    documents.iter_mut().for_each(yaml::integers_as_text);
                    let file = path::absolute(file).map_err(cannot_read)?;
                    merged.0.extend(documents.into_iter().map(|document| (file.clone(), document)));
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    missing.push(cannot_read(error));
                }
                Err(error) => return Err(cannot_read(error)),
            }
        }
        let are_all_missing = missing.len() == files.len();
        missing.into_iter().next().filter(|_| needs_one && are_all_missing).map_or(Ok(merged), Err)
    }

    fn current_context(&self) -> Option<&str> {
        self.0.iter().find_map(|(_, document)| document["current-context"].as_str().filter(|name| !name.is_empty()))
    }

    /// The name, content and file of each `cluster`, `user` or `context`.
    fn entries(&self, kind: &'static str) -> impl Iterator<Item = (&str, &Value, &Path)> {
        self.0.iter().flat_map(move |(file, document)| {
            let list = document[format!("{kind}s")].as_array().into_iter().flatten();
            list.map(move |entry| (entry["name"].as_str().unwrap_or_default(), &entry[kind], file.as_path()))
        })
    }

    fn entry(&self, kind: &'static str, name: &str) -> Option<(&Value, &Path)> {
        self.entries(kind).find_map(|(its_name, content, file)| (its_name == name).then_some((content, file)))
    }

    fn decode<T: DeserializeOwned>(&self, kind: &'static str, name: &str) -> Result<Option<(T, &Path)>, Error> {
        let Some((content, file)) = self.entry(kind, name) else { return Ok(None) };
        let explain = |cause| invalid(format!("the {kind} {name:?} in {} is not valid: {cause}", file.display()));
        Ok(Some((yaml::decode(content).map_err(explain)?, file)))
    }

    fn select(&self, context: &Context) -> Result<Found, Error> {
        let name = context.cluster.as_deref().unwrap_or_default();
        let no_server = || invalid(format!("the kubeconfig has no server for the cluster {name:?}"));
        let (mut cluster, file): (Cluster, _) = self.decode("cluster", name)?.ok_or_else(no_server)?;
        let server = cluster.server.as_deref().ok_or_else(no_server)?;
        let mut config = kube::Config::new(server_url(server)?);
        let proxy_url = cluster.proxy_url.clone();
        // No secret crosses a network in the clear. With no scheme, the author may have meant HTTPS.
        let stays_here = server.contains("://") && proxy_url.is_none() && proxy::is_loopback(&config.cluster_url);
        if config.cluster_url.scheme_str() == Some("http") && !stays_here {
            return Ok(Found { config, proxy_url, user_entry: None, is_own_cluster: false });
        }

        resolve(&mut cluster.certificate_authority, file);
        let (data, path) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
        let authorities = yaml::data_or_file("certificate-authority", data, path).map_err(invalid)?;
        config.root_cert = authorities.as_deref().filter(|pem| !pem.is_empty()).map(tls::certificates);
        config.root_cert_file = path.filter(|_| data.is_none()).map(PathBuf::from);
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
        if config.accept_invalid_certs && config.root_cert.is_some() {
            let cause = "has a certificate-authority, which insecure-skip-tls-verify would ignore: remove one of them";
            return Err(invalid(format!("the cluster {name:?} {cause}")));
        }
        config.tls_server_name.clone_from(&cluster.tls_server_name);

        let user_name = context.user.clone().unwrap_or_default();
        let user = self.decode::<AuthInfo>("user", &user_name)?;
        let user_entry = user.as_ref().map(|(_, file)| UserEntry { file: file.to_path_buf(), name: user_name });
        config.auth_info = user.map(|(user, file)| with_resolved_paths(user, file)).unwrap_or_default();
        if let Some(plugin) = &mut config.auth_info.exec {
            plugin.cluster = Some(ExecAuthCluster {
                server: cluster.server,
                insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
                certificate_authority_data: authorities,
                proxy_url: cluster.proxy_url,
                tls_server_name: cluster.tls_server_name,
                config: self.plugin_extension(name),
            });
        }
        Ok(Found { config, proxy_url, user_entry, is_own_cluster: false })
    }

    fn plugin_extension(&self, cluster: &str) -> Option<Value> {
        let extensions = self.entry("cluster", cluster)?.0["extensions"].as_array()?;
        extensions.iter().find(|it| it["name"] == PLUGIN_EXTENSION).map(|it| it["extension"].clone())
    }
}

fn with_resolved_paths(mut user: AuthInfo, file: &Path) -> AuthInfo {
    // A bare command is looked up in PATH.
    let command = user.exec.as_mut().map(|plugin| &mut plugin.command);
    let command = command.filter(|command| command.as_ref().is_some_and(|command| command.contains('/')));
    for path in [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().chain(command) {
        resolve(path, file);
    }
    user
}

/// A relative path starts at the kubeconfig that has it.
fn resolve(path: &mut Option<String>, file: &Path) {
    if let (Some(path), Some(folder)) = (path, file.parent()) {
        *path = folder.join(&path).to_string_lossy().into_owned();
    }
}

impl UserEntry {
    /// The user's `auth-provider` settings as the file has them now.
    pub fn provider_settings(&self) -> Option<Value> {
        self.provider_in(&mut yaml::read(&self.file).ok()?).map(Value::take)
    }

    /// Changes some of those settings. Like kubectl it writes in place, which keeps links, mounts and the file's mode.
    pub fn save_provider_settings(&self, changes: &[(&str, &str)]) -> io::Result<()> {
        let mut documents = yaml::read(&self.file)?;
        let settings = self
            .provider_in(&mut documents)
            .ok_or_else(|| io::Error::other("the user is no longer in the kubeconfig"))?;
        for (name, value) in changes {
            settings[name] = Value::from(*value);
        }
        let text = yaml::write(&documents)?;
        // One write that covers the old text, so that neither a reader nor a crash meets half a file.
        let mut file = fs::OpenOptions::new().write(true).open(&self.file)?;
        let padding = (file.metadata()?.len() as usize).saturating_sub(text.len());
        file.write_all((text.clone() + &"\n".repeat(padding)).as_bytes())?;
        file.set_len(text.len() as u64)
    }

    fn provider_in<'a>(&self, documents: &'a mut [Value]) -> Option<&'a mut Value> {
        let mut users = documents.iter_mut().filter_map(|it| it.get_mut("users")?.as_array_mut()).flatten();
        let user = users.find(|user| user["name"] == self.name)?;
        user.pointer_mut("/user/auth-provider/config").filter(|settings| settings.is_object())
    }
}
