//! The ACL commands that a task generates, and its behaviour while ACLs are missing.

use std::process::Command;

use docflume::{Acls, AclsRequest, ErrorCode, Grant, Guarantee, Health, SinkScript, SinkTask, StartFrom};
use docflume_tests::{ApiKey, InjectedFault, OutgoingMessage, Proxy, wait_until};

use super::broker::{SECURED, WRITER_USER};
use crate::test_database::{COPY_NUMBER_SCRIPT, TestDatabase, UNREACHABLE_ADDRESS, extract_sorted_numbers};

fn get_acls(database: &TestDatabase, task_id: u64, user: &str) -> Acls {
    database
        .get_task_acls(task_id, &AclsRequest::for_principal(format!("User:{user}")))
        .unwrap()
}

fn add_grant(user: &str, grant: &Grant) {
    change_grant("--add", user, grant);
}

fn remove_grant(user: &str, grant: &Grant) {
    change_grant("--remove --force", user, grant);
}

fn change_grant(action_flags: &str, user: &str, grant: &Grant) {
    let resource_flag = grant.resource_type.replace("Id", "-id").to_lowercase();
    SECURED.run_acl_commands(&[format!(
        "kafka-acls - - {action_flags} --allow-principal User:{user} --operation {} --{resource_flag} {}",
        grant.operation, grant.resource_name
    )]);
}

/// Returns whether `message` is present and names the operation and the resource of `grant`.
fn mentions_grant(message: Option<&str>, grant: &Grant) -> bool {
    let resource = format!("{} '{}'", grant.resource_type, grant.resource_name);
    message.is_some_and(|message| message.contains(&grant.operation) && message.contains(&resource))
}

#[test]
fn generated_commands_authorize_a_failing_task_without_restart() {
    for user in ["granted", "prefixed"] {
        let database = SECURED.create_database(user);
        let task_id = SECURED.start_publishing(&database);
        let acls = get_acls(&database, task_id, user);
        let expected_fragment = format!(
            "WRITE and DESCRIBE on TransactionalId '{}'",
            acls.scripts[0].transactional_id
        );
        database.wait_for_failure(task_id, ErrorCode::KafkaAuthorization, &expected_fragment);
        let grant_checks = database.test_task(task_id).unwrap().grants;
        assert!(
            !grant_checks.is_empty() && grant_checks.iter().all(|check| check.problem.is_some()),
            "{grant_checks:?}"
        );

        let commands = if user == "prefixed" {
            acls.prefixed_commands
        } else {
            acls.commands
        };
        SECURED.run_acl_commands(&commands);
        let error_count = database.wait_until_drained(task_id).delivery_errors;
        assert!(database.test_task(task_id).unwrap().success);
        database.put_orders([10]);
        let status = database.wait_until_drained(task_id);
        assert_eq!(status.guarantee, Guarantee::ExactlyOnce);
        assert_eq!(
            status.delivery_errors, error_count,
            "test_task fenced the task's producer"
        );
        assert_eq!(SECURED.read_sorted_numbers(&database.topic), Vec::from_iter(0..11));
    }
}

fn wait_for_missing_grant(database: &TestDatabase, task_id: u64, grant: &Grant) {
    let description = format!("a status that names {grant:?}");
    let status = database.wait_for_status(task_id, &description, |status| {
        let message = status.last_error.as_ref().map(|error| error.message.as_str());
        status.health == Health::Failing && mentions_grant(message, grant)
    });
    assert_eq!(status.last_error.unwrap().code, ErrorCode::KafkaAuthorization);
}

#[test]
fn each_revoked_grant_is_reported() {
    let user = "revoked";
    let database = SECURED.create_database(user);
    let task_id = SECURED.start_publishing(&database);
    let acls = get_acls(&database, task_id, user);
    SECURED.run_acl_commands(&acls.commands);
    database.wait_until_drained(task_id);
    let mut order_count = 10;
    let mut put_next_order = || {
        database.put_orders([order_count]);
        order_count += 1;
    };
    // In Kafka, WRITE implies DESCRIBE, so revoking DESCRIBE alone has no effect.
    for grant in acls.grants.iter().filter(|grant| grant.operation != "DESCRIBE") {
        remove_grant(user, grant);
        put_next_order();
        wait_for_missing_grant(&database, task_id, grant);
        let grant_checks = database.test_task(task_id).unwrap().grants;
        assert!(
            grant_checks
                .iter()
                .any(|check| check.grant == *grant && mentions_grant(check.problem.as_deref(), grant)),
            "{grant_checks:?}"
        );

        add_grant(user, grant);
        wait_until("exactly-once delivery to resume", || {
            put_next_order();
            match database.wait_until_drained(task_id).guarantee {
                Guarantee::ExactlyOnce => Ok(()),
                guarantee => Err(guarantee),
            }
        });
    }
    assert_eq!(
        SECURED.read_sorted_numbers(&database.topic),
        Vec::from_iter(0..order_count)
    );
}

#[test]
fn task_with_only_ravendb_grants_reports_exactly_once() {
    let user = "ravendb";
    let mut database = SECURED.create_database(user);
    let task_id = SECURED.start_publishing(&database);
    let acls = get_acls(&database, task_id, user);
    let grants: Vec<_> = acls
        .grants
        .iter()
        .map(|grant| format!("{} {}", grant.operation, grant.resource_type))
        .collect();
    assert_eq!(
        grants,
        ["WRITE Topic", "WRITE TransactionalId", "DESCRIBE TransactionalId"]
    );
    for command in acls.commands.iter().chain(&acls.prefixed_commands) {
        assert!(!command.contains("Read") && !command.contains("--group"), "{command}");
    }
    SECURED.run_acl_commands(&acls.commands);
    database.wait_until_drained(task_id);
    database.reopen();
    database.put_orders([10]);
    let status = database.wait_until_drained(task_id);
    assert_eq!(status.health, Health::Healthy);
    assert_eq!(status.guarantee, Guarantee::ExactlyOnce);
    assert_eq!(status.guarantee_reason, None);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), Vec::from_iter(0..11));
}

/// Creates a database that authenticates as `user` to a broker that cannot describe transactions.
fn create_database_on_old_broker(user: &str) -> (Proxy, TestDatabase) {
    let (proxy, connection_string) = SECURED.start_proxy(user);
    proxy.hide_api(ApiKey::DescribeTransactions);
    (proxy, TestDatabase::with_connection_string(connection_string))
}

#[test]
fn task_without_read_grants_reports_at_least_once_on_an_old_broker() {
    let (_proxy, mut database) = create_database_on_old_broker(WRITER_USER);
    let task_id = SECURED.start_publishing(&database);
    database.wait_until_drained(task_id);
    database.reopen();
    let status = database.wait_for_status(task_id, "a downgrade", |status| status.health == Health::Impaired);
    assert_eq!(status.guarantee, Guarantee::AtLeastOnce);
    let reason = status.guarantee_reason.unwrap();
    assert!(reason.contains("READ on Group"), "{reason}");
    let log = database.test_task(task_id).unwrap().connection.log;
    assert!(log.iter().any(|line| line.contains("needs READ")), "{log:?}");

    database.put_orders([10]);
    database.wait_until_drained(task_id);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), Vec::from_iter(0..11));
}

#[test]
fn at_least_once_task_uses_transactions_only_with_their_grants() {
    let user = "atomic";
    let (proxy, connection_string) = SECURED.start_proxy(user);
    let mut database = TestDatabase::with_connection_string(connection_string);
    SECURED.broker.create_topic(&database.topic, 1, &[]);
    let task = database.build_etl_task(COPY_NUMBER_SCRIPT);
    let task_id = database.start_task(task.with_guarantee(Guarantee::AtLeastOnce));
    let commands = get_acls(&database, task_id, user).commands;
    let (topic_commands, transaction_commands) = commands.split_at(1);
    SECURED.run_acl_commands(topic_commands);
    proxy.inject_fault(InjectedFault::DropRequest(ApiKey::EndTxn));
    database.put_orders([0]);
    database.wait_until_drained(task_id);
    assert!(database.test_task(task_id).unwrap().success);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), [0]);

    // Without a transaction, the message of the interrupted batch would be visible twice.
    SECURED.run_acl_commands(transaction_commands);
    database.reopen();
    database.put_orders([1]);
    proxy.wait_for_fault();
    database.close();
    proxy.clear_fault();
    database.reopen();
    assert_eq!(database.wait_until_drained(task_id).guarantee, Guarantee::AtLeastOnce);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), [0, 1]);
}

#[test]
fn generated_commands_are_shell_quoted_and_computed_topics_are_noted() {
    let database = TestDatabase::with_broker_address(UNREACHABLE_ADDRESS);
    let task_id = database.start_task(
        database
            .build_etl_task("loadToA({}); loadTo(this.T, {})")
            .into_disabled(),
    );
    let principal = "User:CN=o'neil $(x), O=a b";
    let acls = database
        .get_task_acls(task_id, &AclsRequest::for_principal(principal))
        .unwrap();
    let shell_script = format!("kafka-acls() {{ printf '%s\\n' \"$@\"; }}; {}", acls.commands[0]);
    let output = Command::new("bash").args(["-c", &shell_script]).output().unwrap();
    let arguments = String::from_utf8(output.stdout).unwrap();
    assert!(arguments.lines().any(|argument| argument == principal), "{arguments}");
    assert!(
        acls.notes.iter().any(|note| note.contains("computes topic names")),
        "{:?}",
        acls.notes
    );
}

#[test]
fn generated_commands_authorize_a_sink() {
    let user = "sink";
    let database = SECURED.create_database(user);
    SECURED.broker.create_topic(&database.topic, 1, &[]);
    SECURED
        .broker
        .send_messages(&database.topic, [OutgoingMessage::from_value("{}")]);
    let task_id =
        database.start_task(SinkTask::new("main").script(SinkScript::on([&database.topic], "put(null, this)")));
    database.wait_for_failure(
        task_id,
        ErrorCode::KafkaAuthorization,
        &format!("READ on Topic '{}'", database.topic),
    );
    let commands = get_acls(&database, task_id, user).commands;
    let (topic_commands, group_commands) = commands.split_at(1);

    // The sink commits group offsets only for monitoring tools, so it consumes without a grant on the group.
    SECURED.run_acl_commands(topic_commands);
    database.wait_for_status(task_id, "the message to be processed", |status| {
        status.documents_processed == 1
    });
    let grant_checks = database.test_task(task_id).unwrap().grants;
    let errors: Vec<_> = grant_checks.into_iter().filter_map(|check| check.problem).collect();
    assert!(errors.len() == 1 && errors[0].contains("READ on Group"), "{errors:?}");

    SECURED.run_acl_commands(group_commands);
    assert!(database.test_task(task_id).unwrap().success);
}

#[test]
fn idle_task_detects_restored_read_grants_on_an_old_broker() {
    let user = "idle";
    SECURED.grant_write_access(&[format!("User:{user}")]);
    let (_proxy, database) = create_database_on_old_broker(user);
    let task_id = SECURED.start_publishing(&database);
    let group = database.wait_until_drained(task_id).transactional_id;
    let read_grants = [("Group", &group), ("Topic", &database.topic)].map(|(resource_type, name)| Grant {
        operation: "READ".into(),
        resource_type: resource_type.into(),
        resource_name: name.clone(),
        only_for_exactly_once: true,
    });
    database.put_orders([10]);
    assert_eq!(database.wait_until_drained(task_id).guarantee, Guarantee::AtLeastOnce);

    add_grant(user, &read_grants[0]);
    let expected_fragment = format!("READ on Topic '{}'", database.topic);
    database.wait_for_status(task_id, "a status that names the remaining grant", |status| {
        status
            .guarantee_reason
            .as_ref()
            .is_some_and(|reason| reason.contains(&expected_fragment))
    });
    add_grant(user, &read_grants[1]);
    let status = database.wait_for_status(task_id, "a healthy status", |status| status.health == Health::Healthy);
    assert_eq!(status.guarantee, Guarantee::ExactlyOnce);
    assert_eq!(status.documents_processed, 11);
}

/// Without a grant on a topic, Kafka does not reveal whether the topic exists.
#[test]
fn unauthorized_computed_topic_dead_letters_only_its_documents_until_granted() {
    let user = "computed";
    let database = SECURED.create_database(user);
    let computed_topic = format!("{}-1", database.topic);
    SECURED.broker.create_topic(&database.topic, 1, &[]);
    database.put_orders(0..3);
    let script = "if (this.N == 1) loadTo('TOPIC-' + this.N, { N: 1 }); else loadToTOPIC({ N: this.N });";
    let task_id = database.start_etl_task(script);
    let commands = get_acls(&database, task_id, user).commands;
    SECURED.run_acl_commands(&commands);
    assert_eq!(database.wait_until_drained(task_id).parked, 1);
    assert_eq!(SECURED.read_sorted_numbers(&database.topic), [0, 2]);
    let reason = database.list_dead_letters(task_id, None, 0, 1).unwrap().remove(0).error;
    assert!(
        reason.contains(&format!("the topic '{computed_topic}'")) && reason.contains("WRITE"),
        "{reason}"
    );

    SECURED.broker.create_topic(&computed_topic, 1, &[]);
    SECURED.run_acl_commands(&[commands[0].replace(&database.topic, &computed_topic)]);
    assert_eq!(
        extract_sorted_numbers(&SECURED.broker.wait_for_events(&computed_topic, 1)),
        [1]
    );
}

#[test]
fn generated_commands_authorize_a_sink_to_fetch_start_group_offsets() {
    let user = "migrated";
    let database = SECURED.create_database(user);
    SECURED.broker.create_topic(&database.topic, 1, &[]);
    let script = SinkScript::on([&database.topic], "wasDeleted() || put(null, this)")
        .with_start_from(StartFrom::ConsumerGroup("old/sink".into()));
    let task_id = database.start_task(SinkTask::new("main").script(script));
    let commands = get_acls(&database, task_id, user).commands;
    let topic_commands = &commands[..1];
    let start_group_commands = &commands[2..];

    SECURED.run_acl_commands(topic_commands);
    database.wait_for_failure(task_id, ErrorCode::KafkaAuthorization, "DESCRIBE on Group 'old/sink'");
    SECURED.run_acl_commands(start_group_commands);
    let status = database.wait_for_status(task_id, "the group's offsets", |status| {
        status.health == Health::Stopped
    });
    let last_error = status.last_error.unwrap();
    assert!(last_error.message.contains("has no committed offset"), "{last_error:?}");
    assert_eq!(last_error.code, ErrorCode::InvalidRequest);
}
