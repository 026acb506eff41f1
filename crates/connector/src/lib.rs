//! The traits that a connector implements, and the types that it exchanges with the pipeline.
//!
//! A [`Connector`] serves one task type. It validates the definition, describes each script in a [`ScriptPlan`], and
//! opens a [`Source`] or a [`Destination`]. Its crate adds it to a [`ConnectorRegistry`].

mod batch_budget;
mod broker;
mod clock;
mod cloud;
mod codec;
mod connector;
mod context;
mod destination;
mod error;
mod file_access;
mod item;
mod plan;
mod queues;
mod record;
mod registry;
mod runtime;
mod scalars;
mod service;
mod shutdown;
mod source;
mod unavailable_topic;
mod union_tags;
mod validation;

pub use batch_budget::{BatchBudget, BudgetShare};
pub use broker::{Broker, MessagePreview, Tail};
pub use bytes::Bytes;
pub use clock::RecordClock;
pub use cloud::{CredentialSource, is_host_label, select_credential_source};
pub use codec::{Codec, CodecProvider, ConversionError, MessagePart, VALUE_SCHEMA_HEADER, get_schema_tag};
pub use connector::{Connector, downcast_task, downcast_task_mut};
pub use context::ConnectorContext;
pub use destination::{Destination, Receipts, RecoveryOutcome};
pub use error::{ConnectorError, Rejection, format_error_chain};
pub use file_access::{FileAccess, SampleOutput, resolve_symbolic_links};
pub use item::{Item, Message, PositionUpdate};
pub use plan::{BatchLimits, CollectionFilter, Endpoint, ScriptPlan, TombstonePolicy};
pub use queues::{find_named_queue, find_queue, is_topic_pattern};
pub use record::{Headers, Record};
pub use registry::{ConnectorRegistry, HostAccess, RegisterFunction};
pub use runtime::ConnectorRuntime;
pub use scalars::{parse_real, parse_timestamp, trim_zero_fraction};
pub use service::{ConnectionError, Service};
pub use shutdown::ShutdownSignal;
pub use source::{Lag, POLL_TIMEOUT, PositionReader, Source};
pub use unavailable_topic::{UnavailableCause, UnavailableTopic};
pub use union_tags::{REMOVABLE_TAG_PREFIX, UNION_TYPE_MEMBER, remove_union_tags};
pub use validation::{
    assign_script_names, build_format_error, check_distinct_names, check_json_output, check_name, check_range,
    check_topic_list, check_topic_or_script, check_topic_setting,
};
