//! Classifies the errors of the AWS SDK.

use std::error::Error;

use aws_sdk_kinesis::error::{ProvideErrorMetadata, SdkError};
use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::format_error_chain;

const THROTTLING_CODES: [&str; 4] = [
    "ProvisionedThroughputExceededException",
    "KMSThrottlingException",
    "LimitExceededException",
    "ThrottlingException",
];

/// The error type of any Kinesis operation.
pub trait OperationError: ProvideErrorMetadata + Error + 'static {}

impl<E: ProvideErrorMetadata + Error + 'static> OperationError for E {}

pub fn is_throttled(error: &SdkError<impl OperationError>) -> bool {
    error.code().is_some_and(|code| THROTTLING_CODES.contains(&code))
}

pub fn convert_sdk_error(error: &SdkError<impl OperationError>) -> Diagnostic {
    let message = match error.code() {
        Some(code) => format!("Kinesis returned {code}: {}", error.message().unwrap_or_default()),
        None if error.raw_response().is_some() => "the server at the endpoint does not use the Kinesis protocol".into(),
        None => format!("Kinesis is unreachable: {}", format_error_chain(error)),
    };
    Diagnostic::new(ErrorCode::ServiceError, message)
}
