//! Waits for the scripts of a deployment, and checks the guarantee in every status that it reads.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use docflume_client::{Health, ScriptStatus, TaskType};

use super::deployment::Deployment;
use super::violations::{ViolationKind, Violations};
use crate::wait::wait_until_with_timeout;

/// Allows for the backoff after a restart of the broker, on cores that other work keeps busy.
const RECOVERY_TIMEOUT: Duration = Duration::from_mins(3);

/// Waits until every enabled script has committed again, so that the next fault interrupts a batch rather than a
/// reconnection, or until a proxy's fault has triggered. Returns the time waited.
pub fn wait_for_commits(deployment: &Deployment, violations: &mut Violations) -> Duration {
    let start_time = Instant::now();
    let start_timestamp = Utc::now();
    wait_for_all_scripts(deployment, violations, "a commit by every script", |script| {
        script.health == Health::Disabled
            || has_committed_since(script, start_timestamp)
            || deployment.get_proxies().iter().any(|proxy| proxy.is_fault_triggered())
    });
    start_time.elapsed()
}

/// Waits until no script has a backlog or has committed within `idle_time`, and records those with dead letters.
pub fn wait_until_drained(deployment: &Deployment, idle_time: TimeDelta, violations: &mut Violations) {
    let scripts = wait_for_all_scripts(deployment, violations, "an empty backlog", |script| {
        script.pending == 0 && !has_committed_since(script, Utc::now() - idle_time)
    });
    for script in scripts.iter().filter(|script| script.parked > 0) {
        violations.record(ViolationKind::DeadLetter, format!("{script:?}"));
    }
}

fn has_committed_since(script: &ScriptStatus, timestamp: DateTime<Utc>) -> bool {
    script
        .last_commit_at
        .is_some_and(|commit_time| commit_time >= timestamp)
}

fn wait_for_all_scripts(
    deployment: &Deployment,
    violations: &mut Violations,
    description: &str,
    predicate: impl Fn(&ScriptStatus) -> bool,
) -> Vec<ScriptStatus> {
    wait_until_with_timeout(RECOVERY_TIMEOUT, description, || {
        let scripts = list_scripts(deployment, violations).map_err(Err)?;
        let (ready_scripts, unready_scripts): (_, Vec<_>) = scripts.into_iter().partition(&predicate);
        if unready_scripts.is_empty() {
            Ok(ready_scripts)
        } else {
            Err(Ok(unready_scripts))
        }
    })
}

fn list_scripts(deployment: &Deployment, violations: &mut Violations) -> docflume_client::Result<Vec<ScriptStatus>> {
    let mut scripts = Vec::new();
    for task in deployment.database.list_task_statuses()? {
        for script in task.scripts {
            if task.task_type == TaskType::QueueEtl && script.guarantee != deployment.guarantee {
                violations.record(ViolationKind::WrongGuarantee, format!("{script:?}"));
            }
            scripts.push(script);
        }
    }
    Ok(scripts)
}
