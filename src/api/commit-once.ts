import { withoutSecrets } from "../adapters/credentials.js";
import { SECRET_ORIGINS } from "../catalogue/secret-origins.js";
import type { AuditEntry, AuditRecord } from "../core/model/audit.js";
import type { Caller } from "../core/model/caller.js";
import type { Change, Rows } from "../core/model/change.js";
import type { Entity } from "../core/model/entity.js";
import { isoTime } from "../lib/clock.js";
import { OnceoverError } from "../lib/errors.js";
import type { Json, JsonObject } from "../lib/json.js";
import { type Call, deletedSchema, type Operation, operation, type Resource } from "./operation.js";
import { CHANGES_BY_KIND } from "./setting-changes.js";

// Each round has a winner, so this is how many requests may race for one row.
const MOST_ROUNDS = 200;

interface Plan extends Omit<Change, "workspace_id"> {
  /** Whom the audit log names, if the caller is not known until the plan is made. */
  author?: Caller;
  /** What the audit entry says besides. It must hold no secret. */
  details?: JsonObject;
}

/**
 * Reads, plans and commits a request's change, and gives `resultId`. After a conflict it plans again, so the
 * loser of a race gets the error that the new state calls for. A request whose idempotency key has landed
 * changes nothing, and gets the first one's id. Every change but the start of a run is audited in its commit.
 */
export async function commitOnce(
  call: Call<"commit">,
  resultId: string | (() => string),
  plan: () => Promise<Plan>,
): Promise<string> {
  const { workspace_id } = call.caller;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const earlier = await earlierResult(call);
    if (earlier !== undefined) return earlier;
    let rows: Plan;
    try {
      rows = await plan();
    } catch (error) {
      // The state that refuses this request may be the work of its own twin.
      const twin = await earlierResult(call);
      if (twin !== undefined) return twin;
      throw error;
    }
    const result_id = typeof resultId === "string" ? resultId : resultId();
    const request = call.request && { ...call.request, result_id };
    const change = { workspace_id, request, ...(rows.start ? rows : await audited(call, result_id, rows)) };
    if ((await call.commit(change, "refusable")) === null) return result_id;
  }
  throw new OnceoverError("conflict", "Other requests kept changing the same thing. Nothing was changed; try again.");
}

interface Deletion<Used extends Resource> extends Pick<Operation, "summary" | "roles" | "actors"> {
  uses?: readonly Used[];
  plan: (call: Call<NoInfer<Used>>) => Promise<Plan>;
}

/** An operation that deletes what the last parameter of its path names. */
export function deletion<const Path extends string, const Used extends Resource = never>(
  path: Path,
  { plan, uses = [], ...rest }: Deletion<Used>,
) {
  return operation("DELETE", path, {
    ...rest,
    uses: [...uses, "commit"] as Resource[],
    output: deletedSchema,
    async handle(call) {
      const id = Object.values(call.params).at(-1) ?? "";
      await commitOnce(call, id, () => plan(call));
      return { id, deleted: true as const };
    },
  });
}

/** The commit lands only on the version before the plan's, so what this reads is what the change replaces. */
async function settingChanges(call: Call & Partial<Call<"catalogue">>, target: string, { put, remove }: Rows) {
  const isSubject = ({ workspace_id, kind, id }: Entity) =>
    id === target && workspace_id === call.caller.workspace_id && kind in CHANGES_BY_KIND;
  const after = put?.find(isSubject);
  const before = after ? await call.reader.entity(after.kind, after.id) : remove?.find(isSubject);
  const changes = CHANGES_BY_KIND[(after ?? before)?.kind ?? ""]?.(before?.body as Json, after?.body as Json);
  if (!changes?.length) return undefined;
  return call.catalogue ? withoutSecrets(changes, call.catalogue.redact) : changes;
}

/** The id of the audit entry also serves as the incarnation of whatever the change makes. */
async function audited(
  call: Call,
  target: string,
  { author = call.caller, details: own, ...rows }: Plan,
): Promise<Plan> {
  const changes = await settingChanges(call, target, rows);
  const details = { ...describeChange(call, author, target, rows), ...(changes && { changes }), ...own };
  const entry = auditEntry(call, author, { operation: call.name, target, details });
  const put = (rows.put ?? []).map((entity) => (entity.version === 0 ? { ...entity, incarnation: entry.id } : entity));
  return Object.assign(rows, { put, audit: [...(rows.audit ?? []), entry] });
}

export async function earlierResult({ reader, request }: Call): Promise<string | undefined> {
  const earlier = request && (await reader.request(request.key));
  if (earlier && earlier.fingerprint !== request.fingerprint) {
    throw new OnceoverError(
      "idempotency_conflict",
      "This Idempotency-Key was used for another request. Use a new key.",
    );
  }
  return earlier?.result_id;
}

/** The only fields of a request that are logged. Any other may hold a secret. */
const LOGGED_FIELDS = [
  "decision",
  "outcome",
  "email",
  "name",
  "role",
  "groups",
  "can_act_as",
  "app",
  "origins",
  "add_origins",
  "remove_origins",
];
/** These change along with the thing that a request is about. */
const UNLISTED = ["workspace", SECRET_ORIGINS];
const LABEL_BY_KIND: Record<string, string> = { member: "email", invite: "email", api_key: "name" };

export function auditEntry(
  { ambient }: Call,
  { workspace_id, member, actor, proof, via }: Caller,
  event: Pick<AuditEntry, "operation" | "target" | "details">,
): AuditRecord {
  return {
    id: ambient.newId("aud"),
    at: isoTime(ambient.clock.now()),
    ...event,
    by: member.id,
    // The server's key is the same member as the first owner, but anyone who runs the server may have it.
    email: proof?.kind === "operator" ? null : member.email,
    via,
    api_key_id: proof?.kind === "api_key" ? proof.id : null,
    actor_id: actor?.id ?? null,
    workspace_id,
  };
}

/** Names what a request changed, and never what it changed it to. */
export function describeChange({ input }: Call, { workspace_id }: Caller, target: string, rows: Rows): JsonObject {
  const details: JsonObject = {};
  for (const field of LOGGED_FIELDS)
    if (input[field] !== undefined) details[field] = input[field] as JsonObject[string];
  for (const [label, entities = []] of [
    ["stored", rows.put],
    ["removed", rows.remove],
  ] as const) {
    const ours = entities.filter((entity) => entity.workspace_id === workspace_id && !UNLISTED.includes(entity.kind));
    if (ours.length > 0) details[label] = ours.map(({ kind, id }) => `${kind}:${id}`);
  }
  // Once one of these is removed, nothing else says whose its id was.
  const subject = [...(rows.put ?? []), ...(rows.remove ?? [])].find(({ id }) => id === target);
  const label = subject && LABEL_BY_KIND[subject.kind];
  if (label) details[label] = (subject.body as JsonObject)[label] ?? null;
  const decided = rows.approvals?.filter(({ id, version }) => id !== target && version > 0) ?? [];
  if (decided.length > 0) {
    details.approvals = Object.fromEntries(
      decided.map(({ id, decisions }) => [id, decisions.at(-1)?.decision ?? null]),
    );
  }
  return details;
}

export interface EntityRows {
  put: Entity[];
  remove: Entity[];
}

export function joinRows(parts: Partial<EntityRows>[]): EntityRows {
  return { put: parts.flatMap(({ put = [] }) => put), remove: parts.flatMap(({ remove = [] }) => remove) };
}
