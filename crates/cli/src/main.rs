//! The `docflume` binary: the server, and its command-line client.

mod arguments;
mod byte_size;
mod certificate;
mod connection;
mod database;
mod dead_letters;
mod definition;
mod demo;
mod document;
mod export;
mod import;
mod input;
mod logging;
mod output;
mod remote;
mod serve;
mod tail;
mod task;
mod time_bound;

use std::io;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match arguments::Arguments::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of standard output has exited early, as `head` does.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", output::sanitize_text(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|io_error| io_error.kind() == io::ErrorKind::BrokenPipe)
}
