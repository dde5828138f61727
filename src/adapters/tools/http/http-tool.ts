import { isIP } from "node:net";
import type { Tool, ToolContext } from "../../../core/model/tool.js";
import { digest } from "../../../lib/digest.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import type { Json, JsonObject } from "../../../lib/json.js";
import { compileTool } from "../compile.js";
import { withHooks } from "../hooks.js";
import { type HttpToolConfig, isSafeMethod, WEBHOOK_OUT } from "../tool-config.js";
import { buildRequest, type HttpRequest, requestOf } from "./request.js";
import { type Outside, sendRequest } from "./send.js";
import { secretsFor, withSecrets } from "./template.js";

export function sideEffectOf({ side_effect, method }: HttpToolConfig): "read" | "write" {
  return side_effect ?? (isSafeMethod(method) ? "read" : "write");
}

/** A line for previews. An edit changes it, so a call that was approved before the edit is asked about again. */
export function revisionOf(config: object): string {
  return `Definition ${digest(config).slice(0, 16)}`;
}

/** Adds a check of its own to a schema's: `attempt` throws for arguments that cannot be sent. */
function alsoTrying(validate: Tool["validate"], attempt: (args: Json) => unknown): Tool["validate"] {
  return async (args) => {
    const validation = await validate(args);
    try {
      if (validation.ok) attempt(validation.args);
      return validation;
    } catch (error) {
      return { ok: false, problem: messageOf(error) };
    }
  };
}

/** Why a request could never be sent, so that nobody is asked about it. Rejects if the secrets cannot be read just now. */
async function obstacleOf(request: Promise<HttpRequest>): Promise<string | null> {
  try {
    await request;
    return null;
  } catch (error) {
    if (error instanceof OnceoverError && error.status >= 500 && error.code !== "data_unreadable") throw error;
    return `The request cannot be sent: ${messageOf(error)}`;
  }
}

/** Throws if its schema is unusable. */
export function httpTool(name: string, config: HttpToolConfig, outside: Outside): Tool {
  const { spec, validate } = compileTool({ ...config, name, side_effect: sideEffectOf(config) });
  const build = (args: Json, secrets = new Map<string, string>()) =>
    buildRequest(config, { args: args as JsonObject, secrets });
  const templates = [config.url, config.query, config.headers, config.body ?? null];
  async function request(args: Json, context: ToolContext): Promise<HttpRequest> {
    return build(args, await secretsFor(templates, (reference) => outside.secret(reference, build(args).url, context)));
  }
  const tool: Tool = {
    spec,
    validate: alsoTrying(validate, build),
    async preview(args) {
      const { method, url, body } = build(args);
      return [`${method} ${url.href}`, body, revisionOf(config)].filter(Boolean).join("\n");
    },
    check: async (args, context) => (await obstacleOf(request(args, context))) ?? outside.refusalOf(build(args).url),
    send: (args, context) => sendRequest(outside, () => request(args, context), spec.side_effect === "write", context),
  };
  return withHooks(tool, config);
}

type WebhookArgs = {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: Json;
  secret_headers?: Record<string, string>;
};

const textMap = { type: "object", additionalProperties: { type: "string" } };
const input_schema = {
  type: "object",
  properties: {
    url: { type: "string" },
    method: { enum: ["GET", "POST", "PUT", "PATCH", "DELETE"] },
    headers: textMap,
    body: {},
    secret_headers: textMap,
  },
  required: ["url"],
  additionalProperties: false,
};

/** `proposedArgs` gives an action's arguments from before any edit, or null if nobody has edited them. */
export function webhookOut(outside: Outside, proposedArgs: (actionId: string) => Promise<Json>): Tool {
  const { spec, validate } = compileTool({ name: WEBHOOK_OUT, description: "Sends an HTTP request.", input_schema });

  /** Otherwise an approver's edit could send any secret anywhere. */
  async function checkUnedited(args: WebhookArgs, actionId: string): Promise<void> {
    const proposed = (await proposedArgs(actionId)) as WebhookArgs | null;
    const termsOf = ({ url, secret_headers }: WebhookArgs) => digest([new URL(url).origin, secret_headers ?? {}]);
    if (proposed && termsOf(proposed) !== termsOf(args)) {
      throw new Error("an edit cannot change secret_headers, or the origin that they are sent to.");
    }
  }

  async function request(args: WebhookArgs, context: ToolContext): Promise<HttpRequest> {
    const { secret_headers = {} } = args;
    if (Object.keys(secret_headers).length > 0) await checkUnedited(args, context.action_id);
    const filled = await withSecrets(secret_headers, (reference) => outside.secret(reference, args.url, context));
    return build({ ...args, secret_headers: filled });
  }

  return {
    spec,
    validate: alsoTrying(validate, (args) => build(args as WebhookArgs)),
    async check(args, context) {
      const { url } = build(args as WebhookArgs);
      // The host is an argument here, and to look a name up would carry it outside before anyone had agreed.
      const isKnownHere = isIP(url.hostname.replace(/^\[|\]$/g, "")) !== 0 || url.hostname === "localhost";
      return (await obstacleOf(request(args as WebhookArgs, context))) ?? (isKnownHere ? outside.refusalOf(url) : null);
    },
    send: (args, context) => sendRequest(outside, () => request(args as WebhookArgs, context), true, context),
  };
}

function build({ url, method = "POST", headers, body, secret_headers }: WebhookArgs): HttpRequest {
  const target = /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
  if (!target) throw new Error("url: expected an http:// or https:// URL");
  if (target.username || target.password) throw new Error("url: credentials belong in a header");
  if (isSafeMethod(method) && (body ?? null) !== null) throw new Error(`body: a ${method} request has none`);
  return requestOf(method, target, Object.entries({ ...headers, ...secret_headers }), body ?? undefined);
}
