import { z } from "zod";
import { commitOnce, deletion } from "../../api/commit-once.js";
import { dependents } from "../../api/dependents.js";
import {
  confinementOf,
  need,
  nextCursorSchema,
  operation,
  pageShape,
  READERS,
  readPage,
  STARTERS,
  waitShape,
} from "../../api/operation.js";
import { actorSchema, ROLES } from "../../core/model/caller.js";
import type { FactRecord } from "../../core/model/fact.js";
import { LONGEST_LISTED, listedRunSchema } from "../../core/model/listed.js";
import { publicMessage } from "../../core/model/message.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import {
  hasEnded,
  publicThread,
  type RunRecord,
  runSchema,
  runStatusSchema,
  threadSchema,
} from "../../core/model/run.js";
import { OnceoverError } from "../../lib/errors.js";
import { PAGE_ROOM, viewsThatFit } from "../../lib/json.js";
import { jsonObjectSchema, publicView, timeSchema } from "../../lib/schemas.js";
import { threadHistory } from "../agents/index.js";
import { wholeFact } from "../workflows/index.js";
import type { WorkspaceEvent } from "./contract.js";
import { feedAfter, runEvents, workspaceEvents } from "./events.js";
import { settledRun, viewListedRun, viewRun, viewRunAtWork } from "./views.js";

const positionSchema = z.string().regex(/^\d{1,15}$/, "expected a value that an earlier reply gave");

const MOST_FACTS = 10_000;

const factSchema = z.object({ seq: z.int(), type: z.string(), at: timeSchema, data: jsonObjectSchema });
const publicFact = publicView(factSchema);

export const runOperations = {
  "runs.list": operation("GET", "/v1/runs", {
    summary: "List runs, newest first",
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      status: runStatusSchema.optional(),
      agent: z.string().optional(),
      workflow_id: z.string().optional(),
      roundtable_id: z.string().optional(),
      thread_id: z.string().min(1).optional(),
      parent_id: z.string().min(1).optional().describe(`A run's id, or "none" for the runs that have no parent.`),
      kind: z.string().optional(),
      actor: z.string().optional().describe("An actor's id."),
      ...pageShape("desc"),
    }),
    output: z.object({ runs: z.array(listedRunSchema), next_cursor: nextCursorSchema }),
    async handle({ reader, caller }, input) {
      const parent_id = input.parent_id === "none" ? null : input.parent_id;
      const filter = { ...input, parent_id, whose: confinementOf(caller) };
      const { rows, next_cursor } = await readPage(input, (page) =>
        reader.runs(filter, { ...page, longest: LONGEST_LISTED }),
      );
      const runs = await viewsThatFit(
        await Promise.all(rows.map((run) => viewListedRun(reader, run))),
        async (run) => run,
      );
      return { runs: [...runs], next_cursor: runs.is_cut ? (runs.at(-1)?.id ?? null) : next_cursor };
    },
  }),
  "runs.get": operation("GET", "/v1/runs/{id}", {
    summary: "Get a run",
    uses: ["watcher"],
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      ...waitShape,
      until: z.enum(["waiting", "ended"]).optional().describe('With "ended", wait holds the reply through approvals.'),
    }),
    output: runSchema,
    async handle(call, { wait, until }) {
      const run = await need(call, "run");
      return viewRunAtWork(call.reader, wait ? await settledRun(call, run, wait, until) : run);
    },
  }),
  "runs.events": operation("GET", "/v1/runs/{id}/events", {
    summary: "Stream a run's events until it waits or ends",
    streams: true,
    uses: ["watcher"],
    roles: ROLES,
    actors: true,
    input: z.strictObject({ after: positionSchema.optional().describe("An event's id, as in Last-Event-ID.") }),
    handle: async (call, { after }) => runEvents(call, await need(call, "run"), Number(after ?? 0)),
  }),
  "runs.journal": operation("GET", "/v1/runs/{id}/journal", {
    summary: "Read a run's journal",
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      limit: z.int().min(1).max(MOST_FACTS).default(MOST_FACTS),
      cursor: positionSchema.optional(),
    }),
    output: z.object({ facts: z.array(factSchema), next_cursor: nextCursorSchema }),
    async handle(call, { limit, cursor }) {
      const run = await need(call, "run");
      const found = await call.reader.journal(run.id, Number(cursor ?? 0), limit + 1, PAGE_ROOM);
      const viewOf = async (fact: FactRecord) => publicFact(await wholeFact(call.reader, fact));
      const facts = await viewsThatFit(found.slice(0, limit), viewOf);
      const hasMore = found.is_cut || facts.length < found.length;
      return { facts: [...facts], next_cursor: hasMore ? String(facts.at(-1)?.seq) : null };
    },
  }),
  "runs.cancel": operation("POST", "/v1/runs/{id}/cancel", {
    summary: "Cancel a run and everything under it",
    uses: ["commit"],
    unblocks: true,
    roles: STARTERS,
    actors: true,
    output: runSchema,
    async handle(call) {
      await commitOnce(call, call.id, async () => {
        const run = await need(call, "run");
        const { id, status } = run;
        if (hasEnded(run)) throw new OnceoverError("run_ended", `Run ${id} has already ended (${status}).`, { status });
        const error = { code: "cancelled", message: `Cancelled by ${(call.caller.actor ?? call.caller.member).id}.` };
        return { end: { run_id: id, ending: { status: "cancelled", error } } };
      });
      return viewRun(call.reader, await need(call, "run"));
    },
  }),
};

const TITLE_CHARACTERS = 100;
/** A run's input is at the head of its journal. */
const FACTS_SEARCHED = 8;

/** A thread as its first run began it. */
const summarySchema = z.object({
  id: z.string(),
  /** The start of the first user message. */
  title: z.string().nullable(),
  agent: z.string().nullable(),
  workflow_id: z.string().nullable(),
  actor: actorSchema,
  created_at: timeSchema,
});

/** Null if the run was given no text. With a `room`, undefined if the text did not fit. */
async function titleOf(reader: WorkspaceReader, runId: string, room?: number): Promise<string | null | undefined> {
  const facts = await reader.journal(runId, 0, FACTS_SEARCHED, room);
  const text = facts.filter((fact) => fact.type === "message").find(({ data }) => data.role === "user")?.data.content;
  if (typeof text !== "string") return facts.is_cut ? undefined : null;
  // By code point, so that no pair of surrogates is cut in two.
  return [...text.slice(0, 2 * TITLE_CHARACTERS)].slice(0, TITLE_CHARACTERS).join("");
}

/** The short inputs are read together, and the long ones one at a time. */
async function summariesOf(reader: WorkspaceReader, runs: RunRecord[]): Promise<z.output<typeof summarySchema>[]> {
  const titles = await Promise.all(runs.map(({ id }) => titleOf(reader, id, PAGE_ROOM / runs.length)));
  const summaries = [];
  for (const [index, { id, thread_id, agent, workflow_id, actor, created_at }] of runs.entries()) {
    const title = titles[index] === undefined ? await titleOf(reader, id) : titles[index];
    summaries.push({ id: thread_id ?? "", title: title ?? null, agent, workflow_id, actor, created_at });
  }
  return summaries;
}

export const workspaceOperations = {
  "threads.list": operation("GET", "/v1/threads", {
    summary: "List threads, newest first",
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      agent: z.string().optional().describe("Of the thread's first run."),
      workflow_id: z.string().optional().describe("Of the thread's first run."),
      actor: z.string().optional().describe("An actor's id."),
      ...pageShape("desc"),
    }),
    output: z.object({ threads: z.array(summarySchema), next_cursor: nextCursorSchema }),
    async handle({ reader, caller }, input) {
      const filter = { ...input, opens_thread: true, whose: confinementOf(caller) };
      const { rows, next_cursor } = await readPage(input, (page) => reader.runs(filter, { ...page, longest: 0 }));
      return { threads: await summariesOf(reader, rows), next_cursor };
    },
  }),
  "threads.get": operation("GET", "/v1/threads/{id}", {
    summary: "Get a thread with its messages",
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      cursor: z
        .string()
        .regex(/^run_\w{1,64}\.\d{1,15}$/, "expected the next_cursor of an earlier page")
        .optional(),
    }),
    output: threadSchema.extend({
      next_cursor: nextCursorSchema.describe("Null unless there are later messages, which did not fit in about 16 MB."),
    }),
    async handle(call, { cursor }) {
      const thread = await need(call, "thread");
      const [runId, seq] = cursor?.split(".") ?? [];
      const from = runId === undefined ? undefined : await call.reader.run(runId);
      if (cursor && from?.thread_id !== thread.id) {
        throw new OnceoverError(
          "invalid_request",
          "cursor: expected the next_cursor of an earlier page of this thread.",
        );
      }
      const { messages, last } = await threadHistory(call.reader, call.limits, thread.id, from, Number(seq ?? 0));
      const next_cursor = last ? `${last.run_id}.${last.seq}` : null;
      return { ...publicThread({ ...thread, messages: messages.map(publicMessage) }), next_cursor };
    },
  }),
  "threads.delete": deletion("/v1/threads/{id}", {
    summary: "Delete a thread, with its runs' messages and journals",
    roles: STARTERS,
    actors: true,
    async plan(call) {
      const [run_id] = (await need(call, "thread")).line;
      const remove = await dependents(call.reader, "thread", call.id);
      if (run_id === undefined) return { delete_thread: call.id, remove };
      throw new OnceoverError("thread_busy", `Run ${run_id} on this thread has not ended. Cancel it first.`, {
        run_id,
      });
    },
  }),
  events: operation("GET", "/v1/events", {
    summary: "Stream each change of status of the workspace's runs, actions and approvals",
    streams: true,
    uses: ["watcher"],
    roles: ROLES,
    actors: true,
    input: z.strictObject({
      after: z
        .union([positionSchema, z.literal("now")], `expected an event's id, or "now"`)
        .optional()
        .describe(`An event's id, as in Last-Event-ID, or "now" to skip the past.`),
    }),
    async handle(call, { after }): Promise<AsyncIterable<WorkspaceEvent>> {
      if (after === undefined) return workspaceEvents(call, undefined);
      if (after !== "now") {
        // Once the stream has begun, a refusal could only cut it off.
        await feedAfter(call.reader, Number(after));
        return workspaceEvents(call, Number(after));
      }
      // A reader who is cut off before the first event must resume from this "now", not from a later one.
      const end = await call.reader.feedEnd();
      return Object.assign(workspaceEvents(call, end), { startsAfter: String(end) });
    },
  }),
  stats: operation("GET", "/v1/stats", {
    summary: "Count runs, open approvals, uncertain actions, checkpoints and facts",
    roles: READERS,
    output: z.object({
      runs: z.record(runStatusSchema, z.int()),
      approvals_pending: z.int(),
      actions_uncertain: z.int(),
      checkpoints: z.int(),
      facts: z.int(),
    }),
    async handle({ reader }) {
      const counts = await reader.counts();
      return {
        ...counts,
        runs: { queued: 0, running: 0, waiting: 0, done: 0, failed: 0, cancelled: 0, ...counts.runs },
      };
    },
  }),
};
