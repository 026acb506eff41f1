//! A source that reads a list in memory.

use std::sync::Arc;

use docflume_connector::{ConnectorError, Item, Lag, POLL_TIMEOUT, PositionReader, PositionUpdate, Record, Source};
use parking_lot::Mutex;

pub const TOPIC: &str = "input";
pub const STREAM: &str = "input/0";

/// The values of one partition, in which the index is the offset.
pub type Partition = Arc<Mutex<Vec<String>>>;

pub struct InMemorySource {
    partition: Partition,
    next_offset: usize,
}

impl InMemorySource {
    pub fn new(partition: Partition) -> Self {
        Self {
            partition,
            next_offset: 0,
        }
    }
}

impl Source for InMemorySource {
    fn read_items(&mut self, positions: &dyn PositionReader) -> Result<Vec<Item>, ConnectorError> {
        self.next_offset = positions
            .get_position(STREAM)?
            .map_or(0, |position| position.offset as usize);
        let mut items = Vec::new();
        for value in &self.partition.lock()[self.next_offset..] {
            let record = Record {
                topic: TOPIC.into(),
                value: Some(value.clone().into()),
                ..Record::default()
            };
            let id = format!("{STREAM}/{}", self.next_offset);
            self.next_offset += 1;
            items.push(Item::new(
                id,
                record,
                PositionUpdate::new(STREAM, self.next_offset as u64, ""),
            ));
        }
        if items.is_empty() {
            std::thread::sleep(POLL_TIMEOUT / 20);
        }
        Ok(items)
    }

    fn get_lag(&self) -> Lag {
        Lag {
            record_count: (self.partition.lock().len() - self.next_offset) as u64,
            age: None,
        }
    }
}
