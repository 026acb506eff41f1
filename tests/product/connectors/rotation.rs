//! Files that are rotated, copied, overwritten or deleted while a task reads them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use docflume::{Database, FilesTask, ParkedSelection};
use docflume_common::Position;
use docflume_store::{Command, Progress, StagedBatch};
use docflume_tests::Broker;
use fastrand::Rng;
use reqwest::Url;
use serde_json::json;

use super::files::{append_to_file, build_files_task, build_scripted_files_task, open_store};
use crate::test_database::TestDatabase;

/// Builds a task for which no file becomes idle during a test, so that it publishes no unterminated line.
fn build_long_timeout_task(database: &TestDatabase) -> FilesTask {
    FilesTask {
        finished_after_seconds: 600,
        ..build_files_task(database)
    }
}

/// Replaces the file at `path` with a new file that has `content`, in one rename.
fn replace_atomically(path: &Path, content: impl AsRef<[u8]>) {
    let temporary_path = path.with_file_name(".temporary");
    fs::write(&temporary_path, content).unwrap();
    fs::rename(temporary_path, path).unwrap();
}

/// Generates lines that start with consecutive numbers.
struct LineGenerator {
    random: Rng,
    line_count: u64,
}

impl LineGenerator {
    fn generate_lines(&mut self) -> String {
        let mut text = String::new();
        for _ in 0..self.random.u64(1..40) {
            text += &format!("{} {}\n", self.line_count, "·".repeat(self.random.usize(..60)));
            self.line_count += 1;
        }
        text
    }
}

#[derive(Debug, Clone, Copy)]
enum FileChange {
    Rename,
    CopyTruncate,
    ReplaceWithCopy,
    ReplaceWithNewContent,
    Overwrite,
}

impl FileChange {
    const ALL: [Self; 5] = [
        Self::Rename,
        Self::CopyTruncate,
        Self::ReplaceWithCopy,
        Self::ReplaceWithNewContent,
        Self::Overwrite,
    ];

    /// A change that preserves the content first appends lines, which the task may not have read when it happens.
    fn apply_to_file(self, path: &Path, rotated_path: &Path, generator: &mut LineGenerator, delay: Duration) {
        let new_lines = generator.generate_lines();
        match self {
            Self::Rename => {
                append_to_file(path, new_lines);
                fs::rename(path, rotated_path).unwrap();
            }
            Self::CopyTruncate => {
                append_to_file(path, new_lines);
                fs::copy(path, rotated_path).unwrap();
                thread::sleep(delay);
                fs::write(path, "").unwrap();
            }
            Self::ReplaceWithCopy => {
                append_to_file(path, new_lines);
                replace_atomically(path, fs::read(path).unwrap());
            }
            Self::ReplaceWithNewContent => replace_atomically(path, new_lines),
            Self::Overwrite => fs::write(path, new_lines).unwrap(),
        }
    }
}

#[test]
fn random_file_changes_do_not_lose_duplicate_or_reorder_lines() {
    thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || run_random_file_changes(seed));
        }
    });
}

fn run_random_file_changes(seed: u64) {
    let database = TestDatabase::new().with_single_partition();
    let mut generator = LineGenerator {
        random: Rng::with_seed(seed),
        line_count: 0,
    };
    let pattern = if seed.is_multiple_of(2) { "*" } else { "*.log" };
    let task_id = database.start_task(FilesTask {
        pattern: pattern.into(),
        ..build_files_task(&database)
    });
    for step in 0..25 {
        let path = database
            .get_files_directory()
            .join(format!("{}.log", generator.random.u8(..2)));
        let rotated_path = PathBuf::from(format!("{}.{step}", path.display()));
        append_to_file(&path, generator.generate_lines());
        database.wait_for_records(task_id, generator.line_count);

        let is_disabled = generator.random.bool();
        let change = FileChange::ALL[usize::from(generator.random.u8(..5))];
        let delay = Duration::from_micros(generator.random.u64(..600));
        database.set_task_enabled(task_id, !is_disabled).unwrap();
        change.apply_to_file(&path, &rotated_path, &mut generator, delay);
        thread::sleep(delay);
        append_to_file(&path, generator.generate_lines());
        database.set_task_enabled(task_id, true).unwrap();
        println!("seed {seed}, step {step}, change {change:?}, disabled {is_disabled}");
        database.wait_for_records(task_id, generator.line_count);
    }
    let parse_number = |line: &String| line.split(' ').next().unwrap().parse::<u64>().unwrap();
    let numbers = Vec::from_iter(
        database
            .wait_for_values(generator.line_count as usize)
            .iter()
            .map(parse_number),
    );
    assert_eq!(numbers, Vec::from_iter(0..generator.line_count), "seed {seed}");
}

#[test]
fn logs_rotated_while_the_task_is_disabled_are_read_but_older_logs_and_backups_are_not() {
    let database = TestDatabase::new().with_single_partition();
    let log_path = database.get_files_directory().join("a.log");
    let build_rotated_path = |suffix: &str| log_path.with_file_name(format!("a.log{suffix}"));
    append_to_file(&build_rotated_path(".9"), "before the task\n");
    append_to_file(&log_path, "0\n");
    let task_id = database.start_task(FilesTask {
        pattern: "*.log".into(),
        ..build_files_task(&database)
    });
    database.wait_for_records(task_id, 1);

    database.set_task_enabled(task_id, false).unwrap();
    for (suffix, line) in [(".1", "1\n"), ("-2027-01-04", "2\n")] {
        fs::rename(&log_path, build_rotated_path(suffix)).unwrap();
        append_to_file(&log_path, line);
    }
    fs::copy(&log_path, build_rotated_path(".2")).unwrap();
    fs::write(&log_path, "3\n").unwrap();
    for suffix in [".3", ".bak"] {
        fs::copy(&log_path, build_rotated_path(suffix)).unwrap();
    }
    // This unterminated line is published only once the files above have been idle for long enough to be classified.
    append_to_file(&log_path.with_file_name("z.log"), "4");
    database.set_task_enabled(task_id, true).unwrap();
    database.wait_for_records(task_id, 5);

    fs::rename(&log_path, build_rotated_path(".4")).unwrap();
    fs::write(&log_path, "5").unwrap();
    let mut values = database.wait_for_values(6);
    values.sort();
    assert_eq!(values, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn files_with_a_common_long_header_are_read_exactly_once_in_every_rotation_style() {
    let cases = [
        ("d.csv", "d.csv.N"),
        ("*", "d.csv.N"),
        ("*.csv", "d.N.csv"),
        ("*.csv", "d-2027-01-0N.csv"),
        ("*.csv", "old/d.csv.N"),
    ];
    thread::scope(|scope| {
        for (pattern, name_template) in cases {
            scope.spawn(move || {
                for uses_copy in [false, true] {
                    check_rotation_with_long_header(pattern, name_template, uses_copy);
                }
            });
        }
    });
}

/// `name_template` is the path of a rotated file, with `N` for its number.
fn check_rotation_with_long_header(pattern: &str, name_template: &str, uses_copy: bool) {
    let database = TestDatabase::new().with_single_partition();
    let directory = database.get_files_directory();
    let path = directory.join("d.csv");
    let header = "column,".repeat(200);
    fs::create_dir(directory.join("old")).unwrap();
    append_to_file(&path, format!("{header}\n0\n1\n"));
    let task_id = database.start_task(FilesTask {
        pattern: pattern.into(),
        skip_lines: 1,
        ..build_files_task(&database)
    });
    database.wait_for_records(task_id, 2);

    database.set_task_enabled(task_id, false).unwrap();
    append_to_file(&path, "2\n");
    for (rotation_number, line) in [("2", 3), ("1", 4)] {
        // Rotated files are ordered by modification time.
        thread::sleep(Duration::from_millis(20));
        let rotated_path = directory.join(name_template.replace('N', rotation_number));
        if uses_copy {
            fs::copy(&path, rotated_path).unwrap();
        } else {
            fs::rename(&path, rotated_path).unwrap();
        }
        fs::write(&path, format!("{header}\n{line}\n")).unwrap();
    }
    database.set_task_enabled(task_id, true).unwrap();

    let mut values = database.wait_for_values(5);
    let is_order_guaranteed = name_template.starts_with("d.csv");
    if !is_order_guaranteed {
        values.sort();
    }
    assert_eq!(
        values,
        ["0", "1", "2", "3", "4"],
        "{pattern}, {name_template}, copy: {uses_copy}"
    );
}

#[test]
fn file_rewritten_in_place_or_by_an_editor_publishes_only_its_new_lines() {
    let database = TestDatabase::new().with_single_partition();
    let path = database.get_files_directory().join("a");
    let build_content = |line_count: usize| String::from_iter((0..line_count).map(|index| format!("{index:0100}\n")));
    append_to_file(&path, build_content(20));
    let task_id = database.start_task(build_long_timeout_task(&database));
    let mut expected_count = 20;
    // Once a later line of another file has been published, the task has processed the current state of `path`.
    let mut assert_new_line_count = |new_line_count: u64| {
        append_to_file(&path.with_file_name("other"), "other\n");
        expected_count += new_line_count + 1;
        database.wait_for_records(task_id, expected_count);
    };
    assert_new_line_count(0);

    let content = build_content(21).into_bytes();
    let mut writer = File::create(&path).unwrap();
    for range in [0..0, 0..200, 200..1500] {
        writer.write_all(&content[range]).unwrap();
        assert_new_line_count(0);
    }
    writer.write_all(&content[1500..]).unwrap();
    assert_new_line_count(1);

    fs::rename(&path, path.with_file_name("a~")).unwrap();
    let content_prefix = build_content(12);
    let mut editor = append_to_file(&path, &content_prefix);
    assert_new_line_count(0);
    editor
        .write_all(&build_content(22).as_bytes()[content_prefix.len()..])
        .unwrap();
    assert_new_line_count(1);

    // A log that is truncated while its writer has it open gets a different prefix, and is read without delay.
    File::create(&path).unwrap();
    let _logger = append_to_file(&path, "2027-01-04 13:00:00 a line of a new log\n");
    assert_new_line_count(1);
}

#[test]
fn unread_bytes_of_a_removed_file_are_reported_unless_another_file_contains_them() {
    for is_disabled in [false, true] {
        let database = TestDatabase::new().with_single_partition();
        let build_path = |file_name: &str| database.get_files_directory().join(file_name);
        let outside_path = database.get_database_directory().join("moved");
        for file_name in ["deleted", "overwritten", "renamed", "replaced", "truncated"] {
            append_to_file(&build_path(file_name), format!("{file_name}\nhalf"));
        }
        let task_id = database.start_task(build_long_timeout_task(&database));
        database.wait_for_records(task_id, 5);

        database.set_task_enabled(task_id, !is_disabled).unwrap();
        fs::rename(build_path("renamed"), build_path("other")).unwrap();
        replace_atomically(&build_path("replaced"), "replaced\nhalf");
        fs::copy(build_path("truncated"), build_path("truncated.1")).unwrap();
        fs::write(build_path("truncated"), "").unwrap();
        fs::write(build_path("overwritten"), "something else\n").unwrap();
        fs::rename(build_path("deleted"), &outside_path).unwrap();
        database.set_task_enabled(task_id, true).unwrap();
        let dead_letters = database.wait_for_dead_letters(task_id, &["at least 4 bytes unread"; 2]);
        for url_suffix in ["/deleted ", "/overwritten "] {
            assert!(
                dead_letters
                    .iter()
                    .any(|dead_letter| dead_letter.error.contains(url_suffix)),
                "{dead_letters:?}"
            );
        }

        // A file that reappears is read from its stored offset.
        fs::rename(outside_path, build_path("deleted")).unwrap();
        for file_name in ["deleted", "other", "replaced", "truncated.1"] {
            append_to_file(&build_path(file_name), "\n");
        }
        database.wait_for_records(task_id, 12);
        assert_eq!(database.wait_for_values(10)[6..], ["half"; 4]);
    }
}

#[test]
fn unread_bytes_are_reported_after_a_second_overwrite_and_after_an_incomplete_copy() {
    let database = TestDatabase::new().with_single_partition();
    let overwritten_path = database.get_files_directory().join("twice");
    let log_path = database.get_files_directory().join("log");
    append_to_file(&overwritten_path, "one\nhalf");
    append_to_file(&log_path, "two\nhalf of it");
    let task_id = database.start_task(build_long_timeout_task(&database));
    database.wait_for_records(task_id, 2);
    for (expected_count, content) in [(3, "three\n"), (4, "four\n")] {
        fs::write(&overwritten_path, content).unwrap();
        database.wait_for_status(task_id, content, |status| status.documents_processed == expected_count);
    }
    database.wait_for_dead_letters(task_id, &["4 bytes unread, from byte 4"]);

    fs::write(log_path.with_file_name("log.1"), "two\nhalf").unwrap();
    fs::write(&log_path, "").unwrap();
    database.wait_for_dead_letters(task_id, &["/twice", "6 bytes unread, from byte 8"]);
}

#[test]
fn dead_letters_at_the_same_offset_of_an_overwritten_file_have_distinct_ids() {
    let mut database = TestDatabase::new().with_single_partition();
    let path = database.get_files_directory().join("a");
    let failing_script = "if (this.Text) throw new Error(this.Text); loadToTOPIC(this)";
    let task_id = database.start_task(build_scripted_files_task(&database, failing_script));
    for (expected_count, line) in [(1, "one\n"), (2, "two\n")] {
        fs::write(&path, line).unwrap();
        database.wait_for_records(task_id, expected_count);
    }
    database.wait_for_dead_letters(task_id, &["one", "two"]);

    // The ids stay distinct in a database that is restored from a backup.
    let backup_path = database.get_database_directory().join("backup");
    database.back_up(&backup_path).unwrap();
    database.close();
    fs::rename(&backup_path, backup_path.with_file_name(Database::FILE_NAME)).unwrap();
    database.reopen();
    database.set_task_enabled(task_id, true).unwrap();
    fs::write(&path, "six\n").unwrap();
    let dead_letters = database.wait_for_dead_letters(task_id, &["one", "two", "six"]);

    let select_entry = |index: usize| ParkedSelection::for_documents([&dead_letters[index].document_id]);
    assert_eq!(database.discard_dead_letters(task_id, &select_entry(0)).unwrap(), 1);
    database
        .update_task(task_id, build_scripted_files_task(&database, "loadToTOPIC(this)"), &[])
        .unwrap();
    assert_eq!(database.retry_dead_letters(task_id, &select_entry(2)).unwrap().count, 1);
    database.wait_for_dead_letters(task_id, &["two"]);
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();

    let events = Broker::get_shared().wait_for_events(&database.topic, 2);
    let messages = Vec::from_iter(events.iter().map(|event| (&event.key, event.parse_json())));
    let expected_key = &dead_letters[0].document_id;
    assert_eq!(
        messages,
        ["six", "two"].map(|text| (expected_key, json!({ "Text": text })))
    );
    assert_ne!(events[0].get_header("ce_id"), events[1].get_header("ce_id"));
}

#[test]
fn lines_at_the_same_offset_of_a_rotated_file_have_distinct_event_ids() {
    let database = TestDatabase::new().with_single_partition();
    let path = database.get_files_directory().join("a");
    let task_id = database.start_task(build_scripted_files_task(&database, "loadToTOPIC(this)"));
    append_to_file(&path, "pay 1\n");
    database.wait_for_records(task_id, 1);
    fs::rename(&path, path.with_file_name("a.1")).unwrap();
    fs::write(&path, "pay 1\n").unwrap();
    database.wait_for_records(task_id, 2);
    fs::write(&path, "pay 2\n").unwrap();
    let events = Broker::get_shared().wait_for_events(&database.topic, 3);
    let event_ids: HashSet<_> = events.iter().map(|event| event.get_header("ce_id")).collect();
    assert_eq!(event_ids.len(), 3);
}

#[test]
fn position_is_removed_once_its_file_has_been_missing_for_thirty_days() {
    let mut database = TestDatabase::new().with_single_partition();
    let task_id = database.start_task(build_files_task(&database).into_disabled());
    // A task's only script has the ID after the task's.
    let cursor_id = task_id + 1;
    database.close();

    let now_seconds = UNIX_EPOCH.elapsed().unwrap().as_secs();
    let build_checkpoint = |age_days: u64| json!({ "seen": now_seconds - age_days * 86_400 }).to_string();
    let details = [
        ("file:29", build_checkpoint(29)),
        ("file:31", build_checkpoint(31)),
        ("named:a", "file:31".into()),
    ];
    let mut progress = Progress::default();
    for (stream, detail) in details {
        progress.records.positions.insert(
            stream.into(),
            Some(Position {
                offset: 1,
                detail: detail.into(),
            }),
        );
    }
    let store = open_store(&database);
    let lease = store.claim_cursor(cursor_id).unwrap();
    let batch = StagedBatch {
        id: 1,
        receipt: None,
        progress,
    };
    store.submit(Command::Stage(lease, batch)).wait().unwrap();
    store.submit(Command::Confirm(lease, 1)).wait().unwrap();
    drop(store);

    database.reopen();
    database.set_task_enabled(task_id, true).unwrap();
    // An unterminated line is published only after its file has been idle, long after the first listing has ended
    // and the garbage collector has run.
    let new_path = database.get_files_directory().join("b");
    append_to_file(&new_path, "line");
    database.wait_for_records(task_id, 1);
    database.close();

    let store = open_store(&database);
    let snapshot = store.take_snapshot().unwrap();
    let mut streams = snapshot.list_streams(cursor_id, "", usize::MAX).unwrap();
    let new_path_key = format!(
        "named:{}",
        Url::from_file_path(new_path.canonicalize().unwrap()).unwrap()
    );
    let new_identity = snapshot.get_position(cursor_id, &new_path_key).unwrap().unwrap().detail;
    streams.retain(|stream| *stream != new_path_key && **stream != *new_identity);
    assert_eq!(streams, ["file:29", "started"]);
}

#[test]
fn files_with_identical_content_are_each_published_once() {
    let mut database = TestDatabase::new().with_single_partition();
    let directory = database.get_files_directory();
    for index in 0..2500 {
        append_to_file(&directory.join(format!("{}/{index}", index % 7)), "same\n");
    }
    let task_id = database.start_task(FilesTask {
        batch_size: 700,
        ..build_files_task(&database)
    });
    database.wait_for_records(task_id, 2500);
    database.reopen();
    fs::remove_file(directory.join("0/0")).unwrap();
    append_to_file(&directory.join("0/again"), "same\n");
    database.wait_for_records(task_id, 1);
    fs::remove_file(directory.join("1/1")).unwrap();
    append_to_file(&directory.join("1/1"), "same\nmore\n");
    database.wait_for_records(task_id, 3);
    assert_eq!(database.wait_for_values(2503).len(), 2503);
}
