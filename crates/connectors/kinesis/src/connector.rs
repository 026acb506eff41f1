//! The task type `Kinesis`.

use aws_sdk_kinesis::error::{ProvideErrorMetadata, SdkError};
use chrono::Utc;
use docflume_api::{Diagnostic, KinesisTask, StartPosition, Task, TaskType};
use docflume_connector::{
    Connector, ConnectorContext, ConnectorError, ScriptPlan, ShutdownSignal, Source, check_topic_or_script,
    downcast_task, downcast_task_mut,
};

use crate::error::{OperationError, convert_sdk_error};
use crate::service::KinesisService;
use crate::source::KinesisSource;

pub struct KinesisConnector {
    pub service: KinesisService,
}

impl Connector for KinesisConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::Kinesis
    }

    /// The stream and the start position are left to `check_access`, because a dry run does not require them.
    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic> {
        let task = downcast_task_mut::<KinesisTask>(task);
        check_topic_or_script(&task.topic, &mut task.script)
    }

    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan> {
        let task = downcast_task::<KinesisTask>(task);
        vec![ScriptPlan {
            input_description: Some(format!("the stream '{}'", task.stream)),
            sample_topic: Some("test/shardId-000000000000"),
            pins_start_position: true,
            guarantee: task.guarantee,
            ..ScriptPlan::for_raw_source(&task.topic, task.script.as_deref(), &task.format)
        }]
    }

    fn check_access(&self, context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        let task = context.get_definition::<KinesisTask>()?;
        let settings = context.get_service_settings()?;
        check_stream_settings(task).map_err(ConnectorError::Fatal)?;
        let runtime = &self.service.runtime;
        let client = self.service.create_client(settings, runtime)?;
        let summary_request = client.describe_stream_summary().stream_name(&task.stream);
        runtime
            .block_on(summary_request.send())?
            .map_err(convert_access_error)?;
        let shard_request = client.list_shards().stream_name(&task.stream).max_results(1);
        runtime.block_on(shard_request.send())?.map_err(convert_access_error)?;
        Ok(Some(format!("Found the stream '{}'.", task.stream)))
    }

    fn open_source(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Source>, ConnectorError> {
        let task = context.get_definition::<KinesisTask>()?;
        let runtime = self.service.runtime.with_shutdown(shutdown);
        let client = self.service.create_client(context.get_service_settings()?, &runtime)?;
        Ok(Box::new(KinesisSource::new(client, task.clone(), runtime)))
    }
}

fn check_stream_settings(task: &KinesisTask) -> Result<(), Diagnostic> {
    if task.stream.is_empty() {
        return Err(Diagnostic::new_invalid("the task needs a 'Stream'").with_setting("Stream"));
    }
    let message = if (task.start_position == StartPosition::AtTimestamp) != task.start_time.is_some() {
        "'StartTime' must be set if and only if 'StartPosition' is AtTimestamp"
    } else if task.start_time.is_some_and(|time| time > Utc::now()) {
        "'StartTime' is in the future, which Kinesis does not accept"
    } else {
        return Ok(());
    };
    Err(Diagnostic::new_invalid(message).with_setting("StartTime"))
}

fn convert_access_error(error: SdkError<impl OperationError>) -> ConnectorError {
    let diagnostic = convert_sdk_error(&error);
    match error.code() {
        Some("ResourceNotFoundException" | "ValidationException") => {
            ConnectorError::Fatal(diagnostic.with_setting("Stream"))
        }
        _ => ConnectorError::from_transient(diagnostic),
    }
}
