//! The middleware that applies to every request.
//!
//! It wraps the router as a whole. As layers of the router, each would be boxed for every route, and each request would
//! clone those boxes once for every layer around them.

use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use tower_http::catch_panic::{CatchPanic, ResponseForPanic};
use tower_http::decompression::RequestDecompression;

use crate::app::App;
use crate::authenticator::PeerFingerprint;
use crate::draining_body::DrainingBody;
use crate::error::Error;
use crate::origin::check_origin;
use crate::routes::RAVENDB_VERSION;

static SERVER_VERSION_NAME: HeaderName = HeaderName::from_static("raven-server-version");
static SERVER_VERSION_VALUE: HeaderValue = HeaderValue::from_static(RAVENDB_VERSION);
static NO_SNIFF_VALUE: HeaderValue = HeaderValue::from_static("nosniff");

/// Builds the service of one connection, whose client has presented the certificate with `peer_fingerprint`.
pub fn build_service(
    app: Arc<App>,
    router: Router,
    peer_fingerprint: Option<PeerFingerprint>,
) -> impl Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send + 'static> {
    let router = RequestDecompression::new(router).pass_through_unaccepted(true);
    let router = TowerToHyperService::new(CatchPanic::custom(router, PanicHandler));
    service_fn(move |request: Request<Incoming>| {
        let mut request = request.map(DrainingBody::new);
        if let Some(fingerprint) = &peer_fingerprint {
            request.extensions_mut().insert(fingerprint.clone());
        }
        let route_result = check_origin(&app, &request).map(|()| router.call(request));
        async move {
            let response = match route_result {
                Ok(response_future) => response_future.await?.map(Body::new),
                Err(error) => error.into_response(),
            };
            Ok(add_common_headers(response))
        }
    })
}

/// A function cannot replace this type, because the compiler then fails to prove that the service's future is `Send`.
#[derive(Clone)]
struct PanicHandler;

impl ResponseForPanic for PanicHandler {
    type ResponseBody = Body;

    fn response_for_panic(&mut self, _payload: Box<dyn Any + Send>) -> Response {
        Error::new_internal("the request handler panicked; the server's log has the details").into_response()
    }
}

fn add_common_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(&SERVER_VERSION_NAME, SERVER_VERSION_VALUE.clone());
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, NO_SNIFF_VALUE.clone());
    response
}
