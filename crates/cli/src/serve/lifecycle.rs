//! Starts a server in this process, and stops it on a signal.

use std::sync::Arc;

use anyhow::Result;
use docflume::{Identity, Options};
use docflume_server::{Config, Server, ServerCertificate, Tls};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct RunningServer {
    pub url: String,
    /// `None` if the server was started without TLS.
    pub credentials: Option<Credentials>,
    /// Receives SIGHUP, which does not stop the server by itself.
    pub hangup_signal: Signal,
}

/// The two users of the server's certificate: the listener, and connections that identify to Kafka with it.
pub struct Credentials {
    tls: Tls,
    identity: Identity,
}

impl Credentials {
    /// If `certificate` is invalid, the previous one stays in use.
    pub fn replace_certificate(&self, certificate: &ServerCertificate) -> Result<()> {
        let renewed_identity = derive_identity(certificate)?;
        self.tls.replace_certificate(certificate)?;
        self.identity.replace_with(&renewed_identity);
        Ok(())
    }
}

/// Serves until SIGINT or SIGTERM arrives, or until `foreground_task` returns.
pub fn run_server(
    config: Config,
    mut options: Options,
    foreground_task: impl AsyncFnOnce(RunningServer) -> Result<()>,
) -> Result<()> {
    raise_descriptor_limit();
    let identity = config.certificate.as_ref().map(derive_identity).transpose()?;
    options.identity = identity.clone();
    let max_retained_bytes = options.max_retained_bytes;
    let registry = Arc::new(options.build_registry(&config.data_directory)?);
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let mut interrupt_signal = signal(SignalKind::interrupt())?;
        let mut terminate_signal = signal(SignalKind::terminate())?;
        let hangup_signal = signal(SignalKind::hangup())?;
        let server = Server::bind(config, registry, max_retained_bytes).await?;
        let credentials = server
            .get_tls()
            .zip(identity)
            .map(|(tls, identity)| Credentials { tls, identity });
        let foreground_future = foreground_task(RunningServer {
            url: server.get_url(),
            credentials,
            hangup_signal,
        });
        let mut foreground_result = Ok(());
        let shutdown_future = async {
            tokio::select! {
                _ = interrupt_signal.recv() => {}
                _ = terminate_signal.recv() => {}
                result = foreground_future => foreground_result = result,
            }
            tracing::info!("stopping");
        };
        server.run(shutdown_future).await?;
        foreground_result
    });
    // Dropping the runtime would wait for blocking tasks, such as the demo's consumer.
    runtime.shutdown_background();
    result
}

/// The default soft limit of 1,024 is too low for a few hundred tasks or connections.
fn raise_descriptor_limit() {
    let hard_limit = getrlimit(Resource::Nofile).maximum;
    let limit = Rlimit {
        current: hard_limit,
        maximum: hard_limit,
    };
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!("cannot raise the soft limit on open file descriptors to the hard limit: {error}");
    }
}

fn derive_identity(certificate: &ServerCertificate) -> Result<Identity> {
    Ok(Identity::from_server_certificate(
        &certificate.chain_pem,
        &certificate.key_pem,
    )?)
}
