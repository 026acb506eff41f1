//! JavaScript's unary and binary operators, for operands that need no conversion from an object to a primitive.

use std::cmp::Ordering;

use super::heap::Heap;
use super::plan::{ArithmeticOperator, BinaryOperator, UnaryOperator};
use super::value::Value;
use crate::number;

const INITIAL_STRING_CAPACITY_BYTES: usize = 64;
const CONCATENATED_BYTES_PER_STEP: usize = 2;

pub fn is_strictly_equal<'a>(left: Value<'a>, right: Value<'a>) -> bool {
    match (left, right) {
        (Value::Undefined, Value::Undefined) | (Value::Null, Value::Null) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::String(left), Value::String(right)) => left == right,
        (Value::NumberLiteral(left), Value::NumberLiteral(right)) => number::are_literals_equal(left, right),
        (Value::Function(left), Value::Function(right)) => left == right,
        (Value::Array(left), Value::Array(right)) | (Value::Object(left), Value::Object(right)) => {
            std::ptr::eq(left, right)
        }
        _ => left.as_number().is_some_and(|left| Some(left) == right.as_number()),
    }
}

fn is_loosely_equal<'a>(left: Value<'a>, right: Value<'a>) -> Option<bool> {
    if left.is_nullish() || right.is_nullish() {
        return Some(left.is_nullish() && right.is_nullish());
    }
    if left.get_type_name() == right.get_type_name() {
        return Some(is_strictly_equal(left, right));
    }
    test_ordering(left, right, Ordering::is_eq)
}

/// Applies `predicate` to the ordering of the operands. The result is false if either converts to NaN.
#[inline(always)]
fn test_ordering(left: Value, right: Value, predicate: impl FnOnce(Ordering) -> bool) -> Option<bool> {
    Some(match (left, right) {
        (Value::String(left), Value::String(right)) => predicate(left.encode_utf16().cmp(right.encode_utf16())),
        (Value::NumberLiteral(left) | Value::String(left), Value::NumberLiteral(right) | Value::String(right)) => {
            predicate(number::compare_literals(left, right)?)
        }
        _ => left
            .to_number()?
            .partial_cmp(&right.to_number()?)
            .is_some_and(predicate),
    })
}

#[inline]
pub fn apply_arithmetic(operator: ArithmeticOperator, left: f64, right: f64) -> f64 {
    match operator {
        ArithmeticOperator::Subtract => left - right,
        ArithmeticOperator::Multiply => left * right,
        ArithmeticOperator::Divide => left / right,
        ArithmeticOperator::Remainder => left % right,
    }
}

pub fn apply_unary(operator: UnaryOperator, operand: Value<'_>) -> Option<Value<'_>> {
    Some(match operator {
        UnaryOperator::Not => Value::Bool(!operand.is_truthy()),
        UnaryOperator::Minus => Value::Number(-operand.to_number()?),
        UnaryOperator::Plus => Value::Number(operand.to_number()?),
        UnaryOperator::TypeOf => Value::String(operand.get_type_name()),
    })
}

impl<'a> Heap<'a> {
    #[inline(always)]
    pub fn apply_binary(&self, operator: BinaryOperator, left: Value<'a>, right: Value<'a>) -> Option<Value<'a>> {
        Some(match operator {
            BinaryOperator::Add if matches!(left, Value::String(_)) || matches!(right, Value::String(_)) => {
                return self.concatenate_values([Some(left), Some(right)]);
            }
            BinaryOperator::Add => Value::Number(left.to_number()? + right.to_number()?),
            BinaryOperator::Arithmetic(operator) => {
                Value::Number(apply_arithmetic(operator, left.to_number()?, right.to_number()?))
            }
            BinaryOperator::Less => Value::Bool(test_ordering(left, right, Ordering::is_lt)?),
            BinaryOperator::LessOrEqual => Value::Bool(test_ordering(left, right, Ordering::is_le)?),
            BinaryOperator::Greater => Value::Bool(test_ordering(left, right, Ordering::is_gt)?),
            BinaryOperator::GreaterOrEqual => Value::Bool(test_ordering(left, right, Ordering::is_ge)?),
            BinaryOperator::Equal => Value::Bool(is_loosely_equal(left, right)?),
            BinaryOperator::NotEqual => Value::Bool(!is_loosely_equal(left, right)?),
            BinaryOperator::StrictEqual => Value::Bool(is_strictly_equal(left, right)),
            BinaryOperator::StrictNotEqual => Value::Bool(!is_strictly_equal(left, right)),
        })
    }

    /// Converts each of `parts` to a string and joins them. A part that is `None` causes a fallback.
    pub fn concatenate_values(&self, parts: impl IntoIterator<Item = Option<Value<'a>>>) -> Option<Value<'a>> {
        let mut text = String::with_capacity(INITIAL_STRING_CAPACITY_BYTES);
        for part in parts {
            let part = part?;
            self.charge_steps_and_memory(1 + part.get_text_bytes() / CONCATENATED_BYTES_PER_STEP)?;
            part.push_text(&mut text)?;
        }
        self.allocate_string(text)
    }
}
