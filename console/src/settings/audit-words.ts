import { ROUTES } from "#routes";

const THINGS: Record<string, string> = {
  agents: "an agent",
  tools: "a tool",
  providers: "a provider",
  mcpServers: "an MCP server",
  secrets: "a secret",
  mySecrets: "a secret of their own",
  apiKeys: "an API key",
  invites: "an invite",
  members: "a member",
  projects: "a project",
  workflows: "a workflow",
  roundtables: "a roundtable",
  threads: "a thread",
  plugins: "a plugin",
  policy: "the policy",
  budget: "the budget",
};
const DEEDS: Record<string, string> = {
  create: "Added",
  replace: "Replaced",
  update: "Changed",
  set: "Set",
  delete: "Removed",
};
const PHRASES: Record<string, string> = {
  "approvals.decide": "Decided an approval",
  "actions.resolve": "Settled an uncertain action",
  "grants.revoke": "Revoked a grant",
  "workflows.restore": "Restored a workflow",
  "hold.place": "Placed a hold",
  "hold.lift": "Lifted a hold",
  "runs.cancel": "Cancelled a run",
  "tools.import": "Imported tools",
  "signIns.start": "Began a sign-in to an MCP server",
  "signIns.finish": "Signed in to an MCP server",
  "signIns.delete": "Signed out of an MCP server",
  "auth.register": "Joined",
  "auth.login": "Signed in",
  "auth.login_failed": "Failed to sign in",
  "auth.logout": "Signed out",
  "auth.changePassword": "Changed their password",
  "auth.resetPassword": "Reset a password",
};

/** An operation that has no words goes by its name. */
export function wordsFor(operation: string): string {
  const [group = "", verb = ""] = operation.split(".");
  return PHRASES[operation] ?? (THINGS[group] && DEEDS[verb] ? `${DEEDS[verb]} ${THINGS[group]}` : operation);
}

export const OPERATIONS = [...new Set([...Object.keys(PHRASES), ...Object.keys(ROUTES)])]
  .map((name): [string, string] => [name, wordsFor(name)])
  .filter(([name, words]) => name !== words)
  .sort(([, one], [, other]) => one.localeCompare(other));
