//! `docflume demo`: a server in a temporary directory, a task, a stream of orders, and a consumer.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use docflume_api::{ConnectionString, EtlTask, TailRequest, Transform};
use docflume_client::{Client, Database};
use docflume_server::{Config, Limits};
use rdkafka::mocking::MockCluster;
use serde_json::json;

use crate::logging::{LogFormat, start_logging};
use crate::output::Output;
use crate::serve::{resolve_address, run_server};
use crate::tail::print_events;

const TOPIC: &str = "Orders";
const COLLECTION: &str = "Orders";
const CONNECTION_STRING_NAME: &str = "main";
/// The number of orders that exist before the task is added.
const INITIAL_ORDER_COUNT: u32 = 5;
const ORDER_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ORDER_LINE_COUNT: usize = 3;
const MAX_QUANTITY: u8 = 9;
const PRODUCT_PRICES: [(&str, f64); 5] = [
    ("Tea", 4.5),
    ("Rice", 2.25),
    ("Coffee", 12.0),
    ("Honey", 7.75),
    ("Olive oil", 9.5),
];
const SCRIPT: &str = "\
var order = { Id: id(this), OrderLinesCount: this.Lines.length, TotalCost: 0 };
for (const line of this.Lines) {
  order.TotalCost += line.Quantity * line.PricePerUnit;
}
loadToOrders(order, { Type: 'com.example.order.totalled' });";

#[derive(Args)]
pub struct DemoArguments {
    /// A broker to publish to [default: librdkafka's in-process mock broker]
    #[arg(long = "kafka", value_name = "HOST:PORT")]
    kafka_address: Option<String>,
    /// [default: a free port on 127.0.0.1]
    #[arg(long = "listen", value_name = "ADDRESS:PORT")]
    listen_address: Option<String>,
    /// Stop after this many events
    #[arg(long = "count", value_name = "COUNT")]
    max_event_count: Option<usize>,
}

impl DemoArguments {
    pub fn run(self, output: Output) -> Result<()> {
        start_logging("warn", LogFormat::Text)?;
        // Declared here so that the mock broker runs until this function returns.
        let mock_cluster;
        let kafka_address = match self.kafka_address {
            Some(address) => address,
            None => {
                eprintln!("Using librdkafka's in-process mock broker. For a real broker, pass --kafka HOST:PORT.");
                mock_cluster = MockCluster::new(1)?;
                mock_cluster.create_topic(TOPIC, 1, 1)?;
                mock_cluster.bootstrap_servers()
            }
        };
        let data_directory = tempfile::tempdir()?;
        let config = Config {
            data_directory: data_directory.path().into(),
            listen_address: resolve_address(self.listen_address.as_deref().unwrap_or("127.0.0.1:0"))?,
            certificate: None,
            limits: Limits::default(),
        };
        run_server(config, docflume::Options::default(), async |mut server| {
            let server_url = server.url;
            let client_task = tokio::task::spawn_blocking(move || {
                run_client(&server_url, &kafka_address, self.max_event_count, output)
            });
            tokio::select! {
                result = client_task => result?,
                // The terminal has been closed.
                _ = server.hangup_signal.recv() => Ok(()),
            }
        })
    }
}

/// Creates the database and the task, writes orders, and prints their events.
fn run_client(server_url: &str, kafka_address: &str, max_event_count: Option<usize>, output: Output) -> Result<()> {
    let database = Client::new(server_url)?.create_database("Shop")?;
    database.put_connection_string(ConnectionString::kafka(CONNECTION_STRING_NAME, kafka_address))?;
    let events = database.tail(&TailRequest {
        connection_string_name: CONNECTION_STRING_NAME.into(),
        topics: vec![TOPIC.into()],
        last: INITIAL_ORDER_COUNT,
    })?;
    for order_number in 1..=INITIAL_ORDER_COUNT {
        write_order(&database, order_number)?;
    }
    let definition = EtlTask::new(CONNECTION_STRING_NAME)
        .with_name("Order totals")
        .script(Transform::on([COLLECTION], SCRIPT));
    let task = database.add_task(definition)?;
    eprintln!("The studio and the API are at {server_url}");
    eprintln!("The task '{}' runs this script on each order:\n\n{SCRIPT}\n", task.name);
    eprintln!(
        "Its transactional ID is {}. Ctrl-C stops the demo.\n",
        task.scripts[0].transactional_id
    );

    std::thread::spawn(move || write_orders_periodically(&database));
    let event_count = print_events(events, max_event_count, output)?;
    ensure!(
        max_event_count.is_none_or(|expected_count| event_count == expected_count),
        "the server ended the tail after {event_count} event(s)"
    );
    Ok(())
}

/// Returns once a write fails, as it does when the server stops.
fn write_orders_periodically(database: &Database) -> Result<()> {
    for order_number in INITIAL_ORDER_COUNT + 1.. {
        std::thread::sleep(ORDER_INTERVAL);
        write_order(database, order_number)?;
    }
    Ok(())
}

fn write_order(database: &Database, order_number: u32) -> Result<()> {
    let line_count = fastrand::usize(1..=MAX_ORDER_LINE_COUNT);
    let mut lines = Vec::new();
    for (product, price) in fastrand::choose_multiple(PRODUCT_PRICES, line_count) {
        let quantity = fastrand::u8(1..=MAX_QUANTITY);
        lines.push(json!({ "Product": product, "PricePerUnit": price, "Quantity": quantity }));
    }
    let order = json!({ "OrderedAt": chrono::Utc::now(), "Lines": lines, "@metadata": { "@collection": COLLECTION } });
    database.put(&format!("orders/{order_number}"), &order.to_string())?;
    Ok(())
}
