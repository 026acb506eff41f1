// Tests the task types that use a local directory: text files and object storage.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import {
  getButton,
  selectOption,
  confirmDialog,
  expect,
  expectCompletions,
  getField,
  getLink,
  saveTask,
  setCode,
  STUDIO_PATH,
  test,
} from "./fixtures";

test.beforeEach(({ database }) => database.putKafkaConnection());

test("a text-files task publishes lines unchanged, and then through a script", async ({ page, server, database }) => {
  const directory = join(server.fileRoot, "incoming");
  mkdirSync(directory);
  writeFileSync(join(directory, "a.csv"), "# accounts\nnorth,1.10\n");
  await page.goto(`${STUDIO_PATH}/tasks/new?type=TextFiles`);
  await getButton(page, "Save task").click();
  await expect(page.getByRole("alert")).toHaveText(["Enter a folder.", "Enter a topic."]);

  await test.step("errors are shown at their settings, also in a collapsed section", async () => {
    await getField(page, "Folder").fill(`${server.fileRoot}-elsewhere`);
    await getField(page, "Topic").fill("lines");
    await getField(page, "Name pattern").fill("*.csv");
    await getField(page, "Lines to skip").fill("1");
    await getButton(page, "Advanced").click();
    await getField(page, "Batch size").fill("2000000");
    await getButton(page, "Advanced").click();
    await getButton(page, "Save task").click();
    await expect(getField(page, "Batch size")).toHaveAccessibleDescription(/from 1 to 1,000,000/);
    await getField(page, "Batch size").clear();
    await getButton(page, "Save task").click();
    await expect(getField(page, "Folder")).toHaveAccessibleDescription(/outside the roots/);
    await getField(page, "Folder").fill(directory);
    await getButton(page, "Save task").click();
  });

  await getLink(page, "Live tail").click();
  await expect(page.getByRole("article")).toContainText(/a\.csv-22.*north,1\.10/);
  await expect(page.getByRole("table", { name: "Events" })).not.toContainText("# accounts");

  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await page.getByText("Through a script").click();
  await expect(getField(page, "Output format")).toHaveValue("Bytes");
  await selectOption(page, "Output format", "JSON");
  await expectCompletions(page, [
    ["this.T", "Text"],
    ["loadT", "loadTo(topic"],
    ["pu", "output", "put(id"],
  ]);
  await setCode(page, "Script text", 'loadToAccounts({ Name: this.Text.split(",")[0] })');
  await page.getByLabel("Test Script with the line").fill("west,3");
  await expect(page.getByRole("article")).toContainText('"Name": "west"');
  await getButton(page, "Save task").click();
  await getButton(page, "Reset task").click();
  await confirmDialog(page, "reads every file in the folder again", "Reset task");
  await getLink(page, "Live tail").click();
  await expect(page.getByRole("article")).toContainText('"Name": "north"');
  expect(await database.listTasks()).toMatchObject([{ Topic: "", SkipLines: 1, BatchSize: 65_536 }]);
});

test("an object-storage task writes to a local directory", async ({ page, server, database }) => {
  await database.produceValues("archived", '{"Big":9007199254740993}');
  await page.goto(`${STUDIO_PATH}/tasks/new?type=ObjectStorage`);
  await getField(page, "Folder").fill(server.fileRoot);
  await getField(page, "Topics").fill("archived");
  await selectOption(page, "Time folders", "Daily");
  await getField(page, "Longest wait").fill("1");
  await getButton(page, "Save task").click();

  const task = page.getByRole("region", { name: "Object storage from main" });
  await expect(task.getByRole("table")).toContainText(/^Consumer groupGuaranteeWritten.*Exactly once1$/);
  const objects = readdirSync(server.fileRoot, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".json"),
  );
  expect(objects).toEqual([expect.stringMatching(/^topics\/archived\/year=\d+\/month=\d+\/day=\d+\/archived\+/)]);
  expect(readFileSync(join(server.fileRoot, ...objects), "utf8")).toBe('{"Big":9007199254740993}\n');
  await task.getByRole("button", { name: "Reset task" }).click();
  await confirmDialog(page, "Give the task an empty folder first", "Cancel");
});

test("each form starts from the server's defaults", async ({ page, server, database }) => {
  const sharedSettings = { Folder: server.fileRoot, Disabled: true };
  // Without a distinct name, the server would treat the form's identical task as a retry of this request.
  await database.putTask({ TaskType: "TextFiles", Name: "Reference", Topic: "unused", ...sharedSettings });
  // Two tasks may not write the same topic to the same directory.
  await database.putTask({ TaskType: "ObjectStorage", Topics: ["other"], ...sharedSettings });
  // Archiving the text-files task's topic into its input directory would create a cycle.
  for (const [type, label, topic] of [
    ["TextFiles", "Topic", "unused"],
    ["ObjectStorage", "Topics", "archived"],
  ] as const) {
    await page.goto(`${STUDIO_PATH}/tasks/new?type=${type}`);
    await selectOption(page, "State", "Disabled");
    await getField(page, label).fill(topic);
    await getField(page, "Folder").fill(server.fileRoot);
    await saveTask(page);
  }
  const tasks = (await database.listTasks()).map((task: object) => ({
    ...task,
    TaskId: 0,
    Revision: 0,
    Name: "",
    Topics: [],
  }));
  expect(tasks.slice(2)).toEqual(tasks.slice(0, 2));
});

test("the lag of a disabled text-files task is unknown", async ({ page, server, database }) => {
  writeFileSync(join(server.fileRoot, "waiting.txt"), "a line\n");
  await database.putTask({ TaskType: "TextFiles", Folder: server.fileRoot, Topic: "waited", Disabled: true });
  await page.goto(`${STUDIO_PATH}/tasks`);
  const lag = page.getByRole("group", { name: "Lag" });
  await expect(lag).toHaveText("Unknown");
  await page.getByRole("switch").press("Space");
  await expect(lag).toHaveText("Up to date");
});
