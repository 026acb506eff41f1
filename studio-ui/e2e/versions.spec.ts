// Tests the settings, the status and the dead letters of an ETL task that publishes every version.

import {
  API_PATH,
  confirmDialog,
  expect,
  getButton,
  getField,
  getLink,
  saveTask,
  selectOption,
  setCode,
  STUDIO_PATH,
  test,
} from "./fixtures";

test.beforeEach(({ database }) => database.putKafkaConnection());

test("Changes, StartFrom and a topic pattern are saved and shown again", async ({ page, database }) => {
  await database.addEtlTask('loadTo("computed-" + this.Region, this)');
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getButton(page, "Advanced").click();
  await expect(getField(page, "Changes to publish")).toHaveValue("Every version");
  await expect(getField(page, "Start from")).toHaveValue("The beginning");
  await selectOption(page, "Changes to publish", "Latest state");
  await expect(page.getByRole("alert")).toContainText("intermediate versions are never published");
  await selectOption(page, "Start from", "Now");
  await getButton(page, "Add topic").click();
  await getField(page, "Topic 1").fill("computed-*");
  await page.getByLabel("Delete Processed Documents").check();
  await saveTask(page);
  const Queues = [{ Name: "computed-*", DeleteProcessedDocuments: true }];
  expect(await database.listTasks()).toMatchObject([{ Changes: "LatestState", StartFrom: "Now", Queues }]);

  await getButton(page, "Backfill").click();
  await confirmDialog(page, "published to computed-* are then deleted", "Cancel");
  await getLink(page, "Edit task").click();
  await expect(getField(page, "Changes to publish")).toHaveValue("Latest state");
  await selectOption(page, "Changes to publish", "Every version");
  await saveTask(page);
  expect(await database.listTasks()).toMatchObject([{ Changes: "EveryVersion", StartFrom: "Now", Queues }]);
});

test("a dry run receives the previous version with its exact numbers", async ({ page, database }) => {
  await database.putDocument("orders/1", '"Total":2');
  await database.addEtlTask("loadToPrevious(this)");
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await setCode(page, "Script text", "loadToPrevious({ Operation: getChange().Operation, Before: getPrevious() })");
  const record = page.getByRole("article");
  await expect(record).toContainText(/"Operation": "Insert",\s+"Before": null/);
  await getField(page, "Previous version").fill('{"Total": 9007199254740993');
  await expect(page.getByRole("status")).toContainText("the previous version is not valid JSON");
  await getField(page, "Previous version").fill('{"Total": 9007199254740993}');
  await expect(record).toContainText(/"Operation": "Update",\s+"Before": {\s+"Total": 9007199254740993/);
});

test("a superseded version is retried only after a confirmation", async ({ page, database }) => {
  await database.addEtlTask('if (this.Total < 0) throw new Error("total " + this.Total); loadToSuperseded(this)');
  for (const total of [-1, -2, -3, -4, 5]) await database.putDocument("orders/1", `"Total":${total}`);
  await database.waitForPublished(1);
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await setCode(page, "Script text", "loadToSuperseded(this)");
  await saveTask(page);
  const deadLetters = page.getByRole("region", { name: "Parked documents" });
  const rows = deadLetters.getByRole("row", { name: /orders\/1.*Superseded/ });
  await expect(rows).toContainText(["total -1", "total -2", "total -3", "total -4"]);

  await getButton(page, "Reset task").click();
  await confirmDialog(page, "superseded are discarded", "Cancel");
  await rows.nth(1).getByRole("button", { name: "Dismiss" }).click();
  await confirmDialog(page, "never published", "Dismiss");
  await expect(rows).toHaveCount(3);
  await rows.first().getByRole("button", { name: "Retry" }).click();
  await confirmDialog(page, "keeps the older state", "Retry");
  await expect(rows).toHaveText([/total -3/, /total -4/]);

  await getButton(page, "Retry all").click();
  await expect(deadLetters.getByRole("alert")).toContainText("Left 2 superseded versions parked");
  await getButton(page, "Retry superseded").click();
  await confirmDialog(page, "keeps the older state", "Retry");
  await expect(deadLetters).toBeHidden();
  await getLink(page, "Live tail").click();
  await expect(page.getByRole("table", { name: "Events" }).getByText(/"Total"/)).toHaveCount(4);
});

test.describe("with a retention limit of 4 KiB", () => {
  test.use({ serveFlags: { "--max-retained-size": "4KiB" } });

  test("retained bytes are shown, and a gap can only be dismissed", async ({ page, database, request }) => {
    await database.addEtlTask("loadToRetained(this)");
    await request.post(`${API_PATH}/admin/tasks/state?key=1&disable=true`, { failOnStatusCode: true });
    async function putVersions(versionCount: number) {
      for (let index = 0; index < versionCount; index++)
        await database.putDocument("orders/1", `"Text":"${"x".repeat(1024)}"`);
    }
    await putVersions(2);
    await page.goto(`${STUDIO_PATH}/tasks?open=1`);
    await expect(page.getByRole("row", { name: /Script_1/ })).toContainText(/1\.\d KiBDatabase: 1\.\d KiB of 4 KiB/);

    await putVersions(6);
    const gapRow = page.getByRole("row", { name: /@gap/ });
    await expect(gapRow.getByRole("button")).toHaveText(["Dismiss"]);
    await expect(gapRow.getByRole("link")).toHaveCount(0);
    await expect(getButton(page, "Retry all")).toBeDisabled();
    await getButton(page, "Dismiss").click();
    await confirmDialog(page, "skipped versions", "Dismiss");
    await expect(gapRow).toBeHidden();
  });
});

test.describe("in a time zone other than UTC", () => {
  test.use({ timezoneId: "Asia/Tokyo" });

  test("a backfill counts the matching documents, and resends only those", async ({ page, database }) => {
    for (const id of ["orders/north/1", "orders/north/2", "orders/south/1"])
      await database.putDocument(id, '"Total":1');
    await database.putDocument("orders/north/invoice", '"Total":1', "Invoices");
    await database.putTask({ Transforms: [{ Collections: ["Orders", "Invoices"], Script: "loadToBackfill(this)" }] });
    await database.waitForPublished(4);
    await page.goto(`${STUDIO_PATH}/tasks`);
    await getButton(page, "Backfill").click();
    await expect(getButton(page, "Resend 4 documents")).toBeEnabled();
    await selectOption(page, "Collection", "Orders");
    await expect(getButton(page, "Resend 3 documents")).toBeEnabled();

    // Interpreted in Asia/Tokyo (UTC+9), the next UTC hour is 8 hours in the past.
    const pastLocalTime = new Date(Date.now() + 3_600_000).toISOString().slice(0, "YYYY-MM-DDThh:mm".length);
    await page.getByLabel("Modified before").fill(pastLocalTime);
    await expect(getButton(page, "Resend 0 documents")).toBeDisabled();
    await page.getByLabel("Modified before").clear();
    await page.getByLabel("Modified from").fill(pastLocalTime);
    await getField(page, "Id prefix").fill("orders/north/");
    await confirmDialog(page, "keeps its position", "Resend 2 documents");
    await database.waitForPublished(6);
  });
});
