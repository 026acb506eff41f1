//! Tasks against a broker that requires TLS, authentication and ACLs.

mod acls;
mod broker;
mod certificates;
mod connections;
mod crashes;
mod outcomes;
mod publisher;
mod trust_store;
