//! Converts input to output: decodes it, runs the script if there is one, and encodes the result.

use chrono::DateTime;
use docflume_common::Attributes;
use docflume_connector::{
    ConnectorContext, ConversionError, Endpoint, Message, Record, TombstonePolicy, find_named_queue,
};
use docflume_script::{Document, Loader, Script, ScriptResult};
use docflume_store::Body;

use crate::converter::Converter;
use crate::envelope::build_envelope;
use crate::error::Result;
use crate::work_item::{Ingestion, WorkItem};
use crate::write_set::convert_to_operations;

pub struct Transformer<'a> {
    pub context: &'a ConnectorContext,
    pub script: Option<&'a Script>,
    pub converter: Converter,
}

impl Transformer<'_> {
    /// Transforms the records in a prefix of `items`, and returns its length. The prefix is shorter than `items` if
    /// [`Script::run`] reaches its time or output limit.
    pub fn transform_records(&mut self, items: &mut [WorkItem], loader: &dyn Loader) -> Result<usize> {
        match self.script {
            Some(script) => self.run_script(script, items, loader),
            None => {
                self.convert_records(items)?;
                Ok(items.len())
            }
        }
    }

    /// Sets the messages of `work_item` to the encoded output of its script, or sets its error.
    pub fn apply_script_result(&mut self, work_item: &mut WorkItem, script_result: ScriptResult) -> Result<()> {
        let encode_result = match script_result {
            Ok(output) => output
                .messages
                .into_iter()
                .map(|message| self.encode_message(message))
                .collect(),
            Err(script_error) => Err(ConversionError::Record(script_error.to_string())),
        };
        match encode_result {
            Ok(messages) => work_item.item.messages = messages,
            Err(error) => record_item_error(work_item, error)?,
        }
        Ok(())
    }

    /// Returns `None` if `record` is skipped.
    pub fn build_script_input(
        &mut self,
        script: &Script,
        id: &str,
        record: &Record,
    ) -> Result<Option<Document>, ConversionError> {
        if self.is_skipped(record)? {
            return Ok(None);
        }
        let json = match &record.value {
            Some(value) => self.converter.decode_value(record, value)?,
            None => "{}".into(),
        };
        let body = Body::parse_named(&json, "the value").map_err(|error| ConversionError::Record(error.to_string()))?;
        let envelope = if script.reads_envelope() {
            Some(build_envelope(id, record, &mut self.converter)?)
        } else {
            None
        };
        Ok(Some(Document {
            json: body.into_json(),
            modified: DateTime::from_timestamp_micros(record.read_at_micros).unwrap_or_default(),
            is_deleted: record.value.is_none(),
            envelope,
            ..Document::default()
        }))
    }

    fn run_script(&mut self, script: &Script, items: &mut [WorkItem], loader: &dyn Loader) -> Result<usize> {
        let mut item_indexes = Vec::new();
        let mut inputs = Vec::new();
        for (index, work_item) in items.iter_mut().enumerate() {
            let Some(record) = work_item.item.record.as_deref() else {
                continue;
            };
            match self.build_script_input(script, &work_item.item.id, record) {
                Ok(Some(input)) => {
                    item_indexes.push(index);
                    inputs.push(input);
                }
                Ok(None) => {}
                Err(error) => record_item_error(work_item, error)?,
            }
        }
        if inputs.is_empty() {
            return Ok(items.len());
        }
        let writes_documents = self.context.plan.output == Endpoint::Documents;
        if writes_documents && script.reads_documents() {
            // Each run must see the writes of the earlier ones, so the ingester runs the script.
            for (index, input) in item_indexes.into_iter().zip(inputs) {
                items[index].ingestion = Some(
                    Ingestion {
                        input,
                        operations: None,
                    }
                    .into(),
                );
            }
            return Ok(items.len());
        }
        let script_results = script.run(&inputs, loader)?;
        let transformed_count = item_indexes.get(script_results.len()).copied().unwrap_or(items.len());
        for ((index, input), script_result) in item_indexes.into_iter().zip(inputs).zip(script_results) {
            if writes_documents {
                set_operations(&mut items[index], input, script_result);
            } else {
                self.apply_script_result(&mut items[index], script_result)?;
            }
        }
        Ok(transformed_count)
    }

    fn convert_records(&mut self, items: &mut [WorkItem]) -> Result<()> {
        for work_item in items {
            let Some(record) = work_item.item.record.as_deref() else {
                continue;
            };
            match self.convert_record(record) {
                Ok(Some(message)) => work_item.item.messages = vec![message],
                Ok(None) => {}
                Err(error) => record_item_error(work_item, error)?,
            }
        }
        Ok(())
    }

    /// Returns `None` if `record` is skipped. The partition key of a tombstone is the record's key as JSON, which
    /// identifies what the destination deletes.
    fn convert_record(&mut self, record: &Record) -> Result<Option<Message>, ConversionError> {
        if self.is_skipped(record)? {
            return Ok(None);
        }
        let topic = if self.context.reads_kafka() {
            &*record.topic
        } else {
            &self.context.topics[0]
        };
        let mut message = Message {
            topic: topic.into(),
            body: None,
            attributes: None,
        };
        match &record.value {
            Some(value) => message.body = Some(self.converter.convert_value(topic, record, value)?),
            None => {
                let partition_key = self.converter.decode_key(record)?;
                message.attributes = Some(
                    Attributes {
                        partition_key,
                        ..Attributes::default()
                    }
                    .into(),
                );
            }
        }
        Ok(Some(message))
    }

    /// Fails if `record` has a read error, or is a tombstone that the plan rejects.
    fn is_skipped(&self, record: &Record) -> Result<bool, ConversionError> {
        let plan = &self.context.plan;
        if let Some(read_error) = &record.read_error {
            return Err(ConversionError::Record(read_error.clone()));
        }
        if let Some(value) = &record.value {
            return Ok(plan.skips_blank_values && value.trim_ascii().is_empty());
        }
        match plan.tombstone_policy {
            TombstonePolicy::Forward => Ok(self.script.is_some_and(|script| !script.handles_deletes())),
            TombstonePolicy::Skip => Ok(true),
            TombstonePolicy::Reject { enabling_setting } => Err(ConversionError::Record(format!(
                "the message is a tombstone, and the task does not have '{enabling_setting}' set"
            ))),
        }
    }

    fn encode_message(&mut self, message: docflume_script::Message) -> Result<Message, ConversionError> {
        let docflume_script::Message {
            mut topic,
            body,
            attributes,
        } = message;
        if let Some(queue) = find_named_queue(&self.context.plan.queues, &topic) {
            topic.clone_from(&queue.name);
        }
        let body = body.map(|json| self.converter.encode_value(&topic, json)).transpose()?;
        Ok(Message {
            topic,
            body,
            attributes,
        })
    }
}

fn set_operations(work_item: &mut WorkItem, input: Document, script_result: ScriptResult) {
    match convert_to_operations(script_result) {
        Ok(operations) => {
            work_item.ingestion = Some(
                Ingestion {
                    input,
                    operations: Some(operations),
                }
                .into(),
            )
        }
        Err(error) => work_item.set_error(error.to_string()),
    }
}

/// Fails `work_item` if its record is the cause of `error`, and otherwise returns the error.
fn record_item_error(work_item: &mut WorkItem, error: ConversionError) -> Result<()> {
    match error {
        ConversionError::Record(reason) => work_item.set_error(reason),
        ConversionError::Pipeline(error) => return Err(error.into()),
    }
    Ok(())
}
