import { z } from "zod";
import { deletion } from "../../api/commit-once.js";
import { DECIDERS, nextCursorSchema, operation, pageShape, RESOLVERS, readPage } from "../../api/operation.js";
import { isGrantable } from "../../core/model/built-in-asks.js";
import { type Caller, ROLES } from "../../core/model/caller.js";
import { GRANT_KIND, type GrantRecord, grantSchema, publicGrant, usableOf } from "../../core/model/grant.js";
import { EVERYTHING, type WorkspaceReader } from "../../core/model/reader.js";
import { deciderOf, fingerprint, Tally } from "../../core/policy/votes.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";

const listedSchema = grantSchema.extend({
  still_asks: z
    .array(z.string())
    .describe("The reasons of the asks for which too few voters gave it. A call that meets one of those still asks."),
});

async function stillAsks(reader: WorkspaceReader, { approval_id, asks }: GrantRecord): Promise<string[]> {
  const ballots = (await reader.approval(approval_id))?.ballots ?? [];
  return ballots.filter((one) => isGrantable(one) && !asks.includes(fingerprint(one))).map(({ reason }) => reason);
}

export const grantOperations = {
  "grants.list": operation("GET", "/v1/grants", {
    summary: "List the grants that can still allow a call",
    roles: ROLES,
    actors: true,
    input: z.strictObject(pageShape("asc")),
    output: z.object({ grants: z.array(listedSchema), next_cursor: nextCursorSchema }),
    async handle({ caller, reader, ambient }, input) {
      const { rows, next_cursor } = await readPage(input, async (page) => {
        const stored = await reader.entities<GrantRecord>(GRANT_KIND, {}, { ...page, limit: EVERYTHING.limit });
        const grants = stored.map(({ body }) => body);
        const usable = await usableOf(reader, grants, ambient.clock.now());
        const tally = new Tally(reader);
        const visible = usable.filter((grant) => maySee(caller, grant));
        const upheld = await Promise.all(visible.map((grant) => tally.upholds(grant)));
        return visible.filter((_, index) => upheld[index]);
      });
      const grants = [];
      for (const grant of rows) grants.push({ ...publicGrant(grant), still_asks: await stillAsks(reader, grant) });
      return { grants, next_cursor };
    },
  }),
  "grants.revoke": deletion("/v1/grants/{id}", {
    summary: "Revoke a grant, at once",
    roles: DECIDERS,
    actors: true,
    async plan(call) {
      const { caller, id } = call;
      const stored = await call.reader.entity<GrantRecord>(GRANT_KIND, id);
      if (!stored || !maySee(caller, stored.body)) {
        throw new OnceoverError("not_found", `There is no grant ${quote(id)}. It may have ended; list the grants.`);
      }
      if (!isGiver(caller, stored.body) && !RESOLVERS.includes(caller.member.role)) {
        throw new OnceoverError(
          "forbidden",
          "Only those who gave a grant, approvers, admins and owners may revoke it.",
        );
      }
      return { remove: [stored] };
    },
  }),
};

const isGiver = (caller: Caller, grant: GrantRecord) => grant.granted_by.includes(deciderOf(caller));

/** An app's actor and the role `caller` see only what they gave. */
function maySee(caller: Caller, grant: GrantRecord): boolean {
  return isGiver(caller, grant) || (!caller.actor && caller.member.role !== "caller");
}
