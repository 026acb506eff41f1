//! How a Cassandra task routes records to tables, and how it handles invalid statements, records and connections.

mod cluster;
mod conversions;
mod lists;
mod proxy;
mod support;
mod timestamps;

use std::sync::Arc;

use docflume::{CassandraTask, ConnectionFailure, Consistency, ErrorCode, ErrorPolicy, Health, ParkedSelection};
use docflume_tests::{Broker, Keyspace, OutgoingMessage, Service, generate_topic_name};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use scylla::client::session_builder::SessionBuilder;
use serde_json::{Value, json};

use super::generate_certificate;
use crate::test_database::TestDatabase;
use support::{SELECT_ALL_KCQL, build_cassandra_task, create_database_and_keyspace};

#[test]
fn statements_route_several_topics_to_several_tables() {
    let (database, keyspace) = create_database_and_keyspace(&[
        "orders (id int PRIMARY KEY, quantity int, b text)",
        r#""Odd" (id int PRIMARY KEY, "a""; DROP" text, b text, qty int)"#,
    ]);
    let second_topic = generate_topic_name("other-topic.");
    database.send_values([r#"{"ID": 1, "qty": 2, "a": {"b": "x'); --"}, "card": 4, "@metadata": {}}"#]);
    Broker::get_shared().send_messages(
        &second_topic,
        [OutgoingMessage::from_value(r#"{"id": 2, "quantity": 3}"#)],
    );
    let kcql = format!(
        "INSERT INTO orders SELECT id, qty AS quantity, a.b FROM TOPIC;
         insert into odd select *, a.*, a.b as `a\"; DROP` from TOPIC ignore card TTL=500;
         INSERT INTO orders SELECT * FROM {second_topic};"
    );
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, &kcql));
    assert_eq!(database.wait_for_records(task_id, 2).parked, 0);
    let expected_orders = [
        json!({ "id": 1, "quantity": 2, "b": "x'); --" }),
        json!({ "id": 2, "quantity": 3, "b": null }),
    ];
    assert_eq!(keyspace.read_rows("orders"), expected_orders);

    let rows =
        keyspace.execute_statement(r#"SELECT JSON "a""; DROP" AS quoted, qty, TTL(qty) AS seconds FROM KS."Odd""#);
    let row: Value = serde_json::from_str(&rows[0]).unwrap();
    assert_eq!(row["quoted"], "x'); --");
    assert_eq!(row["qty"], 2);
    assert!((400..=500).contains(&row["seconds"].as_u64().unwrap()), "{row}");
}

#[test]
fn tombstone_key_identifies_its_row_as_text_or_as_json() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id text PRIMARY KEY)"]);
    database.send_values(["a", "b", "c", "1.10", "null", "kept"].map(|id| json!({ "id": id }).to_string()));
    let keys = ["a", r#""b""#, r#"{"id": "c"}"#, "1.10", "null"];
    let tombstones = keys.map(|key| OutgoingMessage {
        key: Some(key.into()),
        ..OutgoingMessage::default()
    });
    Broker::get_shared().send_messages(&database.topic, tombstones);
    let task_id = database.start_task(CassandraTask {
        delete_on_tombstone: true,
        ..build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL)
    });
    assert_eq!(database.wait_for_records(task_id, 11).parked, 0);
    assert_eq!(
        keyspace.execute_statement("SELECT JSON * FROM KS.t"),
        [r#"{"id": "kept"}"#]
    );
}

#[test]
fn invalid_kcql_or_keyspace_is_rejected_with_its_setting_and_line() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int, at int, v int, PRIMARY KEY (id, at))"]);
    let cases = [
        ("", "expected INSERT INTO, but found the end", Some(1)),
        (
            "INSERT INTO t\nSELECT id qty FROM x",
            "line 2: expected ',', AS or FROM, but found 'qty'",
            Some(2),
        ),
        (
            "INSERT INTO t SELECT id, FROM x",
            "expected a field or *, but found 'FROM'",
            Some(1),
        ),
        (
            "INSERT INTO t SELECT * FROM x WITHSTRUCTURE",
            "but found 'WITHSTRUCTURE'",
            Some(1),
        ),
        ("INSERT INTO t SELECT * FROM x TTL=soon", "expected seconds", Some(1)),
        (
            "INSERT INTO t SELECT * FROM x; INSERT INTO T SELECT * FROM x",
            "two statements",
            None,
        ),
        ("INSERT INTO t SELECT * FROM `a b`", "invalid topic name", None),
        ("INSERT INTO none SELECT * FROM x", "no table 'none'", None),
        (
            "INSERT INTO t SELECT id, at, w FROM x",
            "no column 'w', only at, id, v",
            None,
        ),
        ("INSERT INTO t SELECT * FROM x IGNORE at", "no field maps to 'at'", None),
        (
            "INSERT INTO t SELECT _key.id, at FROM x",
            "fields come from the value",
            None,
        ),
        ("INSERT INTO t SELECT id, v FROM x", "no field maps to 'at'", None),
    ];
    for (kcql, expected_fragment, expected_line) in cases {
        let diagnostic =
            database.assert_task_rejected(build_cassandra_task(&database, &keyspace, kcql), expected_fragment);
        assert_eq!(diagnostic.setting.as_deref(), Some("Kcql"), "{kcql}");
        assert_eq!(diagnostic.line, expected_line, "{kcql}");
    }
    let task = CassandraTask {
        keyspace: "none".into(),
        ..build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL)
    };
    let diagnostic = database.assert_task_rejected(task, "no keyspace 'none'");
    assert_eq!(diagnostic.setting.as_deref(), Some("Keyspace"));
}

#[test]
fn dropped_table_fails_the_task_test_and_the_task_without_dead_letters() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY)"]);
    let task_id = database.start_task(build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL));
    let result = database.test_task(task_id).unwrap();
    assert!(result.success, "{result:?}");
    assert!(
        result.connection.log.concat().contains("matches its table"),
        "{result:?}"
    );

    keyspace.execute_statement("DROP TABLE KS.t");
    assert!(database.test_task(task_id).unwrap().problems[0].contains("no table 't'"));
    database.send_values([r#"{"id": 1}"#]);
    assert_eq!(
        database
            .wait_for_failure(task_id, ErrorCode::InvalidRequest, "no table 't'")
            .parked,
        0
    );
}

#[test]
fn last_message_of_each_key_wins_even_over_a_retried_dead_letter() {
    let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY, v int)"]);
    let build_message = |id: u64, value: Option<Value>| OutgoingMessage {
        key: Some(id.to_string().into()),
        value: value.map(|value| value.to_string().into()),
        ..OutgoingMessage::default()
    };
    let invalid_values = [
        json!({ "id": 0, "v": -1, "new": 1 }),
        json!({ "id": 9, "v": "text" }),
        json!({ "v": 1 }),
    ];
    let mut messages = Vec::from(invalid_values.map(|value| build_message(0, Some(value))));
    for version in 0..3000_u64 {
        let id = version % 3;
        let is_tombstone = version == 2999 || version.is_multiple_of(10);
        let value = if is_tombstone {
            None
        } else {
            Some(json!({ "id": id, "v": version }))
        };
        messages.push(build_message(id, value));
    }
    Broker::get_shared().send_messages(&database.topic, messages);
    let task_id = database.start_task(CassandraTask {
        delete_on_tombstone: true,
        ..build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL)
    });
    database.wait_for_records(task_id, 3003);
    database.wait_for_dead_letters(task_id, &["no column 'new'", "rejects the row", "no value for 'id'"]);

    keyspace.execute_statement("ALTER TABLE KS.t ADD new int");
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_dead_letters(task_id, &["rejects the row", "no value for 'id'"]);
    let expected_rows = [
        json!({ "id": 0, "new": null, "v": 2997 }),
        json!({ "id": 1, "new": null, "v": 2998 }),
    ];
    assert_eq!(keyspace.read_rows("t"), expected_rows);
}

#[test]
fn stop_and_retry_policies_block_the_task_at_an_invalid_record() {
    for (error_policy, expected_health) in [
        (ErrorPolicy::Stop, Health::Stopped),
        (ErrorPolicy::Retry, Health::Failing),
    ] {
        let (database, keyspace) = create_database_and_keyspace(&["t (id int PRIMARY KEY)"]);
        database.send_values([r#"{"id": 1}"#, r#"{"id": 2, "new": 1}"#, r#"{"id": 3}"#]);
        let task_id = database.start_task(CassandraTask {
            error_policy,
            ..build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL)
        });
        let status = database.wait_for_status(task_id, "the task to block at the second record", |status| {
            status.health == expected_health && status.pending == 2
        });
        let error = status.last_error.unwrap();
        assert_eq!(error.code, ErrorCode::BadRecord);
        assert!(error.message.contains("/0/1 is invalid"), "{}", error.message);
        assert_eq!(status.documents_processed, 1);
        assert_eq!(status.parked, 0);

        keyspace.execute_statement("ALTER TABLE KS.t ADD new int");
        if error_policy == ErrorPolicy::Stop {
            database.set_task_enabled(task_id, true).unwrap();
        }
        database.wait_for_records(task_id, 3);
        assert_eq!(keyspace.read_rows("t").len(), 3);
    }
}

/// Creates a keyspace on a node that requires the default password and has the certificate `certificate_pem`.
fn create_secured_keyspace(cassandra: &Service, certificate_pem: &str, table_definitions: &[&str]) -> Keyspace {
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(certificate_pem.as_bytes()).unwrap())
        .unwrap();
    let tls_config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let builder = SessionBuilder::new()
        .known_node(cassandra.build_connection_string().get_address())
        .tls_context(Some(Arc::new(tls_config)))
        .user("cassandra", "cassandra");
    Keyspace::create_with(builder, table_definitions)
}

#[test]
fn password_tls_and_consistency_are_applied_and_an_outage_causes_no_dead_letter() {
    let database = TestDatabase::new().with_single_partition();
    let certificate = generate_certificate();
    std::fs::write(
        database.get_files_directory().join("server.pem"),
        &certificate.identity_pem,
    )
    .unwrap();
    let mut cassandra = Service::start_secured_cassandra(&database.get_files_directory());
    let keyspace = create_secured_keyspace(&cassandra, &certificate.certificate_pem, &["t (id int PRIMARY KEY)"]);

    let valid_connection = cassandra
        .build_connection_string()
        .with_option("username", "cassandra")
        .with_option("password", "cassandra")
        .with_option("ca_certificate", certificate.certificate_pem);
    let wrong_password_connection = valid_connection.clone().with_option("password", "wrong");
    let wrong_ca_connection = valid_connection
        .clone()
        .with_option("ca_certificate", generate_certificate().certificate_pem);
    let get_failure = |connection| database.test_connection(connection).unwrap().failure;
    assert_eq!(get_failure(valid_connection.clone()), None);
    assert_eq!(
        get_failure(wrong_password_connection),
        Some(ConnectionFailure::Credentials)
    );
    assert_eq!(get_failure(wrong_ca_connection), Some(ConnectionFailure::Tls));
    database.put_connection_string(valid_connection).unwrap();

    database.send_values([r#"{"id": 1}"#]);
    let task = build_cassandra_task(&database, &keyspace, SELECT_ALL_KCQL);
    let task_id = database.start_task(CassandraTask {
        consistency: Consistency::Three,
        ..task.clone()
    });
    database.wait_for_failure(task_id, ErrorCode::ServiceError, "Three");

    cassandra.kill();
    database.update_task(task_id, task, &[]).unwrap();
    database.wait_for_failure(task_id, ErrorCode::ServiceError, "unreachable");
    database.send_values([r#"{"id": 2}"#]);
    database.wait_for_status(task_id, "the lag to grow during the outage", |status| {
        status.pending == 2
    });
    cassandra.restart();
    assert_eq!(database.wait_for_records(task_id, 2).parked, 0);
    assert_eq!(keyspace.read_rows("t").len(), 2);
}
