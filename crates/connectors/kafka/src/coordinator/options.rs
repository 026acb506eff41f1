//! The options of a connection string as librdkafka interprets them.

use rdkafka::ClientConfig;
use rdkafka::config::NativeClientConfig;

use crate::error::{ClientError, convert_creation_error};

/// Aliases are resolved, defaults are applied, and Booleans and enumerations have their canonical spelling.
pub struct ResolvedOptions(NativeClientConfig);

impl ResolvedOptions {
    pub fn new(config: &ClientConfig) -> Result<Self, ClientError> {
        match config.create_native_config() {
            Ok(native_config) => Ok(Self(native_config)),
            Err(error) => Err(ClientError::Creation(convert_creation_error(error))),
        }
    }

    /// Returns `None` if the option is not set and has no default.
    pub fn get_value(&self, key: &str) -> Option<String> {
        self.0.get(key).ok()
    }

    pub fn has_value(&self, key: &str, expected_value: &str) -> bool {
        self.get_value(key).is_some_and(|value| value == expected_value)
    }
}
