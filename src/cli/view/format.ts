import type { Json } from "../../lib/json.js";
import { headOf, visibleJson, visibleLine } from "../../lib/text.js";
import { type Colour, paint } from "../output.js";

export const CUT_MARK = "[cut:";

/** Never silently: the mark says how much is missing. */
export function cut(text: string, most: number): string {
  if (text.length <= most) return text;
  const kept = headOf(text, most);
  return `${kept}… ${paint("yellow", `${CUT_MARK} ${text.length - kept.length} more characters]`)}`;
}

export const valueLine = (value: Json) => (typeof value === "string" ? visibleLine(value) : visibleJson(value));

export const callLine = (tool: string, args: Json, most: number) =>
  `${paint("bold", visibleLine(tool))} ${cut(visibleJson(args), most)}`;

export const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** Later lines are indented and marked, so that no text can pass for a line of ours. */
export const hang = (text: string, width: number) =>
  text.replaceAll("\n", `\n${" ".repeat(width - 2)}${paint("dim", "│")} `);

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return count(seconds, "second");
  if (seconds < 7200) return count(Math.round(seconds / 60), "minute");
  return seconds < 172_800 ? count(Math.round(seconds / 3600), "hour") : count(Math.round(seconds / 86_400), "day");
}

export const ago = (time: string) => `${duration(Date.now() - Date.parse(time))} ago`;

const STATUS_COLOURS: [Colour, string[]][] = [
  ["green", ["done", "succeeded", "approved", "answered"]],
  ["yellow", ["waiting", "pending", "uncertain", "asked"]],
  ["red", ["failed", "denied", "rejected", "expired", "cancelled", "abandoned"]],
];

export function paintStatus(status: string): string {
  const [colour = "dim"] = STATUS_COLOURS.find(([, statuses]) => statuses.includes(status.trim())) ?? [];
  return paint(colour, status);
}

/** Words a command for a person to type next. */
export type Hint = (words: string) => string;

export const shellWord = (text: string) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** The hinted commands repeat the flags that said where to work, and never the key. */
export function hintsFor({ url, data, config }: { url?: string; data?: string; config?: string }): Hint {
  const name = process.env.npm_command ? "npx onceover" : "onceover";
  const flags = Object.entries({ url, data, config }).map(([flag, value]) =>
    value === undefined ? "" : ` --${flag} ${visibleLine(shellWord(value))}`,
  );
  return (words) => `${name} ${words}${flags.join("")}`;
}
