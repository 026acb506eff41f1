//! The state of a run on one document. The sibling modules implement its methods.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::heap::Heap;
use super::plan::{FunctionIndex, Plan};
use super::value::Value;
use crate::document::{Document, Loader};
use crate::emitter::Emitter;
use crate::metadata::build_input_json;

/// No call starts beyond this much of the thread's stack. The compiler bounds the nesting within one function.
const MAX_STACK_BYTES: usize = 128 << 10;

pub struct Interpreter<'a> {
    pub plan: &'a Plan,
    pub loader: &'a dyn Loader,
    pub document: &'a Document,
    pub heap: Heap<'a>,
    pub emitter: Emitter,
    pub this: Value<'a>,
    /// The result of `getPrevious()`, after its first call.
    pub previous: Option<Value<'a>>,
    /// The result of `getChange()`, after its first call.
    pub change: Option<Value<'a>>,
    pub slots: &'a mut [Value<'a>],
    pub call_stack: ArenaVec<'a, FunctionIndex>,
    initial_stack_address: usize,
}

impl<'a> Interpreter<'a> {
    #[inline]
    pub fn new(plan: &'a Plan, loader: &'a dyn Loader, document: &'a Document, arena: &'a Bump) -> Option<Self> {
        let heap = Heap::new(arena);
        let this = heap.allocate_document(document, build_input_json(document, plan.reads_metadata))?;
        Some(Self {
            plan,
            loader,
            document,
            heap,
            emitter: Emitter::default(),
            this,
            previous: None,
            change: None,
            slots: arena.alloc_slice_fill_copy(plan.slot_count, Value::Absent),
            call_stack: ArenaVec::new_in(arena),
            initial_stack_address: get_stack_address(),
        })
    }

    #[inline]
    pub fn is_stack_exhausted(&self) -> bool {
        get_stack_address().abs_diff(self.initial_stack_address) > MAX_STACK_BYTES
    }
}

fn get_stack_address() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(&local).addr()
}
