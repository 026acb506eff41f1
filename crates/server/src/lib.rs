//! Serves a directory of databases over RavenDB's HTTP API, extended in the same style.

mod access;
mod app;
mod authenticator;
mod certificates;
mod context;
mod databases;
mod draining_body;
mod error;
mod extract;
mod json_lines;
mod limits;
mod listener;
mod memory;
mod metrics;
mod operations;
mod origin;
mod readers;
mod routes;
mod server;
mod service;
mod threads;
mod tls;
mod trusted_client;

pub use certificates::{CertificateError, Certificates, ServerCertificate};
pub use limits::Limits;
pub use routes::build_openapi;
pub use server::{Config, Server};
pub use tls::Tls;
pub use trusted_client::{LoginToken, Role, TrustedClient};
