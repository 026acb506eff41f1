//! Tests of the queue, with a state machine whose commits the test controls.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::backpressure::{MAX_QUEUED_BYTES, MAX_UNAWAITED_BYTES, THROTTLE_BYTES};
use super::command_queue::{CommandQueue, REQUEST_OVERHEAD_BYTES};
use super::commit_handle::CommitHandle;
use super::state_machine::{CommandResult, QueueError, StateMachine};
use super::writer::MAX_GROUP_BYTES;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(30);
/// The time for which a test observes that a call stays blocked.
const OBSERVATION_TIME: Duration = Duration::from_millis(100);

const QUEUE_FULL_ERROR: TestError = TestError::Queue(QueueError::Full {
    limit_bytes: MAX_UNAWAITED_BYTES,
});
const CLOSED_ERROR: TestError = TestError::Queue(QueueError::Closed);

struct TestCommand {
    id: u32,
    /// The size that the queue counts, including its own overhead.
    size_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
enum TestError {
    #[error("the command was rejected")]
    Rejected,
    #[error("the commit failed")]
    CommitFailed,
    #[error(transparent)]
    Queue(QueueError),
}

enum CommitOutcome {
    Succeed,
    Reject { command_id: u32 },
    Fail,
    Panic,
}

/// Reports the ids of each group, and blocks until it receives the outcome of that group. Each reply is a command's id.
struct ScriptedStateMachine {
    group_sender: Sender<Vec<u32>>,
    outcomes: Mutex<Receiver<CommitOutcome>>,
}

impl StateMachine for ScriptedStateMachine {
    type Command = TestCommand;
    type Reply = u32;
    type Error = TestError;

    fn apply(&self, commands: Vec<TestCommand>) -> Vec<CommandResult<Self>> {
        let command_ids = Vec::from_iter(commands.iter().map(|command| command.id));
        let _ = self.group_sender.send(command_ids.clone());
        let rejected_id = match self.outcomes.lock().recv().unwrap_or(CommitOutcome::Succeed) {
            CommitOutcome::Succeed => None,
            CommitOutcome::Reject { command_id } => Some(command_id),
            CommitOutcome::Fail => return vec![Err(TestError::CommitFailed); commands.len()],
            CommitOutcome::Panic => panic!("injected panic in apply"),
        };
        let build_result = |id| {
            if Some(id) == rejected_id {
                Err(TestError::Rejected)
            } else {
                Ok(id)
            }
        };
        command_ids.into_iter().map(build_result).collect()
    }

    fn handle_idle(&self) -> Option<Duration> {
        None
    }

    fn get_idle_timeout(&self) -> Duration {
        TIMEOUT
    }

    fn estimate_size_bytes(command: &TestCommand) -> usize {
        command.size_bytes - REQUEST_OVERHEAD_BYTES
    }

    fn convert_queue_error(error: QueueError) -> TestError {
        TestError::Queue(error)
    }
}

type TestQueue = CommandQueue<ScriptedStateMachine>;
type TestHandle = CommitHandle<ScriptedStateMachine, u32>;

/// The test's end of a [`ScriptedStateMachine`]. Once it is dropped, every commit succeeds without blocking.
struct CommitController {
    groups: Receiver<Vec<u32>>,
    outcome_sender: Sender<CommitOutcome>,
}

impl CommitController {
    #[track_caller]
    fn wait_for_group(&self) -> Vec<u32> {
        self.groups.recv_timeout(TIMEOUT).expect("no group was applied")
    }

    fn finish_commit(&self, outcome: CommitOutcome) {
        self.outcome_sender.send(outcome).unwrap();
    }

    /// Finishes the commit in progress, and returns the ids of the next group.
    #[track_caller]
    fn advance_to_next_group(&self) -> Vec<u32> {
        self.finish_commit(CommitOutcome::Succeed);
        self.wait_for_group()
    }
}

/// Returns a queue that is blocked in the commit of command 0, so that later commands stay queued.
fn start_blocked_queue() -> (TestQueue, CommitController) {
    let (group_sender, groups) = mpsc::channel();
    let (outcome_sender, outcomes) = mpsc::channel();
    let queue = CommandQueue::start(Arc::new(ScriptedStateMachine {
        group_sender,
        outcomes: Mutex::new(outcomes),
    }))
    .unwrap();
    let controller = CommitController { groups, outcome_sender };
    submit_command(&queue, 0).mark_awaited();
    assert_eq!(controller.wait_for_group(), [0]);
    (queue, controller)
}

fn submit_sized_command(queue: &TestQueue, id: u32, size_bytes: usize) -> TestHandle {
    queue.submit(TestCommand { id, size_bytes }, |reply| reply)
}

fn submit_command(queue: &TestQueue, id: u32) -> TestHandle {
    submit_sized_command(queue, id, REQUEST_OVERHEAD_BYTES)
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Asserts that the queue rejects a command without queuing it.
#[track_caller]
fn assert_queue_full(queue: &TestQueue) {
    let mut future = submit_command(queue, u32::MAX).into_future();
    assert_eq!(poll_once(&mut future), Poll::Ready(Err(QUEUE_FULL_ERROR)));
}

#[test]
fn commands_submitted_during_a_commit_form_the_next_group_in_order() {
    let (queue, controller) = start_blocked_queue();
    let handles = [3, 1, 2].map(|id| submit_command(&queue, id));
    assert_eq!(controller.advance_to_next_group(), [3, 1, 2]);
    controller.finish_commit(CommitOutcome::Succeed);
    assert_eq!(handles.map(TestHandle::wait), [Ok(3), Ok(1), Ok(2)]);
}

#[test]
fn concurrent_callers_each_receive_their_own_replies() {
    let (queue, controller) = start_blocked_queue();
    drop(controller);
    thread::scope(|scope| {
        for first_id in [1000, 2000, 3000, 4000] {
            let queue = &queue;
            scope.spawn(move || {
                for id in first_id..first_id + 200 {
                    let result = match id % 2 {
                        0 => submit_command(queue, id).wait(),
                        _ => queue.execute(TestCommand {
                            id,
                            size_bytes: REQUEST_OVERHEAD_BYTES,
                        }),
                    };
                    assert_eq!(result, Ok(id));
                }
            });
        }
    });
}

#[test]
fn result_is_unavailable_until_the_commit_ends() {
    let (queue, controller) = start_blocked_queue();
    let mut future = submit_command(&queue, 1).into_future();
    assert_eq!(controller.advance_to_next_group(), [1]);
    assert_eq!(poll_once(&mut future), Poll::Pending);
    drop(controller);
    queue.close();
    assert_eq!(poll_once(&mut future), Poll::Ready(Ok(1)));
}

#[test]
fn group_ends_with_the_command_that_reaches_the_size_limit() {
    let (queue, controller) = start_blocked_queue();
    for id in 1..=3 {
        drop(submit_sized_command(&queue, id, MAX_GROUP_BYTES / 2));
    }
    assert_eq!(controller.advance_to_next_group(), [1, 2]);
    assert_eq!(controller.advance_to_next_group(), [3]);
}

#[test]
fn rejected_command_does_not_fail_its_group() {
    let (queue, controller) = start_blocked_queue();
    let handles = [1, 2, 3].map(|id| submit_command(&queue, id));
    controller.advance_to_next_group();
    controller.finish_commit(CommitOutcome::Reject { command_id: 2 });
    assert_eq!(handles.map(TestHandle::wait), [Ok(1), Err(TestError::Rejected), Ok(3)]);
}

#[test]
fn failed_commit_fails_its_whole_group_and_no_other() {
    let (queue, controller) = start_blocked_queue();
    let failed_handles = [1, 2].map(|id| submit_command(&queue, id));
    controller.advance_to_next_group();
    let later_handle = submit_command(&queue, 3);
    controller.finish_commit(CommitOutcome::Fail);
    controller.finish_commit(CommitOutcome::Succeed);
    assert_eq!(failed_handles.map(TestHandle::wait), [Err(TestError::CommitFailed); 2]);
    assert_eq!(later_handle.wait(), Ok(3));
}

#[test]
fn full_queue_rejects_commands_until_the_unawaited_ones_commit() {
    let (queue, controller) = start_blocked_queue();
    let large_handle = submit_sized_command(&queue, 1, MAX_UNAWAITED_BYTES - 1);
    let last_accepted_handle = submit_command(&queue, 2);
    assert_queue_full(&queue);
    drop(controller);
    assert_eq!(last_accepted_handle.wait(), Ok(2));
    assert_eq!(submit_command(&queue, 3).wait(), Ok(3));
    assert_eq!(large_handle.wait(), Ok(1));
}

#[test]
fn awaited_command_counts_toward_the_limit_only_after_its_future_is_dropped() {
    let (queue, _controller) = start_blocked_queue();
    let mut large_future = submit_sized_command(&queue, 1, MAX_UNAWAITED_BYTES).into_future();
    assert_queue_full(&queue);
    assert_eq!(poll_once(&mut large_future), Poll::Pending);
    let mut accepted_future = submit_command(&queue, 2).into_future();
    assert_eq!(poll_once(&mut accepted_future), Poll::Pending);
    drop(large_future);
    assert_queue_full(&queue);
}

#[test]
fn awaited_commands_are_rejected_at_the_limit_of_the_whole_queue() {
    let (queue, controller) = start_blocked_queue();
    let handles = [1, 2, 3].map(|id| {
        let handle = submit_sized_command(&queue, id, MAX_QUEUED_BYTES / 2);
        handle.mark_awaited();
        handle
    });
    drop(controller);
    let expected_error = TestError::Queue(QueueError::Full {
        limit_bytes: MAX_QUEUED_BYTES,
    });
    assert_eq!(handles.map(TestHandle::wait), [Ok(1), Ok(2), Err(expected_error)]);
    assert_eq!(submit_command(&queue, 4).wait(), Ok(4));
}

/// Reports each call of `handle_idle`.
struct IdleStateMachine(Sender<()>);

impl StateMachine for IdleStateMachine {
    type Command = ();
    type Reply = ();
    type Error = QueueError;

    fn apply(&self, commands: Vec<()>) -> Vec<CommandResult<Self>> {
        commands.into_iter().map(Ok).collect()
    }

    fn handle_idle(&self) -> Option<Duration> {
        self.0.send(()).unwrap();
        None
    }

    fn get_idle_timeout(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn estimate_size_bytes(_: &()) -> usize {
        0
    }

    fn convert_queue_error(error: QueueError) -> QueueError {
        error
    }
}

#[test]
fn idle_handler_runs_once_after_the_start_and_once_after_each_last_group() {
    let (idle_sender, idle_calls) = mpsc::channel();
    let queue = CommandQueue::start(Arc::new(IdleStateMachine(idle_sender))).unwrap();
    idle_calls.recv_timeout(TIMEOUT).unwrap();
    for _ in 0..20 {
        queue.execute(()).unwrap();
        idle_calls.recv_timeout(TIMEOUT).unwrap();
    }
    assert!(idle_calls.recv_timeout(OBSERVATION_TIME).is_err());
}

#[test]
fn dropping_a_handle_blocks_only_at_the_throttle_limit() {
    let (queue, controller) = start_blocked_queue();
    drop(submit_sized_command(&queue, 1, THROTTLE_BYTES - 1));
    let throttled_handle = submit_command(&queue, 2);
    let dropping_thread = thread::spawn(move || drop(throttled_handle));
    thread::sleep(OBSERVATION_TIME);
    assert!(!dropping_thread.is_finished());
    assert_eq!(controller.advance_to_next_group(), [1]);
    assert_eq!(controller.advance_to_next_group(), [2]);
    controller.finish_commit(CommitOutcome::Succeed);
    dropping_thread.join().unwrap();
}

#[test]
fn close_applies_the_queued_commands_and_rejects_later_ones() {
    let (queue, controller) = start_blocked_queue();
    let queued_handle = submit_command(&queue, 1);
    thread::scope(|scope| {
        let closing_thread = scope.spawn(|| queue.close());
        thread::sleep(OBSERVATION_TIME);
        let is_closed_early = closing_thread.is_finished();
        drop(controller);
        assert!(!is_closed_early);
    });
    assert_eq!(queued_handle.wait(), Ok(1));
    assert_eq!(submit_command(&queue, 2).wait(), Err(CLOSED_ERROR));
    queue.close();
}

#[test]
fn state_machine_panic_closes_the_queue_without_blocking_callers() {
    let (queue, controller) = start_blocked_queue();
    let applied_handle = submit_command(&queue, 1);
    controller.advance_to_next_group();
    let queued_handle = submit_command(&queue, 2);
    controller.finish_commit(CommitOutcome::Panic);
    assert_eq!(applied_handle.wait(), Err(CLOSED_ERROR));
    assert_eq!(queued_handle.wait(), Err(CLOSED_ERROR));
    assert_eq!(submit_command(&queue, 3).wait(), Err(CLOSED_ERROR));
}
