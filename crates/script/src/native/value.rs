//! JavaScript values that borrow from the stored JSON or from the arena, and their type conversions.

use std::cell::RefCell;

use bumpalo::collections::Vec as ArenaVec;
use docflume_common::json;

use super::plan::FunctionIndex;
use crate::number;

/// The properties of `Object.prototype` whose names do not start with `__`.
const INHERITED_NAMES: [&str; 7] = [
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
];
/// The conversion of a longer string to a number falls back to Boa.
const MAX_NUMERIC_STRING_BYTES: usize = 31;

/// The word-sized tag allows store-to-load forwarding when a value is copied.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Value<'a> {
    /// A variable before its declaration, or a member that was deleted.
    Absent,
    /// The JSON of a container's entry that has not been read yet. Reading it produces one of the variants below.
    Unparsed(&'a str),
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    /// A number whose text, from a document or from a long integer in the script, must be preserved.
    NumberLiteral(&'a str),
    String(&'a str),
    Array(&'a Container<'a>),
    Object(&'a Container<'a>),
    Function(FunctionIndex),
}

/// A member of an object, or an element of an array.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Escaped as in JSON, and empty for an array element.
    pub name: &'a str,
    pub value: Value<'a>,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn from_element(value: Value<'a>) -> Self {
        Self { name: "", value }
    }
}

pub type Entries<'a> = ArenaVec<'a, Entry<'a>>;

/// An object or an array.
pub struct Container<'a> {
    /// Empty if the script has created the container.
    pub source_json: &'a str,
    /// `None` until the first access splits `source_json`.
    pub entries: RefCell<Option<Entries<'a>>>,
    /// Present if the container is the root of a document.
    pub document: Option<DocumentInfo<'a>>,
}

#[derive(Clone, Copy)]
pub struct DocumentInfo<'a> {
    pub id: &'a str,
    pub modified_millis: f64,
}

/// Returns whether `name` can be looked up by comparing it with the escaped names of an object's own members.
pub fn is_simple_name(name: &str) -> bool {
    !name.starts_with("__") && !INHERITED_NAMES.contains(&name) && !json::needs_escaping(name)
}

/// Returns whether `name` can be an array index. JavaScript orders such keys before all others.
pub fn is_index_like(name: &str) -> bool {
    name.starts_with(|character: char| character.is_ascii_digit())
}

impl Value<'_> {
    #[inline]
    pub fn is_absent(self) -> bool {
        matches!(self, Self::Absent)
    }

    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Bool(boolean) => boolean,
            Self::String(text) => !text.is_empty(),
            _ => self.as_number().is_none_or(|number| number != 0.0 && !number.is_nan()),
        }
    }

    /// Returns `None` if the value is not a number.
    #[inline(always)]
    pub fn as_number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::NumberLiteral(literal) => Some(number::parse_double(literal)),
            _ => None,
        }
    }

    /// JavaScript's `ToNumber`.
    #[inline(always)]
    pub fn to_number(self) -> Option<f64> {
        match self {
            Self::Undefined => Some(f64::NAN),
            Self::Null => Some(0.0),
            Self::Bool(boolean) => Some(boolean.into()),
            Self::String(text) => parse_decimal_string(text),
            _ => self.as_number(),
        }
    }

    /// Appends the result of JavaScript's `ToString`.
    pub fn push_text(self, output: &mut String) -> Option<()> {
        match self {
            Self::Undefined => output.push_str("undefined"),
            Self::Null => output.push_str("null"),
            Self::Bool(true) => output.push_str("true"),
            Self::Bool(false) => output.push_str("false"),
            Self::String(text) => output.push_str(text),
            Self::NumberLiteral(literal) if number::needs_exact_digits(literal) => output.push_str(literal),
            _ => number::push_text(output, self.as_number()?),
        }
        Some(())
    }

    /// Returns the result of `typeof`.
    pub fn get_type_name(self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Bool(_) => "boolean",
            Self::Number(_) | Self::NumberLiteral(_) => "number",
            Self::String(_) => "string",
            Self::Function(_) => "function",
            _ => "object",
        }
    }

    /// Returns the length of the text that an operation on the value may have to scan.
    #[inline]
    pub fn get_text_bytes(self) -> usize {
        match self {
            Self::String(text) | Self::NumberLiteral(text) => text.len(),
            _ => 0,
        }
    }
}

/// Parses only strings on which Rust and JavaScript agree.
fn parse_decimal_string(text: &str) -> Option<f64> {
    let is_allowed = |byte| matches!(byte, b'0'..=b'9' | b'.' | b'-');
    if text.len() > MAX_NUMERIC_STRING_BYTES || !text.bytes().all(is_allowed) {
        return None;
    }
    text.parse().ok()
}
