// The sample companies, products and orders, and a script that publishes the orders.

const COMPANIES = [
  ["Harbour Provisions", "Lisbon", "Portugal"],
  ["North Star Grocers", "Oslo", "Norway"],
  ["Maple Street Market", "Toronto", "Canada"],
  ["Blue Gum Pantry", "Hobart", "Australia"],
  ["Lantern Tea House", "Kyoto", "Japan"],
] as const;

const PRODUCTS = [
  ["Green tea", 18],
  ["Olive oil", 21.5],
  ["Rye crackers", 4.25],
  ["Maple syrup", 12],
  ["Smoked salmon", 32.75],
  ["Dark chocolate", 6.5],
  ["Wild honey", 9],
] as const;

const ORDER_COUNT = 60;
const OPEN_ORDER_COUNT = 8;
const HOUR_MILLISECONDS = 3_600_000;

export const SAMPLE_COLLECTION = "Orders";

export const SAMPLE_SCRIPT = `let total = 0;
for (const line of this.Lines) {
  total += line.Quantity * line.PricePerUnit;
}
output("lines: " + this.Lines.length);

loadToOrders({
  Id: id(this),
  Company: load(this.Company).Name,
  Total: total,
}, {
  Type: "com.example.order.totalled",
  PartitionKey: this.Company,
});
`;

const buildMetadata = (collection: string) => ({ "@metadata": { "@collection": collection } });

/** Quantities, freight and lines vary with `orderNumber`, so the data is the same on every load. */
function buildOrder(orderNumber: number) {
  const lines = PRODUCTS.map(([ProductName, PricePerUnit], index) => ({
    Product: `products/${index + 1}`,
    ProductName,
    PricePerUnit,
    Quantity: 1 + ((orderNumber * 7 + index) % 12),
  }));
  const firstLineIndex = orderNumber % 5;
  const lineCount = 1 + (orderNumber % 3);
  return {
    Company: `companies/${1 + (orderNumber % COMPANIES.length)}`,
    Status: orderNumber > ORDER_COUNT - OPEN_ORDER_COUNT ? "Open" : "Shipped",
    OrderedAt: new Date(Date.now() - (ORDER_COUNT - orderNumber) * HOUR_MILLISECONDS).toISOString(),
    Freight: 5 + ((orderNumber * 13) % 40) / 4,
    Lines: lines.slice(firstLineIndex, firstLineIndex + lineCount),
    ...buildMetadata(SAMPLE_COLLECTION),
  };
}

export function buildSampleDocuments(): [id: string, document: object][] {
  const assignIds = (prefix: string, documents: object[]) =>
    documents.map((document, index): [string, object] => [`${prefix}/${index + 1}`, document]);
  const companies = COMPANIES.map(([Name, City, Country]) => ({
    Name,
    Address: { City, Country },
    ...buildMetadata("Companies"),
  }));
  const products = PRODUCTS.map(([Name, PricePerUnit]) => ({ Name, PricePerUnit, ...buildMetadata("Products") }));
  const orders = Array.from({ length: ORDER_COUNT }, (_, index) => buildOrder(index + 1));
  return [...assignIds("companies", companies), ...assignIds("products", products), ...assignIds("orders", orders)];
}
