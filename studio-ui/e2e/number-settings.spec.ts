// Tests the parsing and the ranges of number settings.

import { API_PATH, getButton, selectOption, expect, getField, saveTask, STUDIO_PATH, test } from "./fixtures";

test.beforeEach(async ({ database, server }) => {
  await database.putKafkaConnection();
  const Options = { endpoint: server.url, access_key_id: "test", secret_access_key: "test" };
  await database.putConnection("bucket", "ObjectStorage", { Address: "s3://bucket", Options });
  await database.putTask({ TaskType: "ObjectStorage", Folder: server.fileRoot, Topics: ["numbers"], Disabled: true });
});

test("numbers are parsed with their units, exponents and digit groups", async ({ page, database }) => {
  const cases: [records: string, bytes: string, seconds: string, expected: number[]][] = [
    ["1e6", "64MB", "0.5 min", [1_000_000, 64_000_000, 30]],
    ["1,500", "1.5 MiB", "2h", [1500, 1_572_864, 7200]],
    [" 2 000 000 ", "1.1 mb", "90 s", [2_000_000, 1_100_000, 90]],
    ["2.5E3", "1,024 bytes", "", [2500, 1024, 60]],
  ];
  for (const [records, bytes, seconds, expected] of cases) {
    await page.goto(`${STUDIO_PATH}/tasks/1`);
    for (const [label, text] of Object.entries({ "Messages held": records, "Size held": bytes })) {
      await getField(page, label).clear();
      await getField(page, label).pressSequentially(text);
    }
    await getField(page, "Longest wait").fill(seconds);
    await saveTask(page);
    const [task] = await database.listTasks();
    expect([task.FlushRecords, task.FlushBytes, task.FlushSeconds]).toEqual(expected);
  }
});

test("a size with a unit shows the number that will be saved", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getField(page, "Size held").fill("64 MiB");
  await expect(getField(page, "Size held")).toHaveAccessibleDescription(/^= 67,108,864 bytes/);
});

test("fractional, ambiguous and malformed numbers are rejected", async ({ page, database }) => {
  const tasksBefore = await database.listTasks();
  const cases: [text: string, error: RegExp][] = [
    ["0.5", /whole number from 1 to 1,073,741,824/],
    ["0,5", /whole number/],
    ["0,500", /whole number/],
    ["12,50", /whole number/],
    ["-5", /whole number/],
    ["1e-3", /whole number/],
    ["1e999999999", /whole number/],
    ["0x10", /whole number/],
    ["5000000000", /whole number/],
    ["2 GiB", /whole number/],
    ["1.000.000", /whole number/],
    ["1.000", /ambiguous/],
    ["1,500 kB", /ambiguous/],
    ["1.500 MB", /ambiguous/],
    ["64M", /unit “M”.*MB.*MiB/],
    ["5 min", /unit “min”/],
  ];
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  for (const [text, error] of cases) {
    await getField(page, "Size held").fill(text);
    await getButton(page, "Save task").click();
    await expect(page.getByRole("alert"), text).toHaveText(error);
    await expect(getField(page, "Size held")).toHaveValue(text);
  }
  expect(await database.listTasks()).toEqual(tasksBefore);
});

const RANGES: [taskType: string, label: string, key: string, minimum: number, maximum: number][] = [
  ["ObjectStorage", "Messages held", "FlushRecords", 1, 10_000_000],
  ["ObjectStorage", "Size held", "FlushBytes", 1, 2 ** 30],
  ["ObjectStorage", "Longest wait", "FlushSeconds", 1, 86_400],
  ["TextFiles", "Lines to skip", "SkipLines", 0, 2 ** 32 - 1],
  ["TextFiles", "Batch size", "BatchSize", 1, 1_000_000],
  ["TextFiles", "Longest line", "MaxLineBytes", 1, 2 ** 24],
  ["TextFiles", "A file is finished after", "FinishedAfterSeconds", 1, 86_400],
  ["TextFiles", "List the bucket every", "PollSeconds", 1, 86_400],
];

test("every number field has the server's range", async ({ page, database, server, request }) => {
  await database.putTask({
    TaskType: "TextFiles",
    Folder: server.fileRoot,
    Topic: "lines",
    BatchSize: 5,
    Disabled: true,
  });
  for (const [taskIndex, task] of (await database.listTasks()).entries()) {
    const ranges = RANGES.filter(([taskType]) => taskType === task.TaskType);
    await page.goto(`${STUDIO_PATH}/tasks/${task.TaskId}`);
    // `PollSeconds` applies only to a bucket.
    await selectOption(page, "Storage", "bucket");
    for (const [, label, key, minimum, maximum] of ranges) {
      for (const value of [minimum - 1, maximum + 1]) {
        await getField(page, label).fill(String(value));
        await getButton(page, "Save task").click();
        await expect(page.getByRole("alert")).toContainText(`from ${minimum} to ${maximum.toLocaleString("en")}`);
        const reply = await request.put(`${API_PATH}/admin/etl?id=${task.TaskId}`, { data: { ...task, [key]: value } });
        expect(await reply.text()).toContain(`'${key}'`);
      }
      await getField(page, label).fill(String(maximum));
    }

    await selectOption(page, "Storage", "A folder on the server");
    await saveTask(page);
    const savedTask = (await database.listTasks())[taskIndex];
    for (const [, , key, , maximum] of ranges) {
      const expected = key === "PollSeconds" ? task[key] : maximum;
      expect(savedTask[key]).toBe(expected);
    }
  }
});
