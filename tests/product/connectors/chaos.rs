//! A short chaos campaign against every connector.

use docflume::Guarantee;
use docflume_tests::chaos::Campaign;

#[test]
fn chaos_campaign_on_all_connectors_has_no_loss_or_duplicates() {
    let campaign = Campaign {
        seed: 2,
        fault_count: 20,
        deployment_count: 1,
        guarantee: Guarantee::ExactlyOnce,
        includes_connectors: true,
    };
    let report = campaign.run();
    assert!(report.is_clean() && report.message_count > 2000, "{report}");
}
