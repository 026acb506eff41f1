//! The chaos campaign's checker accepts correct output, and detects each kind of wrong output.

use docflume_tests::chaos::ViolationKind::{
    Diverged, Duplicate, Lost, OutOfOrder, ReusedEtag, SplitTransaction, Torn, Unexpected, WrongChangeInfo,
    WrongPrevious,
};
use docflume_tests::chaos::{
    ChangeInfo, Coverage, DocumentStates, Expectation, History, Mutation, ObservedMessage, Version, ViolationKind,
    Violations, Write,
};

/// The backfilling script is added between the etags 2 and 4.
const BACKFILL: Coverage = Coverage::Backfill {
    min_etag: 2,
    max_etag: 4,
};

/// Its writes and the correct messages for them. The document `a` has the value 10 at etag 1 before the writes.
struct Scenario {
    writes: Vec<Write>,
    messages: Vec<ObservedMessage>,
    /// What another script has published.
    other_messages: Vec<ObservedMessage>,
    part_count: u64,
    coverage: Coverage,
}

impl Scenario {
    /// | Index | Etag | Change |
    /// |---|---|---|
    /// | 0 | 2 | `a` is updated |
    /// | 1, 2 | 3, 4 | `a` is updated and `b` is inserted, in one batch |
    /// | 3 | 5 | `a` is deleted |
    /// | 4 | 6 | `a` is created again |
    fn new() -> Self {
        let mut scenario = Self {
            writes: Vec::new(),
            messages: Vec::new(),
            other_messages: Vec::new(),
            part_count: 1,
            coverage: Coverage::EveryVersion,
        };
        scenario.add_write(vec![build_message("a", 2, Some(20), Some(10), "Update")]);
        scenario.add_write(vec![
            build_message("a", 3, Some(30), Some(20), "Update"),
            build_message("b", 4, Some(40), None, "Insert"),
        ]);
        scenario.add_write(vec![build_message("a", 5, None, Some(30), "Delete")]);
        scenario.add_write(vec![build_message("a", 6, Some(60), None, "Insert")]);
        scenario
    }

    /// The script backfills the state at etag 4.
    fn with_backfill() -> Self {
        let mut scenario = Self::new();
        scenario.coverage = BACKFILL;
        scenario.messages.remove(0);
        for message in &mut scenario.messages[..2] {
            convert_to_backfill(message);
        }
        scenario
    }

    /// Adds an acknowledged write and its `messages`, followed by a transaction marker.
    fn add_write(&mut self, messages: Vec<ObservedMessage>) {
        let build_mutation = |message: &ObservedMessage| Mutation {
            id: message.id.clone(),
            value: message.value,
        };
        let marker_count = self.writes.len();
        self.writes.push(Write {
            mutations: messages.iter().map(build_mutation).collect(),
            etags: Some(
                messages
                    .iter()
                    .map(|message| (message.id.clone(), message.etag))
                    .collect(),
            ),
        });
        for mut message in messages {
            message.offset = (self.messages.len() + marker_count) as i64;
            get_change_info(&mut message).transaction_id = Some(format!("transaction-{marker_count}"));
            self.messages.push(message);
        }
    }

    fn build_history(&self, violations: &mut Violations) -> History {
        let initial_states = DocumentStates::from([("a".into(), Version { etag: 1, value: 10 })]);
        let all_messages = self.other_messages.iter().chain(&self.messages);
        History::build(initial_states, &self.writes, all_messages, violations)
    }

    fn find_violations(&self) -> Vec<ViolationKind> {
        let mut violations = Violations::default();
        let history = self.build_history(&mut violations);
        let expectation = Expectation {
            script_name: "script".into(),
            id_prefix: String::new(),
            part_count: self.part_count,
            coverage: self.coverage,
        };
        expectation.check_messages(&history, &self.messages, &mut violations);
        violations.list_kinds()
    }
}

fn build_message(
    id: &str,
    etag: u64,
    value: Option<u64>,
    previous_value: Option<u64>,
    operation: &str,
) -> ObservedMessage {
    let change_info = ChangeInfo {
        previous_value,
        operation: operation.into(),
        is_backfill: false,
        transaction_id: None,
    };
    ObservedMessage {
        id: id.into(),
        etag,
        value,
        change_info: Some(change_info),
        ..ObservedMessage::default()
    }
}

fn get_change_info(message: &mut ObservedMessage) -> &mut ChangeInfo {
    message.change_info.as_mut().unwrap()
}

fn convert_to_backfill(message: &mut ObservedMessage) {
    *get_change_info(message) = ChangeInfo {
        previous_value: None,
        operation: "Insert".into(),
        is_backfill: true,
        transaction_id: None,
    };
}

#[track_caller]
fn assert_violations(mut scenario: Scenario, expected: &[ViolationKind], edit: impl FnOnce(&mut Scenario)) {
    assert_eq!(scenario.find_violations(), []);
    edit(&mut scenario);
    assert_eq!(scenario.find_violations(), expected);
}

#[test]
fn overwritten_version_and_deletion_must_be_published() {
    for index in [0, 3] {
        assert_violations(Scenario::new(), &[Lost], |scenario| {
            scenario.messages.remove(index);
        });
    }
}

#[test]
fn repeated_reordered_and_invented_messages_are_detected() {
    assert_violations(Scenario::new(), &[Duplicate], |scenario| {
        scenario.messages.push(scenario.messages[0].clone());
    });
    assert_violations(Scenario::new(), &[OutOfOrder], |scenario| scenario.messages.swap(3, 4));
    assert_violations(Scenario::new(), &[Unexpected], |scenario| {
        scenario.messages.push(build_message("a", 1, Some(10), None, "Insert"));
    });
    assert_violations(Scenario::new(), &[Lost, Unexpected], |scenario| {
        scenario.messages[0].value = Some(30);
    });
}

#[test]
fn batch_must_be_complete_and_in_one_transaction() {
    assert_violations(Scenario::new(), &[Lost, Torn], |scenario| {
        scenario.messages.remove(2);
    });
    assert_violations(Scenario::new(), &[Lost, Torn], |scenario| scenario.part_count = 2);
    assert_violations(Scenario::new(), &[SplitTransaction], |scenario| {
        scenario.messages[2].offset += 1
    });
    assert_violations(Scenario::new(), &[], |scenario| scenario.messages[2].partition = 1);
}

#[test]
fn previous_version_must_be_the_one_published_before() {
    for (index, previous_value) in [(0, None), (1, Some(10)), (3, None), (4, Some(30))] {
        assert_violations(Scenario::new(), &[WrongPrevious], |scenario| {
            get_change_info(&mut scenario.messages[index]).previous_value = previous_value;
        });
    }
}

#[test]
fn change_info_must_describe_the_change() {
    let edits: [fn(&mut ChangeInfo); 5] = [
        |info| info.operation = "Update".into(),
        |info| info.is_backfill = true,
        |info| info.transaction_id = None,
        |info| info.transaction_id = Some("transaction-0".into()),
        |info| info.transaction_id = Some("transaction-of-its-own".into()),
    ];
    for edit in edits {
        assert_violations(Scenario::new(), &[WrongChangeInfo], |scenario| {
            edit(get_change_info(&mut scenario.messages[2]));
        });
    }
}

#[test]
fn unacknowledged_write_may_appear_once_or_not_at_all() {
    assert_violations(Scenario::new(), &[], |scenario| {
        for write in &mut scenario.writes {
            write.etags = None;
        }
    });
    assert_violations(Scenario::new(), &[], |scenario| {
        scenario.writes[3].etags = None;
        scenario.messages.pop();
    });
    for (write_index, message) in [
        (2, build_message("a", 7, None, Some(60), "Delete")),
        (3, build_message("a", 7, Some(60), Some(60), "Update")),
    ] {
        assert_violations(Scenario::new(), &[Unexpected], |scenario| {
            scenario.writes[write_index].etags = None;
            scenario.messages.push(message);
        });
    }
}

#[test]
fn unacknowledged_write_must_be_atomic_and_the_same_for_all_scripts() {
    assert_violations(Scenario::new(), &[Torn], |scenario| {
        scenario.writes[1].etags = None;
        scenario.messages.remove(2);
    });
    assert_violations(Scenario::new(), &[Lost], |scenario| {
        scenario.writes[3].etags = None;
        scenario.other_messages.extend(scenario.messages.pop());
    });
}

#[test]
fn latest_state_may_merge_versions_but_must_converge() {
    for (etags, expected) in [
        ([4, 6].as_slice(), [].as_slice()),
        (&[2, 4], &[Diverged]),
        (&[4, 5], &[Diverged]),
        (&[6], &[Diverged]),
    ] {
        assert_violations(Scenario::new(), expected, |scenario| {
            scenario.coverage = Coverage::LatestState;
            scenario.messages.retain(|message| etags.contains(&message.etag));
        });
    }
}

#[test]
fn backfill_must_have_no_gap() {
    for index in [0, 1, 2] {
        assert_violations(Scenario::with_backfill(), &[Lost], |scenario| {
            scenario.messages.remove(index);
        });
    }
}

#[test]
fn backfill_must_not_overlap_the_live_changes() {
    assert_violations(Scenario::with_backfill(), &[Duplicate], |scenario| {
        let mut message = scenario.messages[3].clone();
        convert_to_backfill(&mut message);
        scenario.messages.push(message);
    });
    assert_violations(Scenario::with_backfill(), &[Unexpected], |scenario| {
        let mut message = Scenario::new().messages.remove(0);
        convert_to_backfill(&mut message);
        scenario.messages.insert(0, message);
    });
    assert_violations(Scenario::with_backfill(), &[WrongChangeInfo], |scenario| {
        convert_to_backfill(&mut scenario.messages[3]);
    });
}

#[test]
fn store_must_keep_each_acknowledged_write() {
    assert_violations(Scenario::new(), &[Unexpected, ReusedEtag], |scenario| {
        let message = build_message("c", 6, Some(70), None, "Insert");
        scenario.add_write(vec![message]);
    });

    let mut violations = Violations::default();
    let history = Scenario::new().build_history(&mut violations);
    let mut states = DocumentStates::from([
        ("a".into(), Version { etag: 6, value: 60 }),
        ("b".into(), Version { etag: 4, value: 40 }),
    ]);
    history.check_final_states("the database", "", &states, &mut violations);
    assert_eq!(violations.list_kinds(), []);
    states.remove("b");
    history.check_final_states("the database", "", &states, &mut violations);
    assert_eq!(violations.list_kinds(), [Diverged]);
}
