//! Serves the studio's files. They contain no data, so they need no certificate.

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::{Embed, EmbeddedFile};

use super::unsupported::reject_request;

/// Inline styles are allowed because the editor and the component library set styles from code.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";
const MISSING_STUDIO_MESSAGE: &str =
    "This binary was built without the studio, which needs Node.js and npm. The HTTP API works.\n";

#[derive(Embed)]
#[folder = "$DOCFLUME_STUDIO"]
#[allow_missing = true]
struct StudioFiles;

/// Handles every path that has no route. `/` and the paths under `/studio` are pages of the studio.
pub async fn serve_file(method: Method, uri: Uri) -> Response {
    if method == Method::GET || method == Method::HEAD {
        let path = uri.path().trim_start_matches('/');
        let is_page = matches!(path.split('/').next(), Some("" | "studio"));
        let file_path = if is_page { "index.html" } else { path };
        if let Some(file) = StudioFiles::get(file_path) {
            return build_file_response(file_path, file);
        }
        if is_page {
            return MISSING_STUDIO_MESSAGE.into_response();
        }
    }
    reject_request(method, uri).await.into_response()
}

fn build_file_response(file_path: &str, file: EmbeddedFile) -> Response {
    // An asset's name contains a hash of its content.
    let cache_control = if file_path.starts_with("assets/") {
        "max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, cache_control),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    ];
    (headers, file.data).into_response()
}
