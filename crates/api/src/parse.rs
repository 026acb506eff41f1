//! Deserializes definitions, with errors that name the invalid member.

use serde::de::DeserializeOwned;
use serde_with::{As, DefaultOnNull};

use crate::error::Diagnostic;

/// For `#[serde(with)]`. RavenDB's clients send `null` for a member that the user has not set.
pub(crate) type NullAsDefault = As<DefaultOnNull>;

/// Serde names Rust types in its messages. Each pair is its phrase and the replacement.
const TYPE_DESCRIPTIONS: [(&str, &str); 3] = [
    ("expected u32", "expected a whole number"),
    ("expected a sequence", "expected a list"),
    ("expected struct", "expected the members of"),
];

/// Parses `json` as a `T`. An error never contains the value of a connection option, which may be a secret.
pub fn parse_definition<T: DeserializeOwned>(json: &str) -> Result<T, Diagnostic> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let definition = serde_path_to_error::deserialize(&mut parser).map_err(convert_error)?;
    parser.end().map_err(|error| convert_syntax_error(&error))?;
    Ok(definition)
}

fn convert_error(error: serde_path_to_error::Error<serde_json::Error>) -> Diagnostic {
    if !error.inner().is_data() {
        return convert_syntax_error(error.inner());
    }
    let path = error.path().to_string();
    if path == "." {
        return Diagnostic::new_invalid(describe_data_error(error.inner()));
    }
    let may_hold_secret = path.contains("Settings") || path.contains("ConnectionOptions");
    let message = if may_hold_secret {
        format!("'{path}' has the wrong type")
    } else {
        format!("in '{path}': {}", describe_data_error(error.inner()))
    };
    Diagnostic::new_invalid(message).with_setting(path)
}

fn convert_syntax_error(error: &serde_json::Error) -> Diagnostic {
    Diagnostic::new_invalid(format!("the JSON is not valid: {error}"))
}

/// Omits the line and column, because the JSON may have been generated from a TOML file or a form.
fn describe_data_error(error: &serde_json::Error) -> String {
    let location = format!(" at line {} column {}", error.line(), error.column());
    let mut description = error.to_string().replace(&location, "");
    for (serde_phrase, replacement) in TYPE_DESCRIPTIONS {
        description = description.replace(serde_phrase, replacement);
    }
    description
}
