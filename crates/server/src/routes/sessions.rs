//! Signs a browser in and out.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::app::{App, Routes};
use crate::authenticator::build_session_cookie;
use crate::error::Result;
use crate::extract::Query;
use crate::threads::run_blocking;

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(sign_in)).routes(routes!(sign_out))
}

/// The target of the link that `docflume cert login` prints. It sets the session cookie, and redirects to the studio.
#[utoipa::path(
    get,
    path = "/login",
    params(("token" = String, Query)),
    responses((status = SEE_OTHER), (status = FORBIDDEN)),
)]
async fn sign_in(State(app): State<Arc<App>>, query: Query) -> Result<(CookieJar, Redirect)> {
    let cookies = run_blocking(move || {
        let Some(authenticator) = &app.authenticator else {
            return Ok(CookieJar::new());
        };
        let session_token = authenticator.start_session(query.get_required("token")?)?;
        Ok(CookieJar::new().add(build_session_cookie(session_token)))
    })
    .await?;
    Ok((cookies, Redirect::to("/")))
}

/// Ends the browser's session, including its requests in progress, and removes the cookie.
#[utoipa::path(post, path = "/logout", responses((status = NO_CONTENT)))]
async fn sign_out(caller: Caller) -> (CookieJar, StatusCode) {
    caller.end_session();
    let mut expired_cookie = build_session_cookie(String::new());
    expired_cookie.make_removal();
    (CookieJar::new().add(expired_cookie), StatusCode::NO_CONTENT)
}
