//! The operator's config file.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::Backend;
use super::memcached::{self, Hash, Memcached};
use super::redis::{Format, Redis};
use super::source::{Field, Problem, Source, Target, UrlSource};

/// What `dlock operator --config` reads.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The backends that locks may name.
    pub backends: Vec<BackendConfig>,
}

/// One entry of `backends`.
#[derive(Clone)]
pub struct BackendConfig {
    /// What locks call it.
    pub name: String,
    /// The namespaces whose locks may use it; `*` is all.
    pub namespaces: Vec<String>,
    /// Goes before every key.
    pub key_prefix: String,
    /// A lock that a claim creates gets this backend if its text starts with one of these.
    /// No lock matches two backends.
    pub lock_prefixes: Vec<String>,
    servers: Servers,
}

#[derive(Clone)]
enum Servers {
    Redis(Arc<Source>, Format),
    Memcached(Vec<String>, Hash),
}

/// A mistake in the config file: the file, the line, the cause and the next step. Never a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl Config {
    /// Reads and checks the file, and the files that it names. Contacts no server.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        let name = path.display();
        let bytes = std::fs::read(path)
            .map_err(|error| ConfigError(format!("cannot read {name}: {error}; check the path given to --config")))?;
        let locate = |Problem { line, cause }| ConfigError(format!("{name}, line {line}: {cause}"));
        Ok(Config { backends: parse(&bytes, path.parent().unwrap_or(path)).map_err(locate)? })
    }
}

impl BackendConfig {
    /// Makes the backend's client. It connects at its first call, so a dead server does not stop the start.
    pub fn connect(&self) -> Arc<dyn Backend> {
        match &self.servers {
            Servers::Redis(source, format) => Arc::new(Redis::new(source.clone(), *format)),
            Servers::Memcached(servers, hash) => Arc::new(Memcached::new(servers, *hash, &self.key_prefix)),
        }
    }

    fn shares_a_namespace(&self, other: &Self) -> bool {
        let meets =
            |ours: &String| other.namespaces.iter().any(|theirs| ours == theirs || ours == "*" || theirs == "*");
        self.namespaces.iter().any(meets)
    }
}

impl fmt::Debug for BackendConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackendConfig")
            .field("name", &self.name)
            .field("namespaces", &self.namespaces)
            .field("key_prefix", &self.key_prefix)
            .field("lock_prefixes", &self.lock_prefixes)
            .finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    backends: Option<Vec<Entry>>,
}

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    name: Text,
    url: Option<Text>,
    url_file: Option<Text>,
    password_file: Option<Text>,
    sentinel_password_file: Option<Text>,
    ca_file: Option<Text>,
    cert_file: Option<Text>,
    key_file: Option<Text>,
    format: Option<Spanned<Format>>,
    hash: Option<Spanned<Hash>>,
    namespaces: Option<Vec<Text>>,
    key_prefix: Option<Text>,
    lock_prefixes: Option<Vec<Text>>,
}

fn field<T: Clone>(name: &'static str, spanned: &Spanned<T>) -> Field<T> {
    Field { name, line: spanned.referenced.line(), value: spanned.value.clone() }
}

fn parse(bytes: &[u8], folder: &Path) -> Result<Vec<BackendConfig>, Problem> {
    check_typography(bytes)?;
    let document: Option<Document> = serde_saphyr::from_reader(bytes).map_err(|error| yaml_problem(&error))?;
    let Some(entries) = document.and_then(|document| document.backends) else {
        let cause = "the file lists no backends, so locks would not exclude programs that lock in Redis or \
                     memcached; fill it in, or write `backends: []` if that is meant";
        return Err(Problem { line: 1, cause: cause.to_owned() });
    };
    let mut backends = Vec::new();
    for entry in entries {
        let backend = entry.check(folder)?;
        for earlier in &backends {
            entry.check_beside(&backend, earlier)?;
        }
        backends.push(backend);
    }
    Ok(backends)
}

/// YAML takes these for plain text, so a prefix pasted from a web page would silently match nothing.
fn check_typography(bytes: &[u8]) -> Result<(), Problem> {
    let text = String::from_utf8_lossy(bytes);
    let is_pasted = |line: &str| line.chars().take_while(|c| *c != '#').any(|c| "\u{a0}“”‘’".contains(c));
    let cause =
        "it has a non-breaking space or a curly quote; retype it, or escape one that is meant, as in \"\\u2019\"";
    match (1..).zip(text.lines()).find(|(_, line)| is_pasted(line)) {
        Some((line, _)) => Err(Problem { line, cause: cause.to_owned() }),
        None => Ok(()),
    }
}

/// Words a YAML error without the library's excerpt of the file, and cut off where it quotes a URL.
fn yaml_problem(error: &serde_saphyr::Error) -> Problem {
    let error = error.without_snippet();
    let message = UserMessageFormatter.format_message(error);
    let before_url = message.split(' ').take_while(|word| !word.contains("://") && !word.contains('@'));
    let message = before_url.collect::<Vec<_>>().join(" ");
    Problem {
        line: error.location().map_or(1, |location| location.line()),
        cause: format!(
            "{message}; the form is `backends: [{{name: cache, url: \"redis://host:6379\", namespaces: [shop]}}]`"
        ),
    }
}

impl Entry {
    fn check(&self, folder: &Path) -> Result<BackendConfig, Problem> {
        let name = field("name", &self.name);
        if !is_label(&name.value, |c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(name.problem("write 1 to 63 letters, digits, '-', '_' or '.'"));
        }
        let source = self.source(folder)?;
        let servers = match source.read()? {
            Target::Redis(_) => Servers::Redis(Arc::new(source), self.check_for_redis()?),
            Target::Memcached(servers) => self.check_for_memcached(servers)?,
        };
        Ok(BackendConfig {
            name: name.value,
            namespaces: self.namespaces()?,
            key_prefix: self.key_prefix().to_owned(),
            lock_prefixes: self.lock_prefixes.iter().flatten().map(|prefix| prefix.value.clone()).collect(),
            servers,
        })
    }

    fn key_prefix(&self) -> &str {
        self.key_prefix.as_ref().map_or("", |prefix| &prefix.value)
    }

    fn check_for_redis(&self) -> Result<Format, Problem> {
        if let Some(hash) = &self.hash {
            return Err(field("hash", hash).problem("it is for memcached only; remove this field"));
        }
        let Some(format) = self.format.as_ref().map(|format| field("format", format)) else {
            return Ok(Format::default());
        };
        for lock_prefix in self.lock_prefixes.iter().flatten().map(|prefix| prefix.value.as_str()).chain([""]) {
            let start = format!("{}{lock_prefix}", self.key_prefix());
            format.value.check_start_of_keys(&start).map_err(|cause| format.problem(cause))?;
        }
        Ok(format.value)
    }

    fn check_for_memcached(&self, servers: Vec<String>) -> Result<Servers, Problem> {
        if let Some(format) = self.format.as_ref().filter(|format| format.value != Format::Plain) {
            return Err(field("format", format).problem("it is for Redis only; remove this field"));
        }
        if let Some(prefix) = &self.key_prefix {
            memcached::check_key(&format!("{}k", prefix.value)).map_err(|it| field("keyPrefix", prefix).problem(it))?;
        }
        if self.hash.is_none() && servers.len() > 1 {
            return Err(field("hash", &self.name).problem(
                "with several memcached servers, dlock excludes only clients that pick the same one for a key; name \
                 your clients' hash: crc32, java, rendezvous or ketama (0.1 used crc32)",
            ));
        }
        Ok(Servers::Memcached(servers, self.hash.as_ref().map(|hash| hash.value).unwrap_or_default()))
    }

    fn source(&self, folder: &Path) -> Result<Source, Problem> {
        let file = |name, text: &Option<Text>| -> Option<Field<PathBuf>> {
            text.as_ref().map(|text| Field { name, line: text.referenced.line(), value: folder.join(&text.value) })
        };
        let url = match (&self.url, file("urlFile", &self.url_file)) {
            (Some(url), None) => UrlSource::Inline(field("url", url)),
            (None, Some(file)) => UrlSource::File(file),
            (Some(_), Some(file)) => {
                return Err(file.problem("this backend has a url too; keep one of them"));
            }
            (None, None) => {
                return Err(field("url", &self.name).problem("this backend has none; add url or urlFile"));
            }
        };
        Ok(Source {
            url,
            password: file("passwordFile", &self.password_file),
            sentinel_password: file("sentinelPasswordFile", &self.sentinel_password_file),
            ca: file("caFile", &self.ca_file),
            cert: file("certFile", &self.cert_file),
            key: file("keyFile", &self.key_file),
        })
    }

    fn namespaces(&self) -> Result<Vec<String>, Problem> {
        let listed = self.namespaces.as_deref().unwrap_or_default();
        if listed.is_empty() {
            return Err(field("namespaces", &self.name)
                .problem("this backend has none, so no lock could use it; list them, or write [\"*\"] for all"));
        }
        let check = |namespace: &Text| {
            let namespace = field("namespaces", namespace);
            if namespace.value == "*" || is_label(&namespace.value, |c| matches!(c, 'a'..='z' | '0'..='9' | '-')) {
                Ok(namespace.value)
            } else {
                Err(namespace.problem("one is not a namespace's name; write each in lower-case letters, digits and '-', or \"*\" alone for all"))
            }
        };
        listed.iter().map(check).collect()
    }

    /// Checks that no name and no lock could mean both `backend`, made from this entry, and `earlier`.
    fn check_beside(&self, backend: &BackendConfig, earlier: &BackendConfig) -> Result<(), Problem> {
        if backend.name == earlier.name {
            return Err(field("name", &self.name)
                .problem(format!("an earlier backend is called {} too; rename one", earlier.name)));
        }
        if !backend.shares_a_namespace(earlier) {
            return Ok(());
        }
        for ours in self.lock_prefixes.iter().flatten().map(|prefix| field("lockPrefixes", prefix)) {
            let overlaps = |theirs: &&String| theirs.starts_with(&ours.value) || ours.value.starts_with(*theirs);
            if let Some(theirs) = earlier.lock_prefixes.iter().find(overlaps) {
                return Err(ours.problem(format!(
                    "{:?} and {theirs:?} of backend {} can match the same lock; change one, or give them different namespaces",
                    ours.value, earlier.name
                )));
            }
        }
        Ok(())
    }
}

fn is_label(text: &str, allowed: impl Fn(char) -> bool) -> bool {
    (1..=63).contains(&text.len()) && text.chars().all(allowed)
}
