//! An OpenID Connect issuer that takes each refresh token once.
//!
//! A refresh token is `USER:SECONDS:ANYTHING`, and gets an id-token for that user which lasts so long.

use std::{
    collections::{HashMap, HashSet},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing::{get, post},
};
use axum_server::tls_rustls::RustlsConfig;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL},
};
use rustls::{
    SignatureScheme,
    pki_types::{PrivateKeyDer, pem::PemObject},
    sign::Signer,
};
use serde_json::{Value, json};

use super::pki::Pki;
use crate::support::Run;

const DISCOVERY: &str = "/.well-known/openid-configuration";

pub struct Issuer {
    pub url: String,
    signer: Box<dyn Signer>,
    redeemed: Mutex<HashSet<String>>,
}

impl Issuer {
    pub async fn start(pki: &Pki) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (url, tls) = (format!("https://{}", listener.local_addr().unwrap()), pki.local_server());
        let key = PrivateKeyDer::from_pem_file(pki.path("issuer.key")).unwrap();
        let key = tls.crypto_provider().key_provider.load_private_key(key).unwrap();
        let signer = key.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256]).unwrap();
        let issuer = Arc::new(Self { url: url.clone(), signer, redeemed: Mutex::default() });

        let modulus = pki.shell("openssl rsa -in $PKI/issuer.key -noout -modulus").succeeds().await;
        let digits = modulus.strip_prefix("Modulus=").unwrap();
        let modulus: Vec<_> = (0..256).map(|at| u8::from_str_radix(&digits[at * 2..][..2], 16).unwrap()).collect();
        let keys = json!({"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": BASE64_URL.encode(modulus)}]});
        let about = json!({"issuer": url, "jwks_uri": format!("{url}/keys"), "token_endpoint": format!("{url}/token")});
        let routes = Router::new()
            .route(DISCOVERY, get(Json(about)))
            .route(&format!("/moved{DISCOVERY}"), get(Redirect::temporary(DISCOVERY)))
            .route("/keys", get(Json(keys)))
            .route("/token", post(redeem))
            .with_state(Arc::clone(&issuer));
        let server = axum_server::from_tcp_rustls(listener, RustlsConfig::from_config(tls)).unwrap();
        tokio::spawn(server.serve(routes.into_make_service()));
        issuer
    }

    pub fn id_token(&self, user: &str, seconds: i64) -> String {
        let expires = jiff::Timestamp::now().as_second() + seconds;
        let claims = json!({"iss": self.url, "aud": "cluster", "sub": user, "exp": expires});
        let signed = [json!({"alg": "RS256"}), claims].map(|part| BASE64_URL.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64_URL.encode(self.signer.sign(signed.as_bytes()).unwrap()))
    }

    pub fn refreshes(&self) -> usize {
        self.redeemed.lock().unwrap().len()
    }
}

async fn redeem(State(issuer): State<Arc<Issuer>>, headers: HeaderMap, body: String) -> (StatusCode, Json<Value>) {
    let form: HashMap<String, String> = form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let field = |name| form.get(name).map_or("", String::as_str);
    let in_header = format!("Basic {}", BASE64_STANDARD.encode("by-header:s%3Acret"));
    let is_known = headers.get("authorization").is_some_and(|header| *header == in_header)
        || [("by-form", "s:cret"), ("public", "")].contains(&(field("client_id"), field("client_secret")));
    let token = field("refresh_token");
    match token.split(':').collect::<Vec<_>>()[..] {
        _ if !is_known => (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"}))),
        [user, seconds, _]
            if field("grant_type") == "refresh_token" && issuer.redeemed.lock().unwrap().insert(token.into()) =>
        {
            let (id_token, next) = (issuer.id_token(user, seconds.parse().unwrap()), format!("{token}+"));
            (StatusCode::OK, Json(json!({"access_token": "unused", "id_token": id_token, "refresh_token": next})))
        }
        _ => (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant", "error_description": token}))),
    }
}
