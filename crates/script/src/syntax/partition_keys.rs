//! Derives a second script that evaluates only a script's `PartitionKey` expressions.
//!
//! The analysis is conservative: it derives no script if the keys of that script could differ from the original's.

use std::collections::{BTreeSet, HashMap, HashSet};

use boa_engine::ast::declaration::{Binding, VarDeclaration, Variable, VariableList};
use boa_engine::ast::expression::access::PropertyAccess;
use boa_engine::ast::expression::literal::{LiteralKind, ObjectLiteral, PropertyDefinition, TemplateElement};
use boa_engine::ast::expression::{Call, Identifier};
use boa_engine::ast::operations::bound_names;
use boa_engine::ast::pattern::{ObjectPatternElement, Pattern};
use boa_engine::ast::property::PropertyName;
use boa_engine::ast::{Declaration, Expression, Spanned, Statement, StatementListItem};
use boa_engine::interner::{Interner, Sym};
use serde::{Deserialize, Serialize};

use super::chain::{ARRAY_METHODS, Chain, Step};
use super::long_integers::LONG_INTEGER_FUNCTION;
use super::usage::{ARRAY_ELEMENTS_PROPERTY, CallSite, PropertyWrite, Usage};
use crate::emit_function::EmitFunction;
use crate::metadata::METADATA_KEY;

const KEY_ATTRIBUTE: &str = "PartitionKey";
/// The derived script calls it once for each key.
const KEY_EMIT_FUNCTION: &str = "tombstoneToKeys";
/// The globals whose results depend only on their arguments, the input and the stored documents, except `Math.random`.
const DETERMINISTIC_GLOBALS: [&str; 18] = [
    LONG_INTEGER_FUNCTION,
    "BigInt",
    "Math",
    "Number",
    "String",
    "encodeURIComponent",
    "getChange",
    "getMetadata",
    "getPrevious",
    "id",
    "lastModified",
    "load",
    "metadataFor",
    "parseFloat",
    "parseInt",
    "toStringWithFormat",
    "undefined",
    "wasDeleted",
];
/// The methods that read an array's elements, in addition to [`ARRAY_METHODS`].
const ARRAY_READERS: [&str; 5] = ["at", "join", "pop", "shift", "toString"];

#[derive(Debug, Serialize, Deserialize)]
pub enum PartitionKeys<DerivedScript> {
    /// No message has a `PartitionKey` attribute.
    DocumentId,
    /// The keys cannot be computed without running the whole script.
    Unknown,
    /// The derived script emits one tombstone with each key that the original can use.
    Derived(DerivedScript),
}

/// `emit_function_names` are the `loadTo...` and `tombstoneTo...` functions that `body` refers to.
pub fn derive_key_script(
    body: &[StatementListItem],
    emit_function_names: &[String],
    interner: &mut Interner,
) -> PartitionKeys<Vec<StatementListItem>> {
    let key_function = interner.get_or_intern(KEY_EMIT_FUNCTION);
    let mut emit_functions = HashMap::new();
    for name in emit_function_names {
        if let Some(function) = EmitFunction::from_name(name) {
            emit_functions.insert(interner.get_or_intern(name.as_str()), function);
        }
    }
    let usage = Usage::from_body(body, interner);
    let mut derivation = Derivation::new(body, &usage);
    let Some(keys) = derivation.find_keys(&emit_functions) else {
        return PartitionKeys::Unknown;
    };
    if keys.iter().all(|key| key.attribute.is_none()) {
        return PartitionKeys::DocumentId;
    }
    match derivation.build_script(&keys, key_function) {
        Some(key_body) => PartitionKeys::Derived(key_body),
        None => PartitionKeys::Unknown,
    }
}

/// The key of one call of an emit function.
struct Key<'a> {
    callee: Identifier,
    /// The `PartitionKey` member of the attributes. `None` stands for the document id.
    attribute: Option<&'a PropertyDefinition>,
    is_this_the_document: bool,
}

/// Every method that returns `Option` returns `None` if the keys cannot be determined.
struct Derivation<'a> {
    usage: &'a Usage<'a>,
    /// The top-level variable declarations, in source order.
    declarations: Vec<&'a Variable>,
    declaration_indexes: HashMap<Sym, usize>,
    /// The indexes of the declarations that the keys depend on.
    dependencies: BTreeSet<usize>,
    /// The names of the properties that the keys depend on.
    read_properties: HashSet<String>,
}

impl<'a> Derivation<'a> {
    fn new(body: &'a [StatementListItem], usage: &'a Usage<'a>) -> Self {
        let declarations: Vec<_> = body.iter().flat_map(get_declared_variables).collect();
        let mut declaration_indexes = HashMap::new();
        for (index, declaration) in declarations.iter().enumerate() {
            declaration_indexes.extend(bound_names(declaration.binding()).into_iter().map(|name| (name, index)));
        }
        Self {
            usage,
            declarations,
            declaration_indexes,
            dependencies: BTreeSet::new(),
            read_properties: HashSet::new(),
        }
    }

    fn find_keys(&self, emit_functions: &HashMap<Sym, EmitFunction>) -> Option<Vec<Key<'a>>> {
        let is_emit_call = |call: &&CallSite| emit_functions.contains_key(&call.callee.sym());
        let calls: Vec<_> = self.usage.calls.iter().filter(is_emit_call).collect();
        let read_count: usize = emit_functions
            .keys()
            .filter_map(|name| self.usage.get_variable(*name))
            .map(|variable| variable.read_count)
            .sum();
        // An emit function that is used as a value can be called with any attributes.
        if read_count != calls.len() {
            return None;
        }

        let mut keys = Vec::new();
        let mut attribute_variable_counts = HashMap::new();
        for call in calls {
            if call
                .arguments
                .iter()
                .any(|argument| matches!(argument, Expression::Spread(_)))
            {
                return None;
            }
            let attributes_index = emit_functions[&call.callee.sym()].get_required_argument_count();
            let mut key = Key {
                callee: call.callee,
                attribute: None,
                is_this_the_document: call.is_this_the_document,
            };
            if let Some(argument) = call.arguments.get(attributes_index) {
                let mut attributes = argument.flatten();
                if let Expression::Identifier(name) = attributes {
                    *attribute_variable_counts.entry(name.sym()).or_insert(0) += 1;
                    attributes = self.find_initializer(*name)?;
                    key.is_this_the_document = true;
                }
                let Expression::ObjectLiteral(object) = attributes else {
                    return None;
                };
                let key_attributes = self.find_key_attributes(object)?;
                if key_attributes.len() > 1 {
                    return None;
                }
                key.attribute = key_attributes.first().copied();
            }
            keys.push(key);
        }

        for (name, argument_count) in attribute_variable_counts {
            if self.can_set_key_attribute(name, argument_count)? {
                return None;
            }
        }
        Some(keys)
    }

    /// Returns whether the attributes variable `name` has a use that could set its `PartitionKey`: any use other than
    /// its `argument_count` uses in emit calls and accesses to other attributes.
    fn can_set_key_attribute(&self, name: Sym, argument_count: usize) -> Option<bool> {
        let variable = self.usage.get_variable(name)?;
        let other_attributes = variable
            .accessed_properties
            .iter()
            .filter(|name| !is_key_attribute(name));
        Some(variable.read_count != argument_count + other_attributes.count())
    }

    /// Returns the initializer of the top-level variable `name`, which must not be declared by destructuring.
    fn find_initializer(&self, name: Identifier) -> Option<&'a Expression> {
        let declaration = self.declarations[self.find_declaration(name)?];
        match declaration.binding() {
            Binding::Identifier(_) => Some(declaration.init()?.flatten()),
            Binding::Pattern(_) => None,
        }
    }

    fn find_key_attributes(&self, attributes: &'a ObjectLiteral) -> Option<Vec<&'a PropertyDefinition>> {
        let mut key_attributes = Vec::new();
        for attribute in attributes.properties() {
            let (PropertyDefinition::IdentifierReference(name)
            | PropertyDefinition::Property(PropertyName::Literal(name), _)) = attribute
            else {
                return None;
            };
            if is_key_attribute(&self.usage.resolve_name(name.sym())) {
                key_attributes.push(attribute);
            }
        }
        Some(key_attributes)
    }

    /// Returns the index of the top-level declaration that precedes `name` and is the only binding of that variable.
    fn find_declaration(&self, name: Identifier) -> Option<usize> {
        let index = *self.declaration_indexes.get(&name.sym())?;
        let is_bound_once = self.usage.get_variable(name.sym())?.binding_count == 1;
        let is_declared_first = self.declarations[index].init()?.span().start() < name.span().start();
        (is_bound_once && is_declared_first).then_some(index)
    }

    fn build_script(&mut self, keys: &[Key], key_function: Sym) -> Option<Vec<StatementListItem>> {
        for key in keys {
            match key.attribute {
                Some(PropertyDefinition::IdentifierReference(name)) => self.add_variable(*name)?,
                Some(PropertyDefinition::Property(_, value)) => self.add_expression(value, key.is_this_the_document)?,
                _ => {}
            }
        }
        if self.usage.writes.iter().any(|write| self.can_change_key(write)) {
            return None;
        }

        let variables = self
            .dependencies
            .iter()
            .map(|index| self.declarations[*index].clone())
            .collect();
        let mut statements = Vec::new();
        if let Some(list) = VariableList::new(variables) {
            statements.push(Statement::Var(VarDeclaration(list)).into());
        }
        for key in keys {
            let span = key.callee.span();
            let callee = Identifier::new(key_function, span);
            let attributes = ObjectLiteral::new(Vec::from_iter(key.attribute.cloned()), span);
            let call = Call::new(callee.into(), Box::new([attributes.into()]), span);
            statements.push(Statement::Expression(call.into()).into());
        }
        Some(statements)
    }

    fn can_change_key(&self, write: &PropertyWrite) -> bool {
        if write.variable.is_some_and(|name| self.is_unrelated_literal(name)) {
            return false;
        }
        match &write.property {
            Some(property) => self.read_properties.contains(property),
            None => !self.read_properties.is_empty(),
        }
    }

    /// Returns whether the variable `name` holds only object or array literals, and no key depends on it.
    fn is_unrelated_literal(&self, name: Sym) -> bool {
        let holds_only_literals = self.usage.get_variable(name).is_some_and(|variable| {
            variable.binding_count > 0 && variable.binding_count == variable.literal_binding_count
        });
        let declaration_index = self.declaration_indexes.get(&name);
        holds_only_literals && declaration_index.is_none_or(|index| !self.dependencies.contains(index))
    }

    /// Records what `expression` depends on.
    fn add_expression(&mut self, expression: &Expression, is_this_the_document: bool) -> Option<()> {
        let operands = match expression.flatten() {
            Expression::This(_) if is_this_the_document => Vec::new(),
            Expression::Literal(_) | Expression::RegExpLiteral(_) => Vec::new(),
            Expression::Identifier(name) => return self.add_variable(*name),
            Expression::Unary(unary) => vec![unary.target()],
            Expression::Binary(binary) => vec![binary.lhs(), binary.rhs()],
            Expression::Conditional(conditional) => {
                vec![conditional.condition(), conditional.if_true(), conditional.if_false()]
            }
            Expression::ArrayLiteral(array) => {
                self.read_properties.insert(ARRAY_ELEMENTS_PROPERTY.into());
                array.as_ref().iter().flatten().collect()
            }
            Expression::TemplateLiteral(template) => {
                let values = template.elements().iter().filter_map(|element| match element {
                    TemplateElement::Expr(value) => Some(value),
                    TemplateElement::String(_) => None,
                });
                values.collect()
            }
            chain @ (Expression::PropertyAccess(PropertyAccess::Simple(_))
            | Expression::Call(_)
            | Expression::Optional(_)) => self.add_chain(&Chain::from_expression(chain))?,
            _ => return None,
        };
        for operand in operands {
            self.add_expression(operand, is_this_the_document)?;
        }
        Some(())
    }

    /// Records the properties that `chain` reads, and returns its subexpressions.
    fn add_chain<'chain>(&mut self, chain: &Chain<'chain>) -> Option<Vec<&'chain Expression>> {
        let mut operands = vec![chain.base];
        for link in &chain.links {
            match link.step {
                Step::Name(name) => {
                    let name = self.usage.resolve_name(name);
                    if name == "random" {
                        return None;
                    }
                    if ARRAY_METHODS.contains(&&*name) || ARRAY_READERS.contains(&&*name) {
                        self.read_properties.insert(ARRAY_ELEMENTS_PROPERTY.into());
                    }
                    self.read_properties.insert(name);
                }
                Step::Key(Expression::Literal(index)) if matches!(index.kind(), LiteralKind::Int(_)) => {
                    self.read_properties.insert(ARRAY_ELEMENTS_PROPERTY.into());
                }
                Step::Call(arguments) => operands.extend(arguments),
                Step::Key(_) | Step::Private(_) => return None,
            }
        }
        Some(operands)
    }

    fn add_variable(&mut self, name: Identifier) -> Option<()> {
        if self.usage.get_variable(name.sym())?.binding_count == 0 {
            let global = self.usage.resolve_name(name.sym());
            if matches!(&*global, "getMetadata" | "metadataFor") {
                self.read_properties.insert(METADATA_KEY.into());
            }
            return DETERMINISTIC_GLOBALS.contains(&&*global).then_some(());
        }
        let index = self.find_declaration(name)?;
        if !self.dependencies.insert(index) {
            return Some(());
        }
        let declaration = self.declarations[index];
        if let Binding::Pattern(pattern) = declaration.binding() {
            self.add_pattern(pattern)?;
        }
        self.add_expression(declaration.init()?, true)
    }

    fn add_pattern(&mut self, pattern: &Pattern) -> Option<()> {
        let Pattern::Object(object) = pattern else { return None };
        for element in object.bindings() {
            let ObjectPatternElement::SingleName {
                name: PropertyName::Literal(name),
                default_init: None,
                ..
            } = element
            else {
                return None;
            };
            self.read_properties.insert(self.usage.resolve_name(name.sym()));
        }
        Some(())
    }
}

fn is_key_attribute(name: &str) -> bool {
    name.eq_ignore_ascii_case(KEY_ATTRIBUTE)
}

fn get_declared_variables(item: &StatementListItem) -> &[Variable] {
    if let StatementListItem::Statement(statement) = item
        && let Statement::Var(declaration) = &**statement
    {
        return declaration.0.as_ref();
    }
    if let StatementListItem::Declaration(declaration) = item
        && let Declaration::Lexical(lexical) = &**declaration
    {
        return lexical.variable_list().as_ref();
    }
    &[]
}
