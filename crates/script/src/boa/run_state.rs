//! The state that the host functions share while a script runs on one document.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use boa_engine::{JsObject, JsValue};

use super::fields::FieldTable;
use crate::decimal::Decimal;
use crate::document::Document;
use crate::emitter::Emitter;
use crate::program::Program;

thread_local!(static CURRENT_STATE: RefCell<Option<RunState>> = const { RefCell::new(None) });

/// Reads the stored document with the given id.
pub type LoadFunction = fn(String) -> Option<Document>;

pub struct RunState {
    pub program: Rc<Program>,
    pub fields: Rc<FieldTable>,
    pub load_document: LoadFunction,
    /// The input document, followed by one entry for each object that a global function has built from JSON.
    pub sources: Vec<Rc<JsonSource>>,
    /// The result of `getPrevious()`, after its first call.
    pub previous: Option<JsValue>,
    /// The result of `getChange()`, after its first call.
    pub change: Option<JsValue>,
    /// The literal of each wrapped number.
    pub number_literals: HashMap<JsObject, Rc<str>>,
    /// The wrapped number for each literal.
    pub interned_numbers: HashMap<Rc<str>, JsObject>,
    /// The wrapped number that represents each value in a `Set` or a `Map`, which compare objects by identity.
    pub collection_keys: HashMap<Decimal, JsValue>,
    pub emitter: Emitter,
    pub captures_log: bool,
    pub log_lines: Vec<String>,
    /// The stack trace of each write that has thrown, whether or not the script caught the error.
    pub failed_writes: HashSet<String>,
}

/// JSON text from which JavaScript objects have been built.
pub struct JsonSource {
    pub document: Rc<Document>,
    /// The JSON that the script sees, if that is not `document.json`.
    pub replacement_json: Option<String>,
    /// False if the JSON is that of `document.envelope` or `document.change`.
    pub is_document: bool,
}

impl JsonSource {
    pub fn as_json(&self) -> &str {
        self.replacement_json.as_deref().unwrap_or(&self.document.json)
    }
}

impl RunState {
    pub fn new(program: Rc<Program>, fields: Rc<FieldTable>, load_document: LoadFunction, captures_log: bool) -> Self {
        Self {
            program,
            fields,
            load_document,
            sources: Vec::new(),
            previous: None,
            change: None,
            number_literals: HashMap::new(),
            interned_numbers: HashMap::new(),
            collection_keys: HashMap::new(),
            emitter: Emitter::default(),
            captures_log,
            log_lines: Vec::new(),
            failed_writes: HashSet::new(),
        }
    }

    /// Makes this the thread's current state while `call_script` runs, and returns its result and the final state.
    pub fn enter<T>(self, call_script: impl FnOnce() -> T) -> (T, Self) {
        CURRENT_STATE.set(Some(self));
        let result = call_script();
        let state = CURRENT_STATE.take().expect("only this function removes the state");
        (result, state)
    }

    /// `operation` must not call into JavaScript, which could borrow the state again.
    pub fn with_current<T>(operation: impl FnOnce(&mut Self) -> T) -> T {
        CURRENT_STATE.with_borrow_mut(|state| operation(state.as_mut().expect("only scripts call host functions")))
    }

    /// Returns the document that the script is running on.
    pub fn get_input(&self) -> Rc<Document> {
        self.sources[0].document.clone()
    }
}
