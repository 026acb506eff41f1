//! The sink that writes documents, against a bulk insert.

use docflume_benches::{BenchmarkServer, Measurements, PeakMemoryMonitor, count_documents, measure_bulk_insert};
use docflume_client::{SinkScript, SinkTask};

use crate::context::{Context, generate_order_messages, measure_task};

const COUNT_BY_COMPANY_SCRIPT: &str =
    "const id = 'counts/' + this.Company, count = load(id) ?? { N: 0 }; count.N++; put(id, count);";
/// Generated orders refer to fewer companies than this.
const COMPANY_COUNT_LIMIT: usize = 10_000;

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let messages = generate_order_messages(context.record_count / 2);
    let topic = context.create_input_topic(&messages);
    let memory_monitor = PeakMemoryMonitor::start(server.get_process_id());
    let workloads = [
        ("Documents", "put(this.Id, this)"),
        ("Counts by key", COUNT_BY_COMPANY_SCRIPT),
        ("Documents, on Boa", "this.At = new Date(); put(this.Id, this)"),
    ];
    for _ in 0..context.round_count {
        let database = server.create_database();
        let documents = messages.iter().map(|message| (message.key.clone(), &message.value));
        let rate = measure_bulk_insert(&server.get_database_url(&database), documents);
        measurements.add_sample("Documents: bulk insert (/s)", rate);
        server.delete_database(&database);

        for (name, script) in workloads {
            let database = server.create_database();
            let task = SinkTask::new("main").script(SinkScript::on([&topic], script));
            measurements.add_sample(
                &format!("{name}: Docflume (/s)"),
                measure_task(&database, task, messages.len()),
            );
            let document_count = count_documents(&database);
            if script == COUNT_BY_COMPANY_SCRIPT {
                assert!(document_count < COMPANY_COUNT_LIMIT);
            } else {
                assert_eq!(document_count, messages.len());
            }
            server.delete_database(&database);
        }
    }
    measurements.add_sample("Documents: peak memory (MB)", memory_monitor.into_peak_megabytes());
}
