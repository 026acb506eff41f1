//! Validation and secret redaction of the connection strings of services other than Kafka.

use docflume::ConnectionType::{Kinesis, ObjectStorage, SchemaRegistry};
use docflume::{ConnectionString, ConnectionType, ErrorCode, SinkScript, SinkTask};
use serde_json::json;

use crate::test_database::TestDatabase;

const SECRET: &str = "secret-value";

fn build_connection_string(connection_type: ConnectionType, address: &str) -> ConnectionString {
    ConnectionString::for_service("other", connection_type, address)
}

fn build_s3_connection_string() -> ConnectionString {
    build_connection_string(ObjectStorage, "s3://b")
        .with_option("access_key_id", "a")
        .with_option("secret_access_key", SECRET)
}

#[track_caller]
fn assert_rejected(database: &TestDatabase, connection_string: ConnectionString, expected_fragment: &str) {
    let diagnostic = database
        .put_connection_string(connection_string)
        .unwrap_err()
        .to_diagnostic();
    assert!(
        diagnostic.message.contains(expected_fragment),
        "expected '{expected_fragment}' in: {diagnostic}"
    );
    assert_eq!(diagnostic.code, ErrorCode::InvalidRequest, "{diagnostic}");
}

#[test]
fn secrets_are_redacted_and_not_reused_for_a_new_endpoint() {
    let database = TestDatabase::new();
    database
        .put_connection_string(build_s3_connection_string().with_option("session_token", SECRET))
        .unwrap();
    // Without a revision, the second save cannot fail as a conflict.
    let redacted = ConnectionString {
        revision: None,
        ..database.get_connection_string("other").unwrap()
    };
    assert!(!json!(redacted).to_string().contains(SECRET));

    database.put_connection_string(redacted.clone()).unwrap();
    assert_rejected(
        &database,
        redacted.with_option("endpoint", "http://127.0.0.1:1"),
        "enter 'secret_access_key' again",
    );
}

#[test]
fn invalid_service_settings_are_rejected() {
    let database = TestDatabase::new();
    let cases = [
        (build_connection_string(ObjectStorage, "s3://b"), "--cloud-identity"),
        (build_connection_string(Kinesis, "eu-west-1"), "--cloud-identity"),
        (
            build_s3_connection_string().with_option("endpoint", "localhost:9000"),
            "must start with",
        ),
        (
            build_s3_connection_string().with_option("access_key_id", "a\n"),
            "a line break",
        ),
        (
            build_s3_connection_string().with_option("region", "a.example/"),
            "only letters",
        ),
        (build_connection_string(Kinesis, "a.example/"), "invalid region"),
        (
            build_connection_string(ObjectStorage, "file:///etc"),
            "invalid bucket address",
        ),
        (
            build_connection_string(ObjectStorage, "gs://b").with_option("service_account", "/etc/key"),
            "is not one of",
        ),
        (
            build_connection_string(SchemaRegistry, "http://user:password@127.0.0.1"),
            "belong in the options",
        ),
    ];
    for (connection_string, expected_fragment) in cases {
        assert_rejected(&database, connection_string, expected_fragment);
    }
}

#[test]
fn task_with_connection_string_of_wrong_type_is_rejected() {
    let database = TestDatabase::new();
    database.put_connection_string(build_s3_connection_string()).unwrap();
    let task = SinkTask::new("other").script(SinkScript::on(["t"], "put('a', this)"));
    database.assert_task_rejected(task, "ObjectStorage, not Kafka");
}
