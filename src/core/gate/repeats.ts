// Recognises a write that repeats an earlier one. Each write has a target key, for the thing that it changes, and a
// repeat key, for its tool and that thing. Writes with the same repeat key are called twins.

import { firstIdAt, pagesOf } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { isJsonObject, type Json, toText } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import {
  type ActionPatch,
  type ActionRecord,
  isSameCall,
  isSettled,
  mayHaveHappened,
  ORIGINS,
  repeatableAt,
  repeatsSince,
  UNCONFIRMED,
} from "../model/action.js";
import type { Ask } from "../model/approval.js";
import { REPEAT_AFTER_ERROR, REPEAT_IN_RUN } from "../model/built-in-asks.js";
import { EVERYTHING, type Twins } from "../model/reader.js";
import type { RunRecord } from "../model/run.js";
import { SESSION_WRITE, type SessionWrite, sessionOf, sessionWriteId } from "../model/session.js";
import type { Tool, ToolSpec } from "../model/tool.js";
import type { Scope } from "./scope.js";
import { lookUpTool } from "./tools.js";

/** An ask that no rule makes. */
export type OwnAsk = Pick<Ask, "rule_id" | "reason">;

/** What earlier writes mean for this one. */
interface Repeat {
  repeat_of: string | null;
  /** Present if people must be asked, whatever the policy says. */
  ask?: OwnAsk;
  /**
   * The ask that will be needed once an equal write has been sent. If people are asked anyway, adding it now spares
   * them a second question.
   */
  likelyAsk?: OwnAsk;
  /**
   * The write would need an approval if its run had sent an equal one, so the commit of its dispatch must check again.
   */
  must_be_first?: boolean;
}

/**
 * Finds what earlier writes mean for this one. `isNew` says that the store does not have the action under this repeat
 * key yet, so every stored twin came before it. `equalId` names an identical call earlier in the same reply, which the
 * store has not seen either.
 */
export async function repeatOf(
  scope: Scope,
  action: ActionRecord,
  tool: Tool,
  isNew: boolean,
  equalId?: string,
): Promise<Repeat> {
  if (action.repeat_key === null) return { repeat_of: null };
  const keys = [action.repeat_key, ...firstFormatRepeatKeys(tool.spec, action.args)];
  const all = await Promise.all(keys.map((key) => scope.reader.twins(key, 0)));
  const { open, sent } = recentOf(all, repeatsSince(scope.clock.now()));
  const stranded = await strandedTwin(scope, action, tool);
  // A twin that came later is this write's repeat, and not the other way round, unless it was sent first.
  const earlier = isNew || (open?.sent_at && open.id !== action.id) ? open : undefined;
  const repeat_of = action.repeat_of ?? earlier?.id ?? sent?.id ?? stranded?.id ?? null;
  const asking = (rule_id: string, reason: string) => ({ repeat_of, ask: { rule_id, reason } });

  // An app's own command, such as a test run, often ends with an error and is meant to be run again.
  const mayRetry = tool.spec.repeatable && scope.run.door?.app !== undefined;
  if (sent?.error?.code === UNCONFIRMED && !mayRetry) {
    return asking(REPEAT_AFTER_ERROR, `It repeats ${sent.id}, which reported an error but may have taken effect.`);
  }
  if (action.attempt_count > 0 || tool.spec.repeatable) return { repeat_of };
  // A twin that still has its target's lock makes this write wait, so no question is needed.
  const unknown = stranded ?? (repeat_of !== null && (await uncertainTwin(scope, keys)));
  if (unknown && unknown.lock !== "held") {
    return asking(REPEAT_AFTER_ERROR, `It repeats ${unknown.id}, which was sent and may or may not have happened.`);
  }
  const hasTwins = repeat_of !== null || all.some((twins) => twins.sent);
  const retried = hasTwins || ORIGINS[action.origin].isRelayed ? await madeForSameCall(scope, action) : undefined;
  if (retried) {
    const reason = `Its MCP client made the very same call before, as ${retried.id}, and may have lost the result.`;
    return { ...asking(REPEAT_IN_RUN, reason), repeat_of: retried.id };
  }
  if (!isModelsCall(scope, action)) return { repeat_of };
  const equals = hasTwins || sessionOf(scope.run) ? await equalsInRun(scope, action, keys) : [];
  const askAbout = (id: string) => ({
    rule_id: REPEAT_IN_RUN,
    reason: `It is the very same write as ${id}, of this ${sessionOf(scope.run) ? "session" : "run"}.`,
  });
  const made = equals.findLast(mayHaveHappened);
  if (made) return { repeat_of: made.id, ask: askAbout(made.id) };
  const unsentId = equalId ?? (isNew ? equals.findLast((twin) => !isSettled(twin))?.id : undefined);
  // Writes are in a strict order only within an ordered root run. Elsewhere a twin that is proposed later may be sent
  // sooner.
  const mayBeOvertaken = !ORIGINS[action.origin].isOrdered || action.run_id !== action.root_run_id;
  return {
    repeat_of,
    must_be_first: repeat_of !== null || mayBeOvertaken,
    likelyAsk: unsentId ? askAbout(unsentId) : undefined,
  };
}

function recentOf(all: readonly Twins[], sinceMs: number): Twins {
  const sent = all.flatMap((twins) => twins.sent ?? []).find((twin) => (repeatableAt(twin) ?? 0) >= sinceMs);
  return { open: all.find((twins) => twins.open)?.open, sent };
}

async function uncertainTwin({ reader }: Scope, keys: readonly string[]): Promise<ActionRecord | undefined> {
  const page = { limit: 1, order: "asc" } as const;
  const found = await Promise.all(keys.map((repeat_key) => reader.actions({ status: "uncertain", repeat_key }, page)));
  return found.flat()[0];
}

/**
 * Finds the write that an earlier, identical call of the same MCP client made. MCP cannot confirm that a result
 * arrived, so a client that calls again may be retrying. Each of its calls is a separate run.
 */
async function madeForSameCall({ run, reader }: Scope, action: ActionRecord): Promise<ActionRecord | undefined> {
  const root = run.parent_id === null ? run : await reader.run(run.root_run_id);
  for (const id of root?.door?.earlier_runs ?? []) {
    const writes = await reader.actions({ under: { id, root_run_id: id }, side_effect: "write" }, EVERYTHING);
    // A relayed call counts even if a person edited its arguments.
    const made = writes.find(
      (one) => mayHaveHappened(one) && (ORIGINS[one.origin].isRelayed || isSameCall(one, action)),
    );
    if (made) return made;
  }
  return undefined;
}

/** Whether a model is behind the call. Calls that a person programmed repeat only where that person meant them to. */
function isModelsCall({ run }: Scope, { origin }: ActionRecord): boolean {
  const { isChosenByModel = false, isDelegated = false } = ORIGINS[origin];
  return isChosenByModel || (isDelegated && agentBehind(run, origin) !== null);
}

/** Finds identical writes in the run's whole tree. Otherwise a model could repeat itself through a second child run. */
async function equalsInRun(scope: Scope, action: ActionRecord, keys: readonly string[]): Promise<ActionRecord[]> {
  const { reader } = scope;
  const session = sessionOf(scope.run);
  if (session) {
    const listed = await reader.entity<SessionWrite>(SESSION_WRITE, sessionWriteId(session, action));
    const equals = await Promise.all((listed?.body.action_ids ?? []).map((id) => reader.action(id)));
    return equals.flatMap((equal) => (equal && equal.id !== action.id ? equal : []));
  }
  const under = { id: action.root_run_id, root_run_id: action.root_run_id };
  const outside = ORIGINS[action.origin].isDelegated ? action.run_id : undefined;
  const twins = await Promise.all(keys.map((repeat_key) => reader.actions({ under, outside, repeat_key }, EVERYTHING)));
  return twins.flat().filter((twin) => isSameCall(twin, action));
}

/**
 * The agent that rules see. A program calls on behalf of the agent that wrote it, so rules about that agent still
 * apply.
 */
export function agentBehind({ agent, chain }: RunRecord, origin: ActionRecord["origin"]): string | null {
  return ORIGINS[origin].isDelegated ? (chain.at(-1) ?? null) : agent;
}

const shortDigest = (value: unknown) => digest(value).slice(0, 32);

export function idempotencyKeyOf(actionId: string): string {
  return shortDigest(["idempotency", actionId]);
}

export const proposedDigestOf = (args: Json) => digest(args).slice(0, 16);

/** Gives the key that a write locks, and the key that it shares with its repeats. */
export function keysOf(spec: ToolSpec, args: Json): Required<Pick<ActionPatch, "target_key" | "repeat_key">> {
  if (spec.side_effect === "read") return { target_key: null, repeat_key: null };
  const values = targetValuesOf(spec, args);
  if (values.length === 0) return { target_key: null, repeat_key: shortDigest([spec.name, args]) };
  return { target_key: shortDigest([spec.target_key_namespace, values]), repeat_key: shortDigest([spec.name, values]) };
}

export function targetValuesOf(spec: ToolSpec, args: Json, read: (value: Json) => Json = folded): Json[] {
  return spec.target_key_fields.map((field) =>
    isJsonObject(args) && Object.hasOwn(args, field) ? read(args[field] ?? null) : null,
  );
}

/**
 * Normalises a target's value as text, so that 1042 and " 1042" are the same order. Mistaking two targets for one is
 * the safe error, since it only makes a write wait.
 */
function folded(value: Json): Json {
  if (Array.isArray(value)) return value.map(folded);
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, folded(one ?? null)]));
  // Upper case first, so that "ß" meets "ss".
  return value === null ? null : toText(value).normalize("NFKC").trim().toUpperCase().toLowerCase().normalize("NFKC");
}

/** Gives the repeat key that storage format 1 used for such a write, if it differs from today's. */
function firstFormatRepeatKeys(spec: ToolSpec, args: Json): string[] {
  const values = targetValuesOf(spec, args, (value) => (typeof value === "object" ? value : toText(value)));
  return values.length > 0 ? [shortDigest([spec.name, shortDigest([spec.target_key_namespace, values])])] : [];
}

export const schemaDigestOf = oncePer((spec: ToolSpec) => shortDigest(spec.input_schema));

const descriptionDigestOf = oncePer((spec: ToolSpec) => shortDigest(spec.description).slice(0, 16));

/**
 * A digest of the tool's description and destination. The same arguments make a different call if they are read in
 * another unit, or sent to another place.
 */
export function meaningDigestOf({ spec, destination }: Tool): string {
  return destination === undefined ? descriptionDigestOf(spec) : `${descriptionDigestOf(spec)}/${destination}`;
}

// Stranded writes. Keys are made from a tool's name and target. When a deploy changes those, the writes that were sent
// before it keep their old keys. If their outcome is unknown they must still stop a repeat, so the code below finds
// them by their arguments.

// The search is repeated this often, because during a rolling deploy the old nodes go on sending under the old keys.
const LOOK_AGAIN_MS = 1000;

interface Unanswered {
  write: ActionRecord;
  /** Digests of its arguments, whole and one by one. */
  parts: Set<string>;
}

interface Look {
  atMs: number;
  open: Promise<Unanswered[]>;
  /** The writes that got an error which does not prove that they failed. */
  unconfirmed: Promise<Unanswered[]>;
}

const looksIn = oncePer((_: Scope["port"]) => new WeakMap<ToolSpec, Look>());

/** Finds a write to the same target whose outcome is unknown, and which this write's keys do not find. */
export async function strandedTwin(
  scope: Scope,
  action: ActionRecord,
  { spec }: Tool,
): Promise<ActionRecord | undefined> {
  if (action.attempt_count > 0) return undefined;
  const { open, unconfirmed } = lookFor(scope, spec);
  const unanswered = [...(await open), ...(await unconfirmed)];
  const own = unanswered.length > 0 ? [...partsOf(action.args)] : [];
  for (const { write, parts } of unanswered) {
    if (write.id === action.id || !own.some((part) => parts.has(part))) continue;
    if (!(await isStranded(scope, write, action, spec))) continue;
    const current = await scope.reader.action(write.id);
    if (current && (!isSettled(current) || isUnconfirmed(scope, current))) return current;
  }
  return undefined;
}

async function isStranded(scope: Scope, write: ActionRecord, action: ActionRecord, spec: ToolSpec): Promise<boolean> {
  const run = await scope.reader.run(write.run_id);
  const tool = write.tool === spec.name || !run ? undefined : await lookUpTool({ ...scope, run }, write.tool);
  if (tool instanceof Error) return false;
  if (tool) {
    // Another tool counts only if the two have come to share their targets.
    const { target_key } = keysOf(spec, action.args);
    return (
      target_key !== null && target_key !== write.target_key && target_key === keysOf(tool.spec, write.args).target_key
    );
  }
  // The write's tool is gone or has changed, so its purpose is unknown. It counts if both writes name the same thing.
  const former = run && (await scope.port.definitionOf(run)).tools.find(({ name }) => name === write.tool);
  const [theirs, ours] = [former ? targetOf(former, write.args) : [], targetOf(spec, action.args)];
  if (theirs.length > 0 && ours.length > 0) return isAmong(theirs, new Set(ours)) || isAmong(ours, new Set(theirs));
  if (theirs.length > 0) return isAmong(theirs, partsOf(action.args));
  return isAmong(ours.length > 0 ? ours : [digest(action.args)], partsOf(write.args));
}

/**
 * Lists the unanswered writes whose keys do not match this spec. The list is cached by spec, because a new name or
 * target makes a new spec, and only writes from before its first use can be stranded.
 */
function lookFor(scope: Scope, spec: ToolSpec): Look {
  const looks = looksIn(scope.port);
  const last = looks.get(spec);
  const atMs = scope.clock.elapsed().ms;
  if (last && atMs - last.atMs < LOOK_AGAIN_MS) return last;
  const unanswered = (writes: ActionRecord[]) =>
    writes.filter((write) => !hasKeysOf(spec, write)).map((write) => ({ write, parts: partsOf(write.args) }));
  const open = openWrites(scope).then(unanswered);
  const look = { atMs, open, unconfirmed: last?.unconfirmed ?? unconfirmedWrites(scope).then(unanswered) };
  looks.set(spec, look);
  Promise.all([look.open, look.unconfirmed]).catch(() => looks.delete(spec));
  return look;
}

async function openWrites({ reader }: Scope): Promise<ActionRecord[]> {
  // A write that a person chose to retry is ready or pending again, and is found by its lock.
  const filters = [{ status: "dispatched" }, { status: "uncertain" }, { has_lock: true }] as const;
  const lists = await Promise.all(
    filters.map((filter) => reader.actions({ ...filter, side_effect: "write" }, EVERYTHING)),
  );
  return lists.flat().filter(({ attempt_count }) => attempt_count > 0);
}

/** How far back to search. Ids sort by when a call was proposed, which may be long before it was sent. */
const LONGEST_WAIT_MS = 7 * 86_400_000;

async function unconfirmedWrites(scope: Scope): Promise<ActionRecord[]> {
  const first = firstIdAt("act", repeatsSince(scope.clock.now()) - LONGEST_WAIT_MS);
  const filter = { status: "failed", side_effect: "write" } as const;
  const found: ActionRecord[] = [];
  for await (const writes of pagesOf((page) =>
    scope.reader.actions(filter, { ...page, cursor: page.cursor ?? first }),
  )) {
    found.push(...writes.filter((write) => isUnconfirmed(scope, write)));
  }
  return found;
}

function isUnconfirmed({ clock }: Scope, { error, sent_at }: ActionRecord): boolean {
  return error?.code === UNCONFIRMED && Date.parse(sent_at ?? "") >= repeatsSince(clock.now());
}

function hasKeysOf(spec: ToolSpec, write: ActionRecord): boolean {
  if (write.tool !== spec.name) return false;
  const { target_key, repeat_key } = keysOf(spec, write.args);
  return write.target_key === target_key && write.repeat_key === repeat_key;
}

function targetOf(spec: ToolSpec, args: Json): string[] {
  return targetValuesOf(spec, args).flatMap((value) => (value === null ? [] : digest(value)));
}

function partsOf(args: Json): Set<string> {
  const values = isJsonObject(args) ? Object.values(args).map(folded) : [];
  return new Set([args, ...values].map((part) => digest(part)));
}

const isAmong = (parts: readonly string[], all: ReadonlySet<string>) => parts.every((part) => all.has(part));
