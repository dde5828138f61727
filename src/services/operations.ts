import type { Operation } from "./operation.js";
import type { OperationName } from "./routes.js";
import { ACCOUNT_OPERATIONS } from "./tables/accounts.js";
import { CHANNEL_OPERATIONS } from "./tables/channels.js";
import { DEFINITION_OPERATIONS } from "./tables/definitions.js";
import { OVERSIGHT_OPERATIONS } from "./tables/oversight.js";
import { PLUGIN_OPERATIONS } from "./tables/plugins.js";
import { PROJECT_OPERATIONS } from "./tables/projects.js";
import { ROUNDTABLE_OPERATIONS } from "./tables/roundtables.js";
import { RUN_OPERATIONS } from "./tables/runs.js";
import { WORKFLOW_LOOKUP_OPERATIONS } from "./tables/workflow-lookup.js";
import { WRAPPER_OPERATIONS } from "./tables/wrappers.js";

/** All that users can do. The library, the client, the HTTP routes and the OpenAPI document derive from it. */
export const OPERATIONS = {
  ...RUN_OPERATIONS,
  ...ACCOUNT_OPERATIONS,
  ...DEFINITION_OPERATIONS,
  ...WRAPPER_OPERATIONS,
  ...ROUNDTABLE_OPERATIONS,
  ...OVERSIGHT_OPERATIONS,
  ...CHANNEL_OPERATIONS,
  ...PLUGIN_OPERATIONS,
  ...WORKFLOW_LOOKUP_OPERATIONS,
  ...PROJECT_OPERATIONS,
} satisfies Record<OperationName, Operation>;
