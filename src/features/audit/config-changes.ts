// A change of the config file is a change of settings too. Each start compares the file with what the last one noted.

import { withoutSecrets } from "../../adapters/credentials.js";
import { fieldChanges, policyChanges } from "../../api/setting-changes.js";
import type { Config } from "../../catalogue/config.js";
import type { Ambient } from "../../core/model/ambient.js";
import { type AuditRecord, BY_CONFIG, type SettingChange } from "../../core/model/audit.js";
import { DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import { nextEntity, SYSTEM_WORKSPACE } from "../../core/model/entity.js";
import type { Store } from "../../core/store/store.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import type { Json, JsonObject } from "../../lib/json.js";
import { compileSchema } from "../../lib/json-schema/schema.js";

const NOTED = { workspace_id: SYSTEM_WORKSPACE, kind: "config", id: "last_start" };

interface Noted {
  policy: Json;
  /** By a name such as "tool refund": a short digest of each field, so that no credential is stored. */
  definitions: Record<string, JsonObject>;
}

/** A function's code is not compared: it depends on all that the function calls. */
function plain(value: unknown): Json {
  if (Object(value) !== value) return (value ?? null) as Json;
  if ("~standard" in Object(value)) return compileSchema(value as JsonObject).json_schema;
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return value.map(plain);
  const given = Object.entries(value as object).filter(([, inner]) => inner !== undefined);
  return Object.fromEntries(given.map(([name, inner]) => [name, plain(inner)]));
}

function noteOf({ policy, tools, agents, mcp_servers, guarded_apps }: Config, { redact }: Ambient): Noted {
  const safe = (value: unknown) => withoutSecrets(plain(value), redact);
  const digested = (fields: object) =>
    Object.fromEntries(
      Object.entries(safe(fields) as JsonObject).map(([name, value]) => [name, digest(value).slice(0, 12)]),
    );
  // A new token is no new tool.
  const servers = Object.entries(mcp_servers).map(([name, { env = {}, headers = {}, oauth, ...rest }]) => {
    const names = { env: Object.keys(env).sort(), headers: Object.keys(headers).sort(), oauth: Boolean(oauth) };
    return [name, { ...rest, ...names }] as const;
  });
  const groups = {
    tool: tools.map((tool) => [tool.name, tool] as const),
    agent: Object.entries(agents),
    "MCP server": servers,
    "guarded app": Object.entries(guarded_apps),
  };
  const definitions = Object.entries(groups).flatMap(([kind, named]) =>
    named.map(([name, fields]) => [`${kind} ${name}`, digested(fields)]),
  );
  return { policy: safe(policy), definitions: Object.fromEntries(definitions) };
}

function changesBetween(before: Noted, after: Noted): SettingChange[] {
  const definitions = fieldChanges(before.definitions, after.definitions).map(({ what, from, to }) => {
    if (from === null || to === null) return { what: `${what} was ${from === null ? "added" : "removed"}` };
    return {
      what: `${what}: ${fieldChanges(from, to)
        .map((field) => field.what)
        .join(", ")}`,
    };
  });
  return [...policyChanges(before.policy, after.policy), ...definitions];
}

/** Call it before any run goes on, so that the entry comes before all that the new config allows. */
export async function auditConfig(store: Store, config: Config, ambient: Ambient, isCommand: boolean): Promise<void> {
  const noted = noteOf(config, ambient);
  // Of nodes that start together, one stores the entry. The others conflict, and then find nothing new.
  for (;;) {
    const stored = await store.in(NOTED.workspace_id).entity<Noted>(NOTED.kind, NOTED.id);
    const changes = stored ? changesBetween(stored.body, noted) : [];
    if (stored && changes.length === 0) return;
    const nowMs = Math.floor(ambient.clock.now());
    const entry = (): AuditRecord => ({
      workspace_id: DEFAULT_WORKSPACE,
      id: ambient.newId("aud"),
      at: isoTime(nowMs),
      operation: "config.change",
      target: BY_CONFIG,
      by: BY_CONFIG,
      email: null,
      via: isCommand ? "cli" : "start",
      api_key_id: null,
      actor_id: null,
      details: { changes },
    });
    const put = [nextEntity(stored, NOTED, noted)];
    const change = stored
      ? { workspace_id: DEFAULT_WORKSPACE, put, audit: [entry()] }
      : { workspace_id: SYSTEM_WORKSPACE, put };
    if (!(await store.commit([change], { nowMs, taker: null }))[0]) return;
    await store.cluster?.catchUp();
  }
}
