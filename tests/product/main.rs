//! End-to-end tests against real servers, with one module for each area of the product.

mod cli;
mod connectors;
mod delivery;
mod faulty_disk;
mod layout;
mod migration;
mod scripts;
mod secured;
mod server;
mod store;
mod test_database;
mod tooling;
