// A remote tool's code is in another process, so Onceover cannot send its calls. A caller claims a call, makes it under
// a lease, and reports what came of it. This file has what an action records of that.

import type { Elapsed } from "../../lib/clock.js";
import type { Json } from "../../lib/json.js";
import type { ErrorInfo } from "../../lib/schemas.js";
import type { ActionRecord } from "./action.js";
import type { Reconciled, Send } from "./tool.js";

/** What a tool's functions made of a call's arguments in the caller's process, by the function's name. */
export type Findings = Partial<Record<string, { value: Json } | { error: string }>>;

/** A caller stands ready to make the call. It may do so only once the gate has dispatched the call under this claim. */
export interface Claim {
  id: string;
  lease_seconds: number;
  /** The caller may have gone by then. */
  until_ms: number;
  stage: string;
  /** Its findings were made while the action had its target's lock. */
  has_lock: boolean;
}

/** The claim that won the latest dispatch. */
export interface Lease {
  seconds: number;
  until_ms: number;
  /** No heartbeat carries it past the tool's timeout. */
  deadline_ms: number;
}

/** The gate needs a caller, and will do without one at `until_ms`. */
export interface Summons {
  need: "claim" | "reconcile";
  stage: string;
  asked: Elapsed;
  until_ms: number;
  /** The action's error at the time, which it gets back if a caller comes late. */
  error: ErrorInfo | null;
  answer?: Reconciled | { error: string };
}

/** The fields that only a call of a remote tool has. */
export interface RemoteFields {
  findings?: Findings;
  claim?: Claim | null;
  /** The claim that won each attempt, in order. */
  claim_ids?: string[];
  lease?: Lease;
  summons?: Summons | null;
}

/** How long a claim waits for its dispatch, and a summons for a caller. */
export const PATIENCE_MS = 10_000;

type Staged = Pick<ActionRecord, "approval_id" | "attempt_count">;

/** A claim or a summons is for one approval and one attempt, and is void after either changes. */
export const stageOf = ({ approval_id, attempt_count }: Staged) => `${approval_id ?? ""}/${attempt_count}`;

export function newClaim(id: string, lease_seconds: number, nowMs: number, action?: ActionRecord): Claim {
  const stage = stageOf(action ?? { approval_id: null, attempt_count: 0 });
  return { id, lease_seconds, until_ms: nowMs + PATIENCE_MS, stage, has_lock: action?.lock === "held" };
}

/** The claim under which the action could be dispatched now, if it has one. */
export function standingClaim(action: ActionRecord, nowMs: number): Claim | undefined {
  const { claim, lock, consent, findings = {} } = action;
  if (!claim || claim.stage !== stageOf(action) || nowMs >= claim.until_ms) return undefined;
  // Another write to the target may have come between the findings and the lock. A preview matters only if it was seen.
  const restsOnTarget = Object.keys(findings).some((name) => name !== "preview" || consent !== null);
  return lock === "held" && !claim.has_lock && restsOnTarget ? undefined : claim;
}

export function standingSummons(action: ActionRecord): Summons | undefined {
  return action.summons?.stage === stageOf(action) ? action.summons : undefined;
}

declare module "./tool.js" {
  interface Tool {
    /** How a remote tool serves the reads of another tool's hooks, if it can. Those are not actions, so have no claim. */
    look?: Send;
  }
}

declare module "./action.js" {
  interface ActionVerbs extends Record<"claimed" | "unclaimed" | "heartbeat" | "caller_wanted" | "caller_back", true> {}
}
