//! The printer's state. The sibling modules implement its methods for each kind of node.

use std::collections::HashSet;

use boa_engine::ast::Spanned;
use boa_engine::interner::{Interner, Sym};
use docflume_common::json;

use crate::error::ScriptError;
use crate::limits::{LimitError, MAX_SOURCE_DEPTH};
use crate::syntax::position::build_error_at;

/// After an error, printing continues with an empty string in place of the node, and the code must be discarded.
pub struct Printer<'a> {
    /// The variables that never hold a wrapped number or a string.
    pub number_variables: &'a HashSet<Sym>,
    /// The temporaries of the function that is being printed.
    pub temporaries: Vec<String>,
    /// False inside a function that has its own `this`, which can be `undefined`.
    pub is_this_the_document: bool,
    interner: &'a Interner,
    total_temporary_count: usize,
    depth: usize,
    first_error: Option<ScriptError>,
}

impl<'a> Printer<'a> {
    pub fn new(interner: &'a Interner, number_variables: &'a HashSet<Sym>) -> Self {
        Self {
            number_variables,
            temporaries: Vec::new(),
            is_this_the_document: true,
            interner,
            total_temporary_count: 0,
            depth: 0,
            first_error: None,
        }
    }

    pub fn into_first_error(self) -> Option<ScriptError> {
        self.first_error
    }

    pub fn resolve_name(&self, name: Sym) -> String {
        self.interner.resolve_expect(name).to_string()
    }

    pub fn print_string_literal(&self, text: Sym) -> String {
        let mut literal = String::new();
        json::push_utf16(&mut literal, self.interner.resolve_expect(text).utf16().iter().copied());
        // The lexer counts these characters as line terminators, which would shift the line numbers of stack traces.
        literal.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
    }

    /// Returns the name of a new variable of the current function.
    pub fn allocate_temporary(&mut self) -> String {
        self.total_temporary_count += 1;
        let name = format!("$${}", self.total_temporary_count);
        self.temporaries.push(name.clone());
        name
    }

    pub fn print_list<T>(
        &mut self,
        items: &[T],
        separator: &str,
        print_item: impl Fn(&mut Self, &T) -> String,
    ) -> String {
        let printed_items: Vec<_> = items.iter().map(|item| print_item(self, item)).collect();
        printed_items.join(separator)
    }

    /// Calls `print` with the depth increased by `level_count`, unless that exceeds the limit.
    pub fn print_nested(&mut self, level_count: usize, print: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth + level_count > MAX_SOURCE_DEPTH {
            return self.record_error(ScriptError::new(LimitError::SourceDepth));
        }
        self.depth += level_count;
        let code = print(self);
        self.depth -= level_count;
        code
    }

    pub fn reject_construct(&mut self, node: &impl Spanned, construct: &str) -> String {
        self.record_error(build_error_at(node, format!("a script cannot use {construct}")))
    }

    pub fn reject_async(&mut self, node: &impl Spanned) -> String {
        self.reject_construct(node, "'async' or 'await'")
    }

    fn record_error(&mut self, error: ScriptError) -> String {
        self.first_error.get_or_insert(error);
        String::new()
    }
}
