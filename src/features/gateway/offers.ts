import { toolNamesOf } from "../../adapters/models/tool-calls.js";
import { compileTool } from "../../adapters/tools/compile.js";
import { WEBHOOK_OUT } from "../../adapters/tools/tool-config.js";
import { type Call, confinementOf } from "../../api/operation.js";
import { isOffered, isWrapped } from "../../catalogue/toolbox.js";
import { outlineOf, problemsOf, wordProblems } from "../../core/gate/plans/outline.js";
import { type PlanInput, planSchema, SUBMIT_PLAN } from "../../core/model/plan.js";
import type { ToolView } from "../../core/model/tool.js";
import { matchesGlob } from "../../core/policy/policy.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import type { JsonObject } from "../../lib/json.js";
import { check, type Problem } from "../../lib/problems.js";
import { PLAN_TOOL } from "../plans/index.js";
import type { Workflow } from "../workflows/contract.js";
import { closedKeysOf, MESSAGES, workflowById } from "../workflows/index.js";
import { type GatewayConfig, WAIT_TOOL } from "./contract.js";
import { realArguments, shortened } from "./listed.js";

/** A request from an MCP client. */
export interface GatewayCall extends Call<"catalogue" | "commit" | "links" | "store" | "watcher"> {
  /** Present if it came through a wrapper, whose client sees only that server's tools. */
  wrapper: { name: string; id: string } | undefined;
}

/** Equal for requests with one key. Wrappers share a key, so their name counts too. */
export function clientOf({ caller: { workspace_id, member, actor, proof }, wrapper }: GatewayCall): string {
  const key = proof && "id" in proof ? proof.id : null;
  return digest([workspace_id, member.id, actor?.id ?? null, key, wrapper?.name ?? null]);
}

/** Something that a client may call. */
export interface Offer extends Pick<ToolView, "spec" | "validate"> {
  kind: "tool" | "agent" | "workflow" | "plan";
}

const MESSAGE = { type: "string", description: "What to ask or tell it." };
const STATE_SCHEMAS: Record<string, JsonObject> = {
  str: { type: "string" },
  int: { type: "integer" },
  float: { type: "number" },
  bool: { type: "boolean" },
  "list[str]": { type: "array", items: { type: "string" } },
  "list[json]": { type: "array", items: {} },
  json: {},
};

/** By the name that the client sees. Many models refuse a dot in a name, so it is an alias. */
export async function listOffers(
  call: GatewayCall,
  config: GatewayConfig,
  isPatient = false,
): Promise<Map<string, Offer>> {
  const { tools: globs } = config;
  const { catalogue, ambient } = call;
  const { tools, unavailable } = await catalogue.tools(globs, () => isPatient);
  const offers = tools.filter((tool) => isOffered(globs, tool)).map(toolOffer);
  const isStarting = unavailable.some(({ is_starting }) => is_starting);
  for (const glob of new Set(globs)) {
    if (offers.some(({ spec }) => matchesGlob(glob, spec.name))) continue;
    const program = await programOffer(call, glob);
    if (program) offers.push(program);
    else if (!isStarting) ambient.log.warn({ entry: glob, unavailable }, "An entry of gateway.tools matches nothing");
  }
  // Most clients list only once, and an empty list is of no use to them.
  if (offers.length === 0 && isStarting) return listOffers(call, config, true);
  if (config.plans && !offers.some(({ spec }) => spec.name === SUBMIT_PLAN)) offers.push(planOffer());
  const { aliasOf } = toolNamesOf(offers.map(({ spec }) => spec));
  const named = offers.map((offer) => [shortened(aliasOf(offer.spec.name)), offer] as const);
  return new Map(named.filter(([name]) => name !== WAIT_TOOL.name));
}

/** Takes the alias or the real name. Rejects with `tool_unavailable` while the tool's server is down. */
export async function findOffer(call: GatewayCall, config: GatewayConfig, name: string): Promise<Offer | undefined> {
  const { catalogue, wrapper } = call;
  if (wrapper) {
    const tool = await catalogue.tool(`${wrapper.name}.${name}`);
    return tool && isWrapped(tool) ? toolOffer(tool) : undefined;
  }
  const isNamed = config.tools.includes(name);
  // Trying the likely names first spares a call the other servers, which may be slow or down.
  const likely = isNamed ? [name] : [name, name.replace("__", ".")];
  for (const candidate of likely.filter((one) => config.tools.some((glob) => matchesGlob(glob, one)))) {
    const tool = candidate === WEBHOOK_OUT ? undefined : await catalogue.tool(candidate);
    if (tool && isOffered(config.tools, tool)) return toolOffer(tool);
  }
  const program = isNamed ? await programOffer(call, name) : undefined;
  return program ?? (await listOffers(call, config)).get(shortened(name));
}

const planOffer = (): Offer => ({ kind: "plan", ...compileTool(PLAN_TOOL) });

/** Gives a client's plan with the real names of its tools. Rejects, with every problem, unless it is valid and all are offered. */
export async function offeredPlan(call: GatewayCall, config: GatewayConfig, given: JsonObject): Promise<PlanInput> {
  const checked = check(planSchema, given);
  if (!checked.ok) throw refusal(checked.problems);
  const offers = [...(await listOffers(call, config, true))].filter(([, { kind }]) => kind === "tool");
  const find = (name: string) => offers.find(([alias, { spec }]) => alias === name || spec.name === name)?.[1];
  const steps = checked.value.steps.map((step) => {
    const spec = find(step.tool)?.spec;
    return spec ? { ...step, tool: spec.name, args: realArguments(spec, step.args ?? {}) } : step;
  });
  const plan = { ...checked.value, steps };
  const names = offers.map(([, { spec }]) => spec.name);
  const problems = await problemsOf(outlineOf(plan), {
    names,
    find: async (name) => find(name),
    redact: call.catalogue.redact,
  });
  if (problems.length > 0) throw refusal(problems);
  return plan;
}

const refusal = (problems: Problem[]) =>
  new OnceoverError("invalid_arguments", `The plan was refused, and no step was made.\n${wordProblems(problems)}`);

const toolOffer = ({ spec, validate }: ToolView): Offer => ({ kind: "tool", spec, validate });

async function programOffer({ catalogue, caller }: GatewayCall, name: string): Promise<Offer | undefined> {
  const agent = await catalogue.agent(name);
  if (agent) {
    const input_schema = { properties: { input: MESSAGE }, required: ["input"], additionalProperties: false };
    const description =
      ("description" in agent && agent.description) || `Asks the agent "${name}", and gives its answer.`;
    return { kind: "agent", ...compileTool({ name, description, input_schema }) };
  }
  const workflow = await workflowById(catalogue, name);
  if (!workflow) return undefined;
  const description = `Runs the workflow "${name}", and gives its result.`;
  return { kind: "workflow", ...compileTool({ name, description, input_schema: inputOf(workflow, caller) }) };
}

function inputOf(workflow: Workflow, caller: GatewayCall["caller"]): JsonObject {
  const closed = confinementOf(caller) && closedKeysOf(workflow);
  const keys = Object.entries(workflow.state).flatMap(([key, { type }]) =>
    STATE_SCHEMAS[type] && !closed?.has(key) ? [[key, STATE_SCHEMAS[type]]] : [],
  );
  return { properties: { ...Object.fromEntries(keys), [MESSAGES]: MESSAGE }, additionalProperties: false };
}
