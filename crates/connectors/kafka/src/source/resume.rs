//! Decides where reading resumes in a partition, given what has happened to its log since the position was stored.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use rdkafka::error::KafkaResult;
use rdkafka::message::Message;

use super::position::PartitionPosition;
use crate::client::offsets::{LogExtent, PartitionOffset, get_leader_epoch};
use crate::client::scanner::Scanner;

/// Returns the position to validate, if the log can have been truncated below it. That requires a change of leader.
pub fn get_position_to_validate(
    stored: &PartitionPosition,
    topic_id: &str,
    log: &LogExtent,
) -> Option<PartitionOffset> {
    let has_new_leader = stored.leader_epoch.is_some() && stored.leader_epoch != log.leader_epoch;
    let can_diverge = has_new_leader && *stored.topic_id == *topic_id && stored.offset > log.offsets.start;
    can_diverge.then_some(PartitionOffset {
        partition: log.partition,
        offset: stored.offset,
        leader_epoch: stored.leader_epoch,
    })
}

/// Returns, by partition, the first message below the position that a later leader has appended after a truncation.
pub fn find_divergences(
    scanner: &Scanner,
    topic: &str,
    positions: &[PartitionOffset],
) -> KafkaResult<HashMap<i32, u64>> {
    let positions_by_partition: HashMap<_, _> = positions
        .iter()
        .map(|position| (position.partition, position))
        .collect();
    let mut divergences = HashMap::new();
    scanner.scan_partitions(topic, positions, |message| {
        let position = positions_by_partition[&message.partition()];
        let offset = message.offset() as u64;
        if offset < position.offset && get_leader_epoch(message) > position.leader_epoch {
            divergences.insert(position.partition, offset);
        }
        ControlFlow::Break(())
    })?;
    Ok(divergences)
}

/// Messages that were lost, and the offset at which reading resumes.
pub struct Gap {
    pub resume_offset: u64,
    pub reason: String,
}

impl Gap {
    fn new(resume_offset: u64, cause: &str) -> Self {
        Self {
            resume_offset,
            reason: format!("{cause}. Reading resumes at offset {resume_offset}"),
        }
    }
}

/// Returns `None` if reading can resume at `stored`. `divergence` comes from [`find_divergences`].
pub fn find_gap(
    stored: &PartitionPosition,
    topic_id: &str,
    offsets: &Range<u64>,
    divergence: Option<u64>,
) -> Option<Gap> {
    let offset = stored.offset;
    let are_ids_known = !stored.topic_id.is_empty() && !topic_id.is_empty();
    let is_replaced = if are_ids_known {
        *stored.topic_id != *topic_id
    } else {
        offset > offsets.end
    };
    let retained_end = divergence.unwrap_or(offsets.end);
    if is_replaced {
        let cause = format!("the topic was replaced after this partition had been read up to offset {offset}");
        Some(Gap::new(offsets.start, &cause))
    } else if offset > retained_end {
        let last_offset = offset - 1;
        let cause = format!("Kafka has lost the offsets {retained_end} to {last_offset}, which had been read");
        Some(Gap::new(retained_end, &cause))
    } else if offset < offsets.start {
        let last_offset = offsets.start - 1;
        let cause = format!("Kafka deleted the offsets {offset} to {last_offset} before they were read");
        Some(Gap::new(offsets.start, &cause))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_partition_resumes_at_its_new_end_offset() {
        let gap = find_gap(&PartitionPosition::new(9, "id".into()), "id", &(0..5), None).unwrap();
        assert_eq!(gap.resume_offset, 5);
        assert!(gap.reason.contains("lost the offsets 5 to 8"));
    }
}
