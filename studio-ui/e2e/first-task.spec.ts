// Tests the complete workflow of a first task, on an unsecured and on a secured server.

import type { Page } from "@playwright/test";

import { getButton, expect, getLink, setCode, test } from "./fixtures";
import { getKafkaAddress } from "./kafka";

async function editScript(page: Page, script: string) {
  await page.getByRole("link", { name: /^Ongoing Tasks/ }).click();
  await getLink(page, "Edit task").click();
  await setCode(page, "Script text", script);
  await getButton(page, "Save task").click();
  await expect(page.getByRole("table", { name: "Scripts" })).toBeVisible();
}

async function writeOrder(page: Page, id: string, fields: string) {
  await getLink(page, "Documents").click();
  await getLink(page, "New document").click();
  await page.getByLabel("Id", { exact: true }).fill(id);
  await setCode(page, "Document", `{${fields}, "@metadata": {"@collection": "Orders"}}`);
  await getButton(page, "Save").click();
  await expect(page.getByRole("heading", { name: id })).toBeVisible();
}

/** Starts with an empty server and ends with a retried dead letter, using only the studio. */
async function runFirstTaskScenario(page: Page, topic: string, isCertificateOptionExpected: boolean) {
  const record = page.getByRole("article");
  const task = page.getByRole("region", { name: "Order totals" });

  await test.step("create a database with sample data", async () => {
    await getButton(page, "New database").click();
    await page.getByLabel("Name").fill("shop");
    await page.keyboard.press("Enter");
    await getButton(page, "Start with sample data").click();
    await expect(record).toContainText("com.example.order.totalled");
  });

  await test.step("create and test a connection string", async () => {
    await page.getByLabel("Task name").fill("Order totals");
    await getButton(page, "New connection string").click();
    const dialog = page.getByRole("dialog");
    await dialog.getByLabel("Name").fill("main");
    await dialog.getByLabel("Bootstrap servers").fill(getKafkaAddress());
    await expect(dialog.getByLabel("Use server certificate")).toBeVisible({ visible: isCertificateOptionExpected });
    await dialog.getByRole("button", { name: "Test Connection" }).click();
    await expect(dialog.getByRole("alert")).toContainText("Reached 1 broker");
    await getButton(page, "Save").click();
    await expect(dialog).toBeHidden();
  });

  const script = `output("seen " + id(this));\nloadTo${topic}({ Freight: this.Freight }, { Subject: "totals" });`;
  await test.step("test the script, and save", async () => {
    await setCode(page, "Script text", script);
    await page.getByLabel("Test Script with the document").first().fill("orders/1");
    await expect(page.getByRole("log")).toHaveText("seen orders/1");
    await expect(record).toContainText(`Topic${topic}Keyorders/1Headers`);
    await expect(record).toContainText("ce_subject: totals");
    await expect(record).toContainText('"Freight": 8.25');
    await getButton(page, "Save task").click();
    await expect(task.getByRole("group", { name: "Health" })).toHaveText("Healthy");
    await expect(task.getByRole("row", { name: /Script_1/ })).toContainText(/Exactly onceNative0 B60$/);
  });

  await test.step("copy the transactional ID, and get the ACL commands", async () => {
    await getButton(page, "Copy the transactional ID").click();
    const id = await page.evaluate(() => navigator.clipboard.readText());
    expect(id).toMatch(/^docflume\.shop\.\w+\.Order-totals\.Script_1\.\d+$/);
    await page.getByLabel("Principal").fill("User:etl");
    await expect(task.getByText(`--transactional-id ${id}`)).toContainText("--allow-principal User:etl");
    await getButton(page, "Check access").click();
    await expect(task.getByRole("alert")).toContainText("allows all that the task needs");
  });

  await test.step("write a document, and check its record in the tail", async () => {
    await writeOrder(page, "orders/new", '"Freight": 77.5');
    await getLink(page, "Live Tail").click();
    await expect(record).toContainText("Keyorders/new");
    await expect(record).toContainText('"Freight": 77.5');
  });

  await test.step("make the script throw, fix it, and retry the dead letter", async () => {
    await editScript(page, `if (this.Freight > 100) throw new Error("too heavy");\n${script}`);
    await writeOrder(page, "orders/heavy", '"Freight": 500');
    await page.getByRole("link", { name: /^Ongoing Tasks/ }).click();
    await expect(task.getByRole("group", { name: "Health" })).toHaveText("Impaired1 parked");

    await editScript(page, script);
    const deadLetters = page.getByRole("region", { name: "Parked documents" });
    await expect(deadLetters.getByRole("row", { name: /orders\/heavy/ })).toContainText("too heavy");
    await getButton(page, "Retry").click();
    await expect(deadLetters).toBeHidden();
    await getLink(page, "Live tail").click();
    await expect(record).toContainText("Keyorders/heavy");
  });
}

test("a first task publishes the sample data and retries a dead letter", async ({ page }) => {
  await page.goto("/");
  await runFirstTaskScenario(page, "Totals", false);
});

test.describe("on a secured server", () => {
  test.use({ secured: true });

  test("the sign-in page shows the login command, and the same workflow succeeds after login", async ({
    page,
    server,
  }) => {
    await page.goto("/");
    await expect(page.getByText(`docflume cert login admin --url ${server.url}`)).toBeVisible();
    server.runCli("cert", "issue", "admin", "--role", "*=admin");
    await page.goto(server.runCli("cert", "login", "admin", "--url", server.url).trim());
    await runFirstTaskScenario(page, "SecuredTotals", true);
  });
});
