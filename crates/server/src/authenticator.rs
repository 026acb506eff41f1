//! Identifies the clients of a secured server, by certificate or by session cookie.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, SameSite};
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;

use crate::certificates::{Certificates, ClientListVersion, generate_token};
use crate::error::{Error, Result};
use crate::trusted_client::TrustedClient;

const SESSION_COOKIE_NAME: &str = "__Host-docflume";
const SESSION_LIFETIME: TimeDelta = TimeDelta::hours(12);

/// A request extension: the fingerprint of the certificate that the client presented in the TLS handshake.
#[derive(Clone, Debug)]
pub struct PeerFingerprint(pub Arc<str>);

/// What a request presents to identify its client.
pub struct Credentials {
    peer_fingerprint: Option<PeerFingerprint>,
    session_token: Option<String>,
}

impl Credentials {
    pub fn from_request(parts: &Parts) -> Self {
        Self {
            peer_fingerprint: parts.extensions.get().cloned(),
            session_token: find_session_token(&parts.headers),
        }
    }
}

/// `CookieJar` would percent-decode names, and so accept a cookie that has evaded the browser's rules for `__Host-`.
fn find_session_token(headers: &HeaderMap) -> Option<String> {
    let session_cookie = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(Cookie::split_parse)
        .filter_map(Result::ok)
        .find(|cookie| cookie.name() == SESSION_COOKIE_NAME)?;
    Some(session_cookie.value().into())
}

pub fn build_session_cookie(session_token: String) -> Cookie<'static> {
    Cookie::build((SESSION_COOKIE_NAME, session_token))
        .path("/")
        .secure(true)
        .http_only(true)
        .same_site(SameSite::Strict)
        .build()
}

pub struct Authenticator {
    certificates: Certificates,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The version of the file from which `clients_by_fingerprint` was loaded.
    client_list_version: Option<ClientListVersion>,
    clients_by_fingerprint: HashMap<String, Arc<TrustedClient>>,
    sessions_by_token: HashMap<String, Session>,
}

struct Session {
    client_fingerprint: String,
    expires_at: DateTime<Utc>,
}

impl Session {
    fn is_active(&self) -> bool {
        self.expires_at > Utc::now()
    }
}

impl Authenticator {
    pub fn new(certificates: Certificates) -> Self {
        Self {
            certificates,
            state: Mutex::default(),
        }
    }

    /// Redeems the token of a login link, and returns the token of a new session.
    pub fn start_session(&self, login_token: &str) -> Result<String> {
        let client = self.certificates.redeem_login_token(login_token).map_err(|_| {
            Error::new_forbidden("this link has been used or has expired: run 'docflume cert login' again")
        })?;
        let session_token = generate_token();
        let session = Session {
            client_fingerprint: client.fingerprint,
            expires_at: Utc::now() + SESSION_LIFETIME,
        };
        let mut state = self.state.lock();
        state.sessions_by_token.retain(|_, session| session.is_active());
        state.sessions_by_token.insert(session_token.clone(), session);
        Ok(session_token)
    }

    /// Does nothing if `credentials` has no session token.
    pub fn end_session(&self, credentials: &Credentials) {
        if let Some(session_token) = &credentials.session_token {
            self.state.lock().sessions_by_token.remove(session_token);
        }
    }

    /// Reloads the client list if its file has changed, so that a revocation applies immediately.
    pub fn authenticate(&self, credentials: &Credentials) -> Result<Arc<TrustedClient>> {
        let current_version = self.certificates.get_client_list_version();
        let mut state = self.state.lock();
        if state.client_list_version != current_version {
            state.clients_by_fingerprint = self.load_clients()?;
            state.client_list_version = current_version;
        }
        let fingerprint = state.resolve_fingerprint(credentials)?;
        let Some(client) = state.clients_by_fingerprint.get(fingerprint) else {
            return Err(Error::new_forbidden(
                "this client certificate is unknown or has been revoked",
            ));
        };
        if client.expires_at <= Utc::now() {
            let message = format!("the certificate of '{}' has expired", client.name);
            return Err(Error::new_forbidden(message));
        }
        Ok(client.clone())
    }

    fn load_clients(&self) -> Result<HashMap<String, Arc<TrustedClient>>> {
        let clients = self.certificates.list_clients().map_err(std::io::Error::other)?;
        let entries = clients
            .into_iter()
            .map(|client| (client.fingerprint.clone(), Arc::new(client)));
        Ok(entries.collect())
    }
}

impl State {
    /// An active session takes precedence over a client certificate.
    fn resolve_fingerprint<'a>(&'a self, credentials: &'a Credentials) -> Result<&'a str> {
        if let Some(session_token) = &credentials.session_token
            && let Some(session) = self.sessions_by_token.get(session_token)
            && session.is_active()
        {
            return Ok(&session.client_fingerprint);
        }
        if let Some(PeerFingerprint(fingerprint)) = &credentials.peer_fingerprint {
            return Ok(fingerprint);
        }
        let message = match credentials.session_token {
            Some(_) => "the session has ended: run 'docflume cert login' to sign in again",
            None => "this server needs a client certificate; in a browser, use 'docflume cert login'",
        };
        Err(Error::new_forbidden(message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn session_token_is_read_only_from_the_exact_cookie_name() {
        let find_token = |cookies: &str| {
            let headers = HeaderMap::from_iter([(header::COOKIE, cookies.parse().unwrap())]);
            find_session_token(&headers)
        };
        assert_eq!(find_token("a=1; __Host-docflume=token; b=2").as_deref(), Some("token"));
        assert_eq!(find_token("%5F_Host-docflume=token"), None);
        assert_eq!(find_token("__Host-docflume-other=token"), None);
    }
}
