//! Task definitions, status and the other types that the library, the server and the client share.
//!
//! Their JSON follows RavenDB's conventions: PascalCase names, enums as strings, and `null` for an unset value.

mod acls;
mod backfill;
mod change;
mod choice;
mod connection;
mod dead_letters;
mod dry_run;
mod error;
mod parse;
mod server;
mod status;
mod tasks;

pub use acls::{Acls, AclsRequest, Grant, GrantCheck, TaskTest};
pub use backfill::{BackfillRequest, BackfillResult, ScriptBackfill};
pub use change::{ChangePreview, ScriptChange, TaskChange};
pub use choice::is_spelling_of;
pub use connection::{
    BrokerType, ConnectionFailure, ConnectionString, ConnectionTest, ConnectionType, KafkaSettings, ServiceSettings,
};
pub use dead_letters::{ParkedCount, ParkedDocument, ParkedGap, ParkedRecord, ParkedRetry, ParkedSelection};
pub use dry_run::{
    RecordTest, RecordTestResult, ScriptTest, ScriptTestResult, TestedActions, TestedAttributes, TestedError,
    TestedMessage, TestedPut, TestedQueue,
};
pub use error::{Diagnostic, ErrorCode, ErrorReply};
pub use parse::parse_definition;
pub use server::{
    Backup, CollectionStats, Compaction, Count, DatabaseNames, PutResult, Results, TailRequest, TailedEvent, Version,
};
pub use status::{Fault, Health, Retention, ScriptStatus, TaskState, TaskStatus, Tier};
pub use tasks::*;
