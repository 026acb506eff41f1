// Tests the task list: a task's lifecycle, its errors and its dead letters.

import { getButton, confirmDialog, expect, getLink, STUDIO_PATH, test } from "./fixtures";

test("a task is disabled, enabled, reset and deleted", async ({ page, database }) => {
  await database.putKafkaConnection();
  await database.putDocument("orders/1", '"Total":1');
  await database.addEtlTask("loadToLifecycle(this)");
  await page.goto(`${STUDIO_PATH}/tasks`);
  const getMetric = (name: string) => page.getByRole("group", { name });
  await database.waitForPublished(1);

  await page.getByRole("switch").press("Space");
  await expect(getMetric("Health")).toHaveText("Disabled");
  await database.putDocument("orders/2", '"Total":2');
  await expect(getMetric("Lag")).toContainText("1 change");
  await page.getByRole("switch").press("Space");
  await expect(getMetric("Lag")).toContainText("Up to date");

  await page.getByRole("button", { name: /^Feed/ }).press("Enter");
  await expect(page).toHaveURL(/open=1/);
  await page.reload();
  await expect(page.getByRole("img", { name: /^Throughput/ })).toBeVisible();
  await expect(page.getByRole("img", { name: "Lag: 0 changes waiting" })).toBeVisible();

  await database.waitForPublished(2);
  await getButton(page, "Reset task").click();
  await confirmDialog(page, "publishes 2 documents again", "Reset task");
  await database.waitForPublished(4);

  await getButton(page, "Delete task").click();
  await confirmDialog(page, "Documents and the messages in Kafka stay", "Delete task");
  await expect(page.getByText("No tasks yet")).toBeVisible();
});

test("a failing task shows its error, advice and a link to its connection string", async ({
  page,
  database,
  server,
}) => {
  // The address accepts connections, but does not implement the Kafka protocol.
  await database.putKafkaConnection(new URL(server.url).host);
  await database.putDocument("orders/1", '"Total":1');
  await database.addEtlTask("loadToNowhere(this)");
  await page.goto(`${STUDIO_PATH}/tasks`);
  await expect(page.getByRole("group", { name: "Health" })).toHaveText("Failing");
  await expect(page.getByRole("status")).toContainText(/unreachable.*Check that the brokers are running/);
  await getLink(page, "Edit the connection string").click();
  await expect(page.getByLabel("Bootstrap servers")).toHaveValue(new URL(server.url).host);
});

test("dead letters of documents are paginated, opened and discarded", async ({ page, database }) => {
  await database.putKafkaConnection();
  for (let orderNumber = 10; orderNumber < 21; orderNumber++)
    await database.putDocument(`orders/${orderNumber}`, '"Total":1');
  await database.addEtlTask('if (this.Total) throw new Error("<b>no</b>"); loadToParked(this)');
  await page.goto(`${STUDIO_PATH}/tasks?open=1`);
  await getButton(page, "2").click();
  await expect(page.getByRole("row", { name: /orders\/20/ })).toContainText("<b>no</b>");
  await getButton(page, "Dismiss").click();
  await confirmDialog(page, "never published", "Dismiss");

  await getLink(page, "orders/10").click();
  await expect(page.getByRole("heading", { name: "orders/10" })).toBeVisible();
  await page.goBack();
  await getButton(page, "Dismiss all").click();
  await confirmDialog(page, "Dismiss 10 parked documents", "Dismiss");
  await expect(page.getByRole("group", { name: "Health" })).toHaveText("Healthy");
});
