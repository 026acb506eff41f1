//! Upgrades a file to the current format when it is opened.
//!
//! For each newer version in order, the header is raised to that version and synced before the version's step runs. An
//! older release therefore rejects the file before any row has changed. A crash can separate the two writes, so the
//! step of the file's own version runs at every opening, and must detect whether any work remains.

use redb::{Database, TableDefinition, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::header::Header;
use super::overlay::Disk;
use crate::codec::{encode_row, read_all_rows, read_counter};
use crate::error::Result;
use crate::format::tables::{
    COLLECTIONS, COUNTERS, CURSORS, LAST_ETAG_COUNTER, ROW_FORMAT_COUNTER, STAGED_BATCHES, for_each_table,
};
use crate::format::version_1;

pub struct Migration {
    /// The format that the file has after the step.
    pub format_version: u32,
    /// An idempotent step, which returns whether it has modified the transaction.
    pub apply: fn(&WriteTransaction) -> Result<bool>,
}

/// The step of each format version after the first, in ascending order. The last is that of `FORMAT_VERSION`.
pub const MIGRATIONS: &[Migration] = &[Migration {
    format_version: 2,
    apply: migrate_to_format_2,
}];

/// Runs the steps of `migrations` from the file's version on, each in its own commit. `database` is open on `disk`.
pub fn migrate_database(disk: &Disk, database: &Database, migrations: &[Migration]) -> Result<()> {
    let latest_version = migrations.last().map_or(0, |migration| migration.format_version);
    let mut header = Header::read(disk, latest_version)?;
    for migration in migrations {
        if migration.format_version < header.format_version {
            continue;
        }
        if migration.format_version > header.format_version {
            header.format_version = migration.format_version;
            header.write(disk)?;
            disk.sync_data()?;
        }
        let mut transaction = database.begin_write()?;
        transaction.set_quick_repair(true);
        let is_modified = (migration.apply)(&transaction)?;
        if is_modified {
            transaction.commit()?;
        }
    }
    Ok(())
}

/// Creates the missing tables, which in a new file are all of them, and converts the rows of collections, cursors and
/// staged batches. Documents and dead letters keep their encoding.
fn migrate_to_format_2(transaction: &WriteTransaction) -> Result<bool> {
    let mut counters = transaction.open_table(COUNTERS)?;
    if read_counter(&counters, ROW_FORMAT_COUNTER)? >= 2 {
        return Ok(false);
    }
    counters.insert(ROW_FORMAT_COUNTER, 2)?;
    let last_etag = read_counter(&counters, LAST_ETAG_COUNTER)?;
    drop(counters);
    for_each_table!(table => transaction.open_table(table)?);
    convert_rows(transaction, COLLECTIONS, |row: version_1::CollectionRow| {
        row.upgrade(last_etag)
    })?;
    convert_rows(transaction, CURSORS, version_1::CursorRow::upgrade)?;
    convert_rows(transaction, STAGED_BATCHES, version_1::StagedBatch::upgrade)?;
    Ok(true)
}

fn convert_rows<K, Old: DeserializeOwned, New: Serialize>(
    transaction: &WriteTransaction,
    definition: TableDefinition<K, &[u8]>,
    convert: impl Fn(Old) -> New,
) -> Result<()>
where
    K: for<'a> redb::Key<SelfType<'a> = K> + 'static,
{
    let mut table = transaction.open_table(definition)?;
    for (key, row) in read_all_rows(&table)? {
        table.insert(key, encode_row(&convert(row))?.as_slice())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use redb::backends::InMemoryBackend;
    use redb::{Builder, ReadableDatabase, ReadableTable};
    use uuid::Uuid;

    use super::*;
    use crate::error::Error;
    use crate::format::FORMAT_VERSION;
    use crate::format::tables::{CLEANUP_JOBS, SETTINGS};
    use crate::storage::header::{HEADER_BYTES, PageRegion};

    const DATABASE_ID: Uuid = Uuid::from_bytes([7; 16]);

    /// Each step appends its version to the settings row, which records the order in which the steps ran.
    const RECORDING_MIGRATIONS: &[Migration] = &[
        Migration {
            format_version: 1,
            apply: append_to_settings::<'1'>,
        },
        Migration {
            format_version: 2,
            apply: append_to_settings::<'2'>,
        },
        Migration {
            format_version: 3,
            apply: append_to_settings::<'3'>,
        },
    ];

    fn append_to_settings<const SUFFIX: char>(transaction: &WriteTransaction) -> Result<bool> {
        let mut table = transaction.open_table(SETTINGS)?;
        let mut settings = table.get(())?.map(|row| row.value().to_owned()).unwrap_or_default();
        settings.push(SUFFIX);
        table.insert((), settings.as_str())?;
        Ok(true)
    }

    fn write_and_fail(transaction: &WriteTransaction) -> Result<bool> {
        append_to_settings::<'!'>(transaction)?;
        Err(Error::Internal("injected failure".into()))
    }

    /// Returns a database without tables, whose header has `format_version`.
    fn create_database(format_version: u32) -> (Disk, Database) {
        let disk: Disk = Arc::new(InMemoryBackend::new());
        disk.set_len(HEADER_BYTES).unwrap();
        Header {
            format_version,
            database_id: DATABASE_ID,
        }
        .write(&disk)
        .unwrap();
        let database = Builder::new().create_with_backend(PageRegion(disk.clone())).unwrap();
        (disk, database)
    }

    fn read_settings(database: &Database) -> String {
        let table = database.begin_read().unwrap().open_table(SETTINGS).unwrap();
        table.get(()).unwrap().unwrap().value().to_owned()
    }

    #[test]
    fn migrations_cover_every_version_up_to_the_current_one() {
        let versions = Vec::from_iter(MIGRATIONS.iter().map(|migration| migration.format_version));
        assert_eq!(versions, Vec::from_iter(2..=FORMAT_VERSION));
    }

    #[test]
    fn steps_run_in_order_from_the_version_of_the_file_and_raise_its_header() {
        for (file_version, expected_steps) in [(1, "123"), (2, "23"), (3, "3")] {
            let (disk, database) = create_database(file_version);
            migrate_database(&disk, &database, RECORDING_MIGRATIONS).unwrap();
            assert_eq!(read_settings(&database), expected_steps);
            assert_eq!(
                Header::read(&disk, 3),
                Ok(Header {
                    format_version: 3,
                    database_id: DATABASE_ID
                })
            );
        }
    }

    #[test]
    fn failed_step_is_rolled_back_locks_out_older_releases_and_runs_again() {
        let (disk, database) = create_database(1);
        let failing_migrations = [
            Migration {
                format_version: 1,
                apply: append_to_settings::<'1'>,
            },
            Migration {
                format_version: 2,
                apply: write_and_fail,
            },
        ];
        assert!(migrate_database(&disk, &database, &failing_migrations).is_err());
        assert_eq!(read_settings(&database), "1");
        assert_eq!(
            migrate_database(&disk, &database, &RECORDING_MIGRATIONS[..1]),
            Err(Error::NewerFormat(2))
        );
        migrate_database(&disk, &database, RECORDING_MIGRATIONS).unwrap();
        assert_eq!(read_settings(&database), "123");
    }

    #[test]
    fn format_2_step_creates_missing_tables_keeps_rows_and_is_idempotent() {
        let (disk, database) = create_database(1);
        migrate_database(&disk, &database, &RECORDING_MIGRATIONS[..1]).unwrap();
        assert!(database.begin_read().unwrap().open_table(CLEANUP_JOBS).is_err());
        migrate_database(&disk, &database, MIGRATIONS).unwrap();
        assert!(database.begin_read().unwrap().open_table(CLEANUP_JOBS).is_ok());
        assert_eq!(read_settings(&database), "1");
        assert_eq!(migrate_to_format_2(&database.begin_write().unwrap()), Ok(false));
    }
}
