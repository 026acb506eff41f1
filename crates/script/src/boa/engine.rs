//! Runs programs on documents, and caches their functions in the shared realm.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use boa_engine::{Context, JsObject};

use super::exception::{convert_exception, record_failed_write};
use super::fields::FieldTable;
use super::input::build_document;
use super::realm::Realm;
use super::run_state::{LoadFunction, RunState};
use crate::document::Document;
use crate::error::ScriptError;
use crate::output::ScriptResult;
use crate::program::Program;

const MAX_CACHED_FUNCTION_COUNT: usize = 256;

pub struct Engine {
    load_document: LoadFunction,
    shared_realm: Option<Realm>,
    functions_by_code: HashMap<String, Rc<SharedFunction>>,
    /// The program of the last document. It avoids hashing the code again for each document of a request.
    last_program: Option<Rc<PreparedProgram>>,
}

/// The function of a program in the shared realm.
struct SharedFunction {
    object: JsObject,
    /// The stack traces of the writes that fail in an unfrozen realm too, such as one to a property of a string. They
    /// throw the same errors as writes to built-in objects, and only the first occurrence causes a second run.
    ordinary_failed_writes: RefCell<HashSet<String>>,
}

struct PreparedProgram {
    program: Rc<Program>,
    function: Rc<SharedFunction>,
    fields: Rc<FieldTable>,
}

pub struct DocumentRun {
    pub result: ScriptResult,
    pub log_lines: Vec<String>,
}

impl DocumentRun {
    pub fn from_error(error: ScriptError) -> Self {
        Self {
            result: Err(error),
            log_lines: Vec::new(),
        }
    }

    fn from_state(call_result: Result<(), ScriptError>, state: RunState) -> Self {
        Self {
            result: call_result.map(|()| state.emitter.into_output()),
            log_lines: state.log_lines,
        }
    }
}

impl Engine {
    pub fn new(load_document: LoadFunction) -> Self {
        Self {
            load_document,
            shared_realm: None,
            functions_by_code: HashMap::new(),
            last_program: None,
        }
    }

    /// Detects the errors that only Boa's compiler reports, such as an invalid regular expression.
    pub fn validate_program(&mut self, program: &Rc<Program>) -> Result<(), ScriptError> {
        self.prepare_program(program)?;
        Ok(())
    }

    pub fn run_document(&mut self, program: &Rc<Program>, document: Document, captures_log: bool) -> DocumentRun {
        self.try_run_document(program, &Rc::new(document), captures_log)
            .unwrap_or_else(DocumentRun::from_error)
    }

    /// Returns an error if a realm cannot be created, or `program` cannot be compiled in it.
    fn try_run_document(
        &mut self,
        program: &Rc<Program>,
        document: &Rc<Document>,
        captures_log: bool,
    ) -> Result<DocumentRun, ScriptError> {
        let prepared = self.prepare_program(program)?;
        let load_document = self.load_document;
        let run_in_realm = |realm: &mut Realm, function: &JsObject| {
            let state = RunState::new(program.clone(), prepared.fields.clone(), load_document, captures_log);
            state.enter(|| call_script(function, program, document, &mut realm.context))
        };

        let (call_result, state) = run_in_realm(self.get_shared_realm()?, &prepared.function.object);
        let ordinary_failed_writes = &prepared.function.ordinary_failed_writes;
        if state.failed_writes.is_subset(&ordinary_failed_writes.borrow()) {
            return Ok(DocumentRun::from_state(call_result, state));
        }

        let mut unfrozen_realm = Realm::new()?;
        let function = unfrozen_realm.compile_program(program)?;
        let (call_result, mut state) = run_in_realm(&mut unfrozen_realm, &function);
        ordinary_failed_writes.borrow_mut().extend(state.failed_writes.drain());
        Ok(DocumentRun::from_state(call_result, state))
    }

    fn get_shared_realm(&mut self) -> Result<&mut Realm, ScriptError> {
        match &mut self.shared_realm {
            Some(realm) => Ok(realm),
            vacant => Ok(vacant.insert(Realm::new()?.into_frozen()?)),
        }
    }

    fn prepare_program(&mut self, program: &Rc<Program>) -> Result<Rc<PreparedProgram>, ScriptError> {
        if let Some(prepared) = &self.last_program
            && Rc::ptr_eq(&prepared.program, program)
        {
            return Ok(prepared.clone());
        }
        let prepared = Rc::new(PreparedProgram {
            program: program.clone(),
            function: self.get_or_compile_function(program)?,
            fields: Rc::new(FieldTable::new(&program.reachable_fields)),
        });
        self.last_program = Some(prepared.clone());
        Ok(prepared)
    }

    fn get_or_compile_function(&mut self, program: &Program) -> Result<Rc<SharedFunction>, ScriptError> {
        if let Some(function) = self.functions_by_code.get(&program.code) {
            return Ok(function.clone());
        }
        let function = Rc::new(SharedFunction {
            object: self.get_shared_realm()?.compile_program(program)?,
            ordinary_failed_writes: RefCell::default(),
        });
        if self.functions_by_code.len() == MAX_CACHED_FUNCTION_COUNT {
            self.functions_by_code.clear();
        }
        self.functions_by_code.insert(program.code.clone(), function.clone());
        Ok(function)
    }
}

fn call_script(
    function: &JsObject,
    program: &Program,
    document: &Rc<Document>,
    context: &mut Context,
) -> Result<(), ScriptError> {
    let this = build_document(document.clone(), context);
    let Err(exception) = function.call(&this, &[], context) else {
        return Ok(());
    };
    record_failed_write(&exception, context);
    Err(convert_exception(&exception, program, context))
}
