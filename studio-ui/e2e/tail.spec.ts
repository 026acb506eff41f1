// Tests the Live Tail page.

import { readFileSync } from "node:fs";

import { getButton, expect, STUDIO_PATH, test } from "./fixtures";

test.beforeEach(({ database }) => database.putKafkaConnection());

test("the tail streams new records with exact numbers, and can be paused", async ({ page, database }) => {
  await database.addEtlTask("loadToFollowed(this)");
  await page.goto(`${STUDIO_PATH}/tail`);
  await expect(page.getByText("Waiting for events")).toBeVisible();
  await database.putDocument("orders/1", '"Big":9007199254740993');
  await expect(page.getByRole("article")).toContainText('"Big": 9007199254740993');

  await getButton(page, "Pause").click();
  await database.putDocument("orders/2", '"Big":2');
  await database.waitForPublished(2);
  await expect(getButton(page, "orders/2")).toBeHidden();
  await getButton(page, "Resume").click();
  await expect(page.getByRole("article")).toContainText("Keyorders/2");
});

test("the tail shows a binary value as a hex dump, and UTF-8 as text", async ({ page, database }) => {
  const binary = Buffer.concat([Buffer.from([0, 0xff]), Buffer.from("orders/1 in Avro")]);
  await database.produceValues("mixed", binary, "text with \uFFFD", Buffer.alloc(5000));
  await page.goto(`${STUDIO_PATH}/tail`);
  const record = page.getByRole("article");
  await expect(page.getByRole("row", { name: /mixed 1/ })).toContainText("Binary, 18 bytes");

  await getButton(page, "1").click();
  await expect(record).toContainText("0000 00 ff 6f 72 64 65 72 73 ..orders");
  await expect(record).toContainText("0010 72 6f ro");
  await expect(record).toContainText("Binary, 18 bytes");
  await getButton(page, "Copy the value in Base64").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(binary.toString("base64"));
  const [download] = await Promise.all([page.waitForEvent("download"), getButton(page, "Download").click()]);
  expect(readFileSync(await download.path())).toEqual(binary);

  await getButton(page, "2").click();
  await expect(record).toContainText("text with \uFFFD");
  await expect(record).not.toContainText("Binary");

  await getButton(page, "3").click();
  await expect(record).toContainText(/and 3,976 more bytes.*Binary, 5,000 bytes/);
});
