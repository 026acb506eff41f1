//! The Cassandra task, against a bare loop of prepared inserts.

use docflume_benches::{BenchmarkServer, KeyedMessage, Measurements, measure_rate};
use docflume_client::CassandraTask;
use docflume_tests::{Keyspace, Service, ServiceKind, block_on};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::context::{Context, measure_task};

const TABLE_DEFINITION: &str =
    "orders (id int, created text, product text, qty int, price float, PRIMARY KEY (id, created))";
const MAX_CONCURRENT_INSERTS: usize = 256;

pub fn run_benchmarks(context: &Context, measurements: &mut Measurements) {
    let server = BenchmarkServer::start(&context.broker);
    let cassandra = Service::start(ServiceKind::Cassandra);
    let row_count = context.record_count / 4;
    let messages: Vec<_> = (0..row_count).map(generate_message).collect();
    let topic = context.create_input_topic(&messages);
    let database = server.create_database();
    database
        .put_connection_string(cassandra.build_connection_string())
        .unwrap();
    let create_keyspace = || Keyspace::create(&cassandra, &[TABLE_DEFINITION]);

    measurements.run_rounds_after_warm_up(context.round_count, |measurements| {
        let baseline_keyspace = create_keyspace();
        let task_keyspace = create_keyspace();
        measurements.add_sample(
            "Cassandra: bare loop (/s)",
            measure_inserts(&baseline_keyspace, &messages),
        );
        let rate = measure_task(&database, build_task(&task_keyspace, &topic), row_count);
        measurements.add_sample("Cassandra: Docflume (/s)", rate);
        let rows = task_keyspace.execute_statement("SELECT JSON count(*) FROM KS.orders");
        assert_eq!(rows, [format!(r#"{{"count": {row_count}}}"#)]);
    });

    let keyspace = create_keyspace();
    let peak_megabytes = context.measure_memory_with_stall(&cassandra, build_task(&keyspace, &topic), row_count);
    measurements.add_sample("Cassandra: peak memory, with a stall (MB)", peak_megabytes);
}

fn generate_message(id: usize) -> KeyedMessage {
    let value = format!(
        r#"{{"id":{id},"created":"2027-01-04 13:00:00","product":"OP-DAX-P-20150201-{id}","qty":100,"price":94.2}}"#
    );
    KeyedMessage {
        key: id.to_string(),
        value,
    }
}

fn build_task(keyspace: &Keyspace, topic: &str) -> CassandraTask {
    CassandraTask {
        cassandra: "other".into(),
        keyspace: keyspace.name.clone(),
        kcql: format!("INSERT INTO orders SELECT * FROM {topic}"),
        ..CassandraTask::new("main")
    }
}

/// Returns rows per second.
fn measure_inserts(keyspace: &Keyspace, messages: &[KeyedMessage]) -> f64 {
    let Keyspace { name, session } = keyspace;
    let statement = block_on(session.prepare(format!("INSERT INTO {name}.orders JSON ?"))).unwrap();
    let inserts =
        stream::iter(0..messages.len()).map(|index| session.execute_unpaged(&statement, (&messages[index].value,)));
    measure_rate(messages.len(), || {
        block_on(
            inserts
                .buffer_unordered(MAX_CONCURRENT_INSERTS)
                .try_for_each(async |_| Ok(())),
        )
        .unwrap();
    })
}
