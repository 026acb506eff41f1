//! `docflume serve`.

mod lifecycle;
mod settings;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use lifecycle::Credentials;
pub use lifecycle::run_server;
use settings::Settings;
pub use settings::{DEFAULT_DATA_DIRECTORY, resolve_address};

use crate::logging::{LogFormat, print_json_error, print_startup_line, start_logging};

#[derive(Args)]
pub struct ServeArguments {
    /// A TOML file with any of the other options, under the names of their flags
    #[arg(long = "config", env = "DOCFLUME_CONFIG", value_name = "FILE")]
    config_path: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

impl ServeArguments {
    pub fn run(mut self) -> Result<()> {
        let result = self.configure_and_serve();
        if let Err(error) = &result
            && self.settings.get_log_format() == LogFormat::Json
        {
            // `main` would print the error as plain text.
            print_json_error(&format!("{error:#}"));
            std::process::exit(1);
        }
        result
    }

    fn configure_and_serve(&mut self) -> Result<()> {
        if let Some(config_path) = &self.config_path {
            self.settings.merge_config_file(config_path)?;
        }
        let settings = &self.settings;
        start_logging(settings.get_log_filter(), settings.get_log_format())?;
        let config = settings.build_server_config()?;
        run_server(config, settings.build_database_options(), async |mut server| {
            print_startup_line(&server.url, settings.get_log_format())?;
            loop {
                server.hangup_signal.recv().await;
                handle_hangup(settings, server.credentials.as_ref());
            }
        })
    }
}

fn handle_hangup(settings: &Settings, credentials: Option<&Credentials>) {
    let Some(credentials) = credentials else {
        tracing::info!("SIGHUP: the server was started without TLS, so it has no certificate to reload");
        return;
    };
    match reload_certificate(settings, credentials) {
        Ok(()) => tracing::info!("SIGHUP: reloaded the server certificate"),
        Err(error) => tracing::error!("SIGHUP: {error:#}; the previous certificate stays in use"),
    }
}

fn reload_certificate(settings: &Settings, credentials: &Credentials) -> Result<()> {
    let certificate = settings
        .read_certificate()?
        .context("certificates/server.crt is missing from the data directory")?;
    credentials.replace_certificate(&certificate)
}
