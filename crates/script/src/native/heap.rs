//! Allocates and accesses the values of one run, and charges the work to its budgets of steps and memory.

use std::borrow::Cow;
use std::cell::{Cell, RefCell, RefMut};

use bumpalo::Bump;
use docflume_common::json;

use super::value::{Container, DocumentInfo, Entries, Entry, Value, is_index_like};
use crate::document::Document;

const MAX_ARENA_BYTES: usize = 64 << 20;
/// Equivalent to a few tenths of a second.
const MAX_STEP_COUNT: usize = 20_000_000;
const COPIED_BYTES_PER_STEP: usize = 8;
const COMPARED_BYTES_PER_STEP: usize = 16;
const SEARCHED_ENTRIES_PER_STEP: usize = 4;

/// With the two bounds below, it determines the initial capacity for the entries of a container.
const TYPICAL_ENTRY_BYTES: usize = 16;
const MIN_INITIAL_ENTRY_COUNT: usize = 4;
const MAX_INITIAL_ENTRY_COUNT: usize = 16;

pub struct Heap<'a> {
    pub arena: &'a Bump,
    remaining_step_count: Cell<usize>,
}

/// Returns the cost of evaluating `value` and of the operation that uses it, which may scan all of its text.
#[inline]
pub fn estimate_step_count(value: Value) -> usize {
    1 + value.get_text_bytes() / COMPARED_BYTES_PER_STEP
}

impl<'a> Heap<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        Self {
            arena,
            remaining_step_count: Cell::new(MAX_STEP_COUNT),
        }
    }

    /// Charges work that allocates nothing.
    #[inline]
    pub fn charge_steps(&self, step_count: usize) -> Option<()> {
        let remaining_step_count = self.remaining_step_count.get().checked_sub(step_count)?;
        self.remaining_step_count.set(remaining_step_count);
        Some(())
    }

    #[inline]
    pub fn check_memory(&self) -> Option<()> {
        (self.arena.allocated_bytes() < MAX_ARENA_BYTES).then_some(())
    }

    /// Charges work that may allocate.
    #[inline]
    pub fn charge_steps_and_memory(&self, step_count: usize) -> Option<()> {
        self.charge_steps(step_count)?;
        self.check_memory()
    }

    /// Charges scanning or copying `byte_count` bytes.
    #[inline]
    pub fn charge_bytes(&self, byte_count: usize) -> Option<()> {
        self.charge_steps_and_memory(byte_count / COPIED_BYTES_PER_STEP)
    }

    /// Copies `text` into the arena unless it is borrowed.
    pub fn allocate_text(&self, text: Cow<'a, str>) -> Option<&'a str> {
        self.charge_bytes(text.len())?;
        Some(match text {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => self.arena.alloc_str(&text),
        })
    }

    pub fn allocate_string(&self, text: String) -> Option<Value<'a>> {
        self.allocate_text(text.into()).map(Value::String)
    }

    pub fn allocate_container(&self, entries: Entries<'a>) -> &'a Container<'a> {
        self.arena.alloc(Container {
            source_json: "",
            entries: RefCell::new(Some(entries)),
            document: None,
        })
    }

    pub fn allocate_array(&self, elements: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        let entries = Entries::from_iter_in(elements.into_iter().map(Entry::from_element), self.arena);
        Value::Array(self.allocate_container(entries))
    }

    /// `input_json` is the form of `document.json` that the script sees.
    pub fn allocate_document(&self, document: &Document, input_json: Cow<'a, str>) -> Option<Value<'a>> {
        let info = DocumentInfo {
            id: self.arena.alloc_str(&document.id),
            modified_millis: document.get_modified_millis(),
        };
        let source_json = self.allocate_text(input_json)?;
        Some(Value::Object(self.allocate_lazy_container(source_json, Some(info))))
    }

    fn allocate_lazy_container(&self, source_json: &'a str, document: Option<DocumentInfo<'a>>) -> &'a Container<'a> {
        self.arena.alloc(Container {
            source_json,
            entries: RefCell::new(None),
            document,
        })
    }

    /// Splits the container's JSON on the first call.
    #[inline(always)]
    pub fn borrow_entries(&self, container: &'a Container<'a>) -> Option<RefMut<'a, Entries<'a>>> {
        let mut entries = container.entries.borrow_mut();
        if entries.is_none() {
            *entries = Some(self.split_entries(container.source_json)?);
        }
        RefMut::filter_map(entries, Option::as_mut).ok()
    }

    #[inline(always)]
    pub fn get_length(&self, array: &'a Container<'a>) -> Option<usize> {
        Some(self.borrow_entries(array)?.len())
    }

    #[inline(never)]
    fn split_entries(&self, container_json: &'a str) -> Option<Entries<'a>> {
        self.charge_bytes(container_json.len())?;
        let estimated_count = container_json.len() / TYPICAL_ENTRY_BYTES;
        let capacity = estimated_count.clamp(MIN_INITIAL_ENTRY_COUNT, MAX_INITIAL_ENTRY_COUNT);
        let mut entries = Entries::with_capacity_in(capacity, self.arena);
        for (name, value_json) in json::iterate_entries(container_json) {
            if entries.len() == entries.capacity() {
                self.check_memory()?;
            }
            entries.push(Entry {
                name,
                value: Value::Unparsed(value_json),
            });
        }
        Some(entries)
    }

    /// Returns `value`, parsed if it is [`Value::Unparsed`]. The result replaces the JSON, so that a container keeps
    /// its identity and its modifications.
    #[inline(always)]
    pub fn materialize_value(&self, value: &mut Value<'a>) -> Option<Value<'a>> {
        let Value::Unparsed(value_json) = *value else {
            return Some(*value);
        };
        let parsed = match value_json.as_bytes()[0] {
            b'{' => Value::Object(self.allocate_lazy_container(value_json, None)),
            b'[' => Value::Array(self.allocate_lazy_container(value_json, None)),
            b'"' => Value::String(self.parse_string(value_json)?),
            b't' => Value::Bool(true),
            b'f' => Value::Bool(false),
            b'n' => Value::Null,
            _ => return Some(Value::NumberLiteral(value_json)),
        };
        *value = parsed;
        Some(parsed)
    }

    fn parse_string(&self, string_json: &'a str) -> Option<&'a str> {
        self.allocate_text(json::unescape(json::strip_quotes(string_json))?)
    }

    #[inline(always)]
    pub fn get_element(&self, array: &'a Container<'a>, index: usize) -> Option<Value<'a>> {
        match self.borrow_entries(array)?.get_mut(index) {
            Some(entry) => self.materialize_value(&mut entry.value),
            None => Some(Value::Undefined),
        }
    }

    /// If `name` occurs more than once, the last member takes precedence.
    #[inline(always)]
    pub fn get_member(&self, object: &'a Container<'a>, name: &str) -> Option<Value<'a>> {
        let mut entries = self.borrow_entries(object)?;
        self.charge_steps(entries.len() / SEARCHED_ENTRIES_PER_STEP)?;
        match entries.iter_mut().rfind(|entry| entry.name == name) {
            Some(entry) if !entry.value.is_absent() => self.materialize_value(&mut entry.value),
            _ => Some(Value::Undefined),
        }
    }

    /// Deletes the member if `value` is [`Value::Absent`]. Falls back where JavaScript's property order could differ
    /// from that of `entries`: for a duplicate name, a name that was deleted, or a new name that is index-like.
    pub fn set_member(&self, entries: &mut Entries<'a>, name: &'a str, value: Value<'a>) -> Option<()> {
        self.charge_steps_and_memory(entries.len() / SEARCHED_ENTRIES_PER_STEP)?;
        let mut matching_entries = entries.iter_mut().filter(|entry| entry.name == name);
        if let Some(entry) = matching_entries.next() {
            if entry.value.is_absent() || matching_entries.next().is_some() {
                return None;
            }
            entry.value = value;
        } else if !value.is_absent() {
            if is_index_like(name) {
                return None;
            }
            entries.push(Entry { name, value });
        }
        Some(())
    }
}
