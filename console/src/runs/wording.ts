import { isJsonObject, type Json, type ListedAction, type Run, stringifyJson } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { spellHidden } from "../ui/text.tsx";

const WAITS: Record<Run["waiting_on"][number]["kind"], string> = {
  tool: "a tool to come back online",
  approval: "a decision",
  resolution: "someone to check an uncertain action",
  timer: "a timer",
  sign_in: "a sign-in",
  model: "a model to come back online",
  target: "another write to the same target",
};

export function waitText({ waiting_on }: Run): string | undefined {
  const causes = new Set(
    waiting_on.map(({ kind, model, server }) =>
      model ? `${spellHidden(model)} to come back online` : WAITS[kind] + (server ? ` to ${server}` : ""),
    ),
  );
  return causes.size > 0 ? `Waiting for ${[...causes].join(" and ")}` : undefined;
}

/** The server names who cancelled a run by their id. */
export function useErrorText(): (error: NonNullable<Run["error"]>) => string {
  const nameOf = useNames();
  return ({ message }) => message.replace(/^Cancelled by (.+)\.$/, (_whole, id) => `Cancelled by ${nameOf(id)}.`);
}

/** A call's arguments on one line, to be cut by its container. */
export function gistOf(args: Json): string {
  const text = (value: Json) => (typeof value === "string" ? value : stringifyJson(value)).slice(0, 80);
  if (!isJsonObject(args)) return spellHidden(text(args));
  const fields = Object.entries(args).slice(0, 6);
  return spellHidden(fields.map(([key, value]) => `${key.slice(0, 80)}: ${text(value)}`).join(" · "));
}

/** Stands for a value that a list left out. */
export function omittedText(what: string, characters: number): string {
  const size = characters < 1e6 ? `${Math.round(characters / 1e3)} KB` : `${(characters / 1e6).toFixed(1)} MB`;
  return `${what} of ${size}, too large to list`;
}

export const gistOfListed = ({ args, omitted }: ListedAction) =>
  omitted?.args ? omittedText("Arguments", omitted.args) : gistOf(args);

/** The start of an answer as one plain line, less the commonest marks of Markdown. */
export const excerptOf = (text: string) => spellHidden(text.slice(0, 200).replace(/\*\*|`|^#+ /gm, ""));
