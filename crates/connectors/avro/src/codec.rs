//! The implementations of [`CodecProvider`] and [`Codec`].

use std::collections::HashMap;
use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use docflume_api::Diagnostic;
use docflume_connector::{Codec, CodecProvider, ConnectorContext, ConversionError, MessagePart, get_schema_tag};

use crate::binary::{build_container_file, write_datum};
use crate::cache::SchemaCache;
use crate::from_json::convert_from_json;
use crate::registry::{Registry, SchemaId, WriterSchema, WriterSchemaSource};
use crate::schema::{MAX_DEPTH, ParsedSchema};
use crate::to_json::{TagMode, convert_to_json};

/// The size limit of one string or array, because a corrupted value can declare any length.
const MAX_ALLOCATION_BYTES: usize = 64 << 20;
/// The first byte of a schema tag that holds a numeric ID.
const ID_MAGIC_BYTE: u8 = 0;

pub struct AvroProvider;

impl CodecProvider for AvroProvider {
    fn open_codec(&self, context: &ConnectorContext) -> Result<Box<dyn Codec>, Diagnostic> {
        apache_avro::util::max_allocation_bytes(MAX_ALLOCATION_BYTES);
        apache_avro::util::max_decode_recursion_depth(MAX_DEPTH);
        if let Some(schema) = &context.output_schema {
            parse_output_schema(schema)?;
        }
        let Some(registry_settings) = &context.registry_settings else {
            return Err(
                Diagnostic::new_invalid("Avro needs 'Format.SchemaRegistry'").with_setting("Format.SchemaRegistry")
            );
        };
        let writer_schema_source = match context.output_schema.clone() {
            None => WriterSchemaSource::Latest,
            Some(schema) if context.is_schema_lookup_only => WriterSchemaSource::LookUp(schema),
            Some(schema) => WriterSchemaSource::Register(schema),
        };
        let tag_mode = if context.plan.uses_removable_union_tags {
            TagMode::Removable
        } else {
            TagMode::RoundTrip
        };
        Ok(Box::new(AvroCodec {
            registry: Registry::new(registry_settings)?,
            writer_schema_source,
            reads_kafka: context.reads_kafka(),
            tag_mode,
            input_schemas: SchemaCache::default(),
            output_schemas: HashMap::new(),
        }))
    }

    fn check_value(&self, schema: &str, json: &str) -> Result<(), Diagnostic> {
        match convert_from_json(json, &parse_output_schema(schema)?) {
            Ok(_) => Ok(()),
            Err(mismatch) => Err(Diagnostic::new_invalid(format!(
                "the message does not conform to its Avro schema: {mismatch}"
            ))),
        }
    }
}

fn parse_output_schema(text: &str) -> Result<ParsedSchema, Diagnostic> {
    ParsedSchema::parse(text, &[]).map_err(|error| {
        Diagnostic::new_invalid(format!("'Format.Schema' is not a valid Avro schema: {error}"))
            .with_setting("Format.Schema")
    })
}

struct AvroCodec {
    registry: Registry,
    writer_schema_source: WriterSchemaSource,
    /// If false, the topic of a record names a file or a shard, which has no subject.
    reads_kafka: bool,
    tag_mode: TagMode,
    input_schemas: SchemaCache,
    /// By topic.
    output_schemas: HashMap<String, WriterSchema>,
}

impl AvroCodec {
    /// Returns the schema that `schema_header` or else the prefix of `bytes` identifies, and the datum.
    fn split_schema_and_datum<'a>(
        &mut self,
        topic: &str,
        part: MessagePart,
        bytes: &'a [u8],
        schema_header: Option<&[u8]>,
    ) -> Result<(Arc<ParsedSchema>, &'a [u8]), ConversionError> {
        let tag = match schema_header {
            Some(header) => get_schema_tag(header).filter(|tag| *tag == header),
            None => get_schema_tag(bytes),
        };
        let Some(tag) = tag else {
            let reason = "the value is not Avro: it does not start with a schema ID";
            return Err(ConversionError::Record(reason.into()));
        };
        let id = SchemaId::from_tag(tag)?;
        let kafka_topic = self.reads_kafka.then_some(topic);
        let schema = self.input_schemas.get_schema(&self.registry, id, kafka_topic, part)?;
        let datum = if schema_header.is_some() {
            bytes
        } else {
            &bytes[tag.len()..]
        };
        Ok((schema, datum))
    }
}

impl Codec for AvroCodec {
    fn decode_to_json(
        &mut self,
        topic: &str,
        part: MessagePart,
        bytes: &[u8],
        schema_header: Option<&[u8]>,
    ) -> Result<String, ConversionError> {
        let (schema, datum) = self.split_schema_and_datum(topic, part, bytes, schema_header)?;
        let value = read_datum(datum, &schema.root)?;
        convert_to_json(&value, &schema, self.tag_mode).map_err(build_record_error)
    }

    fn get_schema_name(
        &mut self,
        topic: &str,
        value: &[u8],
        schema_header: Option<&[u8]>,
    ) -> Result<Option<String>, ConversionError> {
        let (schema, _) = self.split_schema_and_datum(topic, MessagePart::Value, value, schema_header)?;
        Ok(schema.root.name().map(ToString::to_string))
    }

    fn encode_from_json(&mut self, topic: &str, json: &str) -> Result<Vec<u8>, ConversionError> {
        if !self.output_schemas.contains_key(topic) {
            let schema = self.registry.fetch_writer_schema(topic, &self.writer_schema_source)?;
            self.output_schemas.insert(topic.into(), schema);
        }
        let WriterSchema { id, schema } = &self.output_schemas[topic];
        let value = convert_from_json(json, schema).map_err(|mismatch| {
            ConversionError::Record(format!(
                "the message for '{topic}' does not conform to its Avro schema: {mismatch}"
            ))
        })?;
        let mut bytes = [&[ID_MAGIC_BYTE], &id.to_be_bytes()[..]].concat();
        match value {
            // In the registry's wire format, a value of the schema `bytes` has no length prefix.
            Value::Bytes(raw_bytes) => bytes.extend(raw_bytes),
            _ => write_datum(&mut bytes, &schema.root, &value).map_err(build_record_error)?,
        }
        Ok(bytes)
    }

    fn build_container_file(&mut self, topic: &str, values: &[&[u8]]) -> Result<Vec<u8>, ConversionError> {
        let (schema, first_datum) = self.split_schema_and_datum(topic, MessagePart::Value, values[0], None)?;
        let tag_bytes = values[0].len() - first_datum.len();
        let schema_json = schema.to_json().map_err(build_record_error)?;
        build_container_file(&schema.root, schema_json, values, tag_bytes).map_err(build_record_error)
    }
}

fn read_datum(mut datum: &[u8], schema: &Schema) -> Result<Value, ConversionError> {
    // In the registry's wire format, a value of the schema `bytes` has no length prefix.
    if matches!(schema, Schema::Bytes) {
        return Ok(Value::Bytes(datum.into()));
    }
    let reader = GenericDatumReader::builder(schema)
        .build()
        .map_err(convert_decode_error)?;
    let value = reader.read_value(&mut datum).map_err(convert_decode_error)?;
    if !datum.is_empty() {
        let reason = format!(
            "the value does not conform to its Avro schema: it has {} trailing bytes",
            datum.len()
        );
        return Err(ConversionError::Record(reason));
    }
    Ok(value)
}

/// Keeps only the first sentence of `error`, because the others are advice for callers of the library.
fn convert_decode_error(error: apache_avro::Error) -> ConversionError {
    let message = error.to_string();
    let first_sentence = message.split(". ").next().unwrap_or_default();
    ConversionError::Record(format!(
        "the value does not conform to its Avro schema, or is truncated: {first_sentence}"
    ))
}

fn build_record_error(error: impl std::error::Error) -> ConversionError {
    ConversionError::Record(error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_logical_type(base_type: &str, logical_type: &str) -> ParsedSchema {
        parse_output_schema(&format!(r#"{{"type":"{base_type}","logicalType":"{logical_type}"}}"#)).unwrap()
    }

    #[test]
    fn time_value_is_accepted_only_if_it_round_trips() {
        let cases = [
            ("int", "time-millis", "86399999", Some("23:59:59.999")),
            ("int", "time-millis", "86400000", None),
            ("long", "time-micros", "-1", None),
            ("int", "date", "2932896", Some("9999-12-31")),
            ("int", "date", "2932897", None),
            ("int", "date", "-719162", Some("0001-01-01")),
            (
                "long",
                "timestamp-millis",
                r#""1969-12-31T23:59:59.9999Z""#,
                Some("1969-12-31T23:59:59.999Z"),
            ),
            (
                "long",
                "timestamp-micros",
                r#""2027-01-04T03:04:05+05:30""#,
                Some("2027-01-03T21:34:05Z"),
            ),
            ("long", "timestamp-nanos", r#""9000-01-01""#, None),
            (
                "long",
                "local-timestamp-millis",
                r#""2027-01-04T03:04:05""#,
                Some("2027-01-04T03:04:05"),
            ),
            ("long", "local-timestamp-millis", r#""2027-01-04T03:04:05+05:30""#, None),
        ];
        for (base_type, logical_type, json, expected_text) in cases {
            let schema = parse_logical_type(base_type, logical_type);
            let value = convert_from_json(json, &schema).ok();
            let actual_json = value.map(|value| convert_to_json(&value, &schema, TagMode::RoundTrip).unwrap());
            let expected_json = expected_text.map(|text| format!("\"{text}\""));
            assert_eq!(actual_json, expected_json, "{logical_type} {json}");
        }
    }

    #[test]
    fn out_of_range_timestamp_is_converted_to_a_json_number() {
        let schema = parse_logical_type("long", "timestamp-millis");
        let json = convert_to_json(&Value::TimestampMillis(i64::MAX), &schema, TagMode::RoundTrip);
        assert_eq!(json.unwrap(), i64::MAX.to_string());
    }
}
