import { functionTool } from "../adapters/tools/compile.js";
import { httpTool, revisionOf } from "../adapters/tools/http/http-tool.js";
import type { Outside } from "../adapters/tools/http/send.js";
import { destinationOf } from "../adapters/tools/mcp/destination.js";
import type { SourceOptions } from "../adapters/tools/mcp/link.js";
import { OAuthSource } from "../adapters/tools/mcp/oauth-source.js";
import { mcpSourceWithSecrets } from "../adapters/tools/mcp/personal.js";
import type { Keeper, SignIns } from "../adapters/tools/mcp/sign-ins.js";
import { WRAPPER_KIND, type WrapperRecord, type Wrappers } from "../adapters/tools/wrappers.js";
import type { Ambient } from "../core/model/ambient.js";
import type { Entity } from "../core/model/entity.js";
import type { RunRecord } from "../core/model/run.js";
import type { Glance, Tool, ToolSource, ToolView } from "../core/model/tool.js";
import { canMatchUnder, matchesGlob } from "../core/policy/policy.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import type { JsonObject } from "../lib/json.js";
import { vetSchemas } from "../lib/json-schema/json-schema.js";
import { inSlices } from "../lib/offload/slices.js";
import { keptIn, oncePer } from "../lib/once-per.js";
import { quote, suggest } from "../lib/problems.js";
import type { BaseConfig } from "./config.js";
import type { Entities, EntityCache } from "./entity-cache.js";
import { STORED_SCHEMAS } from "./stored-definitions.js";

export type ToolMap = ReadonlyMap<string, Tool>;

/** Single tools and MCP servers. A server is reached only when one of its tools may be wanted. */
export class ToolGroups {
  constructor(
    readonly functions: ToolMap,
    readonly servers: ReadonlyMap<string, ToolSource>,
  ) {}

  /** Whether a new tool or server of this name would clash with one here. A server owns every name under its own. */
  claims(kind: "tool" | "mcp_server", name: string): boolean {
    if (kind === "tool") return this.functions.has(name) || this.serverOf(name) !== undefined;
    return this.servers.has(name) || [...this.functions.keys()].some((tool) => tool.startsWith(`${name}.`));
  }

  private serverOf(name: string): ToolSource | undefined {
    return name.includes(".") ? this.servers.get(name.slice(0, name.indexOf("."))) : undefined;
  }

  /** Rejects unless the run has any sign-in that the tool needs. */
  admit(name: string, run: RunRecord): Promise<void> | undefined {
    const server = this.serverOf(name);
    return server instanceof OAuthSource ? server.admit(name, run) : undefined;
  }

  get signIns(): SignIns[] {
    return [...this.servers.values()].flatMap((server) => (server instanceof OAuthSource ? server.signIns : []));
  }

  /** The tools among which this name would be. */
  async around(name: string): Promise<ToolMap> {
    return this.serverOf(name)?.tools([name]) ?? this.functions;
  }

  /**
   * The groups of tools that the globs could match. A group stays the same object until it changes. A server that no
   * glob names is left out while it is down. Unless `isPatient`, one that is slow to start counts as down.
   */
  async groupsFor(globs: readonly string[], excluded: readonly string[], isPatient = true): Promise<ToolMap[]> {
    const groups = this.serversUnder(globs)
      .filter(([name]) => !excluded.includes(`${name}.*`))
      .map(async ([server, source]) => {
        const isNamed = namesServer(globs, server);
        if (isNamed && isPatient) return source.tools(globs.filter((glob) => !glob.includes("*")));
        const { tools, fault } = await source.glance();
        if (isNamed && fault) throw new OnceoverError("tool_unavailable", fault.message, { server });
        return tools;
      });
    return [this.functions, ...(await Promise.all(groups))];
  }

  /** Waits for a server to start only if `isAwaited` says so. `unavailable` has those that are down or starting. */
  async list(globs: readonly string[] = ["*"], isAwaited = (_server: string) => false) {
    const glances = await Promise.all(
      this.serversUnder(globs).map(async ([server, source]) => ({
        server,
        ...(await (isAwaited(server) ? awaited(source) : source.glance())),
      })),
    );
    return {
      tools: [this.functions, ...glances.map(({ tools }) => tools)].flatMap<ToolView>((group) => [...group.values()]),
      servers: this.servers as ReadonlyMap<string, Pick<ToolSource, "examine">>,
      unavailable: glances.flatMap(({ server, fault }) => (fault ? [{ server, ...fault }] : [])),
    };
  }

  private serversUnder(globs: readonly string[]): [string, ToolSource][] {
    return [...this.servers].filter(([name]) => globs.some((glob) => canMatchUnder(glob, `${name}.`)));
  }

  async close(): Promise<void> {
    await Promise.all([...this.servers.values()].map((server) => server.close()));
  }
}

function namesServer(globs: readonly string[], server: string): boolean {
  return globs.some((glob) => !glob.startsWith("*") && canMatchUnder(glob, `${server}.`));
}

function awaited(source: ToolSource): Promise<Glance> {
  return source.tools().then(
    (tools) => ({ tools }),
    (error) => ({ tools: new Map(), fault: { message: messageOf(error) } }),
  );
}

/** The config's functions and MCP servers. */
export class Toolbox extends ToolGroups {
  constructor(
    config: BaseConfig,
    options: Pick<SourceOptions, "ambient" | "baseDir" | "keeper">,
    secret: Outside["secret"],
  ) {
    const functions = new Map(config.tools.map((tool) => [tool.name, functionTool(tool)]));
    const servers = new Map<string, ToolSource>();
    for (const [name, server] of Object.entries(config.mcp_servers)) {
      const destination = destinationOf(server, options.ambient.redact);
      servers.set(name, mcpSourceWithSecrets(name, server, { ...options, destination }, secret));
    }
    super(functions, servers);
  }
}

/** An MCP server's tools are known only once it runs, so this is where a mistyped one is caught. */
export function selectTools(groups: ToolMap[], globs: readonly string[], excluded: readonly string[]): Tool[] {
  const all = groups.flatMap((group) => [...group.values()]);
  const names = all.map(({ spec }) => spec.name);
  const isListed = (among: readonly string[], name: string) => among.some((glob) => matchesGlob(glob, name));
  const hasGroup = (name: string) => names.some((known) => known.split(".")[0] === name.split(".")[0]);
  const exact = [...globs.filter((glob) => !isListed(excluded, glob)), ...excluded.filter(hasGroup)];
  const missing = exact.find((name) => !name.includes("*") && !names.includes(name));
  if (missing !== undefined) {
    const message = `The agent names the tool ${quote(missing)}, which does not exist. ${suggest(missing, names)}`;
    throw new OnceoverError("tool_unavailable", message);
  }
  return all.filter((tool) => isOffered(globs, tool) && !isListed(excluded, tool.spec.name));
}

/** A workspace's stored tools, MCP servers and wrappers, beside the config's, which win where a name is in both. */
export class WorkspaceTools {
  private latest?: { tools: Entities; servers: Entities; records: Entities; groups: ToolGroups };
  private readonly sources = new Map<Entity, ToolSource>();
  private readonly retiring = new Set<ToolSource>();
  private readonly toolOf = oncePer(({ id, body }: Entity) =>
    httpTool(id, STORED_SCHEMAS.tool.parse(body), this.outside),
  );
  private readonly compiled = new WeakSet<Entities>();
  /** Ahead of `regroup`, which would stall the server over thousands of new tools. */
  private readonly compile = oncePer(async (tools: Entities) => {
    for await (const entity of inSlices(tools.values())) {
      if (this.fixed.claims("tool", entity.id) || this.latest?.tools.get(entity.id) === entity) continue;
      await vetSchemas((entity.body as JsonObject).input_schema);
      this.toolOf(entity);
    }
    this.compiled.add(tools);
  });
  private readonly wrapperOf = oncePer(({ id, body }: Entity) => this.wrappers.sourceOf(id, body as WrapperRecord));

  constructor(
    private readonly fixed: ToolGroups,
    private readonly entities: EntityCache,
    private readonly outside: Outside,
    private readonly ambient: Ambient,
    private readonly wrappers: Wrappers,
    private readonly keeper: Keeper,
  ) {}

  async current(): Promise<ToolGroups> {
    const { entities } = this;
    const [tools, servers, records] = await Promise.all([
      entities.all("tool"),
      entities.all("mcp_server"),
      entities.all(WRAPPER_KIND),
    ]);
    if (tools.size > 0 && !this.compiled.has(tools)) {
      await this.compile(tools);
      // They may have changed meanwhile.
      return this.current();
    }
    if (this.latest?.tools !== tools || this.latest.servers !== servers || this.latest.records !== records) {
      this.latest = { tools, servers, records, groups: this.regroup(tools, servers, records) };
    }
    return this.latest.groups;
  }

  async close(): Promise<void> {
    await Promise.all([this.fixed, ...this.sources.values(), ...this.retiring].map((one) => one.close()));
  }

  private regroup(tools: Entities, servers: Entities, records: Entities): ToolGroups {
    for (const [entity, source] of this.sources) {
      if (servers.get(entity.id) === entity) continue;
      this.sources.delete(entity);
      this.retiring.add(source);
      void source.closeWhenIdle().then(() => this.retiring.delete(source));
    }
    if (tools.size + servers.size + records.size === 0) return this.fixed;
    const free = (stored: Entities, kind: "tool" | "mcp_server") =>
      [...stored.values()].filter(({ id }) => !this.fixed.claims(kind, id));
    const sourceOf = (entity: Entity) => keptIn(this.sources, entity, () => this.connect(entity));
    return new ToolGroups(
      new Map([...this.fixed.functions, ...free(tools, "tool").map((one) => [one.id, this.toolOf(one)] as const)]),
      new Map([
        ...this.fixed.servers,
        ...free(records, "mcp_server").map((one) => [one.id, this.wrapperOf(one)] as const),
        ...free(servers, "mcp_server").map((one) => [one.id, sourceOf(one)] as const),
      ]),
    );
  }

  private connect({ id, body }: Entity): ToolSource {
    const config = STORED_SCHEMAS.mcp_server.parse(body);
    const { outside, ambient } = this;
    const preview = `A call to the MCP server at ${new URL(config.url).origin}\n${revisionOf(config)}`;
    // It names its secrets, so there is none to find. What the redactor knows also differs from node to node.
    const destination = destinationOf(config, (text) => text);
    const options = { ambient, baseDir: ".", fetch: outside.fetch, preview, destination, keeper: this.keeper };
    return mcpSourceWithSecrets(id, config, options, outside.secret);
  }
}

export const isWrapped = (tool: ToolView) => tool.isAway !== undefined;

/** A wrapper's tools run on someone's own machine and come unannounced, so a glob offers them only by its name. */
export function isOffered(globs: readonly string[], tool: ToolView): boolean {
  const { name } = tool.spec;
  const prefix = isWrapped(tool) ? name.slice(0, name.indexOf(".") + 1) : "";
  return globs.some((glob) => glob.startsWith(prefix) && matchesGlob(glob, name));
}
