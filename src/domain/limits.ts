import { z } from "zod";

const MIB = 1024 * 1024;
const count = z.int().positive();

export const limitsSchema = z.strictObject({
  request_bytes: count.default(8 * MIB),
  json_depth: count.min(8).max(512).default(64),
  tool_result_bytes: count.min(256).default(8 * MIB),
  tool_result_characters: count.default(50_000),
  max_steps: count.default(50),
  child_depth: count.default(8),
  sub_agent_runs: count.default(200),
  runner_silence_seconds: z.number().positive().default(300),
  sign_in_failures: count.default(10),
  stop_seconds: z.number().nonnegative().default(30),
});

export type Limits = z.output<typeof limitsSchema>;
export const DEFAULT_LIMITS: Limits = limitsSchema.parse({});
