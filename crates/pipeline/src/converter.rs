//! Converts values between JSON and a script's input and output formats.

use std::borrow::Cow;
use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use docflume_api::{Diagnostic, Format};
use docflume_connector::{Codec, ConnectorError, ConversionError, MessagePart, Record, VALUE_SCHEMA_HEADER};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

const KEY_SCHEMA_HEADER: &str = "__key_schema_id";
/// The first byte of a value in Confluent's wire format, followed by a schema id.
const AVRO_MAGIC_BYTE: u8 = 0;
const AVRO_TAG_BYTES: usize = 5;

type Result<T> = std::result::Result<T, ConversionError>;

pub struct Converter {
    pub input_format: Format,
    pub output_format: Format,
    /// Required if either format is Avro.
    pub codec: Option<Box<dyn Codec>>,
}

/// The JSON form of a value in [`Format::Bytes`].
#[derive(Deserialize)]
enum BytesJson {
    Text(String),
    Base64(String),
}

impl Converter {
    /// Converts `value`, which belongs to `record`, to JSON. In [`Format::Json`] it does not check the syntax.
    pub fn decode_value<'a>(&mut self, record: &Record, value: &'a [u8]) -> Result<Cow<'a, str>> {
        match self.input_format {
            Format::Json => decode_json_text(value).map(Cow::from),
            Format::Bytes => Ok(describe_bytes(value).into()),
            Format::Avro => {
                let schema_header = record.get_header(VALUE_SCHEMA_HEADER);
                let json = self
                    .get_codec()?
                    .decode_to_json(&record.topic, MessagePart::Value, value, schema_header)?;
                Ok(json.into())
            }
        }
    }

    pub fn encode_value(&mut self, topic: &str, json: String) -> Result<Bytes> {
        match self.output_format {
            Format::Json => Ok(json.into()),
            Format::Bytes => encode_bytes(topic, &json),
            Format::Avro => Ok(self.get_codec()?.encode_from_json(topic, &json)?.into()),
        }
    }

    /// Converts `value`, which belongs to `record`, from the input format to the output format of `topic`.
    pub fn convert_value(&mut self, topic: &str, record: &Record, value: &Bytes) -> Result<Bytes> {
        if self.input_format == Format::Bytes && self.output_format == Format::Bytes {
            return Ok(value.clone());
        }
        let json = self.decode_value(record, value)?;
        let trimmed_json: &RawValue = serde_json::from_str(&json).map_err(build_json_error)?;
        match (self.input_format, self.output_format) {
            (_, Format::Bytes) => Ok(value.clone()),
            (Format::Json, Format::Json) => Ok(value.slice_ref(trimmed_json.get().as_bytes())),
            (Format::Avro, Format::Avro) => match record.get_header(VALUE_SCHEMA_HEADER) {
                Some(schema_tag) => Ok([schema_tag, value].concat().into()),
                None => Ok(value.clone()),
            },
            _ => self.encode_value(topic, json.into_owned()),
        }
    }

    /// Converts the key of `record` to JSON. Returns `None` if there is no key, or it is neither text nor Avro.
    pub fn decode_key(&mut self, record: &Record) -> Result<Option<String>> {
        let Some(key) = &record.key else { return Ok(None) };
        let schema_header = record.get_header(KEY_SCHEMA_HEADER);
        let has_schema_tag = key.len() > AVRO_TAG_BYTES && key[0] == AVRO_MAGIC_BYTE;
        if self.input_format != Format::Avro || (schema_header.is_none() && !has_schema_tag) {
            return Ok(str::from_utf8(key).ok().map(|text| json!(text).to_string()));
        }
        match self
            .get_codec()?
            .decode_to_json(&record.topic, MessagePart::Key, key, schema_header)
        {
            Ok(json) => Ok(Some(json)),
            // A binary number can start with the magic byte too.
            Err(ConversionError::Record(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns the full name of the Avro schema of the value of `record`, if it has one.
    pub fn get_schema_name(&mut self, record: &Record) -> Result<Option<String>> {
        let (Format::Avro, Some(value)) = (self.input_format, &record.value) else {
            return Ok(None);
        };
        self.get_codec()?
            .get_schema_name(&record.topic, value, record.get_header(VALUE_SCHEMA_HEADER))
    }

    fn get_codec(&mut self) -> Result<&mut Box<dyn Codec>> {
        let build_error = || ConnectorError::Fatal(Diagnostic::new_invalid("Avro needs 'Format.SchemaRegistry'"));
        Ok(self.codec.as_mut().ok_or_else(build_error)?)
    }
}

fn decode_json_text(value: &[u8]) -> Result<&str> {
    let reason = match value.first() {
        None => "the value is empty, which is not JSON",
        Some(&AVRO_MAGIC_BYTE) => "the value is not JSON. If it is Avro, set the task's 'Format.Input'",
        Some(_) => {
            return Ok(str::from_utf8(value)
                .map_err(build_json_error)?
                .trim_start_matches('\u{feff}'));
        }
    };
    Err(ConversionError::Record(reason.into()))
}

fn build_json_error(cause: impl Display) -> ConversionError {
    ConversionError::Record(format!("the value is not JSON: {cause}"))
}

fn describe_bytes(value: &[u8]) -> String {
    match str::from_utf8(value) {
        Ok(text) => json!({ "Text": text }).to_string(),
        Err(_) => json!({ "Base64": BASE64_STANDARD.encode(value) }).to_string(),
    }
}

/// The inverse of `describe_bytes`. `topic` is named in the error.
pub fn encode_bytes(topic: &str, json: &str) -> Result<Bytes> {
    let reason = match serde_json::from_str(json) {
        Ok(BytesJson::Text(text)) => return Ok(text.into()),
        Ok(BytesJson::Base64(text)) => match BASE64_STANDARD.decode(text) {
            Ok(bytes) => return Ok(bytes.into()),
            Err(error) => format!("'Base64' is not Base64: {error}"),
        },
        Err(_) => format!("as bytes, the message for '{topic}' must be {{ Text }} or {{ Base64 }}"),
    };
    Err(ConversionError::Record(reason))
}
