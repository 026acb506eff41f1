//! Protection against cross-site requests and DNS rebinding.

use std::net::IpAddr;

use axum::http::Request;
use axum::http::uri::Authority;

use crate::app::App;
use crate::error::{Error, Result};

/// Rejects a request that another site's page could have made a browser send. Such a request would carry the user's
/// certificate or cookie, or reach a loopback server through a host name that the other site controls.
pub fn check_origin<B>(app: &App, request: &Request<B>) -> Result<()> {
    let host = get_header(request, "host").unwrap_or("localhost");
    if !app.is_secured() && !is_loopback_host(host) {
        return Err(Error::new_forbidden(
            "without TLS, the Host header must be localhost or a loopback address",
        ));
    }
    let has_foreign_origin =
        get_header(request, "origin").is_some_and(|origin| origin.split_once("://") != Some((app.get_scheme(), host)));
    let is_from_other_site = matches!(get_header(request, "sec-fetch-site"), Some("cross-site" | "same-site"));
    // A link may lead to the studio, but not into the API, where a GET can reserve ids.
    let is_allowed_navigation =
        get_header(request, "sec-fetch-mode") == Some("navigate") && !request.uri().path().starts_with("/databases/");
    if has_foreign_origin || (is_from_other_site && !is_allowed_navigation) {
        return Err(Error::new_forbidden("cross-origin requests are not allowed"));
    }
    Ok(())
}

/// A value that is not visible ASCII is returned as an empty string, which matches no allowed host or origin.
fn get_header<'a, B>(request: &'a Request<B>, name: &str) -> Option<&'a str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

fn is_loopback_host(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
