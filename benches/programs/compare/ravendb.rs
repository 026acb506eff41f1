//! RavenDB's free edition. Its Kafka ETL needs a licence, so the scripts run as streamed projections, without Kafka.

use std::path::Path;
use std::process::{Command, Stdio};

use docflume_benches::{DATED_TOTAL_SCRIPT, Measurements, PeakMemoryMonitor, measure_bulk_insert, measure_rate};
use docflume_tests::{
    ORDER_TOTAL_SCRIPT, Process, find_free_port, generate_topic_name, get_http_client, get_repository_root, wait_until,
};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tempfile::TempDir;

use crate::context::{Context, check_order_total};
use crate::system::System;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct QueryResponse<'a> {
    #[serde(borrow)]
    results: Vec<&'a RawValue>,
}

pub struct RavenDb<'a> {
    context: &'a Context,
    server_url: String,
    memory_monitor: PeakMemoryMonitor,
    _process: Process,
    _data_directory: TempDir,
}

impl<'a> RavenDb<'a> {
    /// Starts the server, and runs a round to warm it up.
    pub fn start(context: &'a Context) -> Self {
        let data_directory = TempDir::new().unwrap();
        let port = find_free_port();
        let process = start_ravendb(data_directory.path(), port);
        let ravendb = Self {
            context,
            server_url: format!("http://127.0.0.1:{port}"),
            memory_monitor: PeakMemoryMonitor::start(process.child.id()),
            _process: process,
            _data_directory: data_directory,
        };
        ravendb.run_round(&mut Measurements::default());
        ravendb
    }
}

impl System for RavenDb<'_> {
    fn run_round(&self, measurements: &mut Measurements) {
        let context = self.context;
        run_in_new_database(&self.server_url, |database_url| {
            let rate = measure_bulk_insert(database_url, context.orders.iter());
            measurements.add_sample("RavenDB: bulk insert (/s)", rate);
            for (name, script) in [
                ("order totals", ORDER_TOTAL_SCRIPT),
                ("dated totals", DATED_TOTAL_SCRIPT),
            ] {
                let rate = measure_projection(context, database_url, script);
                measurements.add_sample(&format!("RavenDB: {name} (/s)"), rate);
            }
        });
        run_in_new_database(&self.server_url, |database_url| {
            context.benchmark_single_writes("RavenDB", database_url, measurements);
        });
    }

    fn finish(self: Box<Self>, measurements: &mut Measurements) {
        measurements.add_sample("RavenDB: peak memory (MB)", self.memory_monitor.into_peak_megabytes());
    }
}

fn start_ravendb(data_directory: &Path, port: u16) -> Process {
    let script_path = get_repository_root().join("scripts/ravendb");
    let install_status = Command::new(&script_path).arg("install").status().unwrap();
    assert!(
        install_status.success(),
        "'scripts/ravendb install' failed: {install_status}"
    );
    let mut command = Command::new(script_path);
    command
        .arg("run")
        .arg(data_directory)
        .arg(port.to_string())
        .stdout(Stdio::null());
    Process::spawn(command)
}

/// Creates a database, calls `operation` with its URL, and then deletes it.
fn run_in_new_database(server_url: &str, operation: impl FnOnce(&str)) {
    let name = generate_topic_name("Shop");
    let admin_url = format!("{server_url}/admin/databases");
    wait_until("RavenDB to create a database", || {
        let request = get_http_client().put(&admin_url).query(&[("name", &name)]);
        request
            .json(&json!({ "DatabaseName": name }))
            .send()?
            .error_for_status()
    });
    operation(&format!("{server_url}/databases/{name}"));
    let delete_request = json!({ "DatabaseNames": [name], "HardDelete": true });
    get_http_client()
        .delete(admin_url)
        .json(&delete_request)
        .send()
        .unwrap();
}

/// Returns documents per second.
fn measure_projection(context: &Context, database_url: &str, script: &str) -> f64 {
    let function_body = script
        .replace("this", "doc")
        .replace("loadToOrders(order)", "return order");
    let query = format!("declare function transform(doc) {{ {function_body} }} from Orders as o select transform(o)");
    let request = get_http_client()
        .post(format!("{database_url}/streams/queries"))
        .json(&json!({ "Query": query }));
    let mut response_body = Default::default();
    let rate = measure_rate(context.get_order_count(), || {
        response_body = request.send().unwrap().error_for_status().unwrap().bytes().unwrap();
    });

    let response: QueryResponse = serde_json::from_slice(&response_body).unwrap();
    assert_eq!(response.results.len(), context.get_order_count());
    for ((id, order_json), result) in context.orders.iter().zip(response.results) {
        check_order_total(&id, order_json, result.get());
    }
    rate
}
