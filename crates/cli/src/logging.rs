//! The log output of `serve` and `demo`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tracing::subscriber::with_default;
use tracing_subscriber::EnvFilter;

use crate::output::print_line;

/// Suppresses the logs of client libraries. A task reports their errors once, without the secrets that a URL may hold.
const LIBRARY_LOG_FILTER: &str = "scylla=off,object_store=off,aws_config=warn";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub fn start_logging(filter: &str, format: LogFormat) -> Result<()> {
    let filter = EnvFilter::try_new(format!("{LIBRARY_LOG_FILTER},{filter}")).context("in --log")?;
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr);
    match format {
        LogFormat::Text => subscriber.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => {
            subscriber.json().init();
            std::panic::set_hook(Box::new(|panic| print_json_error(&panic.to_string())));
        }
    }
    Ok(())
}

/// Writes to standard output, regardless of the log filter.
pub fn print_startup_line(url: &str, format: LogFormat) -> Result<()> {
    let message = format!("Docflume is listening on {url}");
    match format {
        LogFormat::Text => print_line(&message)?,
        LogFormat::Json => with_default(tracing_subscriber::fmt().json().finish(), || {
            tracing::info!(url, "{message}")
        }),
    }
    Ok(())
}

/// Writes to standard error, regardless of the log filter.
pub fn print_json_error(message: &str) {
    let subscriber = tracing_subscriber::fmt().json().with_writer(io::stderr).finish();
    with_default(subscriber, || tracing::error!("{message}"));
}
