// Starts the run of a proposed call, or finds the one that it must join.

import type { z } from "zod";
import { GUARD_CALL, GUARD_SESSION } from "../../api/dependents.js";
import type { Call } from "../../api/operation.js";
import { APP_KIND } from "../../catalogue/guarded-tools.js";
import { isSettled } from "../../core/model/action.js";
import { type Findings, newClaim } from "../../core/model/claim.js";
import { type Entity, newEntity, nextEntity } from "../../core/model/entity.js";
import { hasEnded, newRun } from "../../core/model/run.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import { type Json, mapLeaves } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import { loneCallInput, starterOf } from "../runs/index.js";
import type { proposalSchema } from "./contract.js";
import { actionOf, type Session, sessionId } from "./sessions.js";

type Proposal = z.output<typeof proposalSchema>;

/** The run that a key led to. For a call with no key, the latest run of its equals. */
interface KnownCall {
  run_id: string;
  /** Of the tool and the arguments. */
  call_digest: string;
  /** The app's own user, if one was named. */
  actor_id: string | null;
}

const keyId = (app: string, key: string) => digest([app, key]);

export async function runOfKey({ reader }: Call, app: string, key: string): Promise<string | undefined> {
  return (await reader.entity<KnownCall>(GUARD_CALL, keyId(app, key)))?.body.run_id;
}

export function withoutSecrets({ catalogue }: Call<"catalogue">, findings: Findings): Findings {
  return mapLeaves(findings as Json, (leaf) => (typeof leaf === "string" ? catalogue.redact(leaf) : leaf)) as Findings;
}

export function pinProposed({ catalogue }: Call<"catalogue">, { app, findings, tool: declared }: Proposal) {
  const { can_reconcile, can_undo, ...tool } = declared;
  const functions = [...Object.keys(findings), ...(can_reconcile ? ["reconcile"] : []), ...(can_undo ? ["undo"] : [])];
  return catalogue.pinGuarded({ app, tool, functions: functions.sort() });
}

/** What the caller sent along with the call. */
export function remoteOf(call: Call<"catalogue">, { claim_id, lease_seconds, findings }: Proposal) {
  const claim = claim_id === undefined ? null : newClaim(claim_id, lease_seconds, call.ambient.clock.now());
  return { claim, findings: withoutSecrets(call, findings) };
}

/** Gives the id of the call's run. The key and the run land in one commit, so of racing twins one starts it. */
export async function startOrJoin(call: Call<"catalogue" | "commit">, proposal: Proposal): Promise<string> {
  const { reader, ambient, catalogue } = call;
  const { workspace_id } = call.caller;
  const { app, tool, args, key, why, session, screens_urls } = proposal;
  const starter = starterOf(call, proposal.actor);
  const { spec, ...definition } = await pinProposed(call, proposal);
  const call_digest = digest([tool.name, proposal.given_args ?? args]);
  const actor_id = starter.acts_for ? starter.actor.id : null;
  // Rules may look at what a session has read, so each session makes its own reads.
  const equals = [app, call_digest, actor_id, spec.side_effect === "read" ? (session ?? null) : null];
  const row = { workspace_id, kind: GUARD_CALL, id: key === undefined ? digest(equals) : keyId(app, key) };

  // Each conflict means that someone else has stored one of the rows, so this ends.
  for (;;) {
    const before = await reader.entity<KnownCall>(row.kind, row.id);
    if (before && key !== undefined) checkIsSame(before.body, { call_digest, actor_id }, key);
    if (before && (await mustJoin(call, before.body.run_id, proposal))) return before.body.run_id;

    const id = ambient.newId("run");
    const put: Entity[] = [nextEntity(before, row, { run_id: id, call_digest, actor_id }, { parent: id })];
    const isAppKnown = await reader.entity(APP_KIND, app);
    if (!isAppKnown) put.push(newEntity({ workspace_id, kind: APP_KIND, id: app }, {}));
    const thread_id = session === undefined ? undefined : await threadFor(call, sessionId(app, session), put);
    const nowMs = ambient.clock.now();
    const door = {
      app,
      ...(session !== undefined && { session }),
      ...(why && { why: catalogue.redact(why) }),
      ...(screens_urls && { screens_urls }),
    };
    const program = { kind: "tool", tool: spec.name, definition: definition.hash, thread_id, door };
    const facts = loneCallInput(args, "guard", remoteOf(call, proposal));
    const run = newRun(id, program, isoTime(nowMs), starter);
    const start = { run, definition, facts, ...(thread_id && { thread: "beside" as const }) };
    const conflict = await call.commit({ workspace_id, start, put }, "refusable");
    if (conflict === null) return id;
    invariant(conflict === "stale", `a new run conflicted (${conflict})`);
  }
}

function checkIsSame(known: KnownCall, given: Omit<KnownCall, "run_id">, key: string): void {
  const isForAnother = known.actor_id !== null && given.actor_id !== null && known.actor_id !== given.actor_id;
  if (known.call_digest === given.call_digest && !isForAnother) return;
  const cause = `The key ${quote(key)} was used with ${isForAnother ? "another actor" : "other arguments or another tool"}`;
  throw new OnceoverError("conflict", `${cause}, so this call was not made. Give each action a key of its own.`);
}

async function mustJoin({ reader }: Call, runId: string, { key }: Proposal): Promise<boolean> {
  const run = await reader.run(runId);
  const action = run && (await actionOf(reader, run));
  if (!action) return run !== undefined && !hasEnded(run);
  if (!isSettled(action)) return true;
  // A read that was cut short has no result to give, and is safe to make again.
  return key !== undefined && !(action.side_effect === "read" && action.interruption !== null && action.error);
}

/** Adds to `put` the row that a new session needs. */
async function threadFor({ reader, caller, ambient }: Call, id: string, put: Entity[]): Promise<string> {
  const known = await reader.entity<Session>(GUARD_SESSION, id);
  const thread_id = known?.body.thread_id ?? ambient.newId("thr");
  const key = { workspace_id: caller.workspace_id, kind: GUARD_SESSION, id };
  if (!known) put.push(newEntity(key, { thread_id }, { parent: thread_id }));
  return thread_id;
}
