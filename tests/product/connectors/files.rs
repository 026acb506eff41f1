//! How a text-files task splits, decodes and publishes the lines of local files and objects.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use docflume::{
    ConnectionFailure, ConnectionString, Database, ErrorCode, FilesTask, Format, Formats, ObjectStorageTask,
    ParkedSelection,
};
use docflume_pipeline::DurableStore;
use docflume_store::DEFAULT_MAX_RETAINED_BYTES;
use docflume_tests::{AZURE, Broker, Bucket, GCS, S3};
use serde_json::json;

use super::decode_record_value;
use crate::test_database::TestDatabase;

/// Builds a task that publishes the lines in the files directory of `database` to its topic.
pub fn build_files_task(database: &TestDatabase) -> FilesTask {
    FilesTask {
        directory: database.get_files_directory().display().to_string(),
        topic: database.topic.clone(),
        finished_after_seconds: 1,
        ..FilesTask::new("main")
    }
}

/// Like [`build_files_task`], but the task runs `script`, in which `TOPIC` is replaced by the topic of `database`.
pub fn build_scripted_files_task(database: &TestDatabase, script: &str) -> FilesTask {
    FilesTask {
        topic: String::new(),
        script: Some(script.replace("TOPIC", &database.topic)),
        ..build_files_task(database)
    }
}

/// Creates the file and its directory if necessary. The file stays open for writing until the result is dropped.
pub fn append_to_file(path: &Path, bytes: impl AsRef<[u8]>) -> File {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// Opens the file of `database`, which must be closed, for direct access to a script's stored state.
pub fn open_store(database: &TestDatabase) -> DurableStore {
    let path = database.get_database_directory().join(Database::FILE_NAME);
    DurableStore::open(&path, DEFAULT_MAX_RETAINED_BYTES).unwrap()
}

pub fn encode_utf16(text: &str, encode_unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(encode_unit).collect()
}

#[test]
fn each_line_is_published_with_its_url_and_end_offset_as_key() {
    let mut database = TestDatabase::new().with_single_partition();
    let directory = database.get_files_directory();
    let nested_path = directory.join("a/b/c/pay ments.CSV");
    append_to_file(&nested_path, "# comment\none\n\n");
    for excluded_name in ["notes.txt", ".draft.csv"] {
        append_to_file(&directory.join(excluded_name), "#\nno\n");
    }
    let directory_outside_roots = tempfile::tempdir().unwrap();
    let link_target = directory_outside_roots.path().join("outside.csv");
    append_to_file(&link_target, "#\nno\n");
    symlink(link_target, directory.join("link.csv")).unwrap();
    let task_id = database.start_task(FilesTask {
        skip_lines: 1,
        pattern: "*.csv".into(),
        ..build_files_task(&database)
    });
    database.wait_for_records(task_id, 2);
    database.reopen();
    append_to_file(&nested_path, "two\n");
    database.wait_for_records(task_id, 1);
    append_to_file(&directory.join("new/d.csv"), "#\nthree\n");

    let events = Broker::get_shared().wait_for_events(&database.topic, 4);
    let key_prefix = format!("file://{}/", directory.display());
    let messages = events.iter().map(|event| {
        (
            event.key.strip_prefix(&key_prefix).unwrap(),
            event.value.as_deref().unwrap(),
        )
    });
    let expected_messages = [
        ("a/b/c/pay%20ments.CSV-14", "one"),
        ("a/b/c/pay%20ments.CSV-15", ""),
        ("a/b/c/pay%20ments.CSV-19", "two"),
        ("new/d.csv-8", "three"),
    ];
    assert_eq!(Vec::from_iter(messages), expected_messages);
    assert!(events[0].headers.is_empty());
}

#[test]
fn every_encoding_and_line_break_style_yields_the_same_lines() {
    // In UTF-16, one byte of the last letter equals a line feed.
    let text = "head\nünï\n\u{10a}\n";
    let crlf_text_with_mark = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let cases = [
        ("utf-8", text.into()),
        ("utf-8", text.trim().into()),
        ("utf-8", text.replace('\n', "\r").into()),
        ("utf-8", crlf_text_with_mark.clone().into()),
        ("utf-8", encode_utf16(&crlf_text_with_mark, u16::to_le_bytes)),
        (
            "latin1",
            encode_utf16(&format!("\u{feff}{}", text.trim()), u16::to_be_bytes),
        ),
        ("UTF-16LE", encode_utf16(text, u16::to_le_bytes)),
        ("iso-8859-3", b"head\n\xfcn\xef\n\xc5\n".into()),
    ];
    let database = TestDatabase::new().with_single_partition();
    for (index, (encoding, content)) in cases.iter().enumerate() {
        let file_name = index.to_string();
        append_to_file(&database.get_files_directory().join(&file_name), content);
        database.start_task(FilesTask {
            skip_lines: 1,
            encoding: encoding.to_string(),
            pattern: file_name,
            ..build_files_task(&database)
        });
    }
    let mut values = database.wait_for_values(2 * cases.len());
    values.sort();
    assert_eq!(values, [["ünï"; 8], ["\u{10a}"; 8]].concat());
}

#[test]
fn unterminated_line_is_withheld_while_its_file_is_open_for_writing() {
    let database = TestDatabase::new().with_single_partition();
    let task_id = database.start_task(build_files_task(&database));
    let path = database.get_files_directory().join("a");
    let mut writer = append_to_file(&path, "one\nhal");
    // `b` is written later, so by the time that its line is published, `a` has been idle for long enough too.
    append_to_file(&database.get_files_directory().join("b"), "finished");
    database.wait_for_records(task_id, 2);
    writer.write_all(b"f\nlast").unwrap();
    drop(writer);
    database.wait_for_records(task_id, 4);
    append_to_file(&path, "\r\nmore");
    database.wait_for_records(task_id, 5);
    append_to_file(&path, " of it\nnext\n");
    let dead_letters = database.wait_for_dead_letters(task_id, &["already been sent"]);
    assert_eq!(decode_record_value(&dead_letters[0]), b" of it");
    assert_eq!(
        database.wait_for_values(6),
        ["one", "finished", "half", "last", "more", "next"]
    );
}

#[test]
fn invalid_lines_become_dead_letters_with_their_url_and_offset() {
    let database = TestDatabase::new().with_single_partition();
    let directory = database.get_files_directory();
    let content = [
        b"ok\n\xff\n",
        &b"x".repeat(9 << 20)[..],
        b"\nn\0l\n",
        &[b'y'; 101],
        b"\nfine\n",
    ]
    .concat();
    append_to_file(&directory.join("a"), content);
    append_to_file(&directory.join("b.gz"), b"\x1f\x8b\x08\n\n\n");
    let task_id = database.start_task(FilesTask {
        max_line_bytes: 100,
        ..build_files_task(&database)
    });
    let encoding_error = format!("byte 3 of file://{}/a is not UTF-8", directory.display());
    let expected_errors = [&encoding_error, "byte 5 of", "NUL", "MaxLineBytes", "compressed"];
    let dead_letters = database.wait_for_dead_letters(task_id, &expected_errors);
    assert_eq!(decode_record_value(&dead_letters[0]), b"\xff");
    database
        .retry_dead_letters(task_id, &ParkedSelection::for_all_documents())
        .unwrap();
    database.wait_for_records(task_id, 12);
    assert_eq!(database.wait_for_values(2), ["ok", "fine"]);
}

#[test]
fn line_break_that_spans_two_read_blocks_ends_one_line() {
    const BLOCK_BYTES: usize = 4 << 20;
    let database = TestDatabase::new().with_single_partition();
    for (file_name, line_bytes) in [("a", BLOCK_BYTES), ("b", BLOCK_BYTES - 1), ("c", BLOCK_BYTES - 2)] {
        append_to_file(
            &database.get_files_directory().join(file_name),
            "x".repeat(line_bytes) + "\r\nnext\r\n",
        );
    }
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_dead_letters(task_id, &["MaxLineBytes"; 3]);
    assert_eq!(database.wait_for_values(3), ["next"; 3]);
}

#[test]
fn full_producer_queue_keeps_line_order_and_oversized_messages_become_dead_letters() {
    let oversized_line = "x".repeat(3000);
    let mut lines = Vec::from_iter((0..400).map(|index: u32| index.to_string()));
    lines[169] = oversized_line.clone();
    lines[339] = oversized_line.clone();
    for has_script in [false, true] {
        let database = TestDatabase::new().with_single_partition();
        let connection_string = ConnectionString::kafka("main", Broker::get_shared().get_address())
            .with_option("message.max.bytes", "2000")
            .with_option("queue.buffering.max.messages", "7");
        database.put_connection_string(connection_string).unwrap();
        append_to_file(&database.get_files_directory().join("a"), lines.join("\n") + "\n");
        let task = if has_script {
            build_scripted_files_task(&database, "loadToTOPIC(this)")
        } else {
            build_files_task(&database)
        };
        let task_id = database.start_task(task);
        database.wait_for_dead_letters(task_id, &["too large"; 2]);

        let build_value = |line: &String| {
            if has_script {
                json!({ "Text": line }).to_string()
            } else {
                line.clone()
            }
        };
        let expected_values = Vec::from_iter(lines.iter().filter(|line| **line != oversized_line).map(build_value));
        assert_eq!(database.wait_for_values(398), expected_values);
    }
}

#[test]
fn narrower_pattern_suspends_a_partly_read_file() {
    let database = TestDatabase::new().with_single_partition();
    let append_to_both_files = |text: &str| {
        for file_name in ["a.csv", "b.txt"] {
            append_to_file(
                &database.get_files_directory().join(file_name),
                format!("{file_name} {text}\n"),
            );
        }
    };
    append_to_both_files("1");
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_records(task_id, 2);
    let narrower_task = FilesTask {
        pattern: "*.txt".into(),
        ..build_files_task(&database)
    };
    database.update_task(task_id, narrower_task, &[]).unwrap();
    append_to_both_files("2");
    database.wait_for_records(task_id, 3);
    database.update_task(task_id, build_files_task(&database), &[]).unwrap();
    assert_eq!(
        database.wait_for_values(4),
        ["a.csv 1", "b.txt 1", "b.txt 2", "a.csv 2"]
    );
}

#[test]
fn script_converts_lines_to_cloud_events() {
    let database = TestDatabase::new().with_single_partition();
    append_to_file(&database.get_files_directory().join("a.csv"), "a,1\nbad\n");
    append_to_file(&database.get_files_directory().join("b.jsonl"), "{\"N\": 1.10}\n\n");
    let build_task = |pattern: &str, script: &str| FilesTask {
        pattern: pattern.into(),
        ..build_scripted_files_task(&database, script)
    };

    let csv_script = "const fields = this.Text.split(',');
        if (!fields[1]) throw new Error('no amount');
        loadToTOPIC({ N: +fields[1] }, { PartitionKey: fields[0] })";
    let csv_task_id = database.start_task(build_task("*.csv", csv_script));
    database.wait_for_dead_letters(csv_task_id, &["no amount"]);

    let json_script = "loadToTOPIC({ Text: this.N + ' at ' + getMessage().Offset })";
    let formats = Formats {
        output: Some(Format::Bytes),
        ..Formats::for_input(Format::Json)
    };
    database.start_task(build_task("*.jsonl", json_script).with_format(formats));

    let events = Broker::get_shared().wait_for_events(&database.topic, 2);
    assert_eq!(events.len(), 2);
    assert_eq!(events[0].key, "a");
    assert_eq!(events[0].parse_json(), json!({ "N": 1 }));
    assert!(events[0].get_header("ce_id").unwrap().contains("a.csv-4-"));
    assert_eq!(events[1].value.as_deref(), Some("1.1 at 12"));
    assert_eq!(events[1].get_header("content-type"), Some("application/octet-stream"));
}

#[test]
fn directory_outside_the_file_roots_is_rejected() {
    let database = TestDatabase::new();
    let outside_directory = tempfile::tempdir().unwrap();
    symlink(outside_directory.path(), database.get_files_directory().join("out")).unwrap();
    let build_path = |relative_path: &str| database.get_files_directory().join(relative_path).display().to_string();
    let cases = [
        (outside_directory.path().display().to_string(), "outside the roots"),
        (build_path("out"), "outside the roots"),
        (build_path("../.."), "without '..'"),
        (
            database.get_database_directory().display().to_string(),
            "contains the databases",
        ),
        (build_path("none"), "No such file"),
    ];
    for (directory, expected_fragment) in cases {
        let task = FilesTask {
            directory,
            ..build_files_task(&database)
        };
        let diagnostic = database.assert_task_rejected(task, expected_fragment);
        assert_eq!(diagnostic.code, ErrorCode::DirectoryError, "{diagnostic}");
        assert_eq!(diagnostic.setting.as_deref(), Some("Folder"), "{diagnostic}");
    }
    let object_task = ObjectStorageTask {
        directory: build_path("out/new"),
        topics: vec!["t".into()],
        ..ObjectStorageTask::new("main")
    };
    database.assert_task_rejected(object_task, "outside the roots");
}

#[test]
fn invalid_encoding_or_pattern_is_rejected_with_its_setting() {
    let database = TestDatabase::new();
    let task = FilesTask {
        encoding: "utf-9".into(),
        ..build_files_task(&database)
    };
    let diagnostic = database.assert_task_rejected(task, "unknown 'Encoding' 'utf-9'");
    assert_eq!(diagnostic.setting.as_deref(), Some("Encoding"));

    let task = FilesTask {
        pattern: "*.csv,*.txt".into(),
        ..build_files_task(&database)
    };
    let diagnostic = database.assert_task_rejected(task, "several patterns");
    assert_eq!(diagnostic.setting.as_deref(), Some("Pattern"));
}

#[test]
fn appended_and_replaced_objects_are_read_exactly_once_in_each_cloud() {
    const OBJECT_KEY: &str = "a/b/one é.txt";
    for (service, scheme) in [(&AZURE, "az"), (&S3, "s3"), (&GCS, "gs")] {
        let mut database = TestDatabase::with_service(service).with_single_partition();
        let bucket = Bucket::open(service);
        assert!(
            database
                .test_connection(service.build_connection_string())
                .unwrap()
                .success
        );
        let initial_content = String::from_iter((0..3000).map(|index| format!("{index:02000}\n")));
        bucket.put_object(OBJECT_KEY, initial_content.clone());
        let task_id = database.start_task(FilesTask {
            storage: Some("other".into()),
            directory: bucket.get_directory(),
            poll_seconds: 1,
            ..build_files_task(&database)
        });
        database.wait_for_records(task_id, 3000);
        database.reopen();
        bucket.put_object(OBJECT_KEY, initial_content + "appended\n");
        database.wait_for_records(task_id, 1);
        bucket.put_object(OBJECT_KEY, "replaced");

        let events = Broker::get_shared().wait_for_events(&database.topic, 3002);
        let new_values = Vec::from_iter(events[3000..].iter().map(|event| event.value.as_deref().unwrap()));
        assert_eq!(new_values, ["appended", "replaced"]);
        let expected_key = format!("{scheme}://docflume/{}/a/b/one%20%C3%A9.txt-8", bucket.get_directory());
        assert_eq!(events[3001].key, expected_key);
    }
}

#[test]
fn connection_test_reports_rejected_bucket_credentials() {
    let connection_string = S3.build_connection_string().with_option("secret_access_key", "wrong");
    let result = TestDatabase::new().test_connection(connection_string).unwrap();
    assert_eq!(result.failure, Some(ConnectionFailure::Credentials), "{result:?}");
}
