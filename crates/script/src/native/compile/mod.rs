//! Compiles a syntax tree into a plan, or reports the first construct that is outside the native subset.

mod chain;
mod compiler;
mod expression;
mod fallback;
mod statement;

use boa_engine::ast::StatementListItem;
use boa_engine::ast::function::FormalParameterList;
use boa_engine::interner::Interner;

use compiler::Compiler;
pub use fallback::FallbackReason;
use statement::FunctionKind;

use super::plan::Plan;
use crate::program::Role;

pub fn compile_plan(
    body: &[StatementListItem],
    interner: &Interner,
    reads_metadata: bool,
    role: Role,
) -> Result<Plan, FallbackReason> {
    let mut compiler = Compiler::new(interner);
    compiler.compile_function(FunctionKind::Script, &FormalParameterList::default(), body)?;
    Ok(Plan {
        reads_metadata,
        can_write_documents: role == Role::Store,
        ..compiler.plan
    })
}
