//! The CPU time and memory of many scripts that have nothing to publish.

use std::time::Duration;

use docflume_benches::{BenchmarkServer, Measurements, format_order_id, read_cpu_seconds, read_resident_megabytes};
use docflume_client::Health;
use docflume_tests::{ORDER_TOTAL_SCRIPT, wait_until};

use crate::context::Context;

const IDLE_DURATION: Duration = Duration::from_secs(10);
const SCRIPT_COUNT: usize = 100;

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let database = server.create_database();
    database
        .put(&format_order_id(0), context.orders.get_json_at(0))
        .unwrap();
    let (task, _topic) = server.prepare_etl_task(ORDER_TOTAL_SCRIPT, SCRIPT_COUNT);
    let task_id = database.add_task(task).unwrap().task_id;
    // A script may time out and retry while so many connect at once.
    wait_until("every script to publish the order", || {
        let scripts = database.task_status(task_id).unwrap().scripts;
        let busy_script = scripts
            .into_iter()
            .find(|script| script.health != Health::Healthy || script.pending > 0);
        busy_script.map(Box::new).map_or(Ok(()), Err)
    });

    let process_id = server.get_process_id();
    let initial_cpu_seconds = read_cpu_seconds(process_id);
    std::thread::sleep(IDLE_DURATION);
    let cpu_percent = (read_cpu_seconds(process_id) - initial_cpu_seconds) / IDLE_DURATION.as_secs_f64() * 100.0;
    let name = format!("Docflume: {SCRIPT_COUNT} idle scripts");
    measurements.add_sample(&format!("{name} (% of a core)"), cpu_percent);
    measurements.add_sample(&format!("{name} (MB)"), read_resident_megabytes(process_id));
}
