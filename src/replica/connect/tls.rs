//! `sslmode` and the certificate files.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;
use super::verifier::Verifier;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone)]
enum Roots {
    System,
    File(PathBuf),
}

#[derive(Clone)]
pub struct Tls {
    mode: Mode,
    roots: Option<Roots>,
    /// The client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub const NONE: Self = Self { mode: Mode::Disable, roots: None, identity: None };

    pub fn new(parameters: &Parameters) -> Result<Self> {
        let modes = [
            ("disable", Mode::Disable),
            ("allow", Mode::Allow),
            ("prefer", Mode::Prefer),
            ("require", Mode::Require),
            ("verify-ca", Mode::VerifyCa),
            ("verify-full", Mode::VerifyFull),
        ];
        let system = parameters.get("sslrootcert") == Some("system");
        let mode =
            parameters.choice("sslmode", &modes)?.unwrap_or(if system { Mode::VerifyFull } else { Mode::Prefer });
        if system && mode != Mode::VerifyFull {
            return Err(Error::usage(
                "sslrootcert=system needs sslmode=verify-full: anybody can get such a certificate",
            ));
        }
        if mode == Mode::Disable {
            return Ok(Self::NONE);
        }
        let file = parameters.file("sslrootcert", ".postgresql/root.crt");
        let roots = if system { Some(Roots::System) } else { file.map(Roots::File) };
        if roots.is_none() && mode >= Mode::VerifyCa {
            return Err(Error::usage(
                "there is nothing to verify the server against: give sslrootcert=FILE or sslrootcert=system, \
                 or save the authority's certificate as ~/.postgresql/root.crt",
            ));
        }
        let certificate = parameters.file("sslcert", ".postgresql/postgresql.crt");
        let identity = match (certificate, parameters.file("sslkey", ".postgresql/postgresql.key")) {
            (Some(_), None) => return Err(Error::usage("the client certificate has no key: give sslkey=FILE")),
            (certificate, key) => certificate.zip(key),
        };
        let tls = Self { mode, roots, identity };
        tls.connector().map(|_| tls)
    }

    /// How to try a host, and how to try it again if the handshake fails or pg_hba.conf has no line for that way.
    pub fn ways(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        }
    }

    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider built in")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = match &self.roots {
            None => None,
            Some(Roots::System) => Some(rustls_native_certs::load_native_certs().certs),
            Some(Roots::File(path)) => Some(certificates("sslrootcert", path)?),
        };
        let verifier = Verifier::new(roots, self.mode == Mode::VerifyFull, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::usage(format!("cannot set up TLS: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, path)) = &self.identity else {
            return Ok(MakeRustlsConnect::new(builder.with_no_client_auth()));
        };
        let key = PrivateKeyDer::from_pem_file(path)
            .map_err(|error| unusable("sslkey", path, format!("{error}; it must be a PEM key with no passphrase")))?;
        let key = provider.key_provider.load_private_key(key).map_err(|error| unusable("sslkey", path, error))?;
        // The server judges the certificate: rustls would refuse the X.509 version 1 that `openssl x509 -req` writes.
        let identity = SingleCertAndKey::from(CertifiedKey::new(certificates("sslcert", certificate)?, key));
        Ok(MakeRustlsConnect::new(builder.with_client_cert_resolver(Arc::new(identity))))
    }
}

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(parameter, path, "it holds no PEM certificate")),
        read => read.map_err(|error| unusable(parameter, path, error)),
    }
}

fn unusable(parameter: &str, path: &Path, cause: impl Display) -> Error {
    Error::usage(format!("cannot use {parameter} {}: {cause}", path.display()))
}
