//! Records how a script uses its variables, and which properties it can write. Variables are distinguished by name.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow::{self, Continue};

use boa_engine::ast::declaration::{Binding, Variable};
use boa_engine::ast::expression::Identifier;
use boa_engine::ast::expression::access::PropertyAccess;
use boa_engine::ast::expression::literal::{ObjectMethodDefinition, PropertyDefinition};
use boa_engine::ast::expression::operator::unary::UnaryOp;
use boa_engine::ast::visitor::{VisitWith, Visitor};
use boa_engine::ast::{Declaration, Expression, StatementListItem};
use boa_engine::interner::{Interner, Sym};

use super::chain::{Chain, Step};

/// The property name under which reads and writes of an array's elements are recorded.
pub const ARRAY_ELEMENTS_PROPERTY: &str = "length";
const ARRAY_MUTATORS: [&str; 9] = [
    "copyWithin",
    "fill",
    "pop",
    "push",
    "reverse",
    "shift",
    "sort",
    "splice",
    "unshift",
];
/// The methods of `Object` that write to their first argument.
const OBJECT_MUTATORS: [&str; 4] = ["assign", "defineProperties", "defineProperty", "setPrototypeOf"];

pub struct Usage<'a> {
    interner: &'a Interner,
    variables: HashMap<Sym, VariableUsage>,
    /// The calls of the form `name(arguments)`, in source order.
    pub calls: Vec<CallSite<'a>>,
    pub writes: Vec<PropertyWrite>,
    /// The number of enclosing functions and classes that have their own `this`.
    this_depth: usize,
}

#[derive(Default)]
pub struct VariableUsage {
    pub read_count: usize,
    /// Declarations, parameters and assignments.
    pub binding_count: usize,
    /// Declarations whose initializer is an object or array literal.
    pub literal_binding_count: usize,
    /// The property name of each read that has the form `variable.name`.
    pub accessed_properties: Vec<String>,
}

pub struct CallSite<'a> {
    pub callee: Identifier,
    pub arguments: &'a [Expression],
    pub is_this_the_document: bool,
}

pub struct PropertyWrite {
    /// The variable that holds the modified object, if the write names it directly.
    pub variable: Option<Sym>,
    /// `None` if any property can be written.
    pub property: Option<String>,
}

type Flow = ControlFlow<Infallible>;

impl<'a> Usage<'a> {
    pub fn from_body(body: &'a [StatementListItem], interner: &'a Interner) -> Self {
        let mut usage = Self {
            interner,
            variables: HashMap::new(),
            calls: Vec::new(),
            writes: Vec::new(),
            this_depth: 0,
        };
        for item in body {
            let Continue(()) = usage.visit_statement_list_item(item);
        }
        usage
    }

    pub fn get_variable(&self, name: Sym) -> Option<&VariableUsage> {
        self.variables.get(&name)
    }

    pub fn resolve_name(&self, name: Sym) -> String {
        self.interner.resolve_expect(name).to_string()
    }

    fn get_variable_mut(&mut self, name: Sym) -> &mut VariableUsage {
        self.variables.entry(name).or_default()
    }

    fn get_property_name(&self, step: Step) -> Option<String> {
        if let Step::Name(name) = step {
            Some(self.resolve_name(name))
        } else {
            None
        }
    }

    fn record_read(&mut self, name: Identifier) {
        self.get_variable_mut(name.sym()).read_count += 1;
        if self.resolve_name(name.sym()) == "Reflect" {
            self.writes.push(PropertyWrite {
                variable: None,
                property: None,
            });
        }
    }

    fn record_access(&mut self, variable: Option<Sym>, step: Step) {
        if let Some(variable) = variable
            && let Some(property) = self.get_property_name(step)
        {
            self.get_variable_mut(variable).accessed_properties.push(property);
        }
    }

    fn record_method_call(&mut self, receiver: Option<Sym>, method: &str, arguments: &[Expression]) {
        if ARRAY_MUTATORS.contains(&method) {
            self.writes.push(PropertyWrite {
                variable: receiver,
                property: Some(ARRAY_ELEMENTS_PROPERTY.into()),
            });
        } else if let Some(target) = arguments.first()
            && OBJECT_MUTATORS.contains(&method)
            && !is_container_literal(target)
        {
            self.writes.push(PropertyWrite {
                variable: get_variable_name(target),
                property: None,
            });
        }
    }

    fn visit_chain(&mut self, chain: &Chain<'a>) -> Flow {
        self.visit_expression(chain.base)?;
        for (index, link) in chain.links.iter().enumerate() {
            let receiver = get_variable_name(chain.base).filter(|_| index == 0);
            self.record_access(receiver, link.step);
            match (link.step, chain.links.get(index + 1).map(|next| next.step)) {
                (Step::Name(method), Some(Step::Call(arguments))) => {
                    self.record_method_call(receiver, &self.resolve_name(method), arguments);
                }
                (Step::Key(key), _) => self.visit_expression(key)?,
                (Step::Call(arguments), _) => {
                    if index == 0
                        && let Expression::Identifier(callee) = chain.base
                    {
                        let is_this_the_document = self.this_depth == 0;
                        self.calls.push(CallSite {
                            callee: *callee,
                            arguments,
                            is_this_the_document,
                        });
                    }
                    for argument in arguments {
                        self.visit_expression(argument)?;
                    }
                }
                _ => {}
            }
        }
        Continue(())
    }

    fn visit_with_own_this(&mut self, node: &'a impl VisitWith) -> Flow {
        self.this_depth += 1;
        node.visit_with(self)?;
        self.this_depth -= 1;
        Continue(())
    }
}

fn get_variable_name(expression: &Expression) -> Option<Sym> {
    if let Expression::Identifier(name) = expression.flatten() {
        Some(name.sym())
    } else {
        None
    }
}

fn is_container_literal(expression: &Expression) -> bool {
    matches!(
        expression.flatten(),
        Expression::ObjectLiteral(_) | Expression::ArrayLiteral(_)
    )
}

impl<'a> Visitor<'a> for Usage<'a> {
    type BreakTy = Infallible;

    /// Handles every read, so that `visit_identifier` and `visit_property_access` see only writes.
    fn visit_expression(&mut self, node: &'a Expression) -> Flow {
        match node {
            Expression::Identifier(name) => {
                self.record_read(*name);
                Continue(())
            }
            Expression::PropertyAccess(access @ PropertyAccess::Super(_)) => access.visit_with(self),
            Expression::PropertyAccess(_) | Expression::Call(_) | Expression::Optional(_) => {
                self.visit_chain(&Chain::from_expression(node))
            }
            Expression::Unary(unary) if unary.op() == UnaryOp::Delete => {
                let chain = Chain::from_expression(unary.target().flatten());
                let variable = get_variable_name(chain.base).filter(|_| chain.links.len() == 1);
                let property = chain.links.last().and_then(|link| self.get_property_name(link.step));
                self.writes.push(PropertyWrite { variable, property });
                node.visit_with(self)
            }
            Expression::FunctionExpression(_) | Expression::GeneratorExpression(_) | Expression::ClassExpression(_) => {
                self.visit_with_own_this(node)
            }
            _ => node.visit_with(self),
        }
    }

    fn visit_identifier(&mut self, node: &'a Identifier) -> Flow {
        self.get_variable_mut(node.sym()).binding_count += 1;
        Continue(())
    }

    fn visit_property_access(&mut self, node: &'a PropertyAccess) -> Flow {
        if let PropertyAccess::Simple(access) = node {
            let variable = get_variable_name(access.target());
            let step = Step::from_field(access.field());
            self.record_access(variable, step);
            self.writes.push(PropertyWrite {
                variable,
                property: self.get_property_name(step),
            });
        }
        node.visit_with(self)
    }

    fn visit_property_definition(&mut self, node: &'a PropertyDefinition) -> Flow {
        let PropertyDefinition::IdentifierReference(name) = node else {
            return node.visit_with(self);
        };
        self.record_read(*name);
        Continue(())
    }

    fn visit_variable(&mut self, node: &'a Variable) -> Flow {
        if let Binding::Identifier(name) = node.binding()
            && node.init().is_some_and(is_container_literal)
        {
            self.get_variable_mut(name.sym()).literal_binding_count += 1;
        }
        node.visit_with(self)
    }

    fn visit_declaration(&mut self, node: &'a Declaration) -> Flow {
        match node {
            Declaration::Lexical(_) => node.visit_with(self),
            _ => self.visit_with_own_this(node),
        }
    }

    fn visit_object_method_definition(&mut self, node: &'a ObjectMethodDefinition) -> Flow {
        self.visit_with_own_this(node)
    }
}
