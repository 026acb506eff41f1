//! Extracts the database that the path names, if the caller has the required role on it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use docflume::Database;

use crate::access::{Caller, DatabaseGrant};
use crate::app::App;
use crate::context::RequestContext;
use crate::error::{Error, Result};
use crate::trusted_client::Role;

macro_rules! define_database_extractor {
    ($name:ident, $role:expr) => {
        pub struct $name(pub Arc<Database>);

        impl FromRequestParts<Arc<App>> for $name {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
                authorize_database(parts, app, $role).await.map(Self)
            }
        }
    };
}

define_database_extractor!(ReadAccess, Role::Read);
define_database_extractor!(WriteAccess, Role::Write);
define_database_extractor!(AdminAccess, Role::Admin);

/// Stores the grant in the request's context, which rechecks it while the body and the reply are transferred.
async fn authorize_database(parts: &mut Parts, app: &Arc<App>, role: Role) -> Result<Arc<Database>> {
    let Path(database_name) = Path::<String>::from_request_parts(parts, app)
        .await
        .map_err(Error::new_invalid)?;
    let grant = DatabaseGrant::acquire(Caller::new(parts, app), role, database_name)?;
    let context = RequestContext::from_extensions(&parts.extensions)?;
    Ok(context.grant.get_or_init(|| grant).database.clone())
}
