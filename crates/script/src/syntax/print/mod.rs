//! Prints a script's syntax tree as the program that Boa runs, because Boa accepts only source text.
//!
//! The program differs from the script in three ways:
//! - Chains propagate null, as in RavenDB.
//! - A number whose digits must be preserved is wrapped in a `Number` object. Wherever JavaScript would distinguish it
//!   from a primitive (`typeof`, equality, truthiness), the program unwraps it first. Where the digits can change the
//!   result (`+`, comparisons, `switch`), the program calls a helper instead of the operator.
//! - Each operation that can throw starts a line, with a tag that holds its source position.
//!
//! Names that start with `$$` are reserved for the program's temporaries and the helpers that `boa/realm.rs` passes in.

mod chain;
mod expression;
mod function;
mod operator;
mod printer;
mod statement;

use std::collections::HashSet;

use boa_engine::ast::StatementListItem;
use boa_engine::interner::{Interner, Sym};

use printer::Printer;

use crate::error::ScriptError;

pub fn print_script(
    body: &[StatementListItem],
    interner: &Interner,
    number_variables: &HashSet<Sym>,
) -> Result<String, ScriptError> {
    let mut printer = Printer::new(interner, number_variables);
    let code = printer.print_function_body(body);
    match printer.into_first_error() {
        Some(error) => Err(error),
        None => Ok(code),
    }
}
