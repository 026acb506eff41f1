// Checks RavenDB's Node.js client against SERVER_URL. If RAVENDB is set, that server is a real RavenDB, and the tests
// of the features that both servers have must pass there.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as raven from "ravendb";

const { SERVER_URL, KAFKA, TOPIC, CERTIFICATES, RAVENDB } = process.env;
const POLL_INTERVAL_MS = 50;
const DOCFLUME_TEST_OPTIONS = { skip: Boolean(RAVENDB), timeout: 120_000 };

class Order {
  constructor(total) {
    this.total = total;
  }
}

// The client derives a document's collection from the name of its class.
class Parcel extends Order {}
class Company {}

const store = new raven.DocumentStore(SERVER_URL, `Node${process.pid}`, readAuthOptions()).initialize();

function readAuthOptions() {
  if (!CERTIFICATES) return undefined;
  return {
    type: "pfx",
    certificate: readFileSync(`${CERTIFICATES}/admin.pfx`),
    ca: readFileSync(`${CERTIFICATES}/certificates/server.crt`),
  };
}

function sendOperation(operation) {
  return store.maintenance.send(operation);
}

function createDatabase() {
  return store.maintenance.server.send(new raven.CreateDatabaseOperation({ databaseName: store.database }));
}

function getDatabaseRecord() {
  return store.maintenance.server.send(new raven.GetDatabaseRecordOperation(store.database));
}

function getTaskInfo(nameOrId, taskType) {
  return sendOperation(new raven.GetOngoingTaskInfoOperation(nameOrId, taskType));
}

function loadDocument(id) {
  return store.openSession().load(id);
}

function hasDocument(id) {
  return store.openSession().advanced.exists(id);
}

function buildConnectionString(name) {
  const kafkaConnectionSettings = { bootstrapServers: KAFKA, connectionOptions: { "linger.ms": "1" } };
  return Object.assign(new raven.QueueConnectionString(), { name, brokerType: "Kafka", kafkaConnectionSettings });
}

/** Returns a task with the one script "s", which publishes `collection` to `topic`. */
function buildEtlTask(name, collection, topic) {
  const transform = Object.assign(new raven.Transformation(), {
    name: "s",
    collections: [collection],
    script: `loadTo${topic}(this)`,
  });
  return Object.assign(new raven.QueueEtlConfiguration(), {
    name,
    connectionStringName: "main",
    brokerType: "Kafka",
    transforms: [transform],
  });
}

function buildCopyScript(idPrefix) {
  return `put("${idPrefix}/" + this.total, { total: this.total, "@metadata": { "@collection": "Copies" } })`;
}

/** Polls `condition` until it resolves to true, or until `signal` aborts. */
async function waitUntil(condition, signal) {
  while (!(await condition())) await sleep(POLL_INTERVAL_MS, null, { signal });
}

/** Stores a parcel with `total`, and waits for the sink to store the copy `copyId`. */
async function assertParcelIsCopied(total, copyId, signal) {
  const session = store.openSession();
  await session.store(new Parcel(total), `parcels/${total}`);
  await session.saveChanges();
  await waitUntil(() => hasDocument(copyId), signal);
  assert.equal((await loadDocument(copyId)).total, total);
}

before(createDatabase);
after(() => store.dispose());

test("a database is listed, and a duplicate or missing database is an error", async () => {
  const databaseNames = await store.maintenance.server.send(new raven.GetDatabaseNamesOperation(0, 100));
  assert.ok(databaseNames.includes(store.database));
  assert.equal((await getDatabaseRecord()).databaseName, store.database);
  await assert.rejects(createDatabase(), { name: "ConcurrencyException" });
  await assert.rejects(store.openSession("Missing").load("a"), { name: "DatabaseDoesNotExistException" });
});

test("a session stores, loads and deletes documents", async () => {
  let session = store.openSession();
  for (const total of [1, 2, 3]) await session.store(new Order(total));
  await session.saveChanges();

  session = store.openSession();
  assert.equal((await session.load("orders/1-A")).total, 1);
  const missingIds = Array.from({ length: 200 }, (_, index) => `orders/missing-${index}`);
  const orders = await session.load(["orders/2-A", "missing", ...missingIds]);
  assert.equal(orders["orders/2-A"].total, 2);
  assert.equal(orders.missing, null);
  assert.equal(await session.load("absent"), null);
  const filter = { matches: "?-A", exclude: "1*", start: 1 };
  const matchingOrders = await session.advanced.loadStartingWith("orders/", filter);
  assert.deepEqual(matchingOrders.map((order) => order.total), [3]);
  await session.delete("orders/3-A");
  await session.saveChanges();
  assert.equal(await hasDocument("orders/1-A"), true);
  assert.equal(await hasDocument("orders/3-A"), false);
});

test("optimistic concurrency rejects the second of two updates", async () => {
  const sessions = [store.openSession(), store.openSession()];
  for (const session of sessions) {
    session.advanced.useOptimisticConcurrency = true;
    const order = await session.load("orders/1-A");
    order.total += 10;
  }
  await sessions[0].saveChanges();
  await assert.rejects(sessions[1].saveChanges(), { name: "ConcurrencyException" });
  assert.equal((await loadDocument("orders/1-A")).total, 11);
});

test("a bulk insert stores all documents, or reports the rejected id", async () => {
  for (const useCompression of [false, true]) {
    const bulkInsert = store.bulkInsert({ useCompression });
    for (let total = 0; total < 1000; total++) await bulkInsert.store(new Order(total));
    await bulkInsert.finish();
  }
  const statistics = await sendOperation(new raven.GetCollectionStatisticsOperation());
  assert.equal(statistics.collections.Orders, 2002);

  const conflictingInsert = store.bulkInsert();
  await conflictingInsert.store(new Company(), "orders/1-A");
  await assert.rejects(conflictingInsert.finish(), (error) =>
    `${error.message} ${error.cause?.message}`.includes("orders/1-A"),
  );
});

test("connection strings are saved, listed and removed", async () => {
  await sendOperation(new raven.PutConnectionStringOperation(buildConnectionString("main")));
  await sendOperation(new raven.PutConnectionStringOperation(buildConnectionString("temporary")));
  await sendOperation(new raven.RemoveConnectionStringOperation(buildConnectionString("temporary")));
  const { queueConnectionStrings } = await sendOperation(new raven.GetConnectionStringsOperation());
  const connections = Object.values(queueConnectionStrings);
  assert.deepEqual(connections.map((connection) => connection.kafkaConnectionSettings.bootstrapServers), [KAFKA]);
});

test("a Kafka ETL task is added, updated, reset, disabled and deleted", DOCFLUME_TEST_OPTIONS, async ({ signal }) => {
  const task = buildEtlTask("t", "Orders", TOPIC);
  const [transform] = task.transforms;
  const { taskId } = await sendOperation(new raven.AddEtlOperation(task));
  await waitUntil(async () => (await getTaskInfo(taskId, "QueueEtl")).taskConnectionStatus === "Active", signal);

  transform.script += "// edited";
  await sendOperation(new raven.UpdateEtlOperation(taskId, task));
  await sendOperation(new raven.ResetEtlOperation("t", "s"));
  await sendOperation(new raven.ToggleOngoingTaskStateOperation(taskId, "QueueEtl", true));
  const { taskState, configuration } = await getTaskInfo("t", "QueueEtl");
  assert.equal(taskState, "Disabled");
  assert.equal(configuration.transforms[0].script, transform.script);

  await sendOperation(new raven.DeleteOngoingTaskOperation(taskId, "QueueEtl"));
  assert.deepEqual((await getDatabaseRecord()).queueEtls, []);
  transform.script = "loadToA(";
  await assert.rejects(sendOperation(new raven.AddEtlOperation(task)), /SyntaxError/);
});

test("a queue sink stores messages, and resumes after an update", DOCFLUME_TEST_OPTIONS, async ({ signal }) => {
  const topic = `${TOPIC}Sink`;
  const script = { name: "s", queues: [topic], script: buildCopyScript("first") };
  const sink = { name: "sink", brokerType: "Kafka", connectionStringName: "main", scripts: [script] };
  const { taskId } = await sendOperation(new raven.AddQueueSinkOperation(sink));
  const { queueSinks } = await getDatabaseRecord();
  assert.equal(queueSinks.length, 1);
  assert.equal(queueSinks[0].taskId, taskId);
  assert.equal(queueSinks[0].name, "sink");
  assert.deepEqual(queueSinks[0].scripts[0].queues, [topic]);

  await sendOperation(new raven.AddEtlOperation(buildEtlTask("producer", "Parcels", topic)));
  await assertParcelIsCopied(1, "first/1", signal);

  script.script = buildCopyScript("second");
  await sendOperation(new raven.UpdateQueueSinkOperation(taskId, sink));
  await sendOperation(new raven.ToggleOngoingTaskStateOperation(taskId, "QueueSink", true));
  const { taskType, taskState, configuration } = await getTaskInfo("sink", "QueueSink");
  assert.equal(taskType, "QueueSink");
  assert.equal(taskState, "Disabled");
  assert.equal(configuration.scripts[0].script, script.script);
  await sendOperation(new raven.ToggleOngoingTaskStateOperation(taskId, "QueueSink", false));
  assert.equal((await getTaskInfo(taskId, "QueueSink")).taskState, "Enabled");
  await assertParcelIsCopied(2, "second/2", signal);
  assert.equal(await loadDocument("second/1"), null);

  await sendOperation(new raven.DeleteOngoingTaskOperation(taskId, "QueueSink"));
  assert.deepEqual((await getDatabaseRecord()).queueSinks, []);
  script.script = "put(";
  await assert.rejects(sendOperation(new raven.AddQueueSinkOperation(sink)), /SyntaxError/);
});

test("an unsupported feature is named in the error", DOCFLUME_TEST_OPTIONS, async () => {
  await assert.rejects(store.openSession().query({ collection: "Orders" }).all(), /does not support RQL queries/);
  await assert.rejects(store.openSession().advanced.attachments.get("orders/1-A", "a"), /does not support attachments/);

  const session = store.openSession();
  session.advanced.waitForReplicationAfterSaveChanges({ replicas: 1 });
  await session.store(new Order(1), "orders/replicated");
  await assert.rejects(session.saveChanges(), /does not support replication/);
  assert.equal(await loadDocument("orders/replicated"), null);
});
