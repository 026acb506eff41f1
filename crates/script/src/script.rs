//! A compiled script, which runs each document of a batch on one of the two tiers.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::compiler::{CompiledScript, Executable};
use crate::document::{Document, Loader};
use crate::error::{CompileError, HostError, ScriptError};
use crate::limits::{LimitError, MAX_SOURCE_BYTES};
use crate::native::{FallbackReason, Machine};
use crate::output::{Output, ScriptResult, estimate_result_size_bytes};
use crate::parallel::{BLOCK_DOCUMENT_COUNT, Executor, process_in_blocks};
use crate::program::{Program, Role};
use crate::sandbox;
use crate::syntax::PartitionKeys;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tier {
    /// The script runs in this process, and falls back to Boa for each document that the native tier cannot handle.
    Native,
    /// The script runs in a child process. `reason` names the first construct that is outside the native subset.
    Boa { reason: String },
}

#[derive(Debug)]
pub struct Script {
    compiled: CompiledScript,
    boa_run_count: AtomicUsize,
}

impl Script {
    /// Validates and compiles `source` in a child process.
    pub fn compile(source: &str, role: Role) -> Result<Self, CompileError> {
        let size_bytes = source.len();
        if size_bytes > MAX_SOURCE_BYTES {
            return Err(ScriptError::new(LimitError::SourceSize { size_bytes }).into());
        }
        Ok(Self {
            compiled: sandbox::compile_script(source, role)?,
            boa_run_count: AtomicUsize::new(0),
        })
    }

    /// Disables the native tier, so that tests and benchmarks can compare the two.
    pub fn force_boa(mut self) -> Self {
        self.compiled.executable.plan = Err(FallbackReason::Forced);
        if let PartitionKeys::Derived(key_script) = &mut self.compiled.partition_keys {
            key_script.plan = Err(FallbackReason::Forced);
        }
        self
    }

    pub fn get_tier(&self) -> Tier {
        match &self.compiled.executable.plan {
            Ok(_) => Tier::Native,
            Err(reason) => Tier::Boa {
                reason: reason.to_string(),
            },
        }
    }

    /// Returns the number of documents that have run on Boa, excluding dry runs.
    pub fn get_boa_run_count(&self) -> usize {
        self.boa_run_count.load(Relaxed)
    }

    /// Returns the topics whose names appear literally in the script, in sorted order.
    pub fn get_topics(&self) -> &[String] {
        &self.compiled.topics
    }

    /// Returns whether the script can also emit to topics whose names are known only at run time.
    pub fn computes_topics(&self) -> bool {
        self.compiled.computes_topics
    }

    /// Returns whether the script calls `wasDeleted()` or `getChange()`, which opts in to running on deleted documents.
    pub fn handles_deletes(&self) -> bool {
        self.compiled.handles_deletes
    }

    /// Returns whether the script can call `getMessage()`.
    pub fn reads_envelope(&self) -> bool {
        self.compiled.reads_envelope
    }

    /// Returns whether the script can call `getPrevious()`.
    pub fn reads_previous(&self) -> bool {
        self.compiled.reads_previous
    }

    /// Returns whether the script can call `getChange()`.
    pub fn reads_change(&self) -> bool {
        self.compiled.reads_change
    }

    /// Returns whether the script's output can depend on stored documents.
    pub fn reads_documents(&self) -> bool {
        self.compiled.reads_documents
    }

    /// Returns whether a message can have a `PartitionKey` attribute. If not, every key is the document id.
    pub fn sets_partition_key(&self) -> bool {
        !matches!(self.compiled.partition_keys, PartitionKeys::DocumentId)
    }

    /// Evaluates the record keys of the script's `loadTo` and `tombstoneTo` calls, and nothing else of the script.
    ///
    /// Returns one entry per document: the distinct keys of all calls, whether or not a run would reach them. A call
    /// whose `PartitionKey` is absent or null has the document id as its key. The entry is `None` if a key depends on
    /// the rest of the script, or if evaluating it throws.
    pub fn evaluate_partition_keys(
        &self,
        documents: &[Document],
        loader: &dyn Loader,
    ) -> Result<Vec<Option<Vec<String>>>, HostError> {
        let key_script = match &self.compiled.partition_keys {
            PartitionKeys::DocumentId => {
                let keys = documents.iter().map(|document| Some(vec![document.id.clone()]));
                return Ok(keys.collect());
            }
            PartitionKeys::Unknown => return Ok(vec![None; documents.len()]),
            PartitionKeys::Derived(key_script) => key_script,
        };
        let mut keys = Vec::with_capacity(documents.len());
        while let Some(block) = documents[keys.len()..].chunks(BLOCK_DOCUMENT_COUNT).next() {
            for (document, result) in block.iter().zip(self.run_executable(key_script, block, loader)?) {
                keys.push(result.ok().map(|output| collect_distinct_keys(output, &document.id)));
            }
        }
        Ok(keys)
    }

    /// Returns the results for a prefix of `documents`, which is empty only if `documents` is. The prefix covers all of
    /// them unless a tier exhausts its budget of time, of input bytes or of output bytes.
    pub fn run(&self, documents: &[Document], loader: &dyn Loader) -> Result<Vec<ScriptResult>, HostError> {
        self.run_executable(&self.compiled.executable, documents, loader)
    }

    /// Runs the script on `document`, and returns its result and the lines that it logged with `output()`.
    pub fn dry_run(&self, document: &Document, loader: &dyn Loader) -> Result<(ScriptResult, Vec<String>), HostError> {
        let Executable { plan, program } = &self.compiled.executable;
        if let Ok(plan) = plan
            && !plan.calls_output
            && let Some(output) = Machine::new(plan, loader).run_document(document)
        {
            return Ok((Ok(output), Vec::new()));
        }
        let mut reply = sandbox::run_program(program, &[document], true, loader)?;
        Ok((reply.results.remove(0), reply.log_lines))
    }

    fn run_executable(
        &self,
        executable: &Executable,
        documents: &[Document],
        loader: &dyn Loader,
    ) -> Result<Vec<ScriptResult>, HostError> {
        let native_outputs = run_on_native_tier(executable, documents, loader);
        let fallback_documents: Vec<_> = documents
            .iter()
            .zip(&native_outputs)
            .filter_map(|(document, output)| output.is_none().then_some(document))
            .collect();
        // The fallbacks get as many blocks as the whole batch has, so that a few slow ones still run in parallel.
        let block_count = native_outputs.len().div_ceil(BLOCK_DOCUMENT_COUNT);
        let mut boa_results = self
            .run_on_boa(&executable.program, &fallback_documents, block_count, loader)?
            .into_iter();

        let mut results = Vec::with_capacity(native_outputs.len());
        for native_output in native_outputs {
            if let Some(output) = native_output {
                results.push(Ok(output));
            } else if let Some(boa_result) = boa_results.next() {
                results.push(boa_result);
            } else {
                break;
            }
        }
        Ok(results)
    }

    /// Returns the results for a prefix of `documents`, which it divides into at most `block_count` blocks.
    fn run_on_boa(
        &self,
        program: &Program,
        documents: &[&Document],
        block_count: usize,
        loader: &dyn Loader,
    ) -> Result<Vec<ScriptResult>, HostError> {
        if documents.is_empty() {
            return Ok(Vec::new());
        }
        let run_block = |block: &[&Document]| {
            let results = sandbox::run_program(program, block, false, loader)?.results;
            self.boa_run_count.fetch_add(results.len(), Relaxed);
            Ok(results)
        };
        process_in_blocks(
            Executor::DedicatedThreads,
            documents,
            documents.len().div_ceil(block_count),
            estimate_result_size_bytes,
            run_block,
        )
    }
}

/// Returns the outputs for a prefix of `documents`, with `None` for each document that must run on Boa.
fn run_on_native_tier(executable: &Executable, documents: &[Document], loader: &dyn Loader) -> Vec<Option<Output>> {
    let Ok(plan) = &executable.plan else {
        return vec![None; documents.len()];
    };
    let estimate_size_bytes = |output: &Option<Output>| output.as_ref().map_or(0, Output::estimate_size_bytes);
    let run_block = |block: &[Document]| Ok::<_, Infallible>(Machine::new(plan, loader).run_documents(block));
    let Ok(outputs) = process_in_blocks(
        Executor::SharedPool,
        documents,
        BLOCK_DOCUMENT_COUNT,
        estimate_size_bytes,
        run_block,
    );
    outputs
}

fn collect_distinct_keys(output: Output, document_id: &str) -> Vec<String> {
    let mut key_set = HashSet::new();
    let mut keys = Vec::new();
    for message in output.messages {
        let key = message.attributes.and_then(|attributes| attributes.partition_key);
        let key = key.unwrap_or_else(|| document_id.to_owned());
        if key_set.insert(key.clone()) {
            keys.push(key);
        }
    }
    keys
}
