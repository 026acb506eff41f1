//! The `TextFiles` task type.

use chrono::{DateTime, Utc};
use docflume_api::{Diagnostic, FilesTask, Format, Task, TaskType};
use docflume_connector::{
    BatchLimits, Connector, ConnectorContext, ConnectorError, FileAccess, ScriptPlan, ShutdownSignal, Source,
    check_range, check_topic_or_script, downcast_task, downcast_task_mut,
};
use docflume_object_storage::{StorageLocation, StorageService};
use encoding_rs::Encoding;

use crate::bucket_store::BucketFileStore;
use crate::file_pattern::FilePattern;
use crate::file_store::FileStore;
use crate::lines::MAX_WHOLE_LINE_BYTES;
use crate::local_store::{LocalFileStore, check_directory_readable};
use crate::source::FileSource;

const MAX_BATCH_LINE_COUNT: u32 = 1_000_000;
const MAX_INTERVAL_SECONDS: u32 = 86_400;
/// Larger than the default, because lines are so cheap to read that the pauses between transactions limit throughput.
const MAX_BATCH_BYTES: usize = 32 << 20;

pub struct FilesConnector {
    pub storage: StorageService,
}

impl Connector for FilesConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::TextFiles
    }

    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task_mut::<FilesTask>(task);
        check_topic_or_script(&task.topic, &mut task.script)?;
        check_range("BatchSize", task.batch_size, 1..=MAX_BATCH_LINE_COUNT)?;
        check_range("MaxLineBytes", task.max_line_bytes, 1..=MAX_WHOLE_LINE_BYTES as u32)?;
        check_range("PollSeconds", task.poll_seconds, 1..=MAX_INTERVAL_SECONDS)?;
        check_range(
            "FinishedAfterSeconds",
            task.finished_after_seconds,
            1..=MAX_INTERVAL_SECONDS,
        )
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<FilesTask>(task);
        let base_plan = ScriptPlan::for_raw_source(&task.topic, task.script.as_deref(), &task.format);
        let batch_limits = BatchLimits {
            max_item_count: task.batch_size as usize,
            max_bytes: MAX_BATCH_BYTES,
            linger: None,
        };
        vec![ScriptPlan {
            input_description: Some(format!("the directory '{}'", task.directory)),
            sample_topic: Some("file:///test.txt"),
            skips_blank_values: base_plan.input_format == Format::Json,
            batch_limits,
            guarantee: task.guarantee,
            ..base_plan
        }]
    }

    fn describe_file_access(&self, task: &Task, _time: DateTime<Utc>) -> Option<FileAccess> {
        let task = downcast_task::<FilesTask>(task);
        // A task with an invalid pattern reads nothing, and `check_access` rejects it.
        let pattern = FilePattern::parse(&task.pattern).ok()?;
        Some(FileAccess::Read {
            directory: task.directory.clone(),
            matches_path: Box::new(move |path| pattern.matches_path(path)),
        })
    }

    fn check_access(&self, context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        let task = context.get_definition::<FilesTask>()?;
        parse_encoding(&task.encoding).map_err(ConnectorError::Fatal)?;
        FilePattern::parse(&task.pattern).map_err(ConnectorError::Fatal)?;
        let description = match self.storage.resolve_location(context, &task.directory)? {
            StorageLocation::Bucket(bucket) => bucket.check_access(&self.storage.runtime)?,
            StorageLocation::Local(directory) => {
                check_directory_readable(&directory).map_err(ConnectorError::Fatal)?;
                format!("The directory {} can be read.", directory.display())
            }
        };
        Ok(Some(description))
    }

    fn open_source(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Source>, ConnectorError> {
        let task = context.get_definition::<FilesTask>()?;
        let store: Box<dyn FileStore> = match self.storage.resolve_location(context, &task.directory)? {
            StorageLocation::Bucket(bucket) => Box::new(BucketFileStore::new(
                bucket,
                task,
                self.storage.runtime.with_shutdown(shutdown),
            )),
            StorageLocation::Local(directory) => {
                Box::new(LocalFileStore::open(directory).map_err(ConnectorError::from_transient)?)
            }
        };
        let pattern = FilePattern::parse(&task.pattern).map_err(ConnectorError::Fatal)?;
        let encoding = parse_encoding(&task.encoding).map_err(ConnectorError::Fatal)?;
        Ok(Box::new(FileSource::new(store, task, encoding, pattern)))
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, Diagnostic> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let message = format!(
            "unknown 'Encoding' '{label}': expected a label such as utf-8, utf-16le, windows-1252 or shift_jis"
        );
        Diagnostic::new_invalid(message).with_setting("Encoding")
    })
}
