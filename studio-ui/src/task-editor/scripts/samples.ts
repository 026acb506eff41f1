// A syntax sample for each task type that has scripts.

const ETL_SAMPLE = `// "this" is the document. Ctrl+Space lists the API and its fields.
if (wasDeleted()) {
  tombstoneToOrders();
  return;
}
const order = { Id: id(this), Company: load(this.Company).Name };
output(order); // Shows in a test only.

// loadTo<Topic>(value, attributes), or loadTo("a.topic", ...).
loadToOrders(order, {
  Type: "com.example.order.changed",
  PartitionKey: id(this),
  Headers: { tenant: "north" },
});`;

const SINK_SAMPLE = `// "this" is the message's value. Ctrl+Space lists the API.
const message = getMessage(); // Key, Headers, Topic, Offset, ...
const order = "orders/" + message.Key;
if (wasDeleted()) {
  del(order); // The message is a tombstone.
  return;
}
const before = load(order); // It sees every earlier put.
output(before); // Shows in a test only.

put(order, {
  Total: this.Total,
  Changes: (before?.Changes ?? 0) + 1,
  "@metadata": { "@collection": "Orders" },
});`;

const TEXT_FILES_SAMPLE = `// "this" is { Text }, or with JSON input the line's own object.
const [account, amount] = this.Text.split(",");
const file = getMessage().Topic; // The file's URL.
output(file); // Shows in a test only.

// loadTo<Topic>(value, attributes), or loadTo("a.topic", ...).
loadToPayments({ account, amount, file }, { PartitionKey: account });`;

const KINESIS_SAMPLE = `// "this" is { Text } or { Base64 }, or with JSON input the object.
const event = JSON.parse(this.Text);
output(event); // Shows in a test only.

// loadTo<Topic>(value, attributes), or loadTo("a.topic", ...).
loadToEvents(event, { PartitionKey: getMessage().Key });`;

export const SYNTAX_SAMPLES = {
  QueueEtl: ETL_SAMPLE,
  QueueSink: SINK_SAMPLE,
  TextFiles: TEXT_FILES_SAMPLE,
  Kinesis: KINESIS_SAMPLE,
};
