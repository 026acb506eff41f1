//! `docflume connection`.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use docflume_api::{ConnectionString, ConnectionTest, ConnectionType, is_spelling_of};
use docflume_client::Database;

use crate::definition::read_definition;
use crate::output::{Output, format_table};

/// The values of `--type`. Clap requires them to be `'static`.
static TYPE_NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    ConnectionType::ALL
        .iter()
        .map(|connection_type| convert_to_kebab_case(&connection_type.to_string()))
        .collect()
});

#[derive(Subcommand)]
pub enum ConnectionCommand {
    /// List the connection strings
    List {
        /// Include revisions in the JSON, so that 'apply' rejects a connection string that has been changed since
        #[arg(long)]
        with_revision: bool,
    },
    /// Add or replace a connection string
    Set(SetArguments),
    /// Add or replace a connection string, from a JSON or TOML file or '-'
    Apply { file: PathBuf },
    /// Check that the server can connect with a connection string
    Test { name: String },
    /// Delete a connection string
    #[command(name = "rm")]
    Delete { name: String },
}

#[derive(Args)]
pub struct SetArguments {
    name: String,
    /// Kafka's servers, such as 'a:9092, b:9093'; or a bucket, a region, contact points or a registry's URL
    address: String,
    #[arg(long = "type", value_name = "TYPE", default_value = "kafka", value_parser = build_type_parser())]
    connection_type: ConnectionType,
    /// For Kafka, a librdkafka property. Other users can see a command line, so set secrets with 'apply'
    #[arg(long = "option", short, value_name = "KEY=VALUE")]
    options: Vec<String>,
    /// Authenticate to the broker with the server's certificate
    #[arg(long)]
    use_server_certificate: bool,
    /// Fail unless the connection string is at this revision. 0 means that it must not exist yet
    #[arg(long)]
    revision: Option<u64>,
}

impl ConnectionCommand {
    pub fn run(self, database: &Database, output: Output) -> Result<()> {
        match self {
            Self::List { with_revision } => {
                let mut connections = database.list_connection_strings()?;
                if output.is_json && !with_revision {
                    for connection in &mut connections {
                        connection.revision = None;
                    }
                }
                output.print_value(connections.as_slice(), format_connections)
            }
            Self::Set(arguments) => save_connection(database, arguments.into_connection_string()?, output),
            Self::Apply { file } => {
                let connection = read_definition(&file, |_| Ok(ConnectionString::default()))?.definition;
                save_connection(database, connection, output)
            }
            Self::Test { name } => {
                let test = database.test_connection(database.get_connection_string(&name)?)?;
                output.print_value(&test, format_connection_test)?;
                ensure!(test.success, "the test of the connection string '{name}' failed");
                Ok(())
            }
            Self::Delete { name } => {
                let connection = database.get_connection_string(&name)?;
                database.delete_connection_string(&connection.name)?;
                output.print_message(&format!("Deleted the connection string '{name}'."))
            }
        }
    }
}

impl SetArguments {
    fn into_connection_string(self) -> Result<ConnectionString> {
        let mut connection = if self.connection_type == ConnectionType::Queue {
            ConnectionString::kafka(self.name, self.address)
        } else {
            ConnectionString::for_service(self.name, self.connection_type, self.address)
        };
        connection.kafka.use_server_certificate = self.use_server_certificate;
        connection.revision = self.revision;
        for option in &self.options {
            // The error omits `option`, which may be a secret.
            let (key, value) = option.split_once('=').context("invalid --option: expected KEY=VALUE")?;
            connection = connection.with_option(key, value);
        }
        Ok(connection)
    }
}

fn build_type_parser() -> impl TypedValueParser<Value = ConnectionType> {
    PossibleValuesParser::new(TYPE_NAMES.iter().map(String::as_str)).try_map(|type_name| {
        ConnectionType::ALL
            .iter()
            .copied()
            .find(|connection_type| is_spelling_of(&connection_type.to_string(), &type_name))
            .with_context(|| format!("unknown connection type '{type_name}'"))
    })
}

fn convert_to_kebab_case(pascal_case_name: &str) -> String {
    let mut name = String::new();
    for character in pascal_case_name.chars() {
        if character.is_ascii_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(character.to_ascii_lowercase());
    }
    name
}

fn save_connection(database: &Database, connection: ConnectionString, output: Output) -> Result<()> {
    let message = format!("Saved the connection string '{}'.", connection.name);
    database.put_connection_string(connection)?;
    output.print_message(&message)
}

fn format_connections(connections: &[ConnectionString]) -> String {
    format_table(
        ["NAME", "TYPE", "REVISION", "ADDRESS", "OPTIONS"],
        connections.iter().map(build_connection_row),
    )
}

fn build_connection_row(connection: &ConnectionString) -> [String; 5] {
    let options: Vec<_> = connection
        .get_options()
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    [
        connection.name.clone(),
        connection.connection_type.to_string(),
        connection.revision.unwrap_or_default().to_string(),
        connection.get_address().into(),
        options.join("\n"),
    ]
}

pub fn format_connection_test(test: &ConnectionTest) -> String {
    let mut lines = test.log.clone();
    lines.extend(test.error.clone());
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_flag_accepts_the_kebab_case_name_of_each_connection_type() {
        let command = clap::Command::new("set");
        let parse_type = |name: &str| build_type_parser().parse_ref(&command, None, name.as_ref()).ok();
        assert_eq!(parse_type("kafka"), Some(ConnectionType::Queue));
        assert_eq!(parse_type("object-storage"), Some(ConnectionType::ObjectStorage));
        assert_eq!(parse_type("schema-registry"), Some(ConnectionType::SchemaRegistry));
        assert_eq!(parse_type("queue"), None);
    }
}
