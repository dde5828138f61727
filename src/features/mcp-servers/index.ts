import { z } from "zod";
import { feature } from "../../api/feature.js";
import { BUILDERS, operation } from "../../api/operation.js";
import { notFound } from "../../catalogue/pins.js";
import { examinationSchema } from "../../core/model/examination.js";
import { OnceoverError } from "../../lib/errors.js";

const testMcpServer = operation("POST", "/v1/mcp-servers/{id}/test", {
  summary: "Reach an MCP server now, and refresh its tools",
  uses: ["catalogue"],
  roles: BUILDERS,
  output: examinationSchema.extend({
    ok: z.boolean(),
    error: z.string().nullable().describe("Why the server cannot be used."),
  }),
  async handle({ catalogue, id }) {
    const { servers } = await catalogue.tools([]);
    const server = servers.get(id);
    if (!server?.examine) throw notFound("MCP server", id, servers.keys());
    try {
      return { ok: true, error: null, ...(await server.examine()) };
    } catch (error) {
      if (!(error instanceof OnceoverError) || error.code !== "tool_unavailable") throw error;
      return { ok: false, error: error.message, tools: [], left_out: [], transport: null, protocol_version: null };
    }
  },
});

export const mcpServersFeature = feature({ operations: { "mcpServers.test": testMcpServer } });
