import { costOf, type Prices } from "../domain/budget.js";
import type { FactBody } from "../domain/fact.js";
import { quote } from "../domain/problems.js";
import type { RunContext } from "../engine/context.js";
import { awaitGoAhead, checkBudgets, isHalted } from "./budget-question.js";
import type { Control } from "./control.js";
import type { RunScope } from "./scope.js";

export interface ModelStep extends Pick<Control, "withdrawal"> {
  /** Names the reply in the run's journal. */
  key: string;
  /** Every model that may answer. */
  models: readonly string[];
}

/** Its fact's `data.model` names the model that answered. */
export type ModelWork = Parameters<RunContext["step"]>[1];

/** `context.step` for a model call: it waits until the budgets allow one, and prices what it used. */
export async function modelStep(scope: RunScope, prices: Prices, step: ModelStep, work: ModelWork): Promise<FactBody> {
  const { context } = scope;
  while (!context.peek(step.key) && !step.withdrawal?.isDue) {
    const accounts = await context.hold(checkBudgets(scope, ["tokens", "cost_usd"]));
    const limitsCost = accounts?.some(({ budget }) => budget.cost_usd !== undefined);
    const unpriced = limitsCost && step.models.find((model) => !prices[model] && !model.startsWith("fake:"));
    if (unpriced) await failUnpriced(scope, unpriced);
    else if (accounts) break;
    else if (isHalted(context)) await awaitGoAhead(scope);
  }
  return context.step(step.key, async (signal) => {
    const reply = await context.inTurn(() => work(signal));
    const price = prices[String(reply.data.model)];
    if (!price || !reply.usage) return reply;
    const usage = { cost_usd: costOf(price, reply.usage), ...reply.usage };
    return { ...reply, data: { ...reply.data, usage }, usage };
  });
}

/** It ends the whole tree, so that no error route or skipped item can hide that the budget means nothing. */
async function failUnpriced({ context, run }: RunScope, model: string): Promise<void> {
  const fix = 'Add it to "prices" in the config, or limit tokens instead.';
  const message = `A budget limits cost_usd, but the model ${quote(model)} has no price. ${fix}`;
  const ending = { status: "failed" as const, error: { code: "price_missing", message } };
  await context.hold(context.record({ end: { run_id: run.root_run_id, ending } }));
}
