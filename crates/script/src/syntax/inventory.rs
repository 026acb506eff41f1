//! Collects the variables, fields and calls that appear in a script. Variables are distinguished only by name.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow::{self, Continue};

use boa_engine::ast::declaration::{Binding, Variable};
use boa_engine::ast::expression::access::{PropertyAccess, PropertyAccessField};
use boa_engine::ast::expression::literal::{LiteralKind, PropertyDefinition};
use boa_engine::ast::expression::operator::assign::{Assign, AssignOp, AssignTarget};
use boa_engine::ast::expression::operator::binary::{ArithmeticOp, BinaryOp, RelationalOp};
use boa_engine::ast::expression::{Call, Identifier};
use boa_engine::ast::function::{FormalParameter, FunctionDeclaration};
use boa_engine::ast::operations::{bound_names, lexically_declared_names, var_declared_names};
use boa_engine::ast::pattern::{ArrayPatternElement, ObjectPatternElement};
use boa_engine::ast::property::PropertyName;
use boa_engine::ast::statement::iteration::{ForInLoop, IterableLoopInitializer};
use boa_engine::ast::visitor::{VisitWith, Visitor};
use boa_engine::ast::{Declaration, Expression, StatementListItem};
use boa_engine::interner::Sym;

use super::chain::Step;
use crate::program::FieldUsage;

type Flow = ControlFlow<Infallible>;

#[derive(Default)]
pub struct Inventory<'a> {
    pub fields: HashMap<Sym, FieldUsage>,
    referenced_names: HashSet<Sym>,
    /// For each declared or assigned name, the kind of all values that any variable of that name receives.
    variables: HashMap<Sym, ValueKind>,
    /// The names of declarations, and of function and class expressions. `variables` has only some of them.
    declared_names: HashSet<Sym>,
    /// The names that are declared in the script's outermost scope, and so hide a global from all of it.
    top_level_names: HashSet<Sym>,
    computed_accesses: Vec<ComputedAccess<'a>>,
    calls: Vec<NamedCall>,
    /// The script uses a construct that can read a property without naming it, such as `for...in` or a spread.
    has_reflective_syntax: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueKind {
    Number,
    /// An object or an array that the script has created.
    ContainerLiteral,
    Unknown,
}

/// An expression of the form `object[key]`.
struct ComputedAccess<'a> {
    /// Present if `object` is a variable.
    object_name: Option<Sym>,
    key: &'a Expression,
}

/// An expression of the form `name(arguments)`.
pub struct NamedCall {
    pub callee: Identifier,
    /// Present if the first argument is a string literal.
    pub first_string_argument: Option<Sym>,
}

impl<'a> Inventory<'a> {
    pub fn from_body(body: &'a [StatementListItem]) -> Self {
        let mut inventory = Self::default();
        for item in body {
            inventory.top_level_names.extend(var_declared_names(item));
            inventory.top_level_names.extend(lexically_declared_names(item));
            let Continue(()) = inventory.visit_statement_list_item(item);
        }
        inventory
    }

    pub fn list_globals(&self) -> impl Iterator<Item = Sym> {
        self.referenced_names
            .iter()
            .copied()
            .filter(|name| self.is_global(*name))
    }

    /// Returns the globals that no declaration hides, in any scope.
    pub fn list_certain_globals(&self) -> impl Iterator<Item = Sym> {
        self.list_globals().filter(|name| !self.declared_names.contains(name))
    }

    /// Returns every name that can refer to a global, including those that only an inner scope declares.
    pub fn list_possible_globals(&self) -> impl Iterator<Item = Sym> {
        let names = self.referenced_names.iter().chain(self.variables.keys());
        names.copied().filter(|name| !self.top_level_names.contains(name))
    }

    pub fn list_global_calls(&self) -> impl Iterator<Item = &NamedCall> {
        self.calls.iter().filter(|call| self.is_global(call.callee.sym()))
    }

    pub fn list_variables(&self, kind: ValueKind) -> impl Iterator<Item = Sym> {
        self.variables
            .keys()
            .copied()
            .filter(move |name| self.has_kind(*name, kind))
    }

    /// Returns whether the script's syntax can select a non-numeric field of a document that is not in `fields`.
    pub fn can_select_unnamed_fields(&self) -> bool {
        let can_select_field = |access: &ComputedAccess| {
            let is_on_literal = access
                .object_name
                .is_some_and(|name| self.has_kind(name, ValueKind::ContainerLiteral));
            !is_on_literal && !self.is_number(access.key)
        };
        self.has_reflective_syntax || self.computed_accesses.iter().any(can_select_field)
    }

    fn is_global(&self, name: Sym) -> bool {
        !self.variables.contains_key(&name)
    }

    fn has_kind(&self, variable_name: Sym, kind: ValueKind) -> bool {
        self.variables.get(&variable_name) == Some(&kind)
    }

    fn is_number(&self, expression: &Expression) -> bool {
        match expression.flatten() {
            Expression::Identifier(identifier) => self.has_kind(identifier.sym(), ValueKind::Number),
            Expression::Binary(binary) if binary.op() == BinaryOp::Arithmetic(ArithmeticOp::Add) => {
                self.is_number(binary.lhs()) && self.is_number(binary.rhs())
            }
            other => infer_value_kind(other) == ValueKind::Number,
        }
    }

    fn record_binding(&mut self, identifier: Identifier, kind: ValueKind) {
        let merged_kind = self.variables.entry(identifier.sym()).or_insert(kind);
        if *merged_kind != kind {
            *merged_kind = ValueKind::Unknown;
        }
    }

    fn record_field(&mut self, name: Sym, usage: FieldUsage) {
        let merged_usage = self.fields.entry(name).or_insert(usage);
        *merged_usage = usage.max(*merged_usage);
    }

    fn visit_field(&mut self, object_name: Option<Sym>, field: &'a PropertyAccessField, usage: FieldUsage) -> Flow {
        match Step::from_field(field) {
            Step::Name(name) => self.record_field(name, usage),
            Step::Key(key) => {
                self.computed_accesses.push(ComputedAccess { object_name, key });
                self.visit_expression(key)?;
            }
            Step::Private(_) | Step::Call(_) => {}
        }
        Continue(())
    }

    fn visit_access(&mut self, node: &'a PropertyAccess, usage: FieldUsage) -> Flow {
        let PropertyAccess::Simple(access) = node else {
            return node.visit_with(self);
        };
        let object_name = match access.target() {
            Expression::Identifier(identifier) => Some(identifier.sym()),
            _ => None,
        };
        self.visit_field(object_name, access.field(), usage)?;
        self.visit_expression(access.target())
    }

    fn visit_operand(&mut self, node: &'a Expression) -> Flow {
        match node.flatten() {
            Expression::PropertyAccess(access) => self.visit_access(access, FieldUsage::Operand),
            other => self.visit_expression(other),
        }
    }
}

fn infer_value_kind(expression: &Expression) -> ValueKind {
    match expression.flatten() {
        Expression::ObjectLiteral(_) | Expression::ArrayLiteral(_) => ValueKind::ContainerLiteral,
        Expression::Literal(literal) if matches!(literal.kind(), LiteralKind::Int(_) | LiteralKind::Num(_)) => {
            ValueKind::Number
        }
        Expression::Binary(binary) => match binary.op() {
            BinaryOp::Arithmetic(operator) if operator != ArithmeticOp::Add => ValueKind::Number,
            _ => ValueKind::Unknown,
        },
        Expression::Update(_) => ValueKind::Number,
        _ => ValueKind::Unknown,
    }
}

fn is_arithmetic_or_ordering(operator: BinaryOp) -> bool {
    use RelationalOp::{GreaterThan, GreaterThanOrEqual, LessThan, LessThanOrEqual};
    matches!(
        operator,
        BinaryOp::Arithmetic(_) | BinaryOp::Relational(GreaterThan | GreaterThanOrEqual | LessThan | LessThanOrEqual)
    )
}

/// Returns the name by which a function or class expression can refer to itself.
fn get_self_name(expression: &Expression) -> Option<Sym> {
    let identifier = match expression {
        Expression::FunctionExpression(function) if function.has_binding_identifier() => function.name(),
        Expression::GeneratorExpression(generator) if generator.has_binding_identifier() => generator.name(),
        Expression::ClassExpression(class) if class.name_scope().is_some() => class.name(),
        _ => None,
    };
    Some(identifier?.sym())
}

/// Returns the name of the property that `element` reads, unless it is computed or `element` is a rest element.
fn get_destructured_name(element: &ObjectPatternElement) -> Option<Sym> {
    use ObjectPatternElement::{AssignmentPropertyAccess, Pattern, SingleName};
    if let SingleName { name, .. } | Pattern { name, .. } | AssignmentPropertyAccess { name, .. } = element
        && let PropertyName::Literal(identifier) = name
    {
        return Some(identifier.sym());
    }
    None
}

impl<'a> Visitor<'a> for Inventory<'a> {
    type BreakTy = Infallible;

    fn visit_expression(&mut self, node: &'a Expression) -> Flow {
        match node {
            Expression::Identifier(identifier) => {
                self.referenced_names.insert(identifier.sym());
            }
            Expression::Binary(binary) if is_arithmetic_or_ordering(binary.op()) => {
                self.visit_operand(binary.lhs())?;
                return self.visit_operand(binary.rhs());
            }
            Expression::Binary(binary) if binary.op() == BinaryOp::Relational(RelationalOp::In) => {
                self.has_reflective_syntax = true;
            }
            _ => self.declared_names.extend(get_self_name(node)),
        }
        node.visit_with(self)
    }

    fn visit_declaration(&mut self, node: &'a Declaration) -> Flow {
        self.declared_names.extend(bound_names(node));
        node.visit_with(self)
    }

    fn visit_call(&mut self, node: &'a Call) -> Flow {
        if let Expression::Identifier(callee) = node.function() {
            let first_string_argument = match node.args().first() {
                Some(Expression::Literal(literal)) => literal.as_string(),
                _ => None,
            };
            self.calls.push(NamedCall {
                callee: *callee,
                first_string_argument,
            });
        }
        node.visit_with(self)
    }

    fn visit_property_access(&mut self, node: &'a PropertyAccess) -> Flow {
        self.visit_access(node, FieldUsage::Exact)
    }

    fn visit_property_access_field(&mut self, node: &'a PropertyAccessField) -> Flow {
        self.visit_field(None, node, FieldUsage::Exact)
    }

    fn visit_property_definition(&mut self, node: &'a PropertyDefinition) -> Flow {
        match node {
            PropertyDefinition::SpreadObject(_) => self.has_reflective_syntax = true,
            PropertyDefinition::IdentifierReference(identifier) => {
                self.referenced_names.insert(identifier.sym());
            }
            PropertyDefinition::Property(PropertyName::Literal(name), _) if name.sym() == Sym::__PROTO__ => {
                self.has_reflective_syntax = true;
            }
            _ => {}
        }
        node.visit_with(self)
    }

    fn visit_for_in_loop(&mut self, node: &'a ForInLoop) -> Flow {
        self.has_reflective_syntax = true;
        node.visit_with(self)
    }

    fn visit_object_pattern_element(&mut self, node: &'a ObjectPatternElement) -> Flow {
        if let ObjectPatternElement::SingleName { ident, .. } | ObjectPatternElement::RestProperty { ident } = node {
            self.record_binding(*ident, ValueKind::Unknown);
        }
        match get_destructured_name(node) {
            Some(name) => self.record_field(name, FieldUsage::Exact),
            None => self.has_reflective_syntax = true,
        }
        node.visit_with(self)
    }

    fn visit_array_pattern_element(&mut self, node: &'a ArrayPatternElement) -> Flow {
        if let ArrayPatternElement::SingleName { ident, .. } | ArrayPatternElement::SingleNameRest { ident } = node {
            self.record_binding(*ident, ValueKind::Unknown);
        }
        node.visit_with(self)
    }

    fn visit_variable(&mut self, node: &'a Variable) -> Flow {
        if let Binding::Identifier(identifier) = node.binding()
            && let Some(initializer) = node.init()
        {
            self.record_binding(*identifier, infer_value_kind(initializer));
            return self.visit_expression(initializer);
        }
        node.visit_with(self)
    }

    fn visit_binding(&mut self, node: &'a Binding) -> Flow {
        if let Binding::Identifier(identifier) = node {
            self.record_binding(*identifier, ValueKind::Unknown);
        }
        node.visit_with(self)
    }

    /// Bypasses `visit_variable`, because a default value does not determine the kind of a parameter.
    fn visit_formal_parameter(&mut self, node: &'a FormalParameter) -> Flow {
        node.variable().visit_with(self)
    }

    fn visit_function_declaration(&mut self, node: &'a FunctionDeclaration) -> Flow {
        self.record_binding(node.name(), ValueKind::Unknown);
        node.visit_with(self)
    }

    fn visit_iterable_loop_initializer(&mut self, node: &'a IterableLoopInitializer) -> Flow {
        if let IterableLoopInitializer::Identifier(identifier) = node {
            self.record_binding(*identifier, ValueKind::Unknown);
        }
        node.visit_with(self)
    }

    fn visit_assign(&mut self, node: &'a Assign) -> Flow {
        if let AssignTarget::Identifier(identifier) = node.lhs() {
            let kind = match (node.op(), infer_value_kind(node.rhs())) {
                (AssignOp::Assign, kind) | (_, kind @ ValueKind::Number) => kind,
                _ => ValueKind::Unknown,
            };
            self.record_binding(*identifier, kind);
        }
        self.visit_assign_target(node.lhs())?;
        match node.op() {
            AssignOp::Add | AssignOp::Sub | AssignOp::Mul | AssignOp::Div => self.visit_operand(node.rhs()),
            _ => self.visit_expression(node.rhs()),
        }
    }
}
