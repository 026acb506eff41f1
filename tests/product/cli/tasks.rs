//! The lifecycle of a task through `docflume task`, `parked` and `tail`.

use docflume_tests::{Broker, OutgoingMessage, generate_topic_name, wait_until};
use serde_json::json;

use super::fixture::{CliFixture, assert_contains};

fn build_etl_definition(script: &str) -> String {
    format!(
        "Name = 'totals'\nConnectionStringName = 'main'\n\
         [[Transforms]]\nCollections = ['Orders']\nScript = '''\n{script}'''"
    )
}

#[test]
fn etl_task_is_managed_from_creation_to_deletion() {
    let cli = CliFixture::start();
    let topic = generate_topic_name("Cli");
    cli.set_kafka_connection();
    cli.run_command("connection test main");
    cli.run_command(r#"doc put orders/1 {"Total":1.10,"@metadata":{"@collection":"Orders"}}"#);
    cli.write_file(
        "task.toml",
        build_etl_definition(&format!("loadTo{topic}({{ T: totl }})")),
    );
    assert_contains(
        &cli.run_failing_command("task try task.toml orders/1"),
        &["totl is not defined"],
    );
    assert_contains(&cli.run_command("task create task.toml"), &["docflume.Shop."]);
    wait_until("the dead letter", || {
        let output = cli.run_command("parked list totals");
        if output.contains("orders/1") {
            Ok(())
        } else {
            Err(output)
        }
    });
    assert_contains(&cli.run_command("task list"), &["Impaired"]);

    cli.write_file(
        "task.toml",
        build_etl_definition(&format!("loadTo{topic}({{ T: this.Total }})")),
    );
    assert!(cli.run_command("task apply task.toml").starts_with("Replaced 'totals'"));
    assert_contains(
        &cli.run_failing_command("parked retry totals orders/2"),
        &["none of the ids is parked"],
    );
    assert_eq!(cli.run_json_command("parked retry totals --all")["Count"], 1);
    let event = cli.run_json_command(&format!("tail {topic} --count 1"));
    assert_eq!(event["Value"], r#"{"T":1.10}"#);
    assert_contains(&cli.run_command("task status totals"), &["exactly once"]);
    assert_contains(
        &cli.run_command("task acls totals --principal User:x"),
        &[&format!("--topic {topic}")],
    );
    cli.run_command("task test totals");

    cli.run_command("task disable totals");
    cli.run_command("task reset totals");
    assert_eq!(cli.run_json_command("task status totals")["Scripts"][0]["Pending"], 1);
    cli.write_file("saved.json", cli.run_command("task get totals"));
    cli.run_command("task apply saved.json");
    cli.run_command("task enable totals");
    assert_eq!(Broker::get_shared().wait_for_events(&topic, 2).len(), 2);
    cli.run_command("task rm totals");
    cli.run_command("doc delete orders/1");
    assert_contains(&cli.run_failing_command("doc get orders/1"), &["no document"]);
    assert_eq!(cli.run_json_command("task list"), json!([]));
}

#[test]
fn sink_task_supports_dry_run_apply_and_status() {
    let cli = CliFixture::start();
    let topic = generate_topic_name("Cli");
    Broker::get_shared().send_messages(&topic, [r#"{"N":1.10}"#, "oops"].map(OutgoingMessage::from_value));
    cli.set_kafka_connection();
    let definition = format!(
        "name = 's'\nconnection_string_name = 'main'\n[[scripts]]\nqueues = ['{topic}']\nscript = 'put(\"a\", this)'"
    );
    cli.write_file("sink.toml", definition);
    assert_eq!(
        cli.run_command(r#"task try sink.toml {"N":2.50}"#),
        "put a\n{\"N\":2.50}\n"
    );
    assert_contains(&cli.run_command("task apply sink.toml"), &["CONSUMER GROUP"]);
    wait_until("one processed message and one dead letter", || {
        let status = cli.run_json_command("task status s")["Scripts"][0].take();
        if status["DocumentsProcessed"] == 1 && status["Parked"] == 1 {
            Ok(())
        } else {
            Err(status)
        }
    });
    assert_contains(&cli.run_command("doc get a"), &["1.10"]);
    assert_eq!(
        cli.run_json_command("parked list s")[0]["Record"]["ValueBase64"],
        "b29wcw=="
    );
    let (_, metrics) = cli.server.send_request("GET", "/metrics", "");
    assert_contains(
        &metrics,
        &[r#"parked_documents{database="Shop",task="s",script="Script_1"} 1"#],
    );
    cli.write_file("saved.json", cli.run_command("task get s"));
    cli.run_command("task apply saved.json");
}

#[test]
fn dry_run_passes_the_previous_document_to_the_script() {
    let cli = CliFixture::start();
    cli.run_command(r#"doc put orders/1 {"N":2,"@metadata":{"@collection":"Orders"}}"#);
    let script = "const old = getPrevious(); loadToA({ Kind: getChange().Operation, Old: old ? old.N : null })";
    cli.write_file("task.toml", build_etl_definition(script));
    cli.write_file("old.json", r#"{ "N": 12345678901234567890 }"#);
    let cases = [
        ("", r#"{"Kind":"Insert","Old":null}"#),
        (r#" --previous {"N":1.10}"#, r#"{"Kind":"Update","Old":1.10}"#),
        (
            " --previous old.json",
            r#"{"Kind":"Update","Old":12345678901234567890}"#,
        ),
        (" --deleted", r#"{"Kind":"Delete","Old":2}"#),
    ];
    for (flags, expected_body) in cases {
        let result = cli.run_json_command(&format!("task try task.toml orders/1{flags}"));
        assert_eq!(result["Summary"][0]["Messages"][0]["Body"], expected_body, "{flags}");
    }
    cli.write_file("list.json", "[1]");
    for (argument, expected_fragment) in [("{N:1}", "--previous is not valid JSON"), ("list.json", "'Previous'")] {
        let output = cli.run_failing_command(&format!("task try task.toml orders/1 --previous {argument}"));
        assert_contains(&output, &[expected_fragment]);
    }
}
