import { LRUCache } from "lru-cache";
import type { Declared } from "../adapters/tools/guarded.js";
import type { PinnedTools } from "../core/gate/scope.js";
import type { Pinned } from "../core/model/change.js";
import type { WorkspaceReader } from "../core/model/reader.js";
import { needsSignIn } from "../core/model/sign-in.js";
import { isOutage, type ToolChoice, type ToolView } from "../core/model/tool.js";
import { digest } from "../lib/digest.js";
import { invariant, OnceoverError } from "../lib/errors.js";
import { type JsonObject, toJson } from "../lib/json.js";
import { oncePer } from "../lib/once-per.js";
import { quote, suggest } from "../lib/problems.js";
import type { AgentDefinition } from "./agent-config.js";
import type { PinnedRunner } from "./runner-agent.js";
import { selectTools, type ToolGroups, type ToolMap } from "./toolbox.js";

/** What a run pins when it starts. Editing the config changes later runs only. */
export interface Definition extends PinnedTools {
  agent?: AgentDefinition;
  /** In place of `agent`, if its loop is a plugin's. */
  runner?: PinnedRunner;
  /** Every sub-agent that the agent can reach. */
  team?: Member[];
  /** For a call that an app makes in its own process. */
  guarded?: Declared;
}

/** Fixes what a run begins with under its content hash, and reads it back. */
export class Pins {
  private readonly agents = new WeakMap<AgentDefinition | PinnedRunner, { groups: ToolMap[]; pinned: Pinned }>();
  private readonly pinnedTool = oncePer((tool: ToolView) => pin({ tools: [tool.spec] }));
  private lastTools: { tools: ToolView[]; pinned: Pinned } | undefined;
  private readonly definitions = new LRUCache<string, Definition>({ max: 256 });

  constructor(private readonly reader: WorkspaceReader) {}

  async agent(agent: AgentDefinition | PinnedRunner, among: ToolGroups, isPatient = true): Promise<Pinned> {
    const isRunner = "spec" in agent;
    const [globs, excluded] = isRunner ? [agent.allowed_tools, []] : [agent.tools, agent.excluded_tools];
    const loop = isRunner ? { runner: agent } : { agent };
    try {
      const groups = await among.groupsFor(globs, excluded, isPatient);
      const known = this.agents.get(agent);
      if (known && areSame(known.groups, groups)) return known.pinned;
      const tools = selectTools(groups, globs, excluded).map(({ spec }) => spec);
      const pinned = pin({ ...loop, tools });
      this.agents.set(agent, { groups, pinned });
      return pinned;
    } catch (error) {
      return pinUnavailable(error, { ...loop, deferred: { globs, excluded } });
    }
  }

  async tool(name: string, among: ToolGroups): Promise<Pinned> {
    try {
      const tools = await among.around(name);
      const tool = tools.get(name);
      if (!tool) throw notFound("tool", name, tools.keys());
      return this.pinnedTool(tool);
    } catch (error) {
      return pinUnavailable(error, needsSignIn(error) ? { deferred: { globs: [name], excluded: [] } } : undefined);
    }
  }

  async tools(globs: readonly string[] | undefined, among: ToolGroups, code: string): Promise<Pinned> {
    try {
      const tools = globs ? selectTools(await among.groupsFor(globs, []), globs, []) : await toolsForCode(among, code);
      if (this.lastTools && areSame(this.lastTools.tools, tools)) return this.lastTools.pinned;
      this.lastTools = { tools, pinned: pin({ tools: tools.map(({ spec }) => spec) }) };
      return this.lastTools.pinned;
    } catch (error) {
      return pinUnavailable(error, globs && { deferred: { globs, excluded: [] } });
    }
  }

  async definition(hash: string): Promise<Definition> {
    const definition = this.definitions.get(hash) ?? ((await this.reader.definition(hash)) as Definition | undefined);
    invariant(definition, `the pinned definition ${hash} is not in the store`);
    this.definitions.set(hash, definition);
    return definition;
  }
}

const areSame = <Item>(a: Item[], b: Item[]) => a.length === b.length && a.every((one, at) => one === b[at]);

/** Every tool that is up. Code that calls a server that is down must not begin, or it would stop halfway. */
async function toolsForCode(among: ToolGroups, code: string): Promise<ToolView[]> {
  const { tools, unavailable } = await among.list(["*"], (server) => mentions(code, server));
  // What seems to name the server may be the start of another tool's name.
  const isAnothers = (server: string) =>
    tools.some(({ spec }) => spec.name.startsWith(server) && mentions(code, spec.name));
  const down = unavailable.find(({ server }) => mentions(code, `${server}.`) && !isAnothers(server));
  if (down) throw new OnceoverError("tool_unavailable", down.message);
  return tools;
}

/** Whether a cell's code seems to call the server, under any spelling of a tool's name. */
function mentions(code: string, server: string): boolean {
  return new RegExp(`\\btools\\W+${server.replaceAll(/\W/g, ".")}`).test(code);
}

export function pin(definition: Definition): Pinned {
  const body = toJson(definition) as JsonObject;
  return { hash: digest(body), body };
}

/** `later` is what the run needs in order to go on once an outage is over. */
function pinUnavailable(error: unknown, later?: Partial<Definition> & { deferred: ToolChoice }): Pinned {
  if (!(error instanceof OnceoverError && error.code === "tool_unavailable")) throw error;
  // A run always waits for a sign-in.
  if (later && needsSignIn(error)) return pin({ ...later, tools: [] });
  return pin({ ...(isOutage(error) && later), tools: [], unavailable: { code: error.code, message: error.message } });
}

export function notFound(kind: string, name: string, known: Iterable<string>): OnceoverError {
  return new OnceoverError("not_found", `There is no ${kind} named ${quote(name)}. ${suggest(name, known)}`);
}

/** A sub-agent, pinned without a team of its own. That is how agents who name each other can have a content hash. */
export type Member = Pick<Pinned, "hash" | "body"> & { name: string; description: string };

const subAgentsOf = ({ body }: Pinned) => (body as unknown as Definition).agent?.agents ?? [];

/** Adds every agent that this one can reach, however deep. Rejects with `invalid_definition` if one is gone. */
export async function pinTeam(head: Pinned, pinMember: (name: string) => Promise<Member | undefined>): Promise<Pinned> {
  const names = new Set(subAgentsOf(head));
  const team: Member[] = [];
  // The set grows while it is read.
  for (const name of names) {
    const member = await pinMember(name);
    if (!member) {
      const message = `The sub-agent ${quote(name)} no longer exists. Create it again, or take it out of "agents".`;
      throw new OnceoverError("invalid_definition", message, { agent: name });
    }
    team.push(member);
    for (const next of subAgentsOf(member)) names.add(next);
  }
  return withTeam(head, team);
}

/** An agent that delegates carries the team. One that does not has no need of it. */
export function withTeam({ hash, body }: Pinned, team: Member[]): Pinned {
  if (subAgentsOf({ hash, body }).length === 0) return { hash, body };
  return { hash: digest([hash, team.map((member) => [member.name, member.hash])]), body: { ...body, team } };
}
