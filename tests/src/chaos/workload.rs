//! The interface between a campaign and the tasks that it runs.

use docflume_client::Database;
use fastrand::Rng;

use super::deployment::Deployment;
use super::report::Report;

/// A set of tasks, the writers that produce their input, and the verification of their output.
pub trait Workload: Sync {
    fn get_writer_count(&self) -> usize {
        1
    }

    /// Writes one unit of input. Each writer thread calls this in a loop.
    fn write_input(&self, database: &Database, random: &mut Rng);

    /// Optionally starts an event that overlaps the round's fault at `fault_index`, and returns its description.
    fn prepare_fault(&self, fault_index: usize, deployment: &Deployment, random: &mut Rng) -> Option<&'static str>;

    /// Called after each fault, before the campaign waits for the tasks to recover.
    fn finish_fault(&self) {}

    /// Called once the writers of a round have stopped, before the campaign waits for the tasks to drain.
    fn finish_round(&self, _database: &Database) {}

    /// Adds the writes, messages and violations of the round that has drained to `report`.
    fn verify_round(&mut self, deployment: &Deployment, report: &mut Report);
}
