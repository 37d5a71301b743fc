//! ECDSA on the curve P-521, which Go has and ring lacks.
//!
//! aws-lc has it, but with two providers compiled in, rustls panics in any program that has not chosen one.

use std::sync::Arc;

use p521::{
    SecretKey,
    ecdsa::{
        self, Signature, VerifyingKey,
        signature::{Signer as _, hazmat::PrehashVerifier},
    },
    pkcs8::DecodePrivateKey,
};
use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, alg_id},
    sign::{Signer, SigningKey},
};
use sha2::{Digest, Sha256, Sha384, Sha512};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// The handshake uses the first. A certificate may be signed with any.
static VERIFIERS: [&dyn SignatureVerificationAlgorithm; 3] = [
    &Verifier(alg_id::ECDSA_SHA512, |message| Sha512::digest(message).to_vec()),
    &Verifier(alg_id::ECDSA_SHA384, |message| Sha384::digest(message).to_vec()),
    &Verifier(alg_id::ECDSA_SHA256, |message| Sha256::digest(message).to_vec()),
];

/// Call it once: the lists are never freed.
pub fn add_to(algorithms: &mut WebPkiSupportedAlgorithms) {
    if !algorithms.supported_schemes().contains(&SCHEME) {
        algorithms.all = [algorithms.all, &VERIFIERS].concat().leak();
        algorithms.mapping = [algorithms.mapping, &[(SCHEME, &VERIFIERS[..1])]].concat().leak();
    }
}

pub fn signing_key(key: &PrivateKeyDer<'_>) -> Option<Arc<dyn SigningKey>> {
    let der = key.secret_der();
    let secret = SecretKey::from_pkcs8_der(der).ok().or_else(|| SecretKey::from_sec1_der(der).ok())?;
    Some(Arc::new(Key(secret.into())))
}

/// A kind of signature, and its hash function.
#[derive(Debug)]
struct Verifier(AlgorithmIdentifier, fn(&[u8]) -> Vec<u8>);

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&self.1(message), &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }
}

#[derive(Clone, Debug)]
struct Key(ecdsa::SigningKey);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature = self.0.try_sign(message).map_err(|it| rustls::Error::General(it.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
