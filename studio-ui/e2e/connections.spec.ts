// Tests the creation, editing and deletion of connection strings.

import { getButton, selectOption, confirmDialog, expect, getField, getLink, STUDIO_PATH, test } from "./fixtures";
import { getKafkaAddress } from "./kafka";

test("a connection string keeps its secret after an edit, and cannot be deleted while in use", async ({
  page,
  database,
}) => {
  await page.goto(`${STUDIO_PATH}/connections`);
  await getButton(page, "New connection string").click();
  await page.getByLabel("Name").fill("main");
  await page.getByLabel("Bootstrap servers").fill(getKafkaAddress());
  await getButton(page, "Add option").click();
  await page.getByPlaceholder("Key").fill("sasl.password");
  await page.getByPlaceholder("Value").fill("made-up");
  await page.keyboard.press("Escape");
  await confirmDialog(page, "has not been saved", "Keep editing");
  await getButton(page, "Save").click();

  await getLink(page, "Edit main").click();
  await expect(page.getByLabel("Value of option 1")).toHaveAttribute("placeholder", /^Saved/);
  await getButton(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();

  await database.addEtlTask("loadToUnused(this)");
  await getButton(page, "Delete main").click();
  await getButton(page, "Delete connection string").click();
  await expect(page.getByRole("alert")).toContainText("is used by the task 'Feed'");
});

test("a bucket's connection string shows the options of its provider, and keeps its secret", async ({
  page,
  database,
  server,
}) => {
  await database.putKafkaConnection();
  await page.goto(`${STUDIO_PATH}/connections?new`);
  await page.getByLabel(/^Name/).fill("archive");
  await selectOption(page, "Type", "Azure Blob Storage");
  await expect(getField(page, "SAS token")).toBeVisible();
  await selectOption(page, "Type", "Amazon S3");
  await page.getByLabel("Bucket").fill("company");
  // The endpoint accepts connections, but does not implement S3.
  await getField(page, "Endpoint").fill(server.url);
  await getField(page, "Access key ID").fill("test");
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("secret_access_key");
  await getField(page, "Secret access key").fill("made-up");
  await getButton(page, "Save").click();
  await expect(page.getByRole("row", { name: /^archive/ })).toContainText("Amazon S3s3://company");

  await getLink(page, "Edit archive").click();
  await expect(getField(page, "Secret access key")).toHaveAttribute("placeholder", /^Saved/);
  await getButton(page, "Test Connection").click();
  await expect(page.getByRole("alert")).toContainText("Cannot use s3://company");
  await getButton(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
});
