//! The cost of a script per document on one core, against equivalent Rust and against plain Boa.

use std::hint::black_box;
use std::time::Instant;

use boa_engine::{Context, JsString, JsValue, Source};
use clap::Parser;
use docflume_benches::{DATED_TOTAL_SCRIPT, Measurements, WHOLE_DOCUMENT_SCRIPT, read_resident_megabytes};
use docflume_common::ChangeVector;
use docflume_script::{Document, HostError, Loader, Role, Script, Tier};
use docflume_tests::{ORDER_TOTAL_SCRIPT, generate_order};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DOCUMENT_COUNT: u64 = 50_000;
const SAMPLE_COUNT: usize = 5;
/// A batch of this size runs on the calling thread.
const SINGLE_THREAD_BATCH_SIZE: usize = 128;
const SOAK_BATCH_SIZE: usize = 2048;
const MICROS_PER_SECOND: f64 = 1e6;

#[derive(Parser)]
struct Arguments {
    /// Number of documents that each tier runs while its memory is measured
    #[arg(long = "soak", default_value_t = 10_000_000)]
    soak_document_count: usize,
}

struct Workload {
    name: &'static str,
    source: &'static str,
    /// Returns the same message bodies as the script.
    run_in_rust: fn(&Document) -> Vec<String>,
    /// Whether the ratio of the native tier's time to Rust's is reported.
    has_target: bool,
}

const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "projection",
        source: "loadToOrders({ Company: this.Company, Freight: this.Freight, ShipTo: { City: this.ShipTo.City } });",
        run_in_rust: project_order,
        has_target: true,
    },
    Workload {
        name: "filter",
        source: "if (this.Freight > 150) loadToOrders(this);",
        run_in_rust: filter_by_freight,
        has_target: true,
    },
    Workload {
        name: "a message a line",
        source: "for (const l of this.Lines) loadToOrders({ Product: l.Product, Quantity: l.Quantity });",
        run_in_rust: split_into_lines,
        has_target: true,
    },
    Workload {
        name: "order total",
        source: ORDER_TOTAL_SCRIPT,
        run_in_rust: compute_total,
        has_target: true,
    },
    Workload {
        name: "whole document",
        source: WHOLE_DOCUMENT_SCRIPT,
        run_in_rust: copy_document,
        has_target: false,
    },
];

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
struct OrderProjection<'a> {
    company: &'a str,
    #[serde(borrow)]
    freight: &'a RawValue,
    ship_to: Address<'a>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Address<'a> {
    city: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct OrderLines<T> {
    lines: Vec<T>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
struct LineQuantity<'a> {
    product: &'a str,
    quantity: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LinePrice {
    quantity: f64,
    price_per_unit: f64,
    discount: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct OrderTotal<'a> {
    id: &'a str,
    order_lines_count: usize,
    total_cost: f64,
}

fn serialize_message(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap()
}

fn parse_document<'a, T: Deserialize<'a>>(document: &'a Document) -> T {
    serde_json::from_str(&document.json).unwrap()
}

fn project_order(document: &Document) -> Vec<String> {
    vec![serialize_message(&parse_document::<OrderProjection>(document))]
}

fn filter_by_freight(document: &Document) -> Vec<String> {
    let order: OrderProjection = parse_document(document);
    let freight: f64 = order.freight.get().parse().unwrap();
    if freight > 150.0 {
        vec![document.json.clone()]
    } else {
        Vec::new()
    }
}

fn split_into_lines(document: &Document) -> Vec<String> {
    let order: OrderLines<LineQuantity> = parse_document(document);
    order.lines.iter().map(serialize_message).collect()
}

fn compute_total(document: &Document) -> Vec<String> {
    let OrderLines::<LinePrice> { lines } = parse_document(document);
    let total_cost = lines
        .iter()
        .map(|line| line.quantity * line.price_per_unit * (1.0 - line.discount))
        .sum();
    vec![serialize_message(&OrderTotal {
        id: &document.id,
        order_lines_count: lines.len(),
        total_cost,
    })]
}

fn copy_document(document: &Document) -> Vec<String> {
    vec![document.json.clone()]
}

struct EmptyLoader;

impl Loader for EmptyLoader {
    fn load_document(&self, _id: &str) -> Result<Option<Document>, HostError> {
        Ok(None)
    }
}

fn compile_script(source: &str) -> Script {
    Script::compile(source, Role::Publish).unwrap()
}

fn run_script(script: &Script, documents: &[Document], batch_size: usize, mut consume_body: impl FnMut(String)) {
    let mut remaining_documents = documents;
    while !remaining_documents.is_empty() {
        let batch = &remaining_documents[..batch_size.min(remaining_documents.len())];
        let results = script.run(batch, &EmptyLoader).unwrap();
        remaining_documents = &remaining_documents[results.len()..];
        for result in results {
            for message in result.unwrap().messages {
                consume_body(message.body.unwrap());
            }
        }
    }
}

/// Runs the order total on Boa without Docflume, converting whole documents with `from_json` and `to_json`.
fn run_on_plain_boa(documents: &[Document]) {
    let context = &mut Context::default();
    let function_body = ORDER_TOTAL_SCRIPT
        .replace("id(this)", "key")
        .replace("loadToOrders(order)", "return order");
    let source = format!("(function (key) {{ {function_body} }})");
    let function = context
        .eval(Source::from_bytes(&source))
        .unwrap()
        .as_callable()
        .unwrap();
    for document in documents {
        let this = JsValue::from_json(&parse_document(document), context).unwrap();
        let key = JsString::from(document.id.as_str());
        let message = function.call(&this, &[key.into()], context).unwrap();
        black_box(serialize_message(&message.to_json(context).unwrap()));
    }
}

/// Adds `SAMPLE_COUNT` samples of the microseconds that `operation` takes per document.
fn sample_time_per_document(measurements: &mut Measurements, name: &str, operation: &dyn Fn()) {
    for _ in 0..SAMPLE_COUNT {
        let start_time = Instant::now();
        operation();
        let elapsed_micros = start_time.elapsed().as_secs_f64() * MICROS_PER_SECOND;
        measurements.add_sample(&format!("{name} (µs)"), elapsed_micros / DOCUMENT_COUNT as f64);
    }
}

/// Asserts that `script` runs only on the native tier, and returns the same bodies as the workload's Rust function.
fn verify_native_output(workload: &Workload, script: &Script, documents: &[Document]) {
    // Rust writes an integral `f64` with `.0`, and JavaScript does not.
    let parse_body = |json: &str| serde_json::from_str::<Value>(&json.replace(".0}", "}")).unwrap();
    let mut expected_bodies = documents.iter().flat_map(workload.run_in_rust);
    run_script(script, documents, SINGLE_THREAD_BATCH_SIZE, |body| {
        assert_eq!(parse_body(&body), parse_body(&expected_bodies.next().unwrap()));
    });
    assert_eq!(expected_bodies.next(), None);
    assert_eq!(script.get_tier(), Tier::Native);
    assert_eq!(script.get_boa_run_count(), 0);
}

fn benchmark_native_tier(workload: &Workload, documents: &[Document], measurements: &mut Measurements) {
    let script = compile_script(workload.source);
    verify_native_output(workload, &script, documents);
    let rust_name = format!("{}, by hand", workload.name);
    sample_time_per_document(measurements, &rust_name, &|| {
        for document in documents {
            black_box((workload.run_in_rust)(document));
        }
    });
    let native_name = format!("{}, native", workload.name);
    sample_time_per_document(measurements, &native_name, &|| {
        run_script(&script, documents, SINGLE_THREAD_BATCH_SIZE, drop);
    });
    if workload.has_target {
        measurements.add_ratio(&format!("{native_name} (µs)"), &format!("{rust_name} (µs)"), "≤ 2.5");
    }
}

fn generate_document(number: u64) -> Document {
    Document {
        id: format!("orders/{number}"),
        change_vector: ChangeVector::parse("A:1-x"),
        json: generate_order(number),
        ..Document::default()
    }
}

fn main() {
    let arguments = Arguments::parse();
    let mut measurements = Measurements::default();
    let documents: Vec<_> = (0..DOCUMENT_COUNT).map(generate_document).collect();
    for workload in &WORKLOADS {
        benchmark_native_tier(workload, &documents, &mut measurements);
    }

    let boa_script = compile_script(ORDER_TOTAL_SCRIPT).force_boa();
    let dated_script = compile_script(DATED_TOTAL_SCRIPT).force_boa();
    sample_time_per_document(&mut measurements, "order total, plain Boa", &|| {
        run_on_plain_boa(&documents)
    });
    for (name, script) in [
        ("order total, Boa tier", &boa_script),
        ("dated total, Boa tier", &dated_script),
    ] {
        sample_time_per_document(&mut measurements, name, &|| {
            run_script(script, &documents, SINGLE_THREAD_BATCH_SIZE, drop);
        });
    }
    measurements.add_ratio("order total, Boa tier (µs)", "order total, plain Boa (µs)", "≤ 0.6");

    // Equal memory after a tenth of the soak and at its end shows that a tier does not leak.
    let native_script = compile_script(ORDER_TOTAL_SCRIPT);
    let round_count = arguments.soak_document_count / documents.len();
    for (tier_name, script) in [("native", &native_script), ("Boa tier", &boa_script)] {
        for round in 1..=round_count {
            run_script(script, &documents, SOAK_BATCH_SIZE, drop);
            if round == round_count / 10 || round == round_count {
                let name = format!("{tier_name}, memory after {} documents (MB)", round * documents.len());
                measurements.add_sample(&name, read_resident_megabytes(std::process::id()));
            }
        }
    }
    measurements.print_tables();
}
