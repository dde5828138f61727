import { z } from "zod";
import { commitOnce, deletion } from "../../api/commit-once.js";
import {
  type Call,
  checkIncludes,
  isAdmin,
  nextCursorSchema,
  operation,
  pageShape,
  unknownId,
} from "../../api/operation.js";
import { nameSchema } from "../../catalogue/config.js";
import { lesserRole, ROLES } from "../../core/model/caller.js";
import type { Entity } from "../../core/model/entity.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { type ApiKey, apiKeySchema, roleSchema } from "./contract.js";
import { credentialsOf, findMember, keysOf, newCredential, nextWorkspace, tokenSource } from "./directory.js";

export const keyOperations = {
  "apiKeys.create": operation("POST", "/v1/api-keys", {
    summary: "Make an API key, which counts as you. It is shown once",
    uses: ["catalogue", "commit", "store"],
    roles: ROLES,
    input: z.strictObject({
      name: z.string().trim().min(1).max(200),
      role: roleSchema.optional().describe("Default: your own, or caller for an app."),
      app: nameSchema
        .optional()
        .describe(
          "The key can then guard this app's calls, and do nothing else, whatever its role. Only an admin may give this.",
        ),
      can_act_as: z.boolean().default(false).describe("Lets it act as your app's users. Only an admin may give this."),
    }),
    output: apiKeySchema.extend({ key: z.string() }),
    creates: true,
    async handle(call, { name, can_act_as, app, role = app === undefined ? call.caller.member.role : "caller" }) {
      const { ambient, caller, store } = call;
      const { workspace_id, member } = caller;
      // An app says which of its tools only read, which loosens policy.
      if ((can_act_as || app !== undefined) && !isAdmin(caller)) {
        const key = can_act_as ? "can_act_as" : "app";
        throw new OnceoverError("forbidden", `Only an admin or an owner may make a key with ${key}.`);
      }
      checkIncludes(caller, role, "make this key");
      const id = ambient.newId("key");
      const tokenOf = tokenSource(call, "api_key");
      const keyId = await commitOnce(call, id, async () => {
        const workspace = await nextWorkspace(store, workspace_id);
        if (!(await findMember(store, workspace_id, member.id))) {
          throw new OnceoverError("unauthorized", "You are no longer a member of this workspace.");
        }
        const shared = { id, role, can_act_as, member_id: member.id, ...(app !== undefined && { app }) };
        const key = { ...shared, name, created_at: isoTime(ambient.clock.now()) };
        const credential = { ...shared, kind: "api_key", workspace_id, expires_at_ms: null } as const;
        const stored = keysOf(store, workspace_id).make(id, key, member.id);
        return { put: [workspace, stored, newCredential(call, tokenOf(id), credential)] };
      });
      const key = (await needKey(call, keyId)).body;
      // A member's keys share idempotency keys, and a weaker one must not collect a stronger one's result.
      checkIncludes(caller, key.role, "see this key");
      return { ...key, key: tokenOf(keyId) };
    },
  }),
  "apiKeys.list": operation("GET", "/v1/api-keys", {
    summary: "List your API keys, or as an admin everyone's",
    uses: ["store"],
    roles: ROLES,
    input: z.strictObject(pageShape("desc")),
    output: z.object({ api_keys: z.array(apiKeySchema), next_cursor: nextCursorSchema }),
    async handle({ store, caller }, input) {
      const filter = isAdmin(caller) ? {} : { parent: caller.member.id };
      const { rows, next_cursor } = await keysOf(store, caller.workspace_id).page(input, filter);
      return { api_keys: rows.map(({ body }) => body), next_cursor };
    },
  }),
  "apiKeys.delete": deletion("/v1/api-keys/{id}", {
    summary: "Revoke an API key",
    uses: ["store"],
    roles: ROLES,
    async plan(call) {
      const { caller, id, store } = call;
      const key = await needKey(call, id);
      const { member_id, role } = key.body;
      const makersRole = (await findMember(store, caller.workspace_id, member_id))?.role ?? role;
      const rank = member_id === caller.member.id ? lesserRole(role, makersRole) : makersRole;
      if (rank) checkIncludes(caller, rank, "revoke this key");
      return { remove: [key, ...(await credentialsOf(store, caller.workspace_id, member_id, id))] };
    },
  }),
};

async function needKey({ store, caller }: Call<"store">, id: string): Promise<Entity<ApiKey>> {
  const key = await keysOf(store, caller.workspace_id).get(id);
  if (key && (isAdmin(caller) || key.body.member_id === caller.member.id)) return key;
  throw unknownId("API key", id);
}
