// Tests the editing of secret, multi-line and unknown connection options.

import type { Locator, Page } from "@playwright/test";
import { generateKeyPairSync } from "node:crypto";
import { rootCertificates } from "node:tls";

import { rewriteReply, API_PATH, getButton, captureRequestBody, expect, getField, STUDIO_PATH, test } from "./fixtures";
import { getKafkaAddress } from "./kafka";

const ROUTE = `${API_PATH}/admin/connection-strings`;
const CERTIFICATE = `${rootCertificates[0]}\n`;
const PRIVATE_KEY = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString();

const saveConnection = (page: Page) => captureRequestBody(page, ROUTE, () => getButton(page, "Save").click());

async function pasteText(page: Page, input: Locator, text: string) {
  await page.evaluate((clipboardText) => navigator.clipboard.writeText(clipboardText), text);
  await input.press("ControlOrMeta+v");
}

const expectMasked = (input: Locator) => expect(input).toHaveCSS("-webkit-text-security", "disc");

/** Clicks twice, since the second click places a caret in whatever text the input holds. */
async function clickAndType(page: Page, input: Locator, text: string) {
  await input.click();
  await input.click({ position: { x: 120, y: 10 } });
  await page.keyboard.type(text);
}

test("typing replaces a stored Kafka secret, and an unedited secret is preserved", async ({ page, database }) => {
  const options = { "sasl.password": "old", "ssl.key.password": "old", "ssl.keystore.password": "old" };
  await database.putKafkaConnection(getKafkaAddress(), options);
  await page.goto(`${STUDIO_PATH}/connections?edit=main`);
  await clickAndType(page, getField(page, "Value of option 1"), "<secret>-new");
  await expectMasked(getField(page, "Value of option 1"));
  await clickAndType(page, getField(page, "Value of option 2"), "x");
  await page.keyboard.press("Backspace");

  expect((await saveConnection(page)).KafkaConnectionSettings.ConnectionOptions).toEqual({
    "sasl.password": "<secret>-new",
    "ssl.key.password": "<secret>",
    "ssl.keystore.password": "<secret>",
  });
  await expect(page.getByRole("dialog")).toBeHidden();
});

const AWS_SECRETS = { secret_access_key: "Secret access key", session_token: "Session token" };
const SERVICE_SECRETS: [type: string, address: string, labelsByKey: Record<string, string>][] = [
  ["ObjectStorage", "s3://bucket", AWS_SECRETS],
  [
    "ObjectStorage",
    "az://bucket",
    { account_key: "Account key", sas_token: "SAS token", client_secret: "Client secret" },
  ],
  ["ObjectStorage", "gs://bucket", { service_account_key: "Service account key" }],
  ["Kinesis", "eu-west-1", AWS_SECRETS],
  ["Cassandra", "127.0.0.1:9042", { password: "Password", client_private_key: "Client private key" }],
  ["SchemaRegistry", "http://127.0.0.1:8081", { password: "Password" }],
];

test("typing replaces every stored secret of every service, masked", async ({ page, database }) => {
  await database.putConnection("service", "SchemaRegistry", { Address: "http://127.0.0.1:8081" });
  for (const [Type, Address, labelsByKey] of SERVICE_SECRETS) {
    const buildOptions = (value: string) => Object.fromEntries(Object.keys(labelsByKey).map((key) => [key, value]));
    // The server rejects some combinations of these secrets, so its reply is rewritten to list them all.
    await rewriteReply(page, ROUTE, (reply) => {
      Object.assign(reply.ServiceConnectionStrings.service, {
        Type,
        Settings: { Address, Options: buildOptions("<secret>") },
      });
    });
    await page.goto(`${STUDIO_PATH}/connections?edit=service`);
    for (const label of Object.values(labelsByKey)) {
      await clickAndType(page, getField(page, label), "typed");
      await expectMasked(getField(page, label));
    }
    expect((await saveConnection(page)).Settings).toEqual({ Address, Options: buildOptions("typed") });
  }
});

test("a service's stored secret can be removed", async ({ page, database }) => {
  const Options = { access_key_id: "test", secret_access_key: "test", session_token: "expired" };
  await database.putConnection("aws", "Kinesis", { Address: "eu-west-1", Options });
  await page.goto(`${STUDIO_PATH}/connections?edit=aws`);
  await getButton(page, "Remove the saved Session token").click();
  expect((await saveConnection(page)).Settings.Options).toEqual({
    access_key_id: "test",
    secret_access_key: "<secret>",
  });
  await expect(page.getByRole("dialog")).toBeHidden();
});

test("a pasted PEM keeps its line breaks, and a private key is masked", async ({ page, database }) => {
  await database.putKafkaConnection();
  await page.goto(`${STUDIO_PATH}/connections?edit=main`);
  await getButton(page, "Add option").click();
  await getField(page, "Key of option 1").fill("ssl.ca.pem");
  await pasteText(page, getField(page, "Value of option 1"), CERTIFICATE);
  await expect(getField(page, "Value of option 1")).toHaveValue(CERTIFICATE);
  await expect(getField(page, "Value of option 1")).toHaveCSS("-webkit-text-security", "none");

  await test.step("the value is pasted before its option is named", async () => {
    await getButton(page, "Add option").click();
    await pasteText(page, getField(page, "Value of option 2"), PRIVATE_KEY);
    await expectMasked(getField(page, "Value of option 2"));
    await expect(getField(page, "Value of option 2")).toBeFocused();
    await getField(page, "Key of option 2").fill("ssl.key.pem");
  });
  await test.step("a password that was copied with its line terminator is one line", async () => {
    await getButton(page, "Add option").click();
    await getField(page, "Key of option 3").fill("sasl.password");
    await pasteText(page, getField(page, "Value of option 3"), "one line\n");
  });

  expect((await saveConnection(page)).KafkaConnectionSettings.ConnectionOptions).toEqual({
    "ssl.ca.pem": CERTIFICATE,
    "ssl.key.pem": PRIVATE_KEY,
    "sasl.password": "one line",
  });
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.goto(`${STUDIO_PATH}/connections?edit=main`);
  await expect(getField(page, "Value of option 2")).toHaveValue(CERTIFICATE);
});

test("a connection string keeps unknown fields and options on save", async ({ page, database }) => {
  const Options = { username: " padded ", password: "old" };
  await database.putConnection("registry", "SchemaRegistry", { Address: "http://127.0.0.1:8081", Options });
  await rewriteReply(page, ROUTE, ({ ServiceConnectionStrings: { registry } }) => {
    registry.Future = 1;
    registry.KafkaConnectionSettings.Future = 2;
    registry.Settings.Future = 3;
    registry.Settings.Options.future_option = "4";
  });
  await page.goto(`${STUDIO_PATH}/connections?edit=registry`);
  const saved = await saveConnection(page);
  expect(saved).toMatchObject({ Future: 1, KafkaConnectionSettings: { Future: 2 }, Settings: { Future: 3 } });
  expect(saved.Settings.Options).toEqual({ username: " padded ", password: "<secret>", future_option: "4" });
  expect(saved).not.toHaveProperty("UsedBy");
});
