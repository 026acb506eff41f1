//! Validates the bootstrap servers and the options of a connection string.
//!
//! No error contains the value of an option, which may be a password under a misspelled key.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use docflume_api::Diagnostic;
use rdkafka::ClientConfig;

use crate::error::convert_creation_error;

const BREAKS_DELIVERY: &str = "it would break the delivery guarantee";
const RUNS_CODE: &str = "it would load code or run a command on the server";
const SET_BY_DOCFLUME: &str = "Docflume sets it";

const CLIENT_CERTIFICATE_PREFIXES: [&str; 3] = ["ssl.certificate.", "ssl.key.", "ssl.keystore."];

/// Resolves librdkafka's aliases: some options have two names, and a topic option may have the prefix `topic.`.
pub fn get_canonical_key(key: &str) -> &str {
    match key.strip_prefix("topic.").unwrap_or(key) {
        "request.required.acks" => "acks",
        "metadata.broker.list" => "bootstrap.servers",
        "queue.buffering.max.ms" => "linger.ms",
        unprefixed_key => unprefixed_key,
    }
}

pub fn has_any_prefix(key: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

pub fn is_tls_protocol(security_protocol: &str) -> bool {
    security_protocol.to_ascii_lowercase().contains("ssl")
}

/// `key` is in lower case.
pub fn check_option(key: &str, value: &str) -> Result<(), Diagnostic> {
    if let Some(reason) = get_rejection_reason(key, value) {
        return Err(Diagnostic::new_invalid(format!(
            "the option '{key}' is not allowed: {reason}"
        )));
    }
    ClientConfig::new()
        .set(key, value)
        .create_native_config()
        .map_err(convert_creation_error)?;
    Ok(())
}

fn get_rejection_reason(key: &str, value: &str) -> Option<&'static str> {
    let is_value_in = |values: &[&str]| values.iter().any(|other| value.trim().eq_ignore_ascii_case(other));
    Some(match get_canonical_key(key) {
        "acks" if !is_value_in(&["all", "-1"]) => BREAKS_DELIVERY,
        "enable.idempotence" if !is_value_in(&["true"]) => BREAKS_DELIVERY,
        "isolation.level" if !is_value_in(&["read_committed"]) => BREAKS_DELIVERY,
        "partitioner" if is_value_in(&["random"]) => "it would reorder the messages of a key",
        "transactional.id" => "each script has its own transactional ID, which 'task acls' prints",
        "bootstrap.servers" => "the servers belong in 'BootstrapServers'",
        "queuing.strategy" | "blacklist" | "group.id" | "group.instance.id" | "enable.auto.commit" => BREAKS_DELIVERY,
        "delivery.report.only.error" | "enabled_events" | "log.queue" | "statistics.interval.ms" => SET_BY_DOCFLUME,
        "internal.termination.signal" => SET_BY_DOCFLUME,
        "plugin.library.paths" | "ssl.providers" => RUNS_CODE,
        name if has_any_prefix(name, &["sasl.kerberos.", "ssl.engine."]) => RUNS_CODE,
        name if name.starts_with("test.") => "it would send messages to a mock cluster",
        _ => return None,
    })
}

/// Makes TLS the default protocol of `options`, and checks that they are compatible with `UseRavenCertificate`.
pub fn enable_client_certificate(options: &mut BTreeMap<String, String>) -> Result<(), Diagnostic> {
    let protocol = options
        .entry("security.protocol".into())
        .or_insert_with(|| "ssl".into());
    if !is_tls_protocol(protocol) {
        return Err(build_certificate_error(
            "'UseRavenCertificate' requires TLS, but 'security.protocol' disables it",
        ));
    }
    match options
        .keys()
        .find(|key| has_any_prefix(key, &CLIENT_CERTIFICATE_PREFIXES))
    {
        Some(key) => Err(build_certificate_error(&format!(
            "'UseRavenCertificate' and the option '{key}' each set a client certificate: remove one of them"
        ))),
        None => Ok(()),
    }
}

pub fn build_certificate_error(message: &str) -> Diagnostic {
    Diagnostic::new_invalid(message).with_setting("UseRavenCertificate")
}

/// Returns the addresses in `list`, separated by commas as librdkafka requires.
pub fn parse_bootstrap_servers(list: &str) -> Result<String, Diagnostic> {
    let servers: Vec<&str> = list
        .split([',', ';', ' ', '\t', '\n', '\r'])
        .filter(|server| !server.is_empty())
        .collect();
    let message = if servers.is_empty() {
        "'BootstrapServers' is empty; expected a list such as 'a:9092, b:9093'".into()
    } else if servers.iter().any(|server| server.contains('@')) {
        "'BootstrapServers' must not contain credentials: use the options 'sasl.username' and 'sasl.password'".into()
    } else if let Some(server) = servers.iter().find(|server| !is_valid_address(server)) {
        format!("'{server}' in 'BootstrapServers' is not HOST:PORT")
    } else {
        return Ok(servers.join(","));
    };
    Err(Diagnostic::new_invalid(message).with_setting("BootstrapServers"))
}

/// The scheme and the port of `server` are optional.
fn is_valid_address(server: &str) -> bool {
    let address = server.split_once("://").map_or(server, |(_, address)| address);
    match address.rsplit_once(':') {
        // In an IPv6 address without a port, the last colon belongs to the host.
        Some((host, port)) if !address.ends_with(']') => is_valid_host(host) && port.parse::<NonZeroU16>().is_ok(),
        _ => is_valid_host(address),
    }
}

fn is_valid_host(host: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-._[]:%".contains(character);
    !host.is_empty() && host.chars().all(is_allowed)
}
