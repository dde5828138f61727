// Runs and actions as lists give them: a long value is left out, and `omitted` says so. Approvals are always whole,
// since nobody may approve what they were not shown.

import { z } from "zod";
import { toText } from "../../lib/json.js";
import { type Action, actionSchema, publicAction } from "./action.js";
import type { Omissions } from "./reader.js";
import { runSchema } from "./run.js";

/** In characters: a text's own, or those of any other value as JSON. */
export const LONGEST_LISTED = 64 * 1024;

const omittedSchema = <const Fields extends readonly [string, ...string[]]>(fields: Fields, get: string) =>
  z
    .partialRecord(z.enum(fields), z.int())
    .optional()
    .describe(`The fields that were left out for being over 64 KB, each with its size in characters. ${get} has them.`);

const OF_ACTION = ["args", "original_args", "result", "context"] as const;

export const listedRunSchema = runSchema.extend({
  omitted: omittedSchema(["answer", "output", "metadata"], "`runs.get`"),
});
export type ListedRun = z.output<typeof listedRunSchema>;

export const listedActionSchema = actionSchema.extend({ omitted: omittedSchema(OF_ACTION, "`actions.get`") });
export type ListedAction = z.output<typeof listedActionSchema>;

/** Of a record that was read with `longest`. */
export function listedAction(action: Action & Omissions): ListedAction {
  const omitted = OF_ACTION.flatMap((field) => (action.omitted?.[field] ? [[field, action.omitted[field]]] : []));
  return Object.assign(publicAction(action), omitted.length > 0 && { omitted: Object.fromEntries(omitted) });
}

/** The same, of a record that was read whole. */
export function shortenedAction(action: Action): ListedAction {
  const view: ListedAction = publicAction(action);
  for (const field of OF_ACTION) {
    const { length } = toText(view[field] ?? null);
    if (length > LONGEST_LISTED) Object.assign(view, { [field]: null, omitted: { ...view.omitted, [field]: length } });
  }
  return view;
}
