//! Records the activity of a script, and derives its status from that.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use docflume_api::{Diagnostic, Fault, Guarantee, Health, ScriptStatus};
use docflume_connector::{Lag, ScriptPlan};
use docflume_store::Backlog;
use parking_lot::Mutex;

use crate::config::PipelineConfig;
use crate::work_item::{WorkItem, count_inputs};

const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// Prevents an overflow. The backoff reaches [`MAX_BACKOFF`] much earlier.
const MAX_BACKOFF_EXPONENT: u32 = 16;
/// A script is stalled if input has waited this long, plus the linger time, without a commit.
const STALL_THRESHOLD: Duration = Duration::from_secs(5);
/// The time constant of the moving average of the rate.
const RATE_WINDOW_SECONDS: f64 = 3.0;
const MAX_LOGGED_DEAD_LETTERS_PER_BATCH: u64 = 3;

/// It is passed on when a job is replaced, so that editing a script does not reset its counters.
#[derive(Default)]
pub struct Monitor(Mutex<State>);

#[derive(Default)]
struct State {
    /// Whether the script has been idle or has delivered a batch since it was started.
    has_connected: bool,
    /// The time of the last delivery, or else of the start.
    last_active_at: Option<Instant>,
    processed_count: u64,
    failed_count: u64,
    message_count: u64,
    error_count: u64,
    /// The moving average of inputs per second, as of `last_active_at`.
    rate: f64,
    last_commit_at: Option<DateTime<Utc>>,
    last_error: Option<Fault>,
    /// Set while the last attempt has failed.
    next_retry_at: Option<DateTime<Utc>>,
    consecutive_failure_count: u32,
    is_halted: bool,
    downgrade_reason: Option<String>,
    source_lag: Lag,
    /// The number of records that have been read from the source but not delivered.
    in_flight_count: u64,
    /// The time since which some records have been pending without a commit.
    pending_since: Option<Instant>,
}

impl Monitor {
    /// Whether the script has stopped on an error that is not retried.
    pub fn is_halted(&self) -> bool {
        self.0.lock().is_halted
    }

    pub(crate) fn record_restart(&self) {
        let mut state = self.0.lock();
        state.has_connected = false;
        state.next_retry_at = None;
        state.downgrade_reason = None;
        state.is_halted = false;
        state.consecutive_failure_count = 0;
        state.pending_since = None;
        state.record_activity(0);
    }

    pub(crate) fn set_downgrade_reason(&self, new_reason: Option<String>) {
        let mut state = self.0.lock();
        if let Some(reason) = &new_reason
            && new_reason != state.downgrade_reason
        {
            tracing::warn!("delivering at least once: {reason}");
        }
        state.downgrade_reason = new_reason;
    }

    /// Records that a source has returned `items` and has `lag` left. Returns whether no record is pending.
    pub(crate) fn record_read(&self, items: &[WorkItem], lag: Lag) -> bool {
        let mut state = self.0.lock();
        state.source_lag = lag;
        state.in_flight_count += count_inputs(items) as u64;
        let is_idle = state.count_pending_records() == 0;
        if is_idle {
            state.pending_since = None;
        } else if state.pending_since.is_none() {
            state.pending_since = Some(Instant::now());
        }
        is_idle
    }

    pub(crate) fn record_recovery(&self) {
        self.0.lock().record_recovery();
    }

    pub(crate) fn record_delivery(&self, items: &[WorkItem]) {
        let input_count = count_inputs(items) as u64;
        let mut failed_count = 0;
        let mut message_count = 0;
        for WorkItem {
            item, ingestion, error, ..
        } in items
        {
            let Some(error) = error else {
                message_count += item.messages.len() + usize::from(ingestion.is_some());
                continue;
            };
            failed_count += 1;
            if failed_count <= MAX_LOGGED_DEAD_LETTERS_PER_BATCH {
                tracing::warn!(document = ?item.id, ?error, "parked a document");
            }
        }
        let mut state = self.0.lock();
        state.record_recovery();
        state.record_activity(input_count);
        state.in_flight_count = state.in_flight_count.saturating_sub(input_count);
        state.pending_since = (state.count_pending_records() > 0).then(Instant::now);
        state.processed_count += input_count - failed_count;
        state.failed_count += failed_count;
        state.message_count += message_count as u64;
        if input_count > 0 {
            state.last_commit_at = Some(Utc::now());
        }
    }

    /// Returns the delay before the next attempt: `retry_after`, or else a backoff that doubles with each failure.
    pub(crate) fn record_failure(&self, error: Diagnostic, retry_after: Option<Duration>) -> Duration {
        let mut state = self.0.lock();
        let backoff = INITIAL_BACKOFF * (1 << state.consecutive_failure_count.min(MAX_BACKOFF_EXPONENT));
        let delay = retry_after.unwrap_or(backoff.min(MAX_BACKOFF));
        state.record_error(error);
        state.next_retry_at = Some(Utc::now() + delay);
        state.consecutive_failure_count = state.consecutive_failure_count.saturating_add(1);
        delay
    }

    pub(crate) fn record_fatal_error(&self, error: Diagnostic) {
        let mut state = self.0.lock();
        state.record_error(error);
        state.is_halted = true;
        state.next_retry_at = None;
    }

    /// Reports `error` in the status of a script that keeps running.
    pub(crate) fn set_last_error(&self, error: Diagnostic) {
        self.0.lock().set_last_error(error);
    }

    /// Moves the records in flight back to the lag, because the next attempt reads them again.
    pub(crate) fn record_attempt_end(&self) {
        let mut state = self.0.lock();
        state.source_lag.record_count += state.in_flight_count;
        state.in_flight_count = 0;
    }

    /// The result has no tier.
    pub(crate) fn get_status(&self, config: &PipelineConfig, backlog: &Backlog) -> ScriptStatus {
        let state = self.0.lock();
        let pending_age = state.get_pending_age(backlog);
        let guarantee_reason = state.get_at_least_once_reason(&config.context.plan);
        let script_id = config.context.get_script_id();
        ScriptStatus {
            name: script_id.name,
            transactional_id: script_id.transactional_id,
            consumer_group: script_id.consumer_group,
            health: state.get_health(config, backlog, pending_age.unwrap_or_default()),
            guarantee: if guarantee_reason.is_some() {
                Guarantee::AtLeastOnce
            } else {
                Guarantee::ExactlyOnce
            },
            guarantee_reason,
            tier: None,
            tier_reason: None,
            pending: backlog.pending_count + state.count_pending_records(),
            oldest_pending_seconds: pending_age.map(|age| age.as_secs_f64()),
            parked: backlog.dead_letter_count,
            retained_bytes: backlog.retained_bytes,
            total_documents: backlog.document_count,
            last_processed_etag: backlog.last_etag,
            documents_processed: state.processed_count,
            documents_failed: state.failed_count,
            messages_published: state.message_count,
            delivery_errors: state.error_count,
            documents_per_second: (state.get_current_rate() * 10.0).round() / 10.0,
            last_commit_at: state.last_commit_at,
            last_error: state.last_error.clone(),
            next_retry_at: state.next_retry_at,
        }
    }
}

impl State {
    fn get_idle_time(&self) -> Duration {
        self.last_active_at
            .map_or(Duration::ZERO, |active_at| active_at.elapsed())
    }

    fn get_current_rate(&self) -> f64 {
        self.rate * (-self.get_idle_time().as_secs_f64() / RATE_WINDOW_SECONDS).exp()
    }

    fn count_pending_records(&self) -> u64 {
        self.source_lag.record_count + self.in_flight_count
    }

    /// Returns the age of the oldest pending document or record.
    fn get_pending_age(&self, backlog: &Backlog) -> Option<Duration> {
        let document_age = backlog
            .oldest_pending_at
            .map(|time| (Utc::now() - time).to_std().unwrap_or_default());
        let record_age = self.pending_since.map(|time| time.elapsed());
        document_age.max(record_age).max(self.source_lag.age)
    }

    fn get_at_least_once_reason(&self, plan: &ScriptPlan) -> Option<String> {
        match (plan.at_least_once_reason, plan.guarantee) {
            (Some(reason), _) => Some(reason.into()),
            (None, Guarantee::AtLeastOnce) => {
                Some("the task's Guarantee is AtLeastOnce, so a crash may repeat a batch".into())
            }
            (None, Guarantee::ExactlyOnce) => self.downgrade_reason.clone(),
        }
    }

    fn get_health(&self, config: &PipelineConfig, backlog: &Backlog, pending_age: Duration) -> Health {
        let stall_threshold = STALL_THRESHOLD + config.context.plan.batch_limits.linger.unwrap_or_default();
        if !config.is_enabled {
            Health::Disabled
        } else if self.is_halted {
            Health::Stopped
        } else if self.next_retry_at.is_some() {
            Health::Failing
        } else if pending_age > stall_threshold && self.get_idle_time() > stall_threshold {
            Health::Stalled
        } else if !self.has_connected {
            Health::Connecting
        } else if backlog.dead_letter_count > 0 || self.downgrade_reason.is_some() {
            Health::Impaired
        } else {
            Health::Healthy
        }
    }

    fn record_activity(&mut self, input_count: u64) {
        self.rate = self.get_current_rate() + input_count as f64 / RATE_WINDOW_SECONDS;
        self.last_active_at = Some(Instant::now());
    }

    fn record_recovery(&mut self) {
        if self.next_retry_at.is_some() {
            tracing::info!("recovered");
        }
        self.next_retry_at = None;
        self.has_connected = true;
        self.consecutive_failure_count = 0;
    }

    /// Logs `error` unless it repeats that of the previous attempt.
    fn record_error(&mut self, error: Diagnostic) {
        let is_repeated = self.next_retry_at.is_some()
            && self
                .last_error
                .as_ref()
                .is_some_and(|last_error| last_error.message == error.message);
        if !is_repeated {
            tracing::warn!("{error}");
        }
        self.error_count += 1;
        self.set_last_error(error);
    }

    fn set_last_error(&mut self, error: Diagnostic) {
        self.last_error = Some(Fault {
            code: error.code,
            message: error.message,
            at: Utc::now(),
        });
    }
}
