//! Tests of the five task types other than Kafka ETL, and the support code that they share.

mod avro;
mod cassandra;
mod chaos;
mod connection_strings;
mod file_edits;
mod file_identity;
mod files;
mod kinesis;
mod object_recovery;
mod objects;
mod rotation;
mod sink;
mod sink_gaps;
mod sink_start;
mod storage_checks;
mod timestamps;
mod unreadable_objects;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use docflume::{Database, Diagnostic, Error, Options, ParkedDocument, ScriptStatus, Task};
use docflume_connector::RecordClock;
use docflume_store::DEFAULT_MAX_RETAINED_BYTES;
use docflume_tests::{Broker, OutgoingMessage, Service, wait_until};
use serde_json::Value;

use crate::test_database::TestDatabase;

const DEAD_LETTER_PAGE_SIZE: usize = 100;

impl TestDatabase {
    /// Creates a database with connection strings for the shared broker and for `service`.
    fn with_service(service: &Service) -> Self {
        let database = Self::new();
        database
            .put_connection_string(service.build_connection_string())
            .unwrap();
        database
    }

    /// Creates the database's topic with one partition, so that its messages are totally ordered.
    fn with_single_partition(self) -> Self {
        Broker::get_shared().create_topic(&self.topic, 1, &[]);
        self
    }

    /// Reopens the database on a node whose record clock always reads `time`.
    fn reopen_at_time(&mut self, time: DateTime<Utc>) {
        self.close();
        let directory = self.get_database_directory();
        let mut registry = Options::default().build_registry(&directory).unwrap();
        registry.set_clock(RecordClock::new(move || time));
        self.database = Database::open_with_registry(&directory, registry.into(), DEFAULT_MAX_RETAINED_BYTES).unwrap();
    }

    /// Asserts that `task` is rejected as invalid, with a message that contains `expected_fragment`.
    #[track_caller]
    fn assert_task_rejected(&self, task: impl Into<Task>, expected_fragment: &str) -> Diagnostic {
        match self.add_task(task) {
            Err(Error::Invalid(diagnostic)) if diagnostic.message.contains(expected_fragment) => diagnostic,
            result => panic!("expected a validation error that contains '{expected_fragment}', got {result:?}"),
        }
    }

    /// Sends one message without a key to the database's topic for each of `values`.
    fn send_values<T: AsRef<[u8]>>(&self, values: impl IntoIterator<Item = T>) {
        Broker::get_shared().send_messages(&self.topic, values.into_iter().map(OutgoingMessage::from_value));
    }

    /// Waits until the task is idle, and asserts that it has delivered or dead-lettered exactly `expected_count`
    /// records since the database was opened.
    #[track_caller]
    fn wait_for_records(&self, task_id: u64, expected_count: u64) -> ScriptStatus {
        let count_records = |status: &ScriptStatus| status.documents_processed + status.documents_failed;
        let status = self.wait_for_status(task_id, &format!("{expected_count} records"), |status| {
            let are_dead_letters_stored = status.documents_failed == 0 || status.parked > 0;
            count_records(status) >= expected_count && status.pending == 0 && are_dead_letters_stored
        });
        assert_eq!(count_records(&status), expected_count);
        status
    }

    /// Waits until the task has exactly one dead letter for each of `expected_fragments`, in order, whose error
    /// contains that fragment and which is not being retried.
    #[track_caller]
    fn wait_for_dead_letters(&self, task_id: u64, expected_fragments: &[&str]) -> Vec<ParkedDocument> {
        let is_match = |(dead_letter, fragment): (&ParkedDocument, &&str)| {
            dead_letter.error.contains(fragment) && !dead_letter.retrying
        };
        wait_until(&format!("dead letters with the errors {expected_fragments:?}"), || {
            let dead_letters = self.list_dead_letters(task_id, None, 0, DEAD_LETTER_PAGE_SIZE).unwrap();
            let has_expected_count = dead_letters.len() == expected_fragments.len();
            if has_expected_count && dead_letters.iter().zip(expected_fragments).all(is_match) {
                return Ok(dead_letters);
            }
            Err(Box::new((dead_letters, self.task_status(task_id))))
        })
    }

    /// Waits until the database's topic has at least `min_count` messages, and returns all of their values.
    fn wait_for_values(&self, min_count: usize) -> Vec<String> {
        let events = Broker::get_shared().wait_for_events(&self.topic, min_count);
        events.into_iter().map(|event| event.value.unwrap()).collect()
    }

    #[track_caller]
    fn get_document_json(&self, id: &str) -> Value {
        let Some(document) = self.get(id).unwrap() else {
            panic!("document '{id}' does not exist");
        };
        serde_json::from_str(&document.json).unwrap()
    }
}

fn decode_record_value(dead_letter: &ParkedDocument) -> Vec<u8> {
    let record = dead_letter.record.as_ref().unwrap();
    BASE64_STANDARD.decode(record.value_base64.as_ref().unwrap()).unwrap()
}

/// A self-signed certificate for 127.0.0.1.
struct TestCertificate {
    certificate_pem: String,
    /// The private key, followed by the certificate.
    identity_pem: String,
}

fn generate_certificate() -> TestCertificate {
    let certified_key = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let certificate_pem = certified_key.cert.pem();
    let identity_pem = certified_key.signing_key.serialize_pem() + &certificate_pem;
    TestCertificate {
        certificate_pem,
        identity_pem,
    }
}
