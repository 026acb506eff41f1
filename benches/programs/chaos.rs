//! The command line of the chaos campaign.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use docflume::Guarantee;
use docflume_tests::chaos::Campaign;

/// Kills the server and the broker and closes connections under load, then verifies what a consumer reads.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long = "faults", default_value_t = 1000)]
    fault_count: usize,
    /// Divide the faults among this many concurrent servers, each with its own broker
    #[arg(long = "deployments", default_value = "2")]
    deployment_count: NonZeroUsize,
    /// Publish without receipts, to show that the checker detects duplicates
    #[arg(long = "at-least-once")]
    is_at_least_once: bool,
    /// Also run the other five task types, with their servers
    #[arg(long = "every-kind")]
    includes_connectors: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let campaign = Campaign {
        seed: arguments.seed,
        fault_count: arguments.fault_count,
        deployment_count: arguments.deployment_count.get(),
        guarantee: if arguments.is_at_least_once {
            Guarantee::AtLeastOnce
        } else {
            Guarantee::ExactlyOnce
        },
        includes_connectors: arguments.includes_connectors,
    };
    let report = campaign.run();
    println!("{report}");
    if report.is_clean() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
