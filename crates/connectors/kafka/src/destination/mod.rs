//! Sends the batches of one script, each in a transaction, and settles the staged batch when it connects.

pub mod encoder;
mod group_receipt;
mod group_recovery;
mod group_writer;
mod missing_grants;
mod other_producer;
mod rejection;
mod sender;
mod topic_cache;
mod transaction_receipt;
mod transaction_refusal;
mod transaction_tracker;

use std::collections::BTreeSet;
use std::time::Duration;

use docflume_api::{ErrorCode, Guarantee};
use docflume_connector::{
    ConnectorContext, ConnectorError, Destination, Item, Receipts, RecoveryOutcome, Rejection, ShutdownSignal,
};
use rdkafka::error::RDKafkaErrorCode as KafkaCode;

use self::encoder::Encoder;
use self::group_receipt::GroupReceipt;
use self::group_recovery::{has_other_active_producer, settle_group_receipt};
use self::group_writer::GroupWriter;
use self::missing_grants::find_denied_topics;
use self::other_producer::{build_fencing_error, build_other_producer_error};
use self::rejection::classify_delivery_errors;
use self::sender::BatchSender;
use self::topic_cache::TopicCache;
use self::transaction_receipt::TransactionReceipt;
use self::transaction_refusal::is_transaction_refusal;
use self::transaction_tracker::TransactionTracker;
use crate::client::admin::describe_topics;
use crate::client::group::{GroupClient, IsolationLevel};
use crate::client::producer::Producer;
use crate::coordinator::Coordinator;
use crate::error::{ClientError, FailedDelivery, classify_kafka_code};
use crate::grants::{Operation, ResourceType, build_denial_error, build_topic_denial_error};
use crate::settings::{RecordBatchLimits, Settings};

pub struct KafkaDestination {
    settings: Settings,
    context: ConnectorContext,
    shutdown: ShutdownSignal,
    encoder: Encoder,
    producer: Option<Producer>,
    mode: DeliveryMode,
    tracker: TransactionTracker,
    topic_cache: TopicCache,
    /// Reduced until record batches fit the size limits of the topics.
    record_batch_limits: RecordBatchLimits,
    /// The number of times that the producer was fenced since the last commit.
    fencing_count: u32,
    /// Whether any producer of this destination has initialized transactions.
    has_initialized_transactions: bool,
}

/// Chosen for each connection, from the task's guarantee and from what the broker allows.
enum DeliveryMode {
    TransactionReceipts,
    /// Exactly once on a broker that cannot describe transactions, or does not preserve their start times.
    GroupReceipts(GroupWriter),
    /// At least once, with atomic batches.
    NoReceipts,
    /// At least once on a broker that refuses transactions.
    NoTransactions,
}

impl KafkaDestination {
    pub fn new(settings: Settings, context: ConnectorContext, shutdown: ShutdownSignal) -> Self {
        Self {
            encoder: Encoder::new(&context),
            tracker: TransactionTracker::new(Coordinator::new(&settings, &context.kafka_id, &shutdown)),
            record_batch_limits: settings.get_record_batch_limits(),
            settings,
            context,
            shutdown,
            producer: None,
            mode: DeliveryMode::NoReceipts,
            topic_cache: TopicCache::default(),
            fencing_count: 0,
            has_initialized_transactions: false,
        }
    }

    fn is_transactional(&self) -> bool {
        !matches!(self.mode, DeliveryMode::NoTransactions)
    }

    fn connect_producer(&self) -> Result<Producer, ClientError> {
        let transactional_id = self.is_transactional().then_some(self.context.kafka_id.as_str());
        let mut config = self.settings.build_producer_config(transactional_id);
        config.set("batch.size", self.record_batch_limits.max_bytes.to_string());
        config.set(
            "batch.num.messages",
            self.record_batch_limits.max_message_count.to_string(),
        );
        Producer::connect(&config, self.shutdown.clone())
    }

    /// Fences every other producer, which erases the coordinator's state of the latest transaction.
    fn init_transactions(&mut self, producer: &mut Producer) -> Result<(), ClientError> {
        if self.is_transactional() {
            producer.init_transactions()?;
            self.has_initialized_transactions = true;
        }
        match self.mode {
            DeliveryMode::TransactionReceipts => self.tracker.record_session()?,
            // This mode needs the connection only for `wait_for_markers`, which is optional.
            DeliveryMode::NoReceipts => _ = self.tracker.record_session(),
            DeliveryMode::GroupReceipts(_) | DeliveryMode::NoTransactions => {}
        }
        Ok(())
    }

    /// Selects the kind of receipts, and returns whether another producer is using the transactional ID.
    fn select_receipts(&mut self, receipts: &Receipts) -> Result<bool, ClientError> {
        let was_fenced = self.fencing_count > 0;
        if self.tracker.is_supported()? {
            self.mode = DeliveryMode::TransactionReceipts;
            return self.tracker.has_other_active_producer(receipts, was_fenced);
        }
        let group = self.select_group_receipts()?;
        Ok((was_fenced || receipts.confirmed.is_some())
            && has_other_active_producer(&group, &self.context.topics, receipts))
    }

    fn select_group_receipts(&mut self) -> Result<GroupClient, ClientError> {
        let group = GroupClient::open(&self.settings, &self.context.kafka_id, IsolationLevel::ReadUncommitted)?;
        self.mode = DeliveryMode::GroupReceipts(GroupWriter::new(&group, &self.context.kafka_id)?);
        Ok(group)
    }

    fn recover_transaction(
        &mut self,
        producer: &mut Producer,
        receipts: &Receipts,
    ) -> Result<RecoveryOutcome, ConnectorError> {
        let has_other_producer = self
            .select_receipts(receipts)
            .map_err(|error| self.diagnose_error(producer, error, &BTreeSet::new()))?;
        if has_other_producer {
            return Err(build_other_producer_error(&self.context.kafka_id));
        }
        let Some(staged) = &receipts.staged else {
            return Ok(RecoveryOutcome::Aborted);
        };
        // The kind of `staged` is independent of `self.mode`: the broker or Docflume may have been upgraded since.
        if let Some(staged) = TransactionReceipt::parse(staged) {
            let result = self.tracker.settle_receipt(&staged);
            return result.map_err(|error| self.diagnose_error(producer, error, &BTreeSet::new()));
        }
        let staged = GroupReceipt::parse(staged);
        producer
            .init_transactions()
            .and_then(|()| settle_group_receipt(&self.settings, &self.context.kafka_id, &staged))
            .map_err(|error| self.diagnose_error(producer, error, &staged.topics))
    }

    fn begin_transaction(&mut self, producer: &mut Producer, receipt: Option<&str>) -> Result<(), ClientError> {
        if self.is_transactional() {
            self.tracker.wait_for_markers();
            producer.begin_transaction()?;
        }
        if let (DeliveryMode::GroupReceipts(writer), Some(receipt)) = (&mut self.mode, receipt) {
            writer.send_receipt(producer, &GroupReceipt::parse(receipt))?;
        }
        Ok(())
    }

    fn produce_messages(&self, producer: &Producer, batch: &[&Item]) -> Result<Vec<Rejection>, ClientError> {
        let sender = BatchSender {
            producer,
            encoder: &self.encoder,
            record_batch_limits: self.record_batch_limits,
            partition_count: self.topic_cache.count_partitions(),
        };
        sender.send_items(batch)
    }

    fn send_with_producer(
        &mut self,
        producer: &mut Producer,
        batch: &[&Item],
        receipt: Option<&str>,
    ) -> Result<(), ConnectorError> {
        let begin_result = self.begin_transaction(producer, receipt);
        let produce_result = begin_result.and_then(|()| self.produce_messages(producer, batch));
        let error = match produce_result {
            Ok(rejections) if rejections.is_empty() => return Ok(()),
            Ok(rejections) => return Err(ConnectorError::Rejected(rejections)),
            Err(ClientError::Undelivered(failed_deliveries)) => match self.reject_items(batch, &failed_deliveries) {
                Some(rejections) => return Err(ConnectorError::Rejected(rejections)),
                None => producer.find_root_cause(failed_deliveries),
            },
            Err(error) => error,
        };
        Err(self.diagnose_error(producer, error, &collect_topics(batch)))
    }

    /// Returns `None` if no item has caused `failed_deliveries`. It may also reduce the size of record batches.
    fn reject_items(&mut self, batch: &[&Item], failed_deliveries: &[FailedDelivery]) -> Option<Vec<Rejection>> {
        let rejected_messages = classify_delivery_errors(
            batch,
            &self.encoder,
            failed_deliveries,
            self.record_batch_limits.max_bytes,
            self.settings.uses_compression(),
        )?;
        if let Some(max_bytes) = rejected_messages.reduced_record_batch_bytes {
            self.record_batch_limits.max_bytes = max_bytes;
        }
        Some(rejected_messages.into_rejections())
    }

    /// Converts `error` from an operation on `topics` to one that names the cause, and counts a fencing.
    fn diagnose_error(&mut self, producer: &Producer, error: ClientError, topics: &BTreeSet<String>) -> ConnectorError {
        let error = match error {
            ClientError::Cancelled => error,
            _ => producer.get_fatal_error().unwrap_or(error),
        };
        let ClientError::Kafka(code, _) = error else {
            return error.into();
        };
        let transactional_id = &self.context.kafka_id;
        let diagnose_topic_denial = || {
            build_topic_denial_error(
                Operation::Write,
                &find_denied_topics(producer, Operation::Write, topics),
            )
        };
        let diagnostic = match code {
            // Kafka returns the same error for both operations.
            KafkaCode::TransactionalIdAuthorizationFailed => {
                build_denial_error("WRITE and DESCRIBE", ResourceType::TransactionalId, transactional_id)
            }
            KafkaCode::TopicAuthorizationFailed => diagnose_topic_denial(),
            // An idempotent producer can start only if it may write to some topic.
            KafkaCode::ClusterAuthorizationFailed if !topics.is_empty() => diagnose_topic_denial(),
            _ if classify_kafka_code(code) == ErrorCode::KafkaProducerFenced => {
                self.fencing_count += 1;
                return build_fencing_error(transactional_id, self.fencing_count);
            }
            _ => error.into(),
        };
        ConnectorError::from_transient(diagnostic)
    }
}

impl Destination for KafkaDestination {
    fn connect(&mut self, receipts: &Receipts) -> Result<RecoveryOutcome, ConnectorError> {
        self.disconnect();
        let mut producer = self.connect_producer()?;
        let outcome = match self.context.plan.guarantee {
            Guarantee::ExactlyOnce => self.recover_transaction(&mut producer, receipts)?,
            Guarantee::AtLeastOnce => RecoveryOutcome::Aborted,
        };
        self.producer = Some(producer);
        Ok(outcome)
    }

    fn start(&mut self) -> Result<(), ConnectorError> {
        let mut producer = self.producer.take().ok_or_else(build_disconnected_error)?;
        let result = self.init_transactions(&mut producer);
        let can_fall_back = matches!(self.mode, DeliveryMode::NoReceipts);
        match result.map_err(|error| producer.get_fatal_error().unwrap_or(error)) {
            Ok(()) => {}
            Err(error) if can_fall_back && is_transaction_refusal(&error, self.has_initialized_transactions) => {
                tracing::warn!(%error, "sending without transactions");
                self.mode = DeliveryMode::NoTransactions;
                producer = self.connect_producer()?;
            }
            Err(error) => return Err(self.diagnose_error(&producer, error, &BTreeSet::new())),
        }
        self.producer = Some(producer);
        Ok(())
    }

    fn prepare_batch(&mut self, batch: &[&Item]) -> Result<Option<String>, ConnectorError> {
        if matches!(self.mode, DeliveryMode::TransactionReceipts) && !self.tracker.check_start_time()? {
            tracing::info!("the broker does not preserve the start times of transactions; using group receipts");
            self.select_group_receipts()?;
        }
        let producer = self.producer.as_ref().ok_or_else(build_disconnected_error)?;
        producer.clear_reported_errors();
        let topics = collect_topics(batch);
        // This precedes the staging, because a receipt that names a topic without a grant could not be looked up.
        self.topic_cache.check_batch(producer, &self.context, batch, &topics)?;
        let DeliveryMode::GroupReceipts(_) = self.mode else {
            return Ok(None);
        };
        Ok(Some(GroupReceipt::new(self.context.reset_count, topics).to_string()))
    }

    fn is_staged_after_send(&self) -> bool {
        matches!(self.mode, DeliveryMode::TransactionReceipts)
    }

    fn send_batch(&mut self, batch: &[&Item], receipt: Option<&str>) -> Result<(), ConnectorError> {
        let mut producer = self.producer.take().ok_or_else(build_disconnected_error)?;
        let result = self.send_with_producer(&mut producer, batch, receipt);
        if let Err(ConnectorError::Rejected(_)) = result {
            // After a rejected message, a producer cannot always abort its transaction and be used again.
            drop(producer);
            producer = self.connect_producer()?;
            self.init_transactions(&mut producer)
                .map_err(|error| self.diagnose_error(&producer, error, &BTreeSet::new()))?;
        }
        self.producer = Some(producer);
        result
    }

    fn take_late_receipt(&mut self) -> Result<Option<String>, ConnectorError> {
        let producer = self.producer.take().ok_or_else(build_disconnected_error)?;
        let receipt = self
            .tracker
            .fetch_receipt()
            .map_err(|error| self.diagnose_error(&producer, error, &BTreeSet::new()))?;
        self.producer = Some(producer);
        Ok(Some(receipt.to_string()))
    }

    fn commit_batch(&mut self) -> Result<(), ConnectorError> {
        let mut producer = self.producer.take().ok_or_else(build_disconnected_error)?;
        if self.is_transactional()
            && let Err(error) = producer.commit_transaction()
        {
            return Err(self.diagnose_error(&producer, error, &BTreeSet::new()));
        }
        self.producer = Some(producer);
        self.fencing_count = 0;
        self.tracker.record_commit();
        Ok(())
    }

    fn disconnect(&mut self) {
        self.producer = None;
        self.mode = DeliveryMode::NoReceipts;
        self.tracker.disconnect();
        self.topic_cache = TopicCache::default();
    }

    fn can_commit_partially(&self) -> bool {
        false
    }

    fn get_downgrade_reason(&self) -> Option<String> {
        match &self.mode {
            DeliveryMode::GroupReceipts(writer) => writer.get_downgrade_reason(),
            _ => None,
        }
    }

    fn refresh_downgrade_reason(&mut self) -> Result<(), ConnectorError> {
        let DeliveryMode::GroupReceipts(writer) = &mut self.mode else {
            return Ok(());
        };
        let producer = self.producer.as_ref().ok_or_else(build_disconnected_error)?;
        let topics = self.topic_cache.list_existing_topics().chain(&self.context.topics);
        Ok(writer.recheck_grants(producer, topics.collect())?)
    }

    fn find_available_topics(&mut self, topics: &BTreeSet<String>) -> Result<BTreeSet<String>, ConnectorError> {
        let producer = self.producer.as_ref().ok_or_else(build_disconnected_error)?;
        Ok(describe_topics(producer, topics)?
            .into_iter()
            .filter(|(_, state)| state.is_writable())
            .map(|(topic, _)| topic.clone())
            .collect())
    }

    fn get_batch_timeout(&self) -> Option<Duration> {
        Some(self.settings.get_batch_timeout())
    }
}

fn collect_topics(batch: &[&Item]) -> BTreeSet<String> {
    // Unlike `collect`, `extend` does not first copy and sort the topics of all messages.
    let mut topics = BTreeSet::new();
    topics.extend(
        batch
            .iter()
            .flat_map(|item| &item.messages)
            .map(|message| &message.topic),
    );
    topics.into_iter().cloned().collect()
}

fn build_disconnected_error() -> ConnectorError {
    ConnectorError::new_transient(ErrorCode::KafkaUnreachable, "not connected to Kafka")
}
