//! Evaluates expressions.

use super::heap::estimate_step_count;
use super::interpreter::Interpreter;
use super::methods::is_chain_short_circuited;
use super::operators::{apply_arithmetic, apply_unary};
use super::plan::{
    AssignmentTarget, BinaryOperator, Expression, Key, Link, LogicalOperator, MemberAccess, ObjectMember, Operation,
    Slot,
};
use super::value::{Entries, Entry, Value, is_index_like, is_simple_name};
use crate::number;

/// An [`AssignmentTarget`] whose object and key have been evaluated.
#[derive(Clone, Copy)]
enum Reference<'a> {
    Variable(Slot),
    Member { object: Value<'a>, key: Value<'a> },
}

impl<'a> Interpreter<'a> {
    /// The most common expressions are evaluated inline in the caller, which keeps their values in registers.
    #[inline(always)]
    pub fn evaluate_expression(&mut self, expression: &'a Expression) -> Option<Value<'a>> {
        let value = match expression {
            Expression::Number(number) => return Some(Value::Number(*number)),
            Expression::This => return Some(self.this),
            Expression::Variable(slot) => self.read_variable(*slot)?,
            Expression::Binary(BinaryOperator::Arithmetic(_), _) => Value::Number(self.evaluate_to_number(expression)?),
            Expression::Chain(base, links) => self.evaluate_chain(base, links)?,
            _ => self.evaluate_compound(expression)?,
        };
        self.heap.charge_steps(estimate_step_count(value))?;
        Some(value)
    }

    fn evaluate_to_number(&mut self, expression: &'a Expression) -> Option<f64> {
        let Expression::Binary(BinaryOperator::Arithmetic(operator), operands) = expression else {
            return self.evaluate_expression(expression)?.to_number();
        };
        self.heap.charge_steps(1)?;
        let left = self.evaluate_to_number(&operands.left)?;
        let right = self.evaluate_to_number(&operands.right)?;
        Some(apply_arithmetic(*operator, left, right))
    }

    #[inline(never)]
    fn evaluate_compound(&mut self, expression: &'a Expression) -> Option<Value<'a>> {
        match expression {
            Expression::Number(_) | Expression::This | Expression::Variable(_) | Expression::Chain(..) => {
                self.evaluate_expression(expression)
            }
            Expression::Undefined => Some(Value::Undefined),
            Expression::Null => Some(Value::Null),
            Expression::Bool(boolean) => Some(Value::Bool(*boolean)),
            Expression::String(text) => Some(Value::String(text)),
            Expression::Function(function_index) => Some(Value::Function(*function_index)),
            Expression::Array(elements) => {
                let elements = self.evaluate_list(elements)?;
                Some(self.heap.allocate_array(elements.iter().copied()))
            }
            Expression::Object {
                members,
                has_distinct_names,
            } => self.evaluate_object(members, *has_distinct_names),
            Expression::Template(parts) => {
                let parts = self.evaluate_list(parts)?;
                self.heap.concatenate_values(parts.iter().copied().map(Some))
            }
            Expression::Call(slot, arguments) => {
                let callee = self.read_variable(*slot)?;
                let arguments = self.evaluate_list(arguments)?;
                self.call_function(callee, arguments)
            }
            Expression::Builtin(builtin, arguments) => {
                let arguments = self.evaluate_list(arguments)?;
                self.call_builtin(*builtin, arguments)
            }
            Expression::Emit(function, arguments) => {
                let arguments = self.evaluate_list(arguments)?;
                self.emit_message(function, arguments)
            }
            Expression::Unary(operator, operand) => apply_unary(*operator, self.evaluate_expression(operand)?),
            Expression::Binary(operator, operands) => {
                let left = self.evaluate_expression(&operands.left)?;
                let right = self.evaluate_expression(&operands.right)?;
                self.heap.apply_binary(*operator, left, right)
            }
            Expression::Logical(operator, operands) => {
                let left = self.evaluate_expression(&operands.left)?;
                let is_short_circuited = match operator {
                    LogicalOperator::And => !left.is_truthy(),
                    LogicalOperator::Or => left.is_truthy(),
                    LogicalOperator::Coalesce => !left.is_nullish(),
                };
                if is_short_circuited {
                    return Some(left);
                }
                self.evaluate_expression(&operands.right)
            }
            Expression::Conditional {
                condition,
                consequent,
                alternate,
            } => {
                let is_true = self.evaluate_expression(condition)?.is_truthy();
                self.evaluate_expression(if is_true { consequent } else { alternate })
            }
            Expression::Assign {
                target,
                operator,
                value,
            } => {
                let reference = self.resolve_target(target)?;
                let new_value = if let Some(operator) = operator {
                    let old_value = self.read_reference(reference)?;
                    let operand = self.evaluate_expression(value)?;
                    self.heap.apply_binary(*operator, old_value, operand)?
                } else {
                    self.evaluate_expression(value)?
                };
                self.write_reference(reference, new_value)?;
                Some(new_value)
            }
            Expression::Update {
                target,
                increment,
                is_postfix,
            } => {
                let reference = self.resolve_target(target)?;
                let old_number = self.read_reference(reference)?.to_number()?;
                let new_number = old_number + increment;
                self.write_reference(reference, Value::Number(new_number))?;
                Some(Value::Number(if *is_postfix { old_number } else { new_number }))
            }
            Expression::Delete(access) => {
                let reference = self.resolve_member(access)?;
                self.write_reference(reference, Value::Absent)?;
                Some(Value::Bool(true))
            }
        }
    }

    #[inline(never)]
    fn evaluate_list(&mut self, expressions: &'a [Expression]) -> Option<&'a [Value<'a>]> {
        let values = self
            .heap
            .arena
            .alloc_slice_fill_copy(expressions.len(), Value::Undefined);
        for (value, expression) in values.iter_mut().zip(expressions) {
            *value = self.evaluate_expression(expression)?;
        }
        Some(values)
    }

    #[inline(never)]
    fn evaluate_object(&mut self, members: &'a [ObjectMember], has_distinct_names: bool) -> Option<Value<'a>> {
        let mut entries = Entries::with_capacity_in(members.len(), self.heap.arena);
        for member in members {
            let (ObjectMember::Property(_, expression) | ObjectMember::Spread(expression)) = member;
            let value = self.evaluate_expression(expression)?;
            match member {
                ObjectMember::Property(name, _) if has_distinct_names => entries.push(Entry { name, value }),
                ObjectMember::Property(name, _) => self.heap.set_member(&mut entries, name, value)?,
                ObjectMember::Spread(_) => self.spread_members(&mut entries, value)?,
            }
        }
        Some(Value::Object(self.heap.allocate_container(entries)))
    }

    fn spread_members(&self, entries: &mut Entries<'a>, source: Value<'a>) -> Option<()> {
        if source.is_nullish() {
            return Some(());
        }
        let Value::Object(source) = source else {
            return None;
        };
        for entry in self.heap.borrow_entries(source)?.iter_mut() {
            if is_index_like(entry.name) {
                return None;
            }
            if !entry.value.is_absent() {
                let value = self.heap.materialize_value(&mut entry.value)?;
                self.heap.set_member(entries, entry.name, value)?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn evaluate_chain(&mut self, base: &'a Expression, links: &'a [Link]) -> Option<Value<'a>> {
        let mut value = self.evaluate_expression(base)?;
        for link in links {
            if link.is_optional && value.is_nullish() {
                return Some(Value::Undefined);
            }
            value = match (&link.operation, value) {
                (Operation::Get(Key::Name(name)), Value::Object(object)) => self.heap.get_member(object, name)?,
                (Operation::Get(Key::Name(name)), Value::Undefined) if name == "length" => Value::Number(0.0),
                (Operation::Get(key), _) => {
                    let key = self.evaluate_key(key)?;
                    self.get_property(value, key)?
                }
                (Operation::CallMethod(method, arguments), _) => {
                    if is_chain_short_circuited(value, *method) {
                        return Some(Value::Undefined);
                    }
                    let arguments = self.evaluate_list(arguments)?;
                    self.call_method(value, *method, arguments)?
                }
            };
        }
        Some(value)
    }

    /// Returns a [simple name](is_simple_name), or a number that a double represents exactly.
    #[inline(always)]
    fn evaluate_key(&mut self, key: &'a Key) -> Option<Value<'a>> {
        let key = match key {
            Key::Name(name) => return Some(Value::String(name)),
            Key::Computed(expression) => self.evaluate_expression(expression)?,
        };
        let is_supported = match key {
            Value::String(name) => is_simple_name(name),
            Value::NumberLiteral(literal) => !number::needs_exact_digits(literal),
            Value::Number(_) => true,
            _ => false,
        };
        is_supported.then_some(key)
    }

    #[inline(always)]
    fn get_property(&self, receiver: Value<'a>, key: Value<'a>) -> Option<Value<'a>> {
        match (receiver, key) {
            // Null propagation, as in RavenDB.
            (Value::Undefined | Value::Null, _) => Some(Value::Null),
            (Value::Object(object), Value::String(name)) => self.heap.get_member(object, name),
            (Value::Array(array), Value::String("length")) => Some(Value::Number(self.heap.get_length(array)? as f64)),
            (Value::String(text), Value::String("length")) => Some(Value::Number(text.encode_utf16().count() as f64)),
            (Value::Array(array), _) => {
                let number = key.as_number()?;
                let index = number as usize;
                if index as f64 == number {
                    self.heap.get_element(array, index)
                } else {
                    Some(Value::Undefined)
                }
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn read_variable(&self, slot: Slot) -> Option<Value<'a>> {
        let value = self.slots[slot];
        (!value.is_absent()).then_some(value)
    }

    #[inline(always)]
    fn resolve_target(&mut self, target: &'a AssignmentTarget) -> Option<Reference<'a>> {
        match target {
            // An assignment before the declaration throws.
            AssignmentTarget::Variable(slot) if self.slots[*slot].is_absent() => None,
            AssignmentTarget::Variable(slot) => Some(Reference::Variable(*slot)),
            AssignmentTarget::Member(access) => self.resolve_member(access),
        }
    }

    #[inline(always)]
    fn resolve_member(&mut self, access: &'a MemberAccess) -> Option<Reference<'a>> {
        Some(Reference::Member {
            object: self.evaluate_expression(&access.object)?,
            key: self.evaluate_key(&access.key)?,
        })
    }

    #[inline(always)]
    fn read_reference(&self, reference: Reference<'a>) -> Option<Value<'a>> {
        match reference {
            Reference::Variable(slot) => self.read_variable(slot),
            Reference::Member { object, key } => self.get_property(object, key),
        }
    }

    #[inline(always)]
    fn write_reference(&mut self, reference: Reference<'a>, value: Value<'a>) -> Option<()> {
        match reference {
            Reference::Variable(slot) => {
                self.slots[slot] = value;
                Some(())
            }
            Reference::Member {
                object: Value::Object(object),
                key: Value::String(name),
            } => {
                let mut entries = self.heap.borrow_entries(object)?;
                self.heap.set_member(&mut entries, name, value)
            }
            Reference::Member { .. } => None,
        }
    }
}
