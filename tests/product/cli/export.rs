//! The content of exports, their failure handling, and their round trip through an import.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::FileTypeExt;
use std::process::Command;

use docflume::{MAX_DEPTH, MAX_DOCUMENT_BYTES};
use docflume_client::Operation;
use docflume_tests::get_binary_path;
use serde_json::json;

use super::fixture::{CliFixture, assert_contains, run_successfully};

const GZIP_MAGIC_NUMBER: &[u8] = b"\x1f\x8b";
const FILE_NAMES: [&str; 6] = [
    "all.jsonl",
    "all.json",
    "all.csv",
    "all.tsv",
    "all.jsonl.gz",
    "all.csv.zst",
];

/// Deletes all documents, and returns their JSON without the value of `@change-vector`.
fn take_documents_with_metadata(cli: &CliFixture) -> Vec<String> {
    cli.delete_all_documents()
        .iter()
        .map(|document| document.json.replace(document.change_vector.as_str(), ""))
        .collect()
}

#[track_caller]
fn assert_round_trip(cli: &CliFixture, file_names: &[&str]) {
    for file in file_names {
        cli.run_command(&format!("export {file}"));
    }
    let expected = take_documents_with_metadata(cli);
    for file in file_names {
        cli.run_command(&format!("import {file}"));
        let actual = take_documents_with_metadata(cli);
        assert_eq!(actual.len(), expected.len(), "{file}");
        for (actual, expected) in actual.iter().zip(&expected) {
            assert!(
                actual == expected,
                "{file}: expected {expected:.500}, got {actual:.500}"
            );
        }
    }
}

#[test]
fn documents_round_trip_in_every_format() {
    let cli = CliFixture::start();
    // The document itself is one level of nesting.
    let array_depth = MAX_DEPTH - 1;
    let nested_array = "[".repeat(array_depth) + &"]".repeat(array_depth);
    let values =
        r#"9007199254740993 -1.10 1e400 true null "" "12" "null" "=1+1" "'a" "[1]" "\"a\"" "\ud800" [1.10] {}"#;
    for (index, value) in values.split(' ').chain([&*nested_array]).enumerate() {
        let json = format!(r#"{{"V":{value},"@metadata":{{"@collection":"Orders","Tenant":{{"N":1.0}}}}}}"#);
        cli.database.put(&format!("-{index}"), &json).unwrap();
    }
    cli.database
        .put(
            "names",
            r#"{"":1," a ":2,"a.b":3,"@id":4,"@collection":5,"@metadata.x":7}"#,
        )
        .unwrap();
    cli.database.put("no collection", "{}").unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let characters = Vec::from_iter("\"',;\t\r\n\\=[]1 é\0".chars());
    for index in 0..200 {
        let text = String::from_iter((0..random.usize(..6)).map(|_| random.choice(&characters).unwrap()));
        let operation = Operation::put(format!("{text}{index}"), &json!({ "V": text }).to_string());
        cli.database.write(&[operation.unwrap()]).unwrap();
    }
    assert_round_trip(&cli, &FILE_NAMES);
    let gzip_content = fs::read(cli.get_path("all.jsonl.gz")).unwrap();
    assert!(gzip_content.starts_with(GZIP_MAGIC_NUMBER));
    assert_contains(&cli.read_file("all.tsv"), &["\t\"V\"\t"]);
}

#[test]
fn field_name_with_unpaired_surrogate_round_trips() {
    let cli = CliFixture::start();
    cli.database.put("a", r#"{"\udc00":1}"#).unwrap();
    let document = cli.database.get("a").unwrap().unwrap();
    assert!(document.json.starts_with(r#"{"\udc00":1,"#));
    assert_contains(
        &cli.run_command("export - --format csv"),
        &[r#","""\udc00""","#, r#""a",,1,"#],
    );
    cli.database.put("b", r#"{"@metadata":{"\ud800":1}}"#).unwrap();
    assert_round_trip(&cli, &FILE_NAMES);
}

#[test]
fn document_at_size_limit_round_trips() {
    let cli = CliFixture::start();
    let text = "x".repeat(MAX_DOCUMENT_BYTES - r#"{"V":""}"#.len());
    cli.database.put("large", &format!(r#"{{"V":"{text}"}}"#)).unwrap();
    assert_round_trip(&cli, &FILE_NAMES[..3]);
}

#[test]
fn empty_database_exports_no_blank_line() {
    let cli = CliFixture::start();
    assert_eq!(cli.run_command("export -"), "");
    assert_eq!(cli.run_command("export - --format json"), "[]\n");
    assert_contains(&cli.run_command("import -"), &["Imported 0"]);
    assert_round_trip(&cli, &FILE_NAMES);
}

#[test]
fn csv_export_escapes_formulas() {
    let cli = CliFixture::start();
    cli.database
        .put(
            "o/1",
            r#"{"N":-1,"Note":"=1+1","Lines":[1.10],"@metadata":{"@collection":"Orders"}}"#,
        )
        .unwrap();
    let expected = "\u{feff}\"'@id\",\"'@collection\",\"N\",\"Note\",\"Lines\",\"'@metadata\"\n\
        \"o/1\",\"Orders\",-1,\"'=1+1\",\"[1.10]\",\"{\"\"@last-modified\"\":";
    assert_contains(&cli.run_command("export - --format csv"), &[expected]);
}

/// Serves an export of two documents that ends after `body`, like a proxy that ends each response by closing the
/// connection. Returns the URL.
fn serve_truncated_export(body: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request_head = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let stats = r#"{"CountOfDocuments":2,"CountOfConflicts":0,"Collections":{"A":2}}"#;
            let body = if request_head.contains("export/docs") {
                body
            } else {
                stats
            };
            write!(socket, "HTTP/1.0 200 OK\r\ndocflume-document-count: 2\r\n\r\n{body}").unwrap();
        }
    });
    url
}

#[test]
fn truncated_export_fails_and_keeps_the_previous_file() {
    let cli = CliFixture::start();
    let count_files = || fs::read_dir(cli.working_directory.path()).unwrap().count();
    for (body, expected) in [
        ("{\"A\":1}\n{\"A\":", "inside a line"),
        ("{\"A\":1}\n", "1 of 2 documents"),
    ] {
        let url = serve_truncated_export(body);
        for file in FILE_NAMES {
            cli.write_file(file, "previous");
            let file_count = count_files();
            assert_contains(
                &cli.run_failing_command(&format!("export {file} --url {url} --database Shop")),
                &[expected],
            );
            assert_eq!(cli.read_file(file), "previous");
            assert_eq!(count_files(), file_count);
        }
    }
}

#[test]
fn export_to_closed_pipe_fails() {
    let cli = CliFixture::start();
    cli.database.put("a", "{}").unwrap();
    assert_eq!(cli.run_with_closed_output("export -").code(), Some(1));
}

#[test]
fn export_writes_through_symbolic_link_and_to_named_pipe() {
    let cli = CliFixture::start();
    cli.database.put("a", r#"{"N":1}"#).unwrap();
    let [target, link, pipe] = ["target", "link", "pipe"].map(|name| cli.get_path(name));
    cli.write_file("target", "");
    std::os::unix::fs::symlink(&target, link).unwrap();
    cli.run_command("export link");
    let expected = cli.run_command("export -");
    assert_eq!(fs::read_to_string(target).unwrap(), expected);

    run_successfully(Command::new("mkfifo").arg(&pipe));
    let reader_path = pipe.clone();
    let reader = std::thread::spawn(|| fs::read_to_string(reader_path).unwrap());
    cli.run_command("export pipe");
    assert!(pipe.metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), expected);
}

#[test]
fn export_to_file_descriptor_keeps_earlier_content() {
    let cli = CliFixture::start();
    cli.database.put("a", r#"{"N":1}"#).unwrap();
    let expected = format!("before\n{}after\n", cli.run_command("export -"));
    let scripts = [
        r#"echo before > all; "$0" export /dev/stdout >> all; echo after >> all"#,
        r#"echo before > all; "$0" export /dev/fd/3 3>> all; echo after >> all"#,
        r#"{ echo before; "$0" export /dev/stdout; echo after; } > all"#,
    ];
    for script in scripts {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).arg(get_binary_path());
        run_successfully(
            shell
                .env("DOCFLUME_URL", &cli.server.url)
                .current_dir(cli.working_directory.path()),
        );
        assert_eq!(cli.read_file("all"), expected, "{script}");
    }
}
