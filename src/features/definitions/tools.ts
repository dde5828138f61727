import { z } from "zod";
import { toolNamesOf } from "../../adapters/models/tool-calls.js";
import { byNameSchema, nextCursorSchema, operation, pageByName } from "../../api/operation.js";
import type { Definition } from "../../catalogue/pins.js";
import { ROLES } from "../../core/model/caller.js";
import { toolSpecSchema } from "../../core/model/tool.js";
import { OnceoverError } from "../../lib/errors.js";
import { jsonObjectSchema, publicView } from "../../lib/schemas.js";

const publicTool = publicView(toolSpecSchema);

export const listTools = operation("GET", "/v1/tools", {
  summary: "List the tools, and the MCP servers that are down",
  uses: ["catalogue"],
  roles: ROLES,
  input: byNameSchema,
  output: z.object({
    tools: z.array(toolSpecSchema),
    unavailable: z.array(
      z.object({
        server: z.string(),
        message: z.string(),
        is_starting: z.boolean().optional().describe("True if it has not failed, but has not listed its tools yet."),
      }),
    ),
    next_cursor: nextCursorSchema,
  }),
  async handle({ catalogue }, page) {
    const { tools, unavailable } = await catalogue.tools();
    const specs = tools.map(({ spec }) => publicTool(spec));
    const { items, next_cursor } = pageByName(specs, page);
    return { tools: items, unavailable, next_cursor };
  },
});

export const listAgentTools = operation("GET", "/v1/agents/{id}/tools", {
  summary: "List an agent's tools as its model gets them",
  uses: ["catalogue", "offerOf"],
  roles: ROLES,
  output: z.object({
    tools: z.array(
      z.object({
        name: z.string().describe("What the model calls it."),
        tool: z.string().describe("What policy, the journal and people call it."),
        description: z.string(),
        input_schema: jsonObjectSchema,
        grammar: z
          .object({ syntax: z.string(), definition: z.string() })
          .optional()
          .describe("Sent in place of the schema, to providers that take one."),
      }),
    ),
  }),
  async handle({ catalogue, offerOf, id }) {
    const definition = (await catalogue.pinAgent(id)).body as unknown as Definition;
    if (definition.unavailable) throw new OnceoverError("tool_unavailable", definition.unavailable.message);
    const all = offerOf(definition).tools;
    const { aliasOf } = toolNamesOf(all);
    return {
      tools: all.map(({ name, description, input_schema, grammar }) => ({
        name: aliasOf(name),
        tool: name,
        description,
        input_schema,
        ...(grammar && { grammar }),
      })),
    };
  },
});
