//! Determines which topics a script emits to and which fields it can observe, and checks it against its role.

use std::collections::{BTreeSet, HashMap, HashSet};

use boa_engine::ast::StatementListItem;
use boa_engine::interner::{Interner, Sym};
use docflume_common::check_topic;

use super::inventory::{Inventory, ValueKind};
use super::position::build_error_at;
use crate::emit_function::EmitFunction;
use crate::error::ScriptError;
use crate::metadata::METADATA_KEY;
use crate::program::{FieldUsage, ReachableFields, Role};

/// Through these globals and fields, a script can observe fields that it does not name.
const REFLECTIVE_GLOBALS: [&str; 6] = ["Object", "JSON", "Reflect", "Proxy", "globalThis", "loadPath"];
const REFLECTIVE_FIELDS: [&str; 4] = ["hasOwnProperty", "propertyIsEnumerable", "constructor", "__proto__"];
/// The language and the host functions read these fields without the script naming them.
const IMPLICIT_FIELDS: [&str; 7] = ["length", "toString", "valueOf", "Id", "@id", "NaN", "Infinity"];

pub struct Analysis {
    pub emit_function_names: Vec<String>,
    pub topics: Vec<String>,
    pub computes_topics: bool,
    /// The names that the script uses without declaring them.
    pub globals: BTreeSet<String>,
    /// A superset of the globals that the script refers to by name.
    possible_globals: HashSet<String>,
    pub handles_deletes: bool,
    pub reads_metadata: bool,
    pub reachable_fields: ReachableFields,
    /// The variables that hold only computed numbers, such as loop counters.
    pub number_variables: HashSet<Sym>,
}

impl Analysis {
    /// Returns `false` only if no run of the script can call the global function `name`.
    pub fn can_call_global(&self, name: &str) -> bool {
        self.possible_globals.contains(name) || self.possible_globals.contains("globalThis")
    }
}

#[derive(Default)]
struct Topics {
    names: BTreeSet<String>,
    has_computed_name: bool,
}

pub fn analyze_script(body: &[StatementListItem], interner: &Interner, role: Role) -> Result<Analysis, ScriptError> {
    let inventory = Inventory::from_body(body);
    let resolve_name = |name: Sym| interner.resolve_expect(name).to_string();
    let globals: BTreeSet<_> = inventory.list_globals().map(resolve_name).collect();
    let emit_function_names: Vec<_> = globals
        .iter()
        .filter(|name| EmitFunction::from_name(name).is_some())
        .cloned()
        .collect();
    let topics = collect_topics(&inventory, &emit_function_names, interner)?;
    check_role(role, &emit_function_names, &topics)?;

    let fields: HashMap<_, _> = inventory
        .fields
        .iter()
        .map(|(name, usage)| (resolve_name(*name), *usage))
        .collect();
    let reads_metadata =
        fields.contains_key(METADATA_KEY) || globals.contains("getMetadata") || globals.contains("metadataFor");
    let can_observe_any_field = inventory.can_select_unnamed_fields()
        || REFLECTIVE_GLOBALS.iter().any(|name| globals.contains(*name))
        || REFLECTIVE_FIELDS.iter().any(|name| fields.contains_key(*name));
    let reachable_fields = if can_observe_any_field {
        ReachableFields::All
    } else {
        ReachableFields::Named(add_implicit_fields(fields, reads_metadata))
    };
    // A script that has its own `getChange` must not receive deletions, because it would publish them as documents.
    let calls_get_change = inventory
        .list_certain_globals()
        .any(|name| resolve_name(name) == "getChange");
    Ok(Analysis {
        emit_function_names,
        topics: topics.names.into_iter().collect(),
        computes_topics: topics.has_computed_name,
        handles_deletes: globals.contains("wasDeleted") || (role == Role::Publish && calls_get_change),
        globals,
        possible_globals: inventory.list_possible_globals().map(resolve_name).collect(),
        reads_metadata,
        reachable_fields,
        number_variables: inventory.list_variables(ValueKind::Number).collect(),
    })
}

fn collect_topics(
    inventory: &Inventory,
    emit_function_names: &[String],
    interner: &Interner,
) -> Result<Topics, ScriptError> {
    let resolve_name = |name: Sym| interner.resolve_expect(name).to_string();
    let mut topics = Topics::default();
    for call in inventory.list_global_calls() {
        let Some(function) = EmitFunction::from_name(&resolve_name(call.callee.sym())) else {
            continue;
        };
        let Some(topic) = function.topic.or_else(|| call.first_string_argument.map(resolve_name)) else {
            topics.has_computed_name = true;
            continue;
        };
        check_topic(&topic).map_err(|error| build_error_at(&call.callee, error.to_string()))?;
        topics.names.insert(topic);
    }
    // An emit function can also be used as a value, as in `(urgent ? loadToRush : loadToOrders)(this)`.
    let suffix_topics = emit_function_names
        .iter()
        .filter_map(|name| EmitFunction::from_name(name)?.topic);
    topics.names.extend(suffix_topics);
    Ok(topics)
}

fn check_role(role: Role, emit_function_names: &[String], topics: &Topics) -> Result<(), ScriptError> {
    if role == Role::Store
        && let Some(name) = emit_function_names.first()
    {
        return Err(ScriptError::new(format!(
            "a sink's script cannot call {name}(): it stores documents with put()"
        )));
    }
    if role == Role::Publish && topics.names.is_empty() && !topics.has_computed_name {
        return Err(ScriptError::new(
            "the script never calls loadTo<Topic>(object) or loadTo(topic, object)",
        ));
    }
    Ok(())
}

fn add_implicit_fields(mut fields: HashMap<String, FieldUsage>, reads_metadata: bool) -> Vec<(String, FieldUsage)> {
    for name in IMPLICIT_FIELDS {
        fields.insert(name.into(), FieldUsage::Exact);
    }
    if reads_metadata {
        fields.insert(METADATA_KEY.into(), FieldUsage::Exact);
    }
    fields.into_iter().collect()
}
