//! Imports of text files: encodings, JSON layouts, ids, collections and the report.

use serde_json::json;

use super::fixture::{CliFixture, assert_contains};

fn encode_utf16_with_bom(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn spreadsheet_csv_variants_import_identically() {
    let cli = CliFixture::start();
    let variants: [(Vec<u8>, &str); 8] = [
        ("Code,Name,Price\n007,\"Müller, A\",1.10\n8,B,\n".into(), ""),
        (
            "\u{feff}Code;Name;Price\r\n007;Müller, A;1.10\r\n;;\r\n\r\n8;B;\r\n".into(),
            "",
        ),
        ("sep=|\nCode|Name|Price\n007|Müller, A|1.10\n8|B|".into(), ""),
        (
            "Price list,,,\nMade in March\n\nCode, Name ,Price,\n007,\"Müller, A\",1.10,\n8,B,,\n".into(),
            "",
        ),
        (
            "Code,Name,Price\r007,\"Müller, A\",1.10\rCode,Name,Price\r8,B,\r".into(),
            "",
        ),
        ("Code; Name; Price\n007; Müller, A; 1.10\n8; B; \n".into(), ""),
        (
            encode_utf16_with_bom("Code\tName\tPrice\r\n007\tMüller, A\t1.10\r\n8\tB\t\r\n"),
            "",
        ),
        (
            b"Code;Name;Price\n007;M\xfcller, A;1.10\n8;B;\n".into(),
            " --encoding windows-1252",
        ),
    ];
    for (content, options) in variants {
        cli.write_file("Products.csv", &content);
        cli.run_command(&format!(
            "import Products.csv --id code --id-prefix p/ --number price{options}"
        ));
        let expected = [
            r#"p/007 {"Code":"007","Name":"Müller, A","Price":1.10}"#,
            r#"p/8 {"Code":"8","Name":"B","Price":null}"#,
        ];
        assert_eq!(cli.take_documents(), expected, "{}", content.escape_ascii());
    }
}

#[test]
fn invalid_rows_are_reported_by_line_and_valid_rows_are_imported() {
    let cli = CliFixture::start();
    cli.database
        .put("taken", r#"{"@metadata":{"@collection":"Other"}}"#)
        .unwrap();
    cli.write_file(
        "a.csv",
        b"Id,N\r\n\r\n\"two\r\nlines\",1\r\nx,1.2.3\r\ny\r\ntaken,1\r\n\xfc,1\r\nz,2\r\n",
    );
    let report = cli.run_failing_command("import a.csv --id Id --number N");
    let expected_fragments = [
        "line 5: '1.2.3'",
        "line 6: the row has 1 cell",
        "line 7: document 'taken'",
        "line 8: the text is not UTF-8",
        "Imported 2 document(s), and left out 4",
    ];
    assert_contains(&report, &expected_fragments);

    cli.write_file("sums.csv", "Name,N\na,1\nTotal,1\n");
    assert_contains(&cli.run_command("import sums.csv"), &["Line 3 looks like a total"]);

    cli.write_file("b.jsonl", "{\"A\":1}\n{\"A\":\n\n[]\n{\"A\":2}");
    assert_contains(
        &cli.run_failing_command("import b.jsonl"),
        &["line 2", "line 4", "Imported 2"],
    );

    cli.write_file("c.json", "[\n{\"A\":1},\n{\"A\":");
    assert_contains(
        &cli.run_failing_command("import c.json"),
        &["line 3: the JSON ends too early", "Imported 1"],
    );
}

#[test]
fn json_layouts_and_line_terminators_import_identically() {
    let cli = CliFixture::start();
    let contents = [
        "{\"A\":[{\"B\":1.10}]}\r{\"A\":[]}\r",
        "{\"A\":[{\"B\":1.10}]}\r\n\r\n{\"A\":[]}",
        "{\"A\": [\n{\"B\":1.10}\n]}\n{\"A\": [\n]}\n",
        "[\r{\"A\":[{\"B\":1.10}]},\r{\"A\":[]}\r]\r",
    ];
    for content in contents {
        assert_eq!(
            cli.import_file("a.jsonl", content, ""),
            [r#"{"A":[{"B":1.10}]}"#, r#"{"A":[]}"#],
            "{content:?}"
        );
    }
}

#[test]
fn json_errors_name_the_line_the_value_and_the_option() {
    let cli = CliFixture::start();
    let cases: [(&str, &[u8], &[&str]); 6] = [
        (
            "a.jsonl",
            b"{\"A\":1}\r{\"A\":NaN}\r{\"A\":2}\r",
            &["line 2", "NaN", "Imported 2"],
        ),
        (
            "a.json",
            b"[\n{\"A\":\"\xfc\"},\n{\"A\":2}]",
            &["line 2", "--encoding", "Imported 1"],
        ),
        (
            "a.json",
            b"// exported\n[{\"A\":[\n{\"B\":1}\n]}]",
            &["line 1", "// exported", "Imported 0"],
        ),
        (
            "a.json",
            br#"{"Code":{"0":"a","1":"b"},"N":{"0":1,"1":2}}"#,
            &["orient=\"records\"", "Imported 0"],
        ),
        ("a.json", b"", &["the file is empty"]),
        ("a.jsonl", b"{\0}\0\n\0", &["--encoding utf-16le"]),
    ];
    for (file, content, expected) in cases {
        cli.write_file(file, content);
        assert_contains(&cli.run_failing_command(&format!("import {file}")), expected);
    }
    cli.write_file("a.jsonl", b"{\"A\":\"\xfc\"}");
    assert_contains(
        &cli.run_failing_command("import a.jsonl --encoding utf-8"),
        &["line 1: the text is not UTF-8"],
    );
}

#[test]
fn document_with_explicit_id_gets_the_default_collection() {
    let cli = CliFixture::start();
    cli.write_file("Shops.csv", "@id,Name\nshops/1,A\n");
    cli.write_file("other.csv", "@ID,Name\nshops/2,B\n");
    cli.write_file("Shops.jsonl", r#"{"@metadata":{"@id":"shops/3"}}"#);
    for arguments in ["Shops.csv", "other.csv --collection Shops", "Shops.jsonl"] {
        cli.run_command(&format!("import {arguments}"));
    }
    assert_eq!(
        json!(cli.database.get_collection_stats().unwrap().collections),
        json!({ "Shops": 3 })
    );
    assert_eq!(
        cli.take_documents(),
        [r#"shops/1 {"Name":"A"}"#, r#"shops/2 {"Name":"B"}"#, "shops/3 {}"]
    );
}

#[test]
fn row_replaced_by_duplicate_id_is_counted_as_skipped() {
    let cli = CliFixture::start();
    cli.write_file("a.csv", "Code,N\na,1\nb,2\nA,3\n");
    assert_contains(
        &cli.run_failing_command("import a.csv --id Code"),
        &["Id 'a' is repeated at line 4", "Imported 2", "left out 1"],
    );
    assert_eq!(
        cli.take_documents(),
        [r#"a {"Code":"A","N":"3"}"#, r#"b {"Code":"b","N":"2"}"#]
    );
}

#[test]
fn incomplete_import_fails_even_if_standard_output_is_closed() {
    let cli = CliFixture::start();
    cli.write_file("a.jsonl", "invalid\n");
    assert_eq!(cli.run_with_closed_output("import a.jsonl").code(), Some(1));
}
