//! Compiles a script for both tiers. It runs only in a child process, because deep nesting overflows the stack.

use boa_engine::ast::StatementListItem;
use boa_engine::interner::Interner;
use serde::{Deserialize, Serialize};

use crate::error::ScriptError;
use crate::native::{FallbackReason, Plan, compile_plan};
use crate::program::{Program, Role};
use crate::syntax::{self, Analysis, PartitionKeys};

#[derive(Debug, Serialize, Deserialize)]
pub struct CompiledScript {
    pub executable: Executable,
    pub partition_keys: PartitionKeys<Executable>,
    pub topics: Vec<String>,
    pub computes_topics: bool,
    pub handles_deletes: bool,
    pub reads_envelope: bool,
    pub reads_documents: bool,
    pub reads_previous: bool,
    pub reads_change: bool,
}

/// One function body, in the form that each tier runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Executable {
    pub program: Program,
    pub plan: Result<Plan, FallbackReason>,
}

pub fn compile_script(source: &str, role: Role) -> Result<CompiledScript, ScriptError> {
    let mut interner = Interner::default();
    let tree = syntax::parse_script(source, &mut interner)?;
    let body = syntax::get_script_body(&tree)?;
    let analysis = syntax::analyze_script(body, &interner, role)?;
    let executable = build_executable(body, &interner, &analysis, role)?;
    let partition_keys = match syntax::derive_key_script(body, &analysis.emit_function_names, &mut interner) {
        PartitionKeys::DocumentId => PartitionKeys::DocumentId,
        PartitionKeys::Unknown => PartitionKeys::Unknown,
        PartitionKeys::Derived(key_body) => match compile_key_script(&key_body, &interner, role) {
            Ok(key_script) => PartitionKeys::Derived(key_script),
            // The derived script can be nested more deeply than the original, and so exceed the limit.
            Err(_) => PartitionKeys::Unknown,
        },
    };
    let uses_any_global = |names: &[&str]| names.iter().any(|name| analysis.globals.contains(*name));
    Ok(CompiledScript {
        executable,
        partition_keys,
        handles_deletes: analysis.handles_deletes,
        reads_envelope: uses_any_global(&["getMessage", "globalThis"]),
        reads_documents: uses_any_global(&["load", "loadPath", "del", "globalThis"]),
        reads_previous: analysis.can_call_global("getPrevious"),
        reads_change: analysis.can_call_global("getChange"),
        topics: analysis.topics,
        computes_topics: analysis.computes_topics,
    })
}

fn compile_key_script(body: &[StatementListItem], interner: &Interner, role: Role) -> Result<Executable, ScriptError> {
    let analysis = syntax::analyze_script(body, interner, role)?;
    build_executable(body, interner, &analysis, role)
}

fn build_executable(
    body: &[StatementListItem],
    interner: &Interner,
    analysis: &Analysis,
    role: Role,
) -> Result<Executable, ScriptError> {
    let program = Program {
        code: syntax::print_script(body, interner, &analysis.number_variables)?,
        emit_function_names: analysis.emit_function_names.clone(),
        reachable_fields: analysis.reachable_fields.clone(),
        reads_metadata: analysis.reads_metadata,
        role,
    };
    let plan = compile_plan(body, interner, analysis.reads_metadata, role);
    Ok(Executable { program, plan })
}
