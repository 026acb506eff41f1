//! Flattens a sequence of property accesses and calls, such as `this.Lines?.[0].Name.trim()`, into a list.
//!
//! Null propagation applies to whole chains: a method call on null short-circuits the rest of its chain, as `?.` does.

use boa_engine::ast::expression::OptionalOperationKind;
use boa_engine::ast::expression::access::{PropertyAccess, PropertyAccessField};
use boa_engine::ast::{Expression, Span, Spanned};
use boa_engine::interner::Sym;

/// The methods that treat `undefined` as an empty array.
pub const ARRAY_METHODS: [&str; 22] = [
    "map",
    "filter",
    "flat",
    "flatMap",
    "reverse",
    "slice",
    "sort",
    "splice",
    "toReversed",
    "toSorted",
    "toSpliced",
    "with",
    "some",
    "includes",
    "every",
    "indexOf",
    "lastIndexOf",
    "findIndex",
    "findLastIndex",
    "reduce",
    "reduceRight",
    "concat",
];

pub struct Chain<'a> {
    pub base: &'a Expression,
    pub links: Vec<Link<'a>>,
}

#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub step: Step<'a>,
    /// The link is written with `?.`.
    pub is_optional: bool,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Name(Sym),
    Private(Sym),
    /// A computed key other than a string literal, which is a `Name`.
    Key(&'a Expression),
    Call(&'a [Expression]),
}

impl<'a> Step<'a> {
    pub fn from_field(field: &'a PropertyAccessField) -> Self {
        match field {
            PropertyAccessField::Const(name) => Self::Name(name.sym()),
            PropertyAccessField::Expr(key) => match &**key {
                Expression::Literal(literal) => literal.as_string().map_or(Self::Key(key), Self::Name),
                _ => Self::Key(key),
            },
        }
    }
}

impl<'a> Chain<'a> {
    pub fn from_expression(expression: &'a Expression) -> Self {
        let mut base = expression;
        let mut links = Vec::new();
        loop {
            let mut push_link = |step, is_optional, span| {
                links.push(Link {
                    step,
                    is_optional,
                    span,
                })
            };
            base = match base {
                Expression::PropertyAccess(PropertyAccess::Simple(access)) => {
                    push_link(Step::from_field(access.field()), false, access.field().span());
                    access.target()
                }
                Expression::PropertyAccess(PropertyAccess::Private(access)) => {
                    push_link(Step::Private(access.field().description()), false, access.span());
                    access.target()
                }
                Expression::Call(call) => {
                    push_link(Step::Call(call.args()), false, call.span());
                    call.function()
                }
                Expression::Optional(optional) => {
                    for operation in optional.chain().iter().rev() {
                        let step = match operation.kind() {
                            OptionalOperationKind::SimplePropertyAccess { field } => Step::from_field(field),
                            OptionalOperationKind::PrivatePropertyAccess { field } => {
                                Step::Private(field.description())
                            }
                            OptionalOperationKind::Call { args } => Step::Call(args),
                        };
                        push_link(step, operation.shorted(), operation.span());
                    }
                    optional.target()
                }
                _ => break,
            };
        }
        links.reverse();
        Self { base, links }
    }
}
