//! Starts and stops a server.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use docflume::ConnectorRegistry;

use crate::app::App;
use crate::authenticator::Authenticator;
use crate::certificates::{Certificates, ServerCertificate};
use crate::databases::Databases;
use crate::limits::Limits;
use crate::listener::Listener;
use crate::routes::build_router;
use crate::tls::Tls;

#[derive(Debug, Clone)]
pub struct Config {
    pub data_directory: PathBuf,
    pub listen_address: SocketAddr,
    /// If set, the server uses HTTPS and authenticates every client.
    pub certificate: Option<ServerCertificate>,
    pub limits: Limits,
}

pub struct Server {
    listener: Listener,
    app: Arc<App>,
}

impl Server {
    /// Binds the listen address, then opens every database and starts its tasks. `max_retained_bytes` is the
    /// retention limit of each database.
    pub async fn bind(config: Config, registry: Arc<ConnectorRegistry>, max_retained_bytes: u64) -> io::Result<Self> {
        let is_secured = config.certificate.is_some();
        if !is_secured && !config.listen_address.ip().is_loopback() {
            return Err(io::Error::other(format!(
                "cannot listen on {}: without a certificate the server listens on loopback only; \
                 run 'docflume cert init'",
                config.listen_address
            )));
        }
        let listener = Listener::bind(config.listen_address, config.certificate.as_ref()).await?;
        let authenticator = is_secured.then(|| Authenticator::new(Certificates::new(&config.data_directory)));
        let databases = Databases::open(config.data_directory, registry, max_retained_bytes)?;
        Ok(Self {
            listener,
            app: Arc::new(App::new(databases, authenticator, config.limits)),
        })
    }

    /// Returns `None` if the server has no certificate.
    pub fn get_tls(&self) -> Option<Tls> {
        self.listener.tls.clone()
    }

    pub fn get_url(&self) -> String {
        format!("{}://{}", self.app.get_scheme(), self.listener.address)
    }

    /// Serves requests until `shutdown_signal` completes, then stops the tasks and closes the databases.
    pub async fn run(self, shutdown_signal: impl Future<Output = ()>) -> io::Result<()> {
        let app = self.app;
        let serve_connections = self.listener.serve(app.clone(), build_router(app.clone()));
        let forward_shutdown = async {
            shutdown_signal.await;
            app.shutdown.cancel();
        };
        tokio::join!(serve_connections, forward_shutdown);
        tokio::task::spawn_blocking(move || app.databases.close()).await?;
        Ok(())
    }
}
