//! The TLS handshake, and the server certificate that it presents.

use std::io;
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

use crate::certificates::ServerCertificate;

/// The TLS configuration of a server. Clones share it.
#[derive(Clone)]
pub struct Tls {
    acceptor: Arc<RwLock<TlsAcceptor>>,
}

impl Tls {
    pub(crate) fn new(certificate: &ServerCertificate) -> io::Result<Self> {
        Ok(Self {
            acceptor: Arc::new(RwLock::new(build_acceptor(certificate)?)),
        })
    }

    /// Applies to new connections. After an error, the previous certificate stays in use.
    pub fn replace_certificate(&self, certificate: &ServerCertificate) -> io::Result<()> {
        let acceptor = build_acceptor(certificate)?;
        *self.acceptor.write() = acceptor;
        Ok(())
    }

    pub(crate) fn get_acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn build_acceptor(certificate: &ServerCertificate) -> io::Result<TlsAcceptor> {
    let config = build_server_config(certificate)
        .map_err(|error| io::Error::other(format!("the server certificate cannot be used: {error}")))?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

fn build_server_config(certificate: &ServerCertificate) -> Result<ServerConfig, Box<dyn std::error::Error>> {
    let chain = CertificateDer::pem_slice_iter(certificate.chain_pem.as_bytes()).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(certificate.key_pem.as_bytes())?;
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Arc::new(KeyPossessionVerifier {
        algorithms: provider.signature_verification_algorithms,
    });
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)?;
    Ok(config)
}

/// Verifies only that a client holds the private key of its certificate. Each request is then authorized by the
/// certificate's fingerprint, so that a revocation also applies to open connections.
#[derive(Debug)]
struct KeyPossessionVerifier {
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for KeyPossessionVerifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _end_entity: &CertificateDer,
        _intermediates: &[CertificateDer],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
