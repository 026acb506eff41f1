//! Validation that the connection strings of all cloud providers share.

use docflume_api::{Diagnostic, ServiceSettings};

/// The only option whose value is not placed in a URL or an HTTP header.
const KEY_FILE_OPTION: &str = "service_account_key";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CredentialSource {
    /// The options of the connection string.
    Options,
    /// The environment, or the machine's role.
    CloudIdentity,
}

/// Checks the options of `settings`, and selects the source of the credentials. Each of `credential_key_sets` lists
/// option keys that together are a complete credential.
pub fn select_credential_source(
    settings: &ServiceSettings,
    credential_key_sets: &[&[&str]],
    allows_cloud_identity: bool,
) -> Result<CredentialSource, Diagnostic> {
    check_option_values(settings)?;
    let is_set = |key: &str| settings.get_option(key).is_some_and(|value| !value.is_empty());
    if credential_key_sets
        .iter()
        .any(|keys| keys.iter().all(|key| is_set(key)))
    {
        return Ok(CredentialSource::Options);
    }
    let alternatives: Vec<String> = credential_key_sets.iter().map(|keys| keys.join("' and '")).collect();
    let required_keys = alternatives.join("', or '");
    let has_partial_credential = credential_key_sets
        .iter()
        .any(|keys| keys.iter().any(|key| is_set(key)));
    let message = if has_partial_credential {
        format!("the options need '{required_keys}'")
    } else if !allows_cloud_identity {
        format!("the options need '{required_keys}'. A server started with --cloud-identity can use its own instead")
    } else if is_set("endpoint") {
        format!("with the option 'endpoint', set '{required_keys}': the server's own identity is not sent there")
    } else {
        return Ok(CredentialSource::CloudIdentity);
    };
    Err(Diagnostic::new_invalid(message))
}

fn check_option_values(settings: &ServiceSettings) -> Result<(), Diagnostic> {
    for (key, value) in &settings.options {
        let is_printable_ascii = value.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_printable_ascii && !key.eq_ignore_ascii_case(KEY_FILE_OPTION) {
            let message = format!("the option '{key}' contains a space, a line break or a non-ASCII character");
            return Err(Diagnostic::new_invalid(message));
        }
    }
    if let Some(url) = settings.get_option("endpoint") {
        let has_http_scheme = url.starts_with("https://") || url.starts_with("http://");
        if !has_http_scheme || url.contains(['@', '?', '#']) {
            let message = "the option 'endpoint' must start with https:// or http://, and contain no credentials";
            return Err(Diagnostic::new_invalid(message));
        }
    }
    Ok(())
}

/// Whether `name`, a region or an account, is safe to use as one label of a host name.
pub fn is_host_label(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
