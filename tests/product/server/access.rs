//! Roles, browser sessions and origin checks.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use docflume_client::{Error, ErrorCode};
use docflume_tests::get_http_client;
use serde_json::Value;

use super::fixture::start_server;
use super::secured_server::{SecuredServer, split_cookie_header};
use crate::cli::build_docflume_command;

const PUBLIC_PATHS: [&str; 3] = ["/health", "/ready", "/build/version"];
const GROUP_AND_OTHER_PERMISSIONS: u32 = 0o077;

fn is_forbidden<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Rejected { status: 403, reply }) if reply.code == ErrorCode::Forbidden)
}

fn assert_accessible_only_by_owner(directory: &Path) {
    for entry in std::fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & GROUP_AND_OTHER_PERMISSIONS, 0, "{}", path.display());
        if path.is_dir() {
            assert_accessible_only_by_owner(&path);
        }
    }
}

#[test]
fn role_applies_to_one_database_until_it_is_revoked() {
    let secured = SecuredServer::start();
    let admin = secured.create_client("admin");
    admin.create_database("Shop").unwrap();
    admin.create_database("Other").unwrap();
    for (role, can_write, can_administer) in [("read", false, false), ("write", true, false), ("admin", true, true)] {
        let client_name = format!("shop-{role}");
        let role_assignment = format!("shop={role}");
        secured.issue_certificate(&client_name, &role_assignment);
        let client = secured.create_client(&client_name);
        let database = client.get_database("Shop");
        assert!(!is_forbidden(database.get("a")), "{role}");
        assert_eq!(is_forbidden(database.put("a", "{}")), !can_write, "{role}");
        assert_eq!(
            is_forbidden(database.list_connection_strings()),
            !can_administer,
            "{role}"
        );
        assert!(is_forbidden(client.get_database("Other").get("a")));
        assert!(is_forbidden(client.create_database("New")));
        assert_eq!(client.list_database_names().unwrap(), ["Shop"]);

        assert!(secured.run_cert_command(&["list"]).contains(&role_assignment));
        secured.revoke_certificate(&client_name);
        assert!(is_forbidden(database.get("a")));
    }
    assert_accessible_only_by_owner(secured.data_directory.path());
}

#[test]
fn every_documented_route_except_the_public_ones_requires_a_certificate() {
    let secured = SecuredServer::start();
    secured.create_client("admin").create_database("Shop").unwrap();
    let http_client = secured.create_anonymous_client();
    let base_url = &secured.server.url;
    let response = http_client.get(format!("{base_url}/openapi.json")).send().unwrap();
    let description: Value = response.json().unwrap();
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.len() > 30);
    for (path, operations) in paths {
        let url = format!("{base_url}{}?token=x", path.replace("{database}", "Shop"));
        let expected_status = if PUBLIC_PATHS.contains(&path.as_str()) {
            200
        } else {
            403
        };
        for method in operations.as_object().unwrap().keys() {
            let request = http_client.request(method.to_uppercase().parse().unwrap(), &url);
            assert_eq!(request.send().unwrap().status(), expected_status, "{method} {path}");
        }
    }
}

#[test]
fn login_link_starts_a_session_only_once() {
    let secured = SecuredServer::start();
    let http_client = secured.create_anonymous_client();
    let login_link = secured.create_login_link("admin");
    let cookie = split_cookie_header(&http_client.get(&login_link).send().unwrap()).remove(0);
    let get_status_for_origin = |origin: &str| {
        let request = http_client.get(format!("{}/databases", secured.server.url));
        let request = request.header("cookie", &cookie).header("origin", origin);
        request.send().unwrap().status()
    };
    assert_eq!(get_status_for_origin(&secured.server.url), 200);
    assert_eq!(get_status_for_origin("https://example.com"), 403);
    assert_eq!(http_client.get(&login_link).send().unwrap().status(), 403);

    secured.revoke_certificate("admin");
    assert_eq!(get_status_for_origin(&secured.server.url), 403);
}

#[test]
fn session_cookie_has_security_attributes_and_expires_on_logout() {
    let secured = SecuredServer::start();
    let http_client = secured.create_anonymous_client();
    let login_response = http_client.get(secured.create_login_link("admin")).send().unwrap();
    let mut attributes = split_cookie_header(&login_response);
    let cookie = attributes.remove(0);
    attributes.sort();
    assert!(cookie.starts_with("__Host-docflume="), "{cookie}");
    assert_eq!(attributes, ["HttpOnly", "Path=/", "SameSite=Strict", "Secure"]);

    let logout_request = http_client.post(format!("{}/logout", secured.server.url));
    let removal_parts = split_cookie_header(&logout_request.header("cookie", cookie).send().unwrap());
    attributes.extend(["__Host-docflume=".into(), "Max-Age=0".into()]);
    for expected_part in &attributes {
        assert!(
            removal_parts.contains(expected_part),
            "{expected_part} in {removal_parts:?}"
        );
    }
}

#[test]
fn server_without_tls_accepts_only_loopback_hosts_and_its_own_origin() {
    let (server, _database, data_directory) = start_server();
    for (header_name, header_value, expected_status) in [
        ("origin", server.url.as_str(), 200),
        ("host", "localhost:1", 200),
        ("origin", "http://example.com", 403),
        ("origin", "null", 403),
        ("host", "example.com", 403),
        ("sec-fetch-site", "cross-site", 403),
    ] {
        let request = get_http_client().get(format!("{}/databases/Shop/stats", server.url));
        let response = request.header(header_name, header_value).send().unwrap();
        assert_eq!(response.status(), expected_status, "{header_name}: {header_value}");
    }
    // This address is reserved for documentation, and the server rejects it before it creates a socket.
    let output = build_docflume_command(&["serve", "--listen", "192.0.2.1:0", "--data"])
        .arg(data_directory.path().join("other"))
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("loopback only"));
}
