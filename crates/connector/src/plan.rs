//! What a connector declares about one script of a task. The pipeline knows a task only through this.

use std::time::Duration;

use docflume_api::{ErrorPolicy, Format, Formats, Guarantee, MAIN_SCRIPT_NAME, Queue, StartFrom};

/// Any change to a plan restarts its script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptPlan {
    pub name: String,
    /// The JavaScript source. Without one, each record is converted from `input_format` to `output_format`.
    pub script_source: Option<String>,
    /// Whether this script is disabled, regardless of its task.
    pub is_disabled: bool,

    pub input: Endpoint,
    pub input_format: Format,
    /// The collections that an input of [`Endpoint::Documents`] reads.
    pub collections: CollectionFilter,
    /// Whether an input of [`Endpoint::Documents`] reads every version of a document instead of only its latest state.
    pub reads_every_version: bool,
    /// Whether an input of [`Endpoint::Documents`] skips the documents that exist when it starts to read a collection.
    pub skips_backfill: bool,
    /// Where an input of [`Endpoint::Kafka`] starts in a topic in which it has no position.
    pub start_from: StartFrom,
    /// Names an input of [`Endpoint::Connector`], as in `the stream 'orders'`. The preview of a change that alters this
    /// description reports that the input is read from its start.
    pub input_description: Option<String>,
    /// The topic of the record in a dry run. The default is the first of `topics`.
    pub sample_topic: Option<&'static str>,
    /// Whether a value that consists of white space is skipped instead of decoded.
    pub skips_blank_values: bool,
    /// Whether the source's start position depends on the time of its first read. If so, the pipeline stores that
    /// position even while the destination is unreachable.
    pub pins_start_position: bool,
    pub tombstone_policy: TombstonePolicy,

    pub output: Endpoint,
    pub output_format: Format,
    /// The topics that the script reads, or those that it writes without JavaScript.
    pub topics: Vec<String>,
    /// The options of output topics. A name may be a pattern: see [`find_queue`](crate::find_queue).
    pub queues: Vec<Queue>,
    /// Whether JSON that is decoded from Avro has the tags that [`remove_union_tags`](crate::remove_union_tags)
    /// removes.
    pub uses_removable_union_tags: bool,

    pub batch_limits: BatchLimits,
    /// The guarantee that the task is configured with.
    pub guarantee: Guarantee,
    /// Why the destination delivers at least once whatever `guarantee` is.
    pub at_least_once_reason: Option<&'static str>,
    pub error_policy: ErrorPolicy,
    /// Whether documents wait behind a dead letter that has the same Kafka key.
    pub keeps_key_order: bool,
    /// Whether the destination orders writes by [`Record::read_at_micros`](crate::Record::read_at_micros). If so, the
    /// pipeline makes a high-water mark of those timestamps durable before it sends their records.
    pub orders_writes_by_timestamp: bool,
}

/// The input or the output of a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// The documents of the database.
    Documents,
    /// The source or the destination of the [`Broker`](crate::Broker).
    Kafka,
    /// The source or the destination of the task's [`Connector`](crate::Connector).
    Connector,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CollectionFilter {
    All,
    Named(Vec<String>),
}

/// How the pipeline handles a record with a null value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TombstonePolicy {
    /// Passes it to the destination, or to a script that handles deletes.
    Forward,
    Skip,
    /// Treats it as a bad record. The error names `enabling_setting`, which would make the task accept it.
    Reject {
        enabling_setting: &'static str,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchLimits {
    pub max_item_count: usize,
    pub max_bytes: usize,
    /// The maximum time between the first item of a batch and its delivery. If set, a batch waits this long to fill,
    /// and `max_bytes` is not reduced by the [`BatchBudget`](crate::BatchBudget).
    pub linger: Option<Duration>,
}

impl Default for BatchLimits {
    fn default() -> Self {
        Self {
            max_item_count: 32_768,
            max_bytes: 6 << 20,
            linger: None,
        }
    }
}

impl ScriptPlan {
    /// Creates a plan without JavaScript. Its formats are those of `formats`, and JSON where that has none.
    pub fn new(name: &str, input: Endpoint, output: Endpoint, formats: &Formats) -> Self {
        Self {
            name: name.into(),
            script_source: None,
            is_disabled: false,
            input,
            input_format: formats.input.unwrap_or(Format::Json),
            collections: CollectionFilter::Named(Vec::new()),
            reads_every_version: false,
            skips_backfill: false,
            start_from: StartFrom::default(),
            input_description: None,
            sample_topic: None,
            skips_blank_values: false,
            pins_start_position: false,
            tombstone_policy: TombstonePolicy::Forward,
            output,
            output_format: formats.output.unwrap_or(Format::Json),
            topics: Vec::new(),
            queues: Vec::new(),
            uses_removable_union_tags: false,
            batch_limits: BatchLimits::default(),
            guarantee: Guarantee::default(),
            at_least_once_reason: None,
            error_policy: ErrorPolicy::Park,
            keeps_key_order: false,
            orders_writes_by_timestamp: false,
        }
    }

    /// Creates the plan of a task that publishes a connector's raw records, either to `topic` or through
    /// `script_source`.
    ///
    /// The default input format is bytes, unless the task converts records to another format without a script. The
    /// default output format is JSON from a script, and otherwise the input format.
    pub fn for_raw_source(topic: &str, script_source: Option<&str>, formats: &Formats) -> Self {
        let has_script = script_source.is_some();
        let converts_records = !has_script && formats.output.is_some_and(|output| output != Format::Bytes);
        let input_format = formats
            .input
            .unwrap_or(if converts_records { Format::Json } else { Format::Bytes });
        let output_format = formats
            .output
            .unwrap_or(if has_script { Format::Json } else { input_format });
        Self {
            script_source: script_source.map(String::from),
            input_format,
            output_format,
            topics: if topic.is_empty() {
                Vec::new()
            } else {
                vec![topic.into()]
            },
            ..Self::new(MAIN_SCRIPT_NAME, Endpoint::Connector, Endpoint::Kafka, formats)
        }
    }

    pub fn deletes_after_push(&self) -> bool {
        self.queues.iter().any(|queue| queue.delete_processed_documents)
    }
}
