//! The Kafka ETL scripts of a campaign, and the messages that they publish.

use docflume_client::{Changes, EtlTask, Tier, Transform};
use serde_json::Value;

use super::checker::{Coverage, Expectation};
use super::deployment::{Deployment, Principal};
use super::message::{ChangeInfo, ObservedMessage};
use crate::consumer::{Event, TopicReader};

/// Its documents are updated, deleted and created again.
pub const ORDERS: &str = "Orders";
/// Its documents are removed by delete-after-push.
pub const MAIL: &str = "Mail";

const NATIVE_HISTORY_SOURCE: &str = "const change = getChange(), previous = getPrevious();
    for (let part = 0; part < 2; part++) {
      loadToTOPIC({ V: wasDeleted() ? null : this.V, P: part, Previous: previous?.V ?? null,
        Operation: change.Operation, IsBackfill: change.IsBackfill, TransactionId: change.TransactionId });
    }";
/// `new Date()` makes this script run on Boa.
const BOA_HISTORY_SOURCE: &str = "loadToTOPIC({
      V: wasDeleted() ? null : this.V, P: 0, Previous: getPrevious()?.V ?? null, ...getChange(), At: new Date() });";
const STATE_SOURCE: &str = "loadToTOPIC({ V: wasDeleted() ? null : this.V, P: 0 });";
const MAIL_SOURCE: &str = "loadToTOPIC({ V: this.V, P: 0 });";

pub struct ScriptDefinition {
    name: &'static str,
    source: &'static str,
    tier: Tier,
    collection: &'static str,
    part_count: u64,
    /// With one partition, every split of a write across Kafka transactions is visible.
    partition_count: i32,
    changes: Changes,
    deletes_documents: bool,
}

pub const NATIVE_HISTORY_SCRIPT: ScriptDefinition = ScriptDefinition {
    name: "Native",
    source: NATIVE_HISTORY_SOURCE,
    tier: Tier::Native,
    collection: ORDERS,
    part_count: 2,
    partition_count: 3,
    changes: Changes::EveryVersion,
    deletes_documents: false,
};
pub const BOA_HISTORY_SCRIPT: ScriptDefinition = ScriptDefinition {
    name: "Boa",
    source: BOA_HISTORY_SOURCE,
    tier: Tier::Boa,
    part_count: 1,
    partition_count: 1,
    ..NATIVE_HISTORY_SCRIPT
};
pub const LATEST_STATE_SCRIPT: ScriptDefinition = ScriptDefinition {
    name: "Latest",
    source: STATE_SOURCE,
    part_count: 1,
    changes: Changes::LatestState,
    ..NATIVE_HISTORY_SCRIPT
};
pub const AUDIT_SCRIPT: ScriptDefinition = ScriptDefinition {
    name: "Audit",
    source: MAIL_SOURCE,
    collection: MAIL,
    part_count: 1,
    ..NATIVE_HISTORY_SCRIPT
};
pub const OUTBOX_SCRIPT: ScriptDefinition = ScriptDefinition {
    name: "Outbox",
    partition_count: 1,
    deletes_documents: true,
    ..AUDIT_SCRIPT
};

/// A task with one script, which publishes to its own topic.
pub struct RunningScript {
    pub task_id: u64,
    pub expectation: Expectation,
    topic: String,
    tier: Tier,
    /// The first unread offset of each partition.
    next_offsets: Vec<i64>,
}

impl RunningScript {
    /// `name_suffix` distinguishes several tasks with the same `definition` and `principal`.
    pub fn start(
        deployment: &Deployment,
        definition: &ScriptDefinition,
        principal: Principal,
        name_suffix: &str,
    ) -> Self {
        let topic = format!("{}{}{name_suffix}", principal.get_name(), definition.name);
        deployment.broker.create_topic(&topic, definition.partition_count, &[]);
        let transform = Transform::on([definition.collection], definition.source.replace("TOPIC", &topic));
        let mut task = EtlTask::new(principal.get_name())
            .with_name(&topic)
            .with_guarantee(deployment.guarantee)
            .with_changes(definition.changes)
            .script(transform);
        if definition.deletes_documents {
            task = task.delete_after_push(&topic);
        }
        let expectation = Expectation {
            script_name: topic.clone(),
            id_prefix: definition.collection.into(),
            part_count: definition.part_count,
            coverage: match definition.changes {
                Changes::EveryVersion => Coverage::EveryVersion,
                Changes::LatestState => Coverage::LatestState,
            },
        };
        Self {
            task_id: deployment.database.add_task(task).unwrap().task_id,
            expectation,
            topic,
            tier: definition.tier,
            next_offsets: vec![0; definition.partition_count as usize],
        }
    }

    /// Returns the committed messages that no earlier call has returned.
    pub fn read_new_messages(&mut self, deployment: &Deployment) -> Vec<ObservedMessage> {
        let config = deployment.broker.build_client_config();
        let events = TopicReader::start_at(config, &self.topic, &self.next_offsets).read_to_end();
        for event in &events {
            self.next_offsets[event.partition as usize] = event.offset + 1;
        }
        events.into_iter().map(parse_message).collect()
    }

    /// Panics unless the script runs on the tier that it is meant to test.
    pub fn assert_tier(&self, deployment: &Deployment) {
        let status = deployment.database.task_status(self.task_id).unwrap().scripts.remove(0);
        assert_eq!(status.tier, Some(self.tier), "{}: {:?}", self.topic, status.tier_reason);
    }
}

/// Returns the etag of a change vector of the form `A:<etag>-<incarnation ID>`.
pub fn parse_etag(change_vector: &str) -> u64 {
    change_vector.split([':', '-']).nth(1).unwrap().parse().unwrap()
}

fn parse_message(event: Event) -> ObservedMessage {
    let body = event.parse_json();
    ObservedMessage {
        etag: parse_etag(event.get_header("ce_id").unwrap()),
        id: event.key,
        value: body["V"].as_u64(),
        part_index: body["P"].as_u64().unwrap(),
        partition: event.partition,
        offset: event.offset,
        change_info: body.get("Previous").is_some().then(|| parse_change_info(&body)),
    }
}

fn parse_change_info(body: &Value) -> ChangeInfo {
    ChangeInfo {
        previous_value: body["Previous"].as_u64(),
        operation: body["Operation"].as_str().unwrap().into(),
        is_backfill: body["IsBackfill"].as_bool().unwrap(),
        transaction_id: body["TransactionId"].as_str().map(String::from),
    }
}
