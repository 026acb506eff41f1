//! Fetches and registers schemas. Each error is attributed to the record, to the task or to an outage.

use std::collections::HashSet;

use docflume_api::{Diagnostic, ErrorCode, ServiceSettings};
use docflume_connector::{ConnectorError, ConversionError, MessagePart};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use uuid::Uuid;

use crate::http::{HttpClient, RequestErrorKind};
use crate::schema::ParsedSchema;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_REFERENCE_COUNT: usize = 256;
/// A subject outside the default context is `:.<context>:<name>`.
const CONTEXT_PREFIX: &str = ":.";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

impl SchemaId {
    /// `tag` is a magic byte, followed by a 4-byte ID or a 16-byte GUID.
    pub fn from_tag(tag: &[u8]) -> Result<Self, ConversionError> {
        let id_bytes = &tag[1..];
        if let Ok(number_bytes) = id_bytes.try_into() {
            let number = u32::from_be_bytes(number_bytes);
            return match number.try_into() {
                Ok(number) => Ok(Self::Number(number)),
                Err(_) => Err(ConversionError::Record(format!(
                    "the value is not Avro: {number} is not a valid schema ID"
                ))),
            };
        }
        match Uuid::from_slice(id_bytes) {
            Ok(guid) => Ok(Self::Guid(guid)),
            Err(error) => Err(ConversionError::Record(error.to_string())),
        }
    }
}

/// How a task obtains the schema of its output.
pub enum WriterSchemaSource {
    /// The latest version of the subject.
    Latest,
    /// This schema, which the subject must already have.
    LookUp(String),
    /// This schema, which is registered if it is new.
    Register(String),
}

pub struct WriterSchema {
    pub id: u32,
    pub schema: ParsedSchema,
}

pub struct Registry {
    client: HttpClient,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaReply {
    id: Option<u32>,
    subject: Option<String>,
    schema_type: Option<String>,
    schema: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    /// -1 is the latest.
    version: i32,
}

#[derive(Default)]
struct ReferencedSchemas {
    names: HashSet<String>,
    /// Each schema follows those that it refers to.
    texts: Vec<String>,
}

impl Registry {
    pub fn new(settings: &ServiceSettings) -> Result<Self, Diagnostic> {
        Ok(Self {
            client: HttpClient::new(settings)?,
        })
    }

    /// The registry looks for a numeric `id` in the context that has it under `subject`, and then in the default one.
    pub fn fetch_schema(&self, id: SchemaId, subject: Option<&str>) -> Result<ParsedSchema, ConversionError> {
        let (resource, id_text) = match id {
            SchemaId::Number(number) => ("ids", number.to_string()),
            SchemaId::Guid(guid) => ("guids", guid.to_string()),
        };
        let request = self
            .client
            .build_request(Method::GET, &["schemas", resource, &id_text])
            // An old message may have a schema that has been soft-deleted.
            .query(&[("deleted", Some("true")), ("subject", subject)]);
        match self.client.send_request(request) {
            Ok(reply) => self.parse_reply(reply),
            Err(error) if error.kind == RequestErrorKind::NotFound => {
                let reason = format!("the registry at {} has no schema {id_text}", self.client.address);
                Err(ConversionError::Record(reason))
            }
            Err(error) => Err(build_transient_error(error).into()),
        }
    }

    pub fn fetch_writer_schema(
        &self,
        topic: &str,
        source: &WriterSchemaSource,
    ) -> Result<WriterSchema, ConnectorError> {
        let subject = build_subject(topic, MessagePart::Value);
        let request = match source {
            WriterSchemaSource::Latest => self
                .client
                .build_request(Method::GET, &["subjects", &subject, "versions", "latest"]),
            WriterSchemaSource::LookUp(schema) => self.build_post_request(&["subjects", &subject], schema),
            WriterSchemaSource::Register(schema) => {
                self.build_post_request(&["subjects", &subject, "versions"], schema)
            }
        };
        let mut reply: SchemaReply = self.client.send_request(request).map_err(|error| {
            let message = format!("for the subject '{subject}', {error}");
            match error.kind {
                RequestErrorKind::SchemaRejected => build_fatal_error(message),
                RequestErrorKind::NotFound => build_transient_error(format!(
                    "{message} (register the schema, and the task resumes automatically)"
                )),
                _ => build_transient_error(message),
            }
        })?;
        let Some(id) = reply.id else {
            let message = format!("the registry at {} returned no schema ID", self.client.address);
            return Err(build_transient_error(message));
        };
        if let WriterSchemaSource::LookUp(schema) | WriterSchemaSource::Register(schema) = source {
            reply.schema = Some(schema.clone());
        }
        match self.parse_reply(reply) {
            Ok(schema) => Ok(WriterSchema { id, schema }),
            Err(ConversionError::Record(reason)) => {
                Err(build_fatal_error(format!("for the subject '{subject}', {reason}")))
            }
            Err(ConversionError::Pipeline(error)) => Err(error),
        }
    }

    fn build_post_request(&self, path_segments: &[&str], schema: &str) -> RequestBuilder {
        self.client
            .build_request(Method::POST, path_segments)
            .header(CONTENT_TYPE, MEDIA_TYPE)
            .body(serde_json::json!({ "schema": schema }).to_string())
    }

    fn parse_reply(&self, reply: SchemaReply) -> Result<ParsedSchema, ConversionError> {
        if let Some(schema_type) = &reply.schema_type
            && schema_type != "AVRO"
        {
            return Err(ConversionError::Record(format!(
                "the schema is {schema_type}, not Avro"
            )));
        }
        let mut referenced_schemas = ReferencedSchemas::default();
        self.fetch_references(&reply, &mut referenced_schemas)?;
        ParsedSchema::parse(&reply.schema.unwrap_or_default(), &referenced_schemas.texts).map_err(|error| {
            ConversionError::Record(format!("the registry's schema is not a valid Avro schema: {error}"))
        })
    }

    /// Adds the direct and indirect references of `parent` to `schemas`.
    fn fetch_references(&self, parent: &SchemaReply, schemas: &mut ReferencedSchemas) -> Result<(), ConversionError> {
        for reference in parent.references.iter().flatten() {
            let is_new = schemas.names.insert(reference.name.clone());
            if !is_new {
                continue;
            }
            if schemas.names.len() > MAX_REFERENCE_COUNT {
                let reason = format!("the schema has more than {MAX_REFERENCE_COUNT} references");
                return Err(ConversionError::Record(reason));
            }
            let subject = qualify_subject(&reference.subject, parent.subject.as_deref().unwrap_or_default());
            let version = reference.version.to_string();
            let request = self
                .client
                .build_request(Method::GET, &["subjects", &subject, "versions", &version]);
            let mut reply: SchemaReply = self.client.send_request(request).map_err(build_transient_error)?;
            reply.subject = Some(subject);
            self.fetch_references(&reply, schemas)?;
            schemas.texts.extend(reply.schema);
        }
        Ok(())
    }
}

pub fn build_subject(topic: &str, part: MessagePart) -> String {
    match part {
        MessagePart::Key => format!("{topic}-key"),
        MessagePart::Value => format!("{topic}-value"),
    }
}

/// The subject of a reference is in the context of `parent_subject`, unless it names its own.
fn qualify_subject(subject: &str, parent_subject: &str) -> String {
    if !subject.starts_with(CONTEXT_PREFIX)
        && let Some(qualified_name) = parent_subject.strip_prefix(CONTEXT_PREFIX)
        && let Some((context, _)) = qualified_name.split_once(':')
    {
        return format!("{CONTEXT_PREFIX}{context}:{subject}");
    }
    subject.into()
}

fn build_transient_error(message: impl ToString) -> ConnectorError {
    ConnectorError::new_transient(ErrorCode::SchemaRegistryError, message)
}

fn build_fatal_error(message: String) -> ConnectorError {
    ConnectorError::new_fatal(ErrorCode::SchemaRegistryError, message)
}
