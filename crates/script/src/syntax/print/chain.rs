//! Prints property accesses and calls with RavenDB's null propagation.

use boa_engine::ast::Expression;
use boa_engine::ast::expression::access::PropertyAccess;

use super::printer::Printer;
use crate::syntax::chain::{ARRAY_METHODS, Chain, Step};
use crate::syntax::position::format_line_tag;

#[derive(Clone, Copy, PartialEq)]
pub enum ChainUse {
    Evaluate,
    /// The chain is the operand of `delete`, which applies to its last link.
    Delete,
}

/// The conditions that short-circuit a chain, each printed as `(temporary=value)==null?result:`.
struct Guards {
    chain_use: ChainUse,
    code: String,
}

impl Printer<'_> {
    pub fn print_chain(&mut self, chain: &Chain, chain_use: ChainUse) -> String {
        let mut guards = Guards {
            chain_use,
            code: String::new(),
        };
        let mut code = self.print_callee(chain.base);
        for (index, link) in chain.links.iter().enumerate() {
            code = if let Step::Call(arguments) = link.step {
                self.print_call(chain, index, code, arguments, &mut guards)
            } else {
                let receiver = self.print_receiver(chain, index, code, &mut guards);
                receiver + &format_line_tag(&link.span) + &self.print_step(link.step)
            };
        }
        let operator = match chain_use {
            ChainUse::Evaluate => "",
            ChainUse::Delete => "delete ",
        };
        guards.code + operator + &code
    }

    /// Appends the call at `chain.links[index]` to `callee`, which is the code of the chain so far.
    fn print_call(
        &mut self,
        chain: &Chain,
        index: usize,
        callee: String,
        arguments: &[Expression],
        guards: &mut Guards,
    ) -> String {
        let link = chain.links[index];
        if link.is_optional {
            let call = callee + "?." + &self.print_step(link.step);
            let is_last = index + 1 == chain.links.len();
            return if is_last { call } else { self.add_guard(guards, &call) };
        }
        if index == 0 {
            let arguments = self.print_arguments(chain.base, arguments);
            return format!("{callee}{}({arguments})", format_line_tag(chain.base));
        }
        callee + &format_line_tag(&chain.links[index - 1].span) + &self.print_step(link.step)
    }

    /// Adapts `receiver`, which is the code of the chain so far, so that the property access at `chain.links[index]`
    /// does not throw for null or `undefined`.
    fn print_receiver(&mut self, chain: &Chain, index: usize, receiver: String, guards: &mut Guards) -> String {
        let link = chain.links[index];
        if link.is_optional {
            return self.add_guard(guards, &receiver);
        }
        if index == 0 && matches!(chain.base, Expression::This(_)) && self.is_this_the_document {
            return receiver;
        }
        let property_name = match link.step {
            Step::Name(name) => Some(self.resolve_name(name)),
            _ => None,
        };
        let next_link = chain.links.get(index + 1);
        if next_link.is_some_and(|next_link| matches!(next_link.step, Step::Call(_))) {
            if property_name.is_some_and(|name| ARRAY_METHODS.contains(&name.as_str())) {
                let temporary = self.allocate_temporary();
                let array = format!("({temporary}={receiver})===void 0?$$undefinedArray:{temporary}");
                return self.add_guard(guards, &array);
            }
            return self.add_guard(guards, &receiver);
        }
        if next_link.is_none() && guards.chain_use == ChainUse::Delete {
            return receiver;
        }
        if property_name.as_deref() == Some("length") {
            // The length of `undefined` is 0, like that of the empty string.
            let temporary = self.allocate_temporary();
            return format!("(({temporary}={receiver})===void 0?\"\":{temporary}??$$nullObject)");
        }
        format!("({receiver}??$$nullObject)")
    }

    /// Short-circuits the chain if `value` is null or `undefined`, and returns the temporary that holds it.
    fn add_guard(&mut self, guards: &mut Guards, value: &str) -> String {
        let temporary = self.allocate_temporary();
        let result = match guards.chain_use {
            ChainUse::Evaluate => "void 0",
            ChainUse::Delete => "true",
        };
        guards.code += &format!("({temporary}={value})==null?{result}:");
        temporary
    }

    /// Prints an expression that may be called. A property access stays a reference, so that it binds `this`.
    pub fn print_callee(&mut self, node: &Expression) -> String {
        match node {
            Expression::PropertyAccess(access) => self.print_reference(access),
            _ => self.print_expression(node),
        }
    }

    /// Prints a property access that can be assigned to. Null does not propagate into its last step.
    pub fn print_reference(&mut self, node: &PropertyAccess) -> String {
        let (object, step) = self.split_access(node);
        object + &self.print_step(step)
    }

    /// Returns the printed object of `node`, and the step to its property.
    pub fn split_access<'node>(&mut self, node: &'node PropertyAccess) -> (String, Step<'node>) {
        match node {
            PropertyAccess::Simple(access) => {
                (self.print_expression(access.target()), Step::from_field(access.field()))
            }
            PropertyAccess::Private(access) => (
                self.print_expression(access.target()),
                Step::Private(access.field().description()),
            ),
            PropertyAccess::Super(access) => ("super".into(), Step::from_field(access.field())),
        }
    }

    pub fn print_step(&mut self, step: Step) -> String {
        match step {
            Step::Name(name) if is_ascii_identifier(&self.resolve_name(name)) => {
                format!(".{}", self.resolve_name(name))
            }
            Step::Name(name) => format!("[{}]", self.print_string_literal(name)),
            Step::Private(name) => format!(".#{}", self.resolve_name(name)),
            Step::Key(key) => format!("[{}]", self.print_expression(key)),
            Step::Call(arguments) => format!("({})", self.print_list(arguments, ",", Self::print_expression)),
        }
    }
}

fn is_ascii_identifier(name: &str) -> bool {
    name.starts_with(|character: char| character.is_ascii_alphabetic())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_')
}
