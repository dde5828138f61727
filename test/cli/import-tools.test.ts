import { mkdirSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { quickProject } from "../support/quick-cli.js";

const DOCUMENT = `\ufeffopenapi: 3.0.3
servers: [{ url: "https://api.example.com/v2" }]
security: [{ token: [] }]
components: { securitySchemes: { token: { type: http, scheme: bearer } } }
paths:
  /boxes:
    get: { operationId: list }
    delete: { $ref: parts/drop.yml }
    put: { $ref: ../private.yml }
    post: { $ref: parts/link.yml }
`.replaceAll("\n", "\r\n");

function withFolder() {
  const place = quickProject({});
  mkdirSync(place.path("api/parts"), { recursive: true });
  place.touch("api/boxes.yaml", DOCUMENT);
  place.touch("api/parts/drop.yml", "operationId: drop\nparameters: [$ref: 'shared.json#/tag']");
  place.touch("api/parts/shared.json", '{"tag": {"name": "tag", "in": "query", "required": true}}');
  place.touch("private.yml", "operationId: private");
  symlinkSync(place.path("private.yml"), place.path("api/parts/link.yml"));
  return place;
}

test("a folder is previewed, and only what is chosen is stored, with --yes", async () => {
  const place = withFolder();
  const server = await place.serve();
  const args = ["tools", "import", "api", "--credential", "token=secret://BOXES"];
  const { stdout } = await place.cli(args);
  expect(stdout).toContain("drop  write  DELETE /boxes");
  expect(stdout).toContain("https://api.example.com gets secret://BOXES");
  expect(stdout).toMatch(/PUT \/boxes: .* is outside the document.*\n.*POST \/boxes: .* is outside the document/);
  expect((await server.api.tools.list()).tools).toEqual([]);

  expect(await place.json([...args, "--only", "drop", "--yes"])).toMatchObject({ exit: 0, tools: [{ name: "drop" }] });
  expect((await server.api.tools.get("drop")).config).toMatchObject({
    query: { tag: "{{ tag }}" },
    headers: { authorization: "Bearer secret://BOXES" },
  });
});

test("a file is imported with no server, and what cannot be read is named", async () => {
  const place = withFolder();
  expect((await place.cli(["tools", "import", "api/boxes.yaml", "--yes"])).stdout).toContain("Stored 2 tools.");
  place.touch("api/other.json", '{"swagger": "2.0",\n"paths": [}');
  for (const [args, cause] of [
    [["absent.yaml"], "no file or folder"],
    [["api"], "several documents: boxes.yaml, other.json"],
    [["api/parts"], "No JSON or YAML file"],
    [["api/other.json"], "other.json: line 2"],
    [["api/boxes.yaml", "--credential", "secret://BOXES"], "SCHEME="],
  ]) {
    const reply = await place.json(["tools", "import", ...args]);
    expect(reply).toMatchObject({ exit: 2, error: { message: expect.stringContaining(cause) } });
  }
});
