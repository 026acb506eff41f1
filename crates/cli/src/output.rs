//! Prints a command's result as text, as a table or as JSON.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};
use serde::Serialize;

const COLUMN_GAP_WIDTH: u16 = 2;
const BYTES_PER_MEGABYTE: f64 = 1e6;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long = "json", global = true)]
    pub is_json: bool,
}

impl Output {
    /// Prints `value` as JSON if `--json` is set, and otherwise the text that `format_text` returns for it.
    pub fn print_value<T: Serialize + ?Sized>(self, value: &T, format_text: impl FnOnce(&T) -> String) -> Result<()> {
        let text = if self.is_json {
            serde_json::to_string(value)?
        } else {
            sanitize_text(&format_text(value))
        };
        print_line(&text)
    }

    pub fn print_message(self, message: &str) -> Result<()> {
        self.print_value(&serde_json::json!({ "Message": message }), |_| message.into())
    }
}

/// Unlike `println!`, it returns an error if standard output is closed.
pub fn print_line(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Prints each of `notices` as a line on standard error.
pub fn print_notices(notices: &[String]) {
    for notice in notices {
        eprintln!("{}", sanitize_text(notice));
    }
}

/// Replaces control characters other than LF and tab, so that stored text cannot inject terminal escape sequences.
pub fn sanitize_text(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    text.replace(is_unsafe, "\u{fffd}")
}

pub fn format_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP_WIDTH));
    }
    table.trim_fmt()
}

pub fn format_megabytes(size_bytes: u64) -> String {
    format!("{:.1} MB", size_bytes as f64 / BYTES_PER_MEGABYTE)
}
