//! Authorization: checks the roles of the client that has sent a request.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use docflume::Database;
use docflume_api::ErrorCode;

use crate::app::App;
use crate::authenticator::Credentials;
use crate::error::{Error, Result};
use crate::trusted_client::{ALL_DATABASES, Role, TrustedClient};

/// The sender of a request. As an extractor, it accepts any trusted client. Each check uses the client's current roles.
pub struct Caller {
    app: Arc<App>,
    credentials: Credentials,
}

impl Caller {
    /// Does not authenticate the request.
    pub fn new(parts: &Parts, app: &Arc<App>) -> Self {
        Self {
            app: app.clone(),
            credentials: Credentials::from_request(parts),
        }
    }

    pub fn has_role(&self, role: Role, database_name: &str) -> bool {
        self.require_role(role, database_name).is_ok()
    }

    pub fn require_role(&self, role: Role, database_name: &str) -> Result<()> {
        if let Some(client) = self.authenticate()?
            && !client.has_role(role, database_name)
        {
            return Err(Error::new_forbidden(format!(
                "the client '{}' lacks the role '{role}' on '{database_name}'",
                client.name
            )));
        }
        Ok(())
    }

    pub fn require_server_admin(&self) -> Result<()> {
        self.require_role(Role::Admin, ALL_DATABASES)
    }

    /// Ends the caller's browser session, if it has one.
    pub fn end_session(&self) {
        if let Some(authenticator) = &self.app.authenticator {
            authenticator.end_session(&self.credentials);
        }
    }

    /// Returns `None` on a server without TLS.
    fn authenticate(&self) -> Result<Option<Arc<TrustedClient>>> {
        let Some(authenticator) = &self.app.authenticator else {
            return Ok(None);
        };
        Ok(Some(authenticator.authenticate(&self.credentials)?))
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let caller = Self::new(parts, app);
        caller.authenticate()?;
        Ok(caller)
    }
}

/// The access to a database with which a request started.
pub struct DatabaseGrant {
    caller: Caller,
    role: Role,
    database_name: String,
    pub database: Arc<Database>,
}

impl DatabaseGrant {
    /// Checks the role before the name, so that a caller without access cannot tell whether the database exists.
    pub fn acquire(caller: Caller, role: Role, database_name: String) -> Result<Self> {
        caller.require_role(role, &database_name)?;
        let database = caller.app.databases.get_database(&database_name)?;
        Ok(Self {
            caller,
            role,
            database_name,
            database,
        })
    }

    /// Fails if the caller has lost the role, or if the database has been deleted, even if its name is in use again.
    pub fn check_validity(&self) -> Result<()> {
        self.caller.require_role(self.role, &self.database_name)?;
        let current_database = self.caller.app.databases.get_database(&self.database_name);
        if current_database.is_ok_and(|database| Arc::ptr_eq(&database, &self.database)) {
            return Ok(());
        }
        let message = format!("the database '{}' has been deleted", self.database_name);
        Err(Error::new(ErrorCode::DatabaseNotFound, message))
    }
}
