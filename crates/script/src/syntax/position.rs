//! Maps positions in the syntax tree and in the generated program back to the script's source.
//!
//! The generated program records source positions in comments of the form `/*LINE:COLUMN*/`, which are called tags.

use boa_engine::ast::{self, Spanned};

use crate::error::{ScriptError, SourcePosition};

/// Returns the position at which `node` starts.
pub fn get_source_position(node: &impl Spanned) -> SourcePosition {
    to_source_position(node.span().start())
}

/// The parser's input has one line before the script: the header of the function that wraps it.
pub fn to_source_position(parser_position: ast::Position) -> SourcePosition {
    SourcePosition {
        line: (parser_position.line_number() - 1).max(1),
        column: parser_position.column_number(),
    }
}

pub fn build_error_at(node: &impl Spanned, message: impl Into<String>) -> ScriptError {
    ScriptError {
        message: message.into(),
        position: Some(get_source_position(node)),
    }
}

pub fn format_tag(node: &impl Spanned) -> String {
    let SourcePosition { line, column } = get_source_position(node);
    format!("/*{line}:{column}*/")
}

/// Starts a new line with the tag of `node`, so that the line number in a stack trace identifies `node`.
pub fn format_line_tag(node: &impl Spanned) -> String {
    format!("\n{}", format_tag(node))
}

/// Returns the position in the tag that starts the 1-based line `line_number` of the generated `code`.
pub fn find_line_position(code: &str, line_number: usize) -> Option<SourcePosition> {
    let line = code.lines().nth(line_number.checked_sub(1)?)?;
    let (tag_contents, _) = line.strip_prefix("/*")?.split_once("*/")?;
    parse_tag(tag_contents)
}

/// Returns the position of the first read of `variable_name`. Boa reports only the enclosing call or assignment.
pub fn find_variable_position(code: &str, variable_name: &str) -> Option<SourcePosition> {
    let pattern = format!("*/{variable_name}");
    let is_identifier_character = |character: char| character.is_alphanumeric() || character == '_';
    let tag_end = code
        .match_indices(&pattern)
        .map(|(offset, _)| offset)
        .find(|offset| !code[offset + pattern.len()..].starts_with(is_identifier_character))?;
    let (_, tag_contents) = code[..tag_end].rsplit_once("/*")?;
    parse_tag(tag_contents)
}

fn parse_tag(tag_contents: &str) -> Option<SourcePosition> {
    let (line, column) = tag_contents.split_once(':')?;
    Some(SourcePosition {
        line: line.parse().ok()?,
        column: column.parse().ok()?,
    })
}
