//! The checks of a definition that are the same for every task type.

use docflume_api::{Diagnostic, Format, Formats, Task};
use docflume_connector::{ConnectorRegistry, build_format_error};

use crate::error::{Error, Result};

/// Checks and normalizes the settings of `task`. It neither compiles scripts nor resolves connection strings.
pub fn validate_task(registry: &ConnectorRegistry, task: &mut Task) -> Result<()> {
    registry.get_connector(task.get_type())?.validate_task(task)?;
    Ok(check_avro_settings(task.get_formats())?)
}

fn check_avro_settings(formats: &Formats) -> Result<(), Diagnostic> {
    let writes_avro = formats.output == Some(Format::Avro);
    let uses_avro = writes_avro || formats.input == Some(Format::Avro);
    if uses_avro != formats.schema_registry.is_some() {
        let message = "'SchemaRegistry' must be set if and only if 'Input' or 'Output' is Avro";
        return Err(build_format_error("SchemaRegistry", message));
    }
    if (formats.schema.is_some() || formats.look_up_only) && !writes_avro {
        return Err(build_format_error(
            "Schema",
            "'Schema' and 'LookUpOnly' require an 'Output' of Avro",
        ));
    }
    Ok(())
}

/// Checks the revision with which `subject` is saved. An `expected` revision of 0 means that it must not exist.
pub fn check_revision(subject: &str, expected: Option<u64>, current: Option<u64>) -> Result<()> {
    let mismatch = match (expected, current) {
        (None, _) | (Some(0), None) => return Ok(()),
        (Some(expected), Some(current)) if expected == current => return Ok(()),
        (Some(0), Some(_)) => "already exists".into(),
        (Some(expected), None) => format!("has been deleted since revision {expected}"),
        (Some(expected), Some(current)) => {
            format!("has been changed since revision {expected}, and is now at revision {current}: load it again")
        }
    };
    Err(Error::Conflict(format!("{subject} {mismatch}")))
}
