// The fixtures and page helpers of the end-to-end tests.

import { test as base, expect, type APIRequestContext, type APIResponse, type Page } from "@playwright/test";

import { getKafkaAddress } from "./kafka";
import { startServer, type Server } from "./server";
import { startService, type ServiceName } from "./services";

export { expect };

export const STUDIO_PATH = "/studio/databases/shop";
export const API_PATH = "/databases/shop";

/** Prepares and inspects the database "shop" through the HTTP API, independently of the studio. */
function createDatabaseClient(request: APIRequestContext) {
  const sendPut = (path: string, data?: unknown) => request.put(path, { data, failOnStatusCode: true });
  const fetchJson = (path: string) => request.get(path).then((response) => response.json());
  return {
    createDatabase: () => sendPut("/admin/databases?name=shop"),
    /** `fields` is JSON text, without the braces. */
    putDocument: (id: string, fields: string, collection = "Orders") =>
      sendPut(
        `${API_PATH}/docs?id=${encodeURIComponent(id)}`,
        `{${fields},"@metadata":{"@collection":"${collection}"}}`,
      ),
    async getDocument(id: string) {
      const response = await request.get(`${API_PATH}/docs`, { params: { id } });
      return response.text();
    },
    putKafkaConnection: (BootstrapServers = getKafkaAddress(), ConnectionOptions = {}) =>
      sendPut(`${API_PATH}/admin/connection-strings`, {
        Name: "main",
        KafkaConnectionSettings: { BootstrapServers, ConnectionOptions },
      }),
    addEtlTask: (Script: string) =>
      sendPut(`${API_PATH}/admin/etl`, {
        Name: "Feed",
        ConnectionStringName: "main",
        Transforms: [{ Collections: ["Orders"], Script }],
      }),
    putTask: (task: object) => sendPut(`${API_PATH}/admin/etl`, { ConnectionStringName: "main", ...task }),
    putConnection: (Name: string, Type: string, Settings: object) =>
      sendPut(`${API_PATH}/admin/connection-strings`, { Name, Type, Settings }),
    /** Publishes `values` unchanged to `topic` through an additional task. Their keys are 1, 2, ... */
    async produceValues(topic: string, ...values: (string | Buffer)[]) {
      const Script = `loadTo("${topic}", { Base64: this.Bytes }, { PartitionKey: this.Key })`;
      const Transforms = [{ Collections: [topic], Script }];
      await this.putTask({ Name: `Producer of ${topic}`, Format: { Output: "Bytes" }, Transforms });
      for (const [index, value] of values.entries()) {
        const base64 = Buffer.from(value).toString("base64");
        await this.putDocument(`${topic}/${index}`, `"Key":${index + 1},"Bytes":"${base64}"`, topic);
      }
    },
    async listTasks() {
      const reply = await fetchJson(`${API_PATH}/etl/tasks`);
      return reply.Results;
    },
    /** Waits until the first script of the first task has published `expectedCount` messages. */
    async waitForPublished(expectedCount: number) {
      async function fetchPublishedCount() {
        const reply = await fetchJson(`${API_PATH}/etl/status`);
        return reply.Results[0].Scripts[0].MessagesPublished;
      }
      await expect.poll(fetchPublishedCount).toBe(expectedCount);
    },
  };
}

interface Fixtures {
  secured: boolean;
  /** Additional flags of `docflume serve`. */
  serveFlags: Record<string, string>;
  server: Server;
  database: ReturnType<typeof createDatabaseClient>;
  /** Starts the service `name` for the duration of the test, and returns its port. */
  launchService: (name: ServiceName) => Promise<number>;
}

/** Each test has its own server. It fails on an uncaught page error, a CSP violation or a request to another host. */
export const test = base.extend<Fixtures>({
  secured: [false, { option: true }],
  serveFlags: [{}, { option: true }],
  server: async ({ secured, serveFlags }, use) => {
    const server = await startServer(secured, Object.entries(serveFlags).flat());
    await use(server);
    await server.stop();
  },
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  launchService: async ({}, use) => {
    const startedServices: ReturnType<typeof startService>[] = [];
    await use(async (name) => {
      const service = startService(name);
      startedServices.push(service);
      return (await service).port;
    });
    await Promise.allSettled(startedServices.map(async (service) => (await service).stop()));
  },
  baseURL: ({ server }, use) => use(server.url),
  database: async ({ request }, use) => {
    const database = createDatabaseClient(request);
    await database.createDatabase();
    await use(database);
  },
  page: async ({ page, server }, use) => {
    const violations: string[] = [];
    page.on("pageerror", (error) => violations.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) violations.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(server.url)) violations.push(request.url());
    });
    await use(page);
    expect(violations).toEqual([]);
  },
});

export const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const getLink = (page: Page, name: string) => page.getByRole("link", { name, exact: true });

export const getField = (page: Page, label: string) =>
  page.getByLabel(label, { exact: true }).and(page.locator("input, textarea"));

export async function selectOption(page: Page, label: string, option: string) {
  await getField(page, label).click();
  await page.getByRole("option", { name: option, exact: true }).click();
}

/** Saves the task, and waits until the studio has navigated to the task list. */
export async function saveTask(page: Page) {
  await getButton(page, "Save task").click();
  await expect(page).toHaveURL(/open=/);
}

/** Replaces the text of a code editor. */
export async function setCode(page: Page, label: "Script text" | "Document" | "KCQL" | "Avro schema", text: string) {
  await page.getByRole("textbox", { name: label, exact: true }).press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

/** For each case, types `input` into the script editor and checks the completion list. */
export async function expectCompletions(page: Page, cases: [input: string, expected: string, unexpected?: string][]) {
  const list = page.getByRole("listbox", { name: "Completions" });
  for (const [input, expected, unexpected] of cases) {
    await page.getByLabel("Script text").press("ControlOrMeta+a");
    await page.keyboard.type(input);
    await expect(list).toContainText(expected);
    if (unexpected) await expect(list).not.toContainText(unexpected);
    await page.keyboard.press("Escape");
  }
}

/** Clicks the button `action` in the dialog that contains `consequence`, and waits until the dialog has closed. */
export async function confirmDialog(page: Page, consequence: string, action: string) {
  const dialog = page.getByRole("dialog").filter({ hasText: consequence });
  await dialog.getByRole("button", { name: action, exact: true }).click();
  await expect(dialog).toBeHidden();
}

type Json = Awaited<ReturnType<APIResponse["json"]>>;

/** Runs `action`, and returns the JSON body of the PUT request that it sends to `path`. */
export async function captureRequestBody(page: Page, path: string, action: () => Promise<void>): Promise<Json> {
  const [response] = await Promise.all([
    page.waitForResponse((reply) => reply.request().method() === "PUT" && new URL(reply.url()).pathname === path),
    action(),
  ]);
  return response.request().postDataJSON();
}

/** Replaces the page's GET replies from `path` with the server's current reply, as mutated by `rewrite`. */
export async function rewriteReply(page: Page, path: string, rewrite: (reply: Json) => void) {
  const response = await page.request.get(path);
  const json = await response.json();
  rewrite(json);
  await page.route(`**${path}`, (route) =>
    route.request().method() === "GET" ? route.fulfill({ json }) : route.continue(),
  );
}
