//! Compiles chains of property accesses and calls.

use boa_engine::ast::expression::Identifier;
use boa_engine::ast::{self, Spanned};

use super::compiler::Compiler;
use super::fallback::{Result, reject_node};
use crate::emit_function::EmitFunction;
use crate::native::plan::{Builtin, Expression, Key, Link, Method, Operation};
use crate::syntax::chain::{self, Chain, Step};

impl Compiler<'_> {
    pub fn compile_chain(&mut self, chain: &Chain) -> Result<Expression> {
        let (base, source_links) = self.compile_chain_base(chain)?;
        let mut source_links = source_links.iter().peekable();
        let mut links = Vec::new();
        while let Some(link) = source_links.next() {
            let operation = if let Step::Name(name) = link.step
                && let Some(next_link) = source_links.peek()
                && let Step::Call(arguments) = next_link.step
                && !next_link.is_optional
            {
                source_links.next();
                self.compile_method_call(&self.resolve_name(name), arguments, &link.span)?
            } else {
                Operation::Get(self.compile_key(link.step, &link.span)?)
            };
            links.push(Link {
                is_optional: link.is_optional,
                operation,
            });
        }
        if links.is_empty() {
            return Ok(base);
        }
        Ok(Expression::Chain(Box::new(base), links))
    }

    /// Compiles the base together with a leading function call, such as `id(this)` or `Math.round(x)`. Also returns the
    /// remaining links.
    fn compile_chain_base<'a>(&mut self, chain: &'a Chain<'a>) -> Result<(Expression, &'a [chain::Link<'a>])> {
        let links = chain.links.as_slice();
        let ast::Expression::Identifier(identifier) = *chain.base else {
            return Ok((self.compile_expression(chain.base)?, links));
        };
        let variable = self.find_variable(identifier.sym());
        if let [call, remaining_links @ ..] = links
            && let Step::Call(arguments) = call.step
        {
            let Some(variable) = variable else {
                return Ok((self.compile_global_call(identifier, arguments)?, remaining_links));
            };
            if !call.is_optional {
                let call = Expression::Call(variable.slot, self.compile_expressions(arguments)?);
                return Ok((call, remaining_links));
            }
        }
        if variable.is_none()
            && let [access, call, remaining_links @ ..] = links
            && let Step::Name(member_name) = access.step
            && let Step::Call(arguments) = call.step
        {
            let name = format!(
                "{}.{}",
                self.resolve_name(identifier.sym()),
                self.resolve_name(member_name)
            );
            return Ok((
                self.compile_builtin_call(&name, arguments, &identifier)?,
                remaining_links,
            ));
        }
        Ok((self.compile_identifier(identifier)?, links))
    }

    fn compile_global_call(&mut self, identifier: Identifier, arguments: &[ast::Expression]) -> Result<Expression> {
        let name = self.resolve_name(identifier.sym());
        if let Some(function) = EmitFunction::from_name(&name)
            && function.accepts_argument_count(arguments.len())
        {
            return Ok(Expression::Emit(function, self.compile_expressions(arguments)?));
        }
        self.compile_builtin_call(&name, arguments, &identifier)
    }

    fn compile_builtin_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expression],
        node: &impl Spanned,
    ) -> Result<Expression> {
        let Some(builtin) = Builtin::from_call(name, arguments.len()) else {
            return reject_node(format!("this call of '{name}'"), node);
        };
        self.plan.calls_output |= builtin == Builtin::Output;
        Ok(Expression::Builtin(builtin, self.compile_expressions(arguments)?))
    }

    fn compile_method_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expression],
        node: &impl Spanned,
    ) -> Result<Operation> {
        let Some(method) = Method::from_call(name, arguments.len()) else {
            return reject_node(format!("this call of '.{name}'"), node);
        };
        let mut compiled_arguments = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let is_callback = index == 0 && method.takes_callback();
            compiled_arguments.push(if is_callback {
                self.compile_function_or_expression(argument)?
            } else {
                self.compile_expression(argument)?
            });
        }
        Ok(Operation::CallMethod(method, compiled_arguments))
    }

    pub fn compile_key(&mut self, step: Step, node: &impl Spanned) -> Result<Key> {
        match step {
            Step::Name(name) => self.compile_property_name(name, node).map(Key::Name),
            Step::Key(key) => self.compile_expression(key).map(Key::Computed),
            Step::Call(_) | Step::Private(_) => reject_node("a call of a computed function", node),
        }
    }
}
