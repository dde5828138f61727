import { ROUTES } from "#routes";
import type { SettingChange } from "../../../src/core/model/audit.ts";
import { isJsonObject, type Json } from "../app/api.ts";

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
  "config.change": "Started with a changed config",
  "hold.place": "Placed a hold",
  "hold.lift": "Lifted a hold",
  "actions.undo": "Asked to undo an action",
  "runs.undo": "Asked to undo a run",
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

function wordValue(value: Json): string {
  if (Array.isArray(value)) return value.map(wordValue).join(", ") || "none";
  if (!isJsonObject(value)) return value === true ? "yes" : value === false ? "no" : String(value ?? "not set");
  const fields = Object.entries(value).map(([name, inner]) => `${name.replaceAll("_", " ")} ${wordValue(inner)}`);
  return fields.join("; ");
}

export function wordChange({ what, from, to }: SettingChange): string {
  if (from === undefined || to === undefined) return / was \w+$/.test(what) ? `The ${what}` : `Changed: ${what}`;
  if (what.startsWith("rule") && (from === null || to === null))
    return `${from === null ? "Added" : "Removed"} a rule: ${wordValue(from ?? to)}`;
  // Of a rule, only what differs.
  const part = (one: Json, other: Json) =>
    isJsonObject(one) && isJsonObject(other)
      ? wordValue(
          Object.entries(one)
            .filter(([name, inner]) => wordValue(inner) !== wordValue(other[name] ?? null))
            .map(([name, inner]) => ({ [name]: inner })),
        )
      : wordValue(one);
  return `${what.startsWith("rule") ? what : what.replaceAll("_", " ")}: ${part(from, to)} → ${part(to, from)}`;
}
