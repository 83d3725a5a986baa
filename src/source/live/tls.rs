//! Which certificate the host must show.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub enum Trust {
    SystemRoots,
    CaFile(PathBuf),
    /// Mapepire's own certificate names no host, so it can be trusted only by its fingerprint.
    Pin(Fingerprint),
}

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

/// Reads hex with or without colons, and the whole line that `openssl x509 -fingerprint` prints.
impl FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.rsplit('=').next().unwrap_or(text).replace([':', ' '], "");
        hex::FromHex::from_hex(digits.trim())
            .map(Self)
            .map_err(|_| "a pin is the certificate's SHA-256 fingerprint: 64 hex digits".to_owned())
    }
}

impl Trust {
    pub(super) fn client_config(&self) -> Result<ClientConfig> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider built in")]
        let provider = Arc::new(crypto::ring::default_provider());
        let authorities = |certificates: Vec<CertificateDer>| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates);
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().map(Check::Authority)
        };
        let check = match self {
            Self::Pin(pin) => Check::Pin(*pin),
            Self::SystemRoots => authorities(rustls_native_certs::load_native_certs().certs)
                .map_err(|_| Error::usage("this machine has no root certificates; give --ca-file or --pin"))?,
            Self::CaFile(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|error| error.to_string())
                .and_then(|found| authorities(found).map_err(|_| "it holds no PEM certificate".to_owned()))
                .map_err(|cause| Error::usage(format!("--ca-file {}: {cause}", path.display())))?,
        };
        let verifier = Verifier { check, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::usage(format!("TLS cannot be set up: {error}")))?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }
}

#[derive(Debug)]
enum Check {
    Authority(Arc<WebPkiServerVerifier>),
    Pin(Fingerprint),
}

/// However the certificate is checked, the host must still prove that it holds the key.
#[derive(Debug)]
struct Verifier {
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let shown = Fingerprint(Sha256::digest(certificate).into());
        let cause = match &self.check {
            Check::Pin(pin) if *pin == shown => return Ok(ServerCertVerified::assertion()),
            Check::Pin(_) => "it is not the pinned one".to_owned(),
            Check::Authority(roots) => match roots.verify_server_cert(certificate, intermediates, name, ocsp, now) {
                Ok(verified) => return Ok(verified),
                Err(error) => error.to_string(),
            },
        };
        Err(rustls::Error::General(format!(
            "the host's certificate is not trusted ({cause}). Give its issuer with --ca-file or, once you have \
             compared this fingerprint with the certificate on the IBM i, use --pin {}",
            hex::encode(shown.0)
        )))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
