import { z } from "zod";
import type { Catalogue, Catalogues } from "../catalogue/catalogue.js";
import type { Gate } from "../core/gate/gate.js";
import type { Ambient } from "../core/model/ambient.js";
import { type Actor, actorSchema, type Caller, includesRole, ROLES, type Role } from "../core/model/caller.js";
import type { Change, Conflict } from "../core/model/change.js";
import type { Entity } from "../core/model/entity.js";
import type { Limits } from "../core/model/limits.js";
import type { Page, Whose, WorkspaceReader } from "../core/model/reader.js";
import type { Store } from "../core/store/store.js";
import { digest } from "../lib/digest.js";
import { OnceoverError } from "../lib/errors.js";
import { type Fitted, PAGE_ROOM } from "../lib/json.js";
import { check, formatProblem, quote } from "../lib/problems.js";
import type { Links } from "./links.js";
import type { OpenStreams } from "./overload.js";
import type { Perform } from "./perform.js";
import type { Route } from "./route.js";
import type { Watcher } from "./watcher.js";

/** What a process has one of. A feature adds its own to this interface, and sets it when it opens. */
export interface Services {
  ambient: Ambient;
  limits: Limits;
  store: Store;
  catalogues: Catalogues;
  gate: Gate;
  links: Links;
  watcher: Watcher;
  streams: OpenStreams;
  /** For a feature that does what another operation does, with all its checks. */
  perform: Perform;
  /** A request's own change is "refusable": it is turned away if too many are waiting for the store. */
  commit(change: Change, refusable?: "refusable"): Promise<Conflict | null>;
}

export interface RawRequest {
  body: Uint8Array;
  headers: Record<string, string>;
}

type Resources = Omit<Services, "ambient" | "limits"> & { catalogue: Catalogue };
export type Resource = keyof Resources;

/** One request, as a handler sees it: with the resources that it says it uses, and no others. */
export type Call<Used extends Resource = never> = Asked & Pick<Resources, Used>;

interface Asked extends Pick<Services, "ambient" | "limits"> {
  /** The operation's name, and its checked input. */
  name: string;
  input: Record<string, unknown>;
  caller: Caller;
  /** The client's network address, if the door knows it. */
  address: string | undefined;
  reader: WorkspaceReader;
  /** The route's parameters. */
  params: Record<string, string>;
  /** The first of them. */
  id: string;
  /** Present for a raw route. */
  raw: RawRequest | undefined;
  /** Fires when the caller has gone. It ends a wait or a stream, and never a run. */
  signal: AbortSignal | undefined;
  idempotency_key: string | undefined;
  /** What is stored of a request that has an idempotency key. */
  request: { key: string; fingerprint: string } | undefined;
}

/** For a door whose protocol is not an operation's. */
export function bareCall(
  services: Services,
  caller: Caller,
  name: string,
  address: string | undefined,
  signal: AbortSignal,
): Call<Resource> & { signal: AbortSignal } {
  const reader = services.store.in(caller.workspace_id);
  const catalogue = services.catalogues(caller.workspace_id);
  const nothing = { input: {}, params: {}, id: "", raw: undefined, idempotency_key: undefined, request: undefined };
  return { ...services, ...nothing, caller, name, address, signal, reader, catalogue };
}

export interface Operation<Input extends z.ZodObject = z.ZodObject, Result = unknown> extends Route {
  summary: string;
  /** What its handler is given, besides the request and a reader of the workspace. */
  uses?: readonly Resource[];
  roles: readonly Role[];
  /** An app's own users may call it too. Its handler must then keep to what `need` and `confinementOf` allow. */
  actors?: true;
  /** A key that was made for one guarded app may call it. Such a key may call nothing else. */
  apps?: true;
  input: Input;
  /** Absent if the reply is always a stream of events. */
  output?: z.ZodType;
  /** The reply is 201. */
  creates?: true;
  /** The reply is 202. */
  accepts?: true;
  /** It ends or unblocks work that is under way, so no limit on load refuses it. */
  unblocks?: true;
  /** Its reply may be held although it has no `wait`. */
  waits?: true;
  handle(call: Call<Resource>, input: z.output<Input>): Promise<Result>;
}

export function statusOf({ creates, accepts }: Operation): number {
  return creates ? 201 : accepts ? 202 : 200;
}

export const noInput = z.strictObject({});
export const deletedSchema = z.object({ id: z.string(), deleted: z.literal(true) });

/**
 * A handler must return what its output schema describes, or events. A raw route's may return a whole `Response`.
 * The route's types stay literal, so that the type of the library's method can be worked out from them.
 */
export function operation<
  const Path extends string,
  Output extends z.ZodType,
  Result extends z.output<Output> | AsyncIterable<unknown> | Response,
  Input extends z.ZodObject = typeof noInput,
  const Used extends Resource = never,
  Streams extends boolean = false,
  Raw extends boolean = false,
>(
  method: Route["method"],
  path: Path,
  definition: Omit<Operation, "method" | "path" | "input" | "handle"> & {
    input?: Input;
    output?: Output;
    uses?: readonly Used[];
    streams?: Streams;
    raw?: Raw;
    // A property, since the compiler checks a method's parameters only loosely.
    handle: (call: Call<NoInfer<Used>>, input: z.output<Input>) => Promise<Result>;
  },
) {
  const whole: object = { method, path, input: noInput, ...definition };
  return whole as Operation<Input, Result> & { path: Path; streams: NoInfer<Streams>; raw: NoInfer<Raw> };
}

export const ADMINS: readonly Role[] = ["owner", "admin"];
export const BUILDERS: readonly Role[] = ["owner", "admin", "builder"];
export const READERS = ROLES.filter((role) => role !== "caller");
export const STARTERS: readonly Role[] = ["owner", "admin", "builder", "caller"];
export const RESOLVERS: readonly Role[] = ["owner", "admin", "approver"];
/** Each approval says who may decide it. */
export const DECIDERS = ROLES.filter((role) => role !== "viewer");

export const MOST_WAIT_SECONDS = 3600;

export const waitShape = {
  wait: z
    .number()
    .nonnegative()
    .max(MOST_WAIT_SECONDS)
    .optional()
    .describe("Seconds to hold the reply until the run waits or ends."),
};

type Kind = "run" | "action" | "approval" | "thread";
type RecordOf<Name extends Kind> = NonNullable<Awaited<ReturnType<WorkspaceReader[Name]>>>;

export function unknownId(kind: string, id: string): OnceoverError {
  return new OnceoverError("not_found", `There is no ${kind} ${quote(id)} in this workspace. Check the id.`);
}

/** What the caller may not see is as absent as what does not exist. */
export async function need<Name extends Kind>(call: Call, kind: Name, id = call.id): Promise<RecordOf<Name>> {
  const record = await call.reader[kind](id);
  if (!record || !(await isVisible(call.reader, call.caller, record))) throw unknownId(kind, id);
  return record as RecordOf<Name>;
}

const NOT_A_TIME = "expected an ISO 8601 date or time, such as 2026-01-31 or 2026-01-31T09:00:00Z";

// With an offset, a time can fall in the year 10000, whose text would sort first.
const LAST_MS = Date.parse("9999-12-31T23:59:59.999Z");
// Stored times are compared as text, so a bound is rewritten in their form.
export const boundSchema = z
  .union([z.iso.datetime({ offset: true, error: NOT_A_TIME }), z.iso.date(NOT_A_TIME)], NOT_A_TIME)
  .transform((time) => new Date(Math.min(Date.parse(time), LAST_MS)).toISOString());

export const byNameSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(1000),
  cursor: z.string().optional(),
});

export function pageByName<Item extends { name: string }>(
  items: Item[],
  { limit, cursor = "" }: z.output<typeof byNameSchema>,
) {
  const rest = items.filter(({ name }) => name > cursor).sort((a, b) => (a.name < b.name ? -1 : 1));
  return { items: rest.slice(0, limit), next_cursor: rest.length > limit ? (rest[limit - 1]?.name ?? null) : null };
}

export function pageShape(order: Page["order"]) {
  return {
    limit: z.int().min(1).max(1000).default(100),
    cursor: z
      .string()
      .regex(/^[a-z]{3}_\w{1,64}$/, "expected the next_cursor of an earlier page")
      .optional(),
    order: z.enum(["asc", "desc"]).default(order).describe("By time of creation."),
  };
}

export const nextCursorSchema = z.string().nullable();

/** Reads one row more than asked, to learn whether another page follows. A page of large rows ends early. */
export async function readPage<Row extends { id: string }>(
  { limit, cursor, order }: Page,
  read: (page: Page) => Promise<Fitted<Row>>,
): Promise<{ rows: Row[]; next_cursor: string | null }> {
  const found = await read({ limit: limit + 1, cursor, order, room: PAGE_ROOM });
  const rows = found.slice(0, limit);
  return { rows, next_cursor: found.is_cut || found.length > limit ? (rows.at(-1)?.id ?? null) : null };
}

export const versionSchema = z.string().describe("Changes with each save. Send it as the next save's base_version.");

export const baseVersionShape = {
  base_version: z.string().optional().describe("The reply is 409 unless this is the current version."),
};

/**
 * Names one state of a stored thing, or its absence. The count of changes would not do alone: it starts again when
 * a thing is deleted and made again, and goes back when a backup is restored.
 */
export function versionOf(entity: Entity | undefined): string {
  return digest([entity?.incarnation ?? null, entity?.version ?? null, entity?.body ?? null]).slice(0, 12);
}

/**
 * Refuses a save that was made from another version. Call it in the plan of `commitOnce`, on the entity that the
 * plan replaces: the commit then lands only if that entity is still the stored one. `what` starts a sentence.
 */
export function checkBaseVersion(what: string, version: string, base: string | undefined): void {
  if (base === undefined || base === version) return;
  const message = `${what} has changed since you read it, so nothing was saved. Read it again before you save.`;
  throw new OnceoverError("conflict", message, { version });
}

export const isAdmin = ({ member }: Caller): boolean => ADMINS.includes(member.role);

export function checkIncludes({ member }: Caller, role: Role, deed: string): void {
  if (includesRole(member.role, role)) return;
  throw new OnceoverError("forbidden", `You may not ${deed}: the role ${role} has rights that ${member.role} lacks.`);
}

export function hasActingKey({ proof }: Caller): boolean {
  return proof?.kind === "api_key" && proof.can_act_as;
}

export function checkMayActAs(caller: Caller): void {
  if (caller.actor) throw new OnceoverError("forbidden", "A call made as an actor cannot name another actor.");
  if (isAdmin(caller) || hasActingKey(caller)) return;
  throw new OnceoverError("forbidden", "Naming another actor takes an admin, an owner, or a key made with can_act_as.");
}

export function checkActor(given: unknown): Actor {
  const actor = check(actorSchema, given);
  if (actor.ok) return actor.value;
  throw new OnceoverError("invalid_request", `The actor is not valid. ${actor.problems.map(formatProblem).join("\n")}`);
}

/** The guarded app that the caller's key was made for, if it was made for one. */
export function appOf({ proof }: Caller): string | undefined {
  return proof?.kind === "api_key" ? proof.app : undefined;
}

export function checkRole(caller: Caller, roles: readonly Role[], isOpenToActors: boolean, isOpenToApps = false): void {
  const { actor, member } = caller;
  const app = appOf(caller);
  if (app !== undefined && !isOpenToApps) {
    throw new OnceoverError("forbidden", `This key can only guard the calls of the app ${quote(app)}. Use another.`);
  }
  if (actor && !isOpenToActors) {
    throw new OnceoverError("forbidden", "This is closed to an app's actors. Call it without naming one.");
  }
  if (!roles.includes(member.role)) {
    throw new OnceoverError("forbidden", `This needs one of the roles ${roles.join(", ")}.`);
  }
}

/** Whose runs the caller is confined to. Undefined if it sees them all. */
export function confinementOf({ actor, member }: Caller): Whose | undefined {
  if (actor) return { app_actor_id: actor.id };
  return member.role === "caller" ? { started_by: member.id } : undefined;
}

/** A run, an action or an approval; or else a thread. */
type Owned = { run_id: string } | { root_run_id: string } | { id: string };

/** An action or approval goes with its run, and a thread with the run that began it. */
export async function isVisible(reader: WorkspaceReader, caller: Caller, record: Owned): Promise<boolean> {
  const whose = confinementOf(caller);
  if (!whose) return true;
  const run = await runBehind(reader, record);
  if (!run) return false;
  // An app's ids are apart from the members', so an actor who has a member's id sees nothing of theirs.
  return "started_by" in whose
    ? run.started_by === whose.started_by
    : run.acts_for && run.actor.id === whose.app_actor_id;
}

async function runBehind(reader: WorkspaceReader, record: Owned) {
  if ("root_run_id" in record) return reader.run(record.root_run_id);
  if ("run_id" in record) return reader.run(record.run_id);
  return (await reader.runs({ thread_id: record.id }, { limit: 1, order: "asc" }))[0];
}
