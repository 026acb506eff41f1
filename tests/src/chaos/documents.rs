//! A workload of concurrent puts, deletions and atomic batches for Kafka ETL tasks.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use docflume_client::{Database, Operation, PutResult};
use fastrand::Rng;
use serde_json::{Value, json};

use super::checker::Coverage;
use super::deployment::{Deployment, Principal};
use super::history::{DocumentStates, History, Mutation, Version, Write};
use super::report::Report;
use super::scripts::{
    AUDIT_SCRIPT, BOA_HISTORY_SCRIPT, LATEST_STATE_SCRIPT, MAIL, NATIVE_HISTORY_SCRIPT, ORDERS, OUTBOX_SCRIPT,
    RunningScript, ScriptDefinition, parse_etag,
};
use super::violations::ViolationKind;
use super::workload::Workload;

const WRITER_COUNT: usize = 4;
/// All writers pick among this many consecutive document numbers, unless a batch needs more.
const DOCUMENT_WINDOW_SIZE: usize = 6;
/// The window advances by one after this many mutations, so that many documents reach a final state.
const MUTATIONS_PER_WINDOW_STEP: u64 = 16;
/// Makes it likely that a chunk of a script's backlog ends inside a transaction.
const LARGE_BATCH_SIZE: usize = 400;
const DELETION_PERCENTAGE: u8 = 20;

/// In each cycle of this many faults, one task is paused for the faults from `PAUSE_INDEX` to `RESUME_INDEX`.
const FAULTS_PER_PAUSE_CYCLE: usize = 10;
const PAUSE_INDEX: usize = 2;
const RESUME_INDEX: usize = 5;
/// In each round, a task is added just before the fault at this index.
const BACKFILL_INDEX: usize = 10;

/// Each principal has at least two scripts, so that it keeps publishing while one task is paused.
const PERMANENT_SCRIPTS: [(ScriptDefinition, Principal); 5] = [
    (NATIVE_HISTORY_SCRIPT, Principal::Restricted),
    (OUTBOX_SCRIPT, Principal::Restricted),
    (LATEST_STATE_SCRIPT, Principal::Restricted),
    (BOA_HISTORY_SCRIPT, Principal::Unrestricted),
    (AUDIT_SCRIPT, Principal::Unrestricted),
];
/// Consecutive rounds alternate between these. Each has the principal that its permanent counterpart does not.
const BACKFILL_SCRIPTS: [(ScriptDefinition, Principal); 2] = [
    (BOA_HISTORY_SCRIPT, Principal::Restricted),
    (NATIVE_HISTORY_SCRIPT, Principal::Unrestricted),
];

pub struct DocumentWorkload {
    last_value: AtomicU64,
    round_index: usize,
    /// The orders at the start of the round.
    initial_states: DocumentStates,
    /// The writes of the round.
    writes: Mutex<Vec<Write>>,
    /// The permanent scripts, followed by the backfilling script of the round once it has been added.
    scripts: Mutex<Vec<RunningScript>>,
    paused_task_id: Mutex<Option<u64>>,
}

impl DocumentWorkload {
    pub fn start(deployment: &Deployment) -> Self {
        let scripts = PERMANENT_SCRIPTS
            .map(|(definition, principal)| RunningScript::start(deployment, &definition, principal, ""));
        Self {
            last_value: AtomicU64::new(0),
            round_index: 0,
            initial_states: DocumentStates::new(),
            writes: Mutex::default(),
            scripts: Mutex::new(scripts.into()),
            paused_task_id: Mutex::default(),
        }
    }

    fn generate_mutations(&self, random: &mut Rng) -> Vec<Mutation> {
        let mutation_count = match random.u16(..1000) {
            0..2 => LARGE_BATCH_SIZE,
            2..350 => random.usize(2..=DOCUMENT_WINDOW_SIZE),
            _ => 1,
        };
        let first_value = self.last_value.fetch_add(mutation_count as u64, Ordering::Relaxed) + 1;
        let first_number = (first_value / MUTATIONS_PER_WINDOW_STEP) as usize;
        let mut numbers = Vec::from_iter(first_number..first_number + mutation_count.max(DOCUMENT_WINDOW_SIZE));
        random.shuffle(&mut numbers);
        (first_value..)
            .zip(&numbers[..mutation_count])
            .map(|(value, &number)| generate_mutation(number, value, random))
            .collect()
    }

    fn pause_task(&self, database: &Database, random: &mut Rng) {
        let task_id = random.choice(&*self.scripts.lock().unwrap()).unwrap().task_id;
        database.set_task_enabled(task_id, false).unwrap();
        *self.paused_task_id.lock().unwrap() = Some(task_id);
    }

    fn resume_task(&self, database: &Database) {
        if let Some(task_id) = self.paused_task_id.lock().unwrap().take() {
            database.set_task_enabled(task_id, true).unwrap();
        }
    }

    fn add_backfilling_script(&self, deployment: &Deployment) {
        let (definition, principal) = &BACKFILL_SCRIPTS[self.round_index % BACKFILL_SCRIPTS.len()];
        let name_suffix = format!("Backfill{}", self.round_index);
        let min_etag = allocate_etag(&deployment.database);
        let mut script = RunningScript::start(deployment, definition, *principal, &name_suffix);
        let max_etag = allocate_etag(&deployment.database);
        script.expectation.coverage = Coverage::Backfill { min_etag, max_etag };
        self.scripts.lock().unwrap().push(script);
    }
}

impl Workload for DocumentWorkload {
    fn get_writer_count(&self) -> usize {
        WRITER_COUNT
    }

    fn write_input(&self, database: &Database, random: &mut Rng) {
        let mutations = self.generate_mutations(random);
        let etags = send_mutations(database, &mutations).ok().map(index_etags);
        self.writes.lock().unwrap().push(Write { mutations, etags });
    }

    fn prepare_fault(&self, fault_index: usize, deployment: &Deployment, random: &mut Rng) -> Option<&'static str> {
        if fault_index == BACKFILL_INDEX {
            self.add_backfilling_script(deployment);
            return Some("task added, and backfilled");
        }
        match fault_index % FAULTS_PER_PAUSE_CYCLE {
            PAUSE_INDEX => {
                self.pause_task(&deployment.database, random);
                Some("task paused")
            }
            RESUME_INDEX => {
                self.resume_task(&deployment.database);
                Some("task resumed")
            }
            _ => None,
        }
    }

    fn finish_round(&self, database: &Database) {
        self.resume_task(database);
    }

    /// A message that repeats one of an earlier round matches no write of this round, and so is also a violation.
    fn verify_round(&mut self, deployment: &Deployment, report: &mut Report) {
        let database = &deployment.database;
        let writes = std::mem::take(self.writes.get_mut().unwrap());
        let acknowledged_count = writes.iter().filter(|write| write.etags.is_some()).count();
        report.acknowledged_write_count += acknowledged_count;
        report.unacknowledged_write_count += writes.len() - acknowledged_count;

        let scripts = self.scripts.get_mut().unwrap();
        let outputs: Vec<_> = scripts
            .iter_mut()
            .map(|script| script.read_new_messages(deployment))
            .collect();
        let violations = &mut report.violations;
        let initial_states = std::mem::replace(&mut self.initial_states, read_stored_states(database, ORDERS));
        let history = History::build(initial_states, &writes, outputs.iter().flatten(), violations);
        history.check_final_states("the database", ORDERS, &self.initial_states, violations);
        for (script, messages) in scripts.iter().zip(&outputs) {
            script.assert_tier(deployment);
            script.expectation.check_messages(&history, messages, violations);
            report.message_count += messages.len();
        }
        for id in read_stored_states(database, MAIL).into_keys() {
            violations.record(ViolationKind::UndeletedOutboxDocument, id);
        }

        for script in scripts.drain(PERMANENT_SCRIPTS.len()..) {
            database.delete_task(script.task_id).unwrap();
        }
        self.round_index += 1;
    }
}

/// The ID starts with the name of the collection.
fn generate_mutation(document_number: usize, value: u64, random: &mut Rng) -> Mutation {
    let collection = if random.bool() { ORDERS } else { MAIL };
    let is_deletion = collection == ORDERS && random.u8(..100) < DELETION_PERCENTAGE;
    Mutation {
        id: format!("{collection}/{document_number}"),
        value: (!is_deletion).then_some(value),
    }
}

fn send_mutations(database: &Database, mutations: &[Mutation]) -> docflume_client::Result<Vec<PutResult>> {
    if let [Mutation { id, value: Some(value) }] = mutations {
        return Ok(vec![database.put(id, &format_document(id, *value))?]);
    }
    database.write(&Vec::from_iter(mutations.iter().map(build_operation)))
}

fn build_operation(Mutation { id, value }: &Mutation) -> Operation {
    match value {
        Some(value) => Operation::put(id, &format_document(id, *value)).unwrap(),
        None => Operation::delete(id),
    }
}

fn format_document(id: &str, value: u64) -> String {
    let (collection, _) = id.split_once('/').unwrap();
    json!({ "V": value, "@metadata": { "@collection": collection } }).to_string()
}

fn index_etags(results: Vec<PutResult>) -> HashMap<String, u64> {
    results
        .into_iter()
        .map(|result| (result.id, parse_etag(&result.change_vector)))
        .collect()
}

/// Returns an etag that separates earlier commits from later ones. No script reads the document that it writes.
fn allocate_etag(database: &Database) -> u64 {
    parse_etag(&database.put("marker", "{}").unwrap().change_vector)
}

fn read_stored_states(database: &Database, collection: &str) -> DocumentStates {
    let mut states = DocumentStates::new();
    for json in database.export_documents(Some(collection)).unwrap() {
        let document: Value = serde_json::from_str(&json.unwrap()).unwrap();
        let metadata = &document["@metadata"];
        let version = Version {
            etag: parse_etag(metadata["@change-vector"].as_str().unwrap()),
            value: document["V"].as_u64().unwrap(),
        };
        states.insert(metadata["@id"].as_str().unwrap().into(), version);
    }
    states
}
