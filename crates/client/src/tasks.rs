//! Defines, tests and monitors tasks, and manages their dead letters.

use docflume_api::{
    Acls, AclsRequest, BackfillRequest, BackfillResult, ChangePreview, Count, ParkedCount, ParkedDocument, ParkedRetry,
    ParkedSelection, RecordTest, RecordTestResult, SavedTask, ScriptTest, ScriptTestResult, Task, TaskChange,
    TaskStatus, TaskTest,
};
use docflume_common::is_same_name;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::transport::{fetch_json, fetch_results, send_and_discard_body};

impl Database {
    /// Saves a task, and starts it.
    pub fn add_task(&self, task: impl Into<Task>) -> Result<SavedTask> {
        self.add_task_once(task, None)
    }

    /// Like [`add_task`](Self::add_task), but a repeated `request_id` returns the task that its first call added.
    pub fn add_task_once(&self, task: impl Into<Task>, request_id: Option<&str>) -> Result<SavedTask> {
        let request = self.build_request(Method::PUT, "admin/etl");
        fetch_json(request.query(&[("requestId", request_id)]).json(&task.into()))
    }

    /// Returns what `change` would resend, discard and delete, without applying it.
    pub fn preview_change(&self, change: &TaskChange) -> Result<ChangePreview> {
        fetch_json(self.build_request(Method::POST, "admin/etl/preview").json(change))
    }

    /// Replaces a task. A script that keeps its name keeps its position, unless it is in `scripts_to_reset`.
    pub fn update_task(&self, task_id: u64, task: impl Into<Task>, scripts_to_reset: &[&str]) -> Result<SavedTask> {
        let mut request = self.build_request(Method::PUT, "admin/etl").query(&[("id", task_id)]);
        for script_name in scripts_to_reset {
            request = request.query(&[("reset", script_name)]);
        }
        fetch_json(request.json(&task.into()))
    }

    pub fn set_task_enabled(&self, task_id: u64, is_enabled: bool) -> Result<()> {
        let request = self.build_task_request(task_id, Method::POST, "admin/tasks/state");
        send_and_discard_body(request.query(&[("disable", !is_enabled)]))
    }

    /// Restarts the script `script_name`, or all scripts of the task, from the beginning of the input.
    pub fn reset_task(&self, task_id: u64, script_name: Option<&str>) -> Result<()> {
        let request = self.build_task_request(task_id, Method::POST, "admin/etl/reset");
        send_and_discard_body(request.query(&[("transformationName", script_name)]))
    }

    /// Resends the current version of each selected document, without moving the scripts' positions.
    pub fn backfill_task(&self, task_id: u64, backfill: &BackfillRequest) -> Result<BackfillResult> {
        let request = self.build_task_request(task_id, Method::POST, "admin/etl/backfill");
        fetch_json(request.json(backfill))
    }

    pub fn delete_task(&self, task_id: u64) -> Result<()> {
        send_and_discard_body(self.build_task_request(task_id, Method::DELETE, "admin/tasks"))
    }

    pub fn list_tasks(&self) -> Result<Vec<Task>> {
        fetch_results(self.build_request(Method::GET, "etl/tasks"))
    }

    pub fn get_task(&self, task_id: u64) -> Result<Task> {
        self.list_tasks()?
            .into_iter()
            .find(|task| task.get_id() == task_id)
            .ok_or_else(|| build_unknown_task_error(task_id))
    }

    pub fn get_task_by_name(&self, name: &str) -> Result<Task> {
        self.list_tasks()?
            .into_iter()
            .find(|task| is_same_name(task.get_name(), name))
            .ok_or_else(|| Error::not_found(format!("there is no task named '{name}'")))
    }

    pub fn list_task_statuses(&self) -> Result<Vec<TaskStatus>> {
        fetch_results(self.build_request(Method::GET, "etl/status"))
    }

    pub fn task_status(&self, task_id: u64) -> Result<TaskStatus> {
        self.list_task_statuses()?
            .into_iter()
            .find(|status| status.task_id == task_id)
            .ok_or_else(|| build_unknown_task_error(task_id))
    }

    /// Returns the Kafka ACLs that a task needs, with the commands that grant them.
    pub fn get_task_acls(&self, task_id: u64, acls_request: &AclsRequest) -> Result<Acls> {
        let request = self
            .build_task_request(task_id, Method::GET, "admin/etl/acls")
            .query(&[("principal", &acls_request.principal)])
            .query(&[("commandConfig", &acls_request.command_config)]);
        fetch_json(request)
    }

    /// Checks a task's connection, topics and grants, without publishing anything or interrupting the task.
    pub fn test_task(&self, task_id: u64) -> Result<TaskTest> {
        fetch_json(self.build_task_request(task_id, Method::POST, "admin/etl/test"))
    }

    /// Returns what a script would publish for one document.
    pub fn dry_run_document(&self, test: ScriptTest) -> Result<ScriptTestResult> {
        fetch_json(self.build_request(Method::POST, "admin/etl/queue/test").json(&test))
    }

    /// Returns what the script of a task that reads an external source would do with one record.
    pub fn dry_run_record(&self, test: RecordTest) -> Result<RecordTestResult> {
        fetch_json(self.build_request(Method::POST, "admin/queue-sink/test").json(&test))
    }

    /// Returns one page of the dead letters of a task, or of its script `script_name`.
    pub fn list_dead_letters(
        &self,
        task_id: u64,
        script_name: Option<&str>,
        start_index: usize,
        max_count: usize,
    ) -> Result<Vec<ParkedDocument>> {
        let request = self
            .build_task_request(task_id, Method::GET, "etl/parked")
            .query(&[("script", script_name)])
            .query(&[("start", start_index), ("pageSize", max_count)]);
        fetch_results(request)
    }

    /// Counts the selected dead letters. The result can limit a later retry or discard to exactly these.
    pub fn count_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<ParkedCount> {
        let request = self.build_task_request(task_id, Method::POST, "admin/etl/parked/count");
        fetch_json(request.json(selection))
    }

    /// Runs the selected dead letters through their script again. A version stays parked if a later change of its
    /// document has been published, unless `selection` names it or has `include_superseded`.
    pub fn retry_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<ParkedRetry> {
        let request = self.build_task_request(task_id, Method::POST, "admin/etl/parked/retry");
        fetch_json(request.json(selection))
    }

    /// Removes the selected dead letters unpublished, and returns their number. The documents stay in the database.
    pub fn discard_dead_letters(&self, task_id: u64, selection: &ParkedSelection) -> Result<usize> {
        let request = self.build_task_request(task_id, Method::POST, "admin/etl/parked/dismiss");
        let reply: Count = fetch_json(request.json(selection))?;
        Ok(reply.count as usize)
    }

    fn build_task_request(&self, task_id: u64, method: Method, path: &str) -> RequestBuilder {
        self.build_request(method, path).query(&[("key", task_id)])
    }
}

fn build_unknown_task_error(task_id: u64) -> Error {
    Error::not_found(format!("there is no task with the id {task_id}"))
}
