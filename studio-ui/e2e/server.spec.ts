// Tests database deletion, the theme, and an unreachable server.

import { getButton, confirmDialog, expect, STUDIO_PATH, test } from "./fixtures";

test("the URL of a deleted database shows the not-found page", async ({ page, database }) => {
  await database.putDocument("orders/1", '"Total":1');
  await page.goto("/");
  await getButton(page, "Delete shop").click();
  await confirmDialog(page, "Messages in Kafka stay", "Delete database");
  await expect(page.getByText("No databases yet")).toBeVisible();
  await page.goto(`${STUDIO_PATH}/tasks`);
  await expect(page.getByText("There is no database named “shop”")).toBeVisible();
});

test("the theme persists across a reload, and an unreachable server is reported", async ({
  page,
  database,
  server,
}) => {
  await database.putDocument("orders/1", '"Total":1');
  await page.goto(`${STUDIO_PATH}/tasks`);
  await getButton(page, "Dark theme").click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await expect(page.getByText("No tasks yet")).toBeVisible();
  await server.stop();
  await expect(page.getByRole("alert").first()).toContainText("The server does not answer");
});
