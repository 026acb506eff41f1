//! The global functions of the script API that are implemented in Rust.

use std::rc::Rc;

use boa_engine::object::builtins::JsArray;
use boa_engine::{Context, JsArgs, JsError, JsObject, JsResult, JsValue, NativeFunction, js_string};
use docflume_common::Precondition;

use super::input::{ObjectOrigin, build_document, build_envelope, get_change, get_previous};
use super::output::to_json;
use super::run_state::RunState;
use super::value::{NamedFunction, build_error, require_string, unwrap_number};
use crate::document::Document;
use crate::emit_function::EmitFunction;
use crate::emitter::PendingState;
use crate::limits::{MAX_LOG_LINE_COUNT, truncate_message};
use crate::program::Role;

pub const FUNCTIONS: [NamedFunction; 10] = [
    ("id", |_, arguments, context| {
        get_id(arguments.get_or_undefined(0), context)
    }),
    ("load", |_, arguments, context| {
        load_documents(arguments.get_or_undefined(0), context)
    }),
    ("lastModified", |_, arguments, _| {
        Ok(get_last_modified(arguments.get_or_undefined(0)))
    }),
    ("wasDeleted", |_, _, _| {
        Ok(RunState::with_current(|state| state.get_input().is_deleted).into())
    }),
    ("getPrevious", |_, _, context| Ok(get_previous(context))),
    ("getChange", |_, _, context| Ok(get_change(context))),
    ("getMessage", |_, _, context| build_envelope(context)),
    ("put", |_, arguments, context| put_document(arguments, context)),
    ("del", |_, arguments, _| delete_document(arguments)),
    ("output", |_, arguments, context| {
        log_value(arguments.get_or_undefined(0), context);
        Ok(JsValue::undefined())
    }),
];

/// Builds the `loadTo...` or `tombstoneTo...` function called `name`.
pub fn build_emit_function(name: &str, context: &mut Context) -> JsObject {
    let function = NativeFunction::from_copy_closure_with_captures(
        |_, arguments, name: &String, context| emit_message(name, arguments, context),
        name.to_owned(),
    );
    function.to_js_function(context.realm()).into()
}

/// Returns the message body, or `undefined` for a tombstone.
fn emit_message(function_name: &str, arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    let function = EmitFunction::from_name(function_name).expect("the compiler lists only emit functions");
    if !function.accepts_argument_count(arguments.len()) {
        return Err(build_argument_count_error(&function.format_signature()));
    }
    let (required_arguments, optional_arguments) = arguments.split_at(function.get_required_argument_count());
    let topic = match function.topic {
        Some(topic) => topic,
        None => require_string(&required_arguments[0], "the topic")?,
    };
    let body = if function.is_tombstone {
        None
    } else {
        required_arguments.last()
    };
    let body_json = to_optional_json(body, context)?;
    let attributes_json = to_optional_json(optional_arguments.first(), context)?;
    RunState::with_current(|state| {
        state
            .emitter
            .emit_message(&topic, body_json, attributes_json.as_deref())
    })
    .map_err(build_error)?;
    Ok(body.cloned().unwrap_or_default())
}

fn to_optional_json(value: Option<&JsValue>, context: &mut Context) -> JsResult<Option<String>> {
    value.map(|value| to_json(value, context)).transpose()
}

/// Returns the document from which `value` was built, if `value` is its root object.
fn get_source_document(value: &JsValue) -> Option<Rc<Document>> {
    ObjectOrigin::from_object(&value.as_object()?)?.get_document().cloned()
}

fn get_id(value: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    if let Some(document) = get_source_document(value)
        && !document.id.is_empty()
    {
        return Ok(js_string!(&*document.id).into());
    }
    if value.is_null_or_undefined() {
        return Ok(value.clone());
    }
    let Some(object) = unwrap_number(value).as_object() else {
        return Err(build_error("id() takes a document"));
    };
    let metadata = object.get(js_string!("@metadata"), context)?.as_object();
    let candidates = [
        metadata.as_ref().unwrap_or(&object).get(js_string!("@id"), context)?,
        object.get(js_string!("Id"), context)?,
    ];
    Ok(candidates
        .into_iter()
        .find(JsValue::is_string)
        .unwrap_or(JsValue::null()))
}

fn get_last_modified(value: &JsValue) -> JsValue {
    match get_source_document(value) {
        Some(document) => document.get_modified_millis().into(),
        None => JsValue::undefined(),
    }
}

/// `ids` is one id or an array of ids.
fn load_documents(ids: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    let Some(id_array) = ids.as_object().filter(|object| object.is_array()) else {
        return load_document(ids, context);
    };
    let id_array = JsArray::from_object(id_array)?;
    let mut documents = Vec::new();
    for index in 0..id_array.length(context)? {
        let id = id_array.get(index, context)?;
        documents.push(load_document(&id, context)?);
    }
    Ok(JsArray::from_iter(documents, context).into())
}

fn load_document(id: &JsValue, context: &mut Context) -> JsResult<JsValue> {
    if id.is_null_or_undefined() {
        return Ok(id.clone());
    }
    match find_document(require_string(id, "an id for load()")?) {
        Some(document) => Ok(build_document(Rc::new(document), context)),
        None => Ok(JsValue::undefined()),
    }
}

/// Returns the stored document `id`, as modified by the writes of the current run.
fn find_document(id: String) -> Option<Document> {
    RunState::with_current(|state| {
        let input = state.get_input();
        match state.emitter.get_pending_state(&id, &input) {
            PendingState::Unchanged => (state.load_document)(id),
            PendingState::Deleted => None,
            PendingState::Written(document) => Some(document),
        }
    })
}

fn put_document(arguments: &[JsValue], context: &mut Context) -> JsResult<JsValue> {
    require_store_role("put")?;
    let ([id, document] | [id, document, _]) = arguments else {
        return Err(build_argument_count_error("put(id, document, [changeVector])"));
    };
    let id = parse_optional_string(id, "the id for put()")?.unwrap_or_default();
    let precondition = parse_precondition(arguments.get_or_undefined(2))?;
    let json = to_json(document, context)?;
    let put_result = RunState::with_current(|state| {
        let input = state.get_input();
        state.emitter.put_document(&id, json, precondition, &input)
    });
    let final_id = put_result.map_err(build_error)?;
    Ok(js_string!(final_id).into())
}

/// Returns whether the document existed.
fn delete_document(arguments: &[JsValue]) -> JsResult<JsValue> {
    require_store_role("del")?;
    let ([id] | [id, _]) = arguments else {
        return Err(build_argument_count_error("del(id, [changeVector])"));
    };
    let id = require_string(id, "the id for del()")?;
    let precondition = parse_precondition(arguments.get_or_undefined(1))?;
    let did_exist = find_document(id.clone()).is_some();
    RunState::with_current(|state| state.emitter.delete_document(&id, precondition)).map_err(build_error)?;
    Ok(did_exist.into())
}

fn require_store_role(function_name: &str) -> JsResult<()> {
    match RunState::with_current(|state| state.program.role) {
        Role::Store => Ok(()),
        Role::Publish => Err(build_error(format!(
            "{function_name}() is not available: an ETL script cannot change documents"
        ))),
    }
}

fn build_argument_count_error(signature: &str) -> JsError {
    build_error(format!("wrong number of arguments: call it as {signature}"))
}

fn parse_precondition(change_vector: &JsValue) -> JsResult<Precondition> {
    let text = parse_optional_string(change_vector, "a change vector")?;
    Ok(Precondition::from_wire_format(text.as_deref()))
}

fn parse_optional_string(value: &JsValue, description: &str) -> JsResult<Option<String>> {
    if value.is_null_or_undefined() {
        return Ok(None);
    }
    require_string(value, description).map(Some)
}

fn log_value(value: &JsValue, context: &mut Context) {
    if RunState::with_current(|state| state.captures_log && state.log_lines.len() < MAX_LOG_LINE_COUNT) {
        let line = truncate_message(format_log_line(value, context));
        RunState::with_current(|state| state.log_lines.push(line));
    }
}

/// It cannot fail, because a dry run must not fail where a running task, which ignores `output()`, would succeed.
fn format_log_line(value: &JsValue, context: &mut Context) -> String {
    if let Some(boolean) = value.as_boolean() {
        let dotnet_text = if boolean { "True" } else { "False" };
        return dotnet_text.into();
    }
    if let Some(text) = value.as_string() {
        return text.to_std_string_lossy();
    }
    if value.is_object()
        && let Ok(json) = to_json(value, context)
    {
        return json;
    }
    value.display().to_string()
}
