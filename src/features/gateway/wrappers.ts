import { z } from "zod";
import { WRAPPER_KIND, type WrapperRecord } from "../../adapters/tools/wrappers.js";
import { commitOnce } from "../../api/commit-once.js";
import {
  ADMINS,
  byNameSchema,
  type Call,
  deletedSchema,
  nextCursorSchema,
  operation,
  pageByName,
  READERS,
} from "../../api/operation.js";
import { notFound } from "../../catalogue/pins.js";
import { moveAction, rowsOf } from "../../core/model/action.js";
import { nextEntity } from "../../core/model/entity.js";
import { isoTime, pagesOf } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";

declare module "../../core/model/action.js" {
  interface ActionVerbs {
    tool_gone: true;
  }
}

/** A wrapper says which of its tools only read, which loosens policy. */
export const WRAPPER_ROLES = ADMINS;

const viewSchema = z.object({ id: z.string(), about: z.string(), is_connected: z.boolean() });

export const listWrappers = operation("GET", "/v1/wrappers", {
  summary: "List the MCP wrappers that have offered their tools",
  uses: ["catalogue"],
  roles: READERS,
  input: byNameSchema,
  output: z.object({ wrappers: z.array(viewSchema), next_cursor: nextCursorSchema }),
  async handle({ catalogue: { entities, wrappers } }, page) {
    const records = await entities.all<WrapperRecord>(WRAPPER_KIND);
    const all = [...records.values()].map(({ id, body }) => ({ name: id, body }));
    const { items, next_cursor } = pageByName(all, page);
    const views = items.map(({ name: id, body }) => ({
      id,
      about: body.about,
      is_connected: wrappers.connected(id, body).length > 0,
    }));
    return { wrappers: views, next_cursor };
  },
});

export const deleteWrapper = operation("DELETE", "/v1/wrappers/{id}", {
  summary: "Forget the tools of a wrapper that is away. The calls that wait for it fail",
  uses: ["catalogue", "commit"],
  roles: WRAPPER_ROLES,
  output: deletedSchema,
  async handle(call) {
    const { catalogue, reader, id: name } = call;
    await commitOnce(call, name, async () => {
      const record = await reader.entity<WrapperRecord>(WRAPPER_KIND, name);
      if (!record) throw notFound("wrapper", name, (await catalogue.entities.all(WRAPPER_KIND)).keys());
      if (catalogue.wrappers.connected(name, record.body).length === 0) return { remove: [record] };
      throw new OnceoverError("conflict", `The wrapper ${quote(name)} is connected. Close its MCP client first.`);
    });
    await wakeWaiters(call, name);
    return { id: name, deleted: true as const };
  },
});

/** Stores what a wrapper offers. */
export async function putWrapperRecord(
  call: Call<"catalogue" | "commit" | "store">,
  name: string,
  record: WrapperRecord,
): Promise<void> {
  const { catalogue, caller } = call;
  const stored = () => call.reader.entity<WrapperRecord>(WRAPPER_KIND, name);
  const isRival = catalogue.wrappers
    .connected(name, (await stored())?.body)
    .some(({ about }) => about !== record.about);
  const isDefined =
    catalogue.file.claims("mcp_server", name) ||
    (await catalogue.entities.all("mcp_server")).has(name) ||
    (await catalogue.names()).tools.some((tool) => tool?.startsWith(`${name}.`));
  if (isRival || isDefined) {
    const taker = isRival ? "a wrapper with another command" : "a server or tool of this workspace";
    throw new OnceoverError("conflict", `The name ${quote(name)} is taken by ${taker}. Choose another with --name.`);
  }
  const withLinks = (before?: WrapperRecord) =>
    call.store.cluster ? { ...record, links: before?.links ?? [] } : record;
  const known = (await stored())?.body;
  if (digest(known ?? null) === digest(withLinks(known))) return;
  const key = { workspace_id: caller.workspace_id, kind: WRAPPER_KIND, id: name };
  await commitOnce(call, name, async () => {
    const before = await stored();
    return { put: [nextEntity(before, key, withLinks(before?.body))] };
  });
}

async function wakeWaiters({ reader, commit, caller, ambient }: Call<"commit">, name: string): Promise<void> {
  const { workspace_id } = caller;
  // Commits land in order, so after this one the store has every action that found the wrapper away.
  await commit({ workspace_id });
  const at = isoTime(ambient.clock.now());
  for await (const ready of pagesOf((page) => reader.actions({ status: "ready" }, page))) {
    // A conflict means that the action has moved on by itself.
    await Promise.all(
      ready
        .filter(({ tool }) => tool.startsWith(`${name}.`))
        .map((action) => commit({ workspace_id, ...rowsOf([moveAction(action, {}, at, "tool_gone")]) })),
    );
  }
}
