//! The orders that the benchmarks write, and the scripts that publish them.

use std::ops::Range;
use std::sync::Arc;

use docflume_tests::generate_order;

pub(crate) const ORDER_ID_PREFIX: &str = "orders/";

pub const WHOLE_DOCUMENT_SCRIPT: &str = "loadToOrders(this);";

/// The order total with a `Date`, which makes the script run on Boa.
pub const DATED_TOTAL_SCRIPT: &str = "\
var order = { Id: id(this), OrderLinesCount: this.Lines.length, TotalCost: 0 };
for (var i = 0; i < this.Lines.length; i++) {
  var line = this.Lines[i];
  order.TotalCost += (line.Quantity * line.PricePerUnit) * (1 - line.Discount);
}
order.Year = new Date(this.OrderedAt).getUTCFullYear();
loadToOrders(order);";

pub fn format_order_id(index: usize) -> String {
    format!("{ORDER_ID_PREFIX}{index}")
}

pub fn parse_order_index(id: &str) -> usize {
    id.strip_prefix(ORDER_ID_PREFIX).unwrap().parse().unwrap()
}

/// The documents `orders/0`, `orders/1` and so on. Past the last of `documents`, their contents repeat.
#[derive(Clone)]
pub struct Orders {
    pub documents: Arc<[String]>,
}

impl Orders {
    pub fn generate(order_count: usize) -> Self {
        Self {
            documents: (0..order_count as u64).map(generate_order).collect(),
        }
    }

    /// Iterates over the ID and the JSON of each of `documents`.
    pub fn iter(&self) -> impl Iterator<Item = (String, &String)> {
        self.iter_range(0..self.documents.len())
    }

    pub fn iter_range(&self, indexes: Range<usize>) -> impl Iterator<Item = (String, &String)> {
        indexes.map(|index| (format_order_id(index), self.get_json_at(index)))
    }

    pub fn get_json(&self, id: &str) -> &str {
        self.get_json_at(parse_order_index(id))
    }

    pub fn get_json_at(&self, index: usize) -> &String {
        &self.documents[index % self.documents.len()]
    }
}
