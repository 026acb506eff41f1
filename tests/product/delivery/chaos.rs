//! Short chaos campaigns against Kafka ETL tasks.

use docflume::Guarantee;
use docflume_tests::chaos::{Campaign, ViolationKind};

#[test]
fn exactly_once_campaign_publishes_every_version_once_and_in_order() {
    let campaign = Campaign {
        seed: 1,
        fault_count: 25,
        deployment_count: 1,
        guarantee: Guarantee::ExactlyOnce,
        includes_connectors: false,
    };
    let report = campaign.run();
    assert!(report.is_clean() && report.message_count > 500, "{report}");
    assert!(
        report.restricted_fault_count > 10 && report.interrupted_recovery_count > 0,
        "{report}"
    );
}

#[test]
fn at_least_once_campaign_has_duplicates_but_no_other_violation() {
    let campaign = Campaign {
        seed: 1,
        fault_count: 8,
        deployment_count: 1,
        guarantee: Guarantee::AtLeastOnce,
        includes_connectors: false,
    };
    let report = campaign.run();
    assert_eq!(report.violations.list_kinds(), [ViolationKind::Duplicate], "{report}");
}
