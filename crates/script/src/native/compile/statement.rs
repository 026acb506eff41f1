//! Compiles functions, declarations and statements.

use std::ops::Range;

use boa_engine::ast::declaration::{Binding, LexicalDeclaration, VariableList};
use boa_engine::ast::function::{FormalParameterList, FunctionDeclaration};
use boa_engine::ast::operations::var_declared_names;
use boa_engine::ast::statement::If;
use boa_engine::ast::statement::iteration::{ForLoop, ForLoopInitializer, ForOfLoop, IterableLoopInitializer};
use boa_engine::ast::{self, Declaration, StatementListItem};
use boa_engine::interner::Sym;

use super::compiler::Compiler;
use super::fallback::{Result, reject_construct, reject_node};
use crate::native::plan::{Block, Expression, Function, FunctionIndex, Slot, Statement};

const NO_SLOTS: Range<Slot> = 0..0;

#[derive(Clone, Copy, PartialEq)]
pub enum FunctionKind {
    Script,
    Arrow,
    /// A function that has its own `this`.
    Ordinary,
}

/// Only the script's top-level block may bind a function to a name. It runs once, so the variables that such a
/// function captures keep their slots.
#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
    TopLevel,
    Nested,
}

#[derive(Clone, Copy, PartialEq)]
enum VariableKind {
    Var,
    Lexical,
}

impl Compiler<'_> {
    pub fn compile_function(
        &mut self,
        kind: FunctionKind,
        parameters: &FormalParameterList,
        body: &[StatementListItem],
    ) -> Result<FunctionIndex> {
        if !parameters.is_simple() {
            return reject_construct("a default, rest or destructured parameter");
        }
        self.with_nested_scope(|compiler| {
            if kind == FunctionKind::Ordinary {
                compiler.is_this_the_document = false;
            }
            let mut parameter_names = Vec::new();
            for parameter in parameters.as_ref() {
                parameter_names.push(get_bound_name(parameter.variable().binding())?);
            }
            let mut var_names: Vec<_> = body.iter().flat_map(var_declared_names).collect();
            var_names.retain(|name| !parameter_names.contains(name));
            var_names.sort();
            var_names.dedup();

            let block_kind = match kind {
                FunctionKind::Script => BlockKind::TopLevel,
                FunctionKind::Arrow | FunctionKind::Ordinary => BlockKind::Nested,
            };
            let function = Function {
                parameter_slots: compiler.declare_variables(&parameter_names, false),
                var_slots: compiler.declare_variables(&var_names, false),
                body: compiler.compile_block(body, block_kind)?,
            };
            compiler.plan.functions.push(function);
            Ok(compiler.plan.functions.len() - 1)
        })
    }

    fn compile_block(&mut self, items: &[StatementListItem], kind: BlockKind) -> Result<Block> {
        let lexical_slots = self.declare_block_variables(items, kind)?;
        let mut hoisted_functions = Vec::new();
        let mut statements = Vec::new();
        for item in items {
            match item {
                StatementListItem::Statement(statement) => match &**statement {
                    ast::Statement::Var(declaration) => {
                        statements.extend(self.compile_variables(&declaration.0, VariableKind::Var, kind)?);
                    }
                    statement => statements.push(self.compile_statement(statement)?),
                },
                StatementListItem::Declaration(declaration) => match &**declaration {
                    Declaration::Lexical(lexical) => {
                        statements.extend(self.compile_variables(
                            lexical.variable_list(),
                            VariableKind::Lexical,
                            kind,
                        )?);
                    }
                    Declaration::FunctionDeclaration(function) => {
                        hoisted_functions.push(self.compile_function_declaration(function)?);
                    }
                    // `declare_block_variables` has rejected all other declarations.
                    _ => {}
                },
            }
        }
        statements.splice(..0, hoisted_functions);
        Ok(Block {
            lexical_slots,
            statements,
        })
    }

    /// Declares the `let` and `const` variables and the functions of a block, and returns their slots.
    fn declare_block_variables(&mut self, items: &[StatementListItem], kind: BlockKind) -> Result<Range<Slot>> {
        let first_slot = self.plan.slot_count;
        for item in items {
            let StatementListItem::Declaration(declaration) = item else {
                continue;
            };
            match &**declaration {
                Declaration::Lexical(lexical) => {
                    self.declare_lexical_variables(lexical)?;
                }
                Declaration::FunctionDeclaration(function) => {
                    let name = function.name();
                    // A function may share its name with another function, but not with a `var`.
                    let has_var_name = self
                        .find_variable(name.sym())
                        .is_some_and(|other| other.slot < first_slot);
                    if kind == BlockKind::Nested || has_var_name {
                        return reject_node("an inner function", &name);
                    }
                    self.declare_variables(&[name.sym()], false);
                }
                _ => return reject_construct("a class or a generator"),
            }
        }
        Ok(first_slot..self.plan.slot_count)
    }

    fn declare_lexical_variables(&mut self, declaration: &LexicalDeclaration) -> Result<Range<Slot>> {
        if !matches!(declaration, LexicalDeclaration::Const(_) | LexicalDeclaration::Let(_)) {
            return reject_construct("'using'");
        }
        let mut names = Vec::new();
        for variable in declaration.variable_list().as_ref() {
            names.push(get_bound_name(variable.binding())?);
        }
        Ok(self.declare_variables(&names, declaration.is_const()))
    }

    fn compile_function_declaration(&mut self, node: &FunctionDeclaration) -> Result<Statement> {
        let function_index =
            self.compile_function(FunctionKind::Ordinary, node.parameters(), node.body().statements())?;
        let slot = self.get_slot(node.name().sym())?;
        Ok(Statement::Initialize(slot, Expression::Function(function_index)))
    }

    fn compile_variables(
        &mut self,
        variables: &VariableList,
        variable_kind: VariableKind,
        block_kind: BlockKind,
    ) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for variable in variables.as_ref() {
            let initializer = match variable.init() {
                Some(node) if block_kind == BlockKind::TopLevel => self.compile_function_or_expression(node)?,
                Some(node) => self.compile_expression(node)?,
                None if variable_kind == VariableKind::Lexical => Expression::Undefined,
                None => continue,
            };
            let slot = self.get_slot(get_bound_name(variable.binding())?)?;
            statements.push(Statement::Initialize(slot, initializer));
        }
        Ok(statements)
    }

    fn compile_statement(&mut self, node: &ast::Statement) -> Result<Statement> {
        self.with_nested_scope(|compiler| compiler.compile_statement_in_scope(node))
    }

    fn compile_statement_in_scope(&mut self, node: &ast::Statement) -> Result<Statement> {
        Ok(match node {
            ast::Statement::Block(block) => {
                Statement::Block(self.compile_block(block.statement_list(), BlockKind::Nested)?)
            }
            ast::Statement::Var(declaration) => {
                let statements = self.compile_variables(&declaration.0, VariableKind::Var, BlockKind::Nested)?;
                build_block(NO_SLOTS, statements)
            }
            ast::Statement::Empty => build_block(NO_SLOTS, Vec::new()),
            ast::Statement::Expression(expression) => Statement::Evaluate(self.compile_expression(expression)?),
            ast::Statement::If(node) => self.compile_if(node)?,
            ast::Statement::WhileLoop(node) => Statement::Loop {
                condition: self.compile_expression(node.condition())?,
                body: Box::new(self.compile_statement(node.body())?),
                update: Expression::Undefined,
            },
            ast::Statement::ForLoop(node) => self.compile_for(node)?,
            ast::Statement::ForOfLoop(node) => self.compile_for_of(node)?,
            ast::Statement::Return(node) => {
                Statement::Return(self.compile_optional_expression(node.target(), Expression::Undefined)?)
            }
            ast::Statement::Break(node) if node.label().is_none() => Statement::Break,
            ast::Statement::Continue(node) if node.label().is_none() => Statement::Continue,
            ast::Statement::Throw(_) => Statement::Throw,
            ast::Statement::DoWhileLoop(node) => return reject_node("'do...while'", node.cond()),
            ast::Statement::ForInLoop(node) => return reject_node("'for...in'", node.target()),
            ast::Statement::Switch(node) => return reject_node("'switch'", node.val()),
            ast::Statement::Try(_) => return reject_construct("'try'"),
            _ => return reject_construct("a label"),
        })
    }

    fn compile_optional_expression(
        &mut self,
        node: Option<&ast::Expression>,
        default: Expression,
    ) -> Result<Expression> {
        match node {
            Some(node) => self.compile_expression(node),
            None => Ok(default),
        }
    }

    fn compile_if(&mut self, node: &If) -> Result<Statement> {
        Ok(Statement::If {
            condition: self.compile_expression(node.cond())?,
            consequent: Box::new(self.compile_statement(node.body())?),
            alternate: match node.else_node() {
                Some(alternate) => Some(Box::new(self.compile_statement(alternate)?)),
                None => None,
            },
        })
    }

    fn compile_for(&mut self, node: &ForLoop) -> Result<Statement> {
        let mut lexical_slots = NO_SLOTS;
        let mut statements = match node.init() {
            None => Vec::new(),
            Some(ForLoopInitializer::Expression(expression)) => {
                vec![Statement::Evaluate(self.compile_expression(expression)?)]
            }
            Some(ForLoopInitializer::Var(declaration)) => {
                self.compile_variables(&declaration.0, VariableKind::Var, BlockKind::Nested)?
            }
            Some(ForLoopInitializer::Lexical(initializer)) => {
                let declaration = initializer.declaration();
                lexical_slots = self.declare_lexical_variables(declaration)?;
                self.compile_variables(declaration.variable_list(), VariableKind::Lexical, BlockKind::Nested)?
            }
        };
        statements.push(Statement::Loop {
            condition: self.compile_optional_expression(node.condition(), Expression::Bool(true))?,
            body: Box::new(self.compile_statement(node.body())?),
            update: self.compile_optional_expression(node.final_expr(), Expression::Undefined)?,
        });
        Ok(build_block(lexical_slots, statements))
    }

    fn compile_for_of(&mut self, node: &ForOfLoop) -> Result<Statement> {
        let mut lexical_slots = NO_SLOTS;
        let slot = match node.initializer() {
            IterableLoopInitializer::Var(variable) => self.get_slot(get_bound_name(variable.binding())?)?,
            initializer @ (IterableLoopInitializer::Let(binding) | IterableLoopInitializer::Const(binding)) => {
                let is_constant = matches!(initializer, IterableLoopInitializer::Const(_));
                lexical_slots = self.declare_variables(&[get_bound_name(binding)?], is_constant);
                lexical_slots.start
            }
            _ => return reject_node("a loop variable without a declaration", node.iterable()),
        };
        let statement = Statement::ForOf {
            slot,
            iterable: self.compile_expression(node.iterable())?,
            body: Box::new(self.compile_statement(node.body())?),
        };
        Ok(build_block(lexical_slots, vec![statement]))
    }
}

fn build_block(lexical_slots: Range<Slot>, statements: Vec<Statement>) -> Statement {
    Statement::Block(Block {
        lexical_slots,
        statements,
    })
}

fn get_bound_name(binding: &Binding) -> Result<Sym> {
    match binding {
        Binding::Identifier(name) => Ok(name.sym()),
        Binding::Pattern(pattern) => reject_node("destructuring", pattern),
    }
}
