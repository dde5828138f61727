// Reads a conversation's journals into a `History`, for `seen` and `source`. A conversation is a tree of runs and the
// turns before it on its thread. Those in use are kept in memory, so a call reads only the facts since the last.

import { setImmediate as nextPass } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { isJsonObject, type Json, PAGE_ROOM } from "../../lib/json.js";
import { oncePer } from "../../lib/once-per.js";
import type { RunContext } from "../engine/context.js";
import { type FactRecord, isAbout, type NewFact } from "../model/fact.js";
import type { WorkspaceReader } from "../model/reader.js";
import type { RunRecord } from "../model/run.js";
import { History, type Moment } from "../policy/history.js";
import type { Known } from "../policy/recall.js";
import type { Store } from "../store/store.js";

const MOST_CONVERSATIONS = 256;
const MOST_CHARACTERS = 32_000_000;
const FACTS_AT_ONCE = 500;
const TURNS_AT_ONCE = 100;
/** Other requests are let through after this much has been taken in. */
const CHARACTERS_AT_ONCE = 100_000;
/** A driver's own facts are gone through afresh for each call, as long as they are this few. */
const FEW_FACTS = 64;
/** The positions of facts that are not stored yet start here. */
const UNSTORED = 2 ** 48;

const keyOf = (root: RunRecord) => `${root.workspace_id} ${root.thread_id ?? root.root_run_id}`;

export class Histories {
  private readonly kept = new LRUCache<string, Conversation>({ max: MOST_CONVERSATIONS, maxSize: MOST_CHARACTERS });

  constructor(private readonly store: Pick<Store, "in">) {}

  /** What a call knows as it is judged. `context` has the facts that its driver has yet to commit. */
  async now(run: RunRecord, actionId: string, definition: object, context?: RunContext): Promise<Known> {
    const own = context?.keyedFacts(FEW_FACTS);
    const isRoot = run.parent_id === null;
    // Most conversations are one short run, which its driver knows without a read.
    const whole = isRoot && run.turn === 0 && !own?.all?.some(({ type }) => type === "child.started") && own?.all;
    if (context && !own?.unstored) await context.record({});
    const { stored, turn } = whole ? { stored: undefined, turn: 0 } : await this.read(run);
    const latest = new History(stored);
    if (whole) latest.addText("instructions", instructionsIn(definition), { turn, position: 0 });
    for (const [index, fact] of (whole || own?.unstored || []).entries()) {
      latest.addFact(fact, isRoot, { turn, position: UNSTORED + index });
    }
    const now = { turn, position: Number.POSITIVE_INFINITY };
    const { position } = stored?.proposals.get(actionId) ?? latest.proposals.get(actionId) ?? now;
    return { histories: stored ? [stored, latest] : [latest], now, proposed: { turn, position } };
  }

  /** What a past call knew when it was proposed. */
  async asOf(run: RunRecord, actionId: string): Promise<Known> {
    const { stored, turn } = await this.read(run);
    const proposed = stored.proposals.get(actionId) ?? { turn, position: 0 };
    return { histories: [stored], now: proposed, proposed };
  }

  /** Drops what is known of a run's conversation, or with no run, of them all. */
  forget(run?: RunRecord): void {
    if (run) this.kept.delete(keyOf(run));
    else this.kept.clear();
  }

  private async read(run: RunRecord): Promise<{ stored: History; turn: number }> {
    const reader = this.store.in(run.workspace_id);
    const root = run.parent_id === null ? run : ((await reader.run(run.root_run_id)) ?? run);
    const key = keyOf(root);
    const conversation = this.kept.get(key) ?? new Conversation(reader);
    if (!this.kept.has(key)) this.kept.set(key, conversation, { size: 1 });
    await conversation.catchUp(root);
    // The cache takes a new size only with a new entry. It would refuse one that is too large.
    if (this.kept.peek(key) === conversation && this.kept.delete(key)) {
      this.kept.set(key, conversation, { size: Math.min(conversation.history.size, MOST_CHARACTERS / 2) });
    }
    return { stored: conversation.history, turn: root.turn };
  }
}

/** The histories that a store's gate keeps. They never have more than the store does. */
export const historiesOf = oncePer((store: Store) => {
  const histories = new Histories(store);
  store.watch(({ source, runs }) => {
    if (source === "gap") histories.forget();
    for (const run of runs) if (run.forgotten) histories.forget(run);
  });
  return histories;
});

/** A tree whose journals may still grow. */
interface OpenTree {
  turn: number;
  position: number;
  hasEnded: boolean;
  actions: Set<string>;
}

class Conversation {
  readonly history = new History();
  private readonly open = new Map<string, OpenTree>();
  private readonly definitions = new Set<string>();
  private nextTurn = 0;
  private sizeAtPause = 0;
  private latest: RunRecord | undefined;
  private reading: Promise<unknown> = Promise.resolve();
  private nextReading: Promise<void> | undefined;

  constructor(private readonly reader: WorkspaceReader) {}

  /** A read that is under way may be too old for the caller, so callers share the one that follows it. */
  catchUp(root: RunRecord): Promise<void> {
    if (root.turn >= (this.latest?.turn ?? 0)) this.latest = root;
    this.nextReading ??= this.reading.then(() => {
      this.nextReading = undefined;
      return this.readThrough(this.latest ?? root);
    });
    this.reading = this.nextReading.catch(() => {});
    return this.nextReading;
  }

  private async readThrough({ id, thread_id, turn }: RunRecord): Promise<void> {
    const begin = (rootId: string, at: number) =>
      this.open.set(rootId, { turn: at, position: 0, hasEnded: false, actions: new Set() });
    while (thread_id !== null && this.nextTurn < turn) {
      const until = Math.min(this.nextTurn + TURNS_AT_ONCE, turn);
      for (const earlier of await this.reader.turns(thread_id, this.nextTurn, until)) begin(earlier.id, earlier.turn);
      this.nextTurn = until;
    }
    if (this.nextTurn === turn) begin(id, this.nextTurn++);
    for (const [rootId, tree] of this.open) {
      await this.readTree(rootId, tree);
      // A tree with no facts was forgotten.
      if (tree.position === 0 || (tree.hasEnded && tree.actions.size === 0)) this.open.delete(rootId);
    }
  }

  private async readTree(rootId: string, tree: OpenTree): Promise<void> {
    for (;;) {
      const facts = await this.reader.treeJournal(rootId, tree.position, FACTS_AT_ONCE, PAGE_ROOM);
      for (const fact of facts) await this.take(fact, tree);
      if (facts.length < FACTS_AT_ONCE && !facts.is_cut) return;
    }
  }

  private async take(fact: FactRecord, tree: OpenTree): Promise<void> {
    const moment: Moment = { turn: tree.turn, position: fact.position, at: fact.at };
    const isOfRoot = fact.run_id === fact.root_run_id;
    if (fact.type === "run.created" && !this.definitions.has(fact.data.definition)) {
      const definition = await this.reader.definition(fact.data.definition);
      this.definitions.add(fact.data.definition);
      this.history.addText("instructions", instructionsIn(definition ?? {}), moment);
    }
    this.history.addFact(fact as NewFact, isOfRoot, moment);
    if (isAbout(fact, "action")) tree.actions[this.history.open.has(fact.data.id) ? "add" : "delete"](fact.data.id);
    tree.hasEnded ||= isOfRoot && ["run.done", "run.failed", "run.cancelled"].includes(fact.type);
    tree.position = fact.position;
    if (this.history.size < this.sizeAtPause + CHARACTERS_AT_ONCE) return;
    this.sizeAtPause = this.history.size;
    await nextPass();
  }
}

/**
 * The texts that a pinned definition's author wrote. Of its tools that is only the values which their schemas fix: a
 * description may be a stranger's.
 */
const instructionsIn = oncePer((definition: object) => textsIn(definition as Json, false).join("\n"));

const FIXED_VALUES = ["enum", "const", "default"];
const OF_MODELS = ["model", "fallback_models"];

function textsIn(value: Json, isOfTool: boolean): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => textsIn(item, isOfTool));
  if (!isJsonObject(value)) return typeof value === "string" && !isOfTool ? [value] : [];
  return Object.entries(value).flatMap(([key, inner]) => {
    if (!isOfTool) return OF_MODELS.includes(key) ? [] : textsIn(inner, key === "tools");
    const isFixed = FIXED_VALUES.includes(key) && !isJsonObject(inner);
    return textsIn(inner, !isFixed);
  });
}
