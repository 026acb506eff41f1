//! TLS with the meaning that librdkafka gives to the `ssl.*` options.

use std::net::IpAddr;
use std::path::Path;
use std::{fs, io};

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{HandshakeError, Ssl, SslContext, SslContextBuilder, SslMethod, SslStream, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::verify::X509VerifyFlags;

use super::options::ResolvedOptions;
use super::socket::Socket;

/// The locations of the system's trust store on Linux, in the order in which librdkafka tries them.
const SYSTEM_TRUST_STORE_PATHS: [&str; 10] = [
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/certs/ca-bundle.crt",
    "/etc/pki/tls/certs/ca-bundle.trust.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/ssl/cert.pem",
    "/etc/ssl/cacert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/certs",
];

pub struct TlsConnector {
    context: SslContext,
    verifies_host_name: bool,
}

impl TlsConnector {
    pub fn new(options: &ResolvedOptions) -> io::Result<Self> {
        let mut builder = create_builder(options)?;
        load_pem_identity(&mut builder, options)?;
        load_key_store(&mut builder, options)?;
        Ok(Self::from_builder(builder, options))
    }

    /// Ignores the client certificate in `options`.
    pub fn new_anonymous(options: &ResolvedOptions) -> io::Result<Self> {
        Ok(Self::from_builder(create_builder(options)?, options))
    }

    fn from_builder(builder: SslContextBuilder, options: &ResolvedOptions) -> Self {
        Self {
            context: builder.build(),
            verifies_host_name: !options.has_value("ssl.endpoint.identification.algorithm", "none"),
        }
    }

    pub fn has_certificate(&self) -> bool {
        self.context.certificate().is_some()
    }

    pub fn perform_handshake(&self, host: &str, socket: Socket) -> io::Result<SslStream<Socket>> {
        let host = host.trim_end_matches('.');
        let ip_address: Option<IpAddr> = host.parse().ok();
        let mut session = Ssl::new(&self.context)?;
        if ip_address.is_none() {
            session.set_hostname(host)?;
        }
        if self.verifies_host_name {
            match ip_address {
                Some(ip_address) => session.param_mut().set_ip(ip_address)?,
                None => session.param_mut().set_host(host)?,
            }
        }
        session.connect(socket).map_err(|error| match error {
            HandshakeError::SetupFailure(error) => error.into(),
            HandshakeError::Failure(stream) | HandshakeError::WouldBlock(stream) => {
                io::Error::other(stream.into_error())
            }
        })
    }
}

fn create_builder(options: &ResolvedOptions) -> Result<SslContextBuilder, ErrorStack> {
    let mut builder = SslContext::builder(SslMethod::tls_client())?;
    if !options.has_value("enable.ssl.certificate.verification", "false") {
        builder.set_verify(SslVerifyMode::PEER);
    }
    set_algorithms(&mut builder, options)?;
    load_trust_store(&mut builder, options)?;
    Ok(builder)
}

fn set_algorithms(builder: &mut SslContextBuilder, options: &ResolvedOptions) -> Result<(), ErrorStack> {
    if let Some(cipher_suites) = options.get_value("ssl.cipher.suites") {
        builder.set_cipher_list(&cipher_suites)?;
    }
    if let Some(curves) = options.get_value("ssl.curves.list") {
        builder.set_groups_list(&curves)?;
    }
    if let Some(signature_algorithms) = options.get_value("ssl.sigalgs.list") {
        builder.set_sigalgs_list(&signature_algorithms)?;
    }
    Ok(())
}

fn load_trust_store(builder: &mut SslContextBuilder, options: &ResolvedOptions) -> Result<(), ErrorStack> {
    let authority_path = options.get_value("ssl.ca.location").filter(|path| path != "probe");
    let authority_pem = options.get_value("ssl.ca.pem");
    if let Some(path) = &authority_path {
        load_trusted_path(builder, path)?;
    }
    if let Some(pem) = &authority_pem {
        for certificate in X509::stack_from_pem(pem.as_bytes())? {
            builder.cert_store_mut().add_cert(certificate)?;
        }
    }
    if authority_path.is_none() && authority_pem.is_none() {
        load_system_trust_store(builder)?;
    }
    if let Some(path) = options.get_value("ssl.crl.location") {
        load_trusted_path(builder, &path)?;
        builder.cert_store_mut().set_flags(X509VerifyFlags::CRL_CHECK)?;
    }
    Ok(())
}

fn load_system_trust_store(builder: &mut SslContextBuilder) -> Result<(), ErrorStack> {
    for path in SYSTEM_TRUST_STORE_PATHS {
        if load_trusted_path(builder, path).is_ok() {
            return Ok(());
        }
    }
    builder.set_default_verify_paths()
}

fn load_trusted_path(builder: &mut SslContextBuilder, path: &str) -> Result<(), ErrorStack> {
    let path = Path::new(path);
    if path.is_dir() {
        builder.load_verify_locations(None, Some(path))
    } else {
        builder.load_verify_locations(Some(path), None)
    }
}

fn load_pem_identity(builder: &mut SslContextBuilder, options: &ResolvedOptions) -> io::Result<()> {
    if let Some(pem) = read_pem(options, "ssl.certificate")? {
        set_certificate_chain(builder, X509::stack_from_pem(&pem)?)?;
    }
    if let Some(pem) = read_pem(options, "ssl.key")? {
        let password = options.get_value("ssl.key.password").unwrap_or_default();
        let key = PKey::private_key_from_pem_passphrase(&pem, password.as_bytes())?;
        builder.set_private_key(&key)?;
    }
    Ok(())
}

/// Returns the value of `{key_prefix}.pem`, or else the content of the file at `{key_prefix}.location`.
fn read_pem(options: &ResolvedOptions, key_prefix: &str) -> io::Result<Option<Vec<u8>>> {
    if let Some(pem) = options.get_value(&format!("{key_prefix}.pem")) {
        return Ok(Some(pem.into_bytes()));
    }
    let path = options.get_value(&format!("{key_prefix}.location"));
    path.map(fs::read).transpose()
}

fn load_key_store(builder: &mut SslContextBuilder, options: &ResolvedOptions) -> io::Result<()> {
    let Some(path) = options.get_value("ssl.keystore.location") else {
        return Ok(());
    };
    let password = options.get_value("ssl.keystore.password").unwrap_or_default();
    let key_store = Pkcs12::from_der(&fs::read(path)?)?.parse2(&password)?;
    let issuers = key_store.ca.into_iter().flatten();
    set_certificate_chain(builder, key_store.cert.into_iter().chain(issuers))?;
    if let Some(key) = key_store.pkey {
        builder.set_private_key(&key)?;
    }
    Ok(())
}

/// `chain` is the client's certificate, followed by its issuers.
fn set_certificate_chain(
    builder: &mut SslContextBuilder,
    chain: impl IntoIterator<Item = X509>,
) -> Result<(), ErrorStack> {
    let mut certificates = chain.into_iter();
    if let Some(certificate) = certificates.next() {
        builder.set_certificate(&certificate)?;
    }
    certificates.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))
}
