import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { mended } from "../../adapters/models/mend.js";
import { GATEWAY_WRITE } from "../../api/dependents.js";
import { notFound } from "../../catalogue/pins.js";
import type { Start } from "../../core/model/change.js";
import { changedEntity, nextEntity } from "../../core/model/entity.js";
import type { PlanInput } from "../../core/model/plan.js";
import { doorNotesOf, type RunRecord } from "../../core/model/run.js";
import { matchesGlob } from "../../core/policy/policy.js";
import { digest } from "../../lib/digest.js";
import { invariant, messageOf, OnceoverError } from "../../lib/errors.js";
import { type Json, type JsonObject, toJson } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import { planInput } from "../plans/index.js";
import { loneCallInput, planStart } from "../runs/index.js";
import { answerFor, secondsOver, standingOf, waitForRun } from "./answers.js";
import { type GatewayConfig, WAIT_TOOL } from "./contract.js";
import { listedTool, realArguments } from "./listed.js";
import { clientOf, findOffer, type GatewayCall, listOffers, type Offer, offeredPlan } from "./offers.js";

const MOST_EARLIER_RUNS = 20;

/** A retry comes sooner than this. A later call may be meant as a new write, so it is told that it made none. */
const RETRY_SECONDS = 60;
const NOT_MADE_AGAIN =
  "This is the result of an earlier call with the same arguments, which you had not been given. " +
  "The call was not made again. If you mean it to happen a second time, call once more.";

interface Answer {
  result: CallToolResult;
  /** Says whether the client got it. Absent if that changes nothing. */
  markDelivered?(isDelivered: boolean): void;
}

/** What an MCP client can do: list, call and wait. Nothing here decides an approval. */
export class Gateway {
  private readonly writes: ClientWrites;

  constructor(private readonly config: GatewayConfig) {
    this.writes = new ClientWrites(config.repeat_seconds);
  }

  async list(call: GatewayCall): Promise<Tool[]> {
    const tools = [...(await listOffers(call, this.config))].map(([name, { spec }]) => listedTool(name, spec));
    return [...tools, WAIT_TOOL];
  }

  /** Present if the list lacks a server that is still starting. `ended` resolves once it is up, or has failed. */
  async slowStart({ catalogue }: GatewayCall): Promise<{ ended: Promise<unknown> } | undefined> {
    const { tools: globs } = this.config;
    if (!(await catalogue.tools(globs)).unavailable.some(({ is_starting }) => is_starting)) return undefined;
    return { ended: catalogue.tools(globs, () => true).catch(() => {}) };
  }

  /** Rejects with `not_found` for a tool that is not offered. */
  async call(call: GatewayCall, name: string, args: JsonObject): Promise<Answer> {
    const isWait = name === WAIT_TOOL.name;
    const runId = isWait ? await runBehind(call, args) : await this.start(call, name, args);
    const standing = await waitForRun(call, runId, this.config.hold_seconds);
    const isOld = !isWait && secondsOver(call, standing) > RETRY_SECONDS;
    const result = await answerFor(call, standing, isOld ? [NOT_MADE_AGAIN] : []);
    if (!standing.isOver || standing.action?.side_effect === "read") return { result };
    return { result, markDelivered: (isDelivered) => this.writes.mark(call, runId, isDelivered) };
  }

  private async start(call: GatewayCall, name: string, given: JsonObject): Promise<string> {
    const offer = await findOffer(call, this.config, name);
    if (!offer) throw notFound("tool", name, call.wrapper ? [] : (await listOffers(call, this.config)).keys());
    const { spec } = offer;
    const read = (await mended(realArguments(spec, given), spec.input_schema)) as JsonObject;
    const args = offer.kind === "plan" ? (toJson(await offeredPlan(call, this.config, read)) as JsonObject) : read;
    const isRepeatable = spec.repeatable || this.config.repeatable.some((glob) => matchesGlob(glob, spec.name));
    const plan = (earlierRuns: string[] = []) => planRun(call, offer, args, isRepeatable ? [] : earlierRuns);
    if (spec.side_effect === "write") return this.writes.startOrJoin(call, spec.name, args, plan);
    // The client is given nothing, not even a run, until the start is stored.
    const start = await plan();
    invariant((await call.commit({ workspace_id: call.caller.workspace_id, start })) === null, "a new run conflicted");
    return start.run.id;
  }
}

async function planRun(
  call: GatewayCall,
  { kind, spec: { name }, validate }: Offer,
  args: JsonObject,
  earlier_runs: string[],
): Promise<Start> {
  const id = call.ambient.newId("run");
  const metadata = { via: "mcp" };
  const door = {
    client: clientOf(call),
    ...(call.wrapper && { wrapper: call.wrapper.id }),
    ...(earlier_runs.length > 0 && { earlier_runs }),
  };
  if (kind === "tool")
    return { ...(await planStart(call, id, { tool: name, metadata }, door)), facts: loneCallInput(args, "mcp") };
  if (kind === "plan")
    return {
      ...(await planStart(call, id, { plan: args as PlanInput, metadata }, door)),
      facts: planInput(args, "mcp"),
    };
  const validation = await validate(args);
  if (!validation.ok) {
    throw new OnceoverError("invalid_arguments", `The arguments are not valid for ${name}: ${validation.problem}.`);
  }
  const program = kind === "agent" ? { agent: name, input: String(args.input) } : { workflow_id: name, input: args };
  return planStart(call, id, { ...program, metadata }, door);
}

/** Only what this client began here: an admin's key must not open every result in the workspace to a model. */
async function runBehind(call: GatewayCall, { action_id: id }: JsonObject): Promise<string> {
  if (typeof id !== "string") throw new OnceoverError("invalid_arguments", "Give action_id, from the pending answer.");
  const runId = (await call.reader.action(id))?.root_run_id ?? id;
  const run = await call.reader.run(runId);
  if (run && doorNotesOf(run).client === clientOf(call) && run.started_by === call.caller.member.id) return run.id;
  throw new OnceoverError("invalid_arguments", `No call of yours has the id ${quote(id)}. Use a pending answer's.`);
}

/** The latest run of one client's write. Its id is the digest of the key, the tool and the arguments. */
interface LatestWrite {
  client: string;
  run_id: string;
  is_delivered: boolean;
}

/** Tells a retry of a write from a new write that happens to be the same. */
class ClientWrites {
  /** By client. Its next write must see that the one before was delivered. */
  private readonly marking = new Map<string, Promise<void>>();

  constructor(private readonly repeatSeconds: number) {}

  /** Gives the run to wait for. The row and its run land in one commit, so of two racing twins one starts it. */
  async startOrJoin(
    call: GatewayCall,
    tool: string,
    args: Json,
    plan: (earlierRuns: string[]) => Promise<Start>,
  ): Promise<string> {
    const { workspace_id } = call.caller;
    const client = clientOf(call);
    const id = digest([client, tool, args]);
    await this.marking.get(client);
    // Each conflict means that someone else has moved the row, so this ends.
    for (;;) {
      const before = await call.reader.entity<LatestWrite>(GATEWAY_WRITE, id);
      const latest = before && (await this.recent(call, before.body.run_id));
      if (latest && !before.body.is_delivered) return latest.id;
      const start = await plan(latest ? await this.recentWriters(call, latest) : []);
      const body = { client, run_id: start.run.id, is_delivered: false };
      const row = nextEntity(before, { workspace_id, kind: GATEWAY_WRITE, id }, body, { parent: start.run.id });
      const conflict = await call.commit({ workspace_id, start, put: [row] });
      if (conflict === null) return start.run.id;
      invariant(conflict === "stale", `a new run conflicted (${conflict})`);
    }
  }

  /** Not awaited before the reply: after a crash between the two, a retry must find the result still owed. */
  mark(call: GatewayCall, runId: string, isDelivered: boolean): void {
    const client = clientOf(call);
    const marked = Promise.resolve(this.marking.get(client))
      .then(() => store(call, client, runId, isDelivered))
      .catch((error) =>
        call.ambient.log.warn({ run_id: runId, cause: messageOf(error) }, "A delivery was not recorded"),
      )
      .finally(() => this.marking.get(client) === marked && this.marking.delete(client));
    this.marking.set(client, marked);
  }

  /** The run, if it is still open or ended within `repeat_seconds`. */
  private async recent(call: GatewayCall, runId: string): Promise<RunRecord | undefined> {
    const run = await call.reader.run(runId);
    return run && secondsOver(call, await standingOf(call, run)) < this.repeatSeconds ? run : undefined;
  }

  /** Not only the latest run, or a repeat that was rejected would clear the way for the next one. */
  private async recentWriters(call: GatewayCall, latest: RunRecord): Promise<string[]> {
    const earlier = await Promise.all((latest.door?.earlier_runs ?? []).map((id) => this.recent(call, id)));
    const writers = [latest, ...earlier].flatMap((run) => (run && run.write_calls > 0 ? [run.id] : []));
    return writers.slice(0, MOST_EARLIER_RUNS);
  }
}

async function store({ reader, commit }: GatewayCall, client: string, runId: string, is_delivered: boolean) {
  const [row] = await reader.entities<LatestWrite>(GATEWAY_WRITE, { parent: runId }, { limit: 1, order: "asc" });
  if (row?.body.client !== client || row.body.is_delivered === is_delivered) return;
  await commit({ workspace_id: row.workspace_id, put: [changedEntity(row, { ...row.body, is_delivered })] });
}
