// How each kind of sender signs a delivery, names it and wraps its payload.
import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import type { RawRequest } from "../../api/operation.js";
import { parseBody } from "../../api/perform.js";
import type { Limits } from "../../core/model/limits.js";
import { isJsonObject, type Json, type JsonObject } from "../../lib/json.js";
import type { NodeOf } from "../workflows/contract.js";

export type SchemeName = NodeOf<"webhook_in">["config"]["scheme"];
export type Verify = (request: RawRequest) => boolean;

export interface Delivery {
  /** The same for each repeat. */
  id: string;
  /** What kind of thing happened, in the sender's words. */
  event?: string | undefined;
  /** Called only for a delivery that is new. */
  payload(): Json;
  /** The sender shows a reply's body to a person, so it must get none. */
  wantsNoBody?: boolean;
}

interface Scheme {
  /** Rejects if the secret cannot be one of this scheme. */
  verifier(secret: string): Promise<Verify>;
  /** A handshake only checks the address. It gets that reply, and starts no run. */
  read(request: RawRequest, limits: Limits): Delivery | { handshake: object };
}

const MOST_AGE_SECONDS = 300;

const standard: Scheme = {
  async verifier(secret) {
    const webhook = new (await import("standardwebhooks")).Webhook(secret);
    return ({ body, headers }) => {
      try {
        webhook.verify(body, standardHeaders(headers), { jsonParse: false });
        return true;
      } catch {
        return false;
      }
    };
  },
  read: ({ body, headers }, limits) => ({
    id: standardHeaders(headers)["webhook-id"] ?? "",
    payload: () => parseBody(body, limits) ?? null,
  }),
};

/** Svix signs in the same way, under its own names. */
function standardHeaders(headers: RawRequest["headers"]): RawRequest["headers"] {
  const prefix = "webhook-signature" in headers ? "webhook" : "svix";
  const names = ["id", "timestamp", "signature"];
  return Object.fromEntries(names.map((name) => [`webhook-${name}`, headers[`${prefix}-${name}`] ?? ""]));
}

const github: Scheme = {
  verifier:
    async (secret) =>
    ({ body, headers }) =>
      isSame(headers["x-hub-signature-256"], `sha256=${hmac(secret, "", body)}`),
  read(request, limits) {
    const event = request.headers["x-github-event"];
    if (event === "ping") return { handshake: {} };
    const id = request.headers["x-github-delivery"] || hashOf(request);
    return { id, event, payload: () => payloadOf(request, limits) };
  },
};

const stripe: Scheme = {
  verifier:
    async (secret) =>
    ({ body, headers }) => {
      const parts = (headers["stripe-signature"] ?? "").split(",").map((part) => part.trim().split("="));
      const time = parts.find(([name]) => name === "t")?.[1];
      const expected = hmac(secret, `${time}.`, body);
      // While a secret is being replaced, there is one signature for each.
      return isFresh(time) && parts.some(([name, given]) => name === "v1" && isSame(given, expected));
    },
  read(request, limits) {
    const payload = parseBody(request.body, limits) ?? null;
    const event = textAt(payload, "type");
    if (event === "v2.core.event_destination.ping") return { handshake: {} };
    return { id: textAt(payload, "id") || hashOf(request), event, payload: () => payload };
  },
};

const slack: Scheme = {
  verifier:
    async (secret) =>
    ({ body, headers }) => {
      const time = headers["x-slack-request-timestamp"];
      return isFresh(time) && isSame(headers["x-slack-signature"], `v0=${hmac(secret, `v0:${time}:`, body)}`);
    },
  read(request, limits) {
    const given = payloadOf(request, limits);
    const payload = withoutTokens(isJsonObject(given) ? given : {});
    const type = textAt(payload, "type");
    if (type === "url_verification" || type === "app_rate_limited" || payload.ssl_check) {
      return { handshake: { challenge: textAt(payload, "challenge") } };
    }
    return {
      id: textAt(payload, "event_id") || textAt(payload, "trigger_id") || hashOf(request),
      event: textAt(payload.event, "type") ?? textAt(payload, "command") ?? type,
      payload: () => payload,
      wantsNoBody: isForm(request),
    };
  },
};

/** Neither may reach a journal: `token` is an older secret of the app's, and a workflow's step gets one for the API. */
function withoutTokens({ token: _token, bot_access_token: _bot, ...rest }: JsonObject): JsonObject {
  return isJsonObject(rest.event) ? { ...rest, event: withoutTokens(rest.event) } : rest;
}

const SCHEMES: Record<SchemeName, Scheme> = { standard, github, stripe, slack };

/** A workflow that 0.1.0 stored names none. */
export const schemeOf = (name: SchemeName = "standard") => SCHEMES[name];

const hmac = (secret: string, head: string, body: Uint8Array) =>
  createHmac("sha256", secret).update(head).update(body).digest("hex");

const hashOf = ({ body }: RawRequest) => createHash("sha256").update(body).digest("hex");

function isSame(given: string | undefined, expected: string): boolean {
  const [a, b] = [Buffer.from(given ?? ""), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** By the real time, which is what senders sign with. */
const isFresh = (seconds: string | undefined) => Math.abs(Date.now() / 1000 - Number(seconds)) <= MOST_AGE_SECONDS;

function textAt(value: Json | undefined, key: string): string | undefined {
  const found = isJsonObject(value) ? value[key] : undefined;
  return typeof found === "string" ? found : undefined;
}

/** The body decides, since it is signed and the Content-Type is not. */
const isForm = ({ body }: RawRequest) => /^[\w%.-]+=/.test(Buffer.from(body.subarray(0, 100)).toString());

/** JSON, a form whose field `payload` holds JSON, or a plain form. */
function payloadOf(request: RawRequest, limits: Limits): Json {
  if (!isForm(request)) return parseBody(request.body, limits) ?? null;
  const form = new URLSearchParams(new TextDecoder().decode(request.body));
  const inner = form.get("payload");
  return inner === null ? Object.fromEntries(form) : (parseBody(Buffer.from(inner), limits) ?? null);
}
