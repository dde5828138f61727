import type { FactBody } from "../domain/fact.js";
import type { RunContext } from "../engine/context.js";

/** The facts under the keys for 0, 1, 2 and so on, up to the first that the journal lacks. */
export function numberedFacts(context: RunContext, keyOf: (index: number) => string): FactBody[] {
  const facts: FactBody[] = [];
  for (let fact = context.peek(keyOf(0)); fact; fact = context.peek(keyOf(facts.length))) facts.push(fact);
  return facts;
}
