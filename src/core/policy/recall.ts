// Answers what rules ask about a call's conversation: `seen`, `source`, and whether a read's URL is the model's own.

import { isJsonObject, type Json, type JsonObject } from "../../lib/json.js";
import { type ActionRecord, ORIGINS } from "../model/action.js";
import { leavesOf } from "../model/grounds.js";
import { byMoment, type History, isBefore, type Moment, type Text, type Voice } from "./history.js";
import { haystackOf, mentions, needleOf } from "./mentions.js";

/** A conversation as one call knows it. */
export interface Known {
  /** The oldest first. Two of them may have the same fact. */
  histories: History[];
  /** `seen` goes by all that came before this. */
  now: Moment;
  /** `source` goes by what came before the call was proposed, since only that can have led to its arguments. */
  proposed: Moment;
}

type Call = Pick<ActionRecord, "args" | "original_args" | "origin">;

/** A call may have thousands of values, and a card has room for few. */
const MOST_SOURCES = 200;

export class Recall {
  private known: Promise<Known> | undefined;

  /** `load` is called at most once, and only if something is asked. `agent` is the one that the call is made for. */
  constructor(
    private readonly call: Call,
    private readonly agent: string | null,
    private readonly load: () => Promise<Known>,
  ) {}

  readonly lookUp = async (name: string, [first = null, args = {}]: Json[]): Promise<Json> => {
    const known = await this.loaded();
    return name === "seen" ? seen(known, String(first), args as JsonObject) : this.sourceOf(known, first);
  };

  /** The first of these URLs that a model made up, once a tool's answer could have steered it. */
  async composed(urls: readonly string[]): Promise<string | undefined> {
    const known = await this.loaded();
    const { histories, proposed } = known;
    if (!histories.some(({ firstAnswer }) => firstAnswer && isBefore(firstAnswer, proposed))) return undefined;
    const { isChosenByModel, isDelegated } = ORIGINS[this.call.origin];
    // A program that a person wrote may build URLs as it likes, but may also pass on what a model said.
    const isOfModel = (url: string) =>
      isChosenByModel ||
      (isDelegated && this.agent !== null) ||
      firstOf(textsWith(known, url), (voice) => voice === "said");
    return urls.find((url) => this.sourceOfText(known, url) === "model" && isOfModel(url));
  }

  /** The source of each argument, and of each text and number inside one. */
  async sources(): Promise<Record<string, string>> {
    const known = await this.loaded();
    const args = isJsonObject(this.call.args) ? this.call.args : {};
    const sources = new Map(Object.keys(args).map((name) => [name, "model"]));
    let room = MOST_SOURCES;
    for (const [name, value] of Object.entries(args)) {
      const found: string[] = [];
      for (const [path, leaf] of leavesOf(value, name)) {
        // What is not looked up is not vouched for.
        const source = room-- > 0 ? this.sourceOfText(known, String(leaf)) : undefined;
        found.push(source ?? "model");
        if (!source) break;
        // An argument may have a name that reads like a path in another.
        if (!Object.hasOwn(args, path)) sources.set(path, source);
      }
      sources.set(name, leastTrusted(found));
    }
    return Object.fromEntries(sources);
  }

  private loaded(): Promise<Known> {
    this.known ??= this.load();
    return this.known;
  }

  private sourceOf(known: Known, value: Json): string {
    return leastTrusted(Array.from(leavesOf(value), ([, leaf]) => this.sourceOfText(known, String(leaf))));
  }

  /** Once a call's arguments have had a value, a tool that gives it back may be only echoing it. */
  private sourceOfText(known: Known, value: string): string {
    const first = firstOf(textsWith(known, value), (voice) => voice !== "said");
    const wasSent = first === "sent";
    const voice = wasSent ? firstOf(textsWith(known, value, "told"), () => true) : first;
    if (voice) return voice === "edit" ? "user" : voice;
    const { args, original_args, origin } = this.call;
    if (origin !== "api" && (wasSent || original_args === null)) return "model";
    const isIn = (some: Json) => mentions(haystackOf(some), needleOf(value));
    return isIn(args) && (origin === "api" || !isIn(original_args)) ? "user" : "model";
  }
}

function seen({ histories, now }: Known, tool: string, args: JsonObject): Json {
  const results = histories.flatMap((history) => history.latest(tool, args, now) ?? []);
  return results.sort(byMoment).at(-1)?.value ?? null;
}

function* textsWith({ histories, proposed }: Known, value: string, among: "texts" | "told" = "texts"): Generator<Text> {
  const needle = needleOf(value);
  for (const history of histories) yield* history[among].mentioning(needle, proposed);
}

function firstOf(texts: Iterable<Text>, isWanted: (voice: Voice) => boolean): Voice | undefined {
  for (const { voice } of texts) if (isWanted(voice)) return voice;
  return undefined;
}

/** A list or an object is only as good as the worst of its parts. */
function leastTrusted(sources: readonly string[]): string {
  if (sources.length === 0 || sources.includes("model")) return "model";
  return sources.find((one) => one.startsWith("tool:")) ?? sources.find((one) => one !== "user") ?? "user";
}
