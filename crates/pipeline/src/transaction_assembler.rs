//! Collects the items of a transaction that spans several chunks of a reader, so that no batch ends inside it.

use crate::work_item::WorkItem;

pub struct TransactionAssembler {
    /// Bounds the memory that a script with a large output needs for one transaction.
    max_bytes: usize,
    /// The items of a transaction that may continue in the next chunk.
    open_items: Vec<WorkItem>,
    open_bytes: usize,
}

impl TransactionAssembler {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            open_items: Vec::new(),
            open_bytes: 0,
        }
    }

    /// Returns the items of the transactions that `chunk` completes. `is_open` is whether its last transaction may
    /// continue. An empty chunk completes the open transaction, whose remainder has then been merged or evicted.
    pub fn add_chunk(&mut self, mut chunk: Vec<WorkItem>, is_open: bool) -> Vec<WorkItem> {
        let continued_count = count_shared_items(self.open_items.last(), chunk.iter());
        self.limit_size(&mut chunk[..continued_count]);
        if is_open && continued_count == chunk.len() {
            self.open_items.append(&mut chunk);
            return Vec::new();
        }
        let open_count = count_shared_items(chunk.last().filter(|_| is_open), chunk.iter().rev());
        let open_items = chunk.split_off(chunk.len() - open_count);
        self.open_bytes = open_items.iter().map(WorkItem::estimate_size_bytes).sum();
        let mut completed_items = std::mem::replace(&mut self.open_items, open_items);
        if completed_items.is_empty() {
            return chunk;
        }
        completed_items.append(&mut chunk);
        completed_items
    }

    /// Counts `items`, which continue the open transaction, and fails those that begin after `max_bytes`.
    fn limit_size(&mut self, items: &mut [WorkItem]) {
        for work_item in items {
            if self.open_bytes >= self.max_bytes && !work_item.item.messages.is_empty() {
                work_item.set_error(format!(
                    "the messages of its atomic batch exceed {} bytes. A retry publishes it in another transaction",
                    self.max_bytes
                ));
            }
            self.open_bytes += work_item.estimate_size_bytes();
        }
    }
}

/// Counts the leading `items` that belong to the transaction of `member`.
fn count_shared_items<'a>(member: Option<&WorkItem>, items: impl Iterator<Item = &'a WorkItem>) -> usize {
    let is_shared = |work_item: &&WorkItem| member.is_some_and(|member| member.shares_transaction_with(work_item));
    items.take_while(is_shared).count()
}

#[cfg(test)]
mod tests {
    use docflume_connector::{Item, Message};

    use super::*;

    /// Builds an item with one message for each of `transaction_etags`.
    fn build_chunk(transaction_etags: &[u64]) -> Vec<WorkItem> {
        let item = Item {
            messages: vec![Message {
                topic: "Events".into(),
                body: None,
                attributes: None,
            }],
            ..Item::default()
        };
        let build_item = |&etag| WorkItem {
            transaction_etag: Some(etag),
            ..WorkItem::from_source(item.clone())
        };
        transaction_etags.iter().map(build_item).collect()
    }

    #[test]
    fn transaction_is_returned_once_it_has_ended_or_its_remainder_has_vanished() {
        let steps: [(&[u64], bool, &[u64]); 6] = [
            (&[1, 2, 2], true, &[1]),
            (&[2], true, &[]),
            (&[2, 3], false, &[2, 2, 2, 2, 3]),
            (&[4], true, &[]),
            (&[5], true, &[4]),
            (&[], false, &[5]),
        ];
        let mut assembler = TransactionAssembler::new(usize::MAX);
        for (transaction_etags, is_open, expected) in steps {
            let items = assembler.add_chunk(build_chunk(transaction_etags), is_open);
            let actual: Vec<_> = items.iter().filter_map(|item| item.transaction_etag).collect();
            assert_eq!(actual, expected, "{transaction_etags:?}");
        }
    }

    #[test]
    fn items_beyond_the_size_limit_of_their_transaction_fail() {
        let item_bytes = build_chunk(&[1])[0].estimate_size_bytes();
        let mut assembler = TransactionAssembler::new(3 * item_bytes);
        let mut items = Vec::new();
        for (transaction_etags, is_open) in [([1, 1], true), ([1, 1], true), ([1, 2], true), ([2, 2], false)] {
            items.extend(assembler.add_chunk(build_chunk(&transaction_etags), is_open));
        }
        let failures: Vec<_> = items.iter().map(|work_item| work_item.error.is_some()).collect();
        assert_eq!(failures, [false, false, false, true, true, false, false, false]);
    }
}
