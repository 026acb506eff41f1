//! Opens files and backups that a format 1 release has written. Every later release must read all of them.

mod contents;
mod delivery;
mod fixtures;
mod interruptions;
