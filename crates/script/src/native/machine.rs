//! Runs a plan on a sequence of documents, reusing one arena.

use std::time::Instant;

use bumpalo::Bump;

use super::interpreter::Interpreter;
use super::plan::Plan;
use super::value::Value;
use crate::document::{Document, Loader};
use crate::limits::is_batch_budget_exhausted;
use crate::output::Output;

const INITIAL_ARENA_BYTES: usize = 8 << 10;

pub struct Machine<'a> {
    plan: &'a Plan,
    loader: &'a dyn Loader,
    arena: Bump,
}

impl<'a> Machine<'a> {
    pub fn new(plan: &'a Plan, loader: &'a dyn Loader) -> Self {
        Self {
            plan,
            loader,
            arena: Bump::with_capacity(INITIAL_ARENA_BYTES),
        }
    }

    /// Returns the results of [`Machine::run_document`] for `documents`, up to the one that exhausts the batch budget.
    pub fn run_documents(&mut self, documents: &[Document]) -> Vec<Option<Output>> {
        let started_at = Instant::now();
        let mut output_bytes = 0;
        let mut outputs = Vec::with_capacity(documents.len());
        for document in documents {
            let output = self.run_document(document);
            output_bytes += output.as_ref().map_or(0, Output::estimate_size_bytes);
            outputs.push(output);
            if is_batch_budget_exhausted(started_at, output_bytes) {
                break;
            }
        }
        outputs
    }

    /// Returns `None` if `document` must run on Boa.
    pub fn run_document(&mut self, document: &Document) -> Option<Output> {
        self.arena.reset();
        let mut interpreter = Interpreter::new(self.plan, self.loader, document, &self.arena)?;
        let script_function = Value::Function(self.plan.functions.len() - 1);
        interpreter.call_function(script_function, &[])?;
        Some(interpreter.emitter.into_output())
    }
}
