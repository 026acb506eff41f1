//! Encodes a script's messages as CloudEvents, in Kafka's binary content mode. Without a script, a record is sent
//! unchanged.

use std::borrow::Cow;
use std::cell::RefCell;

use chrono::{DateTime, SecondsFormat, Utc};
use cloudevents::event::SpecVersion;
use cloudevents::message::{self, BinaryDeserializer, BinarySerializer, MessageAttributeValue};
use cloudevents::{AttributesWriter, EventBuilder, EventBuilderV10};
use docflume_api::Format;
use docflume_common::Attributes;
use docflume_connector::{ConnectorContext, Item, Message};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rdkafka::message::{Header, OwnedHeaders};

use crate::client::record::OutgoingRecord;

const PUT_EVENT_TYPE: &str = "docflume.etl.put";
const DELETE_EVENT_TYPE: &str = "docflume.etl.delete";
const ID_HEADER: &str = "ce_id";
const TYPICAL_HEADER_COUNT: usize = 8;
/// All characters except those that are unreserved in a URI.
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug, thiserror::Error)]
#[error("the message to '{topic}' is not a valid CloudEvent: {cause}")]
pub struct InvalidEventError {
    topic: String,
    cause: message::Error,
}

pub struct Encoder {
    default_source: String,
    /// `None` if the messages are not CloudEvents.
    content_type: Option<&'static str>,
    /// The documents of one commit have the same time, so most events differ from the previous one only in their ID.
    cached_headers: RefCell<Option<CachedHeaders>>,
}

/// The headers of the last message that had no attributes.
struct CachedHeaders {
    properties: EventProperties,
    headers: EventHeaders,
}

/// Everything except the ID that the headers of a message without attributes depend on.
#[derive(Clone, Copy, PartialEq)]
struct EventProperties {
    has_data: bool,
    is_deleted: bool,
    time: DateTime<Utc>,
}

impl Encoder {
    pub fn new(context: &ConnectorContext) -> Self {
        let source_segments = [&context.database_name, &context.task_name, &context.plan.name]
            .map(|name| format!("/{}", utf8_percent_encode(name, ESCAPED_CHARACTERS)));
        let content_type = match context.plan.output_format {
            Format::Json => "application/json",
            Format::Bytes => "application/octet-stream",
            Format::Avro => "application/avro",
        };
        Self {
            default_source: source_segments.concat(),
            content_type: context.has_script().then_some(content_type),
            cached_headers: RefCell::default(),
        }
    }

    pub fn encode_item<'a>(&self, item: &'a Item) -> Result<Vec<OutgoingRecord<'a>>, InvalidEventError> {
        (0..item.messages.len())
            .map(|index| self.encode_message(item, index))
            .collect()
    }

    /// Encodes `item.messages[index]`.
    pub fn encode_message<'a>(&self, item: &'a Item, index: usize) -> Result<OutgoingRecord<'a>, InvalidEventError> {
        let message = &item.messages[index];
        let mut headers = None;
        if self.content_type.is_some() {
            let event_headers = self.build_headers(item, index).map_err(|cause| InvalidEventError {
                topic: message.topic.clone(),
                cause,
            })?;
            headers = Some(event_headers);
        }
        Ok(OutgoingRecord {
            topic: &message.topic,
            key: get_key(item, message),
            value: message.body.as_deref(),
            headers,
        })
    }

    fn build_headers(&self, item: &Item, index: usize) -> message::Result<OwnedHeaders> {
        let message = &item.messages[index];
        let default_id = build_default_id(item, index);
        let properties = EventProperties {
            has_data: message.body.is_some(),
            is_deleted: item.is_deleted,
            time: item.modified,
        };
        if let Some(attributes) = &message.attributes {
            let id = attributes.id.as_deref().unwrap_or(&default_id);
            return Ok(self.serialize_event(id, properties, attributes)?.to_kafka_headers(id));
        }
        let mut cache = self.cached_headers.borrow_mut();
        if let Some(cached) = &*cache
            && cached.properties == properties
        {
            return Ok(cached.headers.to_kafka_headers(&default_id));
        }
        let headers = self.serialize_event(&default_id, properties, &Attributes::default())?;
        let kafka_headers = headers.to_kafka_headers(&default_id);
        *cache = Some(CachedHeaders { properties, headers });
        Ok(kafka_headers)
    }

    /// The event is built without its data, which is the unchanged value of the record and so needs no copy.
    fn serialize_event(
        &self,
        id: &str,
        properties: EventProperties,
        attributes: &Attributes,
    ) -> message::Result<EventHeaders> {
        let is_put = properties.has_data && !properties.is_deleted;
        let default_type = if is_put { PUT_EVENT_TYPE } else { DELETE_EVENT_TYPE };
        let mut event = EventBuilderV10::new()
            .id(id)
            .ty(attributes.event_type.as_deref().unwrap_or(default_type))
            .source(attributes.source.as_deref().unwrap_or(&self.default_source))
            .time(attributes.time.map_or(properties.time, |time| time.with_timezone(&Utc)))
            .build()?;
        event.set_datacontenttype(self.content_type.filter(|_| properties.has_data));
        event.set_subject(attributes.subject.as_deref());

        let mut headers = event.deserialize_binary(EventHeaders(Vec::with_capacity(TYPICAL_HEADER_COUNT)))?;
        // These bypass `event`, which would normalize the schema's URI and keep the extensions in no fixed order.
        if let Some(schema) = &attributes.data_schema {
            headers = headers.set_attribute("dataschema", MessageAttributeValue::UriRef(schema.clone()))?;
        }
        for (name, value) in &attributes.extensions {
            headers = headers.set_extension(name, MessageAttributeValue::String(value.clone()))?;
        }
        headers.0.extend_from_slice(&attributes.headers);
        Ok(headers)
    }
}

/// Returns the script's partition key, or else the key of the input record, or else the ID of `item`.
fn get_key<'a>(item: &'a Item, message: &'a Message) -> &'a [u8] {
    if let Some(attributes) = &message.attributes
        && let Some(partition_key) = &attributes.partition_key
    {
        return partition_key.as_bytes();
    }
    let input_key = item.record.as_ref().and_then(|record| record.key.as_deref());
    input_key.unwrap_or(item.id.as_bytes())
}

fn build_default_id(item: &Item, message_index: usize) -> Cow<'_, str> {
    let version = if item.version.is_empty() {
        &item.id
    } else {
        &item.version
    };
    if message_index == 0 {
        version.into()
    } else {
        format!("{version}-{}", message_index + 1).into()
    }
}

/// The name and the value of each header. It replaces the SDK's Kafka binding, which requires an older rdkafka.
struct EventHeaders(Vec<(String, String)>);

impl EventHeaders {
    fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.push((name.into(), value.into()));
        self
    }

    /// `id` replaces the value of [`ID_HEADER`].
    fn to_kafka_headers(&self, id: &str) -> OwnedHeaders {
        let mut headers = OwnedHeaders::new_with_capacity(self.0.len());
        for (key, value) in &self.0 {
            let value = if key == ID_HEADER { id } else { value };
            headers = headers.insert(Header {
                key,
                value: Some(value),
            });
        }
        headers
    }
}

impl BinarySerializer<Self> for EventHeaders {
    fn set_spec_version(self, version: SpecVersion) -> message::Result<Self> {
        Ok(self.with_header("ce_specversion", version.as_str()))
    }

    fn set_attribute(self, name: &str, value: MessageAttributeValue) -> message::Result<Self> {
        let text = match value {
            MessageAttributeValue::String(text) | MessageAttributeValue::UriRef(text) => text,
            MessageAttributeValue::DateTime(time) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            _ => value.to_string(),
        };
        Ok(match name {
            "datacontenttype" => self.with_header("content-type", text),
            _ => self.with_header(["ce_", name].concat(), text),
        })
    }

    fn set_extension(self, name: &str, value: MessageAttributeValue) -> message::Result<Self> {
        self.set_attribute(name, value)
    }

    fn end_with_data(self, _data: Vec<u8>) -> message::Result<Self> {
        Ok(self)
    }

    fn end(self) -> message::Result<Self> {
        Ok(self)
    }
}
