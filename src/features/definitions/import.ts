import { z } from "zod";
import { USE_A_SECRET } from "../../adapters/credentials.js";
import { headerProblems } from "../../adapters/tools/http/problems.js";
import { referencesIn } from "../../adapters/tools/http/template.js";
import type { Imported } from "../../adapters/tools/openapi/import.js";
import { commitOnce } from "../../api/commit-once.js";
import { BUILDERS, type Call, operation } from "../../api/operation.js";
import { changedEntity, newEntity } from "../../core/model/entity.js";
import { OnceoverError } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { keptIn } from "../../lib/once-per.js";
import { at, formatProblem, invalidDefinition, quote } from "../../lib/problems.js";
import { jsonObjectSchema } from "../../lib/schemas.js";
import { checkNotFixed, problemsOf } from "./operations.js";
import { authorizeEdits } from "./rights.js";

const documentSchema = z.union([z.string(), jsonObjectSchema], "expected JSON or YAML text, or an object");

const importSchema = z.strictObject({
  document: documentSchema,
  files: z
    .record(z.string(), documentSchema)
    .optional()
    .describe("The files that $ref names, by their paths from the document's folder."),
  operations: z
    .array(z.string().min(1).max(2000))
    .min(1)
    .max(5000)
    .optional()
    .describe('Which to import: names, "GET /orders" or "tag:Orders", in which * is any text. Default: all.'),
  base_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("In place of the document's first server."),
  credentials: z
    .record(z.string(), z.string())
    .optional()
    .describe("A secret://NAME for each of the document's security schemes that is to be used."),
  headers: z.record(z.string(), z.string()).optional().describe("For every tool. They may name secrets."),
  prefix: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'expected the start of a name, such as "crm_"')
    .optional(),
  replace: z.boolean().default(false).describe("Whether to replace stored tools of the same names."),
});

const listedSchema = z.object({ name: z.string(), operation: z.string(), side_effect: z.string() });
const remarksSchema = z.array(z.object({ operation: z.string(), reason: z.string() }));

const listed = ({ name, operation, config }: Imported["tools"][number]) => ({
  name,
  operation,
  side_effect: String(config.side_effect),
});

export const previewImport = operation("POST", "/v1/tools/import/preview", {
  summary: "Show what an import would store, and which server would get which secret",
  uses: ["catalogue"],
  roles: BUILDERS,
  input: importSchema,
  output: z.object({
    tools: z.array(
      listedSchema.extend({
        summary: z.string(),
        tags: z.array(z.string()),
        is_deprecated: z.boolean(),
        exists: z.boolean().describe("True if a stored tool has this name."),
        url: z.string(),
        secrets: z.array(z.string()),
      }),
    ),
    destinations: z
      .array(z.object({ origin: z.string(), secrets: z.array(z.string()) }))
      .describe("Each server that the tools would call, and the secrets that it would get."),
    servers: z.array(z.string()).describe("The servers that the document lists."),
    security_schemes: z.array(z.object({ name: z.string(), takes: z.string(), is_supported: z.boolean() })),
    skipped: remarksSchema,
    warnings: remarksSchema,
  }),
  async handle(call, input) {
    const imported = await readImport(call, input, true);
    const stored = await call.catalogue.entities.all("tool");
    const sent = new Map<string, Set<string>>();
    const tools = imported.tools.map((tool) => {
      const { config, ...about } = tool;
      const url = String(config.url);
      const secrets = [...new Set(referencesIn([url, config.query ?? null, config.headers ?? null]))];
      const ofOrigin = keptIn(sent, new URL(url).origin, () => new Set());
      for (const secret of secrets) ofOrigin.add(secret);
      return { ...about, ...listed(tool), exists: stored.has(tool.name), url, secrets };
    });
    return { ...imported, tools, destinations: [...sent].map(([origin, all]) => ({ origin, secrets: [...all] })) };
  },
});

export const importTools = operation("POST", "/v1/tools/import", {
  summary: "Store an HTTP tool for each chosen operation of an OpenAPI or Swagger document",
  uses: ["catalogue", "commit", "store"],
  roles: BUILDERS,
  input: importSchema,
  output: z.object({ tools: z.array(listedSchema), skipped: remarksSchema, warnings: remarksSchema }),
  creates: true,
  async handle(call, input) {
    const { tools, skipped, warnings } = await readImport(call, input, false);
    if (tools.length === 0) {
      const reasons = skipped.map(({ operation, reason }) => ({ path: ["document", operation], message: reason }));
      const problem = { path: ["document"], message: "it has no operation that can be imported" };
      throw invalidDefinition([problem, ...reasons]);
    }
    await commitOnce(call, "import", async () => {
      const stored = await call.catalogue.entities.all<JsonObject>("tool");
      const put = tools.map(({ name, config }) => {
        checkNotFixed(call, "tool", name);
        const before = stored.get(name);
        if (!before) return newEntity({ workspace_id: call.caller.workspace_id, kind: "tool", id: name }, config);
        if (input.replace) return changedEntity(before, config);
        throw new OnceoverError("conflict", `The tool ${quote(name)} exists. Give a prefix, or set replace to true.`);
      });
      const edits = tools.map(({ name, config }) => ({ name, before: stored.get(name)?.body, after: config }));
      return { put: [...put, ...(await authorizeEdits(call, "tool", edits)).put] };
    });
    return { tools: tools.map(listed), skipped, warnings };
  },
});

/** An imported tool passes the same checks as one that is written by hand. */
async function readImport(call: Call<"catalogue">, input: z.output<typeof importSchema>, isPreview: boolean) {
  const { document, replace: _replace, ...settings } = input;
  const problems = [
    ...headerProblems(settings.headers ?? {}),
    ...Object.entries(settings.credentials ?? {}).flatMap(([name, text]) =>
      at(["credentials", name], referencesIn(text).length === 0 && `expected a secret's reference. ${USE_A_SECRET}`),
    ),
  ];
  if (problems.length > 0) throw invalidDefinition(problems);
  const { importOffThread } = await import("../../adapters/tools/openapi/import.js");
  const imported = await importOffThread(document, settings);
  const names = await call.catalogue.names();
  const valid: Imported = { ...imported, tools: [], skipped: [...imported.skipped] };
  for await (const tool of inSlices(imported.tools)) {
    let reason: string;
    try {
      if (isPreview) checkNotFixed(call, "tool", tool.name);
      reason = (await problemsOf(call, "tool", tool, names)).map(formatProblem).join("; ");
    } catch (error) {
      // What would refuse the whole import must not keep the other operations from being chosen.
      if (!isPreview || !(error instanceof OnceoverError) || error.status >= 500) throw error;
      reason = error.message;
    }
    if (reason) valid.skipped.push({ operation: tool.operation, reason });
    else valid.tools.push(tool);
  }
  return valid;
}
