import type { Operation } from "../operation.js";
import {
  checkDraft,
  findWorkflow,
  getPinnedWorkflow,
  getWorkflowSchema,
  listAllWorkflows,
} from "../operations/workflow-lookup.js";
import type { WORKFLOW_LOOKUP_ROUTES } from "../routes/workflow-lookup.js";

export const WORKFLOW_LOOKUP_OPERATIONS = {
  "workflows.all": listAllWorkflows,
  "workflows.check": checkDraft,
  "workflows.find": findWorkflow,
  "workflows.schema": getWorkflowSchema,
  "runs.workflow": getPinnedWorkflow,
} satisfies Record<keyof typeof WORKFLOW_LOOKUP_ROUTES, Operation>;
