import { z } from "zod";
import { type Call, nextCursorSchema, operation, pageShape, READERS, readPage } from "../../api/operation.js";
import { ROLES } from "../../core/model/caller.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { isoTime } from "../../lib/clock.js";
import { invariant } from "../../lib/errors.js";
import { timeSchema } from "../../lib/schemas.js";
import { isTrigger, type Workflow } from "../workflows/contract.js";
import { WORKFLOW, workflowById, workflowIdsOf } from "../workflows/index.js";
import { SCHEDULE, type Schedule, SKIP_REASONS } from "./schedule.js";
import { CONFIG_OWNER } from "./sync.js";
import { hookKey, receive, verifierOf } from "./webhooks.js";

const common = {
  id: z.string(),
  workflow_id: z.string(),
  node_id: z.string(),
  problem: z.string().nullable().describe("Why it cannot start runs."),
};

const skipSchema = z.object({
  reason: z.enum(SKIP_REASONS),
  count: z.int(),
  first_at: timeSchema,
  last_at: timeSchema,
  run_id: z.string().nullable().describe("The run that had not ended."),
});

export const triggerSchema = z.discriminatedUnion("type", [
  z.object({ ...common, type: z.literal("webhook"), key: z.string(), path: z.string() }),
  z.object({
    ...common,
    type: z.literal("schedule"),
    cron: z.string(),
    timezone: z.string(),
    next_tick_at: timeSchema.nullable(),
    queued_ticks: z.int(),
    skipped_ticks: z.int().describe("How many ticks have started no run."),
    skips: z.array(skipSchema).describe("The latest 20 stretches of such ticks, newest first."),
    last_run_id: z.string().nullable(),
  }),
]);
type Trigger = z.output<typeof triggerSchema>;

export const deliverHook = operation("POST", "/v1/hooks/{key}", {
  summary: "Start a workflow from a webhook, signed as its node's scheme says",
  open: true,
  raw: true,
  uses: ["catalogues", "commit", "store"],
  roles: ROLES,
  output: z.object({ run_id: z.string() }),
  accepts: true,
  async handle(call) {
    invariant(call.raw, "a hook's route is raw");
    return receive(call, call.id, call.raw);
  },
});

const { limit, cursor } = pageShape("asc");

export const listTriggers = operation("GET", "/v1/triggers", {
  summary: "List the webhooks and schedules of stored workflows and of the config's",
  uses: ["catalogue"],
  roles: READERS,
  input: z.strictObject({ workflow_id: z.string().optional(), limit, cursor }),
  output: z.object({ triggers: z.array(triggerSchema), next_cursor: nextCursorSchema }),
  async handle(call, { workflow_id, ...page }) {
    const all: Trigger[] = [];
    for (const id of workflow_id === undefined ? await workflowIdsOf(call.catalogue) : [workflow_id]) {
      const workflow = await workflowById(call.catalogue, id);
      const owner = (await call.catalogue.entities.get(WORKFLOW, id)) ? id : CONFIG_OWNER;
      if (workflow) all.push(...(await triggersOf(call, owner, id, workflow)));
    }
    const rest = all.filter(({ id }) => id > (page.cursor ?? "")).sort((a, b) => (a.id < b.id ? -1 : 1));
    const { rows, next_cursor } = await readPage({ ...page, order: "asc" }, async () => rest);
    return { triggers: rows, next_cursor };
  },
});

/** A workflow's triggers as they stand. `owner` is what they are stored under. */
export async function triggersOf(call: Call<"catalogue">, owner: string, workflow_id: string, { nodes }: Workflow) {
  const triggers: Trigger[] = [];
  if (!nodes.some(isTrigger)) return triggers;
  for (const node of nodes) {
    if (node.type !== "webhook_in") continue;
    const names = { workflow_id, node_id: node.id };
    const key = hookKey({ workspace_id: call.caller.workspace_id, ...names });
    const verifier = await verifierOf(call.catalogue, node.config);
    const problem = typeof verifier === "string" ? verifier : null;
    triggers.push({ id: key, type: "webhook", ...names, key, path: `/v1/hooks/${key}`, problem });
  }
  const schedules = await call.reader.entities<Schedule>(SCHEDULE, { parent: owner }, EVERYTHING);
  for (const { id, body } of schedules) if (body.workflow_id === workflow_id) triggers.push(viewSchedule(id, body));
  return triggers;
}

function viewSchedule(id: string, schedule: Schedule): Trigger {
  const { workflow_id, node_id, cron, timezone, next_tick_ms, queued, last_run_id, problem } = schedule;
  const state = { next_tick_at: next_tick_ms === null ? null : isoTime(next_tick_ms), queued_ticks: queued.length };
  const skips = (schedule.skips ?? []).map(({ reason, count, first_ms, last_ms, run_id }) => ({
    reason,
    count,
    first_at: isoTime(first_ms),
    last_at: isoTime(last_ms),
    run_id,
  }));
  const skipped = { skipped_ticks: schedule.skipped ?? 0, skips };
  return { id, type: "schedule", workflow_id, node_id, cron, timezone, ...state, ...skipped, last_run_id, problem };
}
