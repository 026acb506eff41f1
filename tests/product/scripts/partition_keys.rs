//! The record keys of a script, evaluated without running the rest of it.

use super::support::{SampleLoader, build_document, compile_etl_script, load_sample};

/// Evaluates the keys for `orders/1-A` on both tiers, which must agree.
#[track_caller]
fn evaluate_keys(source: &str) -> Option<Vec<String>> {
    let documents = [load_sample("orders/1-A")];
    let script = compile_etl_script(source);
    assert!(script.sets_partition_key(), "{source}");
    let mut keys = script.evaluate_partition_keys(&documents, &SampleLoader).unwrap();
    assert_eq!(
        keys,
        script
            .force_boa()
            .evaluate_partition_keys(&documents, &SampleLoader)
            .unwrap(),
        "{source}"
    );
    keys.remove(0)
}

#[test]
fn script_without_partition_key_uses_the_document_id() {
    for source in [
        "loadToX({ PartitionKey: 1 })",
        "loadTo(this.Topic, { PartitionKey: 1 }); tombstoneToY()",
        "this.Lines.forEach(function (line) { loadToX(line, { Type: line.Product, Headers: { PartitionKey: 1 } }) })",
        "const attributes = { Type: 't' }; attributes.Subject = 's'; loadToX(this, attributes)",
    ] {
        let script = compile_etl_script(source);
        assert!(!script.sets_partition_key(), "{source}");
        let keys = script
            .evaluate_partition_keys(&[load_sample("orders/1-A")], &SampleLoader)
            .unwrap();
        assert_eq!(keys, [Some(vec!["orders/1-A".to_owned()])], "{source}");
    }
}

#[test]
fn keys_are_evaluated_although_the_rest_of_the_script_throws() {
    let cases: [(&str, &[&str]); 13] = [
        (
            "loadToX(this.Tags.nope(), { PartitionKey: this.Company, Type: nope() })",
            &["companies/7-A"],
        ),
        (
            "loadTo('x', {}, { partitionkey: `${getMetadata(this).Tenant}:${id(this)}` })",
            &["north:orders/1-A"],
        ),
        (
            "tombstoneToX({ 'PartitionKey': this.Lines[2].PricePerUnit })",
            &["34.80"],
        ),
        (
            "var to = this.ShipTo, n = nope(); const k = to.City.toUpperCase(); loadToX({}, { PartitionKey: k })",
            &["GRAZ"],
        ),
        (
            "const { Company: PartitionKey, Tags } = this; loadToX({}, { PartitionKey })",
            &["companies/7-A"],
        ),
        (
            "const a = { PartitionKey: this.Freight, Id: nope() }; loadToX({}, a); tombstoneToX(a)",
            &["12.5"],
        ),
        (
            "if (this.No) loadToX({}, { PartitionKey: 'a' }); else loadToY({})",
            &["a", "orders/1-A"],
        ),
        ("loadToX({}, { PartitionKey: this.No.Key })", &["orders/1-A"]),
        (
            "loadToX({}, { PartitionKey: load(this.Company).Address.Country })",
            &["Germany"],
        ),
        (
            "this.Lines.forEach(line => loadToX(line, { PartitionKey: [this.Freight, 1].join('-') }))",
            &["12.5-1"],
        ),
        (
            "var self = this; (function () { loadToX({}, { PartitionKey: self.Company }) })()",
            &["companies/7-A"],
        ),
        (
            "var o = {}, list = []; o.Company = 1; o[this.K] = 2; list.push(1); Object.assign(o, this); this.Total = 3;
             loadToX(o, { PartitionKey: this.Company + this.Tags[0] })",
            &["companies/7-Arush"],
        ),
        (
            "this[this.K] = 1; loadToX({}, { PartitionKey: id(this) })",
            &["orders/1-A"],
        ),
    ];
    for (statements, expected) in cases {
        let source = format!("if (this.Freight) throw new Error('invalid order'); {statements}");
        assert_eq!(evaluate_keys(&source).expect(&source), expected, "{source}");
    }
}

#[test]
fn keys_that_depend_on_the_rest_of_the_script_are_unknown() {
    for source in [
        "for (const line of this.Lines) loadToX(line, { PartitionKey: line.Product })",
        "let key = this.Company; if (this.Freight) key = 'other'; loadToX({}, { PartitionKey: key })",
        "const key = 'a'; ['b'].forEach(key => loadToX({}, { PartitionKey: key }))",
        "loadToX({}, { PartitionKey: key }); var key = 'a'",
        "function id() { return 'a' } loadToX({}, { PartitionKey: id(this) })",
        "this.Lines.forEach(function () { loadToX({}, { PartitionKey: this.Company }) }, { Company: 'a' })",
        "this.Company = 'a'; loadToX({}, { PartitionKey: this.Company })",
        "[this.Company] = ['a']; loadToX({}, { PartitionKey: this.Company })",
        "const alias = this.ShipTo; delete alias.City; loadToX({}, { PartitionKey: this.ShipTo.City })",
        "this['Com' + 'pany'] = 'a'; loadToX({}, { PartitionKey: this.Company })",
        "Object.assign(this, { Company: 'a' }); loadToX({}, { PartitionKey: this.Company })",
        "this.Tags.sort(); loadToX({}, { PartitionKey: this.Tags[0] })",
        "const parts = ['a']; parts.push('b'); loadToX({}, { PartitionKey: `${parts}` })",
        "loadToX({}, { PartitionKey: Math.random() })",
        "loadToX({}, { PartitionKey: crypto.randomUUID() })",
        "const attributes = {}; attributes.PartitionKey = 'a'; loadToX({}, attributes)",
        "const attributes = {}; Object.assign(attributes, this.Attributes); loadToX({}, attributes)",
        "loadToX({}, { ...this.Attributes })",
        "loadToX({}, { [this.Name]: 'a' })",
        "loadToX({}, this.Attributes)",
        "loadToX(...[{}, { PartitionKey: 'a' }])",
        "const send = loadToX; send({}, { PartitionKey: 'a' })",
        "class A { constructor() { loadToX({}, { PartitionKey: this.Company }) } } new A()",
    ] {
        assert_eq!(evaluate_keys(source), None, "{source}");
    }
}

#[test]
fn keys_are_unknown_only_for_documents_whose_key_expression_throws() {
    let script = compile_etl_script("loadToX({}, { PartitionKey: this.Key.toUpperCase() })");
    let mut documents = Vec::new();
    let mut expected = Vec::new();
    for index in 0..150 {
        documents.push(build_document("d", &format!(r#"{{"Key":"k{index}"}}"#)));
        expected.push(Some(vec![format!("K{index}")]));
        documents.push(build_document("d", r#"{"Key":5}"#));
        expected.push(None);
    }
    assert_eq!(
        script.evaluate_partition_keys(&documents, &SampleLoader).unwrap(),
        expected
    );
}
