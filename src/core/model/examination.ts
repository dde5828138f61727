import { z } from "zod";

/** What an MCP server has just said of itself. */
export const examinationSchema = z.object({
  tools: z.array(z.string()),
  left_out: z
    .array(z.object({ tool: z.string().nullable(), reason: z.string() }))
    .describe("The tools that it lists, but that cannot be used."),
  transport: z.enum(["stdio", "http", "sse"]).nullable(),
  protocol_version: z.string().nullable(),
});
export type Examination = z.output<typeof examinationSchema>;
