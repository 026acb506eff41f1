//! Parses a script as the body of a function in strict mode.

use boa_engine::Source;
use boa_engine::ast::scope::Scope;
use boa_engine::ast::{self, Expression, Statement, StatementListItem};
use boa_engine::interner::Interner;
use boa_engine::parser::{self, Parser, lexer};

use super::long_integers::rewrite_long_integers;
use super::position::to_source_position;
use crate::error::{ScriptError, SourcePosition};
use crate::limits::truncate_message;

/// Returns the tree of a function expression that wraps `source`.
pub fn parse_script(source: &str, interner: &mut Interner) -> Result<ast::Script, ScriptError> {
    let wrapped_source = format!("(function () {{\n{source}\n}})");
    let mut parser = Parser::new(Source::from_bytes(&wrapped_source));
    parser.set_strict();
    let mut tree = parser
        .parse_script(&Scope::new_global(), interner)
        .map_err(|error| convert_syntax_error(&error, source))?;
    rewrite_long_integers(&mut tree, &wrapped_source, interner)?;
    Ok(tree)
}

/// Returns the script's statements from the result of [`parse_script`]. Fails if the script closes its wrapper.
pub fn get_script_body(tree: &ast::Script) -> Result<&[StatementListItem], ScriptError> {
    if let [StatementListItem::Statement(statement)] = &tree.statements()[..]
        && let Statement::Expression(Expression::Parenthesized(wrapper)) = &**statement
        && let Expression::FunctionExpression(function) = wrapper.expression()
    {
        return Ok(function.body().statements());
    }
    Err(ScriptError::new("SyntaxError: a '}' has no matching '{'"))
}

fn convert_syntax_error(error: &parser::Error, source: &str) -> ScriptError {
    let position = get_error_position(error).map(to_source_position);
    let end_position = get_end_position(source);
    let is_in_wrapper = position.is_some_and(|position| position.line > end_position.line);
    if is_in_wrapper || matches!(error, parser::Error::AbruptEnd) {
        return ScriptError {
            message: "SyntaxError: the script ends too early, or its brackets do not match".into(),
            position: Some(end_position),
        };
    }
    // Boa's message ends in a position within the wrapped source, which would be off by one line.
    let text = error.to_string();
    let (cause, _) = text.rsplit_once(" at line ").unwrap_or((&text, ""));
    ScriptError {
        message: truncate_message(format!("SyntaxError: {cause}")),
        position,
    }
}

fn get_error_position(error: &parser::Error) -> Option<ast::Position> {
    match error {
        parser::Error::Expected { span, .. } | parser::Error::Unexpected { span, .. } => Some(span.start()),
        parser::Error::General { position, .. }
        | parser::Error::Lex {
            err: lexer::Error::Syntax(_, position),
        } => Some(*position),
        _ => None,
    }
}

/// Returns the position after the last character of `source`.
fn get_end_position(source: &str) -> SourcePosition {
    let last_line = source.rsplit('\n').next().unwrap_or_default();
    SourcePosition {
        line: source.split('\n').count() as u32,
        column: last_line.chars().count() as u32 + 1,
    }
}
