//! The status, code, exception type and message of error replies.

use std::io::Write;

use docflume_client::{Error, ErrorCode, ErrorReply, Operation, Precondition};
use docflume_tests::Server;
use serde_json::{Value, json};

use super::fixture::{build_document, build_put_command, start_server};
use super::raw_http::read_response_head;

const DOCUMENT: &str = "/databases/Shop/docs?id=a";
const BATCH: &str = "/databases/Shop/bulk_docs";
const TASKS: &str = "/databases/Shop/admin/etl";
const CONNECTIONS: &str = "/databases/Shop/admin/connection-strings";
const PASSWORD: &str = "hunter2";

/// The status, the code and the RavenDB exception of one class of error.
#[derive(Clone, Copy)]
struct ErrorClass {
    status: u16,
    code: ErrorCode,
    exception_type: &'static str,
}

const INVALID_REQUEST: ErrorClass = ErrorClass {
    status: 400,
    code: ErrorCode::InvalidRequest,
    exception_type: "Raven.Client.Exceptions.BadRequestException",
};
const INVALID_SCRIPT: ErrorClass = ErrorClass {
    code: ErrorCode::InvalidScript,
    ..INVALID_REQUEST
};
const DIRECTORY_ERROR: ErrorClass = ErrorClass {
    code: ErrorCode::DirectoryError,
    ..INVALID_REQUEST
};
const TOO_LARGE: ErrorClass = ErrorClass {
    status: 413,
    code: ErrorCode::TooLarge,
    ..INVALID_REQUEST
};
const UNSUPPORTED: ErrorClass = ErrorClass {
    status: 400,
    code: ErrorCode::Unsupported,
    exception_type: "System.NotSupportedException",
};
const COLLECTION_MISMATCH: ErrorClass = ErrorClass {
    status: 400,
    code: ErrorCode::CollectionMismatch,
    exception_type: "Raven.Client.Exceptions.Documents.DocumentCollectionMismatchException",
};
const NOT_FOUND: ErrorClass = ErrorClass {
    status: 404,
    code: ErrorCode::NotFound,
    exception_type: "Raven.Client.Exceptions.RavenException",
};
const DOCUMENT_NOT_FOUND: ErrorClass = ErrorClass {
    code: ErrorCode::DocumentNotFound,
    ..INVALID_REQUEST
};
const CONFLICT: ErrorClass = ErrorClass {
    status: 409,
    code: ErrorCode::Conflict,
    exception_type: "Raven.Client.Exceptions.ConcurrencyException",
};
const DATABASE_NOT_FOUND: ErrorClass = ErrorClass {
    status: 503,
    code: ErrorCode::DatabaseNotFound,
    exception_type: "Raven.Client.Exceptions.Database.DatabaseDoesNotExistException",
};

struct ErrorResponse {
    status: u16,
    reply: ErrorReply,
}

impl ErrorResponse {
    /// Asserts the error's class, and that its message contains `fragment`.
    #[track_caller]
    fn assert_error(self, expected: ErrorClass, fragment: &str) -> ErrorReply {
        let reply = self.reply;
        assert_eq!(self.status, expected.status, "{reply:?}");
        assert_eq!(reply.code, expected.code, "{reply:?}");
        assert_eq!(reply.exception_type, expected.exception_type, "{reply:?}");
        assert!(reply.message.contains(fragment), "expected {fragment:?} in {reply:?}");
        reply
    }
}

/// Also asserts that the reply does not contain `PASSWORD`.
#[track_caller]
fn send_invalid(server: &Server, method: &str, path: &str, body: impl ToString) -> ErrorResponse {
    let (status, reply_json) = server.send_request(method, path, body);
    assert!(!reply_json.contains(PASSWORD), "{reply_json}");
    ErrorResponse {
        status,
        reply: serde_json::from_str(&reply_json).unwrap(),
    }
}

fn build_task(connection_name: &str, script: &str) -> Value {
    json!({ "ConnectionStringName": connection_name, "Transforms": [{ "Collections": ["A"], "Script": script }] })
}

#[test]
fn invalid_writes_are_rejected_with_a_code_and_store_nothing() {
    let (server, database, _data_directory) = start_server();
    let put_document = |json: &str| send_invalid(&server, "PUT", DOCUMENT, json);
    put_document("{\"A\":").assert_error(INVALID_REQUEST, "not a valid JSON object");
    let deep_document = format!("{{\"A\":{}{}}}", "[".repeat(200), "]".repeat(200));
    put_document(&deep_document).assert_error(INVALID_REQUEST, "128 levels");
    let unclosed_document = format!("{{\"A\":{}", "[".repeat(1_000_000));
    put_document(&unclosed_document).assert_error(INVALID_REQUEST, "JSON");
    put_document(&build_document(17 << 20)).assert_error(TOO_LARGE, "16 MiB");

    let long_id_path = format!("{DOCUMENT}{}", "a".repeat(600));
    send_invalid(&server, "PUT", &long_id_path, "{}").assert_error(INVALID_REQUEST, "limit is 512");
    send_invalid(&server, "POST", BATCH, r#"{"Commands":[{"Type":"PATCH"}]}"#).assert_error(UNSUPPORTED, "PATCH");
    assert_eq!(database.get_collection_stats().unwrap().count_of_documents, 0);
}

#[test]
fn conflicting_writes_report_the_state_of_the_document() {
    let (server, database, _data_directory) = start_server();
    let put_result = database.put("a", r#"{"@metadata":{"@collection":"A"}}"#).unwrap();
    let batch = json!({ "Commands": [{ "Type": "DELETE", "Id": "a", "ChangeVector": "A:0-x" }] });
    let reply = send_invalid(&server, "POST", BATCH, batch).assert_error(CONFLICT, "'a'");
    assert_eq!(reply.id.as_deref(), Some("a"));
    assert_eq!(reply.expected_change_vector.as_deref(), Some("A:0-x"));
    assert_eq!(
        reply.actual_change_vector.as_deref(),
        Some(put_result.change_vector.as_str())
    );

    let insert = Operation::put("a", "{}")
        .unwrap()
        .with_precondition(Precondition::Absent);
    let Err(Error::Rejected { reply, .. }) = database.write(&[insert]) else {
        panic!("the server did not reject a put that requires an absent document");
    };
    assert_eq!(reply.expected_change_vector.as_deref(), Some(""));

    let moved_document = r#"{"@metadata":{"@collection":"B"}}"#;
    send_invalid(&server, "PUT", DOCUMENT, moved_document).assert_error(COLLECTION_MISMATCH, "'B'");
    let commands = format!("[{}]", build_put_command("a", moved_document));
    let response = send_invalid(&server, "POST", "/databases/Shop/bulk_insert", commands);
    assert_eq!(response.assert_error(COLLECTION_MISMATCH, "'B'").stored_count, Some(0));
}

#[test]
fn invalid_tasks_are_rejected_with_the_location_of_the_error() {
    let (server, database, _data_directory) = start_server();
    let save_task = |task: Value| send_invalid(&server, "PUT", TASKS, task);
    send_invalid(&server, "PUT", TASKS, "{").assert_error(INVALID_REQUEST, "JSON is not valid");
    save_task(json!({ "EtlType": "Sql" })).assert_error(INVALID_REQUEST, "EtlType");
    save_task(build_task("missing", "loadToA({})"))
        .assert_error(INVALID_REQUEST, "no connection string named 'missing'");

    let reply = save_task(build_task("main", "loadToA({;")).assert_error(INVALID_SCRIPT, "line 1, column 10");
    assert_eq!(reply.line, Some(1));
    assert_eq!(reply.column, Some(10));

    let mut files_task =
        json!({ "TaskType": "TextFiles", "ConnectionStringName": "main", "Topic": "A", "Folder": "/in" });
    let reply = save_task(files_task.clone()).assert_error(DIRECTORY_ERROR, "--file-root");
    assert_eq!(reply.setting.as_deref(), Some("Folder"));
    files_task["SkipLines"] = json!("1");
    let reply = save_task(files_task).assert_error(INVALID_REQUEST, "expected a whole number");
    assert_eq!(reply.setting.as_deref(), Some("SkipLines"));
    assert_eq!(reply.line, None);
    assert!(database.list_tasks().unwrap().is_empty());
}

#[test]
fn invalid_connection_options_are_rejected_without_revealing_their_values() {
    let (server, _database, _data_directory) = start_server();
    let save_options = |options: Value| {
        let settings = json!({ "BootstrapServers": "127.0.0.1:1", "ConnectionOptions": options });
        let connection = json!({ "Name": "k", "KafkaConnectionSettings": settings });
        send_invalid(&server, "PUT", CONNECTIONS, connection)
    };
    save_options(json!({ "sasl.pasword": PASSWORD })).assert_error(INVALID_REQUEST, "sasl.pasword");
    save_options(json!(format!("sasl.password={PASSWORD}"))).assert_error(INVALID_REQUEST, "wrong type");
    assert!(!server.read_log().contains(PASSWORD));
}

#[test]
fn missing_resources_and_features_have_distinct_codes() {
    let (server, database, _data_directory) = start_server();
    send_invalid(&server, "DELETE", "/databases/Shop/admin/tasks?id=9", "").assert_error(NOT_FOUND, "no task");
    assert_eq!(database.get_task(9).unwrap_err().get_code(), ErrorCode::NotFound);
    let dry_run = json!({ "DocumentId": "missing", "Configuration": build_task("main", "loadToA({})") });
    send_invalid(&server, "POST", "/databases/Shop/admin/etl/queue/test", dry_run)
        .assert_error(DOCUMENT_NOT_FOUND, "'missing'");
    send_invalid(&server, "POST", "/databases/Shop/queries", "{}").assert_error(UNSUPPORTED, "RQL");

    send_invalid(&server, "GET", "/databases/Missing/stats", "").assert_error(DATABASE_NOT_FOUND, "'Missing'");
    let record_not_found = ErrorClass {
        status: 404,
        ..DATABASE_NOT_FOUND
    };
    send_invalid(&server, "GET", "/admin/databases?name=Missing", "").assert_error(record_not_found, "'Missing'");
}

#[test]
fn invalid_database_creations_are_rejected_with_a_code() {
    let (server, _database, _data_directory) = start_server();
    let create_database = |query: &str| send_invalid(&server, "PUT", &format!("/admin/databases?{query}"), "");
    create_database("name=..%2Fout").assert_error(INVALID_REQUEST, "name");
    create_database("name=..").assert_error(INVALID_REQUEST, "name");
    create_database("name=B&replicationFactor=3").assert_error(UNSUPPORTED, "one node");
    create_database("name=SHOP").assert_error(CONFLICT, "already exists");
    create_database("name=B&backup=../databases/Shop/data.docflume").assert_error(NOT_FOUND, "no backup");
}

#[test]
fn content_length_above_the_limit_is_rejected_before_the_body_is_sent() {
    let (server, _database, _data_directory) = start_server();
    let mut socket = server.connect();
    write!(
        socket,
        "POST {BATCH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000000\r\n\r\n"
    )
    .unwrap();
    let head = read_response_head(&mut socket);
    assert!(head.starts_with("HTTP/1.1 413"), "{head}");
}

#[test]
fn openapi_document_lists_the_error_codes() {
    let (server, _database, _data_directory) = start_server();
    let description = server.request_json("GET", "/openapi.json", "");
    let schemas = &description["components"]["schemas"];
    let codes = schemas["ErrorCode"]["enum"].as_array().unwrap();
    assert!(codes.contains(&json!("InvalidScript")), "{codes:?}");
    let code_property = schemas["ErrorReply"]["properties"]["Code"].to_string();
    assert!(
        code_property.contains("#/components/schemas/ErrorCode"),
        "{code_property}"
    );
}
