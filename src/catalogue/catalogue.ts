import { LRUCache } from "lru-cache";
import { createModels } from "../adapters/models/models.js";
import {
  AttemptFailure,
  BUILT_IN_PROVIDERS,
  type Connection,
  PROVIDER_KEY_VARIABLES,
  usualUrlOf,
} from "../adapters/models/providers.js";
import type { Declared } from "../adapters/tools/guarded.js";
import { AddressRefused } from "../adapters/tools/http/failure.js";
import { webhookOut } from "../adapters/tools/http/http-tool.js";
import { addressGuard, type Guard, type Outside } from "../adapters/tools/http/send.js";
import { withSecrets } from "../adapters/tools/http/template.js";
import type { Keeper, SignIns } from "../adapters/tools/mcp/sign-ins.js";
import { WEBHOOK_OUT } from "../adapters/tools/tool-config.js";
import { WRAPPER_KIND, Wrappers } from "../adapters/tools/wrappers.js";
import type { GatePort } from "../core/gate/scope.js";
import type { Ambient, Environment } from "../core/model/ambient.js";
import type { Budget } from "../core/model/budget.js";
import { DEFAULT_WORKSPACE } from "../core/model/caller.js";
import type { Change, Conflict, Pinned } from "../core/model/change.js";
import type { Entity } from "../core/model/entity.js";
import type { Models } from "../core/model/message.js";
import type { WorkspaceReader } from "../core/model/reader.js";
import type { Policy } from "../core/model/rules.js";
import type { RunRecord } from "../core/model/run.js";
import { SIGN_IN } from "../core/model/sign-in.js";
import type { Tool, ToolChoice, ToolSpec, ToolView } from "../core/model/tool.js";
import { type CompiledPolicy, compilePolicy, type PolicyScope, type PolicyStack } from "../core/policy/policy.js";
import type { Store } from "../core/store/store.js";
import { digest } from "../lib/digest.js";
import type { Json, JsonObject } from "../lib/json.js";
import { type CompiledSchema, compileSchema } from "../lib/json-schema/schema.js";
import { keptIn, oncePer } from "../lib/once-per.js";
import { quote } from "../lib/problems.js";
import type { AgentDefinition } from "./agent-config.js";
import { type BaseConfig, baseSchema, type Config, type Names } from "./config.js";
import { EntityCache } from "./entity-cache.js";
import { FileDefinitions } from "./file-definitions.js";
import { APP_KIND, type AppOverrides, GuardedTools } from "./guarded-tools.js";
import { type Definition, notFound, Pins, pin, pinTeam } from "./pins.js";
import { WorkspacePlugins } from "./plugins.js";
import { orRunnerAgent, type RunnerAgent } from "./runner-agent.js";
import { usesOfConfig, type Workflow } from "./secret-origins.js";
import { growingRedactor } from "./secrets.js";
import { POLICY_ENTITY, STORED_SCHEMAS } from "./stored-definitions.js";
import { selectTools, Toolbox, type ToolGroups, WorkspaceTools } from "./toolbox.js";
import { type Sealed, type SecretKey, seal, secretKeyOf, Vault } from "./vault.js";

export interface CatalogueOptions {
  config: Config;
  ambient: Ambient;
  store: Store;
  env: Environment;
  /** What the config's relative paths are relative to. */
  baseDir: string;
  /** Where the key for secrets is kept, unless `env` has it. */
  dataFolder?: string | undefined;
  /** For tokens that are refreshed. */
  commit(change: Change): Promise<Conflict | null>;
}

/** What the features' keys of the config declare, as far as the catalogue must know. */
interface FeatureKeys {
  /** Only for where they send secrets. */
  workflows: Record<string, Workflow>;
  channels: string[];
  wrappers: string[];
  apps: AppOverrides;
}

const NOTHING: FeatureKeys = { workflows: {}, channels: [], wrappers: [], apps: {} };

/** Call it before anything else watches the store, so that no other watcher can read a stale definition. */
export function createCatalogues(options: CatalogueOptions, declared: FeatureKeys) {
  const { config, ambient, store, env, dataFolder } = options;
  const key = secretKeyOf(env, dataFolder, store.cluster !== undefined);
  const everywhere = growingRedactor(ambient.redact);
  const guard = addressGuard(config.allowed_hosts);
  const refreshes = new Set<Promise<unknown>>();
  const shared: Shared = { ...options, refreshes, declared, key, guard, hideEverywhere: everywhere.hide };
  const opened = new Map<string, WorkspaceCatalogue>();

  function open(workspaceId: string) {
    const catalogue = new WorkspaceCatalogue(workspaceId, shared);
    opened.set(workspaceId, catalogue);
    hideSecretsOf(catalogue);
    return catalogue;
  }

  /** A failure is left to whatever next needs the store, and each secret is hidden anyway before it is sent. */
  function hideSecretsOf({ vault }: WorkspaceCatalogue): void {
    vault.hideAll().catch(() => {});
  }

  for (const { file, message } of config.plugins.broken) ambient.log.warn({ file }, `A plugin is off: ${message}`);
  open(DEFAULT_WORKSPACE);
  const stopWatching = store.watch((notice) => {
    if (notice.source === "gap") for (const { entities } of opened.values()) entities.clear();
    for (const workspaceId of new Set(notice.entities.map(({ workspace_id }) => workspace_id))) {
      const workspace = opened.get(workspaceId);
      const changed = notice.entities.filter((one) => one.workspace_id === workspaceId);
      workspace?.entities.refresh(changed);
      if (workspace && changed.some(({ kind }) => kind === "secret")) hideSecretsOf(workspace);
    }
  });
  const catalogueOf = (workspaceId: string) => opened.get(workspaceId) ?? open(workspaceId);
  return {
    /** Use it in place of the one given: its `redact` also hides each stored secret that it has read. */
    ambient: { ...ambient, redact: everywhere.redact } as Ambient,
    catalogues: catalogueOf as Catalogues,
    /** For the gate alone, since the tools that a port gives can be sent. */
    portOf: (workspaceId: string): GatePort => catalogueOf(workspaceId),
    /** Resolves once each token that is being refreshed has been stored. */
    refreshed: () => Promise.allSettled(refreshes),
    async close() {
      stopWatching();
      await Promise.all([...opened.values()].map((catalogue) => catalogue.close()));
      await guard.close();
    },
  };
}

/** What all the workspaces have in common. */
interface Shared extends CatalogueOptions {
  declared: FeatureKeys;
  key: SecretKey;
  guard: Guard;
  refreshes: Keeper["refreshes"];
  hideEverywhere(secret: string): void;
}

/** A workspace as features see it. They cannot send its tools. */
export interface Catalogue extends Omit<WorkspaceCatalogue, "tool" | "budgetOf" | "close"> {
  tool(name: string): Promise<ToolView | undefined>;
}

export type Catalogues = (workspaceId: string) => Catalogue;

const NO_POLICY: Policy = {};
const eitherAgent = orRunnerAgent(STORED_SCHEMAS.agent);
const storedAgent = oncePer(({ body }: Entity) => eitherAgent.parse(body));

/** One workspace's agents, tools, models and policy: the config file's first, and then the store's. */
class WorkspaceCatalogue implements GatePort {
  readonly models: Models;
  readonly vault: Vault;
  readonly plugins: WorkspacePlugins;
  readonly wrappers: Wrappers;
  /** Hides the config's secrets and this workspace's. `ambient.redact` hides every workspace's, which suits a log. */
  readonly redact: Ambient["redact"];
  readonly file: FileDefinitions;
  /** Each kind is read once and then kept up to date, so use it only for small kinds. */
  readonly entities: EntityCache;
  /** These two define nothing, unless this is the default workspace. */
  private readonly config: BaseConfig;
  private readonly declared: FeatureKeys;
  private readonly reader: WorkspaceReader;
  private readonly outside: Outside;
  private readonly toolbox: WorkspaceTools;
  private readonly pins: Pins;
  private readonly guarded: GuardedTools;
  private webhook?: Tool;
  private readonly policies = new LRUCache<string, Promise<CompiledPolicy>>({ max: 256 });
  private readonly policyWith = oncePer((stored: Policy) => this.proposedPolicy(stored));

  constructor(workspaceId: string, shared: Shared) {
    const { store, key, baseDir } = shared;
    const { limits, plugins } = shared.config;
    const isDefault = workspaceId === DEFAULT_WORKSPACE;
    const env = isDefault ? shared.env : {};
    this.config = isDefault ? shared.config : baseSchema.parse({});
    this.declared = isDefault ? shared.declared : NOTHING;
    this.reader = store.in(workspaceId);
    this.entities = new EntityCache(this.reader);
    const { config, reader, entities } = this;

    // Each has its own, or one workspace could blank out words in another's results by calling them secrets.
    const { redact, hide: hideHere } = growingRedactor(shared.ambient.redact);
    const ambient = { ...shared.ambient, redact };
    function hide(secret: string): void {
      hideHere(secret);
      shared.hideEverywhere(secret);
    }
    const configUses = usesOfConfig(config, this.declared.workflows);
    this.redact = redact;
    this.vault = new Vault({ workspaceId, key, store, entities, configUses, hide });
    this.outside = {
      fetch: shared.guard.fetch,
      refusalOf: shared.guard.refusalOf,
      secret: (reference, url, call) =>
        this.vault.read(reference, { origins: [new URL(url).origin], run_id: call?.run_id }),
      redact,
      mostResponseBytes: limits.tool_result_bytes,
    };

    const { providers } = config;
    const isFixed = (name: string) => isFixedProvider(name, providers, env);
    const stored = (name: string) => (isFixed(name) ? undefined : this.storedProvider(name, isDefault));
    const keeper: Keeper = {
      workspace_id: workspaceId,
      reader,
      cached: () => entities.all(SIGN_IN),
      commit: async (rows) => (await shared.commit({ ...rows, workspace_id: workspaceId })) === null,
      seal: (place, text) => seal(key.ensure(), place, text),
      unseal: (entity) => this.vault.unseal(entity as Entity<Sealed>),
      hide,
      secret: this.outside.secret,
      guard: shared.guard,
      refreshes: shared.refreshes,
    };
    const fileTools = new Toolbox(config, { ambient, baseDir, keeper }, this.outside.secret);
    this.file = new FileDefinitions(config, fileTools, isFixed);
    this.plugins = new WorkspacePlugins(plugins, entities, { ambient, limits });
    this.models = createModels({ providers, env, ambient, limits, stored });
    this.wrappers = new Wrappers(reader, ambient);
    this.toolbox = new WorkspaceTools(fileTools, entities, this.outside, ambient, this.wrappers, keeper);
    this.pins = new Pins(reader);
    this.guarded = new GuardedTools(this.declared.apps, reader);
  }

  /** What a definition may mention. No MCP server is contacted. */
  async names(): Promise<Names> {
    const { functions, servers } = await this.toolbox.current();
    const [providers, agents] = [await this.providerNames(), [...(await this.agents()).keys()]];
    const runners = await this.plugins.lookup();
    const { channels } = this.declared;
    const wrappers = [...this.declared.wrappers, ...(await this.entities.all(WRAPPER_KIND)).keys()];
    const known = [...new Set([...servers.keys(), ...wrappers])];
    const apps = [...Object.keys(this.declared.apps), ...(await this.entities.all(APP_KIND)).keys()];
    return { providers, agents, runners, channels, wrappers, apps, tools: [...functions.keys()], servers: known };
  }

  async providerNames(): Promise<string[]> {
    const stored = await this.entities.all("provider");
    return [...new Set([...Object.keys(this.config.providers), ...stored.keys(), ...BUILT_IN_PROVIDERS])];
  }

  async agent(name: string): Promise<AgentDefinition | RunnerAgent | undefined> {
    const fixed = this.file.agents.get(name);
    const entity = fixed ? undefined : await this.entities.get("agent", name);
    return entity ? storedAgent(entity) : fixed;
  }

  async agents(): Promise<ReadonlyMap<string, AgentDefinition | RunnerAgent>> {
    const stored = [...(await this.entities.all("agent")).values()];
    return new Map([...stored.map((entity) => [entity.id, storedAgent(entity)] as const), ...this.file.agents]);
  }

  /** With globs, only the servers that they could match are contacted. A slow start is waited out only if `isAwaited`. */
  async tools(globs?: readonly string[], isAwaited?: (server: string) => boolean) {
    return (await this.toolbox.current()).list(globs, isAwaited);
  }

  /** The tool as it is now. Rejects with `tool_unavailable` while its server is down. */
  async tool(name: string, run?: RunRecord): Promise<Tool | undefined> {
    const guarded = run?.door?.app !== undefined && (await this.definitionOf(run)).guarded;
    if (guarded && name === run.tool) return this.guarded.tool(guarded);
    if (name !== WEBHOOK_OUT) {
      const groups = await this.toolbox.current();
      if (run) await groups.admit(name, run);
      return (await groups.around(name)).get(name);
    }
    this.webhook ??= webhookOut(this.outside, async (id) => (await this.reader.action(id))?.original_args ?? null);
    return this.webhook;
  }

  /** For each MCP server that uses OAuth. */
  async signIns(): Promise<SignIns[]> {
    return (await this.toolbox.current()).signIns;
  }

  /** The contents of an MCP server's resource. */
  async readResource(server: string, uri: string, signal: AbortSignal, run: RunRecord): Promise<Json[]> {
    const { servers } = await this.toolbox.current();
    const source = servers.get(server);
    if (!source) throw notFound("MCP server", server, servers.keys());
    return source.readResource(uri, signal, run);
  }

  /** This and `pinTool` reject with `not_found` for an unknown name. */
  async pinAgent(name: string): Promise<Pinned> {
    const agent = await this.agent(name);
    if (!agent) throw notFound("agent", name, (await this.agents()).keys());
    return "runner" in agent ? this.pinAlone(agent, await this.toolbox.current()) : this.pinInlineAgent(agent);
  }

  /** For an agent that a workflow node spells out. */
  async pinInlineAgent(agent: AgentDefinition): Promise<Pinned> {
    const among = await this.toolbox.current();
    return pinTeam(await this.pins.agent(agent, among), async (name) => {
      const member = await this.agent(name);
      // A sub-agent may never be called, so it waits for a slow server itself.
      return member && { name, description: member.description ?? "", ...(await this.pinAlone(member, among, false)) };
    });
  }

  async pinTool(name: string): Promise<Pinned> {
    return this.pins.tool(name, await this.toolbox.current());
  }

  async pinGuarded(declared: Declared): Promise<Pinned & { spec: ToolSpec }> {
    return this.guarded.pin(declared, await this.toolbox.current());
  }

  /** With no globs, every tool that a lone call could name just now, after waiting for the servers that `code` names. */
  async pinTools(globs?: readonly string[], code = ""): Promise<Pinned> {
    return this.pins.tools(globs, await this.toolbox.current(), code);
  }

  /** Rejects with `tool_unavailable` while a server that it names is down, or lacks a tool that it names. */
  async toolSet({ globs, excluded }: ToolChoice): Promise<ToolSpec[]> {
    const groups = await (await this.toolbox.current()).groupsFor(globs, excluded);
    return selectTools(groups, globs, excluded).map(({ spec }) => spec);
  }

  definitionOf(run: RunRecord): Promise<Definition> {
    return this.pins.definition(run.definition);
  }

  async budgetOf(run: RunRecord): Promise<Budget | undefined> {
    const definition = run.kind === "agent" ? await this.definitionOf(run) : undefined;
    return (definition?.agent ?? definition?.runner)?.budget;
  }

  /** The file's policy with the stored one. */
  async policy(): Promise<CompiledPolicy> {
    return this.policyWith((await this.entities.get<Policy>(POLICY_ENTITY.kind, POLICY_ENTITY.id))?.body ?? NO_POLICY);
  }

  /** What `policy` would be if this were stored. */
  proposedPolicy(stored: Policy): Promise<CompiledPolicy> {
    return compilePolicy(combinePolicies(this.file.policy, stored), "workspace");
  }

  /** Policy is not pinned: this is what applies to the run now. */
  async policyOf(run: RunRecord): Promise<PolicyStack> {
    const agents: ({ policy?: Policy } | undefined)[] = await Promise.all(run.chain.map((name) => this.agent(name)));
    const names = [...run.chain];
    // Removing an agent must not loosen its paused runs, and an agent that a workflow spells out has no name here.
    for (let one: RunRecord | undefined = run; one; ) {
      const isUnnamed = one.kind === "agent" && (one.agent === null || !agents[one.chain.length - 1]);
      const pinned = isUnnamed && (await this.definitionOf(one));
      if (pinned) names[agents.push(pinned.agent ?? pinned.runner) - 1] = one.agent ?? "";
      one = one.parent_id !== null && agents.includes(undefined) ? await this.reader.run(one.parent_id) : undefined;
    }
    const tighter = [
      ...agents.flatMap((agent, index) => (agent?.policy ? this.compiled(agent.policy, "agent", names[index]) : [])),
      ...run.policies.map((policy) => this.compiled(policy, "run")),
    ];
    return [await this.policy(), ...(await Promise.all(new Set(tighter)))];
  }

  /** For an agent's output or a question's answer. */
  schema(jsonSchema: JsonObject, agent?: string | null): CompiledSchema {
    return this.file.outputSchema(jsonSchema, agent) ?? compileSchema(jsonSchema);
  }

  async close(): Promise<void> {
    this.wrappers.close();
    await Promise.all([this.toolbox.close(), this.plugins.close()]);
  }

  private async pinAlone(agent: AgentDefinition | RunnerAgent, among: ToolGroups, isPatient = true): Promise<Pinned> {
    const loop = "runner" in agent ? await this.plugins.pin(agent) : agent;
    if (typeof loop !== "string") return this.pins.agent(loop, among, isPatient);
    return pin({ tools: [], unavailable: { code: "plugin_unavailable", message: loop } });
  }

  private compiled(policy: Policy, scope: PolicyScope, agent = ""): Promise<CompiledPolicy> {
    // Only limits tell two agents' equal policies apart.
    const owner = policy.rules?.some(({ limit }) => limit) ? agent : "";
    const key = digest([scope, policy, owner]);
    return keptIn<string, Promise<CompiledPolicy>>(this.policies, key, () => compilePolicy(policy, scope, owner));
  }

  private async storedProvider(name: string, isDefaultWorkspace: boolean): Promise<Connection | undefined> {
    const entity = await this.entities.get("provider", name);
    if (entity) return connectionOf(entity, this.outside);
    if (isDefaultWorkspace) return undefined;
    throw new AttemptFailure(`This workspace has no provider named ${quote(name)}. Add it with POST /v1/providers.`);
  }
}

/** Stored rules add to the file's, and the file's settings stand. */
export function combinePolicies(file: Policy, stored: Policy): Policy {
  // Named by their place in the stored policy, so that a new rule in the file does not rename them.
  const added = (stored.rules ?? []).map((rule, index) => ({ id: `stored:rules[${index}]`, ...rule }));
  const settings = Object.fromEntries(Object.entries(file).filter(([, value]) => value !== undefined));
  return { ...stored, ...settings, rules: added.length > 0 ? [...(file.rules ?? []), ...added] : file.rules };
}

/** Whether it is built in, or comes from the config file or the environment. */
function isFixedProvider(name: string, providers: Config["providers"], env: Environment): boolean {
  const variables = Object.hasOwn(PROVIDER_KEY_VARIABLES, name) ? PROVIDER_KEY_VARIABLES[name] : [];
  return name === "fake" || Object.hasOwn(providers, name) || (variables ?? []).some((one) => env[one]?.trim());
}

async function connectionOf({ id: name, body }: Entity, outside: Outside): Promise<Connection> {
  const { type, base_url, api_key, headers } = STORED_SCHEMAS.provider.parse(body);
  const address = base_url ?? usualUrlOf(type);
  const read = (reference: string) => outside.secret(reference, address);
  return {
    name,
    type,
    base_url: address,
    api_key: api_key && (await read(api_key)).trim(),
    headers: await withSecrets(headers, read),
    async fetch(url, init) {
      // Neither of these failures is worth a retry.
      const response = await outside.fetch(url, init).catch((error: Error) => {
        throw error.cause instanceof AddressRefused ? new AttemptFailure(error.cause.message) : error;
      });
      if (response.status < 300 || response.status >= 400) return response;
      await response.body?.cancel();
      throw new AttemptFailure("The provider answered with a redirect, which is not followed. Correct its base_url.");
    },
  };
}
