// Tests the tasks that use Kinesis, Cassandra and a schema registry.

import type { Page } from "@playwright/test";

import { getButton, selectOption, expect, getField, getLink, saveTask, setCode, STUDIO_PATH, test } from "./fixtures";
import { executeCql, callKinesis } from "./services";

test.beforeEach(({ database }) => database.putKafkaConnection());

/** Creates a connection string from the picker labeled `setting`, after its test has shown `expectedResult`. */
async function createConnection(page: Page, setting: string, fields: Record<string, string>, expectedResult: string) {
  await page.getByRole("group", { name: setting }).getByRole("button", { name: "New connection string" }).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(new RegExp(`^${label}`)).fill(value);
  await dialog.getByRole("button", { name: "Test Connection" }).click();
  await expect(dialog.getByRole("alert")).toContainText(expectedResult);
  await getButton(page, "Save").click();
  await expect(dialog).toBeHidden();
}

test("a Kinesis task is checked against its stream, and publishes its records", async ({
  page,
  database,
  launchService,
}) => {
  const port = await launchService("kinesis");
  await callKinesis(port, "CreateStream", { StreamName: "clicks", ShardCount: 1 });
  await page.goto(`${STUDIO_PATH}/tasks/new?type=Kinesis`);
  const connection = {
    Name: "aws",
    Region: "eu-west-1",
    Endpoint: `http://127.0.0.1:${port}`,
    "Access key ID": "test",
    "Secret access key": "test",
  };
  await createConnection(page, "Kinesis connection string", connection, "Found 1 stream");
  await callKinesis(port, "PutRecord", { StreamName: "clicks", PartitionKey: "north", Data: btoa("a click") });
  await getField(page, "Stream name").fill("clocks");
  await getField(page, "Topic").fill("clicked");
  await selectOption(page, "Start position", "A point in time");
  await getField(page, "Start time").fill("2020-02-03T04:05:06");
  await getButton(page, "Save task").click();
  await expect(getField(page, "Stream name")).toHaveAccessibleDescription(/ResourceNotFoundException/);
  await getField(page, "Stream name").fill("clicks");
  await getButton(page, "Save task").click();

  await getLink(page, "Live tail").click();
  await expect(page.getByRole("article")).toContainText(/Keynorth.*a click/);
  expect(await database.listTasks()).toMatchObject([{ Kinesis: "aws", StartTime: "2020-02-03T04:05:06Z" }]);

  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await expect(getField(page, "Start time")).toHaveValue("2020-02-03T04:05:06");
  await selectOption(page, "Start position", "The oldest record");
  await page.getByText("Through a script").click();
  await selectOption(page, "Output format", "JSON");
  await setCode(page, "Script text", "loadToKeyed({ From: getMessage().Key })");
  await getField(page, "Partition key").fill("south");
  await expect(page.getByRole("article")).toContainText('"From": "south"');
  await saveTask(page);
  expect(await database.listTasks()).toMatchObject([{ StartPosition: "TrimHorizon", StartTime: null }]);

  await callKinesis(port, "DeleteStream", { StreamName: "clicks" });
  await expect(async () => {
    await getButton(page, "Check access").click();
    await expect(page.getByRole("region", { name: "Kafka ACLs" })).toContainText("ResourceNotFound", { timeout: 2000 });
  }).toPass();
});

test("a Cassandra task shows KCQL errors, writes rows, and stops at a bad record", async ({
  page,
  database,
  launchService,
}) => {
  test.slow();
  const [port] = await Promise.all([
    launchService("cassandra"),
    database.produceValues("ordered", '{"id":1,"product":"tea"}'),
  ]);
  await executeCql(
    port,
    "CREATE KEYSPACE demo WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
  );
  await executeCql(port, "CREATE TABLE demo.orders (id int PRIMARY KEY, item text)");
  await page.goto(`${STUDIO_PATH}/tasks/new?type=Cassandra`);
  const connection = { Name: "cluster", "Contact points": `127.0.0.1:${port}` };
  await createConnection(page, "Cassandra connection string", connection, "Reached 1 node");
  await getField(page, "Keyspace").fill("demo");
  await selectOption(page, "On a bad record", "Stop the task");

  async function saveWithKcql(kcql: string) {
    await setCode(page, "KCQL", kcql);
    await getButton(page, "Save task").click();
  }
  const errorAlert = page.getByRole("region", { name: "Tables" }).getByRole("alert");
  await saveWithKcql("INSERT INTO orders\nSELECT id FORM ordered");
  await expect(errorAlert).toContainText("line 2: expected ',', AS or FROM, but found 'FORM'");
  await expect(page.locator(".cm-line", { has: page.locator(".cm-lintRange-error") })).toHaveText(
    "SELECT id FORM ordered",
  );
  await saveWithKcql("INSERT INTO orders SELECT id, product FROM ordered");
  await expect(errorAlert).toContainText("has no column 'product'");
  await saveWithKcql("INSERT INTO orders SELECT id, product AS item FROM ordered");
  await expect.poll(() => executeCql(port, "SELECT item FROM demo.orders")).toContain("tea");

  const task = page.getByRole("region", { name: "Cassandra from main" });
  const health = task.getByRole("group", { name: "Health" });
  await database.putDocument("ordered/bad", `"Key":2,"Bytes":"${btoa('{"id":"two","product":"milk"}')}"`, "ordered");
  await expect(health).toHaveText("Stopped");
  await expect(task.getByRole("status")).toContainText(/is invalid.*set the task to park bad records/);
  await expect(getLink(page, "Edit “cluster”")).toBeVisible();

  await executeCql(port, "DROP TABLE demo.orders");
  await executeCql(port, "CREATE TABLE demo.orders (id text PRIMARY KEY, item text)");
  await getButton(page, "Start again").click();
  await expect(health).toHaveText("Healthy");
  await expect.poll(() => executeCql(port, "SELECT item FROM demo.orders")).toContain("milk");
});

test("Avro settings are saved and read back, and a sink decodes what they write", async ({
  page,
  database,
  launchService,
}) => {
  const schema = `{"type": "record", "name": "Order",
"fields": [{"name": "Total", "type": "long", "default": 9007199254740993}]}`;
  const port = await launchService("registry");
  await database.putDocument("orders/1", '"Total":9007199254740995');
  await database.addEtlTask("loadToPlain(this)");
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await expect(getField(page, "Output format")).toBeHidden();
  await getButton(page, "Format").click();
  await selectOption(page, "Output format", "Avro");
  await getButton(page, "Save task").click();
  await expect(page.getByRole("alert")).toHaveText("Avro needs a schema registry.");
  const connection = { Name: "schemas", URL: `http://127.0.0.1:${port}/apis/ccompat/v7` };
  await createConnection(page, "Schema registry", connection, "Found 0 subject");
  await setCode(page, "Avro schema", '{"type": "record"}');
  await getButton(page, "Save task").click();
  await expect(page.getByRole("region", { name: "Format" })).toContainText("is not a valid Avro schema");
  await setCode(page, "Avro schema", schema);
  await setCode(page, "Script text", "loadToEncoded({ Total: this.Total })");
  await page.getByLabel("Resend all documents").check();
  await saveTask(page);
  const format = { Input: null, Output: "Avro", SchemaRegistry: "schemas", Schema: schema, LookUpOnly: false };
  expect((await database.listTasks())[0].Format).toEqual(format);

  await page.goto(`${STUDIO_PATH}/tasks/new?type=QueueSink`);
  await getButton(page, "Format").click();
  await selectOption(page, "Input format", "Avro");
  await selectOption(page, "Schema registry", "schemas");
  await getField(page, "Topics").fill("Encoded");
  await setCode(page, "Script text", 'put("decoded/1", this)');
  await getButton(page, "Save task").click();
  await expect.poll(() => database.getDocument("decoded/1")).toContain('"Total":9007199254740995');

  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await expect(getField(page, "Schema registry")).toHaveValue("schemas");
  await expect(page.getByRole("textbox", { name: "Avro schema" })).toContainText("9007199254740993");
  await page.getByLabel("Only look the schema up").check();
  await saveTask(page);
  expect((await database.listTasks())[0].Format).toEqual({ ...format, LookUpOnly: true });

  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await selectOption(page, "Output format", "Default (JSON)");
  await saveTask(page);
  expect((await database.listTasks())[0].Format).toMatchObject({ Output: null, SchemaRegistry: null, Schema: null });
});
