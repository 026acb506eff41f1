//! The tier that runs common scripts in this process, directly on the stored JSON.
//!
//! It reports no errors of its own. Throughout this module, `None` means that the document must run on Boa instead:
//! JavaScript would throw, an operation is not implemented for its operands, or a budget is exhausted.

mod builtins;
mod compile;
mod expression;
mod heap;
mod interpreter;
mod machine;
mod methods;
mod operators;
mod plan;
mod serialize;
mod statement;
mod value;

pub use compile::{FallbackReason, compile_plan};
pub use machine::Machine;
pub use plan::Plan;
