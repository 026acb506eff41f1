//! Chooses the datacenter whose nodes coordinate writes.
//!
//! `LocalOne` and `LocalQuorum` count the replicas in the coordinator's datacenter.

use std::collections::BTreeSet;
use std::net::IpAddr;

use docflume_api::{Consistency, Diagnostic, ServiceSettings};
use scylla::cluster::ClusterState;
use tokio::net::lookup_host;

use crate::session::{DATACENTER_OPTION, split_contact_points};

const DEFAULT_PORT: u16 = 9042;

/// Returns the option `datacenter` or, for a local `consistency`, the datacenter of the contact points. `None` allows
/// any node to coordinate.
pub async fn choose_datacenter(
    cluster: &ClusterState,
    settings: &ServiceSettings,
    consistency: Consistency,
) -> Result<Option<String>, Diagnostic> {
    let nodes = cluster.get_nodes_info();
    let mut candidates = BTreeSet::from_iter(nodes.iter().filter_map(|node| node.datacenter.as_deref()));
    let datacenter_names = Vec::from_iter(candidates.iter().copied()).join(", ");
    if let Some(configured_name) = settings.get_option(DATACENTER_OPTION) {
        if !candidates.contains(configured_name) {
            return Err(Diagnostic::new_invalid(format!(
                "the option 'datacenter' must be one of: {datacenter_names}"
            )));
        }
        return Ok(Some(configured_name.into()));
    }
    if !matches!(consistency, Consistency::LocalOne | Consistency::LocalQuorum) {
        return Ok(None);
    }
    if candidates.len() > 1 {
        let addresses = resolve_contact_points(settings).await;
        let contacted_nodes = nodes.iter().filter(|node| addresses.contains(&node.address.ip()));
        candidates = contacted_nodes.filter_map(|node| node.datacenter.as_deref()).collect();
    }
    match candidates.first() {
        Some(&datacenter) if candidates.len() == 1 => Ok(Some(datacenter.into())),
        _ => Err(Diagnostic::new_invalid(format!(
            "the consistency {consistency:?} requires a local datacenter, and the contact points do not identify one; \
             set the option 'datacenter' to one of: {datacenter_names}"
        ))),
    }
}

/// Ignores a contact point that does not resolve, as the driver does.
async fn resolve_contact_points(settings: &ServiceSettings) -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    for contact_point in split_contact_points(settings) {
        if let Ok(resolved_addresses) = lookup_host(contact_point).await {
            addresses.extend(resolved_addresses);
        } else if let Ok(resolved_addresses) = lookup_host((contact_point, DEFAULT_PORT)).await {
            addresses.extend(resolved_addresses);
        }
    }
    addresses.iter().map(|address| address.ip()).collect()
}
