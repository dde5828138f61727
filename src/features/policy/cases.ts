// A past call as the search for rules sees it: what people made of it, and the fields that a condition could test.

import { isJsonObject, type Json, type JsonObject } from "../../lib/json.js";
import { HIDDEN } from "../../lib/text.js";

export type Scalar = string | number | boolean;

export interface Field {
  /** In CEL, such as `args.amount`. */
  path: string;
  /** What must hold before it can be read, in CEL. */
  presence: string[];
  /** Its last key, in snake_case. */
  name: string;
}

export interface Case {
  /** `approved` only if the present policy would ask about it again. */
  outcome: "approved" | "overruled" | "other";
  root_run_id: string;
  at_ms: number;
  /** By path. Null stands for a value that no rule may spell out. */
  values: Map<string, Scalar | null>;
  /** The paths of the arguments that say how much the call can do. A rule must bound each. */
  stakes: string[];
}

const MONEY = /(^|_)(amount|total|price|cost|sum|cents|usd|dollars)(_|$)/;
const REACH = /(^|_)(command|cmd|script|sql|query|path|file|filename|url)s?$|^code$/;
const IDENTITY = /(^|_)(id|number|customer|user|order|ticket|invoice)$/;

export const isMoney = ({ name }: Field) => MONEY.test(name);
export const isIdentity = ({ name }: Field) => IDENTITY.test(name);

const DEEPEST = 3;
const MOST_FIELDS = 40;
const LONGEST_TEXT = 200;
const RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** JSON's escapes are CEL's too, for all that `isSpellable` lets through. */
export const literal = (value: Scalar) => JSON.stringify(value);

/** A reader must see all of a rule, and the config file would expand a `${`. */
function isSpellable(value: Json): value is Scalar {
  if (typeof value === "string")
    return value.length <= LONGEST_TEXT && value.search(HIDDEN) < 0 && !value.includes("${");
  return typeof value === "boolean" || (typeof value === "number" && Math.abs(value) < 1e15);
}

const nameOf = (key: string) => key.replaceAll(/(?<=[a-z])(?=[A-Z])|[ -]/g, "_").toLowerCase();
const isStake = (key: string) => [MONEY, REACH].some((pattern) => pattern.test(nameOf(key)));

function hasStake(value: Json): boolean {
  if (Array.isArray(value)) return value.some(hasStake);
  return isJsonObject(value) && Object.entries(value).some(([key, inner]) => isStake(key) || hasStake(inner));
}

/** The past calls of one tool. */
export class Cases {
  readonly all: Case[] = [];
  readonly fields = new Map<string, Field>();

  add(known: Omit<Case, "values" | "stakes">, args: Json, context: JsonObject | null): void {
    const one: Case = { ...known, values: new Map(), stakes: [] };
    if (isJsonObject(args)) this.read(one, args, "args", []);
    else one.stakes.push("args");
    this.read(one, context ?? {}, "context", []);
    this.all.push(one);
  }

  private read(one: Case, object: JsonObject, parent: string, above: string[]): void {
    for (const [key, value] of Object.entries(object)) {
      if (value === null) continue;
      const isWord = /^[A-Za-z_]\w*$/.test(key) && !RESERVED.test(key);
      const path = isWord ? `${parent}.${key}` : `${parent}[${literal(key)}]`;
      const presence = [...above, isWord ? `has(${path})` : `${literal(key)} in ${parent}`, `${path} != null`];
      if (isJsonObject(value) && presence.length < 2 * DEEPEST && isSpellable(key) && !isStake(key)) {
        this.read(one, value, path, presence);
        continue;
      }
      if (!this.fields.has(path) && this.fields.size < MOST_FIELDS && isSpellable(key)) {
        this.fields.set(path, { path, presence, name: nameOf(key) });
      }
      const field = this.fields.get(path);
      if (field) one.values.set(field.path, isSpellable(value) ? value : null);
      if (parent.startsWith("args") && (isStake(key) || hasStake(value))) one.stakes.push(field?.path ?? path);
    }
  }
}
