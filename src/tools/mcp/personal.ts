import { LRUCache } from "lru-cache";
import type { McpServerConfig } from "../../domain/config.js";
import { digest } from "../../domain/digest.js";
import { messageOf, OnceoverError } from "../../domain/errors.js";
import type { Tool, ToolSource } from "../../domain/tool.js";
import { NotSent } from "../http/failure.js";
import type { Outside } from "../http/send.js";
import { referencesIn, withSecrets } from "../http/template.js";
import type { SourceOptions } from "./link.js";
import { mcpSource } from "./source.js";

const OWN = "secret://me/";
const MOST_SESSIONS = 256;

type Secret = Outside["secret"];

/** An MCP server whose headers may name secrets. With a member's own, each member gets a session of their own. */
export function mcpSourceWithSecrets(name: string, config: McpServerConfig, options: SourceOptions, secret: Secret) {
  const { headers = {} } = config;
  const references = referencesIn(headers);
  if (references.length === 0) return mcpSource(name, config, options);

  // Secrets are read for each request, so a new value needs no new session.
  const send: typeof fetch = async (url, init) => {
    const filled = new Headers(init?.headers);
    try {
      for (const header of await sharedHeaders(headers, secret)) filled.set(...header);
    } catch (error) {
      throw new NotSent(messageOf(error));
    }
    return (options.fetch ?? fetch)(url, { ...init, headers: filled });
  };
  const shared = mcpSource(name, { ...config, headers: {} }, { ...options, fetch: send });
  if (!references.some((reference) => reference.startsWith(OWN))) return shared;
  return personalSource(shared, (own) => mcpSource(name, { ...config, headers: own }, options), headers, secret);
}

/** Tools are listed for nobody in particular: with the workspace's secret of the same name, or without that header. */
async function sharedHeaders(headers: Record<string, string>, secret: Secret): Promise<[string, string][]> {
  const filled = Object.entries(headers).map(async ([header, text]) => {
    try {
      return Object.entries(await withSecrets({ [header]: text.replaceAll(OWN, "secret://") }, secret));
    } catch (error) {
      if (text.includes(OWN) && error instanceof OnceoverError && error.code === "not_found") return [];
      throw error;
    }
  });
  return (await Promise.all(filled)).flat();
}

function personalSource(
  shared: ToolSource,
  connect: (headers: Record<string, string>) => ToolSource,
  headers: Record<string, string>,
  secret: Secret,
): ToolSource {
  const open = new Set([shared]);
  const retire = (source: ToolSource) => void source.closeWhenIdle().then(() => open.delete(source));
  const sources = new LRUCache<string, ToolSource>({ max: MOST_SESSIONS, dispose: retire });
  let latest: { listed: unknown; tools: Map<string, Tool> } | undefined;

  const sendAsMember =
    (name: string): Tool["send"] =>
    async (args, context) => {
      let tool: Tool | undefined;
      try {
        const own = await withSecrets(headers, (reference) => secret(reference, context));
        const key = digest([context.actor.id, own]);
        const source = sources.get(key) ?? connect(own);
        sources.set(key, source);
        open.add(source);
        tool = (await source.tools()).get(name);
        if (!tool) throw new Error(`The server does not offer ${name} to this member.`);
      } catch (error) {
        return { kind: "refused", error: { code: "tool_unavailable", message: messageOf(error) } };
      }
      return tool.send(args, context);
    };

  return {
    async tools() {
      const listed = await shared.tools();
      if (latest?.listed !== listed) {
        latest = {
          listed,
          tools: new Map([...listed].map(([name, tool]) => [name, { ...tool, send: sendAsMember(name) }])),
        };
      }
      return latest.tools;
    },
    close: async () => void (await Promise.all([...open].map((source) => source.close()))),
    closeWhenIdle: async () => void (await Promise.all([...open].map((source) => source.closeWhenIdle()))),
  };
}
