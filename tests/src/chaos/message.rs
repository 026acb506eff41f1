//! A consumed message, as the checker sees it.

#[derive(Debug, Clone, Default)]
pub struct ObservedMessage {
    pub id: String,
    pub etag: u64,
    /// `None` for a deletion.
    pub value: Option<u64>,
    /// The index among the messages that the script sends for one change.
    pub part_index: u64,
    pub partition: i32,
    pub offset: i64,
    /// `None` if the script calls neither `getPrevious()` nor `getChange()`.
    pub change_info: Option<ChangeInfo>,
}

/// What `getPrevious()` and `getChange()` returned to a script.
#[derive(Debug, Clone)]
pub struct ChangeInfo {
    pub previous_value: Option<u64>,
    pub operation: String,
    pub is_backfill: bool,
    pub transaction_id: Option<String>,
}
