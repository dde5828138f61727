import { ACCOUNT_ROUTES } from "./routes/accounts.js";
import { CHANNEL_ROUTES } from "./routes/channels.js";
import { DEFINITION_ROUTES } from "./routes/definitions.js";
import { OVERSIGHT_ROUTES } from "./routes/oversight.js";
import { PLUGIN_ROUTES } from "./routes/plugins.js";
import { PROJECT_ROUTES } from "./routes/projects.js";
import { ROUNDTABLE_ROUTES } from "./routes/roundtables.js";
import { RUN_ROUTES } from "./routes/runs.js";
import { WORKFLOW_LOOKUP_ROUTES } from "./routes/workflow-lookup.js";
import { WRAPPER_ROUTES } from "./routes/wrappers.js";

export type { Route } from "./routes/route.js";

/**
 * Where each operation lives over HTTP. It is apart from the table in `operations.ts`, which must name the same
 * operations, only so that the client can load it in a browser without the server's code.
 */
export const ROUTES = {
  ...RUN_ROUTES,
  ...ACCOUNT_ROUTES,
  ...DEFINITION_ROUTES,
  ...WRAPPER_ROUTES,
  ...ROUNDTABLE_ROUTES,
  ...OVERSIGHT_ROUTES,
  ...CHANNEL_ROUTES,
  ...PLUGIN_ROUTES,
  ...WORKFLOW_LOOKUP_ROUTES,
  ...PROJECT_ROUTES,
};

export type OperationName = keyof typeof ROUTES;
