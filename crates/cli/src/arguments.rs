//! Parses the command line, and dispatches each command to its module.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::certificate::CertificateArguments;
use crate::connection::ConnectionCommand;
use crate::database::DatabaseCommand;
use crate::dead_letters::DeadLetterCommand;
use crate::demo::DemoArguments;
use crate::document::DocumentCommand;
use crate::export::ExportArguments;
use crate::import::ImportArguments;
use crate::output::{Output, print_line};
use crate::remote::RemoteOptions;
use crate::serve::ServeArguments;
use crate::tail::TailArguments;
use crate::task::TaskCommand;

const PROGRAM_NAME: &str = "docflume";

/// A document database that publishes its changes to Kafka, exactly once.
#[derive(Parser)]
#[command(name = PROGRAM_NAME, version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    remote: RemoteOptions,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(ServeArguments),
    /// Write sample orders, publish them, and show the events as a consumer reads them
    Demo(DemoArguments),
    /// Create, list, delete, back up and restore databases
    #[command(subcommand, name = "db")]
    Database(DatabaseCommand),
    /// Put, get and delete documents
    #[command(subcommand, name = "doc")]
    Document(DocumentCommand),
    /// Manage connection strings
    #[command(subcommand)]
    Connection(ConnectionCommand),
    /// Manage tasks
    #[command(subcommand)]
    Task(TaskCommand),
    /// List, retry and dismiss the documents and records that a task could not deliver
    #[command(subcommand, name = "parked")]
    DeadLetters(DeadLetterCommand),
    /// Show a topic's events as they are committed
    Tail(TailArguments),
    /// Store the documents of a JSON Lines, JSON or CSV file, or of a RavenDB dump
    Import(ImportArguments),
    /// Write documents to a JSON Lines, JSON or CSV file
    Export(ExportArguments),
    /// Create the server's certificate, and issue, list and revoke client certificates
    #[command(name = "cert")]
    Certificate(CertificateArguments),
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Print the OpenAPI description of the HTTP API
    Openapi,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let Self {
            command,
            remote,
            output,
        } = self;
        match command {
            Command::Serve(arguments) => arguments.run(),
            Command::Demo(arguments) => arguments.run(output),
            Command::Database(command) => command.run(&remote, output),
            Command::Document(command) => command.run(&remote.select_database()?, output),
            Command::Connection(command) => command.run(&remote.select_database()?, output),
            Command::Task(command) => command.run(&remote.select_database()?, output),
            Command::DeadLetters(command) => command.run(&remote.select_database()?, output),
            Command::Tail(arguments) => arguments.run(&remote.select_database()?, output),
            Command::Import(arguments) => arguments.run(&remote.select_database()?, output),
            Command::Export(arguments) => arguments.run(&remote.select_database()?),
            Command::Certificate(arguments) => arguments.run(&remote.url, output),
            Command::Completions { shell } => print_completions(shell),
            Command::Openapi => print_line(&docflume_server::build_openapi().to_pretty_json()?),
        }
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // `generate` panics on a write error, so it writes to a buffer instead of standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), PROGRAM_NAME, &mut script);
    print_line(&String::from_utf8(script)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn argument_ids_are_unique_and_every_reference_resolves() {
        Arguments::command().debug_assert();
    }
}
