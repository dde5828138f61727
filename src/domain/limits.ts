import { z } from "zod";

const MIB = 1024 * 1024;
const count = z.int().positive();
const memory = count.min(8 * MIB).max(1024 * MIB);

export const limitsSchema = z.strictObject({
  request_bytes: count.default(8 * MIB),
  json_depth: count.min(8).max(512).default(64),
  tool_result_bytes: count.min(256).default(8 * MIB),
  tool_result_characters: count.default(50_000),
  max_steps: count.default(50),
  child_depth: count.default(8),
  sub_agent_runs: count.default(200),
  runner_silence_seconds: z.number().positive().default(300),
  cell_source_bytes: count.default(MIB),
  cell_javascript_bytes: memory.default(64 * MIB),
  cell_python_bytes: memory.default(256 * MIB),
  cell_compute_seconds: z.number().positive().max(3600).default(30),
  cell_output_bytes: count.default(MIB),
  cell_calls: count.default(10_000),
  cell_pauses: count.default(1000),
  sign_in_failures: count.default(10),
  sign_ups_per_minute: count.default(120),
  /** Unless these two are set, they spare the server's own key and the default workspace. */
  requests_per_minute: count.optional(),
  concurrent_runs: count.optional(),
  stream_buffer_bytes: count.default(16 * MIB),
  lease_seconds: z.number().min(1).max(3600).default(10),
  stop_seconds: z.number().nonnegative().default(30),
});

export type Limits = z.output<typeof limitsSchema>;
export const DEFAULT_LIMITS: Limits = limitsSchema.parse({});
