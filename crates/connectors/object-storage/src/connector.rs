//! The `ObjectStorage` task type.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use docflume_api::{Diagnostic, Format, Formats, MAIN_SCRIPT_NAME, ObjectStorageTask, Task, TaskType};
use docflume_connector::{
    BatchLimits, Codec, CodecProvider, Connector, ConnectorContext, ConnectorError, Destination, Endpoint, FileAccess,
    SampleOutput, ScriptPlan, ShutdownSignal, TombstonePolicy, build_format_error, check_range, check_topic_list,
    downcast_task,
};
use rustix::fs::Access;

use crate::bucket::Bucket;
use crate::directory_error::build_directory_error;
use crate::layout::ObjectLayout;
use crate::manifest::MANIFEST_ROOT;
use crate::object_key::{TOPICS_DIRECTORY, build_object_stem, get_extension};
use crate::storage::{StorageLocation, StorageService};
use crate::uploader::Uploader;

const MAX_FLUSH_RECORD_COUNT: u32 = 10_000_000;
const MAX_FLUSH_BYTES: u32 = 1 << 30;
const MAX_FLUSH_SECONDS: u32 = 86_400;

pub struct ObjectStorageConnector {
    pub storage: StorageService,
    /// `None` in a build without Avro.
    pub codec_provider: Option<Arc<dyn CodecProvider>>,
}

impl ObjectStorageConnector {
    fn open_codec(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Codec>>, Diagnostic> {
        match &self.codec_provider {
            Some(provider) if context.registry_settings.is_some() => Ok(Some(provider.open_codec(context)?)),
            _ => Ok(None),
        }
    }
}

impl Connector for ObjectStorageConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::ObjectStorage
    }

    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task::<ObjectStorageTask>(task);
        if task.format.schema.is_some() && task.format.input == Some(Format::Avro) {
            return Err(build_format_error(
                "Schema",
                "Avro input keeps its own schemas, so 'Schema' does not apply",
            ));
        }
        check_topic_list("Topics", &task.topics)?;
        check_range("FlushRecords", task.flush_records, 1..=MAX_FLUSH_RECORD_COUNT)?;
        check_range("FlushBytes", task.flush_bytes, 1..=MAX_FLUSH_BYTES)?;
        check_range("FlushSeconds", task.flush_seconds, 1..=MAX_FLUSH_SECONDS)
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<ObjectStorageTask>(task);
        let tombstone_policy = if task.skip_tombstones {
            TombstonePolicy::Skip
        } else {
            TombstonePolicy::Reject {
                enabling_setting: "SkipTombstones",
            }
        };
        let batch_limits = BatchLimits {
            max_item_count: task.flush_records as usize,
            max_bytes: task.flush_bytes as usize,
            linger: Some(Duration::from_secs(task.flush_seconds.into())),
        };
        vec![ScriptPlan {
            input_format: get_input_format(&task.format),
            output_format: get_output_format(&task.format),
            topics: task.topics.clone(),
            tombstone_policy,
            batch_limits,
            ..ScriptPlan::new(MAIN_SCRIPT_NAME, Endpoint::Kafka, Endpoint::Connector, &task.format)
        }]
    }

    fn describe_file_access(&self, task: &Task, time: DateTime<Utc>) -> Option<FileAccess> {
        let task = downcast_task::<ObjectStorageTask>(task);
        let extension = get_extension(get_output_format(&task.format));
        let build_sample = |topic: &String| {
            let stem = build_object_stem(task.partitioning, topic, 0, 0, time);
            SampleOutput {
                topic: topic.clone(),
                relative_path: format!("{stem}.{extension}"),
            }
        };
        Some(FileAccess::Write {
            directory: task.directory.clone(),
            sample_outputs: task.topics.iter().map(build_sample).collect(),
        })
    }

    fn check_access(&self, context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        let task = context.get_definition::<ObjectStorageTask>()?;
        let description = match self.storage.resolve_location(context, &task.directory)? {
            StorageLocation::Bucket(bucket) => bucket.check_access(&self.storage.runtime)?,
            StorageLocation::Local(directory) => {
                check_writable(&directory.join(MANIFEST_ROOT))?;
                for topic in &task.topics {
                    check_writable(&directory.join(TOPICS_DIRECTORY).join(topic))?;
                }
                format!("The directory {} can be written.", directory.display())
            }
        };
        Ok(Some(description))
    }

    fn open_destination(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        let task = context.get_definition::<ObjectStorageTask>()?;
        let bucket = match self.storage.resolve_location(context, &task.directory)? {
            StorageLocation::Bucket(bucket) => bucket,
            StorageLocation::Local(directory) => {
                Bucket::open_local(&directory).map_err(ConnectorError::from_transient)?
            }
        };
        let layout = ObjectLayout {
            partitioning: task.partitioning,
            format: context.plan.output_format,
            codec: self.open_codec(context).map_err(ConnectorError::Fatal)?,
        };
        let runtime = self.storage.runtime.with_shutdown(shutdown);
        Ok(Box::new(Uploader::new(bucket, layout, runtime)))
    }
}

fn get_input_format(formats: &Formats) -> Format {
    match formats.input {
        Some(input_format) => input_format,
        None if formats.output == Some(Format::Bytes) => Format::Bytes,
        None => Format::Json,
    }
}

fn get_output_format(formats: &Formats) -> Format {
    formats.output.unwrap_or_else(|| get_input_format(formats))
}

/// Checks that `directory` is writable or can be created, without creating it.
fn check_writable(directory: &Path) -> Result<(), ConnectorError> {
    let existing_path = directory
        .ancestors()
        .find(|path| path.symlink_metadata().is_ok())
        .unwrap_or(directory);
    let build_error = |predicate: &str| {
        ConnectorError::Fatal(build_directory_error(format!(
            "in 'Folder': {} {predicate}",
            existing_path.display()
        )))
    };
    if !existing_path.is_dir() {
        return Err(build_error("is not a directory"));
    }
    rustix::fs::access(existing_path, Access::WRITE_OK | Access::EXEC_OK)
        .map_err(|error| build_error(&format!("cannot be written: {error}")))
}
