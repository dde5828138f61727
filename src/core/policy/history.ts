// What a conversation has read and been told, taken from the facts of its journals. `seen` and `source` are answered
// from it. It is indexed as it grows, so an answer does not take longer in a longer conversation.

import { leastEnough } from "../../lib/bisect.js";
import {
  canonicalJson,
  DEFAULT_JSON_DEPTH,
  isJsonObject,
  isNestedDeeperThan,
  type Json,
  type JsonObject,
  parseJson,
} from "../../lib/json.js";
import { keptIn } from "../../lib/once-per.js";
import { type ActionRecord, isSettled } from "../model/action.js";
import { isAbout, type NewFact } from "../model/fact.js";
import { type Haystack, haystackOf, mentions, type Needle, wordsIn } from "./mentions.js";

/** Where a fact stands in its conversation. `at` is the time of its commit. */
export interface Moment {
  turn: number;
  position: number;
  at?: string;
}

export const byMoment = (one: Moment, other: Moment) => one.turn - other.turn || one.position - other.position;

/** The calls of a session overlap, so an earlier turn may have a later fact. `until.at` leaves those out. */
export const isBefore = (moment: Moment, until: Moment) =>
  byMoment(moment, until) < 0 && (moment.turn === until.turn || !until.at || (moment.at ?? "") <= until.at);

/**
 * Who put a text into the conversation. `sent` is the arguments of a call, and `said` a model's other words. `edit` is
 * the arguments that a person put in place of a model's.
 */
export type Voice = "user" | "instructions" | `tool:${string}` | "edit" | "sent" | "said";

export interface Text extends Moment, Haystack {
  voice: Voice;
}

export interface Result extends Moment {
  /** Each argument as canonical JSON, with its name. */
  args: string[];
  value: Json;
}

type Call = Pick<ActionRecord, "tool" | "args" | "attempt_count">;

/** Below this many characters, a search of them all is quicker than an index is to make. */
const INDEXED_FROM = 50_000;
/** What an entry weighs besides its text. */
const CHARACTERS_OF_ENTRY = 200;
const CHARACTERS_OF_WORD = 30;

const pairsOf = (args: Json) => (isJsonObject(args) ? Object.entries(args).map(canonicalJson) : []);

export class History {
  /** The first time that a tool answered, be it with an error. */
  firstAnswer: Moment | undefined;
  /** When each action was proposed. */
  readonly proposals = new Map<string, Moment>();
  /** The actions that have not settled. */
  readonly open = new Map<string, Call>();
  readonly texts = new Texts();
  /** Those of the texts that are the user's or the instructions'. */
  readonly told = new Texts();
  /** By tool, and by tool and argument. Each list is in order. */
  private readonly results = new Map<string, Result[]>();

  /** `earlier` has the calls whose first facts are not among this one's. */
  constructor(private readonly earlier?: History) {}

  /** About how many characters it holds. */
  get size(): number {
    return 1 + this.texts.size + this.told.size;
  }

  addText(voice: Voice, value: Json, moment: Moment): void {
    const text = { voice, ...moment, ...haystackOf(value) };
    this.texts.add(text);
    if (voice === "user" || voice === "instructions") this.told.add(text);
  }

  /** Only a root run's input is the user's. A child's was written by the model or the program above it. */
  addFact(fact: NewFact, isOfRoot: boolean, moment: Moment): void {
    if (isAbout(fact, "action")) this.addMove(fact.data, moment);
    else if (fact.type === "message") {
      const { role, content, model, name } = fact.data;
      if (role === "assistant" || model) this.addText("said", content, moment);
      else if (!isOfRoot || !fact.key?.startsWith("input/")) return;
      else if (role === "tool") this.addAnswer(name ?? "", content, moment);
      else this.addText(role === "user" ? "user" : "instructions", content, moment);
    } else if (fact.type === "input") {
      // A lone call's input is its arguments, and its action says whose those are.
      if (isOfRoot && !("args" in fact.data)) this.addText("user", fact.data, moment);
    } else if (fact.type === "approval.answered") {
      // Only a question's fact has a key. What a person answers in place of a tool is nobody's source.
      if (fact.key !== undefined) this.addText("user", fact.data.decisions?.at(-1)?.value ?? null, moment);
    } else if (fact.type === "model.replied" && "text" in fact.data) this.addText("said", fact.data.text, moment);
  }

  /** The latest success before a moment, of a call with at least these arguments. */
  latest(tool: string, args: JsonObject, until: Moment): Result | undefined {
    const pairs = pairsOf(args);
    const list = shortest([tool, ...pairs.map((pair) => tool + pair)].map((key) => this.results.get(key) ?? []));
    const end = leastEnough(0, list.length, (index) => byMoment(list[index] as Result, until) >= 0);
    for (let index = end - 1; index >= 0; index--) {
      const result = list[index] as Result;
      if (isBefore(result, until) && pairs.every((pair) => result.args.includes(pair))) return result;
    }
    return undefined;
  }

  private addMove(change: Partial<ActionRecord> & { id: string }, moment: Moment): void {
    const { id, status, origin, args } = change;
    const known = this.open.get(id) ?? this.earlier?.open.get(id);
    if (origin) this.proposals.set(id, moment);
    else if (!known) return;
    const call = { tool: "", args: null, attempt_count: 0, ...known, ...change };
    if (args !== undefined) this.addText(origin ? "sent" : "edit", args, moment);
    if (status && isSettled({ status })) this.open.delete(id);
    else this.open.set(id, { tool: call.tool, args: call.args, attempt_count: call.attempt_count });
    if (status === "succeeded") this.addResult(call, change.result ?? null, moment);
    if (status === "failed" && call.attempt_count > 0) this.addAnswer(call.tool, change.error?.message ?? "", moment);
  }

  private addResult({ tool, args }: Call, given: Json, moment: Moment): void {
    const result = { ...moment, args: pairsOf(args), value: asData(given) };
    for (const key of [tool, ...result.args.map((pair) => tool + pair)]) {
      insert(
        keptIn(this.results, key, () => []),
        result,
      );
    }
    this.addAnswer(tool, result.value, moment);
  }

  private addAnswer(tool: string, value: Json, moment: Moment): void {
    if (!this.firstAnswer || byMoment(moment, this.firstAnswer) < 0) this.firstAnswer = moment;
    this.addText(`tool:${tool}`, value, moment);
  }
}

/** Texts in their order, which can be searched for a value. */
class Texts {
  size = 0;
  private readonly all: Text[] = [];
  private byWord: Map<string, Text[]> | undefined;

  add(text: Text): void {
    this.size += CHARACTERS_OF_ENTRY + text.text.length;
    insert(this.all, text);
    if (this.byWord) this.index([text], this.byWord);
    else if (this.size > INDEXED_FROM) this.byWord = this.index(this.all, new Map());
  }

  /** Those before a moment that mention a value, in order. They are searched only as they are asked for. */
  *mentioning(needle: Needle, until: Moment): Generator<Text> {
    const { byWord } = this;
    const lists = byWord ? wordsIn(needle.folded).map((word) => byWord.get(word) ?? []) : [];
    for (const text of shortest([this.all, ...lists])) {
      if (byMoment(text, until) >= 0) return;
      if (isBefore(text, until) && mentions(text, needle)) yield text;
    }
  }

  private index(texts: readonly Text[], byWord: Map<string, Text[]>): Map<string, Text[]> {
    for (const text of texts) {
      for (const word of new Set(wordsIn(text.folded))) {
        const list = byWord.get(word);
        if (list) insert(list, text);
        else {
          byWord.set(word, [text]);
          this.size += CHARACTERS_OF_WORD;
        }
      }
    }
    return byWord;
  }
}

const shortest = <Item>(lists: Item[][]) => lists.reduce((best, list) => (list.length < best.length ? list : best));

/** Nearly always at the end. */
function insert<Item extends Moment>(list: Item[], item: Item): void {
  list.splice(list.findLastIndex((other) => byMoment(other, item) <= 0) + 1, 0, item);
}

/** Many tools give their data as JSON text. */
function asData(result: Json): Json {
  if (typeof result !== "string" || !/^\s*[[{]/.test(result)) return result;
  try {
    const data = parseJson(result);
    return isNestedDeeperThan(data, DEFAULT_JSON_DEPTH) ? result : data;
  } catch {
    return result;
  }
}
