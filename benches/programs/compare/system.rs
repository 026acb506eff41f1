//! The interface of the systems whose rounds are interleaved, so that a drift of the machine affects all alike.

use docflume_benches::Measurements;

pub trait System {
    fn run_round(&self, measurements: &mut Measurements);

    /// Adds the samples that cover all rounds, and stops the system.
    fn finish(self: Box<Self>, _measurements: &mut Measurements) {}
}
