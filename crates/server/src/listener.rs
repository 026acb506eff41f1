//! Accepts connections, and serves HTTP on each until it is closed or times out.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::app::App;
use crate::authenticator::PeerFingerprint;
use crate::certificates::{ServerCertificate, compute_fingerprint};
use crate::service::build_service;
use crate::tls::Tls;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_secs(1);
/// The time that requests in flight get to finish once the shutdown has begun.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Listener {
    pub address: SocketAddr,
    pub tls: Option<Tls>,
    socket: TcpListener,
}

impl Listener {
    pub async fn bind(address: SocketAddr, certificate: Option<&ServerCertificate>) -> io::Result<Self> {
        let tls = certificate.map(Tls::new).transpose()?;
        let socket = TcpListener::bind(address)
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
        Ok(Self {
            address: socket.local_addr()?,
            tls,
            socket,
        })
    }

    /// Returns once `app.shutdown` is cancelled and the open connections have finished or been aborted.
    pub async fn serve(self, app: Arc<App>, router: Router) {
        let mut connections = JoinSet::new();
        while let Some(socket) = app.shutdown.run_until_cancelled(self.accept_socket()).await {
            let connection = Connection {
                app: app.clone(),
                router: router.clone(),
            };
            connections.spawn(connection.serve_socket(socket, self.tls.clone()));
            // The set keeps a finished task until it is joined.
            while connections.try_join_next().is_some() {}
        }
        drop(self.socket);
        let join_connections = async { while connections.join_next().await.is_some() {} };
        let _ = timeout(DRAIN_TIMEOUT, join_connections).await;
    }

    async fn accept_socket(&self) -> TcpStream {
        loop {
            match self.socket.accept().await {
                Ok((socket, _)) => return socket,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::error!("cannot accept a connection: {}", describe_accept_error(&error));
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }
}

fn describe_accept_error(error: &io::Error) -> String {
    if Errno::from_io_error(error) == Some(Errno::MFILE)
        && let Some(limit) = getrlimit(Resource::Nofile).current
    {
        return format!(
            "the process has reached its limit of {limit} open file descriptors; \
             raise the hard limit ('ulimit -Hn', or LimitNOFILE under systemd)"
        );
    }
    error.to_string()
}

struct Connection {
    app: Arc<App>,
    router: Router,
}

impl Connection {
    async fn serve_socket(self, socket: TcpStream, tls: Option<Tls>) {
        let _ = socket.set_nodelay(true);
        let mut socket = TimeoutWriter::new(socket);
        socket.set_timeout(Some(self.app.limits.idle_timeout));
        let socket = Box::pin(socket);
        let Some(tls) = tls else {
            return self.serve_http(socket, None).await;
        };

        let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.get_acceptor().accept(socket)).await else {
            return;
        };
        let (_socket, session) = stream.get_ref();
        let certificate = session.peer_certificates().and_then(|chain| chain.first());
        let fingerprint = certificate.map(|certificate| PeerFingerprint(compute_fingerprint(certificate).into()));
        self.serve_http(stream, fingerprint).await;
    }

    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin, peer_fingerprint: Option<PeerFingerprint>) {
        let service = build_service(self.app.clone(), self.router, peer_fingerprint);
        // Each poll of a token takes its lock, so the connections do not share one.
        let shutdown = self.app.shutdown.child_token();
        let mut builder = http1::Builder::new();
        // This timeout also runs between the requests of a connection.
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(self.app.limits.get_header_timeout());
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let result = tokio::select! {
            result = connection.as_mut() => result,
            () = shutdown.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = result {
            tracing::debug!(?error, "a connection ended with an error");
        }
    }
}
