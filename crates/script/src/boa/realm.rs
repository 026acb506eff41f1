//! A JavaScript realm that provides the script API.

use std::path::Path;
use std::rc::Rc;

use boa_engine::context::HostHooks;
use boa_engine::module::IdleModuleLoader;
use boa_engine::object::IntegrityLevel;
use boa_engine::{Context, JsError, JsObject, JsResult, JsString, JsValue, Source, js_string};

use super::exception::SCRIPT_PATH;
use super::globals::build_emit_function;
use super::host::install_host_functions;
use super::value::build_error;
use crate::error::ScriptError;
use crate::limits::{MAX_CALL_DEPTH, truncate_message};
use crate::program::Program;

/// The number of values on the VM's stack. It is large enough for `Math.max(...list)` on a long list.
const MAX_STACK_VALUE_COUNT: usize = 4 << 20;
/// The members of `host` that a program uses, under names with the prefix `$$`.
const HELPER_NAMES: [&str; 10] = [
    "unwrap",
    "isStrictlyEqual",
    "isLooselyEqual",
    "compare",
    "add",
    "integer",
    "recordCaughtError",
    "nullObject",
    "undefinedArray",
    "requireIterable",
];
/// Each file is the body of a function whose parameter is `host`. Later files use what earlier files add to `host`.
const PRELUDE: [&str; 6] = [
    include_str!("prelude/language.js"),
    include_str!("prelude/numbers.js"),
    include_str!("prelude/json.js"),
    include_str!("prelude/locale.js"),
    include_str!("prelude/ravendb.js"),
    include_str!("prelude/format.js"),
];

pub struct Realm {
    pub context: Context,
    host: JsObject,
    is_frozen: bool,
}

/// Disables dynamic code evaluation, and makes UTC the local time zone.
struct SandboxHooks;

impl HostHooks for SandboxHooks {
    fn ensure_can_compile_strings(
        &self,
        _realm: boa_engine::realm::Realm,
        _parameters: &[JsString],
        _body: &JsString,
        _is_direct: bool,
        _context: &mut Context,
    ) -> JsResult<()> {
        Err(build_error("a script cannot use 'eval' or 'new Function'"))
    }

    fn local_timezone_offset_seconds(&self, _unix_time_seconds: i64) -> i32 {
        0
    }
}

impl Realm {
    pub fn new() -> Result<Self, ScriptError> {
        let mut context = Context::builder()
            .host_hooks(Rc::new(SandboxHooks))
            .module_loader(Rc::new(IdleModuleLoader))
            .build()
            .map_err(convert_startup_error)?;
        context.strict(true);
        context.runtime_limits_mut().set_recursion_limit(MAX_CALL_DEPTH);
        context.runtime_limits_mut().set_stack_size_limit(MAX_STACK_VALUE_COUNT);
        let host = install_host_functions(&mut context).map_err(convert_startup_error)?;
        let mut realm = Self {
            context,
            host,
            is_frozen: false,
        };
        for code in PRELUDE {
            realm.run_prelude_file(code).map_err(convert_startup_error)?;
        }
        Ok(realm)
    }

    pub fn into_frozen(mut self) -> Result<Self, ScriptError> {
        self.run_prelude_file(include_str!("prelude/freeze.js"))
            .map_err(convert_startup_error)?;
        self.is_frozen = true;
        Ok(self)
    }

    /// Returns the function to call with each document as `this`.
    pub fn compile_program(&mut self, program: &Program) -> Result<JsObject, ScriptError> {
        self.build_closure(program)
            .map_err(|error| ScriptError::new(truncate_message(error.to_string())))
    }

    /// Compiles the program as a closure over its helpers and emit functions, so that they are not globals.
    fn build_closure(&mut self, program: &Program) -> JsResult<JsObject> {
        let context = &mut self.context;
        let mut parameters = Vec::new();
        let mut arguments = Vec::new();
        for name in HELPER_NAMES {
            parameters.push(format!("$${name}"));
            arguments.push(self.host.get(js_string!(name), context)?);
        }
        for name in &program.emit_function_names {
            let function = build_emit_function(name, context);
            if self.is_frozen {
                function.set_integrity_level(IntegrityLevel::Frozen, context)?;
            }
            parameters.push(name.clone());
            arguments.push(function.into());
        }
        // The wrapper has no line break, so line numbers in stack traces are those of `program.code`.
        let code = format!(
            "(function({}){{return function(){{{}}}}})",
            parameters.join(","),
            program.code
        );
        let source = Source::from_bytes(&code).with_path(Path::new(SCRIPT_PATH));
        let factory = context.eval(source)?.to_object(context)?;
        factory
            .call(&JsValue::undefined(), &arguments, context)?
            .to_object(context)
    }

    fn run_prelude_file(&mut self, function_body: &str) -> JsResult<()> {
        let context = &mut self.context;
        let code = format!("(function(host){{{function_body}\n}})");
        let function = context.eval(Source::from_bytes(&code))?.to_object(context)?;
        function.call(&JsValue::undefined(), &[self.host.clone().into()], context)?;
        Ok(())
    }
}

fn convert_startup_error(error: JsError) -> ScriptError {
    ScriptError::new(format!("the JavaScript engine could not start: {error}"))
}
