//! The requests that a coordinator connection sends.

use kafka_protocol::messages::{self, ApiKey};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

/// `kafka_protocol`'s own trait requires its broker side to be compiled as well.
pub trait Request: Encodable + HeaderVersion {
    const KEY: ApiKey;
    /// The highest version that is sent. A later one may change the meaning of the fields.
    const MAX_VERSION: i16;
    type Response: Decodable + HeaderVersion;
}

macro_rules! define_request {
    ($key:ident, $request:ident, $response:ident, $max_version:literal) => {
        impl Request for messages::$request {
            const KEY: ApiKey = ApiKey::$key;
            const MAX_VERSION: i16 = $max_version;
            type Response = messages::$response;
        }
    };
}

define_request!(ApiVersions, ApiVersionsRequest, ApiVersionsResponse, 0);
define_request!(SaslHandshake, SaslHandshakeRequest, SaslHandshakeResponse, 1);
define_request!(SaslAuthenticate, SaslAuthenticateRequest, SaslAuthenticateResponse, 1);
define_request!(FindCoordinator, FindCoordinatorRequest, FindCoordinatorResponse, 3);
define_request!(InitProducerId, InitProducerIdRequest, InitProducerIdResponse, 4);
define_request!(
    DescribeTransactions,
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    0
);
