//! Converts a connection string to librdkafka's configurations.

use std::collections::BTreeMap;
use std::time::Duration;

use docflume_api::{Diagnostic, KafkaSettings};
use rdkafka::ClientConfig;
use rdkafka::producer::BaseProducer;

use crate::client::callbacks::Callbacks;
use crate::error::convert_creation_error;
use crate::identity::Identity;
use crate::options::{
    build_certificate_error, check_option, enable_client_certificate, get_canonical_key, has_any_prefix,
    is_tls_protocol, parse_bootstrap_servers,
};

const SECURITY_OPTION_PREFIXES: [&str; 5] = ["security.", "ssl.", "sasl.", "https.", "enable.sasl."];
const BATCH_TIMEOUT_KEYS: [&str; 3] = ["transaction.timeout.ms", "message.timeout.ms", "delivery.timeout.ms"];
const TRUST_STORE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

/// librdkafka's default for `transaction.timeout.ms`.
const DEFAULT_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);

/// Small record batches are sent while the remainder of a transaction is still being produced. A partition has up to
/// five of them in flight.
const DEFAULT_RECORD_BATCH_LIMITS: RecordBatchLimits = RecordBatchLimits {
    max_bytes: 256 << 10,
    // librdkafka ignores headers when it checks whether a record batch is full, so small events need this limit.
    max_message_count: 1000,
};

const PRODUCER_DEFAULTS: [(&str, &str); 6] = [
    // The partitioner of the Java client. librdkafka's default is CRC32.
    ("partitioner", "murmur2"),
    // The topic enforces the size limit of a message. This only keeps a request under the broker's 100 MiB.
    ("message.max.bytes", "83886080"),
    // This fills record batches without adding latency, because each transaction ends with a flush.
    ("linger.ms", "50"),
    // A transaction that immediately follows another must retry until the broker has written the markers.
    ("retry.backoff.ms", "1"),
    ("socket.keepalive.enable", "true"),
    // A task creates a new producer after a failure. Rebootstrapping would only drop the existing connections.
    ("metadata.recovery.strategy", "none"),
];

const CONSUMER_DEFAULTS: [(&str, &str); 5] = [
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "20000"),
    // By default, a full queue pauses fetching for a second.
    ("fetch.queue.backoff.ms", "2"),
    // Other requests to a broker wait behind a fetch.
    ("fetch.wait.max.ms", "100"),
    ("socket.keepalive.enable", "true"),
];

/// The limits of the messages that one request carries for one partition.
#[derive(Clone, Copy)]
pub(crate) struct RecordBatchLimits {
    pub max_bytes: usize,
    pub max_message_count: usize,
}

/// A validated connection string.
#[derive(Clone)]
pub struct Settings {
    bootstrap_servers: String,
    /// The keys are in lower case.
    options: BTreeMap<String, String>,
    /// Set if the connection string presents the server's certificate.
    identity: Option<Identity>,
}

impl Settings {
    pub(crate) fn new(settings: &KafkaSettings, server_identity: Option<&Identity>) -> Result<Self, Diagnostic> {
        let mut options = BTreeMap::new();
        for (key, value) in &settings.options {
            // RavenDB's older Node.js client capitalizes keys.
            let key = key.trim().to_ascii_lowercase();
            check_option(&key, value)?;
            options.insert(key, value.clone());
        }
        let mut identity = None;
        if settings.use_server_certificate {
            if server_identity.is_none() {
                return Err(build_certificate_error(
                    "'UseRavenCertificate' is set, but this server has no certificate",
                ));
            }
            enable_client_certificate(&mut options)?;
            identity = server_identity.cloned();
        }
        Ok(Self {
            bootstrap_servers: parse_bootstrap_servers(&settings.bootstrap_servers)?,
            options,
            identity,
        })
    }

    /// Returns the configuration that all clients share: the servers, the user's options and the certificate.
    pub fn build_client_config(&self) -> ClientConfig {
        let mut config: ClientConfig = self.options.clone().into_iter().collect();
        if self.get_option("reconnect.backoff.ms").is_none() {
            // librdkafka also waits half of this between two new connections, and a client's startup opens several.
            config.set("reconnect.backoff.ms", "20");
        }
        if !self.has_https_trust_store() {
            // The default directory of the vendored OpenSSL is empty. `probe` finds the system's trust store.
            config.set("https.ca.location", "probe");
        }
        if let Some(identity) = &self.identity {
            let certificate = identity.get_certificate();
            config.set("ssl.certificate.pem", certificate.certificate_pem);
            config.set("ssl.key.pem", certificate.key_pem);
        }
        config.set("bootstrap.servers", &self.bootstrap_servers);
        config
    }

    /// Without a `transactional_id`, the producer is only idempotent.
    pub(crate) fn build_producer_config(&self, transactional_id: Option<&str>) -> ClientConfig {
        let mut config = self.build_client_config();
        let client_id = transactional_id.unwrap_or("docflume");
        for (key, value) in PRODUCER_DEFAULTS.into_iter().chain([("client.id", client_id)]) {
            if !self.options.keys().any(|user_key| get_canonical_key(user_key) == key) {
                config.set(key, value);
            }
        }
        config.set("enable.idempotence", "true");
        config.set("delivery.report.only.error", "true");
        if let Some(transactional_id) = transactional_id {
            config.set("transactional.id", transactional_id);
        }
        config
    }

    /// The consumer reads committed messages from explicitly assigned offsets, and never joins `group`.
    pub(crate) fn build_consumer_config(&self, group: &str) -> ClientConfig {
        let mut config = self.build_client_config();
        for (key, value) in CONSUMER_DEFAULTS {
            if self.get_option(key).is_none() {
                config.set(key, value);
            }
        }
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("isolation.level", "read_committed")
            .set("enable.partition.eof", "false");
        config
    }

    /// librdkafka detects conflicting options only when it creates a client. The producer that is created here has no
    /// servers and no security options, so it accesses neither the network nor a file.
    pub(crate) fn check_option_combination(&self) -> Result<(), Diagnostic> {
        let settings = Self {
            identity: None,
            ..self.clone()
        };
        let mut config = settings.build_producer_config(Some("check"));
        config.remove("bootstrap.servers");
        for key in self.options.keys() {
            if has_any_prefix(key, &SECURITY_OPTION_PREFIXES) {
                config.remove(key);
            }
        }
        let _producer: BaseProducer<Callbacks> = config
            .create_with_context(Callbacks::default())
            .map_err(convert_creation_error)?;
        Ok(())
    }

    pub(crate) fn get_bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    pub(crate) fn get_record_batch_limits(&self) -> RecordBatchLimits {
        let parse_option = |key| self.get_option(key)?.trim().parse().ok();
        RecordBatchLimits {
            max_bytes: parse_option("batch.size").unwrap_or(DEFAULT_RECORD_BATCH_LIMITS.max_bytes),
            max_message_count: parse_option("batch.num.messages")
                .unwrap_or(DEFAULT_RECORD_BATCH_LIMITS.max_message_count),
        }
    }

    /// Returns the shortest of the timeouts that apply to a batch.
    pub(crate) fn get_batch_timeout(&self) -> Duration {
        self.options
            .iter()
            .filter(|(key, _)| BATCH_TIMEOUT_KEYS.contains(&get_canonical_key(key)))
            .filter_map(|(_, millis)| millis.trim().parse().ok())
            // A message timeout of 0 is infinite.
            .filter(|millis| *millis > 0)
            .min()
            .map_or(DEFAULT_TRANSACTION_TIMEOUT, Duration::from_millis)
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.get_option("security.protocol").is_some_and(is_tls_protocol)
    }

    pub(crate) fn uses_compression(&self) -> bool {
        self.options
            .iter()
            .any(|(key, codec)| key.contains("compression.") && !codec.eq_ignore_ascii_case("none"))
    }

    /// Whether an option or the environment names the certificate authorities for an OIDC token endpoint.
    fn has_https_trust_store(&self) -> bool {
        self.options.keys().any(|key| key.starts_with("https.ca."))
            || TRUST_STORE_VARIABLES
                .iter()
                .any(|name| std::env::var_os(name).is_some())
    }

    fn get_option(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str)
    }
}
