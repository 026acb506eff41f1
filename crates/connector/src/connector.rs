//! The trait that implements one task type.

use chrono::{DateTime, Utc};
use docflume_api::{Diagnostic, ErrorCode, Task, TaskType};

use crate::context::ConnectorContext;
use crate::destination::Destination;
use crate::error::ConnectorError;
use crate::file_access::FileAccess;
use crate::plan::ScriptPlan;
use crate::shutdown::ShutdownSignal;
use crate::source::Source;

/// Every `task` that is passed to a method has the type that [`Connector::get_task_type`] returns.
pub trait Connector: Send + Sync {
    fn get_task_type(&self) -> TaskType;

    /// Checks the settings of `task` without using the network, and normalizes them, for example by naming unnamed
    /// scripts. The caller checks the task's name, its connection strings, its JavaScript and its registry settings.
    fn validate_task(&self, task: &mut Task) -> Result<(), Diagnostic>;

    /// Copies from `previous_task` the settings that an update leaves unset to keep them.
    fn inherit_settings(&self, _task: &mut Task, _previous_task: &Task) {}

    /// Returns one plan for each of [`Task::list_script_names`], in that order. It must depend only on `task`, which
    /// has passed `validate_task`.
    fn plan_scripts(&self, task: &Task) -> Vec<ScriptPlan>;

    /// Describes the files that `task` would read or write at `time`, so that conflicts between tasks can be detected.
    fn describe_file_access(&self, _task: &Task, _time: DateTime<Utc>) -> Option<FileAccess> {
        None
    }

    /// Connects to the task's service, and returns a sentence that describes the result, or `None` if there is no such
    /// service. [`ConnectorError::Fatal`] prevents saving the task. Any other error only fails the task's test.
    fn check_access(&self, _context: &ConnectorContext) -> Result<Option<String>, ConnectorError> {
        Ok(None)
    }

    /// Called if the input of the plan is [`Endpoint::Connector`](crate::Endpoint::Connector).
    fn open_source(
        &self,
        context: &ConnectorContext,
        _shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Source>, ConnectorError> {
        let message = format!("the connector for the task type {:?} has no source", context.task_type);
        Err(ConnectorError::new_fatal(ErrorCode::Internal, message))
    }

    /// Called if the output of the plan is [`Endpoint::Connector`](crate::Endpoint::Connector). It does not connect
    /// yet.
    fn open_destination(
        &self,
        context: &ConnectorContext,
        _shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        let message = format!(
            "the connector for the task type {:?} has no destination",
            context.task_type
        );
        Err(ConnectorError::new_fatal(ErrorCode::Internal, message))
    }
}

/// Returns the argument of a [`Connector`] method as the connector's definition type `T`.
///
/// # Panics
///
/// If `task` has another type, which the registry rules out.
pub fn downcast_task<'a, T>(task: &'a Task) -> &'a T
where
    &'a T: TryFrom<&'a Task, Error = TaskType>,
{
    task.try_into()
        .expect("the registry selects the connector by task type")
}

/// The mutable form of [`downcast_task`].
pub fn downcast_task_mut<'a, T>(task: &'a mut Task) -> &'a mut T
where
    &'a mut T: TryFrom<&'a mut Task, Error = TaskType>,
{
    task.try_into()
        .expect("the registry selects the connector by task type")
}
