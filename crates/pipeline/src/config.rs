//! The configuration of one script of a task.

use docflume_api::{Diagnostic, ErrorCode};
use docflume_connector::{
    CollectionFilter, ConnectorContext, Endpoint, TombstonePolicy, find_named_queue, is_topic_pattern,
};
use docflume_script::{CompileError, Role, Script};
use docflume_store::{CursorId, Scope, Subscription};

use crate::error::Result;

/// Everything that a job depends on. When any of it changes, the job is replaced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PipelineConfig {
    pub cursor_id: CursorId,
    pub is_enabled: bool,
    /// Whether the script reads documents and has a delete handler.
    pub reads_deletions: bool,
    /// Whether the script reads documents and calls `getPrevious()`.
    pub reads_previous: bool,
    /// Without the fields that [`PipelineConfig::resolve_context`] derives from the compiled script.
    pub context: ConnectorContext,
}

impl PipelineConfig {
    /// Creates the configuration of a script that has no cursor, for validation or a dry run.
    pub fn from_context(context: ConnectorContext) -> Self {
        Self {
            cursor_id: 0,
            is_enabled: false,
            reads_deletions: false,
            reads_previous: false,
            context,
        }
    }

    pub fn to_subscription(&self) -> Subscription {
        let plan = &self.context.plan;
        let scope = match &plan.collections {
            CollectionFilter::All => Scope::All,
            CollectionFilter::Named(names) => Scope::Collections(names.clone()),
        };
        Subscription {
            scope,
            reads_deletions: self.reads_deletions,
            reset_count: self.context.reset_count,
            reads_every_version: plan.reads_every_version,
            reads_previous: self.reads_previous,
            starts_at_end: plan.skips_backfill,
        }
    }

    /// Returns `None` if the plan has no JavaScript.
    pub fn compile_script(&self) -> Result<Option<Script>> {
        let plan = &self.context.plan;
        let Some(source) = &plan.script_source else {
            return Ok(None);
        };
        let role = if plan.output == Endpoint::Documents {
            Role::Store
        } else {
            Role::Publish
        };
        match Script::compile(source, role) {
            Ok(script) => Ok(Some(script)),
            Err(CompileError::Host(error)) => Err(error.into()),
            Err(CompileError::Script(error)) => Err(Diagnostic {
                line: error.position.map(|position| position.line),
                column: error.position.map(|position| position.column),
                ..Diagnostic::new(ErrorCode::InvalidScript, format!("script '{}': {error}", plan.name))
            }
            .into()),
        }
    }

    /// Returns the context with the fields that depend on the compiled `script`.
    pub fn resolve_context(&self, script: Option<&Script>) -> ConnectorContext {
        let plan = &self.context.plan;
        let mut context = self.context.clone();
        if let Some(script) = script {
            for topic in script.get_topics() {
                let canonical_name = find_named_queue(&plan.queues, topic).map_or(topic, |queue| &queue.name);
                context.topics.push(canonical_name.clone());
            }
            context.computes_topics = script.computes_topics();
        }
        if context.computes_topics {
            let names = plan.queues.iter().map(|queue| &queue.name);
            context
                .topics
                .extend(names.filter(|name| !is_topic_pattern(name)).cloned());
        }
        context.topics.sort();
        context.topics.dedup();
        context.applies_tombstones =
            plan.tombstone_policy == TombstonePolicy::Forward && script.is_none_or(Script::handles_deletes);
        context
    }
}
