import { z } from "zod";

/** What a server has just said of itself. */
export const examinationSchema = z.object({
  tools: z.array(z.string()),
  left_out: z
    .array(z.object({ tool: z.string().nullable(), reason: z.string() }))
    .describe("The tools that it lists, but that cannot be used."),
  transport: z.enum(["stdio", "http", "sse"]).nullable(),
  protocol_version: z.string().nullable(),
});
export type Examination = z.output<typeof examinationSchema>;

declare module "../../../core/model/tool.js" {
  interface ToolSource {
    /** Lists again if it lacks one of these names. */
    tools(wanted?: readonly string[]): Promise<ReadonlyMap<string, Tool>>;
    /** Asks the server itself, now, whatever is known of it. Rejects with `tool_unavailable`. */
    examine?(): Promise<Examination>;
  }
}
