//! Prints operators so that wrapped numbers behave like primitives and keep their digits.

use boa_engine::ast::Expression;
use boa_engine::ast::expression::access::PropertyAccess;
use boa_engine::ast::expression::literal::LiteralKind;
use boa_engine::ast::expression::operator::assign::{Assign, AssignOp, AssignTarget};
use boa_engine::ast::expression::operator::binary::{ArithmeticOp, Binary, BinaryOp, LogicalOp, RelationalOp};
use boa_engine::ast::expression::operator::unary::{Unary, UnaryOp};
use boa_engine::ast::expression::operator::update::{Update, UpdateOp, UpdateTarget};

use super::chain::ChainUse;
use super::printer::Printer;
use crate::syntax::chain::{Chain, Step};
use crate::syntax::position::format_line_tag;

impl Printer<'_> {
    /// Prints `node` for a context in which a number must be a primitive, such as a condition.
    pub fn print_unwrapped(&mut self, node: &Expression) -> String {
        if let Expression::Binary(binary) = node.flatten()
            && let BinaryOp::Logical(operator @ (LogicalOp::And | LogicalOp::Or)) = binary.op()
        {
            // Unwrapping each operand avoids the temporary that `print_binary` would need.
            return self.print_nested(1, |printer| {
                let left = printer.print_unwrapped(binary.lhs());
                let right = printer.print_unwrapped(binary.rhs());
                format!("({left}{operator}{right})")
            });
        }
        self.print_unwrap_call(node)
    }

    fn print_unwrap_call(&mut self, node: &Expression) -> String {
        let code = self.print_expression(node);
        if may_be_wrapped(node) {
            format!("$$unwrap({code})")
        } else {
            code
        }
    }

    pub fn print_assignment(&mut self, node: &Assign) -> String {
        if node.op() == AssignOp::Add && !self.forces_double(node.rhs()) {
            return self.print_add_assignment(node);
        }
        let line_tag = format_line_tag(node);
        let target = self.print_assignment_target(node.lhs());
        let assignment = format!("{target}{}{}", node.op(), self.print_expression(node.rhs()));
        if matches!(node.op(), AssignOp::BoolAnd | AssignOp::BoolOr) && can_evaluate_twice(node.lhs()) {
            // The operator tests the target itself, so a wrapped zero in it is first replaced with a primitive.
            return format!("{line_tag}$$unwrap({target})===0&&({target}=0),{assignment}");
        }
        line_tag + &assignment
    }

    fn print_assignment_target(&mut self, node: &AssignTarget) -> String {
        match node {
            AssignTarget::Identifier(identifier) => self.print_identifier(*identifier),
            AssignTarget::Access(access) => self.print_reference(access),
            AssignTarget::Pattern(pattern) => self.print_pattern(pattern),
        }
    }

    /// Prints `target += value` as `target = $$add(target, value)`, evaluating the object and key of `target` once.
    fn print_add_assignment(&mut self, node: &Assign) -> String {
        let mut setup = String::new();
        let target = match node.lhs() {
            AssignTarget::Access(access) => self.print_cached_reference(access, &mut setup),
            other => self.print_assignment_target(other),
        };
        let operand = self.print_expression(node.rhs());
        format!("{setup}{}{target}=$$add({target},{operand})", format_line_tag(node))
    }

    /// Prints `node` with temporaries for its object and key, and appends their assignments to `setup`.
    fn print_cached_reference(&mut self, node: &PropertyAccess, setup: &mut String) -> String {
        let (mut object, step) = self.split_access(node);
        if !matches!(node, PropertyAccess::Super(_)) {
            object = self.store_in_temporary(&object, setup);
        }
        let Step::Key(key) = step else {
            return object + &self.print_step(step);
        };
        let key = self.print_expression(key);
        format!("{object}[{}]", self.store_in_temporary(&key, setup))
    }

    fn store_in_temporary(&mut self, value: &str, setup: &mut String) -> String {
        let temporary = self.allocate_temporary();
        setup.extend([&temporary, "=", value, ","]);
        temporary
    }

    pub fn print_update(&mut self, node: &Update) -> String {
        let line_tag = format_line_tag(node);
        let target = match node.target() {
            UpdateTarget::Identifier(identifier) => self.resolve_name(identifier.sym()),
            UpdateTarget::PropertyAccess(access) => self.print_reference(access),
        };
        match node.op() {
            operator @ (UpdateOp::IncrementPre | UpdateOp::DecrementPre) => format!("{line_tag}{operator}{target}"),
            operator => format!("{line_tag}{target}{operator}"),
        }
    }

    pub fn print_unary(&mut self, node: &Unary) -> String {
        match (node.op(), node.target().flatten()) {
            // The name may be undeclared, in which case any use other than `typeof` throws.
            (UnaryOp::TypeOf, Expression::Identifier(identifier)) => {
                let name = self.print_identifier(*identifier);
                format!("typeof {name}==='object'?typeof $$unwrap({name}):typeof {name}")
            }
            (operator @ (UnaryOp::TypeOf | UnaryOp::Not), operand) => {
                format!("{operator} {}", self.print_unwrapped(operand))
            }
            (UnaryOp::Delete, operand @ (Expression::PropertyAccess(_) | Expression::Optional(_))) => {
                self.print_chain(&Chain::from_expression(operand), ChainUse::Delete)
            }
            (operator, operand) => format!("{operator} {}", self.print_expression(operand)),
        }
    }

    pub fn print_binary(&mut self, node: &Binary) -> String {
        use RelationalOp::{
            Equal, GreaterThan, GreaterThanOrEqual, InstanceOf, LessThan, LessThanOrEqual, NotEqual, StrictEqual,
            StrictNotEqual,
        };
        let left = node.lhs();
        let right = node.rhs();
        let can_use_digits =
            (may_be_wrapped(left) || may_be_wrapped(right)) && !self.forces_double(left) && !self.forces_double(right);
        let may_both_be_wrapped = may_be_wrapped(left) && may_be_wrapped(right);
        match node.op() {
            BinaryOp::Arithmetic(ArithmeticOp::Add) if can_use_digits => self.print_helper_call("$$add", node),
            BinaryOp::Relational(operator @ (LessThan | LessThanOrEqual | GreaterThan | GreaterThanOrEqual))
                if can_use_digits =>
            {
                format!("{}{operator}0", self.print_helper_call("$$compare", node))
            }
            BinaryOp::Relational(Equal) if can_use_digits => self.print_helper_call("$$isLooselyEqual", node),
            BinaryOp::Relational(NotEqual) if can_use_digits => self.print_helper_call("!$$isLooselyEqual", node),
            BinaryOp::Relational(StrictEqual) if may_both_be_wrapped => {
                self.print_helper_call("$$isStrictlyEqual", node)
            }
            BinaryOp::Relational(StrictNotEqual) if may_both_be_wrapped => {
                self.print_helper_call("!$$isStrictlyEqual", node)
            }
            BinaryOp::Relational(operator @ (StrictEqual | StrictNotEqual | InstanceOf))
                if !is_non_numeric_literal(left) && !is_non_numeric_literal(right) =>
            {
                format!(
                    "{} {operator} {}",
                    self.print_unwrap_call(left),
                    self.print_unwrap_call(right)
                )
            }
            // The left operand is tested unwrapped, but is the result with its digits intact.
            BinaryOp::Logical(operator @ (LogicalOp::And | LogicalOp::Or)) if may_be_wrapped(left) => {
                let temporary = self.allocate_temporary();
                let negation = if operator == LogicalOp::And { "!" } else { "" };
                let left = self.print_expression(left);
                let right = self.print_expression(right);
                format!("{negation}$$unwrap({temporary}={left})?{temporary}:{right}")
            }
            operator => format!(
                "{} {operator} {}",
                self.print_expression(left),
                self.print_expression(right)
            ),
        }
    }

    fn print_helper_call(&mut self, callee: &str, node: &Binary) -> String {
        let left = self.print_expression(node.lhs());
        let right = self.print_expression(node.rhs());
        format!("{callee}({left},{right})")
    }

    /// Returns whether `node`, as one operand of `+` or of a comparison, makes the other operand's digits irrelevant.
    fn forces_double(&self, node: &Expression) -> bool {
        match node.flatten() {
            Expression::Literal(literal) => !matches!(literal.kind(), LiteralKind::String(_) | LiteralKind::BigInt(_)),
            Expression::Binary(binary) => {
                matches!(binary.op(), BinaryOp::Arithmetic(operator) if operator != ArithmeticOp::Add)
            }
            Expression::Unary(unary) => unary.op() != UnaryOp::TypeOf,
            Expression::Update(_) => true,
            Expression::Identifier(identifier) => self.number_variables.contains(&identifier.sym()),
            _ => false,
        }
    }
}

/// Returns whether `node` can evaluate to a wrapped number. The result of a calculation is always a primitive.
pub fn may_be_wrapped(node: &Expression) -> bool {
    match node.flatten() {
        Expression::Binary(binary) => match binary.op() {
            BinaryOp::Logical(_) | BinaryOp::Comma => may_be_wrapped(binary.lhs()) || may_be_wrapped(binary.rhs()),
            _ => false,
        },
        Expression::Literal(_)
        | Expression::TemplateLiteral(_)
        | Expression::Unary(_)
        | Expression::Update(_)
        | Expression::Spread(_) => false,
        _ => true,
    }
}

fn is_non_numeric_literal(node: &Expression) -> bool {
    matches!(node, Expression::Literal(literal) if !matches!(literal.kind(), LiteralKind::Int(_) | LiteralKind::Num(_)))
}

fn can_evaluate_twice(target: &AssignTarget) -> bool {
    match target {
        AssignTarget::Access(access) => is_side_effect_free(&access.clone().into()),
        AssignTarget::Identifier(_) | AssignTarget::Pattern(_) => true,
    }
}

/// Returns true only for a chain of property reads.
fn is_side_effect_free(node: &Expression) -> bool {
    let chain = Chain::from_expression(node);
    if !matches!(
        chain.base,
        Expression::This(_) | Expression::Identifier(_) | Expression::Literal(_)
    ) {
        return false;
    }
    chain.links.iter().all(|link| match link.step {
        Step::Name(_) | Step::Private(_) => true,
        Step::Key(key) => is_side_effect_free(key),
        Step::Call(_) => false,
    })
}
