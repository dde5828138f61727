import { z } from "zod";
import { commitOnce } from "../../api/commit-once.js";
import { ADMINS, type Call, operation } from "../../api/operation.js";
import type { Names } from "../../catalogue/config.js";
import { unmatched } from "../../catalogue/config-meaning.js";
import { ROLES } from "../../core/model/caller.js";
import { changedEntity, nextEntity } from "../../core/model/entity.js";
import { type HoldScope, isOfAll, type PlacedHold, wordHold, wordScope } from "../../core/model/placed-hold.js";
import { HOLD_ENTITY, type Hold, holdCauseSchema, PLACED_HOLDS, whyHeld } from "../../core/policy/hold.js";
import { isoTime } from "../../lib/clock.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote, suggest } from "../../lib/problems.js";
import { timeSchema } from "../../lib/schemas.js";

const MOST_PLACED = 100;

const placedSchema = z.object({
  id: z.string(),
  agent: z.string().nullable(),
  tool: z.string().nullable(),
  app: z.string().nullable(),
  reason: z.string().nullable(),
  placed_by: z.string().nullable().describe("A member's id, or null for the server's own key."),
  placed_at: timeSchema,
});

const holdSchema = z.object({
  held: z.boolean().describe("Every write asks. A hold on only some writes is in `placed`, and leaves this false."),
  cause: z
    .enum([...holdCauseSchema.options, "placed"])
    .nullable()
    .describe(
      "The data is from a `backup`, is a `copy` in a new place, or is `behind` what was committed. Or the hold was `placed`.",
    ),
  reason: z.string().nullable().describe("The cause, as a sentence."),
  restored_at: timeSchema.nullable(),
  lifted_at: timeSchema.nullable().describe("When the hold that followed that restore was lifted."),
  placed: z.array(placedSchema).describe("The holds that admins have placed, and not lifted."),
});

const name = z.string().trim().min(1).max(256).optional();
const scopeShape = {
  agent: name.describe("Only this agent's writes, with those of its sub-agents and cells."),
  tool: name.describe("Only this tool's writes. `*` stands for any text."),
  app: name.describe("Only this guarded app's writes."),
};

function scopeOf({ agent, tool, app }: { [Key in keyof HoldScope]?: string | undefined }): HoldScope {
  if ([agent, tool, app].filter((one) => one !== undefined).length > 1)
    throw new OnceoverError("invalid_request", "A hold is on one agent, one tool or one app. Give only one of them.");
  return { agent: agent ?? null, tool: tool ?? null, app: app ?? null };
}

const isSameScope = (one: HoldScope, other: HoldScope) =>
  one.agent === other.agent && one.tool === other.tool && one.app === other.app;

const restoreHold = ({ reader }: Call) => reader.entity<Hold>(HOLD_ENTITY.kind, HOLD_ENTITY.id);
const placedHolds = ({ reader }: Call) => reader.entity<PlacedHold[]>(PLACED_HOLDS.kind, PLACED_HOLDS.id);

async function viewHold(call: Call): Promise<z.output<typeof holdSchema>> {
  const restore = (await restoreHold(call))?.body;
  const placed = (await placedHolds(call))?.body ?? [];
  const rest = { restored_at: restore?.restored_at ?? null, lifted_at: restore?.lifted_at ?? null, placed };
  const ofAll = placed.find(isOfAll);
  if (ofAll && restore?.lifted_at !== null) return { held: true, cause: "placed", reason: wordHold(ofAll), ...rest };
  if (!restore) return { held: false, cause: null, reason: null, ...rest };
  const { cause = "backup", lifted_at } = restore;
  return { held: lifted_at === null, cause, reason: whyHeld(cause), ...rest };
}

export const getHold = operation("GET", "/v1/hold", {
  summary: "Say whether writes are held, and why",
  roles: ROLES,
  output: holdSchema,
  handle: viewHold,
});

/** A hold on a misspelt name would stop nothing, while it seemed to. */
function checkNames({ agent, tool, app }: HoldScope, { agents, apps = [], servers, tools }: Names): void {
  const unknown = (what: string, given: string | null, known: string[]) =>
    given !== null && !known.includes(given) && `There is no ${what} ${quote(given)}. ${suggest(given, known)}`;
  const problem =
    unknown("agent", agent, agents) ||
    unknown("guarded app", app, apps) ||
    (tool !== null && unmatched(tool, { tools, servers: [...servers, ...apps] }));
  if (problem) throw new OnceoverError("not_found", `Nothing was held. ${problem}`);
}

/** What the audit log says of a hold. */
const detailsOf = ({ agent, tool, app, reason }: PlacedHold) =>
  Object.fromEntries(Object.entries({ agent, tool, app, reason }).filter(([, value]) => value !== null));

export const putHold = operation("PUT", "/v1/hold", {
  summary: "Hold all writes, or one agent's, tool's or app's, so that each asks a person",
  uses: ["commit", "catalogue"],
  roles: ADMINS,
  unblocks: true,
  input: z.strictObject({
    ...scopeShape,
    reason: z.string().trim().max(500).optional().describe("Shown to everyone, and on each approval."),
  }),
  output: holdSchema,
  async handle(call, input) {
    const { ambient, caller, catalogue } = call;
    const scope = scopeOf(input);
    if (!isOfAll(scope)) checkNames(scope, await catalogue.names());
    const reason = input.reason ? catalogue.redact(input.reason) : null;
    // A flood of writes is when a hold is most needed, so a full queue does not turn this one away.
    const urgent: Call<"commit"> = { ...call, commit: (change) => call.commit(change) };
    await commitOnce(urgent, PLACED_HOLDS.id, async () => {
      const stored = await placedHolds(call);
      const earlier = stored?.body.find((one) => isSameScope(one, scope));
      const others = stored?.body.filter((one) => one !== earlier) ?? [];
      if (others.length >= MOST_PLACED && !isOfAll(scope))
        throw new OnceoverError("conflict", `There are ${MOST_PLACED} holds already. Lift one, or hold all writes.`);
      const hold = earlier
        ? { ...earlier, reason: reason ?? earlier.reason }
        : {
            id: ambient.newId("hld"),
            ...scope,
            reason,
            placed_by: caller.proof?.kind === "operator" ? null : caller.member.id,
            placed_at: isoTime(ambient.clock.now()),
          };
      const key = { workspace_id: caller.workspace_id, ...PLACED_HOLDS };
      return { put: [nextEntity(stored, key, [...others, hold])], details: detailsOf(hold) };
    });
    return viewHold(call);
  },
});

function nothingToLift(scope: HoldScope, placed: PlacedHold[]): OnceoverError {
  const others = placed.map((hold) => `${wordScope(hold)} are on hold.`).join(" ");
  const message = others
    ? `There is no such hold, so nothing was lifted. ${others} Name a hold as it was placed.`
    : `${isOfAll(scope) ? "Writes" : wordScope(scope)} are not held, so there is nothing to lift.`;
  return new OnceoverError("conflict", message);
}

export const liftHold = operation("DELETE", "/v1/hold", {
  summary: "Lift one hold on writes. Only an owner lifts the one that a restore or a copy brought",
  uses: ["commit"],
  roles: ADMINS,
  input: z.strictObject({
    ...scopeShape,
    kind: z.enum(["placed", "restore"]).optional().describe("Which hold on all writes to lift, if there are both."),
  }),
  output: holdSchema,
  async handle(call, { kind, ...input }) {
    const scope = scopeOf(input);
    if (kind === "restore" && !isOfAll(scope))
      throw new OnceoverError(
        "invalid_request",
        "A restore's hold is on all writes. Name no agent, tool or app with it.",
      );
    let target: string = PLACED_HOLDS.id;
    await commitOnce(
      call,
      () => target,
      async () => {
        const [restore, stored] = [await restoreHold(call), await placedHolds(call)];
        const hold = kind === "restore" ? undefined : stored?.body.find((one) => isSameScope(one, scope));
        const isRestore = kind !== "placed" && isOfAll(scope) && restore?.body.lifted_at === null;
        if (hold && isRestore) {
          const fix = 'Say which to lift, with the kind "placed" or "restore".';
          throw new OnceoverError("conflict", `Writes are held both by an admin and after a restore. ${fix}`);
        }
        target = (hold ? PLACED_HOLDS : HOLD_ENTITY).id;
        if (hold && stored) {
          const others = stored.body.filter((one) => one !== hold);
          return { put: [changedEntity(stored, others)], details: detailsOf(hold) };
        }
        if (!isRestore) throw nothingToLift(scope, stored?.body ?? []);
        if (call.caller.member.role !== "owner")
          throw new OnceoverError("forbidden", "Only an owner may lift the hold that follows a restore or a copy.");
        return { put: [changedEntity(restore, { ...restore.body, lifted_at: isoTime(call.ambient.clock.now()) })] };
      },
    );
    return viewHold(call);
  },
});
