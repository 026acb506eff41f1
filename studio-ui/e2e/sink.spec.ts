// Tests the editor and the dead letters of a Kafka sink task.

import { readFileSync } from "node:fs";

import {
  getButton,
  confirmDialog,
  expect,
  expectCompletions,
  getField,
  getLink,
  setCode,
  STUDIO_PATH,
  test,
} from "./fixtures";

test.beforeEach(({ database }) => database.putKafkaConnection());

const PUT_SCRIPT = `put("payments/" + getMessage().Key, { Sum: this.Sum, "@metadata": { "@collection": "Payments" } });`;

test("a sink's script has completions, and a dry run on an entered message", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks`);
  await getLink(page, "Add a Database Task").click();
  await expect(getLink(page, "Kafka ETL")).toHaveAttribute("aria-current", "page");
  await page.getByRole("group", { name: "Out of Kafka" }).getByRole("link", { name: "Kafka sink" }).click();
  await page.getByLabel("Test Script with the message").fill('{"Sum": 9007199254740993, "Note": "<b>x</b>"}');
  await expectCompletions(page, [
    ["pu", "put(id"],
    ["loa", "load(id", "loadTo"],
    ["this.S", "Sum"],
    ["getMessage().Off", "Offset"],
    ["const m = getMessage(); m.Hea", "Headers"],
  ]);

  const script = `if (wasDeleted()) return void del("payments/" + getMessage().Key);
output(getMessage().Headers.tenant);
put("payments/" + getMessage().Key, this);`;
  await setCode(page, "Script text", script);
  await getField(page, "Message key").fill("7");
  await getButton(page, "Add header").click();
  await getField(page, "Key of header 1").fill("tenant");
  await getField(page, "Value of header 1").fill("north");
  await expect(page.getByRole("log")).toHaveText("north");
  await expect(page.getByRole("article", { name: "Stores payments/7" })).toContainText(
    /"Sum": 9007199254740993,\s+"Note": "<b>x<\/b>"/,
  );
  await page.getByLabel("As a tombstone").check();
  await expect(page.getByRole("article", { name: "Deletes payments/7" })).toBeVisible();

  await setCode(page, "Script text", "let a = 1 oops;");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("oops");
  await getLink(page, "Cassandra").click();
  await confirmDialog(page, "has not been saved", "Keep editing");
});

test("a sink stores documents, and its dead letters are shown, retried and discarded", async ({ page, database }) => {
  const binary = Buffer.from([0xff, 0xfe, 0x01]);
  await database.produceValues("sunk", '{"Sum":1.10}', '{"Sum":9007199254740993,"Note":"<b>é</b>"}', binary);
  await page.goto(`${STUDIO_PATH}/tasks/new?type=QueueSink`);
  await setCode(page, "Script text", `if (this.Note) throw new Error("no notes");\n${PUT_SCRIPT}`);
  await getButton(page, "Save task").click();
  await expect(page.getByText("Type at least one topic")).toBeVisible();
  await getField(page, "Topics").fill("sunk");
  await getButton(page, "Save task").click();

  const task = page.getByRole("region", { name: "Queue Sink to main" });
  await expect(task.getByRole("group", { name: "Health" })).toHaveText("Impaired2 parked");
  expect(await database.getDocument("payments/1")).toContain('"Sum":1.1');

  await task.getByRole("button", { name: "Copy the consumer group" }).click();
  const group = await page.evaluate(() => navigator.clipboard.readText());
  await page.getByLabel("Principal").fill("sink");
  await expect(task.getByText(`--operation Read --group ${group}`)).toBeVisible();

  const deadLetters = page.getByRole("region", { name: "Parked records" });
  const scriptErrorRow = deadLetters.getByRole("row", { name: /no notes/ });
  const decodeErrorRow = deadLetters.getByRole("row", { name: /not JSON/ });
  await expect(deadLetters.getByRole("link")).toHaveCount(0);
  await decodeErrorRow.getByRole("button", { name: /^sunk/ }).click();
  await expect(deadLetters.getByRole("article")).toContainText(/ff fe 01.*Binary, 3 bytes/);
  const [download] = await Promise.all([page.waitForEvent("download"), getButton(page, "Download").click()]);
  expect(readFileSync(await download.path())).toEqual(binary);
  await decodeErrorRow.getByRole("button", { name: "Dismiss" }).click();
  await confirmDialog(page, "discarded for good", "Dismiss");
  await expect(deadLetters.getByRole("article")).toBeHidden();
  await scriptErrorRow.getByRole("button", { name: /^sunk/ }).click();
  await expect(deadLetters.getByRole("article")).toContainText('{"Sum":9007199254740993,"Note":"<b>é</b>"}');

  await task.getByRole("link", { name: "Edit task" }).click();
  await setCode(page, "Script text", PUT_SCRIPT);
  await getButton(page, "Save task").click();
  await getButton(page, "Retry").click();
  await expect(deadLetters).toBeHidden();
  expect(await database.getDocument("payments/2")).toContain('"Sum":9007199254740993');

  await task.getByRole("button", { name: "Reset task" }).click();
  await confirmDialog(page, "adds those messages once more", "Cancel");
  await task.getByRole("link", { name: "Live tail" }).click();
  await expect(page.getByRole("table", { name: "Events" })).toContainText('{"Sum":1.10}');
});
