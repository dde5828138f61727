import { z } from "zod";
import { commitOnce, deletion, joinRows } from "../../api/commit-once.js";
import {
  BUILDERS,
  baseVersionShape,
  byNameSchema,
  type Call,
  checkBaseVersion,
  isAdmin,
  nextCursorSchema,
  operation,
  pageByName,
  READERS,
  versionOf,
  versionSchema,
} from "../../api/operation.js";
import type { Names } from "../../catalogue/config.js";
import { checkStored } from "../../catalogue/config-meaning.js";
import { notFound } from "../../catalogue/pins.js";
import type { DefinitionKind } from "../../catalogue/stored-definitions.js";
import { ROLES } from "../../core/model/caller.js";
import { changedEntity, type Entity, newEntity } from "../../core/model/entity.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { policySchema } from "../../core/model/rules.js";
import { SIGN_IN, signInId } from "../../core/model/sign-in.js";
import { OnceoverError } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { invalidDefinition, quote } from "../../lib/problems.js";
import { jsonObjectSchema } from "../../lib/schemas.js";
import { unfitApprovers, warningsShape } from "../policy/index.js";
import { authorizeEdits, hookLoosenings, loosenings } from "./rights.js";

const LABELS = { agent: "agent", tool: "tool", provider: "provider", mcp_server: "MCP server" };

const definitionSchema = z.object({
  id: z.string(),
  name: z.string(),
  source: z.enum(["api", "config"]),
  config: jsonObjectSchema,
  version: versionSchema.nullable(),
  ...warningsShape,
});
type View = z.output<typeof definitionSchema>;
type Listing<Kind extends DefinitionKind> = Record<`${Kind}s`, View[]> & { next_cursor: string | null };

/** A definition of the config file has no entity. */
interface Definition {
  name: string;
  config: JsonObject;
  entity?: Entity;
}

function viewOf({ name, config, entity }: Definition): View {
  return { id: name, name, source: entity ? "api" : "config", config, version: entity ? versionOf(entity) : null };
}

async function allOf({ catalogue }: Call<"catalogue">, kind: DefinitionKind): Promise<Definition[]> {
  const stored = [...(await catalogue.entities.all<JsonObject>(kind)).values()].filter(
    ({ id }) => !catalogue.file.claims(kind, id),
  );
  return [
    ...catalogue.file.shown(kind).map(([name, config]) => ({ name, config })),
    ...stored.map((entity) => ({ name: entity.id, config: entity.body, entity })),
  ];
}

async function find(call: Call<"catalogue">, kind: DefinitionKind, wanted = call.id): Promise<View> {
  const all = await allOf(call, kind);
  const found = all.find(({ name }) => name === wanted);
  if (!found) {
    const known = all.map(({ name }) => name);
    throw notFound(LABELS[kind], wanted, known);
  }
  // A caller may read an agent, but not who the members are.
  const mayWarn = kind === "agent" && call.caller.member.role !== "caller";
  const agent = mayWarn && policySchema.safeParse(found.config.policy).data;
  return { ...viewOf(found), ...(agent && (await unfitApprovers(call, { agent }))) };
}

export function checkNotFixed({ catalogue }: Call<"catalogue">, kind: DefinitionKind, name: string): void {
  if (!catalogue.file.claims(kind, name)) return;
  const message = `The name ${quote(name)} is built in, or belongs to the config file or the environment.`;
  throw new OnceoverError("conflict", `${message} Change it there, or choose another name.`);
}

async function needStored(call: Call<"catalogue">, kind: DefinitionKind): Promise<Entity<JsonObject>> {
  const entity = await call.reader.entity<JsonObject>(kind, call.id);
  if (entity) return entity;
  checkNotFixed(call, kind, call.id);
  throw notFound(`stored ${LABELS[kind]}`, call.id, (await call.catalogue.entities.all(kind)).keys());
}

/** What is wrong with a definition. Rejects if it is valid, but is not this caller's to make. */
export async function problemsOf(call: Call<"catalogue">, kind: DefinitionKind, sent: Definition, names: Names) {
  const checked = await checkStored(kind, sent.name, sent.config, names);
  if (!checked.ok) return checked.problems;
  if (isAdmin(call.caller)) return [];
  const ways = new Set(loosenings(kind, sent.name, checked.value, await call.catalogue.policy()));
  for (const way of await hookLoosenings(call, kind, sent.name, checked.value)) ways.add(way);
  if (ways.size > 0) throw new OnceoverError("forbidden", `Only an admin or owner can ${[...ways].join(", or ")}.`);
  return [];
}

async function checkDefinition(call: Call<"catalogue">, kind: DefinitionKind, sent: Definition): Promise<void> {
  checkNotFixed(call, kind, sent.name);
  const problems = await problemsOf(call, kind, sent, await call.catalogue.names());
  if (problems.length > 0) throw invalidDefinition(problems);
}

/** Makes the config to store from the stored one and the one that was sent. */
type Edit = (before: JsonObject, sent: JsonObject) => JsonObject;

/** The same operations for each kind of definition. */
export function definitionOperations<Kind extends DefinitionKind, Path extends string>(kind: Kind, path: Path) {
  const label = LABELS[kind];
  const readers = kind === "agent" ? ROLES : READERS;

  const editOperation = (method: "PUT" | "PATCH", summary: string, next: Edit) =>
    operation(method, `${path}/{id}`, {
      summary,
      uses: ["catalogue", "commit", "store"],
      roles: BUILDERS,
      input: z.strictObject({ name: z.string().optional(), config: jsonObjectSchema, ...baseVersionShape }),
      output: definitionSchema,
      async handle(call, { name, config: sent, base_version }) {
        if (name !== undefined && name !== call.id) {
          throw invalidDefinition([
            { path: ["name"], message: "a name cannot change. Create another, and delete this one." },
          ]);
        }
        await commitOnce(call, call.id, async () => {
          const before = await needStored(call, kind);
          checkBaseVersion(`The ${label} ${quote(call.id)}`, versionOf(before), base_version);
          const config = next(before.body, sent);
          await checkDefinition(call, kind, { name: call.id, config });
          const rights = await authorizeEdits(call, kind, [{ name: call.id, before: before.body, after: config }]);
          return joinRows([{ put: [changedEntity(before, config)] }, rights]);
        });
        return find(call, kind);
      },
    });

  return {
    create: operation("POST", path, {
      summary: `Store a new ${label}`,
      uses: ["catalogue", "commit", "store"],
      roles: BUILDERS,
      input: z.strictObject({ name: z.string(), config: jsonObjectSchema }),
      output: definitionSchema,
      creates: true,
      async handle(call, { name, config }) {
        await commitOnce(call, name, async () => {
          await checkDefinition(call, kind, { name, config });
          if (await call.reader.entity(kind, name)) {
            throw new OnceoverError("conflict", `The ${label} ${quote(name)} exists. Replace it with PUT.`);
          }
          const { put } = await authorizeEdits(call, kind, [{ name, after: config }]);
          return { put: [newEntity({ workspace_id: call.caller.workspace_id, kind, id: name }, config), ...put] };
        });
        return find(call, kind, name);
      },
    }),
    list: operation("GET", path, {
      summary: `List the ${label}s`,
      uses: ["catalogue"],
      roles: readers,
      input: byNameSchema,
      output: z.object({ [`${kind}s`]: z.array(definitionSchema), next_cursor: nextCursorSchema }) as z.ZodType,
      async handle(call, page) {
        const { items, next_cursor } = pageByName(await allOf(call, kind), page);
        return { [`${kind}s`]: items.map(viewOf), next_cursor } as Listing<Kind>;
      },
    }),
    get: operation("GET", `${path}/{id}`, {
      summary: `Get one ${label}, as it was sent`,
      uses: ["catalogue"],
      roles: readers,
      output: definitionSchema,
      handle: (call) => find(call, kind),
    }),
    replace: editOperation("PUT", `Replace a stored ${label}`, (_before, sent) => sent),
    update: editOperation("PATCH", `Change some keys of a stored ${label}; null removes a key`, (before, sent) =>
      Object.fromEntries(Object.entries({ ...before, ...sent }).filter(([, value]) => value !== null)),
    ),
    delete: deletion(`${path}/{id}`, {
      summary: `Delete a stored ${label}`,
      uses: ["catalogue", "store"],
      roles: BUILDERS,
      async plan(call) {
        const before = await needStored(call, kind);
        const { remove } = await authorizeEdits(call, kind, [{ name: call.id, before: before.body }]);
        const signIns = kind === "mcp_server" ? await call.reader.entities(SIGN_IN, {}, EVERYTHING) : [];
        return { remove: [before, ...remove, ...signIns.filter(({ id }) => id.startsWith(signInId(call.id)))] };
      },
    }),
  };
}
