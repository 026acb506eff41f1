//! Preserves the digits of integer literals that a double may not represent exactly.
//!
//! The parser keeps only the nearest double. Each such literal is replaced with a call that has its digits as a string,
//! so that `9007199254740993` in a script equals the same number in a document.

use std::ops::ControlFlow::{self, Break, Continue};

use boa_engine::ast::expression::literal::{Literal, LiteralKind};
use boa_engine::ast::expression::operator::unary::UnaryOp;
use boa_engine::ast::expression::{Call, Identifier};
use boa_engine::ast::visitor::{VisitWith, VisitorMut};
use boa_engine::ast::{self, Expression, Spanned};
use boa_engine::interner::{Interner, Sym};

use super::position::build_error_at;
use crate::error::ScriptError;
use crate::number::FIRST_UNSAFE_INTEGER;

/// The function that returns the number for a string of digits. Both tiers provide it.
pub const LONG_INTEGER_FUNCTION: &str = "$$integer";

/// `source` is the text that `tree` was parsed from.
pub fn rewrite_long_integers(tree: &mut ast::Script, source: &str, interner: &mut Interner) -> Result<(), ScriptError> {
    let source = source.replace("\r\n", "\n");
    let lines = source
        .split(['\n', '\r', '\u{2028}', '\u{2029}'])
        .map(|line| line.chars().collect())
        .collect();
    let mut rewriter = Rewriter {
        lines,
        function_name: interner.get_or_intern(LONG_INTEGER_FUNCTION),
        interner,
    };
    match rewriter.visit_script_mut(tree) {
        Continue(()) => Ok(()),
        Break(error) => Err(error),
    }
}

struct Rewriter<'a> {
    lines: Vec<Vec<char>>,
    interner: &'a mut Interner,
    function_name: Sym,
}

impl Rewriter<'_> {
    /// Returns the digits of `node` if it is a long decimal integer literal.
    fn read_digits(&self, node: &Expression) -> Option<String> {
        let Expression::Literal(literal) = node else {
            return None;
        };
        if !matches!(literal.kind(), LiteralKind::Num(value) if *value >= FIRST_UNSAFE_INTEGER) {
            return None;
        }
        let span = literal.span();
        let line = self.lines.get(span.start().line_number() as usize - 1)?;
        let token = line.get(span.start().column_number() as usize - 1..span.end().column_number() as usize - 1)?;
        let digits: String = token.iter().filter(|character| **character != '_').collect();
        digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(digits)
    }
}

impl<'ast> VisitorMut<'ast> for Rewriter<'_> {
    type BreakTy = ScriptError;

    fn visit_expression_mut(&mut self, node: &'ast mut Expression) -> ControlFlow<ScriptError> {
        let digits = match &*node {
            Expression::Unary(unary) if unary.op() == UnaryOp::Minus => {
                self.read_digits(unary.target()).map(|digits| format!("-{digits}"))
            }
            other => self.read_digits(other),
        };
        let Some(digits) = digits else {
            return node.visit_with_mut(self);
        };
        let span = node.span();
        let argument = Literal::new(self.interner.get_or_intern(digits.as_str()), span);
        *node = Call::new(
            Identifier::new(self.function_name, span).into(),
            Box::new([argument.into()]),
            span,
        )
        .into();
        Continue(())
    }

    fn visit_identifier_mut(&mut self, node: &'ast mut Identifier) -> ControlFlow<ScriptError> {
        if node.sym() == self.function_name {
            return Break(build_error_at(
                &*node,
                "a script cannot use a name that starts with '$$'",
            ));
        }
        Continue(())
    }
}
