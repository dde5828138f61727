import { z } from "zod";
import { commitOnce, deletion } from "../../api/commit-once.js";
import {
  ADMINS,
  baseVersionShape,
  type Call,
  checkBaseVersion,
  checkIncludes,
  nextCursorSchema,
  operation,
  pageShape,
  READERS,
  unknownId,
  versionOf,
  versionSchema,
} from "../../api/operation.js";
import { includesRole } from "../../core/model/caller.js";
import { changedEntity, type Entity } from "../../core/model/entity.js";
import { GRANT_KIND, type GrantRecord } from "../../core/model/grant.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { SIGN_IN, SIGN_IN_START } from "../../core/model/sign-in.js";
import { invariant, OnceoverError } from "../../lib/errors.js";
import { groupsSchema, memberSchema, roleSchema, type StoredMember } from "./contract.js";
import { accountsIn, credentialsOf, invitesOf, keysOf, membersOf, nextWorkspace } from "./directory.js";

const viewSchema = memberSchema.extend({ version: versionSchema });
const viewOf = (member: Entity<StoredMember>) => ({ ...member.body, version: versionOf(member) });

export const memberOperations = {
  "members.list": operation("GET", "/v1/members", {
    summary: "List the members",
    uses: ["store"],
    roles: READERS,
    input: z.strictObject({ ...pageShape("asc"), cursor: z.string().max(100).optional() }),
    output: z.object({ members: z.array(viewSchema), next_cursor: nextCursorSchema }),
    async handle({ store, caller }, input) {
      const { rows, next_cursor } = await membersOf(store, caller.workspace_id).page(input);
      return { members: rows.map(viewOf), next_cursor };
    },
  }),
  "members.update": operation("PATCH", "/v1/members/{id}", {
    summary: "Change a member's role or groups",
    uses: ["accounts", "commit", "store"],
    roles: ADMINS,
    input: z
      .strictObject({ role: roleSchema.optional(), groups: groupsSchema.optional(), ...baseVersionShape })
      .refine(({ role, groups }) => role ?? groups, 'expected "role" or "groups"'),
    output: viewSchema,
    async handle(call, { role, groups, base_version }) {
      if (role) checkIncludes(call.caller, role, "give this role");
      await commitOnce(call, call.id, async () => {
        const workspace = await nextWorkspace(call.store, call.caller.workspace_id);
        const member = await needMember(call);
        checkIncludes(call.caller, member.body.role, "change this member");
        checkBaseVersion(`The member ${member.body.email}`, versionOf(member), base_version);
        if (role && role !== "owner") await checkOwnerRemains(call, member);
        const body = { ...member.body, role: role ?? member.body.role, groups: groups ?? member.body.groups };
        if (role) delete body.is_suspended;
        const remove = await grantsLost(call, member.body, body);
        return { put: [workspace, changedEntity(member, body)], remove };
      });
      return viewOf(await needMember(call));
    },
  }),
  "members.delete": deletion("/v1/members/{id}", {
    summary: "Remove a member, with their sessions, keys, invites, secrets and grants",
    uses: ["accounts", "store"],
    roles: ADMINS,
    async plan(call) {
      const { store, id } = call;
      const { workspace_id } = call.caller;
      const workspace = await nextWorkspace(store, workspace_id);
      const member = await needMember(call);
      checkIncludes(call.caller, member.body.role, "remove this member");
      await checkOwnerRemains(call, member);
      const account = await accountsIn(store).get(member.body.email);
      invariant(account, `the member ${id} has no account`);
      const workspace_ids = account.body.workspace_ids.filter((one) => one !== workspace_id);
      const belongings = await Promise.all([
        credentialsOf(store, workspace_id, id),
        keysOf(store, workspace_id).list({ parent: id }),
        invitesOf(store, workspace_id).list({ parent: id }),
        ...["member_secret", SIGN_IN, SIGN_IN_START].map((kind) =>
          call.reader.entities(kind, { parent: id }, EVERYTHING),
        ),
        grantsGivenBy(call, id),
      ]);
      return {
        put: [workspace, changedEntity(account, { ...account.body, workspace_ids })],
        remove: [member, ...belongings.flat()],
      };
    },
  }),
};

/** Whoever loses a right or a group loses the grants that they gave. */
export async function grantsLost(call: Call, before: StoredMember, after: StoredMember): Promise<Entity[]> {
  const kept = new Set(after.groups.map((group) => group.toLowerCase()));
  const keepsAll = includesRole(after.role, before.role) && before.groups.every((one) => kept.has(one.toLowerCase()));
  return keepsAll ? [] : grantsGivenBy(call, before.id);
}

async function grantsGivenBy({ reader }: Call, memberId: string): Promise<Entity<GrantRecord>[]> {
  const grants = await reader.entities<GrantRecord>(GRANT_KIND, {}, EVERYTHING);
  return grants.filter(({ body }) => body.granted_by.includes(memberId));
}

async function needMember({ store, caller, id }: Call<"store">): Promise<Entity<StoredMember>> {
  const member = await membersOf(store, caller.workspace_id).get(id);
  if (member) return member;
  throw unknownId("member", id);
}

/** An owner who has only a password, where those are off, cannot stand in for one who can sign in. */
export async function isLastOwner(
  { accounts, store }: Call<"accounts" | "store">,
  { workspace_id, body: leaving }: Entity<StoredMember>,
): Promise<boolean> {
  if (leaving.role !== "owner") return false;
  const canSignIn = ({ oidc }: StoredMember) => accounts.allowsPasswords || oidc?.issuer === leaving.oidc?.issuer;
  const members = await membersOf(store, workspace_id).list();
  return !members.some(
    ({ id, body }) => body.role === "owner" && id !== leaving.id && (!leaving.oidc || canSignIn(body)),
  );
}

async function checkOwnerRemains(call: Call<"accounts" | "store">, leaving: Entity<StoredMember>): Promise<void> {
  if (!(await isLastOwner(call, leaving))) return;
  throw new OnceoverError("conflict", "This is the workspace's last owner. Make someone else an owner first.");
}
