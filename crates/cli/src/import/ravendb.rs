//! Stores the items of a RavenDB dump. Tasks are disabled, and an existing definition is never replaced.

use std::io::Read;

use anyhow::Result;
use docflume_api::{ConnectionString, StartFrom, Task, parse_definition};
use docflume_client::Database;
use docflume_common::is_same_name;

use super::dump::{DumpItem, read_dump};
use super::members::{Members, decode_string};
use super::report::RowLocation;
use super::sink::RowSink;

const ETL_GUIDANCE: &str =
    "When enabled, it publishes all documents of its collections, including those that RavenDB published.";
const SINK_GUIDANCE: &str = "It does not run until each script has a start position, so that no message is processed \
    twice. Save the output of 'docflume task get' to a file, set 'StartFrom' to {\"ConsumerGroup\": \"<RavenDB's \
    group>\"}, {\"Offsets\": {\"<topic>\": [<offset of partition 0>, ...]}}, \"End\" or \"Beginning\", and run \
    'docflume task apply' on the file.";

pub fn import_dump(input: impl Read, database: &Database, sink: &mut RowSink) -> Result<()> {
    let mut document_count = 0;
    read_dump(input, |item| {
        match item {
            DumpItem::Document(json) => {
                document_count += 1;
                sink.push_row(RowLocation::Document(document_count), Ok(json))?;
            }
            DumpItem::ConnectionString(json) => {
                let name = parse_name(json);
                let result = import_connection_string(database, &name, json);
                let description = format!("the connection string '{name}'");
                sink.lock_report()
                    .record_definition(&description, "QueueConnectionStrings", result);
            }
            DumpItem::Task(json) => {
                let name = parse_name(json);
                let result = import_task(database, &name, json);
                let description = format!("the task '{name}'");
                sink.lock_report().record_definition(&description, "Tasks", result);
            }
            DumpItem::Unsupported { kind, count } => sink.lock_report().record_dropped_entries(kind, count),
        }
        Ok(())
    })
}

/// Returns the member `Name`, or an empty string if `definition_json` has no valid one.
fn parse_name(definition_json: &str) -> String {
    let members = Members::parse(definition_json).unwrap_or_default();
    let name = members.get("Name").and_then(decode_string);
    name.unwrap_or_default().into_owned()
}

/// Returns a note for the report.
fn import_connection_string(database: &Database, name: &str, json: &str) -> Result<String> {
    let connections = database.list_connection_strings()?;
    if connections.iter().any(|existing| is_same_name(&existing.name, name)) {
        return Ok(format!("Kept the existing connection string '{name}'."));
    }
    let connection: ConnectionString = parse_definition(json)?;
    database.put_connection_string(connection)?;
    Ok(format!("Imported the connection string '{name}'."))
}

/// Returns a note for the report, which describes the effect of enabling the task.
fn import_task(database: &Database, name: &str, json: &str) -> Result<String> {
    let tasks = database.list_tasks()?;
    if tasks.iter().any(|existing| is_same_name(existing.get_name(), name)) {
        return Ok(format!("Kept the existing task '{name}'."));
    }
    let mut task: Task = parse_definition(json)?;
    task.set_disabled(true);
    let guidance = if let Task::QueueSink(sink_task) = &mut task {
        // The dump has no offsets, and its documents already reflect the messages that RavenDB consumed.
        for script in &mut sink_task.scripts {
            script.start_from = Some(StartFrom::NotChosen);
        }
        SINK_GUIDANCE
    } else {
        ETL_GUIDANCE
    };
    database.add_task(task)?;
    Ok(format!("Imported the task '{name}', disabled. {guidance}"))
}
