//! Prints statements and declarations.

use boa_engine::ast::declaration::{LexicalDeclaration, VariableList};
use boa_engine::ast::statement::iteration::{ForLoop, ForLoopInitializer, IterableLoopInitializer};
use boa_engine::ast::statement::{Block, Case, If, LabelledItem, Switch, Try};
use boa_engine::ast::{Declaration, Statement, StatementListItem};
use boa_engine::interner::Sym;

use super::operator::may_be_wrapped;
use super::printer::Printer;
use crate::syntax::position::format_line_tag;

impl Printer<'_> {
    /// Prints a function's statements, preceded by the declaration of the temporaries that they use.
    pub fn print_function_body(&mut self, items: &[StatementListItem]) -> String {
        let outer_temporaries = std::mem::take(&mut self.temporaries);
        let code = self.print_statement_list(items);
        let temporaries = std::mem::replace(&mut self.temporaries, outer_temporaries);
        if temporaries.is_empty() {
            return code;
        }
        format!("var {};{code}", temporaries.join(","))
    }

    fn print_statement_list(&mut self, items: &[StatementListItem]) -> String {
        self.print_list(items, "", |printer, item| match item {
            StatementListItem::Statement(statement) => printer.print_statement(statement),
            StatementListItem::Declaration(declaration) => {
                printer.print_nested(1, |printer| printer.print_declaration(declaration))
            }
        })
    }

    fn print_block(&mut self, node: &Block) -> String {
        format!("{{{}}}", self.print_statement_list(node.statement_list()))
    }

    fn print_declaration(&mut self, node: &Declaration) -> String {
        match node {
            Declaration::FunctionDeclaration(function) => self.print_function(
                "function",
                Some(function.name()),
                function.parameters(),
                function.body(),
            ),
            Declaration::GeneratorDeclaration(function) => self.print_function(
                "function*",
                Some(function.name()),
                function.parameters(),
                function.body(),
            ),
            Declaration::AsyncFunctionDeclaration(function) => self.reject_async(&function.name()),
            Declaration::AsyncGeneratorDeclaration(function) => self.reject_async(&function.name()),
            Declaration::ClassDeclaration(class) => self.print_class(
                Some(class.name()),
                class.super_ref(),
                class.constructor(),
                class.elements(),
            ),
            Declaration::Lexical(lexical) => self.print_lexical_declaration(lexical) + ";",
        }
    }

    fn print_lexical_declaration(&mut self, node: &LexicalDeclaration) -> String {
        let keyword = match node {
            LexicalDeclaration::Const(_) => "const",
            LexicalDeclaration::Let(_) => "let",
            LexicalDeclaration::Using(_) | LexicalDeclaration::AwaitUsing(_) => "using",
        };
        self.print_variables(keyword, node.variable_list())
    }

    fn print_variables(&mut self, keyword: &str, variables: &VariableList) -> String {
        format!(
            "{keyword} {}",
            self.print_list(variables.as_ref(), ",", Self::print_variable)
        )
    }

    fn print_statement(&mut self, node: &Statement) -> String {
        self.print_nested(1, |printer| printer.print_statement_at_depth(node))
    }

    fn print_statement_at_depth(&mut self, node: &Statement) -> String {
        match node {
            Statement::Block(block) => self.print_block(block),
            Statement::Var(declaration) => self.print_variables("var", &declaration.0) + ";",
            Statement::Empty | Statement::Debugger => ";".into(),
            Statement::Expression(expression) => self.print_expression(expression) + ";",
            Statement::If(node) => self.print_if(node),
            Statement::DoWhileLoop(node) => {
                let body = self.print_statement(node.body());
                format!("do {body}while({});", self.print_unwrapped(node.cond()))
            }
            Statement::WhileLoop(node) => {
                let condition = self.print_unwrapped(node.condition());
                format!("while({condition}){}", self.print_statement(node.body()))
            }
            Statement::ForLoop(node) => self.print_for(node),
            Statement::ForInLoop(node) => {
                let variable = self.print_loop_variable(node.initializer());
                let object = self.print_expression(node.target());
                format!("for({variable} in {object}){}", self.print_statement(node.body()))
            }
            Statement::ForOfLoop(node) => {
                let variable = self.print_loop_variable(node.initializer());
                let line_tag = format_line_tag(node.iterable());
                let iterable = self.print_expression(node.iterable());
                let body = self.print_statement(node.body());
                format!("for({variable} of $$requireIterable{line_tag}({iterable})){body}")
            }
            Statement::Switch(node) => self.print_switch(node),
            Statement::Continue(node) => self.print_jump("continue", node.label()),
            Statement::Break(node) => self.print_jump("break", node.label()),
            Statement::Return(node) => format!("return{};", self.print_optional_expression(" ", node.target())),
            Statement::Throw(node) => {
                format!(
                    "throw({}{});",
                    format_line_tag(node.target()),
                    self.print_expression(node.target())
                )
            }
            Statement::Labelled(node) => match node.item() {
                LabelledItem::Statement(statement) => {
                    format!(
                        "{}:{}",
                        self.resolve_name(node.label()),
                        self.print_statement(statement)
                    )
                }
                LabelledItem::FunctionDeclaration(function) => {
                    self.reject_construct(&function.name(), "a labelled function")
                }
            },
            Statement::Try(node) => self.print_try(node),
            Statement::With(node) => self.reject_construct(node.expression(), "'with'"),
        }
    }

    fn print_if(&mut self, node: &If) -> String {
        let condition = self.print_unwrapped(node.cond());
        let mut code = format!("if({condition}){{{}}}", self.print_statement(node.body()));
        if let Some(alternate) = node.else_node() {
            code += "else ";
            code += &self.print_statement(alternate);
        }
        code
    }

    fn print_for(&mut self, node: &ForLoop) -> String {
        let initializer = match node.init() {
            Some(ForLoopInitializer::Expression(expression)) => self.print_expression(expression),
            Some(ForLoopInitializer::Var(declaration)) => self.print_variables("var", &declaration.0),
            Some(ForLoopInitializer::Lexical(lexical)) => self.print_lexical_declaration(lexical.declaration()),
            None => String::new(),
        };
        let condition = match node.condition() {
            Some(condition) => self.print_unwrapped(condition),
            None => String::new(),
        };
        let update = self.print_optional_expression("", node.final_expr());
        let body = self.print_statement(node.body());
        format!("for({initializer};{condition};{update}){body}")
    }

    /// If a label can be a wrapped number, every label becomes a call of `$$isStrictlyEqual`, which compares digits.
    fn print_switch(&mut self, node: &Switch) -> String {
        let has_wrapped_label = node.cases().iter().filter_map(Case::condition).any(may_be_wrapped);
        let temporary = has_wrapped_label.then(|| self.allocate_temporary());
        let discriminant = match &temporary {
            Some(temporary) => format!("{temporary}={},true", self.print_expression(node.val())),
            None => self.print_unwrapped(node.val()),
        };
        let cases = self.print_list(node.cases(), "", |printer, case| {
            let label = match (case.condition(), &temporary) {
                (Some(value), Some(temporary)) => {
                    format!(
                        "case $$isStrictlyEqual({temporary},{})",
                        printer.print_expression(value)
                    )
                }
                (Some(value), None) => format!("case {}", printer.print_expression(value)),
                (None, _) => "default".into(),
            };
            format!("{label}:{}", printer.print_statement_list(case.body()))
        });
        format!("switch({discriminant}){{{cases}}}")
    }

    fn print_jump(&self, keyword: &str, label: Option<Sym>) -> String {
        match label {
            Some(label) => format!("{keyword} {};", self.resolve_name(label)),
            None => format!("{keyword};"),
        }
    }

    fn print_loop_variable(&mut self, node: &IterableLoopInitializer) -> String {
        match node {
            IterableLoopInitializer::Identifier(identifier) => self.print_identifier(*identifier),
            IterableLoopInitializer::Access(access) => self.print_reference(access),
            IterableLoopInitializer::Var(variable) => format!("var {}", self.print_variable(variable)),
            IterableLoopInitializer::Let(binding) => format!("let {}", self.print_binding(binding)),
            IterableLoopInitializer::Const(binding) => format!("const {}", self.print_binding(binding)),
            IterableLoopInitializer::Pattern(pattern) => self.print_pattern(pattern),
        }
    }

    /// The handler first reports the error to the engine, because a write to a frozen built-in may have caused it.
    fn print_try(&mut self, node: &Try) -> String {
        let mut code = format!("try{}", self.print_block(node.block()));
        if let Some(catch) = node.catch() {
            let declaration = match catch.parameter() {
                Some(binding) => format!("let {}=$$error;", self.print_binding(binding)),
                None => String::new(),
            };
            let handler = self.print_block(catch.block());
            code += &format!("catch($$error){{$$recordCaughtError($$error);{declaration}{handler}}}");
        }
        if let Some(finally) = node.finally() {
            code += "finally";
            code += &self.print_block(finally.block());
        }
        code
    }
}
