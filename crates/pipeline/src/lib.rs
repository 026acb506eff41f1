//! Runs the scripts of tasks: read, transform, deliver, checkpoint, retry and report.
//!
//! ```text
//! store or source ──▶ reader ──batch──▶ runner ──send, commit──▶ destination
//!         ▲           (script)            │
//!         └───────── stage, confirm ──────┘
//! ```
//!
//! Each script is a [`Job`] with a reader thread and a runner thread. The pipeline knows no task type: it follows the
//! [`ScriptPlan`](docflume_connector::ScriptPlan) that the task's connector has declared.

mod awaited_topics;
mod batch_buffer;
mod batch_sizer;
mod change_reader;
mod cloud_event;
mod committer;
mod config;
mod converter;
mod cursor_owner;
mod deliverer;
mod dry_run;
mod durable_store;
mod envelope;
mod error;
mod ingester;
mod job;
mod job_state;
mod key_order;
mod key_queues;
mod monitor;
mod position_tracker;
mod progress;
mod record_reader;
mod recovery;
mod runner;
mod script_input;
#[cfg(test)]
mod tests;
mod transaction_assembler;
mod transformer;
mod work_item;
mod write_set;

pub use awaited_topics::{describe_awaited_topics, list_waiting_successors};
pub use config::PipelineConfig;
pub use dry_run::{DryRun, DryRunOutput, DryRunResult};
pub use durable_store::{CheckpointPolicy, CommitHandle, DurableStore, get_log_path};
pub use error::{PipelineError, describe_store_error};
pub use job::Job;
pub use monitor::Monitor;
