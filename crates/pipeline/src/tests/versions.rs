//! Writes numbered versions of documents, and reads their numbers back from the destination.

use docflume_api::Formats;
use docflume_connector::{CollectionFilter, Endpoint, ScriptPlan};
use docflume_store::Operation;
use serde_json::{Value, json};

use super::fixture::Fixture;

/// The padding adds to the size of a message, but not to its body.
const SCRIPT: &str = "loadTo(this.Topic, { N: this.N }, { PartitionKey: this.Key, Subject: this.Padding });";

#[derive(Debug, Clone)]
pub struct Version {
    pub number: u64,
    pub id: String,
    pub key: String,
    pub topic: String,
    pub padding_bytes: usize,
}

impl Version {
    pub fn new(number: u64, id: &str, key: &str) -> Self {
        Self {
            number,
            id: id.into(),
            key: key.into(),
            topic: "Events".into(),
            padding_bytes: 1,
        }
    }

    pub fn with_topic(self, topic: &str) -> Self {
        let topic = topic.into();
        Self { topic, ..self }
    }

    fn to_operation(&self) -> Operation {
        let padding = "x".repeat(self.padding_bytes);
        let body = json!({ "N": self.number, "Key": self.key, "Topic": self.topic, "Padding": padding });
        Operation::put(&self.id, &body.to_string()).unwrap()
    }
}

/// Builds the plan of a script that publishes the number of every [`Version`] under its key and to its topic.
pub fn build_version_plan() -> ScriptPlan {
    ScriptPlan {
        script_source: Some(SCRIPT.into()),
        collections: CollectionFilter::All,
        reads_every_version: true,
        ..ScriptPlan::new("main", Endpoint::Documents, Endpoint::Kafka, &Formats::default())
    }
}

impl Fixture {
    pub fn write_transaction(&self, versions: &[Version]) {
        let operations = versions.iter().map(Version::to_operation).collect();
        self.store.write(operations).wait().unwrap();
    }

    /// Writes one version in a transaction of its own.
    pub fn put_version(&self, number: u64, id: &str, key: &str) {
        self.write_transaction(&[Version::new(number, id, key)]);
    }

    pub fn reject_number(&self, number: u64) {
        let body = json!({ "N": number }).to_string();
        self.destination.lock().rejected_bodies.insert(body);
    }

    /// Returns the numbers of each committed batch.
    pub fn list_number_batches(&self) -> Vec<Vec<u64>> {
        let parse_number = |body: &String| serde_json::from_str::<Value>(body).unwrap()["N"].as_u64().unwrap();
        let batches = &self.destination.lock().committed_batches;
        let parse_batch = |bodies: &Vec<String>| bodies.iter().map(parse_number).collect();
        batches.iter().map(parse_batch).collect()
    }

    /// Waits until no change is pending and `dead_letter_count` dead letters exist. Returns the committed numbers.
    pub fn wait_for_numbers(&self, dead_letter_count: u64) -> Vec<u64> {
        self.wait_until("an empty backlog", || {
            let status = self.get_status();
            status.pending == 0 && status.parked == dead_letter_count
        });
        self.list_number_batches().concat()
    }
}
