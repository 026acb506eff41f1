//! A shared broker that denies access by default, with one listener for each security protocol.

use std::fmt::Display;
use std::process::Command;
use std::sync::LazyLock;

use docflume::ConnectionString;
use docflume_tests::{Broker, Proxy, find_free_port, get_repository_root};
use tempfile::TempDir;

use super::certificates::{Certificate, CertificateUsage, KeyAlgorithm};
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, extract_sorted_numbers};

const PASSWORD: &str = "correct-password";
/// A test that changes ACLs has its own user, so that it does not affect concurrent tests.
const PLAIN_USERS: [&str; 11] = [
    "plain",
    "granted",
    "revoked",
    "ravendb",
    "prefixed",
    "sink",
    "idle",
    "computed",
    "migrated",
    "atomic",
    WRITER_USER,
];
/// Has only the grants of [`SecuredBroker::grant_write_access`].
pub const WRITER_USER: &str = "writer";
const SECURITY_PACKAGE: &str = "org.apache.kafka.common.security";

pub static SECURED: LazyLock<SecuredBroker> = LazyLock::new(SecuredBroker::start);

pub struct SecuredBroker {
    /// Connects to the plaintext listener, whose anonymous user is a super user.
    pub broker: Broker,
    pub certificate_pem: String,
    /// The only client certificates and authorities that the broker trusts.
    pub trusted_certificates: Vec<Certificate>,
    pub tls_address: String,
    pub mutual_tls_address: String,
    pub sasl_address: String,
    /// The port of the listener with SASL and without TLS, whose requests a proxy can inspect.
    unencrypted_sasl_port: u16,
    _certificate_directory: TempDir,
}

impl SecuredBroker {
    fn start() -> Self {
        let broker_certificate = Certificate::generate_for_server("broker");
        let trusted_certificates = generate_trusted_certificates();
        let certificate_directory = TempDir::new().unwrap();
        let key_store_path = certificate_directory.path().join("keys.pem");
        let trust_store_path = certificate_directory.path().join("trust.pem");
        let trust_store: String = trusted_certificates
            .iter()
            .map(|trusted| trusted.certificate_pem.as_str())
            .collect();
        std::fs::write(&key_store_path, broker_certificate.to_identity_pem()).unwrap();
        std::fs::write(&trust_store_path, trust_store).unwrap();

        let find_free_address = || format!("127.0.0.1:{}", find_free_port());
        let tls_address = find_free_address();
        let mutual_tls_address = find_free_address();
        let sasl_address = find_free_address();
        let unencrypted_sasl_port = find_free_port();
        let listeners = format!(
            "PLAINTEXT://127.0.0.1:@PORT@,TLS://{tls_address},MUTUAL://{mutual_tls_address},SASL://{sasl_address},\
             UNENCRYPTED://127.0.0.1:{unencrypted_sasl_port}"
        );
        let plain_credentials = PLAIN_USERS.map(|user| format!("user_{user}=\"{PASSWORD}\"")).join(" ");
        let properties = format!(
            "listeners={listeners},CONTROLLER://127.0.0.1:@CONTROLLER_PORT@
            advertised.listeners={listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL,\
                UNENCRYPTED:SASL_PLAINTEXT
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            auto.create.topics.enable=false
            transaction.abort.timed.out.transaction.cleanup.interval.ms=500
            ssl.keystore.type=PEM
            ssl.keystore.location={}
            ssl.truststore.type=PEM
            ssl.truststore.location={}
            listener.name.mutual.ssl.client.auth=required
            listener.name.sasl.ssl.client.auth=requested
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
            listener.name.unencrypted.sasl.enabled.mechanisms=PLAIN
            listener.name.unencrypted.plain.sasl.jaas.config={SECURITY_PACKAGE}.plain.PlainLoginModule required \
                {plain_credentials};
            listener.name.sasl.plain.sasl.jaas.config={SECURITY_PACKAGE}.plain.PlainLoginModule required \
                {plain_credentials};
            listener.name.sasl.scram-sha-256.sasl.jaas.config={SECURITY_PACKAGE}.scram.ScramLoginModule required;
            listener.name.sasl.scram-sha-512.sasl.jaas.config={SECURITY_PACKAGE}.scram.ScramLoginModule required;
            listener.name.sasl.oauthbearer.sasl.jaas.config={SECURITY_PACKAGE}.oauthbearer.OAuthBearerLoginModule \
                required unsecuredLoginStringClaim_sub=\"broker\";",
            key_store_path.display(),
            trust_store_path.display(),
        );
        let build_scram_option = |mechanism| format!("--add-scram={mechanism}=[name=scram,password={PASSWORD}]");
        let format_options: [&str; 2] = [
            &build_scram_option("SCRAM-SHA-256"),
            &build_scram_option("SCRAM-SHA-512"),
        ];
        let secured_broker = Self {
            broker: Broker::start_with(&properties, &Broker::LIGHT_JAVA_OPTIONS, &format_options),
            certificate_pem: broker_certificate.certificate_pem,
            trusted_certificates,
            tls_address,
            mutual_tls_address,
            sasl_address,
            unencrypted_sasl_port,
            _certificate_directory: certificate_directory,
        };
        secured_broker.grant_write_access(&[format!("User:{WRITER_USER}")]);
        secured_broker
    }

    pub fn build_tls_connection(&self, address: &str) -> ConnectionString {
        ConnectionString::kafka("main", address)
            .with_option("security.protocol", "ssl")
            .with_option("ssl.ca.pem", &self.certificate_pem)
    }

    pub fn build_sasl_connection(&self, mechanism: &str) -> ConnectionString {
        self.build_tls_connection(&self.sasl_address)
            .with_option("security.protocol", "sasl_ssl")
            .with_option("sasl.mechanism", mechanism)
    }

    pub fn build_password_connection(&self, mechanism: &str, user: &str) -> ConnectionString {
        self.build_sasl_connection(mechanism)
            .with_option("sasl.username", user)
            .with_option("sasl.password", PASSWORD)
    }

    pub fn build_oidc_connection(&self, token_endpoint_url: &str) -> ConnectionString {
        self.build_sasl_connection("OAUTHBEARER")
            .with_option("sasl.oauthbearer.method", "oidc")
            .with_option("sasl.oauthbearer.client.id", "c")
            .with_option("sasl.oauthbearer.client.secret", "s")
            .with_option("sasl.oauthbearer.token.endpoint.url", token_endpoint_url)
    }

    /// Returns a proxy, and a connection string that authenticates as `user` through it.
    pub fn start_proxy(&self, user: &str) -> (Proxy, ConnectionString) {
        let proxy = Proxy::start_for_port(self.unencrypted_sasl_port);
        let connection_string = ConnectionString::kafka("main", proxy.get_address())
            .with_option("security.protocol", "sasl_plaintext")
            .with_option("sasl.mechanism", "PLAIN")
            .with_option("sasl.username", user)
            .with_option("sasl.password", PASSWORD);
        (proxy, connection_string)
    }

    /// Grants `principals` WRITE on every topic and transactional ID, which implies DESCRIBE, and nothing else.
    pub fn grant_write_access(&self, principals: &[impl Display]) {
        let principal_flags: String = principals
            .iter()
            .map(|principal| format!(" --allow-principal '{principal}'"))
            .collect();
        self.run_acl_commands(&[format!(
            "kafka-acls - - --add{principal_flags} --operation Write --topic '*' --transactional-id '*'"
        )]);
    }

    /// Creates a database that authenticates as `user` with SASL PLAIN.
    pub fn create_database(&self, user: &str) -> TestDatabase {
        TestDatabase::with_connection_string(self.build_password_connection("PLAIN", user))
    }

    /// Runs `commands` in a shell, in which `kafka-acls` replaces its first two arguments with the address of the
    /// plaintext listener.
    pub fn run_acl_commands(&self, commands: &[String]) {
        let shell_script = format!(
            "kafka-acls() {{ '{}' acls --bootstrap-server {} \"${{@:3}}\"; }}\n{}",
            get_repository_root().join("scripts/kafka").display(),
            self.broker.get_address(),
            commands.join("\n"),
        );
        let output = Command::new("bash").args(["-ec", &shell_script]).output().unwrap();
        assert!(output.status.success(), "{commands:?}: {output:?}");
    }

    /// Creates the database's topic, writes orders 0 to 9, and adds a task that publishes them. Returns the task's ID.
    pub fn start_publishing(&self, database: &TestDatabase) -> u64 {
        self.broker.create_topic(&database.topic, 1, &[]);
        database.put_orders(0..10);
        database.start_etl_task(COPY_NUMBER_SCRIPT)
    }

    pub fn read_sorted_numbers(&self, topic: &str) -> Vec<u64> {
        extract_sorted_numbers(&self.broker.read_events(topic))
    }
}

fn generate_trusted_certificates() -> Vec<Certificate> {
    vec![
        Certificate::generate("rsa-client", KeyAlgorithm::Rsa, CertificateUsage::ClientAndServer),
        Certificate::generate("ec-client", KeyAlgorithm::Ecdsa, CertificateUsage::ClientAndServer),
        Certificate::generate("rsa-server", KeyAlgorithm::Rsa, CertificateUsage::ServerOnly),
        Certificate::generate("ec-server", KeyAlgorithm::Ecdsa, CertificateUsage::ServerOnly),
        Certificate::generate("rsa-authority", KeyAlgorithm::Rsa, CertificateUsage::AuthorityAndServer),
        Certificate::generate(
            "ec-authority",
            KeyAlgorithm::Ecdsa,
            CertificateUsage::AuthorityAndServer,
        ),
    ]
}
