import type { Operation } from "../operation.js";
import { deliverHook, listTriggers } from "../operations/hooks.js";
import { runProject } from "../operations/project-run.js";
import { createProject, deleteProject, getProject, listProjects, updateProject } from "../operations/projects.js";
import {
  createWorkflow,
  deleteWorkflow,
  getVersion,
  getWorkflow,
  listVersions,
  listWorkflows,
  restoreWorkflow,
  updateWorkflow,
} from "../operations/workflows.js";
import type { PROJECT_ROUTES } from "../routes/projects.js";

export const PROJECT_OPERATIONS = {
  "projects.create": createProject,
  "projects.list": listProjects,
  "projects.get": getProject,
  "projects.update": updateProject,
  "projects.delete": deleteProject,
  "projects.run": runProject,
  "workflows.create": createWorkflow,
  "workflows.list": listWorkflows,
  "workflows.get": getWorkflow,
  "workflows.update": updateWorkflow,
  "workflows.delete": deleteWorkflow,
  "workflows.versions": listVersions,
  "workflows.version": getVersion,
  "workflows.restore": restoreWorkflow,
  "triggers.list": listTriggers,
  "hooks.deliver": deliverHook,
} satisfies Record<keyof typeof PROJECT_ROUTES, Operation>;
