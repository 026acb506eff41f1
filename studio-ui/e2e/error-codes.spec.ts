// Tests that the studio handles the server's errors by their code and setting, and not by their message.

import { API_PATH, expect, getButton, getField, rewriteReply, setCode, STUDIO_PATH, test } from "./fixtures";

test.beforeEach(async ({ database }) => {
  await database.putKafkaConnection();
  await database.addEtlTask("loadToCoded(this)");
});

test("the advice for a failing task depends only on the error code", async ({ page }) => {
  const cases: [code: string, expectedAdvice: string][] = [
    ["KafkaAuthorization", "enter its principal under Kafka ACLs"],
    ["DirectoryError", "Check the folder"],
    ["FutureCode", "press Check access"],
  ];
  for (const [Code, expectedAdvice] of cases) {
    await rewriteReply(page, `${API_PATH}/etl/status`, ({ Results: [task] }) => {
      const LastError = { Code, Message: "Kafka is unreachable", At: new Date().toISOString() };
      Object.assign(task.Scripts[0], { Health: "Failing", LastError });
    });
    await page.goto(`${STUDIO_PATH}/tasks`);
    await expect(page.getByRole("region", { name: "Feed" }).getByRole("status")).toContainText(expectedAdvice);
  }
});

test("a duplicate task name is reported at the name input", async ({ page }) => {
  await page.goto(`${STUDIO_PATH}/tasks/new`);
  await getField(page, "Task name").fill("Feed");
  await getField(page, "Collections").fill("Invoices");
  await setCode(page, "Script text", "loadToDuplicate(this)");
  await getButton(page, "Save task").click();
  await expect(getField(page, "Task name")).toHaveAccessibleDescription(/'Feed'/);
});

test("a dry run reports a missing document only if an id is entered", async ({ page }) => {
  const dryRunResponse = page.waitForResponse(`**${API_PATH}/admin/etl/queue/test`);
  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await dryRunResponse;
  const dryRunPanel = page.getByRole("region", { name: "Test Script" });
  await expect(dryRunPanel).toContainText("pick a document");
  await page.getByPlaceholder("An id").fill("orders/missing");
  await expect(dryRunPanel.getByRole("status")).toContainText("'orders/missing'");
});
