//! Files whose name or first bytes match those of a file that has been read.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use docflume::FilesTask;

use super::files::{append_to_file, build_files_task};
use crate::test_database::TestDatabase;

#[test]
fn copytruncate_under_a_writer_without_o_append_loses_no_line() {
    let database = TestDatabase::new().with_single_partition();
    let log_path = database.get_files_directory().join("app.log");
    let mut writer = File::create(&log_path).unwrap();
    writer.write_all(b"header\n").unwrap();
    let task_id = database.start_task(FilesTask {
        pattern: "*.log".into(),
        skip_lines: 1,
        ..build_files_task(&database)
    });
    let mut expected_lines = Vec::new();
    for rotation_index in 0..4 {
        for line_index in 0..2 {
            let line = format!("{rotation_index}.{line_index} {}", "x".repeat(300));
            writer.write_all(format!("{line}\n").as_bytes()).unwrap();
            expected_lines.push(line);
        }
        assert_eq!(
            database.wait_for_records(task_id, expected_lines.len() as u64).parked,
            0
        );
        fs::copy(
            &log_path,
            database.get_files_directory().join(format!("app.log.{rotation_index}")),
        )
        .unwrap();
        writer.set_len(0).unwrap();
    }
    // The hole of a log that has been written for a long time spans many reads.
    writer.seek(SeekFrom::Start(1 << 36)).unwrap();
    writer.write_all(b"last\n").unwrap();
    expected_lines.push("last".into());
    assert_eq!(database.wait_for_values(expected_lines.len()), expected_lines);
}

#[test]
fn file_at_the_path_of_a_moved_file_is_read_from_its_start() {
    for (destination, is_disabled) in [("files/done", false), ("files/done", true), ("outside", false)] {
        let database = TestDatabase::new().with_single_partition();
        let path = database.get_files_directory().join("report");
        let destination_directory = database.directory.path().join(destination);
        fs::create_dir(&destination_directory).unwrap();
        append_to_file(&path, "same\n");
        let task_id = database.start_task(build_files_task(&database));
        database.wait_for_records(task_id, 1);
        database.set_task_enabled(task_id, !is_disabled).unwrap();
        fs::rename(&path, destination_directory.join("monday")).unwrap();
        append_to_file(&path, "same\nmore\n");
        database.set_task_enabled(task_id, true).unwrap();
        assert_eq!(
            database.wait_for_values(2)[1],
            "same",
            "{destination}, disabled: {is_disabled}"
        );
        assert_eq!(database.wait_for_values(3), ["same", "same", "more"]);
    }
}

#[test]
fn new_content_that_differs_only_between_the_samples_is_published() {
    let database = TestDatabase::new().with_single_partition();
    let path = database.get_files_directory().join("export");
    let temporary_path = database.get_files_directory().join(".draft");
    let padding = "x".repeat(2000);
    let build_content = |middle: &str| format!("{padding}\n{middle}\n{padding}\n");
    fs::write(&path, build_content("1")).unwrap();
    let task_id = database.start_task(build_files_task(&database));
    database.wait_for_records(task_id, 3);
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .write_all(build_content("2").as_bytes())
        .unwrap();
    database.wait_for_records(task_id, 6);
    fs::write(&temporary_path, build_content("3")).unwrap();
    fs::rename(&temporary_path, &path).unwrap();
    let mut lines = database.wait_for_values(9);
    lines.retain(|line| *line != padding);
    assert_eq!(lines, ["1", "2", "3"]);
}

/// Makes `openat2` fail with `ENOSYS`, as before Linux 5.6, in this thread and the threads that it starts.
fn disable_openat2() {
    let build_instruction = |code: u32, skip_if_false: u8, operand: u32| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k: operand,
    };
    let mut filter = [
        build_instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        build_instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_openat2 as u32),
        build_instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
        build_instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    #[allow(unsafe_code)]
    // SAFETY: `program` and `filter` outlive the call, which copies them.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
        assert_eq!(
            libc::prctl(
                libc::PR_SET_SECCOMP,
                u64::from(libc::SECCOMP_MODE_FILTER),
                &raw const program
            ),
            0
        );
    }
}

#[test]
fn local_directory_is_read_on_a_kernel_without_openat2() {
    let database = TestDatabase::new().with_single_partition();
    append_to_file(&database.get_files_directory().join("a/b"), "line\n");
    disable_openat2();
    database.start_task(build_files_task(&database));
    assert_eq!(database.wait_for_values(1), ["line"]);
}
