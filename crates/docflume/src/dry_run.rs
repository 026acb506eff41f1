//! Runs the script of an unsaved task on one document or record, and reports its output in the API's types.

use std::collections::BTreeMap;

use chrono::Utc;
use docflume_api::{
    Diagnostic, ErrorCode, RecordTest, RecordTestResult, ScriptTest, ScriptTestResult, Task, TestedActions,
    TestedAttributes, TestedError, TestedMessage, TestedPut, TestedQueue,
};
use docflume_common::Attributes;
use docflume_connector::{Endpoint, Message, MessagePreview, Record};
use docflume_pipeline::{DryRun, DryRunOutput, DryRunResult, PipelineConfig};
use docflume_script::{Script, Write};
use docflume_store::Body;
use serde_json::value::RawValue;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::task_editor::is_unnamed;
use crate::validation::validate_task;

/// The topic of the record, if the plan has neither a sample topic nor topics.
const DEFAULT_SAMPLE_TOPIC: &str = "test";

impl Database {
    /// Returns the messages that a script would publish for one document, as JSON whatever the task's format is.
    pub fn dry_run_document(&self, request: ScriptTest) -> Result<ScriptTestResult> {
        let ScriptTest {
            document_id,
            is_delete,
            previous,
            configuration,
        } = request;
        let (config, script) = self.compile_only_script(configuration.into())?;
        let snapshot = self.store.take_snapshot()?;
        let Some(document) = snapshot.get_document(&document_id)? else {
            let message = format!("there is no document '{document_id}'");
            return Err(Diagnostic::new(ErrorCode::DocumentNotFound, message).into());
        };
        let collection = snapshot.get_collection_name(&document_id)?.unwrap_or_default();
        if !config.to_subscription().scope.includes(&collection) {
            return Err(Error::new_invalid(format!(
                "'{document_id}' is in the collection '{collection}', which the script does not cover"
            )));
        }
        let parse_previous = |json: Box<RawValue>| Body::parse_named(json.get(), "'Previous'");
        let previous_body = previous.map(parse_previous).transpose()?;
        let previous = previous_body.map(|body| document.with_body(body));
        let stored_id = document.id.clone();
        let dry_run = DryRun {
            context: &config.context,
            script: &script,
            registry: &self.registry,
        };
        let report = build_report(
            stored_id,
            dry_run.run_on_document(document, is_delete, previous, &snapshot)?,
        )?;
        Ok(ScriptTestResult {
            summary: report.summary,
            transformation_errors: report.transformation_errors,
            debug_output: report.debug_output,
        })
    }

    /// Returns the messages or the writes that the script of a task that reads records would produce for one record.
    pub fn dry_run_record(&self, request: RecordTest) -> Result<RecordTestResult> {
        let RecordTest {
            configuration,
            message,
            key,
            headers,
        } = request;
        let (config, script) = self.compile_only_script(configuration)?;
        let plan = &config.context.plan;
        if plan.input == Endpoint::Documents {
            return Err(Error::new_invalid(
                "a script that reads documents is tested on a document",
            ));
        }
        let first_topic = plan.topics.first().map(String::as_str);
        let topic = plan.sample_topic.or(first_topic).unwrap_or(DEFAULT_SAMPLE_TOPIC);
        let now = Utc::now();
        let record = Record {
            topic: topic.into(),
            timestamp: now,
            read_at_micros: now.timestamp_micros(),
            key: key.map(String::into_bytes),
            value: message.map(Into::into),
            headers: headers
                .iter()
                .map(|(name, value)| (name.as_str(), Some(value.as_bytes())))
                .collect(),
            ..Record::default()
        };
        let id = format!("{topic}/0/0");
        let dry_run = DryRun {
            context: &config.context,
            script: &script,
            registry: &self.registry,
        };
        let result = dry_run.run_on_record(id.clone(), record, self.store.take_snapshot()?)?;
        build_report(id, result)
    }

    fn compile_only_script(&self, mut task: Task) -> Result<(PipelineConfig, Script)> {
        validate_task(&self.registry, &mut task)?;
        if is_unnamed(&task) {
            task.set_name(task.build_default_name());
        }
        let Ok([config]) = <[PipelineConfig; 1]>::try_from(self.get_planner().plan_scripts(&task)) else {
            return Err(Error::new_invalid("a script test takes exactly one script"));
        };
        match config.compile_script()? {
            Some(script) => Ok((config, script)),
            None => Err(Error::new_invalid(
                "the task has no script for a dry run: save it, and test the task instead",
            )),
        }
    }
}

fn build_report(input_id: String, result: DryRunResult) -> Result<RecordTestResult> {
    let mut report = RecordTestResult {
        debug_output: result.debug_output,
        ..RecordTestResult::default()
    };
    match result.output {
        DryRunOutput::Skipped => {}
        DryRunOutput::Messages(messages) => report.summary = group_by_topic(messages),
        DryRunOutput::Writes(writes) => report.actions = to_tested_actions(writes)?,
        DryRunOutput::Failed { reason, position } => report.transformation_errors.push(TestedError {
            date: Utc::now(),
            document_id: input_id,
            error: reason,
            line: position.map(|position| position.line),
            column: position.map(|position| position.column),
        }),
    }
    Ok(report)
}

fn to_tested_actions(writes: Vec<Write>) -> Result<TestedActions> {
    let mut actions = TestedActions::default();
    for Write { id, json, .. } in writes {
        let Some(json) = json else {
            actions.delete_document.push(id);
            continue;
        };
        let data = RawValue::from_string(json)
            .map_err(|error| Error::Internal(format!("the script's put of '{id}' is not JSON: {error}")))?;
        actions.put_document.push(TestedPut { id, data });
    }
    Ok(actions)
}

/// The topics are in the order of their first messages.
fn group_by_topic(messages: Vec<(Message, MessagePreview)>) -> Vec<TestedQueue> {
    let mut queues: Vec<TestedQueue> = Vec::new();
    for (message, preview) in messages {
        let tested_message = TestedMessage {
            body: message.body.map(|json| String::from_utf8_lossy(&json).into()),
            attributes: message.attributes.map(|attributes| to_tested_attributes(*attributes)),
            key: preview.key,
            headers: preview.headers,
        };
        match queues.iter_mut().find(|queue| queue.queue_name == message.topic) {
            Some(queue) => queue.messages.push(tested_message),
            None => queues.push(TestedQueue {
                queue_name: message.topic,
                messages: vec![tested_message],
            }),
        }
    }
    queues
}

fn to_tested_attributes(attributes: Attributes) -> TestedAttributes {
    TestedAttributes {
        id: attributes.id,
        event_type: attributes.event_type,
        source: attributes.source,
        partition_key: attributes.partition_key,
        data_schema: attributes.data_schema,
        subject: attributes.subject,
        time: attributes.time,
        headers: to_map_unless_empty(attributes.headers),
        extensions: to_map_unless_empty(attributes.extensions),
    }
}

fn to_map_unless_empty(pairs: Vec<(String, String)>) -> Option<BTreeMap<String, String>> {
    (!pairs.is_empty()).then(|| pairs.into_iter().collect())
}
