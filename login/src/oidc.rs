//! A kubeconfig's `auth-provider: oidc`. kube's own takes no CA or proxy for the issuer, and saves no token.

use std::{
    collections::HashMap,
    fs::{File, TryLockError},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use form_urlencoded::{Serializer, byte_serialize};
use http::{
    Request, Response, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, LOCATION},
};
use http_body_util::{BodyExt, Limited};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tower::BoxError;

use super::{
    credential::{Credential, basic, bearer},
    error::Error,
    kubeconfig::UserEntry,
    plugin::Occasion,
    proxy::{self, Proxy},
    route::{Protocols, Route},
    text::{brief, root_cause},
    tls::{self, Trust},
    yaml,
};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// An id-token with less time left counts as expired.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30);
const TURN_POLL: Duration = Duration::from_millis(20);
const MOST_REDIRECTS: usize = 10;
const LONGEST_ANSWER: usize = 1 << 20;

type ProviderSettings = HashMap<String, String>;

pub struct Oidc {
    settings: ProviderSettings,
    entry: Option<UserEntry>,
    /// The settings as they were last seen in the kubeconfig.
    saved: ProviderSettings,
}

impl Oidc {
    pub fn new(settings: &ProviderSettings, entry: Option<UserEntry>) -> Self {
        Self { settings: settings.clone(), entry, saved: settings.clone() }
    }

    pub async fn credential(&mut self, occasion: Occasion) -> Result<Credential, Error> {
        if occasion == Occasion::Refresh || !self.has_live_token() {
            let refreshed = timeout(PATIENCE, self.refresh()).await.unwrap_or_else(|_| Err("no answer in time".into()));
            refreshed.map_err(|cause| Error::Credentials(format!("cannot refresh the OIDC id-token: {cause}")))?;
        }
        let token = self.setting(ID_TOKEN)?;
        Ok(Credential { authorization: Some(bearer(token)?), certificate: None, expires: expiry(token) })
    }

    fn setting(&self, name: &str) -> Result<&str, Error> {
        let value = self.settings.get(name).map(String::as_str).filter(|value| !value.is_empty());
        value.ok_or_else(|| Error::Credentials(format!("the kubeconfig has no {name}")))
    }

    fn has_live_token(&self) -> bool {
        let lasts = |token| expiry(token).is_none_or(|expires| expires > Timestamp::now() + SHORTEST_LIFE);
        self.setting(ID_TOKEN).is_ok_and(lasts)
    }

    /// Many issuers take a refresh token only once, so all who share a kubeconfig must share what it gets them.
    async fn refresh(&mut self) -> Result<(), BoxError> {
        let _turn = self.take_turn().await;
        if self.adopt_newer_token() && self.has_live_token() {
            return Ok(());
        }
        let answer = self.redeem().await?;
        let id_token =
            answer["id_token"].as_str().ok_or("the issuer sent no id_token. The login needs the scope openid")?;
        let refresh_token = answer["refresh_token"].as_str().filter(|token| !token.is_empty());
        let tokens: Vec<_> = [(ID_TOKEN, id_token)].into_iter().chain(Some(REFRESH_TOKEN).zip(refresh_token)).collect();
        self.settings.extend(tokens.iter().map(|&(name, token)| (name.to_owned(), token.to_owned())));
        match self.entry.as_ref().map(|entry| entry.save_provider_settings(&tokens)) {
            Some(Err(error)) => {
                tracing::warn!(target: "dlock::login::oidc", %error, "cannot save the new OIDC tokens in the kubeconfig")
            }
            _ => self.saved = self.settings.clone(),
        }
        Ok(())
    }

    /// Keeps other dlock processes from refreshing until the file is dropped.
    async fn take_turn(&self) -> Option<File> {
        let file = File::open(&self.entry.as_ref()?.file).ok()?;
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            sleep(TURN_POLL).await;
        }
        Some(file)
    }

    /// Takes over what another program has saved, and says whether that includes an id-token.
    fn adopt_newer_token(&mut self) -> bool {
        let in_file = self.entry.as_ref().and_then(|entry| yaml::decode(&entry.provider_settings()?).ok());
        let Some(in_file): Option<ProviderSettings> = in_file.filter(|it| *it != self.saved) else { return false };
        let is_new = in_file.get(ID_TOKEN) != self.saved.get(ID_TOKEN);
        (self.settings, self.saved) = (in_file.clone(), in_file);
        is_new
    }

    /// An issuer wants the client's name and secret either in a header or in the form.
    async fn redeem(&self) -> Result<Value, BoxError> {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", self.setting(REFRESH_TOKEN)?)];
        let (id, secret) = (self.setting("client-id")?, self.setting("client-secret").ok());
        let endpoint = self.token_endpoint().await?;
        let post = || Request::post(&endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let form =
            |more: &[(&str, &str)]| Serializer::new(String::new()).extend_pairs(grant).extend_pairs(more).finish();

        let escape = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let in_header = post().header(AUTHORIZATION, basic(&escape(id), &escape(secret.unwrap_or_default()))?);
        let mut answer = self.send(in_header.body(form(&[]))?).await?;
        if !answer.status().is_success() {
            let client: Vec<_> = [("client_id", id)].into_iter().chain(Some("client_secret").zip(secret)).collect();
            let second = self.send(post().body(form(&client))?).await?;
            // If the first way was the right one, its answer has the true cause.
            if second.body()["error"] != "invalid_client" {
                answer = second;
            }
        }
        if !answer.status().is_success() {
            // Its `error_description` may quote the token.
            let error = brief(answer.body()["error"].as_str().unwrap_or_default());
            return Err(format!("the issuer answered {} {error}", answer.status().as_u16()).into());
        }
        Ok(answer.into_body())
    }

    async fn token_endpoint(&self) -> Result<Uri, BoxError> {
        let issuer = self.setting("idp-issuer-url")?.trim_end_matches('/');
        let mut url: Uri = format!("{issuer}/.well-known/openid-configuration").parse()?;
        for _ in 0..MOST_REDIRECTS {
            let answer = self.send(Request::get(&url).body(String::new())?).await?;
            let Some(moved) = answer.headers().get(LOCATION).filter(|_| answer.status().is_redirection()) else {
                let missing = || format!("{url} answered {} with no token_endpoint", answer.status().as_u16());
                return Ok(answer.body()["token_endpoint"].as_str().ok_or_else(missing)?.parse()?);
            };
            let (old, mut new) = (url.into_parts(), moved.to_str()?.parse::<Uri>()?.into_parts());
            (new.scheme, new.authority) = (new.scheme.or(old.scheme), new.authority.or(old.authority));
            url = Uri::from_parts(new)?;
        }
        Err(format!("{issuer} redirects too many times").into())
    }

    async fn send(&self, mut request: Request<String>) -> Result<Response<Value>, BoxError> {
        let (data, path) = (self.setting("idp-certificate-authority-data"), self.setting("idp-certificate-authority"));
        let authorities = yaml::data_or_file("idp-certificate-authority", data.ok(), path.ok())?;
        let trust = authorities.map_or_else(Trust::system, |pem| Trust::Listed(tls::certificates(&pem), None));
        let proxy = Proxy::from_environment(request.uri())?;
        let issuer = proxy::describe_way(request.uri(), proxy.as_ref());
        let route = Route::new(trust, None, proxy)?;
        route.prepare(&mut request);
        let client = Client::builder(TokioExecutor::new()).build(route.connector(None, Protocols::Http1, |_| ()));
        let unreachable = |error| format!("cannot reach {issuer} ({})", root_cause(&error));
        let (head, body) = client.request(request).await.map_err(unreachable)?.into_parts();
        let body = Limited::new(body, LONGEST_ANSWER).collect().await?.to_bytes();
        Ok(Response::from_parts(head, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

fn expiry(id_token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64).ok()
}
