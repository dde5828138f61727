// The keys that tell of a call without making it. Each is a function in a config's code, or a template anywhere.

import { z } from "zod";
import type { HookContext } from "../../core/model/tool.js";
import { functionSchema, jsonObjectSchema, textMapSchema } from "../../lib/schemas.js";

/** What TypeScript cannot know: a thrown error, a tool's result, or arguments described by plain JSON Schema. */
// biome-ignore lint/suspicious/noExplicitAny: unlike `unknown`, it lets users read a field or annotate a parameter
export type Untyped = any;

export type HookFunction = (args: Untyped, context: HookContext) => unknown;
type UndoFunction = (args: Untyped, result: Untyped, context: HookContext) => unknown;

const callSchema = z.strictObject({
  tool: z.string().min(1).describe("The tool to call. An MCP server's own tools need no prefix."),
  args: jsonObjectSchema.optional().describe("Its arguments. Their strings are templates. Default: none."),
});
export type CallTemplate = z.output<typeof callSchema>;

const when = z.string().min(1).optional();

const TEMPLATES = {
  check: callSchema.extend({
    when: when.describe("A CEL condition on args and result, which must hold. Default: the read must succeed."),
    reason: z.string().optional().describe("A template for what the caller is told if it does not hold."),
  }),
  before: callSchema,
  preview: z.union([
    z.string(),
    z.strictObject({
      title: z.string().optional().describe("The approval's preview."),
      fields: textMapSchema.optional().describe("Values, by label."),
      diffs: z
        .array(z.strictObject({ path: z.string(), before: z.string().optional(), after: z.string().optional() }))
        .optional()
        .describe("Each has a path, and its text before and after."),
      links: z
        .array(z.strictObject({ label: z.string(), url: z.string() }))
        .optional()
        .describe("Each has a label and a url."),
    }),
  ]),
  context: callSchema,
  undo: callSchema,
  reconcile: callSchema.extend({
    when: when.describe("A CEL condition on args and result, which holds if the call happened."),
  }),
};
export type Templates = { [Key in keyof typeof TEMPLATES]: z.output<(typeof TEMPLATES)[Key]> };

const MEANINGS = {
  check: "Changes nothing, and fails the call before anyone is asked. It runs again before the send.",
  before: "A read that shows the target as it is now. A change in its result asks again, and undo can use it.",
  preview: "Tells an approver what would change: text, or a title with fields, diffs and links.",
  context: "Gives business data, which rules can read and approvers see.",
  undo: "Gives the call that reverses this one.",
  reconcile: "Asks the receiver whether an interrupted call happened.",
};
export const HOOK_KEYS = Object.keys(MEANINGS) as (keyof typeof MEANINGS)[];

const key = <Schema extends z.ZodType>(name: keyof typeof MEANINGS, schema: Schema) =>
  schema.optional().describe(MEANINGS[name]);

/** For a definition that is only data. */
export const templateHookShape = {
  check: key("check", TEMPLATES.check),
  before: key("before", TEMPLATES.before),
  preview: key("preview", TEMPLATES.preview),
  context: key("context", TEMPLATES.context),
  undo: key("undo", TEMPLATES.undo),
  reconcile: key("reconcile", TEMPLATES.reconcile),
};

const hook = functionSchema<HookFunction>();
const orHook = <Schema extends z.ZodType>(schema: Schema) => z.union([schema, hook]);

export const hookShape = {
  check: key("check", orHook(TEMPLATES.check)),
  before: key(
    "before",
    orHook(
      callSchema.extend({
        args: orHook(callSchema.shape.args.unwrap())
          .optional()
          .describe("Its arguments: templates, or a function of (args, ctx)."),
      }),
    ),
  ),
  preview: key("preview", z.union([...TEMPLATES.preview.options, hook])),
  context: key("context", orHook(TEMPLATES.context)),
  undo: key("undo", z.union([TEMPLATES.undo, functionSchema<UndoFunction>()])),
  reconcile: key("reconcile", orHook(TEMPLATES.reconcile)),
};
export type HookConfig = z.output<z.ZodObject<typeof hookShape>>;
