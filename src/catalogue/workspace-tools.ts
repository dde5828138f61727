import type { Ambient } from "../domain/ambient.js";
import type { Entity } from "../domain/entity.js";
import { messageOf } from "../domain/errors.js";
import { STORED_SCHEMAS } from "../domain/stored-definitions.js";
import type { ToolSource } from "../domain/tool.js";
import { NotSent } from "../tools/http/failure.js";
import { httpTool, revisionOf } from "../tools/http/http-tool.js";
import type { Outside } from "../tools/http/send.js";
import { withSecrets } from "../tools/http/template.js";
import { mcpSource } from "../tools/mcp/source.js";
import { type Entities, type EntityCache, oncePer } from "./entity-cache.js";
import { ToolGroups } from "./toolbox.js";

/** A workspace's stored tools and MCP servers, beside the config's, which win where a name is in both. */
export class WorkspaceTools {
  private latest?: { tools: Entities; servers: Entities; groups: ToolGroups };
  private readonly sources = new Map<Entity, ToolSource>();
  private readonly retiring = new Set<ToolSource>();
  private readonly toolOf = oncePer(({ id, body }: Entity) =>
    httpTool(id, STORED_SCHEMAS.tool.parse(body), this.outside),
  );

  constructor(
    private readonly fixed: ToolGroups,
    private readonly entities: EntityCache,
    private readonly outside: Outside,
    private readonly ambient: Ambient,
  ) {}

  async current(): Promise<ToolGroups> {
    const [tools, servers] = await Promise.all([this.entities.all("tool"), this.entities.all("mcp_server")]);
    if (this.latest?.tools !== tools || this.latest.servers !== servers) {
      this.latest = { tools, servers, groups: this.regroup(tools, servers) };
    }
    return this.latest.groups;
  }

  async close(): Promise<void> {
    await Promise.all([this.fixed, ...this.sources.values(), ...this.retiring].map((one) => one.close()));
  }

  private regroup(tools: Entities, servers: Entities): ToolGroups {
    for (const [entity, source] of this.sources) {
      if (servers.get(entity.id) === entity) continue;
      this.sources.delete(entity);
      this.retiring.add(source);
      void source.closeWhenIdle().then(() => this.retiring.delete(source));
    }
    if (tools.size === 0 && servers.size === 0) return this.fixed;
    const free = (stored: Entities, kind: "tool" | "mcp_server") =>
      [...stored.values()].filter(({ id }) => !this.fixed.claims(kind, id));
    return new ToolGroups(
      new Map([...this.fixed.functions, ...free(tools, "tool").map((one) => [one.id, this.toolOf(one)] as const)]),
      new Map([
        ...this.fixed.servers,
        ...free(servers, "mcp_server").map((one) => [one.id, this.sourceOf(one)] as const),
      ]),
    );
  }

  private sourceOf(entity: Entity): ToolSource {
    const source = this.sources.get(entity) ?? this.connect(entity);
    this.sources.set(entity, source);
    return source;
  }

  private connect({ id, body }: Entity): ToolSource {
    const config = STORED_SCHEMAS.mcp_server.parse(body);
    const { outside, ambient } = this;
    // Secrets are read for each request, so a new value needs no new session.
    const send: typeof fetch = async (url, init) => {
      const headers = new Headers(init?.headers);
      try {
        for (const header of Object.entries(await withSecrets(config.headers, outside.secret))) headers.set(...header);
      } catch (error) {
        throw new NotSent(messageOf(error));
      }
      return outside.fetch(url, { ...init, headers });
    };
    const preview = `A call to the MCP server at ${new URL(config.url).origin}\n${revisionOf(config)}`;
    return mcpSource(id, { ...config, headers: {} }, { ambient, baseDir: ".", fetch: send, preview });
  }
}
