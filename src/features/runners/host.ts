import { z } from "zod";
import type { Permission } from "../../adapters/plugins/manifest.js";
import { noInput } from "../../api/operation.js";
import { resourceSettingsSchema, withDefaults } from "../../catalogue/runner-agent.js";
import { storable } from "../../core/gate/tools.js";
import { type Message, publicMessage } from "../../core/model/message.js";
import { OnceoverError } from "../../lib/errors.js";
import type { Json, JsonObject } from "../../lib/json.js";
import type { HostMethod } from "../../lib/plugin-wire.js";
import { checkedInput, quote } from "../../lib/problems.js";
import { briefingOf, earlierOf, startingMessages } from "../agents/index.js";
import { type Allowance, callTool, invokeModel, keySchema, type Method, type Setting, shortDigest } from "./calls.js";
import { promptOf, trace } from "./opening.js";
import { stateMethods } from "./state.js";

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "runner.history": { data: Record<string, never>; internal: { results: Message[] } };
    "resource.read": { data: Resource & { contents: Json[] } };
    "resource.failed": { data: Resource & { error: string } };
  }
}

const NEEDS: Record<HostMethod, Permission | null> = {
  "prompt.get": null,
  "history.page": "history",
  "state.get": "state",
  "state.set": "state",
  "resources.read": "resources",
  "models.invoke": "models",
  "tools.call": "tools",
};

function isPermitted({ runner }: Setting, method: HostMethod): boolean {
  const needed = NEEDS[method];
  return needed === null || runner.spec.permissions.includes(needed);
}

export function availableApis(setting: Setting): JsonObject {
  const methods = Object.keys(NEEDS) as HostMethod[];
  const permitted = methods.map((method) => [method.replace(".", "_"), isPermitted(setting, method)]);
  const { attached, mayReadOthers } = rightsOf(setting);
  return { ...Object.fromEntries(permitted), resources_read: mayReadOthers || attached.length > 0 };
}

/** The host's methods, for one start of a runner. */
export function hostOf(setting: Setting, allowance: Allowance) {
  const { context, runner } = setting;
  const methods: Record<HostMethod, Method> = {
    async "prompt.get"(params) {
      checkedInput(noInput, params);
      const prompt = promptOf(context, runner);
      trace(context, { type: "runner.prompt", data: { prompt } });
      return { prompt };
    },
    "history.page": historyPages(setting),
    ...stateMethods(setting, allowance),
    "resources.read": (params) => readResource(setting, params),
    "models.invoke": (params) => invokeModel(setting, params),
    "tools.call": (params) => callTool(setting, params),
  };
  return async (method: HostMethod, params: JsonObject): Promise<Json> => {
    if (isPermitted(setting, method)) return methods[method](params);
    throw new OnceoverError("forbidden", `${method} needs "${NEEDS[method]}" among the permissions in plugin.yaml.`);
  };
}

const LATE_RESULTS = "runner/late-results";

const pageSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(100),
  cursor: z.string().regex(/^\d+$/, "expected the next_cursor of an earlier page").nullish(),
});

/** The latest page comes first, and each page is in the order that things were said. */
function historyPages(setting: Setting): Method {
  let history: Promise<Message[]> | undefined;
  return async (params) => {
    const { limit, cursor } = checkedInput(pageSchema, params);
    history ??= historyOf(setting);
    const all = await history;
    const end = Math.min(Number(cursor ?? all.length), all.length);
    let start = Math.max(end - limit, 0);
    // Providers refuse a result without its call.
    while (start > 0 && all[start]?.role === "tool") start--;
    return { messages: all.slice(start, end), next_cursor: start > 0 ? String(start) : null };
  };
}

async function historyOf({ runtime, context }: Setting): Promise<Message[]> {
  const briefing = briefingOf(context);
  // A seat has had all of it as its input.
  if (briefing.speaker !== undefined) return [];
  const { inherited } = startingMessages(context);
  if (inherited.length > 0) return inherited;
  const { entries } = await context.busyWith(earlierOf(runtime, context.run, briefing));
  const messages = entries.map(({ message }) => publicMessage(message));
  const isLate = (index: number) => entries[index]?.id === undefined;
  const results = messages.filter((_, index) => isLate(index));
  if (results.length === 0) return messages;
  // The results of an ended run's last calls can still change, and a runner that replays must read what it read.
  const { internal } = await context.step(LATE_RESULTS, async () => ({
    type: "runner.history",
    data: {},
    internal: { results },
  }));
  let next = 0;
  return messages.map((message, index) => (isLate(index) && internal.results[next++]) || message);
}

const readSchema = z.strictObject({ server_name: z.string(), uri: z.string(), key: keySchema.optional() });
type Resource = Pick<z.output<typeof readSchema>, "server_name" | "uri">;

function rightsOf({ runner: { spec, settings } }: Setting) {
  if (!spec.permissions.includes("resources")) return { attached: [], mayReadOthers: false };
  const given = resourceSettingsSchema.parse(withDefaults(spec, settings));
  return {
    attached: given["mcp-resources"].filter(({ enabled }) => enabled),
    mayReadOthers: given["mcp-resource-agent-read-enabled"],
  };
}

/** The resources that the settings attach, with their contents. */
export function attachedResources(setting: Setting): Promise<Json[]> {
  return Promise.all(rightsOf(setting).attached.map(({ server_name, uri }) => readOnce(setting, { server_name, uri })));
}

async function readResource(setting: Setting, params: JsonObject): Promise<Json> {
  const { key, ...resource } = checkedInput(readSchema, params);
  const { attached, mayReadOthers } = rightsOf(setting);
  const isAttached = attached.some(
    ({ server_name, uri }) => server_name === resource.server_name && uri === resource.uri,
  );
  if (!isAttached && !mayReadOthers) {
    const cause = `${quote(resource.uri)} is not among the agent's mcp-resources`;
    throw new OnceoverError("forbidden", `${cause}, and its mcp-resource-agent-read-enabled is false.`);
  }
  if (key === undefined) return readOnce(setting, resource);
  return setting.calls.once("resources.read", key, resource, (journalKey) => read(setting, resource, journalKey));
}

/** Without a key, a run sees one version of each resource. */
function readOnce(setting: Setting, resource: Resource): Promise<Json> {
  const key = `resource/${shortDigest(resource)}`;
  return setting.calls.shared(key, () => read(setting, resource, key));
}

async function read({ runtime, context, catalogue }: Setting, resource: Resource, key: string): Promise<Json> {
  const { type, data } = await context.step(key, async (signal) => {
    try {
      const found = await catalogue.readResource(resource.server_name, resource.uri, signal, context.run);
      const contents = storable(found, { limits: runtime.limits, redact: catalogue.redact });
      if (Array.isArray(contents)) return { type: "resource.read", data: { ...resource, contents } };
      throw new OnceoverError("too_large", "It is larger than limits.tool_result_bytes.");
    } catch (error) {
      if (!(error instanceof OnceoverError) || error.code === "store_unavailable") throw error;
      return { type: "resource.failed", data: { ...resource, error: error.message } };
    }
  });
  if (type === "resource.read") return data;
  throw new OnceoverError("resource_unavailable", `The resource ${quote(resource.uri)} cannot be read. ${data.error}`);
}
