//! `docflume db`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use docflume_api::{Backup, CollectionStats, Compaction};
use docflume_client::Client;

use crate::output::{Output, format_megabytes, format_table};
use crate::remote::RemoteOptions;

#[derive(Subcommand)]
pub enum DatabaseCommand {
    /// List the server's databases
    List,
    /// Create a database
    Create { name: String },
    /// Stop a database, and move its files to the server's 'deleted' directory
    #[command(name = "rm")]
    Delete {
        name: String,
        /// Erase the files
        #[arg(long = "hard")]
        is_hard_delete: bool,
    },
    /// Count the documents in each collection
    Collections,
    /// Write a backup into the server's 'backups' directory, while the database runs
    Backup,
    /// List the server's backups
    Backups,
    /// Create a database from one of the server's backups, with its tasks disabled
    Restore { backup: String, name: String },
    /// Shrink the database file. Reads and writes block until it ends
    Compact,
}

impl DatabaseCommand {
    pub fn run(self, remote: &RemoteOptions, output: Output) -> Result<()> {
        let client = remote.build_client()?;
        match self {
            Self::List => output.print_value(&client.list_database_names()?, |names| names.join("\n")),
            Self::Create { name } => {
                let database = client.create_database(&name)?;
                output.print_message(&format!("Created '{}'.", database.get_name()))
            }
            Self::Delete { name, is_hard_delete } => delete_database(&client, &name, is_hard_delete, output),
            Self::Collections => {
                let stats = remote.select_database()?.get_collection_stats()?;
                output.print_value(&stats, format_collections)
            }
            Self::Backup => {
                let backup = remote.select_database()?.back_up()?;
                output.print_value(&backup, format_new_backup)
            }
            Self::Backups => output.print_value(client.list_backups()?.as_slice(), format_backups),
            Self::Restore { backup, name } => {
                let database = client.restore_database(&name, &backup)?;
                let task_count = database.list_tasks()?.len();
                output.print_message(&format!(
                    "Restored '{name}'. Its {task_count} task(s) are disabled: \
                     enable them once the original has stopped."
                ))
            }
            Self::Compact => {
                let compaction = remote.select_database()?.compact()?;
                output.print_value(&compaction, format_compaction)
            }
        }
    }
}

fn delete_database(client: &Client, name: &str, is_hard_delete: bool, output: Output) -> Result<()> {
    let existing_names = client.list_database_names()?;
    ensure!(
        existing_names
            .iter()
            .any(|existing| existing.eq_ignore_ascii_case(name)),
        "there is no database named '{name}'"
    );
    client.delete_database(name, is_hard_delete)?;
    let mut message = format!("Deleted '{name}'.");
    if !is_hard_delete {
        message.push_str(" Its files are in the server's 'deleted' directory.");
    }
    output.print_message(&message)
}

fn format_collections(stats: &CollectionStats) -> String {
    let rows = stats
        .collections
        .iter()
        .map(|(name, document_count)| [name.clone(), document_count.to_string()]);
    format_table(["COLLECTION", "DOCUMENTS"], rows)
}

fn format_new_backup(backup: &Backup) -> String {
    format!(
        "Wrote {} ({}) to the server's 'backups' directory.",
        backup.file,
        format_megabytes(backup.bytes)
    )
}

fn format_backups(backups: &[Backup]) -> String {
    let rows = backups
        .iter()
        .map(|backup| [backup.file.clone(), format_megabytes(backup.bytes)]);
    format_table(["FILE", "SIZE"], rows)
}

fn format_compaction(compaction: &Compaction) -> String {
    format!(
        "Compacted from {} to {}.",
        format_megabytes(compaction.bytes_before),
        format_megabytes(compaction.bytes_after)
    )
}
