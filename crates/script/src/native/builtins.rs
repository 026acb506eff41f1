//! The global functions of the native subset.

use std::cmp::{max_by, min_by};

use docflume_common::Precondition;

use super::interpreter::Interpreter;
use super::plan::Builtin;
use super::value::{Container, Entries, Entry, Value};
use crate::emit_function::EmitFunction;
use crate::emitter::PendingState;
use crate::metadata::{METADATA_KEY, build_input_json};

/// The cost of one lookup in the store.
const LOAD_STEP_COUNT: usize = 200;

impl<'a> Interpreter<'a> {
    /// Returns the message body, or `undefined` for a tombstone.
    #[inline(never)]
    pub fn emit_message(&mut self, function: &EmitFunction, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        let (required_arguments, optional_arguments) = arguments.split_at(function.get_required_argument_count());
        let topic = match (&function.topic, required_arguments.first()) {
            (Some(topic), _) => topic,
            (None, Some(Value::String(topic))) => *topic,
            _ => return None,
        };
        let body = if function.is_tombstone {
            None
        } else {
            required_arguments.last().copied()
        };
        let body_json = match body {
            Some(body) => Some(self.heap.serialize_value(body)?),
            None => None,
        };
        let attributes_json = match optional_arguments.first() {
            Some(attributes) => Some(self.heap.serialize_value(*attributes)?),
            None => None,
        };
        self.emitter
            .emit_message(topic, body_json, attributes_json.as_deref())
            .ok()?;
        Some(body.unwrap_or(Value::Undefined))
    }

    #[inline(never)]
    pub fn call_builtin(&mut self, builtin: Builtin, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        let get_argument = |index: usize| arguments.get(index).copied().unwrap_or(Value::Undefined);
        let first = get_argument(0);
        let apply_math = |function: fn(f64) -> f64| Some(Value::Number(function(first.to_number()?)));
        match (builtin, first) {
            (Builtin::Id, Value::Undefined | Value::Null) => Some(first),
            (Builtin::Id, Value::Object(object)) => {
                let id = object.document?.id;
                (!id.is_empty()).then_some(Value::String(id))
            }
            (Builtin::LastModified, Value::Object(object)) => Some(Value::Number(object.document?.modified_millis)),
            (Builtin::LastModified, Value::Undefined | Value::Null) => Some(Value::Undefined),
            (Builtin::GetMetadata, Value::Object(object)) => {
                let metadata = self.heap.get_member(object, METADATA_KEY)?;
                (!metadata.is_nullish()).then_some(metadata)
            }
            (Builtin::LongInteger, Value::String(digits)) => Some(Value::NumberLiteral(digits)),
            (Builtin::Id | Builtin::LastModified | Builtin::GetMetadata | Builtin::LongInteger, _) => None,
            (Builtin::Load, Value::Array(ids)) => self.load_documents(ids),
            (Builtin::Load, id) => self.load_document(id),
            (Builtin::WasDeleted, _) => Some(Value::Bool(self.document.is_deleted)),
            (Builtin::GetPrevious, _) => self.get_previous(),
            (Builtin::GetChange, _) => self.get_change(),
            (Builtin::GetMessage, _) => {
                let envelope_json = self.document.envelope.as_ref()?;
                self.heap.materialize_value(&mut Value::Unparsed(envelope_json))
            }
            (Builtin::Put | Builtin::Delete, _) if !self.plan.can_write_documents => None,
            (Builtin::Put, id) => self.put_document(id, get_argument(1), get_argument(2)),
            (Builtin::Delete, id) => self.delete_document(id, get_argument(1)),
            (Builtin::Output, _) => Some(Value::Undefined),
            (Builtin::String, _) => self.heap.concatenate_values([Some(first)]),
            (Builtin::IsArray, _) => Some(Value::Bool(matches!(first, Value::Array(_)))),
            (Builtin::Number, _) | (Builtin::ParseFloat, Value::String(_)) => first.to_number().map(Value::Number),
            // `parseFloat` converts its argument to text, which drops the sign of negative zero, as adding zero does.
            (Builtin::ParseFloat, _) => Some(Value::Number(first.as_number()? + 0.0)),
            (Builtin::Abs, _) => apply_math(f64::abs),
            (Builtin::Ceil, _) => apply_math(f64::ceil),
            (Builtin::Floor, _) => apply_math(f64::floor),
            (Builtin::Trunc, _) => apply_math(f64::trunc),
            (Builtin::Round, _) => apply_math(round_half_up),
            (Builtin::Max | Builtin::Min, _) => {
                let left = first.to_number()?;
                let right = get_argument(1).to_number()?;
                Some(Value::Number(if left.is_nan() || right.is_nan() {
                    f64::NAN
                } else if builtin == Builtin::Max {
                    max_by(left, right, f64::total_cmp)
                } else {
                    min_by(left, right, f64::total_cmp)
                }))
            }
        }
    }

    fn get_previous(&mut self) -> Option<Value<'a>> {
        let Some(previous) = self.document.get_previous() else {
            return Some(Value::Null);
        };
        if self.previous.is_none() {
            let input_json = build_input_json(previous, self.plan.reads_metadata);
            self.previous = self.heap.allocate_document(previous, input_json);
        }
        self.previous
    }

    fn get_change(&mut self) -> Option<Value<'a>> {
        let Some(change) = &self.document.change else {
            return Some(Value::Null);
        };
        if self.change.is_none() {
            let change_json = self.heap.allocate_text(change.to_json().into())?;
            self.change = self.heap.materialize_value(&mut Value::Unparsed(change_json));
        }
        self.change
    }

    fn load_documents(&mut self, ids: &'a Container<'a>) -> Option<Value<'a>> {
        let mut documents = Entries::new_in(self.heap.arena);
        for index in 0..self.heap.get_length(ids)? {
            let id = self.heap.get_element(ids, index)?;
            documents.push(Entry::from_element(self.load_document(id)?));
        }
        Some(Value::Array(self.heap.allocate_container(documents)))
    }

    /// A failed read falls back to Boa, which repeats the read and reports the error.
    fn load_document(&mut self, id: Value<'a>) -> Option<Value<'a>> {
        let Value::String(id) = id else {
            return id.is_nullish().then_some(id);
        };
        self.heap.charge_steps_and_memory(LOAD_STEP_COUNT)?;
        let document = match self.emitter.get_pending_state(id, self.document) {
            PendingState::Unchanged => self.loader.load_document(id).ok()?,
            PendingState::Deleted => None,
            PendingState::Written(document) => Some(document),
        };
        let Some(document) = document else {
            return Some(Value::Undefined);
        };
        let input_json = build_input_json(&document, self.plan.reads_metadata).into_owned();
        self.heap.allocate_document(&document, input_json.into())
    }

    fn put_document(&mut self, id: Value<'a>, document: Value<'a>, change_vector: Value<'a>) -> Option<Value<'a>> {
        let id = match id {
            Value::String(id) => id,
            Value::Undefined | Value::Null => "",
            _ => return None,
        };
        let precondition = parse_precondition(change_vector)?;
        let json = self.heap.serialize_value(document)?;
        let final_id = self.emitter.put_document(id, json, precondition, self.document).ok()?;
        self.heap.allocate_string(final_id)
    }

    /// Returns whether the document existed.
    fn delete_document(&mut self, id: Value<'a>, change_vector: Value<'a>) -> Option<Value<'a>> {
        let Value::String(id_text) = id else {
            return None;
        };
        let did_exist = !self.load_document(id)?.is_nullish();
        self.emitter
            .delete_document(id_text, parse_precondition(change_vector)?)
            .ok()?;
        Some(Value::Bool(did_exist))
    }
}

fn parse_precondition(change_vector: Value) -> Option<Precondition> {
    match change_vector {
        Value::String(text) => Some(Precondition::from_wire_format(Some(text))),
        Value::Undefined | Value::Null => Some(Precondition::Any),
        _ => None,
    }
}

/// JavaScript's `Math.round`. [`f64::round`] rounds halves away from zero instead.
fn round_half_up(number: f64) -> f64 {
    if number.fract() == -0.5 {
        number.ceil()
    } else {
        number.round()
    }
}
