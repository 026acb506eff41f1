//! Runs the workloads in rounds. A round injects faults one at a time, drains the tasks, and verifies their output.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use docflume_client::Guarantee;
use fastrand::Rng;

use super::connectors::ConnectorWorkload;
use super::deployment::Deployment;
use super::documents::DocumentWorkload;
use super::faults::Fault;
use super::report::Report;
use super::status::{wait_for_commits, wait_until_drained};
use super::workload::Workload;

const FAULTS_PER_ROUND: usize = 25;
const WRITE_INTERVAL: Duration = Duration::from_millis(10);
const MAX_FAULT_DELAY_MILLIS: u64 = 60;
/// Time without a commit after which the connector tasks count as drained. A task that polls its source discovers
/// its last input late, and the tasks downstream of it later still.
const CONNECTOR_IDLE_TIME: TimeDelta = TimeDelta::seconds(4);

pub struct Campaign {
    /// Determines the faults and their order. The work that each fault interrupts depends on timing.
    pub seed: u64,
    pub fault_count: usize,
    /// The faults are divided among this many concurrent deployments, because each spends much of its time waiting.
    pub deployment_count: usize,
    pub guarantee: Guarantee,
    /// If false, only Kafka ETL tasks run.
    pub includes_connectors: bool,
}

impl Campaign {
    /// Prints the progress after each round, and stops after the first round with a violation.
    pub fn run(&self) -> Report {
        let mut random = Rng::with_seed(self.seed);
        let has_failed = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for deployment_index in 0..self.deployment_count {
                let deployment_random = random.fork();
                threads.push(scope.spawn(move || self.run_deployment(deployment_index, deployment_random, has_failed)));
            }
            let mut report = Report::default();
            for thread in threads {
                report.merge(thread.join().unwrap());
            }
            report
        })
    }

    fn run_deployment(&self, deployment_index: usize, mut random: Rng, has_failed: &AtomicBool) -> Report {
        let start_time = Instant::now();
        let fault_count = (self.fault_count + deployment_index) / self.deployment_count;
        let mut deployment = Deployment::start(self.guarantee);
        let mut workloads: Vec<Box<dyn Workload>> = vec![Box::new(DocumentWorkload::start(&deployment))];
        let mut idle_time = TimeDelta::zero();
        if self.includes_connectors {
            workloads.push(Box::new(ConnectorWorkload::start(&deployment)));
            idle_time = CONNECTOR_IDLE_TIME;
        }

        let mut report = Report::default();
        while report.fault_count < fault_count && !has_failed.load(Ordering::Relaxed) {
            let round_fault_count = FAULTS_PER_ROUND.min(fault_count - report.fault_count);
            inject_faults_under_load(&mut deployment, &workloads, round_fault_count, &mut random, &mut report);
            for workload in &workloads {
                workload.finish_round(&deployment.database);
            }
            wait_until_drained(&deployment, idle_time, &mut report.violations);
            for workload in &mut workloads {
                workload.verify_round(&deployment, &mut report);
            }
            has_failed.fetch_or(!report.is_clean(), Ordering::Relaxed);
            let elapsed_seconds = start_time.elapsed().as_secs();
            eprintln!(
                "{elapsed_seconds} s, deployment {deployment_index}: {}",
                report.format_summary()
            );
        }
        report
    }
}

fn inject_faults_under_load(
    deployment: &mut Deployment,
    workloads: &[Box<dyn Workload>],
    fault_count: usize,
    random: &mut Rng,
    report: &mut Report,
) {
    let is_finished = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        // The scope joins the writers even if the campaign panics.
        let _writer_guard = SetOnDrop(is_finished);
        for workload in workloads {
            for _ in 0..workload.get_writer_count() {
                let writer_database = deployment
                    .server
                    .create_client()
                    .get_database(deployment.database.get_name());
                let mut writer_random = random.fork();
                scope.spawn(move || {
                    while !is_finished.load(Ordering::Relaxed) {
                        workload.write_input(&writer_database, &mut writer_random);
                        sleep(WRITE_INTERVAL);
                    }
                });
            }
        }
        wait_for_commits(deployment, &mut report.violations);
        for fault_index in 0..fault_count {
            sleep(Duration::from_millis(random.u64(..MAX_FAULT_DELAY_MILLIS)));
            for workload in workloads {
                if let Some(description) = workload.prepare_fault(fault_index, deployment, random) {
                    report.record_event(description);
                }
            }
            Fault::choose(random, deployment.guarantee).inject(deployment, report);
            for workload in workloads {
                workload.finish_fault();
            }
            let recovery_time = wait_for_commits(deployment, &mut report.violations);
            report.max_recovery_time = report.max_recovery_time.max(recovery_time);
        }
    });
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
