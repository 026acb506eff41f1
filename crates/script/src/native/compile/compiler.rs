//! The compiler's state: the variables in scope and the plan so far. The sibling modules implement its methods.

use std::ops::Range;

use boa_engine::interner::{Interner, Sym};

use super::fallback::{Result, reject_construct};
use crate::native::plan::{Plan, Slot};

/// Keeps the interpreter's recursion well within any thread's stack.
const MAX_DEPTH: usize = 48;

pub struct Compiler<'a> {
    pub interner: &'a Interner,
    pub plan: Plan,
    /// False inside a function that has its own `this`.
    pub is_this_the_document: bool,
    /// The innermost variable is last.
    scope: Vec<Variable>,
    depth: usize,
}

#[derive(Clone, Copy)]
pub struct Variable {
    name: Sym,
    pub slot: Slot,
    pub is_constant: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(interner: &'a Interner) -> Self {
        Self {
            interner,
            plan: Plan::default(),
            is_this_the_document: true,
            scope: Vec::new(),
            depth: 0,
        }
    }

    pub fn resolve_name(&self, name: Sym) -> String {
        self.interner.resolve_expect(name).to_string()
    }

    pub fn find_variable(&self, name: Sym) -> Option<Variable> {
        self.scope.iter().rfind(|variable| variable.name == name).copied()
    }

    pub fn get_slot(&self, name: Sym) -> Result<Slot> {
        match self.find_variable(name) {
            Some(variable) => Ok(variable.slot),
            None => reject_construct(format!("the variable '{}'", self.resolve_name(name))),
        }
    }

    /// Adds `names` to the current scope, and returns their slots, which follow all slots allocated before.
    pub fn declare_variables(&mut self, names: &[Sym], is_constant: bool) -> Range<Slot> {
        let first_slot = self.plan.slot_count;
        for &name in names {
            self.scope.push(Variable {
                name,
                slot: self.plan.slot_count,
                is_constant,
            });
            self.plan.slot_count += 1;
        }
        first_slot..self.plan.slot_count
    }

    /// Calls `compile` one nesting level deeper, and then restores the scope and the meaning of `this`.
    pub fn with_nested_scope<T>(&mut self, compile: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return reject_construct(format!("nesting of more than {MAX_DEPTH} levels"));
        }
        let outer_variable_count = self.scope.len();
        let was_this_the_document = self.is_this_the_document;
        self.depth += 1;
        let result = compile(self);
        self.depth -= 1;
        self.is_this_the_document = was_this_the_document;
        self.scope.truncate(outer_variable_count);
        result
    }
}
