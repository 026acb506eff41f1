//! One script with its store, its source and its destination.

use std::sync::Arc;
use std::time::{Duration, Instant};

use docflume_api::{
    Acls, AclsRequest, ConnectionTest, Diagnostic, KafkaSettings, ScriptStatus, TailRequest, Task, TaskTest, TaskType,
};
use docflume_connector::{
    Broker, Connector, ConnectorContext, ConnectorError, ConnectorRegistry, Destination, Item, MessagePreview,
    ScriptPlan, ShutdownSignal, Source, Tail,
};
use docflume_store::{Command, Configuration, CursorId, DeadLetter, Snapshot};
use parking_lot::Mutex;

use super::destination::{DestinationState, ScriptedDestination};
use super::source::{InMemorySource, Partition};
use crate::config::PipelineConfig;
use crate::durable_store::DurableStore;
use crate::job::Job;

pub const CURSOR_ID: CursorId = 1;
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Fixture {
    pub store: Arc<DurableStore>,
    pub partition: Partition,
    pub destination: Arc<Mutex<DestinationState>>,
    config: PipelineConfig,
    registry: Arc<ConnectorRegistry>,
    job: Option<Arc<Job>>,
}

impl Fixture {
    /// The job is not started yet.
    pub fn new(plan: ScriptPlan) -> Self {
        let partition = Partition::default();
        let destination = Arc::<Mutex<DestinationState>>::default();
        let store = Arc::new(DurableStore::create_in_memory().unwrap());
        let connector = InMemoryConnector {
            plan: plan.clone(),
            partition: partition.clone(),
            destination: destination.clone(),
            store: store.clone(),
        };
        let mut registry = ConnectorRegistry::new(connector.clone());
        registry.add_connector(connector);
        let context = ConnectorContext::new("Shop", &Task::new(TaskType::default()), plan);
        let config = PipelineConfig {
            cursor_id: CURSOR_ID,
            is_enabled: true,
            reads_deletions: false,
            reads_previous: false,
            context,
        };

        let cursors = vec![(CURSOR_ID, config.to_subscription())];
        store
            .submit(Command::Configure(Configuration {
                cursors,
                ..Configuration::default()
            }))
            .wait()
            .unwrap();
        Self {
            store,
            partition,
            destination,
            config,
            registry: registry.into(),
            job: None,
        }
    }

    pub fn start_job(&mut self) {
        self.stop_job();
        let job = Job::start(
            self.config.clone(),
            Arc::default(),
            self.store.clone(),
            self.registry.clone(),
        );
        self.job = Some(job.into());
    }

    pub fn stop_job(&mut self) {
        Job::stop_all(self.job.as_slice());
    }

    pub fn take_snapshot(&self) -> Snapshot {
        self.store.take_snapshot().unwrap()
    }

    pub fn get_status(&self) -> ScriptStatus {
        self.job.as_ref().unwrap().get_status(&self.take_snapshot()).unwrap()
    }

    pub fn list_committed_bodies(&self) -> Vec<String> {
        self.destination.lock().committed_batches.concat()
    }

    pub fn list_dead_letters(&self) -> Vec<DeadLetter> {
        self.take_snapshot()
            .list_dead_letters(CURSOR_ID)
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    pub fn wait_until(&self, description: &str, condition: impl Fn() -> bool) {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        while !condition() {
            assert!(
                Instant::now() < deadline,
                "timed out waiting for {description}: {:#?}",
                self.get_status()
            );
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.stop_job();
        if !std::thread::panicking() {
            assert_eq!(self.destination.lock().contract_violations, [""; 0]);
        }
    }
}

#[derive(Clone)]
struct InMemoryConnector {
    plan: ScriptPlan,
    partition: Partition,
    destination: Arc<Mutex<DestinationState>>,
    store: Arc<DurableStore>,
}

impl Connector for InMemoryConnector {
    fn get_task_type(&self) -> TaskType {
        TaskType::default()
    }

    fn validate_task(&self, _: &mut Task) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn plan_scripts(&self, _: &Task) -> Vec<ScriptPlan> {
        vec![self.plan.clone()]
    }

    fn open_source(&self, _: &ConnectorContext, _: ShutdownSignal) -> Result<Box<dyn Source>, ConnectorError> {
        Ok(Box::new(InMemorySource::new(self.partition.clone())))
    }

    fn open_destination(
        &self,
        _: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        let destination = ScriptedDestination::new(self.destination.clone(), self.store.clone(), CURSOR_ID, shutdown);
        Ok(Box::new(destination))
    }
}

/// Serves the plans whose output is Kafka with the same destination.
impl Broker for InMemoryConnector {
    fn validate_settings(&self, _: &KafkaSettings) -> Result<(), Diagnostic> {
        unreachable!()
    }

    fn test_connection(&self, _: &KafkaSettings, _: &str) -> ConnectionTest {
        unreachable!()
    }

    fn test_task(&self, _: &[ConnectorContext]) -> TaskTest {
        unreachable!()
    }

    fn describe_acls(&self, _: &[ConnectorContext], _: &str, _: &AclsRequest) -> Result<Acls, Diagnostic> {
        unreachable!()
    }

    fn preview_messages(&self, _: &ConnectorContext, _: &Item) -> Result<Vec<MessagePreview>, Diagnostic> {
        unreachable!()
    }

    fn open_tail(&self, _: &KafkaSettings, _: &TailRequest) -> Result<Box<dyn Tail>, Diagnostic> {
        unreachable!()
    }

    fn open_source(&self, _: &ConnectorContext, _: ShutdownSignal) -> Result<Box<dyn Source>, ConnectorError> {
        unreachable!()
    }

    fn open_destination(
        &self,
        context: &ConnectorContext,
        shutdown: ShutdownSignal,
    ) -> Result<Box<dyn Destination>, ConnectorError> {
        Connector::open_destination(self, context, shutdown)
    }
}
