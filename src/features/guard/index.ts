import { z } from "zod";
import { toolOverrideSchema } from "../../adapters/tools/tool-config.js";
import { feature, group } from "../../api/feature.js";
import { type ConfigSection, entriesOf, keysOf, wellShaped } from "../../catalogue/config.js";
import { toolProblems } from "../../catalogue/config-meaning.js";
import { at, quote, under } from "../../lib/problems.js";
import { appNameSchema } from "./contract.js";
import { guardOperations } from "./operations.js";

export { earlierCallSchema, earlierCalls } from "./sessions.js";
export { undoInApp } from "./undos.js";

/** The tool's functions are the app's own. */
const overrideSchema = toolOverrideSchema.omit({
  check: true,
  before: true,
  preview: true,
  context: true,
  undo: true,
  reconcile: true,
});

const appSchema = z.strictObject({
  tools: z
    .record(z.string(), overrideSchema)
    .default({})
    .describe("Overrides, by the app's own name for each tool. They win over what the app declares."),
});

const section = {
  shape: {
    guarded_apps: z
      .record(appNameSchema, appSchema)
      .default({})
      .describe("Apps that run their own tools, by name, so that rules can name those tools as app.tool."),
  },
  names: ({ guarded_apps }) => ({ apps: keysOf(guarded_apps) }),
  problems: ({ guarded_apps }, { servers }) =>
    wellShaped(entriesOf(guarded_apps), appSchema).flatMap(([app, { tools }]) => [
      ...at(["guarded_apps", app], servers.includes(app) && `${quote(app)} is an MCP server's name. Choose another.`),
      ...Object.entries(tools).flatMap(([name, one]) => under(["guarded_apps", app, "tools", name], toolProblems(one))),
    ]),
} satisfies ConfigSection;

declare module "../../catalogue/config.js" {
  interface Config extends ValuesOf<typeof section> {}
}

export const guardFeature = feature({ config: section, operations: group("guard", guardOperations) });
