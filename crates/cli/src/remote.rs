//! The global flags that select a server and one of its databases.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use docflume_client::{Client, Database, Tls};

#[derive(Args)]
#[command(next_help_heading = "Server connection")]
pub struct RemoteOptions {
    #[arg(long, global = true, env = "DOCFLUME_URL", default_value = "http://127.0.0.1:8080")]
    pub url: String,
    /// Required if the server has more than one database
    #[arg(long, short, global = true, env = "DOCFLUME_DATABASE")]
    database: Option<String>,
    /// A client certificate with its key, in PEM
    #[arg(long = "cert", global = true, env = "DOCFLUME_CERT", value_name = "FILE")]
    client_certificate_path: Option<PathBuf>,
    /// The server's certificate or its authority, in PEM
    #[arg(long = "ca", global = true, env = "DOCFLUME_CA", value_name = "FILE")]
    server_certificate_path: Option<PathBuf>,
}

impl RemoteOptions {
    pub fn build_client(&self) -> Result<Client> {
        let tls = Tls {
            server_certificate: self.server_certificate_path.as_deref().map(read_pem).transpose()?,
            client_certificate: self.client_certificate_path.as_deref().map(read_pem).transpose()?,
        };
        Ok(Client::with_tls(&self.url, &tls)?)
    }

    /// Returns the database that `--database` names, or else the server's only database.
    pub fn select_database(&self) -> Result<Database> {
        let client = self.build_client()?;
        if let Some(name) = &self.database {
            return Ok(client.get_database(name));
        }
        match &client.list_database_names()?[..] {
            [name] => Ok(client.get_database(name)),
            [] => bail!("the server has no database yet: run 'docflume db create NAME'"),
            names => bail!("--database is required; expected one of {}", names.join(", ")),
        }
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
