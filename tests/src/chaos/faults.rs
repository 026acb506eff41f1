//! The faults that a campaign injects into a deployment.

use std::thread::sleep;
use std::time::Duration;

use docflume_client::Guarantee;
use fastrand::Rng;

use super::deployment::{Deployment, LONG_TRANSACTION_TIMEOUT, Principal, TRANSACTION_EXPIRY_INTERVAL};
use super::report::Report;
use super::status::wait_for_commits;
use crate::proxy::{ApiKey, InjectedFault};

/// The requests of each batch, for each way to leave a receipt.
const RESTRICTED_BATCH_REQUESTS: &[ApiKey] = &[ApiKey::Produce, ApiKey::DescribeTransactions, ApiKey::EndTxn];
const UNRESTRICTED_BATCH_REQUESTS: &[ApiKey] = &[ApiKey::TxnOffsetCommit, ApiKey::Produce, ApiKey::EndTxn];
/// The requests with which a script finds the outcome of its staged batch, and then resumes.
const RECOVERY_REQUESTS: &[ApiKey] = &[
    ApiKey::FindCoordinator,
    ApiKey::DescribeTransactions,
    ApiKey::InitProducerId,
    ApiKey::EndTxn,
];
const SHORT_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(2);
/// Lets the broker write the markers of the transactions that have ended. Kafka 4.4 can lose a marker that its only
/// broker has to write while it starts, and that transaction then hangs.
const MARKER_WRITE_DELAY: Duration = Duration::from_millis(500);

/// What ends a network fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    KillServer,
    CloseConnections,
}

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// Cuts both proxies at a commit, and kills the broker while transactions are open.
    KillBroker,
    Interrupt(Interruption),
    /// Cuts a request or a reply of a batch of the principal.
    CutBatch(Principal, InjectedFault, Interruption),
    /// Kills the server at a commit of the restricted principal, and then cuts the recovery of that batch.
    CutRecovery {
        commit_fault: InjectedFault,
        recovery_fault: InjectedFault,
        interruption: Interruption,
    },
    /// Kills the server before a commit of the restricted principal, and lets the transaction time out.
    ExpireTransaction,
}

impl Fault {
    pub fn choose(random: &mut Rng, guarantee: Guarantee) -> Self {
        if guarantee == Guarantee::AtLeastOnce {
            return Self::choose_for_at_least_once(random);
        }
        let interruption = if random.bool() {
            Interruption::KillServer
        } else {
            Interruption::CloseConnections
        };
        match random.u8(..100) {
            0..2 => Self::KillBroker,
            2..4 => Self::ExpireTransaction,
            4..26 => Self::Interrupt(Interruption::KillServer),
            26..38 => Self::Interrupt(Interruption::CloseConnections),
            38..56 => {
                let network_fault = choose_network_fault(random, UNRESTRICTED_BATCH_REQUESTS);
                Self::CutBatch(Principal::Unrestricted, network_fault, interruption)
            }
            56..86 => {
                let network_fault = choose_network_fault(random, RESTRICTED_BATCH_REQUESTS);
                Self::CutBatch(Principal::Restricted, network_fault, interruption)
            }
            _ => Self::CutRecovery {
                commit_fault: choose_network_fault(random, &[ApiKey::EndTxn]),
                recovery_fault: choose_network_fault(random, RECOVERY_REQUESTS),
                interruption,
            },
        }
    }

    /// Half of these faults lose the reply to a commit, after which a script without receipts repeats the batch.
    fn choose_for_at_least_once(random: &mut Rng) -> Self {
        if random.bool() {
            let network_fault = InjectedFault::DropResponse(ApiKey::EndTxn);
            return Self::CutBatch(Principal::Restricted, network_fault, Interruption::KillServer);
        }
        Self::Interrupt(
            *random
                .choice(&[Interruption::KillServer, Interruption::CloseConnections])
                .unwrap(),
        )
    }

    /// Injects the fault and adds it to `report`. Returns once the server, the proxies and the broker are available.
    pub fn inject(self, deployment: &mut Deployment, report: &mut Report) {
        report.fault_count += 1;
        report.restricted_fault_count += usize::from(self.interrupts_restricted_scripts());
        report.record_event(self.format_description());
        match self {
            Self::KillBroker => kill_broker(deployment),
            Self::Interrupt(Interruption::KillServer) => {
                deployment.kill_server();
                deployment.restart_server();
            }
            Self::Interrupt(Interruption::CloseConnections) => deployment.clear_network_faults(),
            Self::CutBatch(principal, network_fault, interruption) => {
                cut_traffic(deployment, principal, network_fault);
                interrupt(deployment, principal, interruption);
            }
            Self::CutRecovery {
                commit_fault,
                recovery_fault,
                interruption,
            } => {
                cut_traffic(deployment, Principal::Restricted, commit_fault);
                deployment.kill_server();
                restart_with_fault(deployment, recovery_fault, report);
                interrupt(deployment, Principal::Restricted, interruption);
            }
            Self::ExpireTransaction => expire_transaction(deployment, report),
        }
    }

    fn interrupts_restricted_scripts(self) -> bool {
        !matches!(
            self,
            Self::CutBatch(Principal::Unrestricted, _, Interruption::CloseConnections)
        )
    }

    fn format_description(self) -> String {
        let get_description = |interruption| match interruption {
            Interruption::KillServer => "server killed",
            Interruption::CloseConnections => "connections closed",
        };
        match self {
            Self::KillBroker => "fault: broker killed".into(),
            Self::Interrupt(interruption) => format!("fault: {}", get_description(interruption)),
            Self::CutBatch(principal, _, interruption) => {
                format!(
                    "fault: {} at a cut batch ({principal:?})",
                    get_description(interruption)
                )
            }
            Self::CutRecovery { interruption, .. } => {
                format!(
                    "fault: server killed at a commit, then {} (Restricted)",
                    get_description(interruption)
                )
            }
            Self::ExpireTransaction => "fault: server killed until its transaction timed out (Restricted)".into(),
        }
    }
}

fn choose_network_fault(random: &mut Rng, api_keys: &[ApiKey]) -> InjectedFault {
    let api_key = *random.choice(api_keys).unwrap();
    if random.bool() {
        InjectedFault::DropRequest(api_key)
    } else {
        InjectedFault::DropResponse(api_key)
    }
}

fn cut_traffic(deployment: &Deployment, principal: Principal, network_fault: InjectedFault) {
    let proxy = deployment.get_proxy(principal);
    proxy.inject_fault(network_fault);
    proxy.wait_for_fault();
}

/// Closing connections affects only those of `principal`.
fn interrupt(deployment: &mut Deployment, principal: Principal, interruption: Interruption) {
    match interruption {
        Interruption::KillServer => {
            deployment.kill_server();
            deployment.restart_server();
        }
        Interruption::CloseConnections => deployment.get_proxy(principal).clear_fault(),
    }
}

fn kill_broker(deployment: &mut Deployment) {
    for principal in [Principal::Restricted, Principal::Unrestricted] {
        cut_traffic(deployment, principal, InjectedFault::DropRequest(ApiKey::EndTxn));
    }
    sleep(MARKER_WRITE_DELAY);
    deployment.broker.restart();
    deployment.clear_network_faults();
}

/// Returns once `recovery_fault` has triggered, or all scripts have recovered without a matching request.
fn restart_with_fault(deployment: &mut Deployment, recovery_fault: InjectedFault, report: &mut Report) {
    deployment.get_proxy(Principal::Restricted).inject_fault(recovery_fault);
    deployment.restart_server();
    wait_for_commits(deployment, &mut report.violations);
    if deployment.get_proxy(Principal::Restricted).is_fault_triggered() {
        report.interrupted_recovery_count += 1;
        report.record_event(format!("recovery cut by {recovery_fault:?}"));
    }
}

fn expire_transaction(deployment: &mut Deployment, report: &mut Report) {
    deployment.put_connection_string(Principal::Restricted, SHORT_TRANSACTION_TIMEOUT);
    wait_for_commits(deployment, &mut report.violations);
    cut_traffic(
        deployment,
        Principal::Restricted,
        InjectedFault::DropRequest(ApiKey::EndTxn),
    );
    deployment.kill_server();
    sleep(SHORT_TRANSACTION_TIMEOUT + 2 * TRANSACTION_EXPIRY_INTERVAL);
    deployment.restart_server();
    wait_for_commits(deployment, &mut report.violations);
    deployment.put_connection_string(Principal::Restricted, LONG_TRANSACTION_TIMEOUT);
}
