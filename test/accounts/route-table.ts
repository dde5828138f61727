import { PASSWORD } from "../support/team.js";

export const ROLES = ["owner", "admin", "builder", "approver", "caller", "viewer"];
const ADMINS = ["owner", "admin"];
const BUILDERS = [...ADMINS, "builder"];
const STARTERS = [...BUILDERS, "caller"];
const APPROVERS = [...ADMINS, "approver"];
const READERS = [...BUILDERS, "approver", "viewer"];
/** A caller or an actor reaches what is their own, and no other's. */
const OWN = { confined: true, actors: true };

export const CLAIM = { claim_id: "a-claim-id" };
const APPROVE = { decision: "approve" };
export const SAID = { id: "m1", role: "user", content: "Hi" };
const TYPED = { id: "m1", role: "user", parts: [{ type: "text", text: "Hi" }] };
const AG_UI = { runId: "r1", messages: [SAID], tools: [], context: [] };
export const FLOW = {
  entry_node: "reply",
  state: { messages: { type: "list[message]", reducer: "add_messages" } },
  nodes: [
    { id: "reply", type: "agent", config: { model: "fake:Hello." } },
    { id: "end", type: "end", config: {} },
  ],
  edges: [{ source: "reply", target: "end" }],
};
export const CONFIGS = {
  agents: { model: "fake:Hello." },
  tools: { method: "POST", url: "https://crm.example.com/notes" },
  providers: { type: "openai-compatible", base_url: "https://models.example.com/v1" },
  mcpServers: { url: "https://mcp.example.com/mcp" },
};
export const TABLE = { task_text: "Talk.", seat_agent_ids: ["desk"] };
const DOCUMENT = {
  openapi: "3.1.0",
  info: { title: "CRM", version: "1" },
  servers: [{ url: "https://crm.example.com" }],
  paths: { "/notes": { get: { operationId: "notes", responses: { 200: { description: "Notes" } } } } },
};

const definitionRows = (group, readers = READERS) => ({
  [`${group}.create`]: [BUILDERS, { status: 201, body: ({ name }) => ({ name, config: CONFIGS[group] }) }],
  [`${group}.list`]: [readers, { lists: group }],
  [`${group}.get`]: [readers, { on: group }],
  [`${group}.replace`]: [BUILDERS, { on: group, body: { config: CONFIGS[group] } }],
  [`${group}.update`]: [BUILDERS, { on: group, body: { config: {} } }],
  [`${group}.delete`]: [BUILDERS, { on: group }],
});

const secretRows = (group, roles) => ({
  [`${group}.create`]: [roles, { status: 201, body: ({ name }) => ({ name, value: "a secret value" }) }],
  [`${group}.list`]: [roles, { lists: group }],
  // Setting a name makes the secret, in one's own workspace.
  [`${group}.set`]: [roles, { on: group, body: { value: "a secret value" }, stranger: 200 }],
  // Of the builders, only the one who set a workspace's secret may.
  [`${group}.update`]: [roles === BUILDERS ? ADMINS : roles, { on: group, body: { add_origins: ["https://a.test"] } }],
  [`${group}.delete`]: [roles, { on: group }],
});

/**
 * By `operationId`: the roles that may call it, and how to call it. All other roles get 403, and so does an actor
 * unless `actors` is set. `on` names the thing whose ids fill the path, and `lists` one that the reply must show.
 */
export const ROUTE_TABLE = {
  "runs.create": [STARTERS, { actors: true, status: 201, body: { agent: "desk", input: "Go." }, stranger: 404 }],
  "runs.list": [ROLES, { ...OWN, lists: "run" }],
  "runs.get": [ROLES, { ...OWN, on: "run" }],
  "runs.events": [ROLES, { ...OWN, on: "run" }],
  "runs.journal": [ROLES, { ...OWN, on: "run" }],
  "runs.actions": [ROLES, { ...OWN, on: "run" }],
  "runs.resume": [
    [...APPROVERS, "caller"],
    { ...OWN, on: "run", body: ({ approval_id }) => ({ decisions: [{ approval_id, ...APPROVE }] }) },
  ],
  "runs.cancel": [STARTERS, { ...OWN, on: "run" }],
  "approvals.list": [ROLES, { ...OWN, lists: "approval" }],
  "approvals.get": [ROLES, { ...OWN, on: "approval" }],
  "approvals.preview": [[...APPROVERS, "caller"], { ...OWN, on: "approval", body: { args: {} } }],
  // It reports a refusal for each approval, so whoever may decide any gets 200.
  "approvals.decideMany": [
    [...APPROVERS, "builder", "caller"],
    { actors: true, body: { decisions: [{ approval_id: "apr_none", ...APPROVE }] } },
  ],
  "approvals.decide": [[...APPROVERS, "caller"], { ...OWN, on: "approval", body: APPROVE }],
  "actions.list": [ROLES, { ...OWN, lists: "action" }],
  "actions.get": [ROLES, { ...OWN, on: "action" }],
  "actions.undo": [[...APPROVERS, "caller"], { ...OWN, on: "undoable", status: 201, body: {} }],
  "runs.undo": [[...APPROVERS, "caller"], { ...OWN, on: "undoableRun", status: 201, body: {} }],
  "actions.resolve": [APPROVERS, { on: "action", body: { outcome: "abandon" } }],
  "threads.list": [ROLES, { ...OWN, lists: "thread" }],
  "threads.get": [ROLES, { ...OWN, on: "thread" }],
  "threads.delete": [STARTERS, { ...OWN, on: "thread" }],
  events: [ROLES, { actors: true }],
  stats: [READERS],
  overview: [READERS],

  "auth.register": [ROLES, { open: true, status: 201, body: ({ email }) => ({ email, password: PASSWORD }) }],
  "auth.login": [ROLES, { open: true, body: { email: "viewer@example.com", password: PASSWORD } }],
  "auth.logout": [ROLES],
  "auth.me": [ROLES],
  "auth.options": [ROLES, { open: true }],
  "auth.changePassword": [ROLES, { body: { current_password: PASSWORD, password: PASSWORD } }],
  "auth.resetPassword": [[], { body: { email: "viewer@example.com", password: PASSWORD }, stranger: 403 }],
  "invites.create": [ADMINS, { status: 201, body: ({ email }) => ({ email, role: "viewer" }) }],
  "invites.list": [ADMINS, { lists: "invite" }],
  "invites.delete": [ADMINS, { on: "invite" }],
  "members.list": [READERS, { lists: "member" }],
  "members.update": [ADMINS, { on: "member", body: { role: "builder" } }],
  "members.delete": [ADMINS, { on: "member" }],
  "apiKeys.create": [ROLES, { status: 201, body: { name: "a key" } }],
  "apiKeys.list": [ROLES, { lists: "key" }],
  "apiKeys.delete": [ROLES, { on: "key" }],
  "audit.head": [ADMINS],
  "audit.export": [ADMINS],
  "formerMembers.list": [READERS],
  "audit.list": [ADMINS, { lists: "invite" }],

  "wrappers.list": [READERS, { lists: "wrapper" }],
  "wrappers.delete": [ADMINS, { on: "wrapper" }],

  "roundtables.create": [BUILDERS, { status: 201, body: TABLE, stranger: 422 }],
  "roundtables.list": [ROLES, { lists: "roundtable" }],
  "roundtables.get": [ROLES, { on: "roundtable" }],
  "roundtables.update": [BUILDERS, { on: "roundtable", body: { max_rounds: 1 } }],
  "roundtables.delete": [BUILDERS, { on: "roundtable" }],
  "roundtables.run": [STARTERS, { actors: true, status: 201, on: "roundtable" }],

  ...definitionRows("agents", ROLES),
  ...definitionRows("tools"),
  ...definitionRows("providers"),
  // With a model's name, it would call the provider. `test/models/probe.test.ts` does that.
  "providers.test": [BUILDERS, { on: "providers", body: { model: "" }, status: 400, stranger: 400 }],
  ...definitionRows("mcpServers"),
  "mcpServers.test": [BUILDERS, { on: "mcpServers", body: { x: 1 }, status: 400, stranger: 400 }],
  "tools.list": [ROLES, { lists: "tools" }],
  "tools.previewImport": [BUILDERS, { body: { document: DOCUMENT } }],
  "tools.import": [BUILDERS, { status: 201, body: ({ name }) => ({ document: DOCUMENT, prefix: name }) }],
  "agents.tools": [ROLES, { on: "agents" }],
  ...secretRows("secrets", BUILDERS),
  ...secretRows("mySecrets", ROLES),
  // No server here uses OAuth. Who may sign in to one is tested with the sign-ins.
  "signIns.list": [ROLES],
  "signIns.start": [ROLES, { on: "mcpServers", status: 404 }],
  "signIns.finish": [ROLES, { body: { query: "state=1" }, status: 400 }],
  "signIns.delete": [ROLES, { on: "mcpServers", status: 404 }],
  "policy.get": [READERS],
  "policy.set": [ADMINS, { body: { rules: [] } }],
  "policy.suggest": [READERS],
  "policy.test": [READERS, { body: { policy: {} } }],

  "projects.create": [BUILDERS, { status: 201, body: { name: "Desk" } }],
  "projects.list": [READERS, { lists: "project" }],
  "projects.get": [READERS, { on: "project" }],
  "projects.update": [BUILDERS, { on: "project", body: { name: "Desk" } }],
  "projects.delete": [BUILDERS, { on: "project" }],
  // This is a start. An approver may send `resume`: see test/projects/people.test.ts.
  "projects.run": [STARTERS, { actors: true, on: "workflow", body: { input: "Hi", stream: false } }],
  "workflows.create": [BUILDERS, { on: "project", status: 201, body: { name: "Reply", executable: FLOW } }],
  "workflows.list": [READERS, { on: "project" }],
  "workflows.get": [READERS, { on: "workflow" }],
  "workflows.update": [BUILDERS, { on: "workflow", body: { executable: FLOW } }],
  "workflows.delete": [BUILDERS, { on: "workflow" }],
  "workflows.versions": [READERS, { on: "workflow" }],
  "workflows.version": [READERS, { on: "workflow" }],
  "workflows.restore": [BUILDERS, { on: "workflow" }],
  "workflows.all": [READERS, { lists: "anyWorkflow" }],
  "workflows.find": [READERS, { on: "anyWorkflow" }],
  "workflows.check": [BUILDERS, { body: { executable: FLOW } }],
  "workflows.schema": [READERS],
  "runs.workflow": [READERS, { on: "workflowRun" }],
  "triggers.list": [READERS, { lists: "hook" }],
  // No credential stands in for a signature.
  "hooks.deliver": [ROLES, { open: true, on: "hook", status: 401, stranger: 401 }],
  "callbacks.deliver": [ROLES, { open: true, on: "hook", status: 401, stranger: 401 }],
  "channels.list": [READERS],

  "runners.list": [READERS],
  "plugins.set": [ADMINS, { on: "plugin", body: { enabled: true }, stranger: 200 }],
  "agents.debug": [BUILDERS, { on: "runnerAgent", body: { text: "Hi", wait: 0 } }],

  "chat.complete": [STARTERS, { actors: true, body: { model: "desk", messages: [SAID] }, stranger: 404 }],
  "chat.completion": [STARTERS, { ...OWN, on: "completion" }],
  "chat.models": [STARTERS, { actors: true, lists: "agents" }],
  "chat.model": [STARTERS, { actors: true, on: "agents" }],
  "chat.agUi": [STARTERS, { actors: true, on: "chat", body: ({ chat }) => ({ threadId: chat, ...AG_UI }) }],
  "chat.send": [STARTERS, { actors: true, on: "chat", body: ({ chat }) => ({ id: chat, messages: [TYPED] }) }],
  // A chat's id is its caller's own choice, so to anyone else it names an empty chat.
  "chat.stream": [STARTERS, { actors: true, on: "chat", status: 204 }],
  "chat.messages": [STARTERS, { actors: true, on: "chat" }],

  // Of the callers, only a key that was made for the app may.
  "guard.propose": [ADMINS, { body: { app: "billing", tool: { name: "refund" }, args: {} } }],
  "guard.list": [READERS, { query: "?app=billing&session=desk", lists: "guarded" }],
  "guard.undos": [ADMINS, { query: "?app=billing" }],
  "guard.get": [READERS, { on: "guarded" }],
  "guard.claim": [ADMINS, { on: "guarded", body: CLAIM }],
  "guard.heartbeat": [ADMINS, { on: "guarded", body: CLAIM }],
  "guard.report": [ADMINS, { on: "guarded", body: { outcome: "succeeded" } }],
  "guard.reconcile": [ADMINS, { on: "guarded", body: { attempt: 1, happened: true } }],

  "grants.list": [ROLES, { ...OWN, lists: "grant" }],
  "grants.revoke": [[...APPROVERS, "caller"], { ...OWN, on: "grant" }],
  "hold.get": [ROLES],
  "hold.place": [ADMINS, { body: { agent: "nobody" }, status: 404, stranger: 404 }],
  "hold.lift": [ADMINS, { status: 409, stranger: 409 }],
  "budget.get": [READERS],
  "budget.set": [ADMINS, { body: { tokens: 1_000_000 } }],
};
