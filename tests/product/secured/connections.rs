//! TLS and SASL connections to Kafka, and the validation of their options and secrets.

use std::fmt::Debug;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use docflume::{AclsRequest, ConnectionFailure, ConnectionString, Database, ErrorCode, Health, Identity, Options};
use docflume_kafka::Kafka;
use docflume_tests::{find_free_port, serve_http};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::symm::Cipher;
use openssl::x509::X509;
use serde_json::json;
use tempfile::TempDir;

use super::broker::SECURED;
use super::certificates::{Certificate, CertificateUsage};
use super::outcomes::check_committed_and_open_transactions;
use super::publisher::Publisher;
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS};

const TOKEN_LIFETIME_SECONDS: i64 = 600;

/// Asserts that the connection string `main` passes its test and that a task can publish with it. Returns the task's
/// ID.
#[track_caller]
fn assert_can_publish(database: &TestDatabase) -> u64 {
    let connection_test = database
        .test_connection(database.get_connection_string("main").unwrap())
        .unwrap();
    assert!(connection_test.success, "{connection_test:?}");
    let task_id = SECURED.start_publishing(database);
    database.wait_until_drained(task_id);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), Vec::from_iter(0..10));
    task_id
}

/// Returns the error's message.
#[track_caller]
fn assert_invalid_request(result: docflume::Result<impl Debug>, expected_fragment: &str) -> String {
    let diagnostic = result.unwrap_err().to_diagnostic();
    assert!(
        diagnostic.message.contains(expected_fragment),
        "expected '{expected_fragment}' in: {diagnostic}"
    );
    assert_eq!(diagnostic.code, ErrorCode::InvalidRequest, "{diagnostic}");
    diagnostic.message
}

fn create_identity(certificate: &Certificate) -> Identity {
    Identity::from_server_certificate(&certificate.certificate_pem, &certificate.key_pem).unwrap()
}

/// Serves unsigned tokens for the user `oauth`, which the broker's default validator accepts. Returns the URL.
fn start_token_endpoint() -> String {
    let server_url = serve_http(None, |_| {
        let issue_time = chrono::Utc::now().timestamp();
        let claims = json!({ "sub": "oauth", "iat": issue_time, "exp": issue_time + TOKEN_LIFETIME_SECONDS });
        let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#);
        let payload = BASE64_URL_SAFE_NO_PAD.encode(claims.to_string());
        (
            200,
            json!({ "access_token": format!("{header}.{payload}.") }).to_string(),
        )
    });
    server_url + "/token"
}

/// Returns a connection string for each way of passing a client certificate. `directory` holds their files.
fn build_mutual_tls_connections(directory: &Path) -> [ConnectionString; 3] {
    const KEY_PASSWORD: &str = "key-password";
    let mut trusted_certificates = SECURED.trusted_certificates.iter();
    let certificate = trusted_certificates
        .find(|certificate| certificate.common_name == "ec-client")
        .unwrap();
    let key = PKey::private_key_from_pem(certificate.key_pem.as_bytes()).unwrap();
    let encrypted_key = key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), KEY_PASSWORD.as_bytes());
    let key_store = Pkcs12::builder()
        .pkey(&key)
        .cert(&X509::from_pem(certificate.certificate_pem.as_bytes()).unwrap())
        .build2(KEY_PASSWORD)
        .unwrap();
    let write_file = |name: &str, content: &[u8]| {
        let path = directory.join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    };
    let certificate_path = write_file("client.pem", certificate.certificate_pem.as_bytes());
    [
        SECURED
            .build_tls_connection(&SECURED.mutual_tls_address)
            .with_option("ssl.certificate.pem", &certificate.certificate_pem)
            .with_option("ssl.key.pem", &certificate.key_pem),
        ConnectionString::kafka("main", &SECURED.mutual_tls_address)
            .with_option("security.protocol", "SSL")
            .with_option(
                "ssl.ca.location",
                write_file("ca.pem", SECURED.certificate_pem.as_bytes()),
            )
            .with_option("ssl.certificate.location", certificate_path)
            .with_option("ssl.key.location", write_file("client.key", &encrypted_key.unwrap()))
            .with_option("ssl.key.password", KEY_PASSWORD),
        ConnectionString::kafka("main", &SECURED.mutual_tls_address)
            .with_option("security.protocol", "ssl")
            .with_option("enable.ssl.certificate.verification", "false")
            .with_option(
                "ssl.keystore.location",
                write_file("client.p12", &key_store.to_der().unwrap()),
            )
            .with_option("ssl.keystore.password", KEY_PASSWORD),
    ]
}

/// Returns a connection string for each way of obtaining an OAuth token.
fn build_oauth_connections() -> [ConnectionString; 3] {
    let token_endpoint_url = start_token_endpoint();
    let assertion_key_pem = Certificate::generate_for_server("assertion").key_pem;
    [
        SECURED.build_oidc_connection(&token_endpoint_url),
        SECURED
            .build_sasl_connection("OAUTHBEARER")
            .with_option("sasl.oauthbearer.method", "oidc")
            .with_option("sasl.oauthbearer.token.endpoint.url", token_endpoint_url)
            .with_option(
                "sasl.oauthbearer.grant.type",
                "urn:ietf:params:oauth:grant-type:jwt-bearer",
            )
            .with_option("sasl.oauthbearer.assertion.algorithm", "ES256")
            .with_option("sasl.oauthbearer.assertion.private.key.pem", assertion_key_pem)
            .with_option("sasl.oauthbearer.assertion.claim.sub", "oauth")
            .with_option("sasl.oauthbearer.assertion.claim.iss", "docflume")
            .with_option("sasl.oauthbearer.assertion.claim.aud", "kafka")
            .with_option("sasl.oauthbearer.extensions", "cluster=test"),
        SECURED
            .build_sasl_connection("OAUTHBEARER")
            .with_option("enable.sasl.oauthbearer.unsecure.jwt", "true")
            .with_option("sasl.oauthbearer.config", "principal=oauth"),
    ]
}

#[test]
fn task_publishes_and_recovers_over_tls_mutual_tls_and_each_sasl_mechanism() {
    SECURED.grant_write_access(&["User:plain", "User:scram", "User:oauth", "User:CN=ec-client"]);
    let directory = TempDir::new().unwrap();
    let untrusted_certificate = Certificate::generate_for_server("untrusted");
    let mut connection_strings = vec![
        ConnectionString::kafka("main", SECURED.broker.get_address())
            .with_option("client.dns.lookup", "resolve_canonical_bootstrap_servers_only")
            .with_option("broker.address.family", "v4"),
        SECURED
            .build_password_connection("PLAIN", "plain")
            .with_option("ssl.certificate.pem", untrusted_certificate.certificate_pem)
            .with_option("ssl.key.pem", untrusted_certificate.key_pem),
        SECURED.build_tls_connection(&SECURED.tls_address),
        SECURED.build_password_connection("PLAIN", "plain"),
        SECURED.build_password_connection("SCRAM-SHA-256", "scram"),
        SECURED.build_password_connection("SCRAM-SHA-512", "scram"),
    ];
    connection_strings.extend(build_mutual_tls_connections(directory.path()));
    connection_strings.extend(build_oauth_connections());
    for connection_string in connection_strings {
        println!("options: {:?}", connection_string.kafka.options.keys());
        check_committed_and_open_transactions(&Publisher::new(&SECURED.broker, &connection_string));
        assert_can_publish(&TestDatabase::with_connection_string(connection_string));
    }
}

/// A server whose certificate is an authority presents a client certificate that it issues from it.
fn get_expected_principal(server_certificate: &Certificate) -> String {
    match server_certificate.usage {
        CertificateUsage::AuthorityAndServer => "User:CN=client-cert-for-cluster-communication".into(),
        _ => format!("User:CN={}", server_certificate.common_name),
    }
}

#[test]
fn server_certificate_or_one_issued_from_it_is_presented_to_kafka() {
    let principals: Vec<_> = SECURED
        .trusted_certificates
        .iter()
        .map(get_expected_principal)
        .collect();
    SECURED.grant_write_access(&principals);
    for (certificate, principal) in SECURED.trusted_certificates.iter().zip(&principals) {
        println!("server certificate: {}", certificate.common_name);
        let mut database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
        let connection_string = ConnectionString::kafka("main", &SECURED.mutual_tls_address)
            .with_option("ssl.ca.pem", &SECURED.certificate_pem)
            .with_server_certificate();
        assert_invalid_request(
            database.put_connection_string(connection_string.clone()),
            "has no certificate",
        );

        database.close();
        let options = Options {
            identity: Some(create_identity(certificate)),
            ..Options::default()
        };
        database.database = Database::open_with(database.get_database_directory(), options).unwrap();
        database.put_connection_string(connection_string).unwrap();
        let task_id = assert_can_publish(&database);
        let acls = database
            .get_task_acls(task_id, &AclsRequest::for_principal("User:x"))
            .unwrap();
        assert!(
            acls.notes.iter().any(|note| note.contains(principal)),
            "{:?}",
            acls.notes
        );

        // `reopen` does not pass an identity.
        database.reopen();
        database.wait_for_failure(task_id, ErrorCode::InvalidRequest, "has no certificate");
    }
}

fn build_unreachable_connection() -> ConnectionString {
    ConnectionString::kafka("main", format!("127.0.0.1:{}", find_free_port()))
}

fn build_connection_with_wrong_authority() -> ConnectionString {
    let authority = Certificate::generate_for_server("unrelated");
    SECURED
        .build_tls_connection(&SECURED.tls_address)
        .with_option("ssl.ca.pem", authority.certificate_pem)
}

fn build_connection_with_wrong_password(mechanism: &str, user: &str) -> ConnectionString {
    SECURED
        .build_password_connection(mechanism, user)
        .with_option("sasl.password", "wrong-password")
}

#[test]
fn connection_test_classifies_failures() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let cases = [
        (build_unreachable_connection(), ConnectionFailure::Unreachable),
        (build_connection_with_wrong_authority(), ConnectionFailure::Tls),
        (
            SECURED.build_tls_connection(&SECURED.mutual_tls_address),
            ConnectionFailure::Tls,
        ),
        (
            SECURED.build_tls_connection(&SECURED.broker.get_address()),
            ConnectionFailure::Tls,
        ),
        (
            ConnectionString::kafka("main", &SECURED.tls_address),
            ConnectionFailure::Tls,
        ),
        (
            build_connection_with_wrong_password("PLAIN", "plain"),
            ConnectionFailure::Credentials,
        ),
        (
            build_connection_with_wrong_password("SCRAM-SHA-512", "scram"),
            ConnectionFailure::Credentials,
        ),
        (
            ConnectionString::kafka("main", "no port:x"),
            ConnectionFailure::InvalidSettings,
        ),
    ];
    for (connection_string, expected_failure) in cases {
        let connection_test = database.test_connection(connection_string.clone()).unwrap();
        assert_eq!(
            connection_test.failure,
            Some(expected_failure),
            "{connection_string:?}: {connection_test:?}"
        );
    }
}

#[test]
fn task_status_has_error_code_of_connection_failure() {
    let cases = [
        (build_unreachable_connection(), ErrorCode::KafkaUnreachable),
        (build_connection_with_wrong_authority(), ErrorCode::KafkaTls),
        (
            build_connection_with_wrong_password("PLAIN", "plain"),
            ErrorCode::KafkaAuthentication,
        ),
    ];
    for (connection_string, expected_code) in cases {
        let database = TestDatabase::with_connection_string(connection_string);
        database.put_orders([1]);
        let task_id = database.start_etl_task(COPY_NUMBER_SCRIPT);
        let status = database.wait_for_status(task_id, "a failure", |status| status.health == Health::Failing);
        let last_error = status.last_error.unwrap();
        assert_eq!(last_error.code, expected_code, "{}", last_error.message);
    }
}

#[test]
fn forbidden_or_invalid_options_are_rejected_without_revealing_their_values() {
    const OPTION_VALUE: &str = "hunter2";
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    for key in [
        "transactional.id",
        "acks",
        "topic.request.required.acks",
        "enable.idempotence",
        "plugin.library.paths",
        "SASL.kerberos.kinit.cmd",
        "sasl.pasword",
        "linger.ms",
    ] {
        let connection_string = ConnectionString::kafka("main", UNREACHABLE_ADDRESS).with_option(key, OPTION_VALUE);
        let message = assert_invalid_request(database.put_connection_string(connection_string), &key.to_lowercase());
        assert!(!message.contains(OPTION_VALUE), "{message}");
    }
}

#[test]
fn stored_secret_is_redacted_and_reused_only_for_the_same_destination() {
    const EXPECTED_FRAGMENT: &str = "enter 'sasl.password' again";
    let database = SECURED.create_database("plain");
    let redacted = ConnectionString {
        revision: None,
        ..database.get_connection_string("main").unwrap()
    };
    assert_eq!(redacted.kafka.options["sasl.password"], "<secret>");
    database
        .put_connection_string(redacted.clone().with_option("linger.ms", "1"))
        .unwrap();
    assert!(database.test_connection(redacted.clone()).unwrap().success);

    // librdkafka splits the list of bootstrap servers at spaces too.
    let mut with_split_address = redacted.clone();
    with_split_address.kafka.bootstrap_servers = SECURED.sasl_address.replace(':', " :");
    assert_invalid_request(database.put_connection_string(with_split_address), EXPECTED_FRAGMENT);

    let mut with_other_address = redacted.clone();
    with_other_address.kafka.bootstrap_servers = UNREACHABLE_ADDRESS.into();
    let without_tls = redacted.clone().with_option("security.protocol", "sasl_plaintext");
    let with_other_name = ConnectionString {
        name: "other".into(),
        ..redacted
    };
    for connection_string in [with_other_address, without_tls, with_other_name] {
        assert_invalid_request(database.test_connection(connection_string.clone()), EXPECTED_FRAGMENT);
        assert!(database.put_connection_string(connection_string).is_err());
    }
}

#[test]
fn renewed_server_certificate_is_used_by_the_next_client() {
    let [original, renewed] =
        ["original", "renewed"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let [identity, renewed_identity] = [&original, &renewed].map(|certified_key| {
        Identity::from_server_certificate(&certified_key.cert.pem(), &certified_key.signing_key.serialize_pem())
            .unwrap()
    });
    let connection_string = ConnectionString::kafka("main", UNREACHABLE_ADDRESS).with_server_certificate();
    let settings = Kafka::new(Some(identity.clone()))
        .build_settings(&connection_string.kafka)
        .unwrap();
    let get_client_certificate = || {
        settings
            .build_client_config()
            .get("ssl.certificate.pem")
            .unwrap()
            .to_owned()
    };
    assert_eq!(get_client_certificate(), original.cert.pem());
    identity.replace_with(&renewed_identity);
    assert_eq!(get_client_certificate(), renewed.cert.pem());
}
