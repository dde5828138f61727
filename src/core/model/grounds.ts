// The words for what a card shows beside a call: how much of each limit is used, and where its values came from. The
// console imports this file, so it imports nothing that runs.

import type { Json } from "../../lib/json.js";
import type { LimitUse } from "./total.js";

const PERIODS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function wordPeriod(seconds: number): string {
  const [unit, size] = PERIODS.find(([, length]) => seconds % length === 0) ?? ["second", 1];
  return seconds === size ? unit : `${seconds / size} ${unit}s`;
}

export function wordUse({ per, used, amount, max, seconds }: LimitUse): string {
  const whose = per === null ? "" : ` for ${per}`;
  return `${used} of ${max} is used${whose} in the last ${wordPeriod(seconds)}, and this call adds ${amount}.`;
}

/** The texts and numbers in a call's arguments, each with a path such as `to` or `lines[0].sku`. */
export function* leavesOf(value: Json, path = ""): Generator<[path: string, leaf: string | number | bigint]> {
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* leavesOf(item, `${path}[${index}]`);
  else if (typeof value !== "object") {
    if (typeof value !== "boolean") yield [path, value];
  } else for (const [key, inner] of Object.entries(value ?? {})) yield* leavesOf(inner, path ? `${path}.${key}` : key);
}

const NAMES_SOMETHING =
  /(^|[._-])(ids?|to|cc|bcc|recipients?|payee|account|iban|address|email|phone|url|host)(\[\d+\])?$/i;

/** Whether a value looks like an address, an account, a URL or an id, as opposed to prose or an amount. */
function isReference(path: string, leaf: string | number | bigint): boolean {
  const text = String(leaf);
  if (text === "" || text.length > 2000) return false;
  if (NAMES_SOMETHING.test(path.replaceAll(/(?<=[a-z])(?=[A-Z])/g, "_"))) return true;
  if (typeof leaf !== "string" || /^(\d{4}-\d\d-\d\d(T.*)?|-?\d{1,5}(\.\d+)?|\d+\.\d+)$/.test(text)) return false;
  return /^\S{3,}$/.test(text) ? /[\d@]|:\/\//.test(text) : /^(?=.*\d{3})[A-Z\d +()-]{8,}$/.test(text);
}

/** The references among a call's arguments that neither the user nor the instructions gave, and where each came from. */
export function markedSources(call: {
  args: Json;
  sources?: Record<string, string> | undefined;
  app?: string | undefined;
}) {
  const { args, sources = {}, app } = call;
  // Onceover has none of a guarded app's messages, so its user may well have given the value.
  const unsourced = app
    ? "is in no earlier result of its session"
    : "came from the model: no user, instruction or tool gave it";
  return [...leavesOf(args)].flatMap(([path, leaf]) => {
    const source = Object.hasOwn(sources, path) ? sources[path] : undefined;
    if (!source || source === "user" || source === "instructions" || !isReference(path, leaf)) return [];
    const words =
      source === "model" ? unsourced : `came from a result of ${source.slice("tool:".length)}, not from the user`;
    return { path, source, words };
  });
}
