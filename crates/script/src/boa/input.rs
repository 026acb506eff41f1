//! Builds JavaScript values from a document, with only the fields that the script can observe.

use std::borrow::Cow;
use std::rc::Rc;

use boa_engine::object::builtins::JsArray;
use boa_engine::property::PropertyDescriptor;
use boa_engine::{Context, Finalize, JsData, JsObject, JsResult, JsValue, Trace};
use docflume_common::json;

use super::numbers::intern_number;
use super::run_state::{JsonSource, RunState};
use super::value::{build_error, build_number, unescape_string};
use crate::document::Document;
use crate::metadata::build_input_json;
use crate::number;
use crate::program::FieldUsage;

/// The native data of an object that was built from JSON: the location of its text in [`RunState::sources`].
#[derive(Clone, Copy, Trace, Finalize, JsData)]
#[boa_gc(empty_trace)]
struct SourceRange {
    source_index: usize,
    start: usize,
    end: usize,
}

/// The JSON from which an object was built. The members that were not built are copied from it on output.
pub struct ObjectOrigin {
    source: Rc<JsonSource>,
    range: SourceRange,
}

impl ObjectOrigin {
    /// Returns `None` for an object that the script has created.
    pub fn from_object(object: &JsObject) -> Option<Self> {
        let range = *object.downcast_ref::<SourceRange>()?;
        let source = RunState::with_current(|state| state.sources[range.source_index].clone());
        Some(Self { source, range })
    }

    pub fn as_json(&self) -> &str {
        &self.source.as_json()[self.range.start..self.range.end]
    }

    /// Returns the document whose root the object is, if any.
    pub fn get_document(&self) -> Option<&Rc<Document>> {
        let is_document_root = self.range.start == 0 && self.source.is_document;
        is_document_root.then_some(&self.source.document)
    }
}

pub fn build_document(document: Rc<Document>, context: &mut Context) -> JsValue {
    RunState::with_current(|state| build_document_source(document, state, context))
}

/// Builds the result of `getMessage()`.
pub fn build_envelope(context: &mut Context) -> JsResult<JsValue> {
    RunState::with_current(|state| match state.get_input().envelope.clone() {
        Some(envelope_json) => Ok(build_descriptor_source(envelope_json, state, context)),
        None => Err(build_error(
            "getMessage() is not available: this script runs on documents",
        )),
    })
}

/// Returns the result of `getPrevious()`, which is built once per run.
pub fn get_previous(context: &mut Context) -> JsValue {
    RunState::with_current(|state| {
        if state.previous.is_none()
            && let Some(previous) = state.get_input().get_previous()
        {
            state.previous = Some(build_document_source(Rc::new(previous.clone()), state, context));
        }
        state.previous.clone().unwrap_or(JsValue::null())
    })
}

/// Returns the result of `getChange()`, which is built once per run.
pub fn get_change(context: &mut Context) -> JsValue {
    RunState::with_current(|state| {
        if state.change.is_none()
            && let Some(change) = &state.get_input().change
        {
            state.change = Some(build_descriptor_source(change.to_json(), state, context));
        }
        state.change.clone().unwrap_or(JsValue::null())
    })
}

fn build_document_source(document: Rc<Document>, state: &mut RunState, context: &mut Context) -> JsValue {
    let replacement_json = match build_input_json(&document, state.program.reads_metadata) {
        Cow::Owned(json) => Some(json),
        Cow::Borrowed(_) => None,
    };
    let source = JsonSource {
        document,
        replacement_json,
        is_document: true,
    };
    build_source(source, state, context)
}

/// `descriptor_json` describes the input: it is the envelope or the change.
fn build_descriptor_source(descriptor_json: String, state: &mut RunState, context: &mut Context) -> JsValue {
    let source = JsonSource {
        document: state.get_input(),
        replacement_json: Some(descriptor_json),
        is_document: false,
    };
    build_source(source, state, context)
}

fn build_source(source: JsonSource, state: &mut RunState, context: &mut Context) -> JsValue {
    let source = Rc::new(source);
    let source_index = state.sources.len();
    state.sources.push(source.clone());
    let mut builder = ValueBuilder {
        source_json: source.as_json(),
        source_index,
        state,
        context,
    };
    builder.build_value(source.as_json(), FieldUsage::Exact)
}

/// The JSON that its methods take must be a slice of `source_json`.
struct ValueBuilder<'a> {
    source_json: &'a str,
    source_index: usize,
    state: &'a mut RunState,
    context: &'a mut Context,
}

impl ValueBuilder<'_> {
    fn build_value(&mut self, value_json: &str, usage: FieldUsage) -> JsValue {
        match value_json.as_bytes()[0] {
            b'{' => self.build_object(value_json).into(),
            b'[' => {
                let elements: Vec<_> = json::iterate_entries(value_json)
                    .map(|(_, element_json)| self.build_value(element_json, FieldUsage::Exact))
                    .collect();
                JsArray::from_iter(elements, self.context).into()
            }
            _ => build_scalar(value_json, usage, self.state, self.context),
        }
    }

    fn build_object(&mut self, object_json: &str) -> JsObject {
        let start = object_json.as_ptr().addr() - self.source_json.as_ptr().addr();
        let range = SourceRange {
            source_index: self.source_index,
            start,
            end: start + object_json.len(),
        };
        let prototype = self.context.intrinsics().constructors().object().prototype();
        let object = JsObject::new(self.context.root_shape(), prototype, range).upcast();
        for (name, value_json) in json::iterate_entries(object_json) {
            if let Some(field) = self.state.fields.find_field(name) {
                let descriptor = PropertyDescriptor::builder()
                    .value(self.build_value(value_json, field.usage))
                    .writable(true)
                    .enumerable(true)
                    .configurable(true);
                object.insert_property(field.key, descriptor);
            }
        }
        object
    }
}

/// `scalar_json` is a string, a number, a boolean or null.
pub fn build_scalar(scalar_json: &str, usage: FieldUsage, state: &mut RunState, context: &mut Context) -> JsValue {
    match scalar_json.as_bytes()[0] {
        b'"' => unescape_string(json::strip_quotes(scalar_json)).into(),
        b't' => true.into(),
        b'f' => false.into(),
        b'n' => JsValue::null(),
        _ if is_double_sufficient(scalar_json, usage) => build_number(number::parse_double(scalar_json)),
        _ => intern_number(scalar_json, state, context).into(),
    }
}

fn is_double_sufficient(literal: &str, usage: FieldUsage) -> bool {
    match usage {
        FieldUsage::Operand => number::is_short(literal),
        FieldUsage::Exact => number::is_canonical(literal),
    }
}
