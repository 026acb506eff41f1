//! The client certificate of the connection strings that set `UseRavenCertificate`.

use std::fmt;
use std::string::FromUtf8Error;
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Private};
use openssl::x509::extension::{ExtendedKeyUsage, KeyUsage};
use openssl::x509::{X509, X509Name};
use parking_lot::RwLock;
use x509_parser::error::X509Error;

/// RavenDB uses the same name, so existing ACLs remain valid.
const ISSUED_COMMON_NAME: &str = "client-cert-for-cluster-communication";
/// How long before its creation an issued certificate becomes valid.
const BACKDATING_PERIOD: TimeDelta = TimeDelta::days(7);
/// The largest positive integer that fits the limit of 20 bytes.
const SERIAL_NUMBER_BITS: i32 = 159;
// The version field of a certificate counts from zero.
const X509_VERSION_1: i32 = 0;
const X509_VERSION_3: i32 = 2;
/// The characters that are escaped in a distinguished name.
const SPECIAL_CHARACTERS: &str = ",=+<>#;\"\\";

/// A client certificate and its key. Clones share them, so a renewal applies to every connection string.
#[derive(Clone)]
pub struct Identity(Arc<RwLock<ClientCertificate>>);

#[derive(Clone)]
pub(crate) struct ClientCertificate {
    pub certificate_pem: String,
    pub key_pem: String,
    pub principal: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the server certificate cannot be used: {0}")]
pub struct IdentityError(CertificateError);

#[derive(Debug, thiserror::Error)]
enum CertificateError {
    #[error("the private key does not match the certificate")]
    KeyMismatch,
    #[error(transparent)]
    OpenSsl(#[from] ErrorStack),
    #[error(transparent)]
    Parse(#[from] X509Error),
    #[error(transparent)]
    Encoding(#[from] FromUtf8Error),
}

impl Identity {
    /// Uses the server's certificate itself if it allows client authentication. Otherwise issues a client certificate
    /// with its key pair, provided that a broker could accept one.
    pub fn from_server_certificate(chain_pem: &str, key_pem: &str) -> Result<Self, IdentityError> {
        let certificate = derive_client_certificate(chain_pem, key_pem).map_err(IdentityError)?;
        Ok(Self(Arc::new(RwLock::new(certificate))))
    }

    /// Kafka clients that are created after this call present the certificate of `renewed`.
    pub fn replace_with(&self, renewed: &Self) {
        let certificate = renewed.get_certificate();
        *self.0.write() = certificate;
    }

    pub(crate) fn get_certificate(&self) -> ClientCertificate {
        self.0.read().clone()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Identity")
            .field(&self.get_certificate().principal)
            .finish()
    }
}

fn derive_client_certificate(chain_pem: &str, key_pem: &str) -> Result<ClientCertificate, CertificateError> {
    let server_certificate = X509::from_pem(chain_pem.as_bytes())?;
    // Without a passphrase argument, OpenSSL would prompt for one on the terminal.
    let key = PKey::private_key_from_pem_passphrase(key_pem.as_bytes(), b"")?;
    if !server_certificate.public_key()?.public_eq(&key) {
        return Err(CertificateError::KeyMismatch);
    }
    let der = server_certificate.to_der()?;
    let (_, parsed_certificate) = x509_parser::parse_x509_certificate(&der).map_err(X509Error::from)?;
    let key_usage = parsed_certificate.extended_key_usage()?;
    let allows_client_authentication = key_usage.is_some_and(|usage| usage.value.client_auth);
    // Java accepts an issuer only if it is a certificate authority, or of version 1, which has no basic constraints. It
    // accepts a trusted certificate itself for any usage.
    let can_issue = parsed_certificate.is_ca() || server_certificate.version() == X509_VERSION_1;
    let certificate_pem = if can_issue && !allows_client_authentication {
        String::from_utf8(issue_client_certificate(&server_certificate, &key)?.to_pem()?)?
    } else {
        chain_pem.into()
    };
    Ok(ClientCertificate {
        principal: format_principal(&X509::from_pem(certificate_pem.as_bytes())?)?,
        key_pem: String::from_utf8(key.private_key_to_pem_pkcs8()?)?,
        certificate_pem,
    })
}

fn issue_client_certificate(issuer: &X509, key: &PKey<Private>) -> Result<X509, ErrorStack> {
    let mut subject = X509Name::builder()?;
    subject.append_entry_by_text("CN", ISSUED_COMMON_NAME)?;
    let mut serial_number = BigNum::new()?;
    serial_number.rand(SERIAL_NUMBER_BITS, MsbOption::MAYBE_ZERO, false)?;
    let serial_number = serial_number.to_asn1_integer()?;
    let not_before = Asn1Time::from_unix((Utc::now() - BACKDATING_PERIOD).timestamp())?;
    let key_usage = KeyUsage::new()
        .critical()
        .digital_signature()
        .key_encipherment()
        .build()?;
    let digest = match key.id() {
        Id::ED25519 => MessageDigest::null(),
        _ => MessageDigest::sha256(),
    };

    let mut builder = X509::builder()?;
    builder.set_version(X509_VERSION_3)?;
    builder.set_serial_number(&serial_number)?;
    builder.set_subject_name(&subject.build())?;
    builder.set_issuer_name(issuer.subject_name())?;
    builder.set_pubkey(key)?;
    builder.set_not_before(&not_before)?;
    builder.set_not_after(issuer.not_after())?;
    builder.append_extension(key_usage)?;
    builder.append_extension(ExtendedKeyUsage::new().client_auth().build()?)?;
    builder.sign(key, digest)?;
    Ok(builder.build())
}

/// Returns Kafka's default principal for `certificate`: its subject in the form of RFC 2253, last attribute first.
fn format_principal(certificate: &X509) -> Result<String, ErrorStack> {
    let mut attributes = Vec::new();
    for entry in certificate.subject_name().entries() {
        let mut attribute = format!("{}=", entry.object().nid().short_name()?);
        for character in String::from_utf8_lossy(entry.data().as_slice()).chars() {
            if SPECIAL_CHARACTERS.contains(character) {
                attribute.push('\\');
            }
            attribute.push(character);
        }
        attributes.push(attribute);
    }
    attributes.reverse();
    Ok(format!("User:{}", attributes.join(",")))
}
