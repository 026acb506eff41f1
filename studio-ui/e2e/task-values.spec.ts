// Tests that the task editor saves exactly the values that were loaded or entered.

import type { Page } from "@playwright/test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import {
  API_PATH,
  getButton,
  captureRequestBody,
  selectOption,
  expect,
  getField,
  getLink,
  rewriteReply,
  saveTask,
  setCode,
  STUDIO_PATH,
  test,
} from "./fixtures";
import { getKafkaAddress } from "./kafka";

test.beforeEach(({ database }) => database.putKafkaConnection());

const captureSavedTask = (page: Page) =>
  captureRequestBody(page, `${API_PATH}/admin/etl`, () => getButton(page, "Save task").click());

for (const [name, Format, line] of [
  ["JSON", { Output: "Json" }, '{"Big":9007199254740993}'],
  ["plain", {}, "north,1.10"],
] as const) {
  test(`the initial script of a ${name} text-files task publishes the same values`, async ({
    page,
    server,
    database,
  }) => {
    await database.putTask({ TaskType: "TextFiles", Folder: server.fileRoot, Topic: `same-${name}`, Format });
    await page.goto(`${STUDIO_PATH}/tasks/1`);
    await page.getByText("Through a script").click();
    await saveTask(page);
    writeFileSync(join(server.fileRoot, "lines.txt"), `${line}\n`);
    await getLink(page, "Live tail").click();
    await expect(page.getByRole("table", { name: "Events" }).getByRole("cell").last()).toHaveText(line);
  });
}

test("adding or removing a script changes no effective format", async ({ page, server, database }) => {
  await database.putTask({ TaskType: "TextFiles", Folder: server.fileRoot, Topic: "formats", Disabled: true });
  const Script = 'loadTo("formats", this)';
  type Formats = [input: string | null, output: string | null];
  const cases: [type: string, script: string | null, before: Formats, expected: Formats][] = [
    ["TextFiles", null, [null, "Avro"], ["Json", "Avro"]],
    ["Kinesis", null, [null, "Json"], ["Json", "Json"]],
    ["Kinesis", null, ["Avro", null], ["Avro", "Avro"]],
    ["TextFiles", null, ["Json", null], ["Json", null]],
    ["TextFiles", Script, [null, "Json"], ["Bytes", "Json"]],
    ["Kinesis", Script, ["Avro", null], ["Avro", "Json"]],
  ];
  for (const [TaskType, script, [Input, Output], expected] of cases) {
    await rewriteReply(page, `${API_PATH}/etl/tasks`, ({ Results: [task] }) => {
      // The server rejects this task, so it connects to no service.
      Object.assign(task, { TaskType, Script: script, Kinesis: "none", Stream: "none", StartPosition: "Latest" });
      Object.assign(task.Format, { Input, Output, SchemaRegistry: "none" });
    });
    await page.goto(`${STUDIO_PATH}/tasks/1`);
    await page.getByText(script ? "To one topic" : "Through a script").click();
    const { Format } = await captureSavedTask(page);
    expect([Format.Input, Format.Output]).toEqual(expected);
  }
});

test("a new task's script outputs JSON, and keeps the input of a chosen format", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks/new?type=TextFiles`);
  await getButton(page, "Format").click();
  await page.getByText("Through a script").click();
  await expect(getField(page, "Output format")).toHaveValue("Default (JSON)");
  await page.getByText("To one topic").click();
  await selectOption(page, "Output format", "JSON");
  await page.getByText("Through a script").click();
  await expect(getField(page, "Input format")).toHaveValue("JSON");
});

test("topics that differ only in letter case are all kept", async ({ page, server, database }) => {
  const topics = ["cased", "Cased", "CASED"];
  async function typeTopics() {
    await getField(page, "Topics").pressSequentially("cased,Cased,cased");
    await page.keyboard.press("Enter");
    await getField(page, "Topics").fill(" CASED ");
    await getField(page, "Topics").blur();
  }
  await page.goto(`${STUDIO_PATH}/tasks/new?type=ObjectStorage`);
  await selectOption(page, "State", "Disabled");
  await getField(page, "Folder").fill(server.fileRoot);
  await typeTopics();
  await saveTask(page);

  await page.goto(`${STUDIO_PATH}/tasks/new?type=QueueSink`);
  await selectOption(page, "State", "Disabled");
  await setCode(page, "Script text", 'put("a", this)');
  await typeTopics();
  await saveTask(page);
  expect(await database.listTasks()).toMatchObject([{ Topics: topics }, { Scripts: [{ Queues: topics }] }]);

  await page.goto(`${STUDIO_PATH}/tail?task=1&topics=`);
  await typeTopics();
  await expect(page).toHaveURL(({ searchParams }) => searchParams.get("topics") === topics.join());
});

test("names are trimmed, and keep their inner whitespace", async ({ page, database }) => {
  await database.addEtlTask("loadToSpaced(this)");
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getField(page, "Collections").fill("Order lines ");
  await getButton(page, "Advanced").click();
  await getButton(page, "Add topic").click();
  await getField(page, "Topic 1").pressSequentially(" two words ");
  expect(await captureSavedTask(page)).toMatchObject({
    Transforms: [{ Collections: ["Orders", "Order lines"] }],
    Queues: [{ Name: "two words" }],
  });
});

test("settings that were not edited are saved as they were loaded", async ({ page, server, database }) => {
  const settings = { Folder: server.fileRoot, Topic: "untouched", Pattern: "* ", PollSeconds: 30 };
  await database.putTask({ TaskType: "TextFiles", Name: "Padded ", Disabled: true, ...settings });
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await saveTask(page);
  expect(await database.listTasks()).toMatchObject([{ Name: "Padded ", ...settings }]);
});

test("a task keeps unknown fields on save", async ({ page, database }) => {
  await database.putTask({
    Transforms: [{ Collections: ["Orders"], Script: "loadToA(this)" }],
    Queues: [{ Name: "a" }],
    Disabled: true,
  });
  await database.putTask({ Scripts: [{ Queues: ["a"], Script: 'put("a", this)' }], Disabled: true });
  await rewriteReply(page, `${API_PATH}/etl/tasks`, ({ Results: [etl, sink] }) => {
    for (const object of [etl, etl.Format, etl.Queues[0], etl.Transforms[0], sink, sink.Format, sink.Scripts[0]]) {
      object.Future = { Offsets: [1] };
    }
  });
  for (const [index, task] of (await database.listTasks()).entries()) {
    const pendingResponse = page.waitForResponse(`**${API_PATH}/etl/tasks`);
    await page.goto(`${STUDIO_PATH}/tasks/${task.TaskId}`);
    const response = await pendingResponse;
    const reply = await response.json();
    const expected = reply.Results[index];
    const [script] = expected.Transforms ?? expected.Scripts;
    script.Script += " // edited";
    await setCode(page, "Script text", script.Script);
    expect(await captureSavedTask(page)).toEqual(expected);
  }
});

test("a sink's script keeps its StartFrom position when it is reset", async ({ page, database }) => {
  const script = { Queues: ["a"], Script: 'put("a", this)', StartFrom: { Offsets: { a: [7, 9] } } };
  await database.putTask({ Scripts: [script], Disabled: true });
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await page.getByLabel("Restart at the script’s StartFrom position").check();
  await saveTask(page);
  expect(await database.listTasks()).toMatchObject([{ Scripts: [script] }]);
});

test("a save does not overwrite a change that was made after the form was opened", async ({
  page,
  database,
  request,
}) => {
  await database.addEtlTask("loadToStale(this)");
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getField(page, "Task name").fill("Stale");
  await request.post(`${API_PATH}/admin/tasks/state?key=1&disable=true`, { failOnStatusCode: true });
  await getButton(page, "Save task").click();
  await expect(page.getByRole("alert")).toContainText("has been changed");
  expect(await database.listTasks()).toMatchObject([{ Name: "Feed", Disabled: true }]);

  await page.goto(`${STUDIO_PATH}/connections?edit=main`);
  await expect(page.getByRole("dialog")).toBeVisible();
  await database.putKafkaConnection(getKafkaAddress(), { "linger.ms": "7" });
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("has been changed");
});
