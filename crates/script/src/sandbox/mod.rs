//! The child processes in which Boa runs. Boa cannot be interrupted or held to a memory limit, and deeply nested input
//! overflows its stack, so only a process boundary isolates it.
//!
//! A child process is this same executable, which [`child`] takes over before `main`, so embedding needs no setup.

mod child;
mod client;
mod pool;
mod process;
mod protocol;
mod watchdog;

pub use client::{compile_script, run_program};
