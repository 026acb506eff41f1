//! Prints what a change to a task resends, discards and deletes, and prompts for confirmation.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};
use clap::Args;
use docflume_api::TaskChange;
use docflume_client::Database;

use crate::output::print_notices;

#[derive(Args, Clone, Copy)]
pub struct Confirmation {
    /// Do not ask before resending, discarding or deleting
    #[arg(long = "yes", short = 'y')]
    is_confirmed: bool,
}

impl Confirmation {
    /// Prints the effects of `change`, and confirms them.
    pub fn confirm_change(self, database: &Database, change: &TaskChange) -> Result<()> {
        let preview = database.preview_change(change)?;
        self.confirm_effects(&preview.notices, !preview.needs_confirmation)
    }

    /// Prints `notices`. If standard input is a terminal, any notice causes a prompt. Otherwise the call fails unless
    /// the effects are implied by the command (`is_implied`).
    pub fn confirm_effects(self, notices: &[String], is_implied: bool) -> Result<()> {
        print_notices(notices);
        if self.is_confirmed || notices.is_empty() {
            return Ok(());
        }
        if !stdin().is_terminal() {
            ensure!(
                is_implied,
                "nothing was changed: repeat the command with --yes to confirm"
            );
            return Ok(());
        }
        eprint!("Continue? [y/N] ");
        let mut response = String::new();
        stdin().read_line(&mut response)?;
        let is_accepted = matches!(&*response.trim().to_lowercase(), "y" | "yes");
        ensure!(is_accepted, "nothing was changed");
        Ok(())
    }
}
