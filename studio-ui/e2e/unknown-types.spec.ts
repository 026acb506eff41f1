// Tests task and connection types that the server has, but that the studio has no form for.

import { API_PATH, confirmDialog, expect, getButton, getLink, rewriteReply, STUDIO_PATH, test } from "./fixtures";

test.beforeEach(({ database }) => database.putKafkaConnection());

test("a task of an unknown type is listed under its API name, and has no editor", async ({ page, database }) => {
  const Scripts = [{ Queues: ["unused"], Script: 'put("a", this)' }];
  await database.putTask({ Name: "Future task", Scripts, Disabled: true });
  for (const path of ["etl/status", "etl/tasks"]) {
    await rewriteReply(page, `${API_PATH}/${path}`, ({ Results: [task] }) => {
      task.TaskType = "FutureSink";
    });
  }

  await page.goto(`${STUDIO_PATH}/tasks?open=1`);
  const task = page.getByRole("region", { name: "Future task" });
  await expect(task).toContainText("FutureSink from main");
  await expect(task.getByRole("table")).toContainText("Consumer group");
  await expect(getLink(page, "Edit task")).toHaveCount(0);
  await getButton(page, "Reset task").click();
  await confirmDialog(page, "reads its source again", "Cancel");

  await page.goto(`${STUDIO_PATH}/tasks/1`);
  await expect(page.getByText("There is no editor for a task of the type “FutureSink”")).toBeVisible();
});

test("a connection string of an unknown type is listed under its API name, and has no editor", async ({
  page,
  database,
}) => {
  await database.putConnection("future", "SchemaRegistry", { Address: "http://127.0.0.1:8081" });
  await rewriteReply(page, `${API_PATH}/admin/connection-strings`, (reply) => {
    reply.ServiceConnectionStrings.future.Type = "FutureService";
  });

  await page.goto(`${STUDIO_PATH}/connections?edit=future`);
  await expect(page.getByRole("row", { name: /^future/ })).toContainText("FutureServicehttp://127.0.0.1:8081");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(getLink(page, "Edit main")).toBeVisible();
  await expect(getLink(page, "Edit future")).toHaveCount(0);
});
