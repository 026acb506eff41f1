//! Runs document reads on tokio's blocking pool, a bounded number for each database.

use std::collections::HashMap;
use std::sync::Arc;

use docflume::{Database, Snapshot};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::threads::run_blocking;

/// Bounds the threads that wait for one database's lock, and the documents that are loaded but not yet reserved.
const MAX_READS_PER_DATABASE: usize = 16;

#[derive(Default)]
pub struct Readers {
    semaphores_by_database_name: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Readers {
    pub async fn read_snapshot<T: Send + 'static>(
        &self,
        database: &Arc<Database>,
        read: impl FnOnce(Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self
            .get_semaphore(database.get_name())
            .acquire_owned()
            .await
            .map_err(Error::new_internal)?;
        let database = database.clone();
        run_blocking(move || {
            // The thread holds the permit, because it keeps running if the request is cancelled.
            let _permit = permit;
            read(database.take_snapshot()?)
        })
        .await
    }

    fn get_semaphore(&self, database_name: &str) -> Arc<Semaphore> {
        let mut semaphores = self.semaphores_by_database_name.lock();
        semaphores
            .entry(database_name.into())
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_READS_PER_DATABASE)))
            .clone()
    }
}
