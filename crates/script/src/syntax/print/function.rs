//! Prints functions, classes and binding patterns.

use boa_engine::ast::Expression;
use boa_engine::ast::declaration::{Binding, Variable};
use boa_engine::ast::expression::Identifier;
use boa_engine::ast::function::{
    ClassElement, ClassElementName, FormalParameterList, FunctionBody, FunctionExpression,
};
use boa_engine::ast::pattern::{ArrayPatternElement, ObjectPatternElement, Pattern};
use boa_engine::ast::property::{MethodDefinitionKind, PropertyName};

use super::printer::Printer;

impl Printer<'_> {
    /// Prints a function that has its own `this`. `prefix` is its keyword, or the header of a method.
    pub fn print_function(
        &mut self,
        prefix: &str,
        name: Option<Identifier>,
        parameters: &FormalParameterList,
        body: &FunctionBody,
    ) -> String {
        let name = match name {
            Some(identifier) => self.print_identifier(identifier),
            None => String::new(),
        };
        let was_this_the_document = std::mem::replace(&mut self.is_this_the_document, false);
        let parameters = self.print_parameters(parameters);
        let body = self.print_function_body(body.statements());
        self.is_this_the_document = was_this_the_document;
        format!("{prefix} {name}({parameters}){{{body}}}")
    }

    pub fn print_method(
        &mut self,
        kind: MethodDefinitionKind,
        name: &str,
        parameters: &FormalParameterList,
        body: &FunctionBody,
    ) -> String {
        let modifier = match kind {
            MethodDefinitionKind::Ordinary => "",
            MethodDefinitionKind::Get => "get ",
            MethodDefinitionKind::Set => "set ",
            MethodDefinitionKind::Generator => "*",
            MethodDefinitionKind::Async | MethodDefinitionKind::AsyncGenerator => return self.reject_async(body),
        };
        self.print_function(&format!("{modifier}{name}"), None, parameters, body)
    }

    pub fn print_parameters(&mut self, parameters: &FormalParameterList) -> String {
        self.print_list(parameters.as_ref(), ",", |printer, parameter| {
            let prefix = if parameter.is_rest_param() { "..." } else { "" };
            format!("{prefix}{}", printer.print_variable(parameter.variable()))
        })
    }

    pub fn print_class(
        &mut self,
        name: Option<Identifier>,
        superclass: Option<&Expression>,
        constructor: Option<&FunctionExpression>,
        elements: &[ClassElement],
    ) -> String {
        // The parser names an anonymous class after the property that it initializes, which can be any string.
        let name = name
            .map(|identifier| self.resolve_name(identifier.sym()))
            .filter(|name| {
                name.chars()
                    .all(|character| character.is_alphanumeric() || character == '_')
            })
            .unwrap_or_default();
        let heritage = self.print_optional_expression(" extends ", superclass);
        let constructor = match constructor {
            Some(function) => self.print_function("constructor", None, function.parameters(), function.body()),
            None => String::new(),
        };
        let elements = self.print_list(elements, ";", Self::print_class_element);
        format!("class {name}{heritage}{{{constructor}{elements}}}")
    }

    fn print_class_element(&mut self, node: &ClassElement) -> String {
        let code = match node {
            ClassElement::MethodDefinition(method) => {
                let name = match method.name() {
                    ClassElementName::PropertyName(name) => self.print_property_name(name),
                    ClassElementName::PrivateName(name) => format!("#{}", self.resolve_name(name.description())),
                };
                self.print_method(method.kind(), &name, method.parameters(), method.body())
            }
            ClassElement::FieldDefinition(field) | ClassElement::StaticFieldDefinition(field) => {
                let name = self.print_property_name(field.name());
                format!("{name}{};", self.print_initializer(field.initializer()))
            }
            ClassElement::PrivateFieldDefinition(field) | ClassElement::PrivateStaticFieldDefinition(field) => {
                let name = self.resolve_name(field.name().description());
                format!("#{name}{};", self.print_initializer(field.initializer()))
            }
            ClassElement::StaticBlock(block) => {
                format!("{{{}}}", self.print_function_body(block.statements().statements()))
            }
        };
        if is_static(node) {
            format!("static {code}")
        } else {
            code
        }
    }

    pub fn print_property_name(&mut self, node: &PropertyName) -> String {
        match node {
            PropertyName::Literal(name) => self.print_string_literal(name.sym()),
            PropertyName::Computed(key) => format!("[{}]", self.print_expression(key)),
        }
    }

    pub fn print_variable(&mut self, node: &Variable) -> String {
        self.print_binding(node.binding()) + &self.print_initializer(node.init())
    }

    fn print_initializer(&mut self, node: Option<&Expression>) -> String {
        self.print_optional_expression("=", node)
    }

    pub fn print_binding(&mut self, node: &Binding) -> String {
        match node {
            Binding::Identifier(identifier) => self.print_identifier(*identifier),
            Binding::Pattern(pattern) => self.print_pattern(pattern),
        }
    }

    pub fn print_pattern(&mut self, node: &Pattern) -> String {
        self.print_nested(1, |printer| match node {
            Pattern::Object(object) => {
                format!(
                    "{{{}}}",
                    printer.print_list(object.bindings(), ",", Self::print_object_element)
                )
            }
            Pattern::Array(array) => format!(
                "[{}]",
                printer.print_list(array.bindings(), "", Self::print_array_element)
            ),
        })
    }

    fn print_object_element(&mut self, node: &ObjectPatternElement) -> String {
        match node {
            ObjectPatternElement::RestProperty { ident } => format!("...{}", self.print_identifier(*ident)),
            ObjectPatternElement::AssignmentRestPropertyAccess { access } => {
                format!("...{}", self.print_reference(access))
            }
            ObjectPatternElement::SingleName {
                name,
                ident,
                default_init,
            } => {
                let target = self.print_identifier(*ident);
                self.print_pattern_property(name, &target, default_init.as_ref())
            }
            ObjectPatternElement::AssignmentPropertyAccess {
                name,
                access,
                default_init,
            } => {
                let target = self.print_reference(access);
                self.print_pattern_property(name, &target, default_init.as_ref())
            }
            ObjectPatternElement::Pattern {
                name,
                pattern,
                default_init,
            } => {
                let target = self.print_pattern(pattern);
                self.print_pattern_property(name, &target, default_init.as_ref())
            }
        }
    }

    fn print_pattern_property(&mut self, name: &PropertyName, target: &str, default: Option<&Expression>) -> String {
        let name = self.print_property_name(name);
        format!("{name}:{target}{}", self.print_initializer(default))
    }

    /// Includes the comma that follows every element other than a rest element.
    fn print_array_element(&mut self, node: &ArrayPatternElement) -> String {
        match node {
            ArrayPatternElement::SingleNameRest { ident } => format!("...{}", self.print_identifier(*ident)),
            ArrayPatternElement::PropertyAccessRest { access } => format!("...{}", self.print_reference(access)),
            ArrayPatternElement::PatternRest { pattern } => format!("...{}", self.print_pattern(pattern)),
            ArrayPatternElement::Elision => ",".into(),
            ArrayPatternElement::SingleName { ident, default_init } => {
                self.print_identifier(*ident) + &self.print_initializer(default_init.as_ref()) + ","
            }
            ArrayPatternElement::PropertyAccess { access, default_init } => {
                self.print_reference(access) + &self.print_initializer(default_init.as_ref()) + ","
            }
            ArrayPatternElement::Pattern { pattern, default_init } => {
                self.print_pattern(pattern) + &self.print_initializer(default_init.as_ref()) + ","
            }
        }
    }
}

fn is_static(element: &ClassElement) -> bool {
    match element {
        ClassElement::MethodDefinition(method) => method.is_static(),
        ClassElement::FieldDefinition(_) | ClassElement::PrivateFieldDefinition(_) => false,
        ClassElement::StaticFieldDefinition(_)
        | ClassElement::PrivateStaticFieldDefinition(_)
        | ClassElement::StaticBlock(_) => true,
    }
}
