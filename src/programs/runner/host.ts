import { z } from "zod";
import { OnceoverError } from "../../domain/errors.js";
import type { Json, JsonObject } from "../../domain/json.js";
import { type MessageRecord, publicMessage } from "../../domain/message.js";
import type { Permission } from "../../domain/plugin.js";
import type { HostMethod } from "../../plugins/wire.js";
import { briefingOf, earlierMessages } from "../briefing.js";
import { invokeModel } from "./models.js";
import { promptOf, TRACE, trace } from "./opening.js";
import { mayReadResources, readResource } from "./resources.js";
import { type Method, paramsOf, type Setting } from "./setting.js";
import { stateMethods } from "./state.js";
import { callTool } from "./tools.js";

const NEEDS: Record<HostMethod, Permission | null> = {
  "prompt.get": null,
  "history.page": "history",
  "state.get": "state",
  "state.set": "state",
  "resources.read": "resources",
  "models.invoke": "models",
  "tools.call": "tools",
};

const noParams = z.strictObject({});

const pageSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(100),
  cursor: z.string().regex(/^\d+$/, "expected the next_cursor of an earlier page").nullish(),
});

function isPermitted({ runner }: Setting, method: HostMethod): boolean {
  const needed = NEEDS[method];
  return needed === null || runner.spec.permissions.includes(needed);
}

export function availableApis(setting: Setting): JsonObject {
  const methods = Object.keys(NEEDS) as HostMethod[];
  const permitted = methods.map((method) => [method.replace(".", "_"), isPermitted(setting, method)]);
  return { ...Object.fromEntries(permitted), resources_read: mayReadResources(setting) };
}

/** The host's methods, for one start of a runner. */
export function hostOf(setting: Setting): (method: HostMethod, params: JsonObject) => Promise<Json> {
  const { runtime, context, runner } = setting;
  let history: Promise<MessageRecord[]> | undefined;
  const methods: Record<HostMethod, Method> = {
    async "prompt.get"(params) {
      paramsOf(noParams, params);
      const prompt = promptOf(context, runner);
      trace(context, TRACE.prompt, { prompt });
      return { prompt };
    },
    /** The latest page comes first, and each page is in the order that things were said. */
    async "history.page"(params) {
      const { limit, cursor } = paramsOf(pageSchema, params);
      // A seat has had all of it as its input.
      const isSeat = briefingOf(context).speaker !== undefined;
      history ??= isSeat ? Promise.resolve([]) : context.hold(earlierMessages(runtime, context));
      const all = await history;
      const end = Math.min(Number(cursor ?? all.length), all.length);
      const start = Math.max(end - limit, 0);
      const messages = all.slice(start, end).map(publicMessage) as JsonObject[];
      return { messages, next_cursor: start > 0 ? String(start) : null };
    },
    ...stateMethods(setting),
    "resources.read": (params) => readResource(setting, params),
    "models.invoke": (params) => invokeModel(setting, params),
    "tools.call": (params) => callTool(setting, params),
  };
  return async (method, params) => {
    if (isPermitted(setting, method)) return methods[method](params);
    throw new OnceoverError("forbidden", `${method} needs "${NEEDS[method]}" among the permissions in plugin.yaml.`);
  };
}
