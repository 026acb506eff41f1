//! Locations that are rejected when a text-files task or an object-storage task is saved.

use std::fs;

use docflume::{ConnectionString, ErrorCode, FilesTask, ObjectStorageTask, Task};
use docflume_tests::{Broker, serve_http};

use super::files::{append_to_file, build_files_task, build_scripted_files_task};
use super::objects::{build_mock_s3_connection, build_object_task};
use crate::test_database::TestDatabase;

const LOOP_ERROR: &str = "form a loop";

fn create_directory(database: &TestDatabase, relative_path: &str) -> String {
    let path = database.get_files_directory().join(relative_path);
    fs::create_dir_all(&path).unwrap();
    path.display().to_string()
}

/// Saves the two tasks in both orders, and checks whether the second is rejected.
#[track_caller]
fn assert_loop_detection(
    database: &TestDatabase,
    reader: FilesTask,
    writer: ObjectStorageTask,
    is_loop_expected: bool,
) {
    let tasks: [Task; 2] = [reader.into_disabled().into(), writer.into_disabled().into()];
    for [first_index, second_index] in [[0, 1], [1, 0]] {
        let first_id = database.start_task(tasks[first_index].clone());
        if is_loop_expected {
            database.assert_task_rejected(tasks[second_index].clone(), LOOP_ERROR);
        } else {
            let second_id = database.start_task(tasks[second_index].clone());
            database.delete_task(second_id).unwrap();
        }
        database.delete_task(first_id).unwrap();
    }
}

#[test]
fn tasks_that_form_a_loop_through_a_directory_are_rejected() {
    let database = TestDatabase::new();
    let build_writer = |directory: String| ObjectStorageTask {
        directory,
        ..build_object_task(&database)
    };
    let build_reader = |directory: String| FilesTask {
        directory,
        ..build_files_task(&database)
    };
    let link_path = database.directory.path().join("link");
    std::os::unix::fs::symlink(database.get_files_directory(), &link_path).unwrap();
    database
        .put_connection_string(ConnectionString::kafka("alias", Broker::get_shared().get_address()))
        .unwrap();
    let looping_pairs = [
        (build_files_task(&database), build_object_task(&database)),
        (
            build_files_task(&database),
            build_writer(create_directory(&database, "sub/directory")),
        ),
        (
            build_reader(create_directory(&database, &format!("topics/{}", database.topic))),
            build_object_task(&database),
        ),
        (
            build_files_task(&database),
            build_writer(format!("{}/.//new/", link_path.display())),
        ),
        (
            FilesTask {
                pattern: "*.JSON".into(),
                ..build_files_task(&database)
            },
            build_object_task(&database),
        ),
        (
            FilesTask {
                connection_string_name: "alias".into(),
                ..build_files_task(&database)
            },
            build_object_task(&database),
        ),
        (
            build_scripted_files_task(&database, "loadToTOPIC(this)"),
            build_object_task(&database),
        ),
        (
            build_scripted_files_task(&database, "loadTo(this.Text, this)"),
            build_object_task(&database),
        ),
    ];
    for (reader, writer) in looping_pairs {
        assert_loop_detection(&database, reader, writer, true);
    }

    let other_cluster = serve_http(None, |_| (404, String::new())).replace("http://", "");
    database
        .put_connection_string(ConnectionString::kafka("remote", other_cluster))
        .unwrap();
    let acyclic_pairs = [
        (
            FilesTask {
                topic: "other".into(),
                ..build_files_task(&database)
            },
            build_object_task(&database),
        ),
        (
            FilesTask {
                pattern: "*.csv".into(),
                ..build_files_task(&database)
            },
            build_object_task(&database),
        ),
        (
            FilesTask {
                connection_string_name: "remote".into(),
                ..build_files_task(&database)
            },
            build_object_task(&database),
        ),
        (
            build_reader(create_directory(&database, "incoming")),
            build_object_task(&database),
        ),
        (
            build_files_task(&database),
            build_writer(create_directory(&database, ".hidden")),
        ),
        (
            build_scripted_files_task(&database, "loadToOther(this)"),
            build_object_task(&database),
        ),
    ];
    for (reader, writer) in acyclic_pairs {
        assert_loop_detection(&database, reader, writer, false);
    }
}

#[test]
fn loop_through_four_tasks_is_rejected() {
    let database = TestDatabase::new();
    let [first_directory, second_directory] = ["a", "b"].map(|name| create_directory(&database, name));
    let first_reader = FilesTask {
        directory: first_directory.clone(),
        ..build_files_task(&database)
    };
    let first_writer = ObjectStorageTask {
        directory: second_directory.clone(),
        ..build_object_task(&database)
    };
    let second_reader = FilesTask {
        directory: second_directory,
        topic: "second".into(),
        ..build_files_task(&database)
    };
    database.start_task(first_reader.into_disabled());
    database.start_task(first_writer.into_disabled());
    database.start_task(second_reader.into_disabled());
    let second_writer = ObjectStorageTask {
        directory: first_directory,
        topics: vec!["second".into()],
        ..build_object_task(&database)
    };
    database.assert_task_rejected(second_writer, LOOP_ERROR);
}

#[test]
fn tasks_that_form_a_loop_through_a_bucket_are_rejected() {
    let database = TestDatabase::new();
    let endpoint = serve_http(None, |_| (200, "<ListBucketResult/>".into()));
    let connections = [
        build_mock_s3_connection("one", "s3://bucket", &endpoint),
        build_mock_s3_connection("alias", "s3://bucket/", &format!("{endpoint}/")),
        build_mock_s3_connection("two", "s3://another", &endpoint),
    ];
    for connection in connections {
        database.put_connection_string(connection).unwrap();
    }
    let reader = FilesTask {
        storage: Some("one".into()),
        directory: "raw".into(),
        ..build_files_task(&database)
    };
    let build_writer = |storage: &str, directory: &str| {
        ObjectStorageTask {
            storage: Some(storage.into()),
            directory: directory.into(),
            ..build_object_task(&database)
        }
        .into_disabled()
    };
    assert_loop_detection(&database, reader.clone(), build_writer("ONE", "/raw/"), true);
    assert_loop_detection(&database, reader.clone(), build_writer("alias", "raw/sub"), true);
    assert_loop_detection(&database, reader.clone(), build_writer("one", "raw2"), false);

    database.start_task(reader.into_disabled());
    database.start_task(build_writer("two", "raw"));
    let error = database
        .put_connection_string(build_mock_s3_connection("two", "s3://bucket", &endpoint))
        .unwrap_err();
    assert!(error.to_string().contains(LOOP_ERROR), "{error}");

    database.start_task(build_writer("one", "archive"));
    database.assert_task_rejected(build_writer("alias", "archive/"), "already writes the topic");
}

#[test]
fn output_directory_that_is_a_file_is_rejected_and_fails_the_access_check() {
    let database = TestDatabase::new().with_single_partition();
    let build_writer = |name: &str| ObjectStorageTask {
        directory: database.get_files_directory().join(name).display().to_string(),
        ..build_object_task(&database)
    };
    let task_id = database.start_task(build_writer("file").into_disabled());
    append_to_file(&database.get_files_directory().join("file"), "");
    append_to_file(&database.get_files_directory().join("directory/topics"), "");
    let errors = database.test_task(task_id).unwrap().problems;
    assert!(
        errors.iter().any(|message| message.contains("is not a directory")),
        "{errors:?}"
    );
    database.delete_task(task_id).unwrap();

    std::os::unix::fs::symlink("missing", database.get_files_directory().join("dangling")).unwrap();
    for name in ["file", "file/below", "directory", "dangling"] {
        let diagnostic = database.assert_task_rejected(build_writer(name), "is not a directory");
        assert_eq!(diagnostic.code, ErrorCode::DirectoryError);
        assert_eq!(diagnostic.setting.as_deref(), Some("Folder"));
    }
}
