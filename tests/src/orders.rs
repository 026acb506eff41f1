//! Generated orders of about 700 bytes, and the script that totals them.

use serde_json::{Value, json};

/// Publishes the total of an order to the topic `Orders`. Replace `loadToOrders` to use another topic.
pub const ORDER_TOTAL_SCRIPT: &str = "\
var order = { Id: id(this), OrderLinesCount: this.Lines.length, TotalCost: 0 };
for (var i = 0; i < this.Lines.length; i++) {
  var line = this.Lines[i];
  order.TotalCost += (line.Quantity * line.PricePerUnit) * (1 - line.Discount);
}
loadToOrders(order);";

/// Generates the JSON of an order. The result depends only on `seed`.
pub fn generate_order(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let lines: Vec<_> = (0..random.u8(2..=6))
        .map(|_| {
            let product = random.u32(1..5000);
 let cents = random.u32(100..20_000);
            format!(
                r#"{{"Product":"products/{product}-A","ProductName":"Item {product}","PricePerUnit":{}.{:02},"Quantity":{},"Discount":0.{:02}}}"#,
                cents / 100,
                cents % 100,
                random.u8(1..40),
                random.u8(0..5) * 5,
            )
        })
        .collect();
    format!(
        r#"{{"Company":"companies/{}-A","Employee":"employees/{}-A","OrderedAt":"2026-03-{:02}T10:15:30.1234567Z","ShippedAt":null,"ShipTo":{{"Line1":"Harbour Road {}","City":"Graz","PostalCode":"8010","Country":"Austria"}},"Freight":{}.5,"Lines":[{}],"@metadata":{{"@collection":"Orders"}}}}"#,
        random.u32(1..10_000),
        random.u32(1..100),
        random.u8(1..29),
        random.u32(1..400),
        random.u32(0..200),
        lines.join(","),
    )
}

/// Computes the expected output of [`ORDER_TOTAL_SCRIPT`] without running it.
pub fn compute_order_total(id: &str, order_json: &str) -> Value {
    let order: Value = serde_json::from_str(order_json).unwrap();
    let lines = order["Lines"].as_array().unwrap();
    let total_cost: f64 = lines.iter().map(compute_line_cost).sum();
    json!({ "Id": id, "OrderLinesCount": lines.len(), "TotalCost": total_cost })
}

fn compute_line_cost(line: &Value) -> f64 {
    let get_number = |name: &str| line[name].as_f64().unwrap();
    get_number("Quantity") * get_number("PricePerUnit") * (1.0 - get_number("Discount"))
}

/// Compares numbers by value, so that `3` equals `3.0`.
#[track_caller]
pub fn assert_order_total(id: &str, order_json: &str, actual: &Value) {
    let expected = compute_order_total(id, order_json);
    assert_eq!(actual["Id"], expected["Id"]);
    for name in ["OrderLinesCount", "TotalCost"] {
        assert_eq!(actual[name].as_f64(), expected[name].as_f64(), "{name} of {id}");
    }
}
