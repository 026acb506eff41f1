//! Parsing of task definition files.

use super::fixture::{CliFixture, assert_contains};

#[test]
fn definition_errors_name_the_cause() {
    let cli = CliFixture::start();
    let cases: [(&str, &[&str]); 7] = [
        ("Name = 'a'\nname = 'b'", &["'Name' is set twice"]),
        (
            r#"{"Transforms":[{"Script":"a","Script":"b"}]}"#,
            &["'Script' is set twice"],
        ),
        ("Name = nan", &["'Name'", "NaN"]),
        ("Disabled = true\nName\u{a0}= 'a'", &["line 2", "U+00A0"]),
        ("Name = \u{201c}a\u{201d}", &["line 1", "U+201C"]),
        ("```toml\nName = 'a'\n```", &["line 1", "code fence"]),
        ("// exported\n{}", &["line 1", "comment"]),
    ];
    for (definition, expected) in cases {
        cli.write_file("task", definition);
        assert_contains(&cli.run_failing_command("task create task"), expected);
    }
}

#[test]
fn crlf_in_toml_script_is_normalized_to_lf() {
    let cli = CliFixture::start();
    let definition = "Name = 't'\nConnectionStringName = 'main'\nDisabled = true\n\
        [[Transforms]]\nCollections = ['A']\nScript = '''\nloadToA(this);\n'''\n";
    cli.write_file("task.toml", definition.replace('\n', "\r\n"));
    cli.run_command("task create task.toml");
    assert_eq!(
        cli.run_json_command("task get t")["Transforms"][0]["Script"],
        "loadToA(this);\n"
    );
}

#[test]
fn unknown_member_name_is_rejected() {
    let cli = CliFixture::start();
    cli.write_file(
        "task.json",
        "\u{feff}{\"queues\": [{\"name\": \"A\", \"DeleteProcesedDocuments\": true}]}",
    );
    assert_contains(
        &cli.run_failing_command("task create task.json"),
        &["'DeleteProcesedDocuments' is not one of"],
    );
}

#[test]
fn invalid_setting_of_a_connector_task_is_named() {
    let cli = CliFixture::start();
    let cases = [
        ("TaskType = 'text_files'\nSkipLine = 1", "'SkipLine' is not one of"),
        (
            "TaskType = 'TextFiles'\nSkipLines = '1'",
            "in 'SkipLines': invalid type: string \"1\", expected a whole number\n",
        ),
        ("Folder = '/in'", "needs a 'TaskType'"),
        (
            "TaskType = 'KINESIS'\nStartPosition = 'AT_TIMESTAMP'\nStartTime = 2027-01-01",
            "a time and a zone",
        ),
    ];
    for (definition, expected) in cases {
        cli.write_file("task.toml", definition);
        assert_contains(&cli.run_failing_command("task apply task.toml"), &[expected]);
    }
}
