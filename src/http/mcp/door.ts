import type { HonoRequest } from "hono";
import { z } from "zod";
import { callResultSchema } from "../../adapters/tools/mcp/result.js";
import { wrapperRecordSchema } from "../../adapters/tools/wrappers.js";
import { bareCall, checkRole, STARTERS } from "../../api/operation.js";
import { parseBody } from "../../api/perform.js";
import { WRAPPER_HEADER } from "../../features/gateway/contract.js";
import {
  connectWrapper,
  Gateway,
  type GatewayCall,
  putWrapperRecord,
  WRAPPER_ROLES,
} from "../../features/gateway/index.js";
import { OnceoverError } from "../../lib/errors.js";
import { isJsonObject } from "../../lib/json.js";
import { checkedInput, quote } from "../../lib/problems.js";
import { admitCaller, CUT_OFF, endWithCaller, type HttpOptions, type Origin, readBytes } from "../request.js";
import { inPieces, sseResponse } from "../response.js";
import { type Exchange, protocolServer } from "./protocol.js";

const ordersSchema = z.strictObject({ about_digest: z.string(), destination: wrapperRecordSchema.shape.destination });
const replySchema = z.strictObject({
  id: z.string(),
  reply: z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("answered"), result: callResultSchema }),
    // Whatever a wrapper calls a failure, the server that it wraps has had the call.
    z.strictObject({ kind: z.enum(["refused", "lost"]).transform(() => "lost" as const), cause: z.string() }),
  ]),
});

export type McpDoor = (request: HonoRequest, origin: Origin) => Promise<Response>;

/** As much as a stdio server may send in one message. */
const REPLY_BYTES = 64 * 1024 * 1024;

/** `/mcp`, and `/mcp/{part}` for wrappers. */
export function createMcpDoor({ services, gateway: config, admitRequest }: HttpOptions): McpDoor {
  const serveProtocol = protocolServer(new Gateway(config), config.hold_seconds);
  const ownOrigin = URL.parse(services.links.page("/"))?.origin;

  return async (request, origin) => {
    checkOrigin(request.header("origin"), ownOrigin);
    const part = request.param("part");
    const wrapper = wrapperOf(request, part !== undefined);
    async function admit() {
      const admitted = await admitCaller(services.accounts.credentials, request, origin);
      checkRole(admitted.caller, wrapper ? WRAPPER_ROLES : STARTERS, !wrapper);
      return admitted;
    }
    await admitRequest();
    const early = await admit();
    if (!part && !origin.actor) services.accounts.rates.countRequest(early.caller, request.method);
    const limits = part === "replies" ? { ...services.limits, request_bytes: REPLY_BYTES } : services.limits;
    const bytes = request.method === "POST" ? await readBytes(request.raw, limits) : undefined;
    // A reply holds whatever a server answered, so it is taken at any depth.
    const body = bytes && (parseBody(bytes, limits, { anyDepth: part === "replies" }) ?? null);
    // Again, so that a slow upload does not carry rights that were taken away meanwhile.
    const { caller, watch } = await admit();
    if (part === "orders" || (isJsonObject(body) && body.method === "tools/call")) services.streams.checkRoom(caller);

    const ending = new AbortController();
    const end = () => ending.abort(CUT_OFF);
    const name = part ? `mcp.${part}` : "mcp";
    const call = { ...bareCall(services, caller, name, origin.address, ending.signal), wrapper };
    function keepOpen(): void {
      services.streams.count(caller, ending.signal);
      endWithCaller(ending, request.raw, watch);
    }
    const exchange = { call, request: request.raw, body, end, keepOpen };
    return part && wrapper ? serveWrapper(exchange, part, wrapper) : serveProtocol(exchange).then(inPieces);
  };
}

/** A browser always sends the header, so this stops other sites' pages, even under a name that leads here. */
function checkOrigin(given: string | undefined, own: string | undefined): void {
  if (given === undefined || given === own) return;
  const fix = "Only pages of this server, or of its public_url, may.";
  throw new OnceoverError("forbidden", `A page from ${quote(given)} may not call this endpoint. ${fix}`);
}

function wrapperOf(request: HonoRequest, isNeeded: boolean): GatewayCall["wrapper"] {
  const header = request.header(WRAPPER_HEADER);
  if (header === undefined && !isNeeded) return undefined;
  const [, name, id] = /^([\w-]{1,64})\/([\w-]{1,64})$/.exec(header ?? "") ?? [];
  if (name && id) return { name, id };
  throw new OnceoverError("invalid_request", 'This is for "onceover mcp -- COMMAND". MCP clients connect to /mcp.');
}

/** A wrapper says what it offers, keeps a stream of orders open, and posts a reply to each read. It claims calls as any guard does. */
async function serveWrapper(
  { call, body, end, keepOpen }: Exchange,
  part: string,
  { name, id }: { name: string; id: string },
): Promise<Response> {
  if (part === "orders") {
    const terms = checkedInput(ordersSchema, body);
    keepOpen();
    try {
      return sseResponse((await connectWrapper(call, name, id, terms)).orders, end, call.ambient);
    } catch (error) {
      end();
      throw error;
    }
  }
  if (part === "loan") await putWrapperRecord(call, name, checkedInput(wrapperRecordSchema, body));
  else if (part === "replies") {
    const given = checkedInput(replySchema, body);
    for (const wrapper of call.catalogue.wrappers.here(name)) wrapper.answer(given.id, given.reply);
  } else throw new OnceoverError("not_found", `There is no ${quote(part)} under /mcp.`);
  return new Response(null, { status: 204 });
}
