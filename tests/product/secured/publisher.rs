//! Calls a Kafka destination in the order of the pipeline, so that a test can stop between any two steps.

use docflume::{ConnectionString, EtlTask, Formats};
use docflume_connector::{
    Broker as _, ConnectorContext, Destination, Endpoint, Item, Message, Receipts, RecoveryOutcome, ScriptPlan,
    ShutdownSignal,
};
use docflume_kafka::Kafka;
use docflume_tests::{Broker, TopicReader, generate_topic_name, wait_until};
use rdkafka::ClientConfig;

use crate::test_database::extract_numbers;

/// One transactional ID and one topic. Each of its destinations stands for a process or a copy of the database.
#[derive(Clone)]
pub struct Publisher {
    consumer_config: ClientConfig,
    context: ConnectorContext,
}

impl Publisher {
    pub fn new(broker: &Broker, connection_string: &ConnectionString) -> Self {
        let topic = generate_topic_name("Outcomes");
        broker.create_topic(&topic, 1, &[]);
        let plan = ScriptPlan::new("script", Endpoint::Documents, Endpoint::Kafka, &Formats::default());
        let context = ConnectorContext {
            kafka_id: topic.clone(),
            kafka_settings: connection_string.kafka.clone(),
            topics: vec![topic],
            ..ConnectorContext::new("Shop", &EtlTask::new("main").into(), plan)
        };
        let consumer_config = broker.build_client_config();
        Self {
            consumer_config,
            context,
        }
    }

    /// Returns a publisher with the same transactional ID and topic.
    pub fn with_connection_string(&self, connection_string: &ConnectionString) -> Self {
        let mut publisher = self.clone();
        publisher.context.kafka_settings = connection_string.kafka.clone();
        publisher
    }

    fn connect_destination(&self, staged: Option<&str>) -> (Box<dyn Destination>, RecoveryOutcome) {
        let kafka = Kafka::default();
        let mut destination = kafka
            .open_destination(&self.context, ShutdownSignal::default())
            .unwrap();
        let receipts = Receipts {
            confirmed: None,
            staged: staged.map(String::from),
        };
        let outcome = wait_until("a connection", || destination.connect(&receipts));
        (destination, outcome)
    }

    /// Returns a destination that has fenced all earlier ones.
    pub fn start_destination(&self) -> Box<dyn Destination> {
        let (mut destination, _) = self.connect_destination(None);
        destination.start().unwrap();
        destination
    }

    /// Returns the outcome for the receipt `staged`, like a process that crashes before it has stored that outcome.
    pub fn recover_batch(&self, staged: &str) -> RecoveryOutcome {
        let (_, outcome) = self.connect_destination(Some(staged));
        outcome
    }

    /// Sends a message with `number`. Returns the receipt, if the destination provides it before the send.
    pub fn send_number(&self, destination: &mut dyn Destination, number: u64) -> Option<String> {
        let message = Message {
            topic: self.context.topics[0].clone(),
            body: Some(format!(r#"{{"N":{number}}}"#).into()),
            attributes: None,
        };
        let item = Item {
            messages: vec![message],
            ..Item::default()
        };
        let receipt = destination.prepare_batch(&[&item]).unwrap();
        destination.send_batch(&[&item], receipt.as_deref()).unwrap();
        receipt
    }

    /// Sends a message with `number`, and returns the receipt of its transaction, which stays open.
    pub fn stage_number(&self, destination: &mut dyn Destination, number: u64) -> String {
        let early_receipt = self.send_number(destination, number);
        early_receipt.unwrap_or_else(|| destination.take_late_receipt().unwrap().unwrap())
    }

    /// Publishes a message with `number`, and returns its receipt.
    pub fn commit_number(&self, destination: &mut dyn Destination, number: u64) -> String {
        let receipt = self.stage_number(destination, number);
        destination.commit_batch().unwrap();
        receipt
    }

    /// Waits until no transaction is open, and returns the committed numbers.
    pub fn read_numbers(&self) -> Vec<u64> {
        let reader = TopicReader::new(self.consumer_config.clone(), &self.context.topics[0]);
        extract_numbers(&reader.read_to_end())
    }
}
