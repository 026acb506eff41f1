//! CSV dialects, quoting and number formats.

use serde_json::{Value, json};

use super::fixture::{CliFixture, assert_contains};

#[test]
fn ravendb_export_preserves_collection_nested_objects_and_types() {
    let cli = CliFixture::start();
    let content = "\u{feff}@id,Zip,Address.City,Address.Geo.Lat,Open,Tags,Note,@metadata.@collection\r\n\
        \"shops/1\",\"12\",\"Köln\",1.50,true,\"[\"\"a\"\"]\",\"[x]\",\"Shops\"\r\n\
        shops/2,007,Graz,,False,,\"\",Shops\r\n";
    cli.write_file("Dump.csv", content);
    cli.run_command("import Dump.csv");
    assert_eq!(
        json!(cli.database.get_collection_stats().unwrap().collections),
        json!({ "Shops": 2 })
    );
    let expected = [
        r#"shops/1 {"Zip":"12","Address":{"City":"Köln","Geo":{"Lat":1.50}},"Open":true,"Tags":["a"],"Note":"[x]"}"#,
        r#"shops/2 {"Zip":"007","Address":{"City":"Graz","Geo":{"Lat":null}},"Open":false,"Tags":null,"Note":""}"#,
    ];
    assert_eq!(cli.take_documents(), expected);

    assert_eq!(
        cli.import_file("a.csv", "Sepal.Length\n5.1\n", ""),
        [r#"{"Sepal.Length":"5.1"}"#]
    );
    cli.write_file("a.csv", "@id,A,A.B,@metadata.@collection\na,1,2,C\nb,,2,C\nc,1,,C\n");
    assert_contains(&cli.run_failing_command("import a.csv"), &["line 2", "'A.B'"]);
    assert_eq!(cli.take_documents(), [r#"b {"A":{"B":2}}"#, r#"c {"A":1}"#]);
}

#[test]
fn unpaired_quotes_never_merge_rows_silently() {
    let cli = CliFixture::start();
    let cases = [
        ("a.tsv", "Id\tName\n1\t\"Long valve\n2\tPlain\n3\tBolt 6\"\n"),
        ("a.tsv", "Name\tId\n\"Long valve\t1\nPlain\t2\nBolt 6\"\t3\n"),
        ("a.tsv", "Name\n\"Long valve\nPlain\nBolt 6\"\n"),
        ("a.csv", "Id,Name\r\n1,\"Long valve\r\n2,Plain\r\n3,Bolt 6\"\r\n"),
    ];
    for (file, content) in cases {
        cli.write_file(file, content);
        assert_contains(
            &cli.run_failing_command(&format!("import {file}")),
            &["lines 2 to 4", "--quoting none", "Imported 0"],
        );
        assert_eq!(cli.import_file(file, content, "--quoting double").len(), 1);
        let documents = cli.import_file(file, content, "--quoting none");
        let names = documents
            .iter()
            .map(|json| serde_json::from_str::<Value>(json).unwrap()["Name"].take());
        assert_eq!(Vec::from_iter(names), ["\"Long valve", "Plain", "Bolt 6\""]);
    }
    for content in ["Id\tName\n1\t\"Long\" valve\n", "Id,Name\n1,\"Long valve\n2,Plain\n"] {
        cli.write_file("a.csv", content);
        assert_contains(
            &cli.run_failing_command("import a.csv"),
            &["line 2", "--quoting none", "Imported 0"],
        );
    }
    let documents = cli.import_file("a.tsv", "\"Name\"\n\"Bolt 6\\\"\"\n", "--quoting backslash");
    assert_eq!(documents, [r#"{"Name":"Bolt 6\""}"#]);
    let documents = cli.import_file("a.csv", "Id,Address\n1,\"Main St 5\nGraz, Austria\"\n", "");
    assert_eq!(documents, [r#"{"Id":"1","Address":"Main St 5\nGraz, Austria"}"#]);
    assert_eq!(
        cli.import_file("a.csv", "Id, Name\n1, \"A, B\"\n", ""),
        [r#"{"Id":"1","Name":"A, B"}"#]
    );
}

#[test]
fn default_exports_of_data_frame_libraries_and_spreadsheets_import_identically() {
    let cli = CliFixture::start();
    let exports = [
        ("pandas", ",Code,Price,Active\n0,007,1.1,True\n1,NA,,False\n"),
        ("polars", "Code,Price,Active\n007,1.1,true\nNA,NaN,false\n"),
        (
            "write.csv",
            "\"\",\"Code\",\"Price\",\"Active\"\n\"1\",\"007\",1.1,TRUE\n\"2\",\"NA\",NA,FALSE\n",
        ),
        (
            "write.csv2",
            "\"\";\"Code\";\"Price\";\"Active\"\n\"1\";\"007\";1,1;TRUE\n\"2\";\"NA\";NA;FALSE\n",
        ),
        (
            "write.table",
            "\"Code\"\t\"Price\"\t\"Active\"\n\"1\"\t\"007\"\t1.1\tTRUE\n\"2\"\t\"NA\"\tNA\tFALSE\n",
        ),
        ("LibreOffice", "Code,Price,Active\n007,1.1,TRUE\nNA,#N/A,FALSE\n"),
        (
            "Excel",
            "\u{feff}sep=;\r\nCode;Price;Active\r\n007;1,1;TRUE\r\nNA;;FALSE\r\n",
        ),
    ];
    for (writer, content) in exports {
        let expected = [
            r#"{"Code":"007","Price":1.1,"Active":true}"#,
            r#"{"Code":"NA","Price":null,"Active":false}"#,
        ];
        assert_eq!(
            cli.import_file("a.csv", content, "--number Price --boolean Active"),
            expected,
            "{writer}"
        );
    }
}

#[test]
fn unnamed_index_column_is_stored_unless_it_holds_row_numbers() {
    let cli = CliFixture::start();
    assert_eq!(
        cli.import_file("a.csv", ",N\n0,5\n1,\n", ""),
        [r#"{"N":"5"}"#, r#"{"N":""}"#]
    );
    assert_eq!(
        cli.import_file("a.csv", "\"\",\"S\"\n\"1\",NA\n\"2\",\"NA\"\n", ""),
        [r#"{"S":null}"#, r#"{"S":"NA"}"#]
    );
    let expected = [r#"{"Column1":"0","N":"5"}"#, r#"{"Column1":"7","N":"6"}"#];
    assert_eq!(cli.import_file("a.csv", ",N\n0,5\n7,6\n", ""), expected);
    assert_eq!(cli.import_file("a.csv", ",N\n0,5\n", "--id Column1"), expected[..1]);
}

#[test]
fn decimal_and_group_separators_are_inferred_if_unambiguous() {
    let cli = CliFixture::start();
    let cases = [
        ("K;N\na;12,50\nb;1.204\nc;-1\u{a0}204,5\n", "12.50 1204 -1204.5"),
        ("K,N\na,\"1,204.00\"\nb,\"1,204\"\nc,1.204\n", "1204.00 1204 1.204"),
        (
            "K,N\na,1.204\nb,+5\nc,.5\nd,\u{2212}2\ne,1E-017\n",
            "1.204 5 0.5 -2 1E-017",
        ),
    ];
    for (content, expected) in cases {
        let documents = cli.import_file("a.csv", content, "--number N");
        let numbers = documents
            .iter()
            .map(|json| json.rsplit_once(':').unwrap().1.trim_end_matches('}'));
        assert_eq!(Vec::from_iter(numbers).join(" "), expected);
    }
}

#[test]
fn ambiguous_number_is_rejected_without_decimal_separator_flag() {
    let cli = CliFixture::start();
    let cases = [
        ("K,N\na,\"1,204\"\n", "'1,204'", ["1204", "1.204"]),
        ("K;N\na;1.204\n", "'1.204'", ["1.204", "1204"]),
    ];
    for (content, value, expected_numbers) in cases {
        cli.write_file("a.csv", content);
        assert_contains(
            &cli.run_failing_command("import a.csv --number N"),
            &["line 2", value, "--decimal-separator"],
        );
        for (separator, expected) in [".", ","].into_iter().zip(expected_numbers) {
            let documents = cli.import_file("a.csv", content, &format!("--number N --decimal-separator {separator}"));
            assert_eq!(documents, [format!(r#"{{"K":"a","N":{expected}}}"#)]);
        }
    }
}

#[test]
fn data_row_is_not_inferred_as_header() {
    let cli = CliFixture::start();
    for content in ["Code,Name\n1,A,x\n2,B,y\n", "Price\n1,5\n2,5\n3,5\n"] {
        cli.write_file("a.csv", content);
        assert_contains(
            &cli.run_failing_command("import a.csv"),
            &["--header-line", "Imported 0"],
        );
    }
}

#[test]
fn single_column_with_commas_is_not_split() {
    let cli = CliFixture::start();
    for names in [
        ["Smith, John", "Doe, Jane", "Lee, Ann"],
        ["a,b", "c,d", "e,f"],
        ["a, b, c", "d, e, f", "g, h, i"],
    ] {
        let content = format!("Name\n{}", names.join("\n"));
        let expected = names.map(|name| json!({ "Name": name }).to_string());
        assert_eq!(cli.import_file("a.tsv", &content, ""), expected);
        cli.write_file("a.csv", &content);
        assert_contains(
            &cli.run_failing_command("import a.csv"),
            &["ambiguous", "--header-line 2", "--separator", "Imported 0"],
        );
        assert_eq!(
            cli.import_file("a.csv", &content, r"--header-line 1 --separator \t"),
            expected
        );
    }
}

#[test]
fn unambiguous_title_line_is_skipped() {
    let cli = CliFixture::start();
    let cases = [
        (
            "Sales report, 2024\nId,Name,Price\n1,a,2\n1,a,2",
            r#"{"Id":"1","Name":"a","Price":"2"}"#,
        ),
        ("Sales\nId,Name\n1,a\n1,a\n", r#"{"Id":"1","Name":"a"}"#),
        ("Staff\nA,B,C\nx,y,z\nx,y,z\n", r#"{"A":"x","B":"y","C":"z"}"#),
        ("Staff\n\nA,B\nx,y\nx,y\n", r#"{"A":"x","B":"y"}"#),
        ("Staff,\nA,B\nx,y\nx,y\n", r#"{"A":"x","B":"y"}"#),
        ("# Staff\nA,B\nx,y\nx,y\n", r#"{"A":"x","B":"y"}"#),
    ];
    for (content, expected) in cases {
        for file in ["a.csv", "a.tsv"] {
            assert_eq!(cli.import_file(file, content, ""), [expected; 2], "{file}: {content}");
        }
    }
}

#[test]
fn quoted_cell_can_contain_lines_that_end_in_the_separator() {
    let cli = CliFixture::start();
    for text in ["Thanks\nRegards,\nBob", "{\n  \"a\": 1,\n  \"b\": 2,\n  \"c\": 3\n}"] {
        let cell = format!("\"{}\"", text.replace('"', "\"\""));
        let text_json = json!(text);
        let documents = cli.import_file("a.csv", format!("Id,Text\n1,{cell}\n"), "");
        assert_eq!(documents, [format!(r#"{{"Id":"1","Text":{text_json}}}"#)]);
        let documents = cli.import_file("a.csv", format!("Text,Id\n{cell},1\n"), "");
        assert_eq!(documents, [format!(r#"{{"Text":{text_json},"Id":"1"}}"#)]);
    }
    cli.write_file("a.csv", "Id,Name,Note\n1,\"Long valve,\n2,Plain,\n3,Bolt 6\",\n");
    assert_contains(
        &cli.run_failing_command("import a.csv"),
        &["lines 2 to 4", "--quoting none", "Imported 0"],
    );
}
