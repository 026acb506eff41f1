//! Prints expressions, and delegates chains and operators to their own modules.

use boa_engine::ast::Expression;
use boa_engine::ast::expression::access::PropertyAccess;
use boa_engine::ast::expression::literal::{LiteralKind, PropertyDefinition, TemplateElement};
use boa_engine::ast::expression::{Identifier, TaggedTemplate};
use docflume_common::json;

use super::chain::ChainUse;
use super::printer::Printer;
use crate::syntax::chain::Chain;
use crate::syntax::long_integers::LONG_INTEGER_FUNCTION;
use crate::syntax::position::{format_line_tag, format_tag};

const RESERVED_PREFIX: &str = "$$";

impl Printer<'_> {
    /// The result needs no further parentheses in any context.
    pub fn print_expression(&mut self, node: &Expression) -> String {
        match node.flatten() {
            Expression::This(_) => "this".into(),
            Expression::Identifier(identifier) => self.print_variable_read(*identifier),
            Expression::Spread(spread) => format!("...{}", self.print_expression(spread.target())),
            node => format!(
                "({})",
                self.print_nested(1, |printer| printer.print_unparenthesized(node))
            ),
        }
    }

    /// Prints `prefix` and `node`, or nothing if `node` is `None`.
    pub fn print_optional_expression(&mut self, prefix: &str, node: Option<&Expression>) -> String {
        match node {
            Some(node) => format!("{prefix}{}", self.print_expression(node)),
            None => String::new(),
        }
    }

    fn print_unparenthesized(&mut self, node: &Expression) -> String {
        match node {
            Expression::This(_) | Expression::Identifier(_) | Expression::Spread(_) | Expression::Parenthesized(_) => {
                self.print_expression(node)
            }
            Expression::Literal(literal) => self.print_literal(literal.kind()),
            Expression::RegExpLiteral(regex) => {
                format!(
                    "/{}/{}",
                    self.resolve_name(regex.pattern()),
                    self.resolve_name(regex.flags())
                )
            }
            Expression::ArrayLiteral(array) => {
                // A comma follows every element, so that a trailing hole counts towards the length.
                let elements = self.print_list(array.as_ref(), "", |printer, element| {
                    printer.print_optional_expression("", element.as_ref()) + ","
                });
                format!("[{elements}]")
            }
            Expression::ObjectLiteral(object) => {
                format!(
                    "{{{}}}",
                    self.print_list(object.properties(), ",", Self::print_property)
                )
            }
            Expression::TemplateLiteral(template) => {
                format!(
                    "`{}`",
                    self.print_list(template.elements(), "", Self::print_template_element)
                )
            }
            Expression::TaggedTemplate(template) => self.print_tagged_template(template),
            Expression::FunctionExpression(function) => {
                let name = function.name().filter(|_| function.has_binding_identifier());
                self.print_function("function", name, function.parameters(), function.body())
            }
            Expression::GeneratorExpression(function) => {
                let name = function.name().filter(|_| function.has_binding_identifier());
                self.print_function("function*", name, function.parameters(), function.body())
            }
            Expression::ArrowFunction(function) => {
                let parameters = self.print_parameters(function.parameters());
                let body = self.print_function_body(function.body().statements());
                format!("({parameters})=>{{{body}}}")
            }
            Expression::ClassExpression(class) => {
                self.print_class(class.name(), class.super_ref(), class.constructor(), class.elements())
            }
            Expression::PropertyAccess(access @ PropertyAccess::Super(_)) => self.print_reference(access),
            Expression::PropertyAccess(_) | Expression::Call(_) | Expression::Optional(_) => {
                let chain = Chain::from_expression(node);
                self.print_nested(chain.links.len(), |printer| {
                    printer.print_chain(&chain, ChainUse::Evaluate)
                })
            }
            Expression::New(new) => {
                let constructor = self.print_expression(new.constructor());
                let arguments = self.print_arguments(new.constructor(), new.arguments());
                format!("new {constructor}{}({arguments})", format_line_tag(new))
            }
            Expression::SuperCall(call) => {
                format!(
                    "super({})",
                    self.print_list(call.arguments(), ",", Self::print_expression)
                )
            }
            Expression::NewTarget(_) => "new.target".into(),
            Expression::Assign(assignment) => self.print_assignment(assignment),
            Expression::Unary(unary) => self.print_unary(unary),
            Expression::Update(update) => self.print_update(update),
            Expression::Binary(binary) => self.print_binary(binary),
            Expression::BinaryInPrivate(binary) => {
                let name = self.resolve_name(binary.lhs().description());
                format!("#{name} in {}", self.print_expression(binary.rhs()))
            }
            Expression::Conditional(conditional) => {
                let condition = self.print_unwrapped(conditional.condition());
                let consequent = self.print_expression(conditional.if_true());
                let alternate = self.print_expression(conditional.if_false());
                format!("{condition}?{consequent}:{alternate}")
            }
            Expression::Yield(node) => {
                let separator = if node.delegate() { "*" } else { " " };
                format!("yield{}", self.print_optional_expression(separator, node.target()))
            }
            Expression::ImportCall(_) | Expression::ImportMeta(_) => self.reject_construct(node, "'import'"),
            Expression::AsyncArrowFunction(_)
            | Expression::AsyncFunctionExpression(_)
            | Expression::AsyncGeneratorExpression(_)
            | Expression::Await(_) => self.reject_async(node),
        }
    }

    fn print_literal(&self, kind: &LiteralKind) -> String {
        match kind {
            LiteralKind::String(text) => self.print_string_literal(*text),
            // The name `Infinity` can be shadowed.
            LiteralKind::Num(double) if double.is_infinite() => "1e999".into(),
            LiteralKind::Num(double) => ryu_js::Buffer::new().format(*double).into(),
            LiteralKind::Int(integer) => integer.to_string(),
            LiteralKind::BigInt(integer) => format!("{integer}n"),
            LiteralKind::Bool(boolean) => boolean.to_string(),
            LiteralKind::Null => "null".into(),
            LiteralKind::Undefined => "void 0".into(),
        }
    }

    pub fn print_identifier(&mut self, node: Identifier) -> String {
        let name = self.resolve_name(node.sym());
        if name.starts_with(RESERVED_PREFIX) && name != RESERVED_PREFIX && name != LONG_INTEGER_FUNCTION {
            return self.reject_construct(&node, "a name that starts with '$$'");
        }
        name
    }

    fn print_variable_read(&mut self, node: Identifier) -> String {
        format_tag(&node) + &self.print_identifier(node)
    }

    /// Unwraps the only argument of `Array`, which is a length if it is a primitive number and an element otherwise.
    pub fn print_arguments(&mut self, callee: &Expression, arguments: &[Expression]) -> String {
        if let Expression::Identifier(identifier) = callee
            && let [length] = arguments
            && self.resolve_name(identifier.sym()) == "Array"
        {
            return self.print_unwrapped(length);
        }
        self.print_list(arguments, ",", Self::print_expression)
    }

    fn print_property(&mut self, node: &PropertyDefinition) -> String {
        match node {
            PropertyDefinition::IdentifierReference(identifier)
            | PropertyDefinition::CoverInitializedName(identifier, _) => self.print_variable_read(*identifier),
            PropertyDefinition::Property(name, value) => {
                format!("{}:{}", self.print_property_name(name), self.print_expression(value))
            }
            PropertyDefinition::SpreadObject(source) => format!("...{}", self.print_expression(source)),
            PropertyDefinition::MethodDefinition(method) => {
                let name = self.print_property_name(method.name());
                self.print_method(method.kind(), &name, method.parameters(), method.body())
            }
        }
    }

    fn print_template_element(&mut self, node: &TemplateElement) -> String {
        match node {
            TemplateElement::String(text) => {
                let literal = self.print_string_literal(*text);
                json::strip_quotes(&literal).replace('`', "\\`").replace('$', "\\$")
            }
            TemplateElement::Expr(expression) => self.print_substitution(expression),
        }
    }

    fn print_substitution(&mut self, node: &Expression) -> String {
        format!("${{{}}}", self.print_expression(node))
    }

    fn print_tagged_template(&mut self, node: &TaggedTemplate) -> String {
        let mut code = self.print_callee(node.tag());
        code.push('`');
        for (index, raw_text) in node.raws().iter().enumerate() {
            code += &self.resolve_name(*raw_text);
            if let Some(expression) = node.exprs().get(index) {
                code += &self.print_substitution(expression);
            }
        }
        code.push('`');
        code
    }
}
