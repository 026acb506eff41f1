// Tests the script list and the code editor of an ETL task.

import {
  getButton,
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

test.beforeEach(async ({ database }) => {
  await database.putKafkaConnection();
  await database.putDocument("orders/1", '"ShipTo":{"City":"Oslo"},"Lines":[{"Quantity":2}],"Unit price":3');
});

test("the editor completes the API and the fields, and underlines errors", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks/new`);
  await page.getByPlaceholder("Pick or type").click();
  await page.getByRole("option", { name: "Orders" }).click();
  await expect(page.getByPlaceholder("An id")).toHaveValue("orders/1");

  await expectCompletions(page, [
    ["this.Sh", "ShipTo"],
    ["this.ShipTo.", "City"],
    ["this.Lines[0].", "Quantity"],
    ["line.Q", "Quantity"],
    ["this.Un", "Unit price"],
    ["wasD", "wasDeleted()"],
    ["getM", "getMetadata", "getMessage"],
    ["getChange().", "IsBackfill"],
    ["getPrevious()?.", "ShipTo"],
    ["const before = getPrevious(); before.", "ShipTo"],
    ["loadToO", "loadToOrders"],
    ["crypto.randomU", "randomUUID()"],
    ["console.", "log(value"],
    ["loadToOrders(this, { Part", "PartitionKey"],
  ]);

  const underlined = page.locator(".cm-lintRange-error");
  await setCode(page, "Script text", "loadToOrders(this);\nlet a = 1 oops;");
  await expect(underlined).toHaveText("oops");
  await setCode(page, "Script text", "loadToOrders(this);\nmissing();");
  await expect(page.locator(".cm-line", { has: underlined })).toHaveText("missing();");
  await setCode(page, "Script text", "loadToOrders(this);");
  await expect(underlined).toHaveCount(0);
});

test("scripts are added, cancelled and updated, and topics get options", async ({ page, database }) => {
  await page.goto(`${STUDIO_PATH}/tasks/new`);
  await page.getByRole("combobox", { name: "State" }).click();
  await page.getByRole("option", { name: "Disabled" }).click();
  await getButton(page, "Syntax sample").click();
  await expect(page.getByText("tombstoneToOrders();")).toBeVisible();
  await setCode(page, "Script text", "loadToFirst(this)");
  await getButton(page, "Add script").click();
  await expect(page.getByText("Pick or type at least one collection")).toBeVisible();
  await page.getByPlaceholder("Pick or type").fill("Invoices");
  await page.keyboard.press("Enter");
  await getButton(page, "Add script").click();

  await getButton(page, "New script").click();
  await page.getByLabel("Script name").fill("Everything");
  await page.getByLabel("Apply to all documents").check();
  await setCode(page, "Script text", "loadToSecond(this)");
  await getButton(page, "Add script").click();

  await getButton(page, "Edit Script_1").click();
  await setCode(page, "Script text", "loadToCancelled(this)");
  await getButton(page, "Cancel").click();
  await getButton(page, "Edit Everything").click();
  await setCode(page, "Script text", "loadToUpdated(this)");
  await getButton(page, "Update script").click();

  await getButton(page, "Advanced").click();
  await getButton(page, "Add topic").click();
  await page.getByLabel("Topic 1", { exact: true }).fill("First");
  await page.getByLabel("Delete Processed Documents").check();
  await expect(page.getByRole("alert")).toContainText("deleted from this database");
  await getButton(page, "Save task").click();

  await expect(page.getByRole("region", { name: "Queue ETL to main" })).toBeVisible();
  expect(await database.listTasks()).toMatchObject([
    {
      Disabled: true,
      Queues: [{ Name: "First", DeleteProcessedDocuments: true }],
      Transforms: [
        { Name: "Script_1", Collections: ["Invoices"], Script: "loadToFirst(this)" },
        { Name: "Everything", ApplyToAllDocuments: true, Script: "loadToUpdated(this)" },
      ],
    },
  ]);
  await getButton(page, "Reset task").click();
  await expect(page.getByRole("dialog")).toContainText("published to First are then deleted");
});

test("saving can reset a script, and leaving with unsaved changes requires confirmation", async ({
  page,
  database,
}) => {
  await database.addEtlTask("loadToResent(this)");
  await database.waitForPublished(1);
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await page.getByLabel("Resend all documents from the beginning").check();
  await getLink(page, "Documents").click();
  await confirmDialog(page, "has not been saved", "Keep editing");
  await getButton(page, "Save task").click();
  await database.waitForPublished(2);

  await getLink(page, "Edit task").click();
  await setCode(page, "Script text", "loadToDiscarded(this)");
  await page.goBack();
  await confirmDialog(page, "has not been saved", "Discard");
  await getLink(page, "Edit task").click();
  await expect(page.getByLabel("Script text")).toHaveText("loadToResent(this)");
});

test("a blank script is reported only on save", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks/new`);
  await expect(page.getByRole("region", { name: "Test Script" })).toContainText("Write a script");
  await getField(page, "Collections").fill("Orders");
  await getButton(page, "Save task").click();
  await expect(page.getByRole("region", { name: "Script", exact: true }).getByRole("alert")).toHaveText(
    "Write a script.",
  );
});

test("a new script that reuses the name of a removed script is reset", async ({ page, database }) => {
  await database.addEtlTask("loadToRemoved(this)");
  await database.waitForPublished(1);
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getButton(page, "Remove Script_1").click();
  await getButton(page, "New script").click();
  await getField(page, "Script name").fill("Script_1");
  await getField(page, "Collections").fill("Orders");
  await setCode(page, "Script text", "loadToReplaced(this)");
  await expect(page.getByRole("alert")).toContainText("with its progress");
  await saveTask(page);
  await database.waitForPublished(2);
});

test("Ctrl+S also saves the collection that is being typed", async ({ page, database }) => {
  await database.addEtlTask("loadToTyped(this)");
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await getField(page, "Collections").fill("Invoices");
  await page.keyboard.press("ControlOrMeta+s");
  await expect(page).toHaveURL(/open=/);
  expect(await database.listTasks()).toMatchObject([{ Transforms: [{ Collections: ["Orders", "Invoices"] }] }]);
});
