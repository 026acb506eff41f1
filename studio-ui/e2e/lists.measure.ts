// Measures the latency of the document lists of a large database, from the user's input to the rendered rows.

import { API_PATH, getButton, expect, getLink, STUDIO_PATH, test } from "./fixtures";

const DOCUMENT_COUNT = Number(process.env.DOCUMENTS ?? 5_000_000);
const BATCH_SIZE = 10_000;
const PAGE_SIZE = 50;
const ROUND_COUNT = 9;

const formatOrderId = (orderNumber: number) => `orders/${String(orderNumber).padStart(8, "0")}`;

function buildPutCommand(orderNumber: number) {
  const Document = {
    Company: `companies/${orderNumber % 997}`,
    Total: orderNumber / 4,
    "@metadata": { "@collection": "Orders" },
  };
  return { Type: "PUT", Id: formatOrderId(orderNumber), Document };
}

test(`lists of ${DOCUMENT_COUNT} documents`, async ({ page, database, request }) => {
  await database.putDocument("people/1", '"Name":"A"', "People");
  for (let batchStart = 0; batchStart < DOCUMENT_COUNT; batchStart += BATCH_SIZE) {
    const Commands = Array.from({ length: Math.min(BATCH_SIZE, DOCUMENT_COUNT - batchStart) }, (_, index) =>
      buildPutCommand(batchStart + index),
    );
    await request.post(`${API_PATH}/bulk_docs`, { data: { Commands }, failOnStatusCode: true, timeout: 0 });
  }

  /** `runStep` performs an action, and returns the number of the order that is then expected in the first row. */
  async function measureLatency(name: string, runStep: (round: number) => Promise<number>) {
    const latencies = [];
    for (let round = 1; round <= ROUND_COUNT; round++) {
      const start = performance.now();
      const id = formatOrderId(await runStep(round));
      await page.waitForFunction((expectedId) => document.querySelector("tbody a")?.textContent === expectedId, id);
      latencies.push(Math.round(performance.now() - start));
    }
    latencies.sort((left, right) => left - right);
    console.log(`${name}: median ${latencies[Math.floor(ROUND_COUNT / 2)]} ms, slowest ${latencies.at(-1)} ms`);
  }

  await measureLatency("load a collection's page", async () => {
    await page.goto(`${STUDIO_PATH}/documents?collection=Orders`);
    return DOCUMENT_COUNT - 1;
  });
  await expect(getLink(page, `Orders ${DOCUMENT_COUNT.toLocaleString("en")}`)).toBeVisible();
  await measureLatency("next page", async (round) => {
    await getButton(page, "Next").click();
    return DOCUMENT_COUNT - 1 - round * PAGE_SIZE;
  });
  await measureLatency("search by id", async (round) => {
    const orderNumber = Math.floor((DOCUMENT_COUNT * round) / (ROUND_COUNT + 1));
    await page.getByLabel("Search by id").fill(formatOrderId(orderNumber));
    return orderNumber;
  });
});
