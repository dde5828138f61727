import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { json, receiver } from "../definitions/support.js";
import { checkDialog, listen, noBrowser, openPage, see } from "../support/browser.js";
import { startTeam } from "../support/team.js";
import { tempFolder } from "../support/temp.js";
import { button, field, refused } from "./form-helpers.js";

describe.skipIf(noBrowser)("importing from OpenAPI", () => {
  test("a folder is previewed, one operation is chosen and given a credential, and its tool is tested", async () => {
    const shop = await receiver(({ url }, response) =>
      url === "/orders/7" ? json(response, { item: "Blue teapot" }) : json(response, "No such order", 404),
    );
    const team = await startTeam({ allowed_hosts: [shop.host] }, { admin: "admin" });
    await team.secrets.create({ name: "SHOP", value: "key-0123456789" });
    const page = await openPage(`${await listen(team)}/tools`, team.admin.token);
    await button(page, "Import OpenAPI").click();
    await field(page, "Document").fill("swagger: '1.2'");
    await button(page, "Preview").click();
    await see(refused(page, "Document"));

    const document = [
      "\uFEFFopenapi: 3.1.0",
      `servers: [{ url: '${shop.url}' }]`,
      "security: [{ key: [] }]",
      "components: { securitySchemes: { key: { type: apiKey, in: header, name: X-Key } } }",
      "paths:",
      "  /orders/{id}: { get: { $ref: ../parts/order.yaml } }",
      "  /orders: { delete: { operationId: wipe }, post: { requestBody: { content: { image/png: {} } } } }",
    ];
    const file = { name: "shop.yaml", mimeType: "text/yaml", buffer: Buffer.from(document.join("\r\n")) };
    await field(page, "Choose a file…").setInputFiles(file);
    await button(page, "Preview").click();
    await see(page.getByText("Cannot be imported (2)"));
    await button(page, "Back").click();

    const folder = tempFolder();
    for (const name of ["api", "parts"]) mkdirSync(join(folder, name));
    writeFileSync(join(folder, "api/shop.yaml"), file.buffer);
    const order = "{ operationId: order, parameters: [{ name: id, in: path, schema: { type: string } }] }";
    writeFileSync(join(folder, "parts/order.yaml"), `# An order.\n${order}`);
    await field(page, "Choose a folder…").setInputFiles(folder);
    await see(page.getByText("With 1 other file."));
    await field(page, "Prefix for the names").fill("shop_");
    await checkDialog(page, "import");
    await button(page, "Preview").click();
    await see(page.getByText(`${shop.url} gets no secret.`));
    await field(page, "Credential for key").fill("secret://SHOP");
    await button(page, "Preview again").click();
    await see(page.getByText(`${shop.url} gets secret://SHOP, unencrypted.`));
    await page.getByRole("checkbox", { name: "shop_wipe" }).uncheck();
    await checkDialog(page, "import-choice");
    expect((await team.tools.list()).tools).toEqual([]);
    await button(page, "Import 1 tool").click();
    await see(field(page, "Imported").getByText("shop_order"));
    await button(page, "Done").click();
    expect((await team.tools.list()).tools.map(({ name }) => name)).toEqual(["shop_order"]);

    await page.getByRole("link", { name: "shop_order" }).click();
    await button(page, "Test").click();
    for (const [id, outcome] of [
      ["8", "No such order"],
      ["7", "Blue teapot"],
    ]) {
      await page.getByRole("dialog").getByRole("textbox").fill(id);
      await button(page, "Call it").click();
      await see(field(page, "Outcome").getByText(outcome));
    }
    await checkDialog(page, "tool-test");
    expect(shop.requests.map(({ headers }) => headers["x-key"])).toEqual(["key-0123456789", "key-0123456789"]);
    expect((await team.actions.list()).actions.map(({ status }) => status)).toEqual(["succeeded", "failed"]);
  });
});
