//! The dump reader must not depend on how its input is buffered, and must account for every document.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::chunked_reader::ChunkedReader;
use crate::parsers::dump::{DumpItem, read_dump};

#[derive(Deserialize)]
struct Dump<'a> {
    #[serde(borrow, rename = "Docs")]
    documents: Vec<&'a RawValue>,
}

#[derive(Debug, Default, PartialEq)]
struct DumpContents {
    documents: Vec<String>,
    other_items: Vec<String>,
    is_complete: bool,
}

pub fn check_dump(input: &[u8]) {
    let contents = read_items(input, usize::MAX);
    assert_eq!(contents, read_items(input, 5));
    // An attachment is followed by binary data, so a dump that has one is not JSON.
    let has_attachments = contents.other_items.iter().any(|item| item.starts_with("Attachments"));
    if let Ok(dump) = serde_json::from_slice::<Dump>(input)
        && contents.is_complete
        && !has_attachments
        && !String::from_utf8_lossy(input).contains("blob-size")
    {
        assert_eq!(contents.documents.len(), dump.documents.len());
        for document in &contents.documents {
            serde_json::from_str::<&RawValue>(document).unwrap();
        }
    }
}

fn read_items(bytes: &[u8], chunk_bytes: usize) -> DumpContents {
    let mut contents = DumpContents::default();
    let result = read_dump(ChunkedReader { bytes, chunk_bytes }, |item| {
        match item {
            DumpItem::Document(json) => contents.documents.push(json.into()),
            DumpItem::ConnectionString(json) | DumpItem::Task(json) => contents.other_items.push(json.into()),
            DumpItem::Unsupported { kind, count } => contents.other_items.push(format!("{kind}: {count}")),
        }
        Ok(())
    });
    contents.is_complete = result.is_ok();
    contents
}
