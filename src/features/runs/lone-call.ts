import type { Runtime } from "../../api/runtime.js";
import type { Program } from "../../core/engine/context.js";
import type { Proposal } from "../../core/gate/propose.js";
import type { Confined, Start } from "../../core/model/change.js";
import type { FactKey } from "../../core/model/fact.js";
import type { Json } from "../../lib/json.js";
import { answeredError } from "../agents/index.js";

type Origin = "mcp" | "guard";

declare module "../../core/model/fact.js" {
  interface FactTypes {
    "call.input": {
      type: "input";
      data: { args: Json; origin?: Origin };
      internal?: Partial<Confined> & Pick<Proposal, "remote" | "undoes">;
    };
  }
}

const INPUT_KEY: FactKey<"call.input"> = "input";

export function loneCallInput(
  args: Json,
  origin?: Origin,
  remote?: Proposal["remote"],
  undoes?: string,
): Start["facts"] {
  const data = { args, ...(origin && { origin }) };
  return [{ key: INPUT_KEY, type: "input", data, ...(remote && { internal: { remote, ...(undoes && { undoes }) } }) }];
}

/** One tool call with no model. The run's output is the call's result, and any other end fails the run. */
export function loneCallProgram({ gate }: Runtime): Program {
  return async (context) => {
    const { run } = context;
    const { unavailable } = await gate.definitionOf(context);
    if (unavailable) return { status: "failed", error: unavailable };
    const args = context.peek(INPUT_KEY)?.data.args ?? {};
    const origin = context.peek(INPUT_KEY)?.data.origin ?? "api";
    const { remote, undoes } = context.peek(INPUT_KEY)?.internal ?? {};
    const [action] = await gate.call(context, [{ key: "call", tool: run.tool ?? "", args, origin, remote, undoes }]);
    if (action.status === "answered") return { status: "failed", error: answeredError(action) };
    return action.error ? { status: "failed", error: action.error } : { output: action.result };
  };
}
