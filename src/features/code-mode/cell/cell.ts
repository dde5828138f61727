import type { Delivery } from "../../../adapters/sandbox/sandbox.js";
import type { Definition } from "../../../catalogue/pins.js";
import type { Program, RunContext } from "../../../core/engine/context.js";
import { numberedFacts } from "../../../core/engine/driver.js";
import { SUBMIT_PLAN } from "../../../core/model/plan.js";
import { invariant } from "../../../lib/errors.js";
import { execOptionsOf } from "../contract.js";
import { Errands } from "./errands.js";
import { type CellRuntime, Interpreter, stopped } from "./interpreter.js";
import { type CellInput, INPUT_KEY, type StepRecord, stepFact, stepKey, stepOf, storedFact } from "./journal.js";
import { completedResult } from "./result.js";
import { type ToolTable, toolTable } from "./tool-table.js";

/** Runs a piece of code whose only door is the gate. The run's output is the cell's result, even if it failed. */
export function cellProgram(runtime: CellRuntime): Program {
  return async (context) => {
    const { tools, unavailable, agent }: Definition = await runtime.gate.definitionOf(context);
    if (unavailable) return { status: "failed", error: unavailable };
    const input = context.peek(INPUT_KEY)?.data;
    invariant(input, "the cell has no source");
    const table = toolTable(tools, input.language);
    // An agent's cell can do what the agent can.
    return runCell(runtime, context, input, table, !table.has(SUBMIT_PLAN) && (!agent || agent.plans === true));
  };
}

/**
 * Hands the cell one answer at a time, and records each step before anything that it asked for is begun. Steps that
 * are in the journal are followed without a process: one is started only when there is a new step to work out.
 */
async function runCell(
  runtime: CellRuntime,
  context: RunContext,
  input: CellInput,
  table: ToolTable,
  hasPlans: boolean,
) {
  const errands = new Errands(runtime, context, input.language, table, hasPlans);
  const interpreter = new Interpreter(runtime, context, input, table, hasPlans);
  const run_id = context.run.id;

  async function advance(delivery: Delivery | undefined, nowMs: number) {
    const problem = !delivery && execOptionsOf(input.source).problem;
    if (problem) return stopped("parse_error", problem);
    return context.busyWith(interpreter.advance(delivery, nowMs));
  }

  function record(index: number, step: StepRecord): StepRecord {
    const stored = step.end && !step.has_diverged ? [...interpreter.stored] : [];
    const facts = stored.map(([key, value]) => ({ run_id, ...storedFact(context, key, value) }));
    void context.append({ facts: [...facts, { run_id, key: stepKey(index), ...stepFact(step) }] });
    return step;
  }

  const steps = numberedFacts(context, stepKey).map(stepOf);
  // After a restart, a cell that had ended must not send what it left open.
  if (steps.at(-1)?.end) errands.withdrawal.callOff();
  for (let index = 0; ; index++) {
    const recorded = steps[index];
    const answered = recorded ? recorded.answered : index === 0 ? null : await errands.next(stepKey(index));
    const now_ms = recorded?.now_ms ?? Math.max(runtime.ambient.clock.now(), steps[index - 1]?.now_ms ?? 0);
    const delivery = answered === null ? undefined : await errands.answer(answered, now_ms);
    const step = recorded ?? record(index, { answered, now_ms, ...(await advance(delivery, now_ms)) });
    steps[index] = step;
    if (step.end) break;
    interpreter.remember(delivery, step);
    errands.begin(step);
  }
  interpreter.close();
  const output = completedResult(run_id, input.source, steps, await errands.windUp());
  if (output.result.ok) return { output };
  const { kind: code, message } = output.result.error;
  return { status: "failed" as const, error: { code, message }, output };
}
