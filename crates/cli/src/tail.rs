//! `docflume tail`.

use anyhow::{Result, bail, ensure};
use clap::Args;
use docflume_api::{ConnectionString, TailRequest, TailedEvent};
use docflume_client::Database;

use crate::output::Output;

#[derive(Args)]
pub struct TailArguments {
    #[arg(required = true)]
    topics: Vec<String>,
    /// Required if the database has more than one Kafka connection string
    #[arg(long = "connection", value_name = "CONNECTION")]
    connection_string_name: Option<String>,
    /// Start with this many of the newest records of all partitions
    #[arg(long = "last", value_name = "LAST", default_value_t = 20)]
    initial_record_count: u32,
    /// Stop after this many events
    #[arg(long = "count", value_name = "COUNT")]
    max_event_count: Option<usize>,
}

impl TailArguments {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        let connection_string_name = match self.connection_string_name {
            Some(name) => name,
            None => find_only_kafka_connection(database)?,
        };
        let events = database.tail(&TailRequest {
            connection_string_name,
            topics: self.topics,
            last: self.initial_record_count,
        })?;
        let event_count = print_events(events, self.max_event_count, output)?;
        ensure!(
            self.max_event_count == Some(event_count),
            "the server ended the tail after {event_count} event(s)"
        );
        Ok(())
    }
}

fn find_only_kafka_connection(database: &Database) -> Result<String> {
    let mut connections = database.list_connection_strings()?;
    connections.retain(ConnectionString::is_kafka);
    let [connection] = &connections[..] else {
        bail!(
            "--connection is required, because the database has {} Kafka connection strings: \
             'docflume connection list' shows them",
            connections.len()
        );
    };
    Ok(connection.name.clone())
}

/// Returns the number of events printed.
pub fn print_events(
    events: impl Iterator<Item = docflume_client::Result<TailedEvent>>,
    max_event_count: Option<usize>,
    output: Output,
) -> Result<usize> {
    let mut event_count = 0;
    for event in events.take(max_event_count.unwrap_or(usize::MAX)) {
        output.print_value(&event?, format_event)?;
        event_count += 1;
    }
    Ok(event_count)
}

fn format_event(event: &TailedEvent) -> String {
    let location = format!("{}[{}]@{}", event.topic, event.partition, event.offset);
    let key = format_payload(event.key.as_deref(), event.key_base64.as_deref());
    let value = format_payload(event.value.as_deref(), event.value_base64.as_deref());
    format_record(&location, &key.unwrap_or_default(), &event.headers, value.as_deref())
}

/// `base64` is set only for a key or a value that is not text.
fn format_payload(text: Option<&str>, base64: Option<&str>) -> Option<String> {
    match base64 {
        Some(base64) => Some(format!("(binary, in Base64) {base64}")),
        None => text.map(String::from),
    }
}

/// `value` is `None` for a tombstone.
pub fn format_record(location: &str, key: &str, headers: &[(String, String)], value: Option<&str>) -> String {
    let headers: Vec<_> = headers.iter().map(|(name, value)| format!("{name}={value}")).collect();
    format!(
        "{location}  key={key}\n  {}\n  {}",
        headers.join(" "),
        value.unwrap_or("(tombstone)")
    )
}
