//! Compiles expressions other than chains.

use std::collections::HashSet;

use boa_engine::ast::expression::Identifier;
use boa_engine::ast::expression::access::PropertyAccess;
use boa_engine::ast::expression::literal::{
    Literal, LiteralKind, ObjectLiteral, PropertyDefinition, TemplateElement, TemplateLiteral,
};
use boa_engine::ast::expression::operator::assign::{Assign, AssignOp, AssignTarget};
use boa_engine::ast::expression::operator::binary::{ArithmeticOp, Binary, BinaryOp, LogicalOp, RelationalOp};
use boa_engine::ast::expression::operator::unary::{Unary, UnaryOp};
use boa_engine::ast::expression::operator::update::{Update, UpdateOp, UpdateTarget};
use boa_engine::ast::property::PropertyName;
use boa_engine::ast::{Expression as Node, Spanned};
use boa_engine::interner::Sym;

use super::compiler::Compiler;
use super::fallback::{Result, reject_node};
use super::statement::FunctionKind;
use crate::native::plan::{
    ArithmeticOperator, AssignmentTarget, BinaryOperator, Expression, LogicalOperator, MemberAccess, ObjectMember,
    Operands, UnaryOperator,
};
use crate::native::value::{is_index_like, is_simple_name};
use crate::syntax::chain::{Chain, Step};

impl Compiler<'_> {
    /// Compiles an expression in a position where a function cannot outlive its scope, and so is allowed.
    pub fn compile_function_or_expression(&mut self, node: &Node) -> Result<Expression> {
        let function_index = match node.flatten() {
            Node::ArrowFunction(function) => {
                self.compile_function(FunctionKind::Arrow, function.parameters(), function.body().statements())?
            }
            Node::FunctionExpression(function) if !function.has_binding_identifier() => self.compile_function(
                FunctionKind::Ordinary,
                function.parameters(),
                function.body().statements(),
            )?,
            other => return self.compile_expression(other),
        };
        Ok(Expression::Function(function_index))
    }

    pub fn compile_expression(&mut self, node: &Node) -> Result<Expression> {
        self.with_nested_scope(|compiler| compiler.compile_expression_in_scope(node.flatten()))
    }

    pub fn compile_expressions<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Result<Vec<Expression>> {
        nodes.into_iter().map(|node| self.compile_expression(node)).collect()
    }

    fn compile_expression_in_scope(&mut self, node: &Node) -> Result<Expression> {
        match node {
            Node::This(_) if self.is_this_the_document => Ok(Expression::This),
            Node::This(_) => reject_node("'this' inside a function", node),
            Node::Identifier(identifier) => self.compile_identifier(*identifier),
            Node::Literal(literal) => self.compile_literal(literal),
            Node::ArrayLiteral(array) if array.as_ref().iter().all(Option::is_some) => Ok(Expression::Array(
                self.compile_expressions(array.as_ref().iter().flatten())?,
            )),
            Node::ObjectLiteral(object) => self.compile_object(object),
            Node::TemplateLiteral(template) => self.compile_template(template),
            Node::PropertyAccess(PropertyAccess::Simple(_)) | Node::Call(_) | Node::Optional(_) => {
                self.compile_chain(&Chain::from_expression(node))
            }
            Node::Assign(assignment) => self.compile_assignment(assignment),
            Node::Update(update) => self.compile_update(update),
            Node::Unary(unary) => self.compile_unary(unary),
            Node::Binary(binary) => self.compile_binary(binary),
            Node::Conditional(conditional) => Ok(Expression::Conditional {
                condition: Box::new(self.compile_expression(conditional.condition())?),
                consequent: Box::new(self.compile_expression(conditional.if_true())?),
                alternate: Box::new(self.compile_expression(conditional.if_false())?),
            }),
            Node::New(_) => reject_node("'new'", node),
            Node::RegExpLiteral(_) => reject_node("a regular expression", node),
            Node::Spread(_) => reject_node("'...' in an array or a call", node),
            Node::ArrowFunction(_) | Node::FunctionExpression(_) => reject_node("a function used as a value", node),
            _ => reject_node("a class, a generator, a tagged template or an array with holes", node),
        }
    }

    pub fn compile_identifier(&self, identifier: Identifier) -> Result<Expression> {
        if let Some(variable) = self.find_variable(identifier.sym()) {
            return Ok(Expression::Variable(variable.slot));
        }
        match self.resolve_name(identifier.sym()).as_str() {
            "undefined" => Ok(Expression::Undefined),
            global_name => reject_node(format!("'{global_name}'"), &identifier),
        }
    }

    fn compile_literal(&self, node: &Literal) -> Result<Expression> {
        Ok(match node.kind() {
            LiteralKind::String(text) => Expression::String(self.compile_string(*text, node)?),
            LiteralKind::Num(double) => Expression::Number(*double),
            LiteralKind::Int(integer) => Expression::Number(f64::from(*integer)),
            LiteralKind::Bool(boolean) => Expression::Bool(*boolean),
            LiteralKind::Null => Expression::Null,
            LiteralKind::Undefined => Expression::Undefined,
            LiteralKind::BigInt(_) => return reject_node("a BigInt", node),
        })
    }

    fn compile_string(&self, text: Sym, node: &impl Spanned) -> Result<String> {
        String::from_utf16(self.interner.resolve_expect(text).utf16())
            .or_else(|_| reject_node("an unpaired surrogate", node))
    }

    pub fn compile_property_name(&self, name: Sym, node: &impl Spanned) -> Result<String> {
        let name = self.compile_string(name, node)?;
        if !is_simple_name(&name) {
            return reject_node(format!("the property {name:?}"), node);
        }
        Ok(name)
    }

    fn compile_template(&mut self, node: &TemplateLiteral) -> Result<Expression> {
        let mut parts = Vec::new();
        for element in node.elements() {
            parts.push(match element {
                TemplateElement::String(text) => Expression::String(self.compile_string(*text, node)?),
                TemplateElement::Expr(expression) => self.compile_expression(expression)?,
            });
        }
        Ok(Expression::Template(parts))
    }

    fn compile_object(&mut self, node: &ObjectLiteral) -> Result<Expression> {
        let mut members = Vec::new();
        for property in node.properties() {
            members.push(match property {
                PropertyDefinition::IdentifierReference(identifier) => {
                    let name = self.compile_property_name(identifier.sym(), identifier)?;
                    ObjectMember::Property(name, self.compile_identifier(*identifier)?)
                }
                PropertyDefinition::Property(PropertyName::Literal(identifier), value)
                    if !is_index_like(&self.resolve_name(identifier.sym())) =>
                {
                    let name = self.compile_property_name(identifier.sym(), identifier)?;
                    ObjectMember::Property(name, self.compile_expression(value)?)
                }
                PropertyDefinition::SpreadObject(source) => ObjectMember::Spread(self.compile_expression(source)?),
                _ => return reject_node("a computed or numeric key, or a method", node),
            });
        }
        Ok(Expression::Object {
            has_distinct_names: has_distinct_names(&members),
            members,
        })
    }

    fn compile_variable_target(&self, identifier: Identifier) -> Result<AssignmentTarget> {
        if let Some(variable) = self.find_variable(identifier.sym())
            && !variable.is_constant
        {
            return Ok(AssignmentTarget::Variable(variable.slot));
        }
        let name = self.resolve_name(identifier.sym());
        reject_node(format!("an assignment to '{name}'"), &identifier)
    }

    fn compile_member_access(&mut self, node: &PropertyAccess) -> Result<MemberAccess> {
        let PropertyAccess::Simple(access) = node else {
            return reject_node("a class member", node);
        };
        Ok(MemberAccess {
            object: self.compile_expression(access.target())?,
            key: self.compile_key(Step::from_field(access.field()), node)?,
        })
    }

    fn compile_assignment(&mut self, node: &Assign) -> Result<Expression> {
        let target = match node.lhs() {
            AssignTarget::Identifier(identifier) => self.compile_variable_target(*identifier)?,
            AssignTarget::Access(access) => AssignmentTarget::Member(self.compile_member_access(access)?),
            AssignTarget::Pattern(_) => return reject_node("destructuring", node),
        };
        let operator = match node.op() {
            AssignOp::Assign => None,
            AssignOp::Add => Some(BinaryOperator::Add),
            AssignOp::Sub => Some(BinaryOperator::Arithmetic(ArithmeticOperator::Subtract)),
            AssignOp::Mul => Some(BinaryOperator::Arithmetic(ArithmeticOperator::Multiply)),
            AssignOp::Div => Some(BinaryOperator::Arithmetic(ArithmeticOperator::Divide)),
            other => return reject_node(format!("the operator '{other}'"), node),
        };
        Ok(Expression::Assign {
            target: Box::new(target),
            operator,
            value: Box::new(self.compile_expression(node.rhs())?),
        })
    }

    fn compile_update(&mut self, node: &Update) -> Result<Expression> {
        let target = match node.target() {
            UpdateTarget::Identifier(identifier) => self.compile_variable_target(*identifier)?,
            UpdateTarget::PropertyAccess(access) => AssignmentTarget::Member(self.compile_member_access(access)?),
        };
        Ok(Expression::Update {
            target: Box::new(target),
            increment: match node.op() {
                UpdateOp::IncrementPre | UpdateOp::IncrementPost => 1.0,
                UpdateOp::DecrementPre | UpdateOp::DecrementPost => -1.0,
            },
            is_postfix: matches!(node.op(), UpdateOp::IncrementPost | UpdateOp::DecrementPost),
        })
    }

    fn compile_unary(&mut self, node: &Unary) -> Result<Expression> {
        let operator = match (node.op(), node.target()) {
            (UnaryOp::Delete, Node::PropertyAccess(access)) => {
                return Ok(Expression::Delete(Box::new(self.compile_member_access(access)?)));
            }
            (UnaryOp::Not, _) => UnaryOperator::Not,
            (UnaryOp::Minus, _) => UnaryOperator::Minus,
            (UnaryOp::Plus, _) => UnaryOperator::Plus,
            (UnaryOp::TypeOf, _) => UnaryOperator::TypeOf,
            (other, _) => return reject_node(format!("the operator '{other}'"), node),
        };
        Ok(Expression::Unary(
            operator,
            Box::new(self.compile_expression(node.target())?),
        ))
    }

    fn compile_binary(&mut self, node: &Binary) -> Result<Expression> {
        let operands = Box::new(Operands {
            left: self.compile_expression(node.lhs())?,
            right: self.compile_expression(node.rhs())?,
        });
        if let BinaryOp::Logical(operator) = node.op() {
            let operator = match operator {
                LogicalOp::And => LogicalOperator::And,
                LogicalOp::Or => LogicalOperator::Or,
                LogicalOp::Coalesce => LogicalOperator::Coalesce,
            };
            return Ok(Expression::Logical(operator, operands));
        }
        let operator = match node.op() {
            BinaryOp::Arithmetic(ArithmeticOp::Add) => BinaryOperator::Add,
            BinaryOp::Arithmetic(ArithmeticOp::Sub) => BinaryOperator::Arithmetic(ArithmeticOperator::Subtract),
            BinaryOp::Arithmetic(ArithmeticOp::Mul) => BinaryOperator::Arithmetic(ArithmeticOperator::Multiply),
            BinaryOp::Arithmetic(ArithmeticOp::Div) => BinaryOperator::Arithmetic(ArithmeticOperator::Divide),
            BinaryOp::Arithmetic(ArithmeticOp::Mod) => BinaryOperator::Arithmetic(ArithmeticOperator::Remainder),
            BinaryOp::Relational(RelationalOp::LessThan) => BinaryOperator::Less,
            BinaryOp::Relational(RelationalOp::LessThanOrEqual) => BinaryOperator::LessOrEqual,
            BinaryOp::Relational(RelationalOp::GreaterThan) => BinaryOperator::Greater,
            BinaryOp::Relational(RelationalOp::GreaterThanOrEqual) => BinaryOperator::GreaterOrEqual,
            BinaryOp::Relational(RelationalOp::Equal) => BinaryOperator::Equal,
            BinaryOp::Relational(RelationalOp::NotEqual) => BinaryOperator::NotEqual,
            BinaryOp::Relational(RelationalOp::StrictEqual) => BinaryOperator::StrictEqual,
            BinaryOp::Relational(RelationalOp::StrictNotEqual) => BinaryOperator::StrictNotEqual,
            other => return reject_node(format!("the operator '{other}'"), node),
        };
        Ok(Expression::Binary(operator, operands))
    }
}

fn has_distinct_names(members: &[ObjectMember]) -> bool {
    let mut names = HashSet::new();
    for member in members {
        let ObjectMember::Property(name, _) = member else {
            return false;
        };
        if !names.insert(name) {
            return false;
        }
    }
    true
}
