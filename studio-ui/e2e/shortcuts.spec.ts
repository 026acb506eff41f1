// Tests the keyboard shortcuts of pages and dialogs.

import type { Page } from "@playwright/test";

import { getButton, expect, getField, getLink, setCode, STUDIO_PATH, test } from "./fixtures";
import { getKafkaAddress } from "./kafka";

test.beforeEach(async ({ database }) => {
  await database.putKafkaConnection();
  await database.addEtlTask("loadToShortcuts(this)");
});

/** Returns a list that receives the last path segment of each later PUT or DELETE request. */
function recordWrites(page: Page): string[] {
  const writes: string[] = [];
  page.on("request", (request) => {
    if (["PUT", "DELETE"].includes(request.method())) writes.push(new URL(request.url()).pathname.replace(/.*\//, ""));
  });
  return writes;
}

async function openConnectionDialog(page: Page) {
  await page.goto(`${STUDIO_PATH}/tasks`);
  await getLink(page, "Edit task").click();
  await setCode(page, "Script text", "loadToUnsaved(this)");
  await getButton(page, "New connection string").click();
  await page.getByRole("dialog").getByLabel(/^Name/).fill("second");
  await page.getByLabel("Bootstrap servers").fill(getKafkaAddress());
}

for (const keys of ["ControlOrMeta+s", "Enter"]) {
  test(`${keys} in a dialog saves the dialog, and not the task behind it`, async ({ page }) => {
    const writes = recordWrites(page);
    await openConnectionDialog(page);
    await page.keyboard.press(keys);
    await expect(getField(page, "Kafka connection string")).toHaveValue("second");
    expect(writes).toEqual(["connection-strings"]);
  });
}

test("holding Ctrl+S saves only the dialog", async ({ page }) => {
  const writes = recordWrites(page);
  await openConnectionDialog(page);
  await page.keyboard.down("ControlOrMeta");
  await page.keyboard.down("s");
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.keyboard.down("s");
  await page.keyboard.up("s");
  await page.keyboard.up("ControlOrMeta");
  await expect(getField(page, "Kafka connection string")).toHaveValue("second");
  await getButton(page, "Test Connection").click();
  await expect(page.getByRole("alert")).toContainText("Connected");
  expect(writes).toEqual(["connection-strings"]);
});

test("keys act only on the top dialog of two", async ({ page }) => {
  const writes = recordWrites(page);
  await openConnectionDialog(page);
  for (const openConfirmation of [() => page.keyboard.press("Escape"), () => page.goBack()]) {
    await openConfirmation();
    await expect(getButton(page, "Keep editing")).toBeFocused();
    await page.keyboard.press("ControlOrMeta+s");
    await page.keyboard.press("Escape");
    await expect(page.getByRole("dialog")).toHaveText([/^New connection string/]);
    await expect(page.getByLabel("Bootstrap servers")).toHaveValue(getKafkaAddress());
  }
  expect(writes).toEqual([]);
});

test("Ctrl+S is ignored while a confirmation dialog is open", async ({ page, database }) => {
  await database.putDocument("orders/1", '"Total":1');
  const writes = recordWrites(page);
  await page.goto(`${STUDIO_PATH}/documents/edit?id=orders/1`);
  await setCode(page, "Document", '{"Total":2,"@metadata":{"@collection":"Orders"}}');
  for (const [opener, cancelLabel] of [
    [getButton(page, "Delete"), "Cancel"],
    [getLink(page, "Ongoing Tasks"), "Keep editing"],
  ] as const) {
    await opener.click();
    await expect(getButton(page, cancelLabel)).toBeFocused();
    await page.keyboard.press("ControlOrMeta+s");
    await getButton(page, cancelLabel).click();
    await expect(page.getByRole("dialog")).toBeHidden();
    await expect(opener).toBeFocused();
  }
  expect(writes).toEqual([]);
});

test("Ctrl+S submits the dialog for a new database", async ({ page }) => {
  await page.goto("/");
  await getButton(page, "New database").click();
  await page.getByRole("dialog").getByLabel("Name").fill("second");
  await page.keyboard.press("ControlOrMeta+s");
  await expect(page).toHaveURL(/databases\/second\/tasks/);
});
