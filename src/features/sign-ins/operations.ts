import { randomBytes, randomUUID } from "node:crypto";
import { z } from "zod";
import { networkCauseOf } from "../../adapters/tools/http/failure.js";
import type { Granted, Started } from "../../adapters/tools/mcp/oauth.js";
import type { SignIn, SignIns } from "../../adapters/tools/mcp/sign-ins.js";
import { commitOnce } from "../../api/commit-once.js";
import { BUILDERS, type Call, deletedSchema, operation } from "../../api/operation.js";
import { ROLES } from "../../core/model/caller.js";
import { nextEntity } from "../../core/model/entity.js";
import { EVERYTHING } from "../../core/model/reader.js";
import { SIGN_IN_START } from "../../core/model/sign-in.js";
import { isoTime } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote, suggest } from "../../lib/problems.js";
import { httpUrlSchema, timeSchema } from "../../lib/schemas.js";
import { headOf } from "../../lib/text.js";
import { countWaiting, wakeWaiting } from "./waiting.js";

const START_LASTS_MS = 900_000;

/** A sign-in that a member has begun, with its verifier sealed. Each member has one at most for each server. */
interface Start {
  server: string;
  covers: string;
  is_per_member: boolean;
  state_digest: string;
  until_ms: number;
}

const signInSchema = z.object({
  server: z.string(),
  per_member: z.boolean().describe("If so, the rest is about the caller's own sign-in."),
  is_signed_in: z.boolean(),
  signed_in_by: z.string().nullable(),
  signed_in_at: timeSchema.nullable(),
  can_sign_in: z.boolean().describe("Whether the caller may sign in and out."),
  waiting_runs: z.int().describe("How many runs wait for a sign-in, up to 100."),
});

const protocol = () => import("../../adapters/tools/mcp/oauth.js");
const holderOf = ({ caller }: Call, { isPerMember }: SignIns) => (isPerMember ? caller.member.id : undefined);
const maySignIn = ({ caller }: Call, { isPerMember }: SignIns) => isPerMember || BUILDERS.includes(caller.member.role);

async function viewOf(call: Call, signIns: SignIns): Promise<z.output<typeof signInSchema>> {
  const member = holderOf(call, signIns);
  const body = (await signIns.current(member))?.body;
  return {
    server: signIns.server,
    per_member: signIns.isPerMember,
    is_signed_in: body !== undefined,
    signed_in_by: body?.by ?? null,
    signed_in_at: body?.at ?? null,
    can_sign_in: maySignIn(call, signIns),
    waiting_runs: await countWaiting(call, signIns.placeOf(member).id),
  };
}

async function needServer(call: Call<"catalogue">, name: string): Promise<SignIns> {
  const all = await call.catalogue.signIns();
  const signIns = all.find(({ server }) => server === name);
  if (!signIns) {
    const hint =
      all.length > 0
        ? suggest(
            name,
            all.map(({ server }) => server),
          )
        : "Give the server oauth: true.";
    throw new OnceoverError("not_found", `No MCP server named ${quote(name)} uses OAuth. ${hint}`);
  }
  if (maySignIn(call, signIns)) return signIns;
  throw new OnceoverError(
    "forbidden",
    `The whole workspace uses the sign-in to ${quote(name)}. Ask a builder, an admin or an owner.`,
  );
}

function failure({ catalogue }: Call<"catalogue">, server: string, error: unknown): OnceoverError {
  if (error instanceof OnceoverError) return error;
  const cause = headOf(catalogue.redact(networkCauseOf(error)), 1000);
  return new OnceoverError("invalid_request", `Could not sign in to the MCP server ${quote(server)}: ${cause}`);
}

/** Finds the start among the caller's own, and removes it, so that a state works once and for one member. */
async function takeStart(call: Call<"catalogue" | "commit">, state: string) {
  const { workspace_id, member } = call.caller;
  const own = await call.reader.entities<Start>(SIGN_IN_START, { parent: member.id }, EVERYTHING);
  const start = own.find(({ body }) => body.state_digest === digest(state));
  const isTaken = start && (await call.commit({ workspace_id, remove: [start] })) === null;
  if (isTaken && start.body.until_ms > call.ambient.clock.now()) {
    const { server, covers, is_per_member } = start.body;
    const signIns = await needServer(call, server);
    const text = covers === signIns.covers && is_per_member === signIns.isPerMember && signIns.keeper.unseal(start);
    if (text) return { signIns, started: JSON.parse(text) as Started };
  }
  throw new OnceoverError(
    "invalid_request",
    "This sign-in was used, has expired, or was begun by someone else. Start it again.",
  );
}

export const signInOperations = {
  list: operation("GET", "/v1/sign-ins", {
    summary: "List the MCP servers that use OAuth, and whether each is signed in to",
    uses: ["catalogue"],
    roles: ROLES,
    output: z.object({ sign_ins: z.array(signInSchema) }),
    handle: async (call) => ({
      sign_ins: await Promise.all((await call.catalogue.signIns()).map((one) => viewOf(call, one))),
    }),
  }),

  start: operation("POST", "/v1/sign-ins/{name}", {
    summary: "Begin a sign-in to an MCP server, and get the page to visit",
    uses: ["catalogue", "commit", "links"],
    roles: ROLES,
    input: z.strictObject({
      redirect_uri: httpUrlSchema.optional().describe("Where the browser is sent back to. Default: the console."),
    }),
    output: z.object({ url: z.string(), state: z.string().describe("It comes back with the browser.") }),
    async handle(call, { redirect_uri = call.links.page("/settings/sign-ins") }) {
      const signIns = await needServer(call, call.id);
      if (!URL.canParse(redirect_uri)) {
        throw new OnceoverError("invalid_request", "Pass redirect_uri, or set public_url in the config.");
      }
      await call.catalogue.vault.checkKeyIsTheirs();
      const { server, covers, oauth, isPerMember, keeper } = signIns;
      // Letters first, so that no router reads it as a number.
      const state = `s${randomBytes(32).toString("base64url")}`;
      const wanted = (await signIns.read(holderOf(call, signIns)))?.body.lacks?.scopes ?? [];
      const { url, started } = await (await protocol())
        .start(await signIns.peer(), redirect_uri, state, oauth.scopes ?? [], wanted)
        .catch((error) => Promise.reject(failure(call, server, error)));
      const place = signIns.placeOf(call.caller.member.id, SIGN_IN_START);
      const until_ms = Math.floor(call.ambient.clock.now() + START_LASTS_MS);
      const start: Start = { server, covers, is_per_member: isPerMember, state_digest: digest(state), until_ms };
      const body = { ...keeper.seal(place, JSON.stringify(started)), ...start };
      // A repeated request begins afresh, since the first one's page is not kept.
      await commitOnce({ ...call, request: undefined }, server, async () => ({
        put: [
          nextEntity(await call.reader.entity(place.kind, place.id), place, body, { parent: call.caller.member.id }),
        ],
      }));
      return { url, state };
    },
  }),

  finish: operation("POST", "/v1/sign-ins", {
    summary: "Finish a sign-in with what the browser brought back, and let waiting runs go on",
    uses: ["catalogue", "commit"],
    roles: ROLES,
    unblocks: true,
    input: z.strictObject({
      query: z.string().max(20_000).describe("The query of the address that the browser was sent back to."),
    }),
    output: signInSchema,
    async handle(call, { query }) {
      const { state = "", code, iss, error, error_description } = Object.fromEntries(new URLSearchParams(query));
      const { signIns, started } = await takeStart(call, state);
      const { server } = signIns;
      if (error || !code)
        throw failure(call, server, `it answered ${quote(error_description || error || "with no code")}.`);
      const granted = await (await protocol())
        .finish(await signIns.peer(), started, code, iss)
        .catch((cause) => Promise.reject(failure(call, server, cause)));
      const member = holderOf(call, signIns);
      const place = signIns.placeOf(member);
      const about = { serial: randomUUID(), by: call.caller.member.id, at: isoTime(call.ambient.clock.now()) };
      const body: SignIn = { ...signIns.sealed(member, granted), ...about };
      await commitOnce({ ...call, request: undefined }, server, async () => ({
        put: [nextEntity(await signIns.read(member), place, body, { parent: member ?? null })],
      }));
      await wakeWaiting(call, server, place.id);
      return { ...(await viewOf(call, signIns)), waiting_runs: 0 };
    },
  }),

  delete: operation("DELETE", "/v1/sign-ins/{name}", {
    summary: "Sign out of an MCP server, and ask it to revoke the tokens",
    uses: ["catalogue", "commit"],
    roles: ROLES,
    output: deletedSchema,
    async handle(call) {
      const signIns = await needServer(call, call.id);
      let granted: Granted | undefined;
      await commitOnce(call, call.id, async () => {
        const entity = await signIns.read(holderOf(call, signIns));
        if (!entity) throw new OnceoverError("not_found", `There is no sign-in to ${quote(call.id)}.`);
        granted = signIns.grantOf(entity);
        return { remove: [entity] };
      });
      try {
        if (granted) await (await protocol()).revoke(await signIns.peer(), granted);
      } catch (error) {
        const cause = call.catalogue.redact(networkCauseOf(error));
        call.ambient.log.warn({ server: call.id, cause }, "Signed out, but the tokens could not be revoked");
      }
      return { id: call.id, deleted: true as const };
    },
  }),
};
