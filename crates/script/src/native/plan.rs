//! The tree that the native tier interprets. Each variable has one slot, because recursion falls back to Boa and no
//! closure outlives its scope.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::emit_function::EmitFunction;

/// The index of a variable's storage.
pub type Slot = usize;
/// An index into [`Plan::functions`].
pub type FunctionIndex = usize;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The last function is the script itself.
    pub functions: Vec<Function>,
    pub slot_count: usize,
    pub reads_metadata: bool,
    pub calls_output: bool,
    /// The script may call `put` and `del`.
    pub can_write_documents: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub parameter_slots: Range<Slot>,
    pub var_slots: Range<Slot>,
    pub body: Block,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Block {
    /// The block's `let` and `const` variables, which are uninitialized until their declarations run.
    pub lexical_slots: Range<Slot>,
    pub statements: Vec<Statement>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Statement {
    Evaluate(Expression),
    Initialize(Slot, Expression),
    Block(Block),
    If {
        condition: Expression,
        consequent: Box<Statement>,
        alternate: Option<Box<Statement>>,
    },
    Loop {
        condition: Expression,
        body: Box<Statement>,
        update: Expression,
    },
    ForOf {
        slot: Slot,
        iterable: Expression,
        body: Box<Statement>,
    },
    Return(Expression),
    Break,
    Continue,
    /// Falls back to Boa, which reports the error.
    Throw,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Expression {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    This,
    Variable(Slot),
    Function(FunctionIndex),
    Array(Vec<Expression>),
    Object {
        members: Vec<ObjectMember>,
        /// No member is a spread or repeats a name, so evaluation need not search for an earlier member.
        has_distinct_names: bool,
    },
    Template(Vec<Expression>),
    Chain(Box<Expression>, Vec<Link>),
    Call(Slot, Vec<Expression>),
    Builtin(Builtin, Vec<Expression>),
    Emit(EmitFunction, Vec<Expression>),
    Unary(UnaryOperator, Box<Expression>),
    Binary(BinaryOperator, Box<Operands>),
    Logical(LogicalOperator, Box<Operands>),
    Conditional {
        condition: Box<Expression>,
        consequent: Box<Expression>,
        alternate: Box<Expression>,
    },
    Assign {
        target: Box<AssignmentTarget>,
        /// The operator of a compound assignment, such as `+=`.
        operator: Option<BinaryOperator>,
        value: Box<Expression>,
    },
    Update {
        target: Box<AssignmentTarget>,
        increment: f64,
        is_postfix: bool,
    },
    Delete(Box<MemberAccess>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Operands {
    pub left: Expression,
    pub right: Expression,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ObjectMember {
    Property(String, Expression),
    Spread(Expression),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Link {
    /// The link is written with `?.`.
    pub is_optional: bool,
    pub operation: Operation,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    Get(Key),
    CallMethod(Method, Vec<Expression>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Key {
    /// A name that `Object.prototype` does not have, and that needs no escaping.
    Name(String),
    Computed(Expression),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MemberAccess {
    pub object: Expression,
    pub key: Key,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AssignmentTarget {
    Variable(Slot),
    Member(MemberAccess),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum UnaryOperator {
    Not,
    Minus,
    Plus,
    TypeOf,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum BinaryOperator {
    Add,
    Arithmetic(ArithmeticOperator),
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    StrictEqual,
    StrictNotEqual,
}

/// The operators whose operands and result are always numbers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ArithmeticOperator {
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum LogicalOperator {
    And,
    Or,
    Coalesce,
}

/// Defines an enum from each variant's JavaScript name and the argument counts that the native tier supports for it.
macro_rules! define_callables {
    ($enum_name:ident { $($variant:ident = $name:literal $argument_counts:expr,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
        pub enum $enum_name {
            $($variant,)*
        }

        impl $enum_name {
            pub fn from_call(name: &str, argument_count: usize) -> Option<Self> {
                match name {
                    $($name if $argument_counts.contains(&argument_count) => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

define_callables!(Builtin {
    Id = "id" [1],
    Load = "load" [1],
    GetMetadata = "getMetadata" [1],
    LastModified = "lastModified" [1],
    WasDeleted = "wasDeleted" [0],
    GetPrevious = "getPrevious" [0],
    GetChange = "getChange" [0],
    Output = "output" [1],
    GetMessage = "getMessage" [0],
    Put = "put" [2, 3],
    Delete = "del" [1, 2],
    LongInteger = "$$integer" [1],
    Number = "Number" [1],
    ParseFloat = "parseFloat" [1],
    String = "String" [1],
    IsArray = "Array.isArray" [1],
    Abs = "Math.abs" [1],
    Ceil = "Math.ceil" [1],
    Floor = "Math.floor" [1],
    Round = "Math.round" [1],
    Trunc = "Math.trunc" [1],
    Max = "Math.max" [2],
    Min = "Math.min" [2],
});

define_callables!(Method {
    Every = "every" [1],
    Filter = "filter" [1],
    Find = "find" [1],
    ForEach = "forEach" [1],
    Map = "map" [1],
    Reduce = "reduce" [2],
    Some = "some" [1],
    Includes = "includes" [1],
    IndexOf = "indexOf" [1],
    Join = "join" [0, 1],
    Push = "push" [1],
    Slice = "slice" [1, 2],
    EndsWith = "endsWith" [1],
    Split = "split" [1],
    StartsWith = "startsWith" [1],
    Substring = "substring" [1, 2],
    ToLowerCase = "toLowerCase" [0],
    ToUpperCase = "toUpperCase" [0],
    Trim = "trim" [0],
    ToFixed = "toFixed" [1],
    ToString = "toString" [0],
});

impl Method {
    pub fn takes_callback(self) -> bool {
        matches!(
            self,
            Self::Every | Self::Filter | Self::Find | Self::ForEach | Self::Map | Self::Reduce | Self::Some
        )
    }
}
