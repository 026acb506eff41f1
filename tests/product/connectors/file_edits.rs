//! Edits of a text-files task's settings, and retries of its dead letters.

use docflume::{FilesTask, ParkedSelection};

use super::files::{append_to_file, build_files_task, encode_utf16};
use crate::test_database::TestDatabase;

#[test]
fn raised_skip_lines_applies_only_to_files_that_have_not_been_started() {
    let database = TestDatabase::new().with_single_partition();
    let started_path = database.get_files_directory().join("started");
    append_to_file(&started_path, "1\n");
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_records(task_id, 1);
    let updated_task = FilesTask {
        skip_lines: 2,
        ..build_files_task(&database)
    };
    database.update_task(task_id, updated_task, &[]).unwrap();
    append_to_file(&started_path, "2\n3\n");
    assert_eq!(database.wait_for_values(2)[1], "2");
    append_to_file(&database.get_files_directory().join("new"), "title\nheader\n4\n");
    assert_eq!(database.wait_for_values(4), ["1", "2", "3", "4"]);
}

#[test]
fn retry_decodes_a_dead_letter_with_the_corrected_encoding() {
    let database = TestDatabase::new().with_single_partition();
    let long_prefix = "x".repeat(100_000);
    append_to_file(
        &database.get_files_directory().join("a"),
        [b"caf\xe9\n", long_prefix.as_bytes(), b"\xe9\n"].concat(),
    );
    append_to_file(
        &database.get_files_directory().join("b"),
        b"\xef\xbb\xbfbyte order mark \xe9\n",
    );
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_dead_letters(task_id, &["is not UTF-8"; 3]);

    let updated_task = FilesTask {
        encoding: "shift_jis".into(),
        ..build_files_task(&database)
    };
    database.update_task(task_id, updated_task, &[]).unwrap();
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_dead_letters(
        task_id,
        &["/a is not Shift_JIS", "/a is not Shift_JIS", "/b is not UTF-8"],
    );

    let updated_task = FilesTask {
        encoding: "windows-1252".into(),
        ..build_files_task(&database)
    };
    database.update_task(task_id, updated_task, &[]).unwrap();
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_dead_letters(task_id, &["/b is not UTF-8"]);
    assert_eq!(database.wait_for_values(2), ["café".to_owned(), long_prefix + "é"]);
}

#[test]
fn retry_publishes_the_whole_line_after_max_line_bytes_is_raised() {
    let database = TestDatabase::new().with_single_partition();
    let long_line = "x".repeat(200_000);
    append_to_file(&database.get_files_directory().join("a"), format!("{long_line}\n"));
    let task_id = database.start_task(FilesTask {
        max_line_bytes: 100,
        ..build_files_task(&database)
    });
    database.wait_for_dead_letters(task_id, &["MaxLineBytes"]);
    database.update_task(task_id, build_files_task(&database), &[]).unwrap();
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_dead_letters(task_id, &[]);
    assert_eq!(database.wait_for_values(1), [long_line]);
}

#[test]
fn line_above_the_largest_max_line_bytes_is_never_published_truncated() {
    let database = TestDatabase::new().with_single_partition();
    append_to_file(
        &database.get_files_directory().join("a"),
        "x".repeat(17 << 20) + "\nnext\n",
    );
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_dead_letters(task_id, &["MaxLineBytes"]);
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_records(task_id, 3);
    assert_eq!(database.wait_for_values(1), ["next"]);
}

#[test]
fn utf16_without_a_byte_order_mark_is_read_whole_after_the_encoding_is_corrected() {
    type EncodeUnit = fn(u16) -> [u8; 2];
    let cases: [(&str, EncodeUnit); 2] = [("utf-16le", u16::to_le_bytes), ("utf-16be", u16::to_be_bytes)];
    for (encoding, encode_unit) in cases {
        let database = TestDatabase::new().with_single_partition();
        append_to_file(
            &database.get_files_directory().join("a"),
            encode_utf16("one\r\n\u{10a}\r\n", encode_unit),
        );
        let task_id = database.start_task(build_files_task(&database));
        database.wait_for_dead_letters(task_id, &["UTF-16"]);
        let updated_task = FilesTask {
            encoding: encoding.into(),
            ..build_files_task(&database)
        };
        database.update_task(task_id, updated_task, &[]).unwrap();
        assert_eq!(database.wait_for_values(2), ["one", "\u{10a}"]);
    }
}
