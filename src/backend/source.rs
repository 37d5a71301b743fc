//! A backend's address and secrets, gathered from the files that its entry names.

use std::path::PathBuf;

use redis::{Client, ClientTlsConfig, TlsCertificates};

use super::address::{self, Address, RedisAddress, Topology};

/// A value of the config file, and where it stands.
#[derive(Clone)]
pub(super) struct Field<T> {
    pub name: &'static str,
    pub line: u64,
    pub value: T,
}

/// A mistake in the config file.
pub(super) struct Problem {
    pub line: u64,
    pub cause: String,
}

impl<T> Field<T> {
    pub fn problem(&self, cause: impl std::fmt::Display) -> Problem {
        Problem { line: self.line, cause: format!("{}: {cause}", self.name) }
    }
}

impl Field<PathBuf> {
    fn read(&self) -> Result<String, Problem> {
        // The path is not shown: it may be the secret itself, written in the wrong field.
        let text = std::fs::read_to_string(&self.value).map_err(|error| {
            self.problem(format!("cannot read the file: {error}; check the path, and that its Secret is mounted"))
        })?;
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if text.is_empty() {
            return Err(self.problem("the file is empty; check the key of its Secret"));
        }
        Ok(text.to_owned())
    }

    fn read_pem(&self) -> Result<Vec<u8>, Problem> {
        let text = self.read()?;
        let wanted = if self.name == "keyFile" { "PRIVATE KEY-----" } else { "CERTIFICATE-----" };
        if !text.contains(wanted) {
            return Err(self.problem(format!(
                "the file has no PEM block of the kind {}; name one that has",
                wanted.trim_end_matches('-')
            )));
        }
        Ok(text.into_bytes())
    }
}

#[derive(Clone)]
pub(super) enum UrlSource {
    Inline(Field<String>),
    File(Field<PathBuf>),
}

impl UrlSource {
    fn parse(&self) -> Result<Address, Problem> {
        let url = match self {
            Self::Inline(url) => url.value.clone(),
            Self::File(file) => file.read()?,
        };
        address::parse(url.trim()).map_err(|cause| self.problem(cause))
    }

    fn problem(&self, cause: &str) -> Problem {
        match self {
            Self::Inline(url) => url.problem(cause),
            Self::File(file) => file.problem(format!("the URL in it is wrong: {cause}")),
        }
    }
}

/// Read at the start, to check it, and for each new Redis connection, so that rotated secrets need no restart.
#[derive(Clone)]
pub(super) struct Source {
    pub url: UrlSource,
    pub password: Option<Field<PathBuf>>,
    pub sentinel_password: Option<Field<PathBuf>>,
    pub ca: Option<Field<PathBuf>>,
    pub cert: Option<Field<PathBuf>>,
    pub key: Option<Field<PathBuf>>,
}

pub(super) enum Target {
    Redis(RedisTarget),
    Memcached(Vec<String>),
}

pub(super) struct RedisTarget {
    pub address: RedisAddress,
    pub sentinel_password: Option<String>,
    pub certificates: Option<TlsCertificates>,
}

impl Source {
    pub fn read(&self) -> Result<Target, Problem> {
        match self.url.parse()? {
            Address::Redis(address) => self.redis(address).map(Target::Redis),
            Address::Memcached(servers) => {
                let files = [&self.password, &self.sentinel_password, &self.ca, &self.cert, &self.key];
                match files.into_iter().flatten().next() {
                    Some(file) => Err(file.problem("memcached is used without a login or TLS; remove this field")),
                    None => Ok(Target::Memcached(servers)),
                }
            }
        }
    }

    fn redis(&self, mut address: RedisAddress) -> Result<RedisTarget, Problem> {
        if let Some(file) = &self.password {
            let login = address.nodes[0].redis_settings().clone();
            if login.password().is_some() {
                return Err(file.problem("the URL has a password too; keep one of them"));
            }
            let login = login.set_password(file.read()?);
            address.nodes = address.nodes.into_iter().map(|node| node.set_redis_settings(login.clone())).collect();
        }
        let login = address.nodes[0].redis_settings();
        if login.username().is_some() && login.password().is_none() {
            return Err(self
                .url
                .problem("it has a user but no password; write user:password@ or :password@, or add passwordFile"));
        }
        let sentinel_password = match (&self.sentinel_password, &address.topology) {
            (None, _) => None,
            (Some(file), Topology::Sentinel { .. }) => Some(file.read()?),
            (Some(file), _) => {
                return Err(file.problem("it needs a redis+sentinel:// URL; change the URL or remove this field"));
            }
        };
        let certificates = self.certificates(&address)?;
        Ok(RedisTarget { address, sentinel_password, certificates })
    }

    fn certificates(&self, address: &RedisAddress) -> Result<Option<TlsCertificates>, Problem> {
        let Some(first) = [&self.ca, &self.cert, &self.key].into_iter().flatten().next() else {
            return Ok(None);
        };
        if !address.uses_tls() {
            return Err(first.problem("the URL does not use TLS; start it with rediss or remove this field"));
        }
        let client_tls = match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => {
                Some(ClientTlsConfig { client_cert: cert.read_pem()?, client_key: key.read_pem()? })
            }
            (Some(alone), None) | (None, Some(alone)) => {
                return Err(alone.problem("certFile and keyFile go together; add the other"));
            }
            (None, None) => None,
        };
        let root_cert = self.ca.as_ref().map(Field::read_pem).transpose()?;
        let certificates = TlsCertificates { client_tls, root_cert };
        match Client::build_with_tls(address.nodes[0].clone(), certificates.clone()) {
            Ok(_) => Ok(Some(certificates)),
            Err(_) => {
                Err(first.problem("a certificate or key of this backend is damaged; check that each file is whole PEM"))
            }
        }
    }
}
