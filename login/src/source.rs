//! Where a user's credentials come from.

use std::fs;

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use secrecy::ExposeSecret;

use super::{
    credential::{Credential, basic, bearer},
    error::Error,
    kubeconfig::UserEntry,
    oidc::Oidc,
    plugin::{Occasion, Plugin},
    tls, yaml,
};

/// How long what was read from a file counts as fresh.
const FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

pub struct Source {
    user: AuthInfo,
    helper: Option<Helper>,
}

enum Helper {
    Plugin(Box<Plugin>),
    Oidc(Oidc),
}

impl Source {
    /// What the kubeconfig itself holds outranks a helper.
    pub fn of(user: &AuthInfo, entry: Option<UserEntry>) -> Self {
        let has_header = user.token.is_some() || user.token_file.is_some() || user.username.is_some();
        let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let helper = match (&user.auth_provider, &user.exec) {
            _ if has_header => None,
            (Some(provider), _) if provider.name == "oidc" => Some(Helper::Oidc(Oidc::new(&provider.config, entry))),
            (None, Some(plugin)) if !has_certificate => Some(Helper::Plugin(Box::new(Plugin(plugin.clone())))),
            _ => None,
        };
        Self { user: user.clone(), helper }
    }

    pub fn name(&self) -> String {
        match &self.helper {
            Some(Helper::Plugin(plugin)) => plugin.to_string(),
            Some(Helper::Oidc(_)) => "the OIDC issuer".to_owned(),
            None => "the disk with the credentials".to_owned(),
        }
    }

    pub fn silent_helper(&self) -> Option<String> {
        match self.helper.as_ref()? {
            Helper::Plugin(plugin) if plugin.gets_stdin(Occasion::First) => None,
            _ => Some(self.name()),
        }
    }

    pub async fn fetch(&mut self, occasion: Occasion) -> Result<Credential, Error> {
        match &mut self.helper {
            Some(Helper::Plugin(plugin)) => plugin.run(occasion).await,
            Some(Helper::Oidc(oidc)) => {
                let certificate = stored(&self.user, occasion)?.certificate;
                Ok(Credential { certificate, ..oidc.credential(occasion).await? })
            }
            None => stored(&self.user, occasion),
        }
    }
}

fn stored(user: &AuthInfo, occasion: Occasion) -> Result<Credential, Error> {
    let read = |name, data, path| yaml::data_or_file(name, data, path).map_err(Error::Settings);
    let chain =
        read("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let certificate = chain.map(|chain| {
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let key = read("client-key", key_data, user.client_key.as_deref())?;
        tls::client_certificate(&chain, &key.unwrap_or_default()).map_err(Error::Settings)
    });
    let has_files = user.token_file.is_some() || user.client_certificate.is_some();
    Ok(Credential {
        authorization: stored_header(user, occasion).transpose()?,
        certificate: certificate.transpose()?,
        expires: has_files.then(|| Timestamp::now() + FILE_LIFE),
    })
}

fn stored_header(user: &AuthInfo, occasion: Occasion) -> Option<Result<HeaderValue, Error>> {
    let from_file = user.token_file.as_ref().map(|path| match fs::read_to_string(path) {
        Ok(token) if token.trim().is_empty() => Err(Error::Credentials(format!("the token file {path} is empty"))),
        Ok(token) => bearer(&token),
        Err(error) => Err(Error::Credentials(format!("cannot read the token file {path}: {error}"))),
    });
    let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
    match (from_file, &user.token) {
        (None, Some(token)) => Some(bearer(token.expose_secret())),
        // Later on, what the file last held is the newer of the two.
        (Some(Err(_)), Some(token)) if occasion == Occasion::First => Some(bearer(token.expose_secret())),
        (from_file, _) => from_file.or_else(|| Some(basic(user.username.as_ref()?, password))),
    }
}
