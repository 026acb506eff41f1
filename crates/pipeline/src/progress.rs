//! Computes what the delivery of a batch changes in the store.

use docflume_api::Queue;
use docflume_connector::{ConnectorError, Item, find_queue};
use docflume_store::{Progress, RecordDeadLetter};

use crate::error::Result;
use crate::work_item::{Origin, WorkItem};

pub fn build_progress(items: &[WorkItem], queues: &[Queue]) -> Result<Progress> {
    let mut progress = Progress::default();
    for (
        index,
        WorkItem {
            item, origin, error, ..
        },
    ) in items.iter().enumerate()
    {
        match (*origin, error) {
            (Origin::Change(change), Some(reason)) => progress.record_dead_letter(change, reason.clone()),
            (Origin::Change(change), None) if is_deleted_after_push(item, queues) => {
                progress.record_change_and_delete(change);
            }
            (Origin::Change(change), None) => progress.record_change(change),
            (Origin::Retry(sequence), _) => progress.records.retried_sequences.push(sequence),
            (Origin::Source, _) => {}
        }
        if let Some(update) = &item.position_update {
            // Of consecutive updates to one stream, only the last needs to be inserted.
            let next_update = items.get(index + 1).and_then(|next| next.item.position_update.as_ref());
            if next_update.is_none_or(|next_update| next_update.stream != update.stream) {
                progress
                    .records
                    .positions
                    .insert(update.stream.clone(), update.position.clone());
            }
        }
        if let (Some(record), Some(reason)) = (&item.record, error) {
            let record_bytes = record.to_stored_bytes().map_err(ConnectorError::from_transient)?;
            progress
                .records
                .dead_letters
                .push(RecordDeadLetter::new(item.id.clone(), reason.clone(), record_bytes));
        }
    }
    Ok(progress)
}

fn is_deleted_after_push(item: &Item, queues: &[Queue]) -> bool {
    let mut used_queues = item
        .messages
        .iter()
        .filter_map(|message| find_queue(queues, &message.topic));
    !item.is_deleted && used_queues.any(|queue| queue.delete_processed_documents)
}
