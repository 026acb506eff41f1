//! Applies the queued commands in groups, on the writer thread or on a thread that waits for one of them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::backpressure::Reservation;
use super::state_machine::{CommandResult, StateMachine};

/// A group accepts no more commands once it has this size.
pub const MAX_GROUP_BYTES: usize = 4 << 20;

/// Dropping a request fails its command with `QueueError::Closed`.
pub struct Request<S: StateMachine> {
    pub command: S::Command,
    pub reservation: Arc<Reservation>,
    pub result_sender: oneshot::Sender<CommandResult<S>>,
}

pub struct Writer<S: StateMachine> {
    state_machine: Arc<S>,
    state: Mutex<State<S>>,
    /// Wakes the writer thread.
    state_changed: Condvar,
}

struct State<S: StateMachine> {
    requests: VecDeque<Request<S>>,
    /// Whether a thread is calling the state machine.
    is_busy: bool,
    is_closed: bool,
    /// `None` from a successful call of `StateMachine::handle_idle` until the next group.
    idle_deadline: Option<Instant>,
}

impl<S: StateMachine> Writer<S> {
    pub fn new(state_machine: Arc<S>) -> Self {
        let state = State {
            requests: VecDeque::new(),
            is_busy: false,
            is_closed: false,
            idle_deadline: Some(Instant::now() + state_machine.get_idle_timeout()),
        };
        Self {
            state_machine,
            state: Mutex::new(state),
            state_changed: Condvar::new(),
        }
    }

    /// The caller must then call [`Writer::wake_thread`] or [`Writer::try_commit_group`].
    pub fn push_request(&self, request: Request<S>) {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.requests.push_back(request);
        }
    }

    pub fn wake_thread(&self) {
        // A busy thread looks for more requests when it has finished.
        let is_busy = self.state.lock().is_busy;
        if !is_busy {
            self.state_changed.notify_one();
        }
    }

    /// Makes [`Writer::run_until_closed`] return once the queued commands have been applied.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.state_changed.notify_one();
    }

    /// The body of the writer thread.
    pub fn run_until_closed(&self) {
        let mut state = self.state.lock();
        loop {
            let pending_deadline = state.idle_deadline.filter(|deadline| *deadline > Instant::now());
            if !state.is_busy && !state.requests.is_empty() {
                self.commit_group(&mut state);
            } else if !state.is_busy && state.is_closed {
                return;
            } else if let Some(deadline) = pending_deadline {
                self.state_changed.wait_until(&mut state, deadline);
            } else if !state.is_busy && state.idle_deadline.is_some() {
                let mut retry_delay = None;
                Self::run_exclusively(&mut state, || retry_delay = self.state_machine.handle_idle());
                state.idle_deadline = retry_delay.map(|delay| Instant::now() + delay);
            } else {
                self.state_changed.wait(&mut state);
            }
        }
    }

    /// Commits the next group on the calling thread, unless the state machine is busy. For a caller that would block
    /// anyway, this saves the latency of two thread wake-ups.
    pub fn try_commit_group(&self) {
        // A state machine may treat a commit during unwinding as failed.
        if std::thread::panicking() {
            return self.wake_thread();
        }
        let mut state = self.state.lock();
        if state.is_busy || state.requests.is_empty() {
            return;
        }
        let previous_deadline = state.idle_deadline;
        self.commit_group(&mut state);
        let has_writer_timeout = Some(Instant::now()) < previous_deadline && previous_deadline <= state.idle_deadline;
        if !state.requests.is_empty() || state.is_closed || !has_writer_timeout {
            drop(state);
            self.state_changed.notify_one();
        }
    }

    fn commit_group(&self, state: &mut MutexGuard<State<S>>) {
        let group = state.take_group();
        Self::run_exclusively(state, || self.apply_group(group));
        state.idle_deadline = Some(Instant::now() + self.state_machine.get_idle_timeout());
    }

    /// Runs `operation` with `state` unlocked and marked as busy. A panic closes the queue and fails its commands.
    fn run_exclusively(state: &mut MutexGuard<State<S>>, operation: impl FnOnce()) {
        state.is_busy = true;
        let result = MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(operation)));
        state.is_busy = false;
        if result.is_err() {
            state.is_closed = true;
            state.requests.clear();
        }
    }

    fn apply_group(&self, group: Vec<Request<S>>) {
        let (commands, reservations, result_senders): (Vec<_>, Vec<_>, Vec<_>) = group
            .into_iter()
            .map(|request| (request.command, request.reservation, request.result_sender))
            .collect();
        let results = self.state_machine.apply(commands);
        // A caller that has received its result must find the command's share of the queue budget released.
        drop(reservations);
        for (result_sender, result) in result_senders.into_iter().zip(results) {
            // The caller may have dropped its handle.
            let _ = result_sender.send(result);
        }
    }
}

impl<S: StateMachine> State<S> {
    fn take_group(&mut self) -> Vec<Request<S>> {
        let mut group = Vec::new();
        let mut size_bytes = 0;
        while size_bytes < MAX_GROUP_BYTES
            && let Some(request) = self.requests.pop_front()
        {
            size_bytes += request.reservation.size_bytes;
            group.push(request);
        }
        group
    }
}
