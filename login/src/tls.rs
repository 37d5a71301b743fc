//! TLS that takes the certificates that Go takes.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use rustls_platform_verifier::Verifier as SystemVerifier;

use super::curve_p521;

/// The program's own, if it has chosen one.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[allow(deprecated, reason = "kube uses ring, and a second provider would make rustls panic")]
    let ring = crypto::ring::default_provider;
    let mut provider = CryptoProvider::get_default().map_or_else(ring, |it| (**it).clone());
    curve_p521::add_to(&mut provider.signature_verification_algorithms);
    Arc::new(provider)
});

/// Which servers are believed.
#[derive(Debug)]
pub enum Trust {
    Anyone,
    /// Loaded at the first handshake.
    System(OnceLock<Result<SystemVerifier, Error>>),
    /// Certificates in DER, and the file that may hold newer ones.
    Listed(Vec<Vec<u8>>, Option<PathBuf>),
}

impl Trust {
    pub fn system() -> Self {
        Self::System(OnceLock::new())
    }

    pub fn of(config: &kube::Config) -> Self {
        match (&config.root_cert, &config.root_cert_file) {
            _ if config.accept_invalid_certs => Self::Anyone,
            (None, None) => Self::system(),
            (listed, file) => Self::Listed(listed.clone().unwrap_or_default(), file.clone()),
        }
    }
}

/// Those that a PEM file holds, in DER. Anything else in it is skipped.
pub fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    CertificateDer::pem_slice_iter(pem).flatten().map(|certificate| certificate.to_vec()).collect()
}

pub fn client_certificate(chain: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, String> {
    let chain: Vec<_> = certificates(chain).into_iter().map(CertificateDer::from).collect();
    if chain.is_empty() {
        return Err("the client certificate is missing, or is not PEM".to_owned());
    }
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "the client key is missing, encrypted or not PEM")?;
    // Some tools write a label that does not fit the content.
    let key = PrivateKeyDer::try_from(key.secret_der()).map_or_else(|_| key.clone_key(), |key| key.clone_key());
    let key = (PROVIDER.key_provider.load_private_key(key.clone_key()).ok().or_else(|| curve_p521::signing_key(&key)))
        .ok_or("the client key is not RSA of 2,048 to 4,096 bits, ECDSA on P-256, P-384 or P-521, or Ed25519")?;
    let pair = CertifiedKey::new(chain, key);
    // Other errors mean that rustls cannot read the certificate, as with X.509 v1. Only the server has to.
    match pair.keys_match() {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("the client key does not belong to the client certificate".to_owned())
        }
        _ => Ok(Arc::new(pair)),
    }
}

pub fn client_config(trust: Trust) -> Result<ClientConfig, String> {
    if matches!(&trust, Trust::Listed(listed, None) if listed.is_empty()) {
        return Err("the certificate authority holds no PEM certificate".to_owned());
    }
    let builder = ClientConfig::builder_with_provider(Arc::clone(&PROVIDER)).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth())
}

pub fn showing(config: &ClientConfig, certificate: Option<Arc<CertifiedKey>>) -> ClientConfig {
    let mut config = config.clone();
    if let Some(certificate) = certificate {
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
    }
    // A resumed session would keep the certificate that it began with.
    config.resumption = Resumption::default();
    config
}

fn verify_against(
    listed: &[Vec<u8>],
    server: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    now: UnixTime,
) -> Result<(), Error> {
    use CertificateError::{BadSignature, Other, UnknownIssuer};
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(listed.iter().map(|der| CertificateDer::from(&**der)));
    let (parsed, algorithms) = (ParsedCertificate::try_from(server)?, PROVIDER.signature_verification_algorithms.all);
    match verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms) {
        // A certificate that is itself listed needs no issuer, and may be a CA. Its dates were checked before that.
        Err(Error::InvalidCertificate(UnknownIssuer | BadSignature | Other(_)))
            if listed.iter().any(|der| der[..] == server[..]) =>
        {
            Ok(())
        }
        verified => verified,
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self {
            Self::Anyone => Ok(ServerCertVerified::assertion()),
            Self::System(verifier) => {
                let verifier = verifier.get_or_init(|| SystemVerifier::new(Arc::clone(&PROVIDER)));
                verifier.as_ref().map_err(Error::clone)?.verify_server_cert(server, intermediates, name, ocsp, now)
            }
            Self::Listed(listed, file) => {
                let newest = file.as_ref().and_then(|file| fs::read(file).ok()).map(|pem| certificates(&pem));
                verify_against(
                    newest.as_ref().filter(|it| !it.is_empty()).unwrap_or(listed),
                    server,
                    intermediates,
                    now,
                )?;
                verify_server_name(&ParsedCertificate::try_from(server)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => {
                crypto::verify_tls12_signature(message, server, signature, &PROVIDER.signature_verification_algorithms)
            }
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => {
                crypto::verify_tls13_signature(message, server, signature, &PROVIDER.signature_verification_algorithms)
            }
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
