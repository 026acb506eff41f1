// Tests the document list and the document editor.

import { API_PATH, getButton, confirmDialog, expect, getLink, setCode, STUDIO_PATH, test } from "./fixtures";

test("numbers keep their precision, and HTML in text is escaped", async ({ page, database }) => {
  const id = "orders/<i>?#&%";
  const fields = '"Big":9007199254740993,"Price":1.10,"Note":"<img src=x> \\"},[\\\\","Empty":[{},[]]';
  await database.putDocument(id, fields);
  await page.goto(`${STUDIO_PATH}/documents?collection=Orders`);
  await expect(page.getByRole("row").last()).toContainText('90071992547409931.10<img src=x> "},[\\[2 items]');

  await getLink(page, id).click();
  await page.getByLabel("Document", { exact: true }).press("ControlOrMeta+Home");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.insertText('"Added": 123456789012345678901234567890,');
  await page.keyboard.press("ControlOrMeta+s");
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  expect(await database.getDocument(id)).toContain(`{"Added":123456789012345678901234567890,${fields},`);

  // Saving preserves the cursor position.
  await page.keyboard.insertText('"Next": 1,');
  await expect(page.getByLabel("Document", { exact: true })).toContainText('7890,"Next": 1,');
});

test("the editor detects a concurrent change and a concurrent deletion", async ({ page, database, request }) => {
  const setEditorTotal = (total: number) =>
    setCode(page, "Document", `{"Total":${total},"@metadata":{"@collection":"Orders"}}`);
  await database.putDocument("orders/1", '"Total":1');
  await page.goto(`${STUDIO_PATH}/documents/edit?id=orders/1`);
  await setEditorTotal(2);
  await database.putDocument("orders/1", '"Total":3');
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("Someone else has changed");
  expect(await database.getDocument("orders/1")).toContain('"Total":3');
  await getButton(page, "Load their version").click();
  await expect(page.getByLabel("Document", { exact: true })).toContainText('"Total": 3');

  await setEditorTotal(4);
  await database.putDocument("orders/1", '"Total":5');
  await getButton(page, "Overwrite with mine").click();
  await expect.poll(() => database.getDocument("orders/1")).toContain('"Total":4');

  await request.delete(`${API_PATH}/docs?id=orders/1`);
  await getButton(page, "Create it again").click();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  await getButton(page, "Delete").click();
  await confirmDialog(page, "removed for good", "Delete document");
  await expect(page.getByText("This database is empty")).toBeVisible();
});

test("a new document is rejected if its id exists or its text is not JSON", async ({ page, database }) => {
  await database.putDocument("orders/1", '"Total":1');
  await page.goto(`${STUDIO_PATH}/documents/edit?collection=Orders`);
  const id = page.getByLabel("Id", { exact: true });
  await id.fill("orders/1");
  await getButton(page, "Save").click();
  await expect(page.getByText("exists already")).toBeVisible();

  await id.fill("orders/");
  await setCode(page, "Document", '{"Total":}');
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("This is not JSON");
  await setCode(page, "Document", '{"Total":2}');
  await getButton(page, "Save").click();
  await expect(page.getByRole("heading", { name: /^orders\/\d+/ })).toBeVisible();
});

test("the document list supports pagination, prefix search and reloading", async ({ page, database, request }) => {
  const Document = { "@metadata": { "@collection": "Orders" } };
  const Commands = Array.from({ length: 120 }, (_, index) => ({ Type: "PUT", Id: `orders/${100 + index}`, Document }));
  await request.post(`${API_PATH}/bulk_docs`, { data: { Commands } });
  await database.putDocument("people/1", '"Name":"A"', "People");
  const ids = page.getByRole("table").getByRole("link");

  await page.goto(`${STUDIO_PATH}/documents`);
  await getLink(page, "Orders 120").click();
  await expect(ids.first()).toHaveText("orders/219");
  await getButton(page, "Next").click();
  await expect(ids.first()).toHaveText("orders/169");
  await getButton(page, "Next").click();
  await expect(ids).toHaveCount(20);
  await expect(getButton(page, "Next")).toBeDisabled();
  await page.reload();
  await getButton(page, "Previous").click();
  await expect(ids.first()).toHaveText("orders/169");

  await page.getByLabel("Search by id").pressSequentially("ord");
  await expect(ids.first()).toHaveText("orders/100");
  await page.getByLabel("Search by id").pressSequentially("ers/1");
  await getButton(page, "Next").click();
  await expect(ids.first()).toHaveText("orders/150");
  await expect(getButton(page, "Next")).toBeDisabled();
  await page.getByLabel("Search by id").fill("nobody");
  await expect(page.getByText("No id starts with “nobody”")).toBeVisible();
});

test("metadata that the server would ignore or reject is reported, and nothing is saved", async ({
  page,
  database,
}) => {
  await database.putDocument("orders/1", '"Total":1');
  const documentBefore = await database.getDocument("orders/1");
  async function saveWithMetadata(metadata: object) {
    await setCode(
      page,
      "Document",
      JSON.stringify({ Total: 2, "@metadata": { "@collection": "Orders", ...metadata } }),
    );
    await getButton(page, "Save").click();
  }
  await page.goto(`${STUDIO_PATH}/documents/edit?id=orders/1`);
  for (const name of ["@id", "@change-vector", "@last-modified", "@flags", "@index-score"]) {
    await saveWithMetadata({ [name]: "orders/2" });
    await expect(page.getByRole("alert")).toContainText(`“@metadata.${name}”`);
  }
  await saveWithMetadata({ "@collection": "Invoices" });
  await expect(page.getByRole("alert")).toContainText("cannot move to 'Invoices'");
  expect(await database.getDocument("orders/1")).toBe(documentBefore);

  await saveWithMetadata({ "@id": "orders/1" });
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();

  await page.goto(`${STUDIO_PATH}/documents/edit?collection=Orders`);
  await page.getByLabel("Id", { exact: true }).fill("orders/3");
  await saveWithMetadata({ "@id": "orders/2" });
  await expect(page.getByRole("alert")).toContainText("“@metadata.@id”");
});

test("Format and Save keep the text of every number, also in metadata", async ({ page, database }) => {
  const numbers = "[-0,1E+400,0.1000000000000000055511,18.0000,-9223372036854775809]";
  const text = `{"Numbers":${numbers},"@metadata":{"@collection":"Orders","Numbers":${numbers}}}`;
  await page.goto(`${STUDIO_PATH}/documents/edit?collection=Orders`);
  await page.getByLabel("Id", { exact: true }).fill("orders/1");
  await setCode(page, "Document", text);
  await getButton(page, "Format").click();
  await getButton(page, "Save").click();
  await expect(page.getByRole("heading", { name: "orders/1" })).toBeVisible();
  await getButton(page, "Save").click();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  expect(await database.getDocument("orders/1")).toContain(text.slice(0, -2));
});
