import { z } from "zod";
import { WRAPPER_KIND } from "../../adapters/tools/wrappers.js";
import {
  appOf,
  type Call,
  isAdmin,
  MOST_WAIT_SECONDS,
  nextCursorSchema,
  operation,
  pageShape,
  readPage,
  unknownId,
} from "../../api/operation.js";
import type { ActionRecord } from "../../core/model/action.js";
import { type Caller, ROLES } from "../../core/model/caller.js";
import type { Outcome } from "../../core/model/tool.js";
import { OnceoverError } from "../../lib/errors.js";
import { viewsThatFit } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import {
  appNameSchema,
  claimSchema,
  guardedCallSchema,
  heartbeatSchema,
  proposalSchema,
  reconciliationSchema,
  reportSchema,
  wantedUndoSchema,
} from "./contract.js";
import { answer, EXCHANGE_USES, judged, tell, viewCall } from "./exchange.js";
import { actionOf, threadOf } from "./sessions.js";
import { runOfKey, startOrJoin, withoutSecrets } from "./start.js";
import { proposeUndo, wantedUndos } from "./undos.js";

const waitShape = {
  wait: z
    .number()
    .nonnegative()
    .max(MOST_WAIT_SECONDS)
    .optional()
    .describe('Seconds to hold the reply while next is "wait".'),
};

/** A key that was made for an app has the role caller. No other key of that role may act as an app. */
const shared = {
  uses: EXCHANGE_USES,
  roles: ["owner", "admin", "caller"],
  apps: true,
  output: guardedCallSchema,
} as const;

function checkMayUse(caller: Caller, app: string, use: "act" | "read"): void {
  const own = appOf(caller);
  if (own === app || isAdmin(caller) || (use === "read" && caller.member.role !== "caller")) return;
  const cause = own === undefined ? "This key is for no app" : `This key is for the app ${quote(own)}`;
  throw new OnceoverError("forbidden", `${cause}. Use an admin's key, or one made with app: ${quote(app)}.`);
}

/** Another app's call is as absent as one that does not exist. */
async function needCall({ reader, caller, id }: Call, use: "act" | "read" = "act"): Promise<ActionRecord> {
  const action = await reader.action(id);
  const source = action?.tool.slice(0, action.tool.indexOf("."));
  // An admin's key also claims the calls of MCP wrappers.
  const isWrapped =
    source && action?.origin !== "guard" && isAdmin(caller) && (await reader.entity(WRAPPER_KIND, source));
  const app = isWrapped || action?.origin === "guard" ? source : undefined;
  if (!action || app === undefined || (appOf(caller) ?? app) !== app) throw unknownId("guarded call", id);
  checkMayUse(caller, app, use);
  return action;
}

function outcomeOf({ outcome: kind, result = null, undo, error }: z.output<typeof reportSchema>, app: string): Outcome {
  if (kind === "succeeded") return { kind, result, undo: undo && { ...undo, tool: `${app}.${undo.tool}` } };
  return { kind, error: { code: kind === "lost" ? "timeout" : "tool_error", message: error ?? "It gave no cause." } };
}

export const guardOperations = {
  propose: operation("POST", "/v1/guard/calls", {
    ...shared,
    summary: "Propose a call that you will make yourself, or join the one that has its key",
    input: proposalSchema.extend(waitShape),
    async handle(call, { wait, ...proposal }) {
      checkMayUse(call.caller, proposal.app, "act");
      const action = proposal.undo_id
        ? await proposeUndo(call, proposal.undo_id, proposal)
        : await judged(call, await startOrJoin(call, { key: call.idempotency_key, ...proposal }));
      if (action.status === "uncertain") await tell(call, action.id, { type: "back" });
      return answer(call, action, wait, proposal.claim_id);
    },
  }),
  get: operation("GET", "/v1/guard/calls/{id}", {
    ...shared,
    summary: "Get a guarded call, or wait until there is something to do",
    roles: ROLES,
    input: z.strictObject(waitShape),
    handle: async (call, { wait }) => answer(call, await needCall(call, "read"), wait),
  }),
  claim: operation("POST", "/v1/guard/calls/{id}/claim", {
    ...shared,
    summary: "Ask to be the one caller that makes a call. It is checked again, with your findings",
    unblocks: true,
    input: claimSchema.extend(waitShape),
    async handle(call, { claim_id: id, lease_seconds, stage, wait, ...given }) {
      const action = await needCall(call);
      const findings = withoutSecrets(call, given.findings);
      await tell(call, action.id, { type: "claim", id, lease_seconds, findings }, stage);
      return answer(call, action, wait, id);
    },
  }),
  heartbeat: operation("POST", "/v1/guard/calls/{id}/heartbeat", {
    ...shared,
    summary: "Renew the lease on a call that you are making",
    unblocks: true,
    input: heartbeatSchema,
    async handle(call, { claim_id }) {
      const action = await needCall(call);
      await tell(call, action.id, { type: "heartbeat", id: claim_id });
      return answer(call, action);
    },
  }),
  report: operation("POST", "/v1/guard/calls/{id}/report", {
    ...shared,
    summary: "Say what came of a call that you made. A late report still settles it",
    unblocks: true,
    input: reportSchema.extend(waitShape),
    async handle(call, report) {
      const action = await needCall(call);
      const { claim_id: id, wait } = report;
      if (!action.claim_ids?.some((won) => won === (id ?? won))) {
        const cause = id === undefined ? "Nobody has" : "This claim has not";
        throw new OnceoverError("conflict", `${cause} been told to make ${action.id}, which is ${action.status}.`);
      }
      await tell(call, action.id, {
        type: "report",
        id,
        outcome: outcomeOf(report, action.tool.slice(0, action.tool.indexOf("."))),
      });
      return answer(call, action, wait);
    },
  }),
  reconcile: operation("POST", "/v1/guard/calls/{id}/reconcile", {
    ...shared,
    summary: "Say whether an interrupted call happened, when you are asked to",
    unblocks: true,
    input: reconciliationSchema.extend(waitShape),
    async handle(call, { attempt, happened, result, error = "it gave no cause", wait }) {
      const action = await needCall(call);
      const found = happened ? { happened, result } : { happened: false as const };
      const said = happened === null ? { error: call.catalogue.redact(error) } : found;
      await tell(call, action.id, { type: "reconcile", attempt, answer: said });
      return answer(call, action, wait);
    },
  }),
  undos: operation("GET", "/v1/guard/undos", {
    summary: "List the undos that wait for an app. Propose each with its undo_id",
    uses: ["commit"],
    roles: shared.roles,
    apps: true,
    input: z.strictObject({ app: appNameSchema }),
    output: z.object({ undos: z.array(wantedUndoSchema) }),
    async handle(call, { app }) {
      checkMayUse(call.caller, app, "act");
      return { undos: await wantedUndos(call, app) };
    },
  }),
  list: operation("GET", "/v1/guard/calls", {
    summary: "List the calls of an app's session, oldest first, or find the call that has a key",
    uses: ["catalogue", "links"],
    roles: ROLES,
    apps: true,
    input: z
      .strictObject({
        app: appNameSchema,
        session: z.string().optional(),
        key: z.string().optional(),
        ...pageShape("asc"),
      })
      .refine(
        ({ session, key }) => (session === undefined) !== (key === undefined),
        'expected either "session" or "key"',
      ),
    output: z.object({ calls: z.array(guardedCallSchema), next_cursor: nextCursorSchema }),
    async handle(call, { app, session = "", key, ...asked }) {
      const { reader } = call;
      checkMayUse(call.caller, app, "read");
      const { rows, next_cursor } = await readPage(asked, async (page) => {
        const id = await (key === undefined ? threadOf(reader, app, session) : runOfKey(call, app, key));
        if (id === undefined) return [];
        if (key === undefined) return reader.runs({ thread_id: id }, { ...page, longest: 0 });
        return [(await reader.run(id)) ?? []].flat();
      });
      const views = await viewsThatFit(rows, async (run) => {
        const action = run.door?.app === app ? await actionOf(reader, run) : undefined;
        return action ? [await viewCall(call, action, run)] : [];
      });
      return { calls: views.flat(), next_cursor: views.is_cut ? (rows[views.length - 1]?.id ?? null) : next_cursor };
    },
  }),
};
