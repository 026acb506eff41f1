//! The entries of `clients.json`: the clients of a secured server, and their roles.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// The database name that stands for all databases, and for the server itself.
pub const ALL_DATABASES: &str = "*";

/// Each role includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Write,
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TrustedClient {
    pub name: String,
    /// The SHA-256 hash of the client's certificate.
    pub fingerprint: String,
    /// Keyed by database name. `*` stands for all databases, and for the server itself.
    pub roles: BTreeMap<String, Role>,
    pub expires_at: DateTime<Utc>,
    /// The token of the client's latest login link, until it is redeemed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<LoginToken>,
}

impl TrustedClient {
    pub(crate) fn has_role(&self, required_role: Role, database_name: &str) -> bool {
        self.roles.iter().any(|(scope, granted_role)| {
            let is_in_scope = scope == ALL_DATABASES || scope.eq_ignore_ascii_case(database_name);
            is_in_scope && *granted_role >= required_role
        })
    }

    pub(crate) fn has_valid_login_token(&self, token_hash: &str) -> bool {
        self.login
            .as_ref()
            .is_some_and(|token| token.hash == token_hash && token.expires_at > Utc::now())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredLoginToken", into = "StoredLoginToken")]
pub struct LoginToken {
    /// The SHA-256 hash of the token.
    pub hash: String,
    pub expires_at: DateTime<Utc>,
}

/// `clients.json` stores a login token as an array of two elements.
type StoredLoginToken = (String, DateTime<Utc>);

impl From<StoredLoginToken> for LoginToken {
    fn from((hash, expires_at): StoredLoginToken) -> Self {
        Self { hash, expires_at }
    }
}

impl From<LoginToken> for StoredLoginToken {
    fn from(token: LoginToken) -> Self {
        (token.hash, token.expires_at)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_client_round_trips_with_its_login_token() {
        let stored = json!({
            "Name": "app",
            "Fingerprint": "ab",
            "Roles": { "Shop": "write" },
            "ExpiresAt": "2030-01-01T00:00:00Z",
            "Login": ["cd", "2029-01-01T00:00:00Z"],
        });
        let client: TrustedClient = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(client.login.as_ref().unwrap().hash, "cd");
        assert_eq!(json!(client), stored);
    }
}
