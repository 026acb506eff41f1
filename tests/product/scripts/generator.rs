//! Generates seeded scripts, mostly within the native tier's subset, and documents with edge-case values.
//!
//! Scripts are expanded from templates with these placeholders: `%N` is a number, `%S` a string, `%L` an array, `%O` an
//! object, `%X` any value, `%F` a field name and `%B` a statement.

use docflume_script::{ChangeOperation, Document};
use fastrand::Rng;

use super::support::{attach_backfill, attach_change, build_document};

const MAX_EXPANSION_DEPTH: u32 = 4;
const SCRIPT_PRELUDE: &str = "var n = 1, o = { N: 2 }, list = [], x = this.M; function helper(v) { return [v, n]; }";
const SCRIPT_TEMPLATE: &str = "%B\n%B\nloadToZ({ n, o, list, x }); loadToZ(this);";

const DOCUMENT_FIELDS: &[&str] = &["N", "M", "S", "T", "L", "Rows", "O"];
const NESTED_OBJECT_FIELDS: &[&str] = &["N", "M", "S"];
/// The fields that scripts access. No document has the last two.
const FIELDS: &[&str] = &["N", "M", "S", "T", "L", "Rows", "O", "Nope", "length"];
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "2",
    "-1",
    "7",
    "0.0",
    "-0",
    "1.10",
    "2.5",
    "-2.5",
    "0.1",
    "3.0",
    "1e3",
    "1E-7",
    "3000000000",
    "9007199254740993",
    "9007199254740992",
    "1234567890.123456789012",
    "-9007199254740993",
    "1e17",
    "100000000000000001",
    "0.10000000000000001",
    "1.0000000000000000001",
];
/// The number of leading entries of `STRINGS` that also occur as literals in scripts.
const SCRIPT_STRING_COUNT: usize = 11;
const STRINGS: &[&str] = &[
    r#""""#,
    r#""a""#,
    r#""N""#,
    r#""a,B,c""#,
    r#"" pad ""#,
    r#""12""#,
    r#""1.50""#,
    r#""héß""#,
    r#""\u00e9\/""#,
    r#""a😀""#,
    r#""q\"\n""#,
    r#""\ud800""#,
    r#""products/1-A""#,
    r#""9007199254740992""#,
];

const NUMBER_TEMPLATES: &[&str] = &[
    "(%N + %N)",
    "(%N - %X)",
    "(%N * %N)",
    "(%N / %N)",
    "(%N % %N)",
    "(-%N)",
    "(+%S)",
    "%L.length",
    "%S.length",
    "Math.round(%N)",
    "Math.floor(%N)",
    "Math.ceil(%N)",
    "Math.trunc(%N)",
    "Math.abs(%N)",
    "Math.max(%N, %N)",
    "Math.min(%N, %X)",
    "Number(%X)",
    "parseFloat(%N)",
    "%L.indexOf(%X)",
    "%S.indexOf(%S)",
    "(n++)",
    "(--n)",
    "(n += %N)",
    "(o.N *= %N)",
    "(o.N++)",
    "%L.reduce((x, y) => x + y * %N, 0)",
    "lastModified(this)",
    "lastModified(getPrevious())",
    "getPrevious().N",
    "list.push(%X)",
];
const STRING_TEMPLATES: &[&str] = &[
    "(%S + %X)",
    "(%N + %S)",
    "`${%X}-${%N}`",
    "%S.toUpperCase()",
    "%S.toLowerCase()",
    "%S.trim()",
    "%S.slice(%N)",
    "%S.substring(%N, %N)",
    "%L.join(%S)",
    "%L.join()",
    "String(%N)",
    "%N.toString()",
    "%N.toFixed(2)",
    "(typeof %X)",
    "id(this)",
    "getMetadata(this)['@id']",
    "id(getPrevious())",
    "getPrevious().S",
    "getChange().Operation",
];
const ARRAY_TEMPLATES: &[&str] = &[
    "[%X, %X]",
    "%L.map(x => %X)",
    "%L.map((x, y) => [x, y])",
    "%L.filter(x => %X)",
    "%L.filter(x => x)",
    "%L.map(helper)",
    "%L.slice(%N, %N)",
    "%S.split(',')",
    "load([%S])",
    "getPrevious().Rows",
];
const OBJECT_TEMPLATES: &[&str] = &[
    "({ A: %X, N: %N })",
    "({ ...%O, %F: %X })",
    "({ x, n, x: 1 })",
    "load(%S)",
    "%L.find(x => %X)",
    "this.Rows[%N]",
    "getPrevious()",
    "getChange()",
];
const VALUE_TEMPLATES: &[&str] = &[
    "(%X === %X)",
    "(%N === %N)",
    "(%X == %X)",
    "(%N != %S)",
    "(%X !== null)",
    "(%N < %N)",
    "(%S >= %S)",
    "(%X <= %N)",
    "(%X && %X)",
    "(%N || %X)",
    "(%X ?? %X)",
    "(%X ? %X : %X)",
    "(!%X)",
    "%O.%F",
    "%O.%F.%F",
    "%O?.%F.%F",
    "%O[%S]",
    "%L[%N]",
    "%L.some(x => %X)",
    "%L.every(x => x)",
    "%L.includes(%X)",
    "%S.startsWith(%S)",
    "%S.endsWith(%S)",
    "Array.isArray(%X)",
    "helper(%X)",
    "(getPrevious().%F === this.%F)",
    "(getPrevious() === %O)",
    "getMetadata(getPrevious() ?? this)['@change-vector']",
    "getChange().IsBackfill",
    "getChange().TransactionId",
    "wasDeleted()",
];
const STATEMENT_TEMPLATES: &[&str] = &[
    "loadToA(%O);",
    "loadToA({ V: %X });",
    "loadToA({ V: %N, W: %S });",
    "loadTo('b', { L: %L }, { PartitionKey: %X });",
    "tombstoneToA({ Headers: { h: %S } });",
    "x = %X;",
    "o.%F = %X;",
    "o[%S] = %N;",
    "this.%F = %X;",
    "delete this.%F;",
    "delete o.%F;",
    "loadToA({ before: getPrevious(), after: this, change: getChange() });",
    "if (getPrevious()) { getPrevious().%F = %X; loadToA(getPrevious()); }",
    "if (getPrevious()) { delete getPrevious().%F; x = getPrevious(); }",
    "if (getChange()) { getChange().Operation = %X; x = getChange(); }",
    "if (%X) { %B } else { %B }",
    "if (%N > %N) return;",
    "for (const x of %L) { %B if (%X) break; }",
    "for (var i = 0; i < 3; i++) { if (%X) continue; %B }",
    "{ let x = %X; %B }",
    "%L.forEach(x => { %B });",
    "this.Rows.forEach(function (x) { n += x.N; });",
    "for (let k = 0; k < 2; k++) { let z; z = k ? z : %X; list.push(z); }",
    "if (%X === 7) throw new Error('seven');",
];

fn choose_entry<'a>(random: &mut Rng, entries: &[&'a str]) -> &'a str {
    entries[random.usize(..entries.len())]
}

pub fn generate_script(random: &mut Rng) -> String {
    let body = expand_template(random, SCRIPT_TEMPLATE, MAX_EXPANSION_DEPTH);
    format!("{SCRIPT_PRELUDE}\n{body}")
}

fn expand_template(random: &mut Rng, template: &str, remaining_depth: u32) -> String {
    let mut source = String::new();
    let mut characters = template.chars().peekable();
    while let Some(character) = characters.next() {
        // A `%` before a space is the remainder operator.
        if character == '%'
            && let Some(placeholder) = characters.next_if(|&next| next != ' ')
        {
            source += &expand_placeholder(random, placeholder, remaining_depth);
        } else {
            source.push(character);
        }
    }
    source
}

fn expand_placeholder(random: &mut Rng, placeholder: char, remaining_depth: u32) -> String {
    let is_leaf = remaining_depth == 0 || random.u8(..3) == 0;
    let template = match placeholder {
        'F' => choose_entry(random, FIELDS),
        'B' if remaining_depth == 0 => "n++;",
        'B' => choose_entry(random, STATEMENT_TEMPLATES),
        'X' if is_leaf => return generate_leaf_value(random),
        'X' if random.bool() => choose_entry(random, VALUE_TEMPLATES),
        'X' => choose_entry(random, &["%N", "%S", "%L", "%O"]),
        'N' if is_leaf && random.bool() => return format!("({})", choose_entry(random, NUMBERS)),
        'N' if is_leaf => choose_entry(random, &["n", "this.N", "this.M", "this.O.N"]),
        'N' => choose_entry(random, NUMBER_TEMPLATES),
        'S' if is_leaf && random.bool() => choose_entry(random, &STRINGS[..SCRIPT_STRING_COUNT]),
        'S' if is_leaf => choose_entry(random, &["this.S", "this.T"]),
        'S' => choose_entry(random, STRING_TEMPLATES),
        'L' if is_leaf => choose_entry(random, &["this.L", "this.Rows", "list.slice(0)"]),
        'L' => choose_entry(random, ARRAY_TEMPLATES),
        'O' if is_leaf => choose_entry(random, &["this", "this.O", "o"]),
        'O' => choose_entry(random, OBJECT_TEMPLATES),
        _ => panic!("unknown placeholder %{placeholder}"),
    };
    expand_template(random, template, remaining_depth.saturating_sub(1))
}

fn generate_leaf_value(random: &mut Rng) -> String {
    let number = expand_placeholder(random, 'N', 0);
    let string = expand_placeholder(random, 'S', 0);
    let other = choose_entry(random, &["x", "null", "undefined", "true", "this.Nope", "this.O"]);
    choose_entry(random, &[&number, &string, other]).into()
}

/// Generates a document with any kind of change, or with none.
pub fn generate_input(random: &mut Rng) -> Document {
    let json = generate_document(random);
    let document = build_document("docs/1", &json);
    match random.u8(..12) {
        0 => document,
        1 => attach_backfill(document),
        2 => attach_change(document, ChangeOperation::Insert, None),
        3 => attach_change(document, ChangeOperation::Update, None),
        4 | 5 => attach_change(document, ChangeOperation::Delete, Some(&json)),
        _ => attach_change(document, ChangeOperation::Update, Some(&generate_document(random))),
    }
}

fn generate_document(random: &mut Rng) -> String {
    format!(
        r#"{{{},"@metadata":{{"@collection":"C"}}}}"#,
        generate_members(random, DOCUMENT_FIELDS)
    )
}

/// Each of `field_names` is occasionally omitted, or given a value of an unexpected type.
fn generate_members(random: &mut Rng, field_names: &[&str]) -> String {
    let mut members = vec![r#""Z":1.0"#.to_owned()];
    for &name in field_names {
        let value = match random.u8(..16) {
            0 => continue,
            1 => choose_entry(random, &["null", "true", "5", r#""x""#]).into(),
            _ => generate_field_value(random, name),
        };
        members.push(format!(r#""{name}":{value}"#));
    }
    members.join(",")
}

fn generate_field_value(random: &mut Rng, field_name: &str) -> String {
    match field_name {
        "N" | "M" => generate_number(random),
        "S" | "T" => choose_entry(random, STRINGS).into(),
        "L" => generate_array(random, generate_number),
        "Rows" => generate_array(random, generate_nested_object),
        _ => generate_nested_object(random),
    }
}

fn generate_number(random: &mut Rng) -> String {
    choose_entry(random, NUMBERS).into()
}

fn generate_nested_object(random: &mut Rng) -> String {
    format!("{{{}}}", generate_members(random, NESTED_OBJECT_FIELDS))
}

fn generate_array(random: &mut Rng, generate_element: fn(&mut Rng) -> String) -> String {
    let element_count = random.u8(..4);
    let elements: Vec<_> = (0..element_count).map(|_| generate_element(random)).collect();
    format!("[{}]", elements.join(","))
}
