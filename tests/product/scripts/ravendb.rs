//! Callbacks and number formatting, whose expected values were compared with RavenDB 7.2.7.

use super::support::{assert_runtime_error, assert_values, get_first_message, load_sample};

#[test]
fn this_in_a_function_callback_propagates_null() {
    assert_values(
        &load_sample("orders/1-A"),
        &[
            ("this.Tags.map(function (tag) { return id(this) })", "[null,null]"),
            (
                "this.Tags.map(function (tag) { return lastModified(this) })",
                "[null,null]",
            ),
            (
                "this.Tags.map(function (tag) { return [typeof this, this.Freight] })[0]",
                r#"["undefined",null]"#,
            ),
            (
                "this.Tags.map(function (tag) { return id(this) }, this)[0]",
                r#""orders/1-A""#,
            ),
        ],
    );
    let source = "this.Lines.forEach(function (line) { loadToX({ Order: id(this) }, { PartitionKey: id(this) }) })";
    assert_eq!(
        get_first_message(source, &load_sample("orders/1-A")).body.unwrap(),
        r#"{"Order":null}"#
    );
}

#[test]
fn numbers_are_formatted_as_currencies_and_percentages() {
    assert_values(
        &load_sample("orders/1-A"),
        &[
            (
                "[38.28, -38.285, 1234567.5, 0, 1.005].map(n => n.toLocaleString('en-US', { style: 'currency', currency: 'USD' }))",
                r#"["$38.28","-$38.29","$1,234,567.50","$0.00","$1.01"]"#,
            ),
            (
                "['EUR', 'GBP', 'JPY', 'cad'].map(currency => 1234.567.toLocaleString('en-US', { style: 'currency', currency }))",
                r#"["€1,234.57","£1,234.57","¥1,235","CA$1,234.57"]"#,
            ),
            (
                "[{ useGrouping: false }, { style: 'currency', currency: 'USD', maximumFractionDigits: 0 }].map(o => 1234.5.toLocaleString('en-US', o))",
                r#"["1234.5","$1,235"]"#,
            ),
            (
                "[0.256.toLocaleString('en-US', { style: 'percent' }), 12.3456.toLocaleString('en-US', { style: 'percent', minimumFractionDigits: 1 })]",
                r#"["26%","1,234.6%"]"#,
            ),
            (
                "[1e21, NaN, 1 / 0, -0.0001].map(n => n.toLocaleString())",
                r#"["1,000,000,000,000,000,000,000","NaN","∞","-0"]"#,
            ),
            (
                "[[1.005, 'F2'], [2.5, 'F0'], [1.005, '0.00'], [1e21, 'N0'], [0.12345, 'P2'], [NaN, 'F2']].map(a => toStringWithFormat(...a))",
                r#"["1.00","2","1.01","1,000,000,000,000,000,000,000","12.35 %","NaN"]"#,
            ),
        ],
    );
    assert_runtime_error(
        "loadToX({ V: this.Freight.toLocaleString('en-US', { style: 'currency' }) })",
        "currency",
    );
    assert_runtime_error(
        "loadToX({ V: this.Freight.toLocaleString('en-US', { style: 'unit' }) })",
        "style",
    );
}
