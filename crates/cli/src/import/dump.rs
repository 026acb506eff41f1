//! Parses a decompressed RavenDB dump. Memory use is proportional to the largest entry, which is limited.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use docflume_common::json::Splitter;
use serde_json::value::RawValue;

use super::members::{Members, decode_string};

const BUFFER_BYTES: usize = 256 << 10;
const MAX_ENTRY_BYTES: usize = 64 << 20;
/// Metadata that lists data stored outside the document. That data is not imported.
const EXTERNAL_DATA_LISTS: [&str; 3] = ["@attachments", "@counters", "@timeseries"];
/// Members of `DatabaseRecord` that only describe the RavenDB server and its clients.
const SERVER_SETTINGS: [&str; 7] = [
    "Client",
    "DocumentsCompression",
    "IndexesHistory",
    "Settings",
    "Studio",
    "SupportedFeatures",
    "UnusedDatabaseIds",
];

/// The text of every variant but `Unsupported` is JSON, which may be invalid.
pub enum DumpItem<'a> {
    Document(&'a str),
    ConnectionString(&'a str),
    /// A Queue ETL or Queue Sink task. It follows the connection strings of its `DatabaseRecord`.
    Task(&'a str),
    /// Entries that have no equivalent in Docflume. `count` is positive, and a `kind` may recur.
    Unsupported {
        kind: &'a str,
        count: u64,
    },
}

type ItemHandler<'a> = dyn FnMut(DumpItem<'_>) -> Result<()> + 'a;

/// Passes each item of the dump to `on_item`, and stops at the first error of either.
pub fn read_dump(input: impl Read, mut on_item: impl FnMut(DumpItem<'_>) -> Result<()>) -> Result<()> {
    let mut splitter = Splitter::new(BufReader::with_capacity(BUFFER_BYTES, input), MAX_ENTRY_BYTES);
    splitter
        .expect_byte(b'{')
        .context("the file is not a RavenDB dump, or it is encrypted")?;
    while splitter.has_next_entry(b'}')? {
        let section: String = serde_json::from_str(splitter.read_value()?).context("invalid section name")?;
        read_section(&section, &mut splitter, &mut on_item)
            .with_context(|| format!("in the dump's section '{section:.64}'"))?;
    }
    // Reading to the end also makes a decompressor verify its checksum.
    ensure!(
        splitter.peek_byte()?.is_none(),
        "there is data after the end of the dump"
    );
    Ok(())
}

fn read_section(section: &str, splitter: &mut Splitter<impl BufRead>, on_item: &mut ItemHandler) -> Result<()> {
    splitter.expect_byte(b':')?;
    if splitter.consume_if(b'[')? {
        return read_entries(section, splitter, on_item);
    }
    let json = splitter.read_value()?;
    match section {
        "BuildVersion" => Ok(()),
        "DatabaseRecord" => read_database_record(json, on_item),
        _ => report_unsupported(section, 1, on_item),
    }
}

fn read_entries(section: &str, splitter: &mut Splitter<impl BufRead>, on_item: &mut ItemHandler) -> Result<()> {
    let mut unsupported_count = 0;
    let mut attachment_stream_count = 0;
    let mut listed_attachment_count = 0;
    while splitter.has_next_entry(b']')? {
        let json = splitter.read_value()?;
        // An invalid document is passed to `on_item` unchanged, which reports it.
        let members = Members::parse(json).unwrap_or_default();
        let mut metadata = members.parse_metadata().unwrap_or_default();
        if metadata.get("@export-type") == Some("\"Attachment\"") {
            attachment_stream_count += 1;
            let byte_count = parse_byte_count(&members, "Size")?;
            splitter.skip_bytes(byte_count)?;
        } else if section != "Docs" {
            unsupported_count += 1;
            if members.get("@raven-blob-size").is_some() {
                let byte_count = parse_byte_count(&members, "@raven-blob-size")?;
                splitter.skip_bytes(byte_count)?;
            }
        } else if EXTERNAL_DATA_LISTS.iter().any(|name| metadata.get(name).is_some()) {
            listed_attachment_count += list_elements(metadata.get("@attachments")).len() as u64;
            for name in EXTERNAL_DATA_LISTS {
                metadata.remove(name);
            }
            on_item(DumpItem::Document(&members.to_json_with_metadata(&metadata)))?;
        } else {
            on_item(DumpItem::Document(json))?;
        }
    }
    // Attachments with equal content share one stream.
    report_unsupported(
        "Attachments",
        listed_attachment_count.max(attachment_stream_count),
        on_item,
    )?;
    report_unsupported(section, unsupported_count, on_item)
}

/// Returns the length of the binary data that follows an attachment's or a time series segment's `header`.
fn parse_byte_count(header: &Members, name: &str) -> Result<u64> {
    let json = header.get(name).unwrap_or("missing");
    json.parse()
        .ok()
        .with_context(|| format!("'{name}' is {json:.64}; expected a byte count"))
}

fn read_database_record(json: &str, on_item: &mut ItemHandler) -> Result<()> {
    let mut record = Members::parse(json)?;
    if let Some(json) = record.get("QueueConnectionStrings").filter(|json| *json != "null") {
        for (_, connection_string) in Members::parse(json)?.iter() {
            on_item(DumpItem::ConnectionString(connection_string))?;
        }
    }
    record.remove("QueueConnectionStrings");
    for (name_json, json) in record.iter() {
        let name = decode_string(name_json).unwrap_or(name_json.into());
        if name == "QueueEtls" || name == "QueueSinks" {
            for task in list_elements(Some(json)) {
                on_item(DumpItem::Task(task.get()))?;
            }
        } else if !SERVER_SETTINGS.contains(&&*name) {
            report_unsupported(&name, count_definitions(&name, json), on_item)?;
        }
    }
    Ok(())
}

/// Counts the tasks, connection strings or configurations in one member of `DatabaseRecord`.
fn count_definitions(name: &str, json: &str) -> u64 {
    let Ok(members) = Members::parse(json) else {
        return list_elements(Some(json)).len() as u64;
    };
    let member_count = members.iter().count() as u64;
    if name.ends_with("ConnectionStrings") {
        member_count
    } else {
        member_count.min(1)
    }
}

/// Returns the elements of an array, or an empty list for any other value.
fn list_elements(json: Option<&str>) -> Vec<&RawValue> {
    json.and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}

fn report_unsupported(kind: &str, count: u64, on_item: &mut ItemHandler) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    on_item(DumpItem::Unsupported { kind, count })
}
