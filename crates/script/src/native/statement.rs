//! Executes statements and calls the script's own functions.

use super::interpreter::Interpreter;
use super::plan::{Block, Expression, Slot, Statement};
use super::value::Value;

/// How a statement has transferred control.
enum Completion<'a> {
    Normal,
    Break,
    Continue,
    Return(Value<'a>),
}

impl<'a> Interpreter<'a> {
    pub fn call_function(&mut self, callee: Value<'a>, arguments: &[Value<'a>]) -> Option<Value<'a>> {
        let Value::Function(function_index) = callee else {
            return None;
        };
        // A recursive call would overwrite the slots of its caller.
        if self.call_stack.contains(&function_index) || self.is_stack_exhausted() {
            return None;
        }
        let function = &self.plan.functions[function_index];
        self.heap.charge_steps_and_memory(function.var_slots.len())?;
        for (index, slot) in function.parameter_slots.clone().enumerate() {
            self.slots[slot] = arguments.get(index).copied().unwrap_or(Value::Undefined);
        }
        self.slots[function.var_slots.clone()].fill(Value::Undefined);
        self.call_stack.push(function_index);
        let completion = self.execute_block(&function.body)?;
        self.call_stack.pop();
        Some(match completion {
            Completion::Return(value) => value,
            _ => Value::Undefined,
        })
    }

    fn execute_block(&mut self, block: &'a Block) -> Option<Completion<'a>> {
        self.slots[block.lexical_slots.clone()].fill(Value::Absent);
        for statement in &block.statements {
            let completion = self.execute_statement(statement)?;
            if !matches!(completion, Completion::Normal) {
                return Some(completion);
            }
        }
        Some(Completion::Normal)
    }

    fn execute_statement(&mut self, statement: &'a Statement) -> Option<Completion<'a>> {
        self.heap.charge_steps_and_memory(1)?;
        match statement {
            Statement::Evaluate(expression) => {
                self.evaluate_expression(expression)?;
                Some(Completion::Normal)
            }
            Statement::Initialize(slot, initializer) => {
                self.slots[*slot] = self.evaluate_expression(initializer)?;
                Some(Completion::Normal)
            }
            Statement::Block(block) => self.execute_block(block),
            Statement::If {
                condition,
                consequent,
                alternate,
            } => {
                if self.evaluate_expression(condition)?.is_truthy() {
                    self.execute_statement(consequent)
                } else if let Some(alternate) = alternate {
                    self.execute_statement(alternate)
                } else {
                    Some(Completion::Normal)
                }
            }
            Statement::Loop {
                condition,
                body,
                update,
            } => self.execute_loop(condition, body, update),
            Statement::ForOf { slot, iterable, body } => self.execute_for_of(*slot, iterable, body),
            Statement::Return(expression) => Some(Completion::Return(self.evaluate_expression(expression)?)),
            Statement::Break => Some(Completion::Break),
            Statement::Continue => Some(Completion::Continue),
            Statement::Throw => None,
        }
    }

    fn execute_loop(
        &mut self,
        condition: &'a Expression,
        body: &'a Statement,
        update: &'a Expression,
    ) -> Option<Completion<'a>> {
        while self.evaluate_expression(condition)?.is_truthy() {
            match self.execute_statement(body)? {
                Completion::Normal | Completion::Continue => {}
                Completion::Break => break,
                completion @ Completion::Return(_) => return Some(completion),
            }
            self.evaluate_expression(update)?;
        }
        Some(Completion::Normal)
    }

    fn execute_for_of(&mut self, slot: Slot, iterable: &'a Expression, body: &'a Statement) -> Option<Completion<'a>> {
        let Value::Array(array) = self.evaluate_expression(iterable)? else {
            return None;
        };
        // `body` can append to the array, so each iteration reads its length again.
        let mut index = 0;
        while index < self.heap.get_length(array)? {
            self.slots[slot] = self.heap.get_element(array, index)?;
            match self.execute_statement(body)? {
                Completion::Normal | Completion::Continue => index += 1,
                Completion::Break => break,
                completion @ Completion::Return(_) => return Some(completion),
            }
        }
        Some(Completion::Normal)
    }
}
