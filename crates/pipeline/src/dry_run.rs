//! Runs a script on one document or record as its job would, without publishing or storing anything.

use docflume_api::{Diagnostic, Format};
use docflume_connector::{
    ConnectorContext, ConnectorRegistry, ConversionError, Endpoint, Item, Message, MessagePreview, Record,
};
use docflume_script::{Script, ScriptResult, SourcePosition, Write};
use docflume_store::Snapshot;

use crate::converter::{Converter, encode_bytes};
use crate::error::{PipelineError, Result};
use crate::script_input::{SnapshotLoader, build_sample_input};
use crate::transformer::Transformer;
use crate::work_item::{Origin, WorkItem};
use crate::write_set::{WriteError, WriteSet};

pub struct DryRun<'a> {
    pub context: &'a ConnectorContext,
    pub script: &'a Script,
    pub registry: &'a ConnectorRegistry,
}

#[derive(Debug, Default)]
pub struct DryRunResult {
    pub output: DryRunOutput,
    /// The lines that the script has logged.
    pub debug_output: Vec<String>,
}

#[derive(Debug, Default)]
pub enum DryRunOutput {
    /// The script does not run on this input.
    #[default]
    Skipped,
    /// The bodies are JSON, whatever the output format is.
    Messages(Vec<(Message, MessagePreview)>),
    Writes(Vec<Write>),
    /// The input would become a dead letter. `position` is that of an error in the script.
    Failed {
        reason: String,
        position: Option<SourcePosition>,
    },
}

impl DryRun<'_> {
    /// The change is an update if it has a `previous` version. For a deletion, that defaults to `document`.
    pub fn run_on_document(
        &self,
        document: docflume_store::Document,
        is_deleted: bool,
        previous: Option<docflume_store::Document>,
        snapshot: &Snapshot,
    ) -> Result<DryRunResult> {
        if is_deleted && !self.script.handles_deletes() {
            return Ok(DryRunResult::default());
        }
        let input = build_sample_input(document, is_deleted, previous);
        let (script_result, debug_output) = self.script.dry_run(&input, &SnapshotLoader(snapshot))?;
        let output = self.preview_messages(WorkItem::from_document(input, Origin::Source), script_result)?;
        Ok(DryRunResult { output, debug_output })
    }

    /// Fails with [`PipelineError::Setup`] if `record` cannot be decoded.
    pub fn run_on_record(&self, id: String, record: Record, snapshot: Snapshot) -> Result<DryRunResult> {
        let input = self.create_transformer().build_script_input(self.script, &id, &record);
        let Some(input) = input.map_err(Diagnostic::new_invalid)? else {
            return Ok(DryRunResult::default());
        };
        let write_set = WriteSet::new(snapshot);
        let (script_result, debug_output) = self.script.dry_run(&input, &write_set)?;
        let output = match script_result {
            Ok(output) if self.context.plan.output == Endpoint::Documents => {
                validate_writes(output.writes, &write_set)?
            }
            _ => self.preview_messages(WorkItem::from_source(Item::from_record(id, record)), script_result)?,
        };
        Ok(DryRunResult { output, debug_output })
    }

    /// The transformer uses JSON in place of Avro, so that a dry run registers no schema.
    fn create_transformer(&self) -> Transformer<'_> {
        let input_format = if self.context.plan.input_format == Format::Bytes {
            Format::Bytes
        } else {
            Format::Json
        };
        let converter = Converter {
            input_format,
            output_format: Format::Json,
            codec: None,
        };
        Transformer {
            context: self.context,
            script: Some(self.script),
            converter,
        }
    }

    fn preview_messages(&self, mut work_item: WorkItem, script_result: ScriptResult) -> Result<DryRunOutput> {
        let position = script_result.as_ref().err().and_then(|error| error.position);
        self.create_transformer()
            .apply_script_result(&mut work_item, script_result)?;
        let WorkItem { item, error, .. } = work_item;
        if let Some(reason) = error {
            return Ok(DryRunOutput::Failed { reason, position });
        }
        let previews = match self.build_previews(&item) {
            Ok(previews) => previews,
            Err(error) => {
                return Ok(DryRunOutput::Failed {
                    reason: error.to_string(),
                    position: None,
                });
            }
        };
        Ok(DryRunOutput::Messages(
            item.messages.into_iter().zip(previews).collect(),
        ))
    }

    fn build_previews(&self, item: &Item) -> Result<Vec<MessagePreview>, ConversionError> {
        for message in &item.messages {
            self.check_output_format(message)?;
        }
        let previews = self.registry.get_broker().preview_messages(self.context, item);
        previews.map_err(|error| ConversionError::Record(error.message))
    }

    /// Checks that `message` can be encoded, as far as that is possible without a schema registry.
    fn check_output_format(&self, message: &Message) -> Result<(), ConversionError> {
        let Some(body) = &message.body else { return Ok(()) };
        let json = String::from_utf8_lossy(body);
        match (self.context.plan.output_format, &self.context.output_schema) {
            (Format::Bytes, _) => {
                encode_bytes(&message.topic, &json)?;
            }
            (Format::Avro, Some(schema)) => {
                let checked = self
                    .registry
                    .get_codec_provider()
                    .and_then(|provider| provider.check_value(schema, &json));
                checked.map_err(|error| ConversionError::Record(error.message))?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn validate_writes(writes: Vec<Write>, write_set: &WriteSet) -> Result<DryRunOutput> {
    match write_set.add_writes(&writes) {
        Ok(()) => Ok(DryRunOutput::Writes(writes)),
        Err(WriteError::Read(error)) => Err(PipelineError::Store(error)),
        Err(record_error) => Ok(DryRunOutput::Failed {
            reason: record_error.to_string(),
            position: None,
        }),
    }
}
