//! The demo, the Rust examples, shell completions and the settings of `docflume serve`.

use std::process::Command;

use docflume_tests::{Broker, get_binary_path};
use tempfile::TempDir;

use super::fixture::{CliFixture, assert_contains, build_docflume_command, run_successfully};

fn build_example_command(name: &str) -> Command {
    Command::new(get_binary_path().with_file_name("examples").join(name))
}

#[test]
fn demo_prints_events_with_mock_and_real_broker() {
    for kafka_flags in [&[][..], &["--kafka", &Broker::get_shared().get_address()]] {
        let output = run_successfully(build_docflume_command(&["demo", "--count", "6"]).args(kafka_flags));
        assert_eq!(output.matches("TotalCost").count(), 6, "{output}");
    }
}

#[test]
fn rust_examples_publish_their_documents() {
    let cli = CliFixture::start();
    let kafka_address = Broker::get_shared().get_address();
    let embedded_output = run_successfully(build_example_command("embedded").arg(&kafka_address));
    assert_contains(&embedded_output, &["published and deleted"]);
    let remote_output = run_successfully(build_example_command("remote").args([&cli.server.url, &kafka_address]));
    assert_contains(&remote_output, &[r#""Total":12.50"#]);
}

#[test]
fn completions_include_subcommands() {
    let script = run_successfully(&mut build_docflume_command(&["completions", "bash"]));
    assert_contains(&script, &["parked"]);
}

#[test]
fn flag_overrides_environment_and_environment_overrides_config_file() {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("config.toml"), "file-root = ['from-file']").unwrap();
    // No file root exists, so the server fails with an error that names the selected one.
    let get_error_output = |variable_value: Option<&str>, flags: &[&str]| {
        let mut command = build_docflume_command(&["serve", "--config", "config.toml"]);
        command.args(flags).current_dir(&directory);
        if let Some(file_root) = variable_value {
            command.env("DOCFLUME_FILE_ROOT", file_root);
        }
        String::from_utf8(command.output().unwrap().stderr).unwrap()
    };
    assert_contains(&get_error_output(None, &[]), &["from-file"]);
    assert_contains(&get_error_output(Some("from-variable"), &[]), &["from-variable"]);
    assert_contains(
        &get_error_output(Some("from-variable"), &["--file-root", "from-flag"]),
        &["from-flag"],
    );
}
