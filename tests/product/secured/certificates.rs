//! Self-signed certificates for 127.0.0.1.

use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};

#[derive(Debug, Clone, Copy)]
pub enum KeyAlgorithm {
    Rsa,
    Ecdsa,
}

/// Every certificate allows server authentication.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CertificateUsage {
    ServerOnly,
    ClientAndServer,
    AuthorityAndServer,
}

pub struct Certificate {
    pub common_name: &'static str,
    pub usage: CertificateUsage,
    pub certificate_pem: String,
    pub key_pem: String,
}

impl Certificate {
    pub fn generate(common_name: &'static str, key_algorithm: KeyAlgorithm, usage: CertificateUsage) -> Self {
        let signature_algorithm = match key_algorithm {
            KeyAlgorithm::Rsa => &rcgen::PKCS_RSA_SHA256,
            KeyAlgorithm::Ecdsa => &rcgen::PKCS_ECDSA_P256_SHA256,
        };
        let key_pair = KeyPair::generate_for(signature_algorithm).unwrap();
        let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, common_name);
        parameters.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        match usage {
            CertificateUsage::ServerOnly => {}
            CertificateUsage::ClientAndServer => {
                parameters.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth)
            }
            CertificateUsage::AuthorityAndServer => parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
        }
        let certificate_pem = parameters.self_signed(&key_pair).unwrap().pem();
        Self {
            common_name,
            usage,
            certificate_pem,
            key_pem: key_pair.serialize_pem(),
        }
    }

    pub fn generate_for_server(common_name: &'static str) -> Self {
        Self::generate(common_name, KeyAlgorithm::Ecdsa, CertificateUsage::ServerOnly)
    }

    /// Returns the private key, followed by the certificate.
    pub fn to_identity_pem(&self) -> String {
        format!("{}{}", self.key_pem, self.certificate_pem)
    }
}
