//! The memory and CPU usage of a process and its children, from `/proc`.

use std::fmt::Display;
use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

// Indices into the result of `read_stat_fields`.
const PARENT_ID_INDEX: usize = 1;
const USER_TICKS_INDEX: usize = 11;
const SYSTEM_TICKS_INDEX: usize = 12;

const TICKS_PER_SECOND: f64 = 100.0;
const BYTES_PER_KIBIBYTE: f64 = 1024.0;
const BYTES_PER_MEGABYTE: f64 = 1e6;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

/// Returns the fields of `/proc/PID/stat` after the command name, or none if the process has exited.
fn read_stat_fields(process_id: impl Display) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap_or_default();
    let (_, fields) = line.rsplit_once(')').unwrap_or_default();
    fields.split_whitespace().map(String::from).collect()
}

fn read_parent_id(process_id: u32) -> Option<u32> {
    read_stat_fields(process_id).get(PARENT_ID_INDEX)?.parse().ok()
}

fn list_process_and_children(process_id: u32) -> Vec<u32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&id| id == process_id || read_parent_id(id) == Some(process_id))
        .collect()
}

fn read_status_kibibytes(process_id: u32, field_prefix: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field_prefix))?;
    value.split_whitespace().next()?.parse().ok()
}

fn sum_status_megabytes(process_id: u32, field_prefix: &str) -> f64 {
    let process_ids = list_process_and_children(process_id);
    let kibibytes: f64 = process_ids
        .into_iter()
        .filter_map(|id| read_status_kibibytes(id, field_prefix))
        .sum();
    kibibytes * BYTES_PER_KIBIBYTE / BYTES_PER_MEGABYTE
}

pub fn read_resident_megabytes(process_id: u32) -> f64 {
    sum_status_megabytes(process_id, "VmRSS:")
}

pub fn read_cpu_seconds(process_id: u32) -> f64 {
    let process_ids = list_process_and_children(process_id);
    process_ids
        .into_iter()
        .map(|id| sum_cpu_seconds(&read_stat_fields(id)))
        .sum()
}

/// Returns the CPU time of the calling thread.
pub fn read_thread_cpu_seconds() -> f64 {
    sum_cpu_seconds(&read_stat_fields("thread-self"))
}

fn sum_cpu_seconds(stat_fields: &[String]) -> f64 {
    let tick_fields = stat_fields
        .get(USER_TICKS_INDEX..=SYSTEM_TICKS_INDEX)
        .unwrap_or_default();
    let total_ticks: f64 = tick_fields.iter().map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    total_ticks / TICKS_PER_SECOND
}

/// Tracks the sum of the high-water marks of a process and its children. A high-water mark includes peaks between
/// samples. Shared pages are counted once for each process.
pub struct PeakMemoryMonitor {
    stop_sender: mpsc::Sender<()>,
    thread: JoinHandle<f64>,
}

impl PeakMemoryMonitor {
    pub fn start(process_id: u32) -> Self {
        let (stop_sender, stop_receiver) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut peak_megabytes = 0.0_f64;
            loop {
                let is_stopped = stop_receiver.recv_timeout(SAMPLE_INTERVAL) != Err(RecvTimeoutError::Timeout);
                peak_megabytes = peak_megabytes.max(sum_status_megabytes(process_id, "VmHWM:"));
                if is_stopped {
                    return peak_megabytes;
                }
            }
        });
        Self { stop_sender, thread }
    }

    pub fn into_peak_megabytes(self) -> f64 {
        drop(self.stop_sender);
        self.thread.join().unwrap()
    }
}
