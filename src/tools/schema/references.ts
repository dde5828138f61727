import type { Schema } from "@cfworker/json-schema";

export type Lookup = Record<string, Schema | boolean>;

/** References can double this at each step, so a short schema could otherwise take hours over one value. */
const MOST_APPLIED = 10_000;
const LONGEST_CHAIN = 200;

/** The schemas that are held against the very same value as this one. */
function appliedWith(node: Schema, lookup: Lookup): unknown[] {
  const target = node.__absolute_ref__ && lookup[node.__absolute_ref__];
  const dependents = Object.values({ ...node.dependencies, ...node.dependentSchemas });
  return [target, node.allOf, node.anyOf, node.oneOf, node.not, node.if, node.then, node.else, dependents].flat();
}

/** Gives a function that says why checking a value against a schema would never end, or not soon. */
export function referenceChecker(lookup: Lookup): (node: Schema) => string | undefined {
  const costs = new Map<unknown, { applied: number; chain: number }>();
  const open = new Set<unknown>();
  let fault: string | undefined;

  function costOf(node: unknown) {
    const known = costs.get(node);
    if (known) return known;
    const cost = { applied: 1, chain: 1 };
    if (open.has(node)) fault ??= "a $ref leads back to itself";
    if (fault || typeof node !== "object" || node === null) return cost;
    open.add(node);
    for (const inner of open.size > LONGEST_CHAIN ? [] : appliedWith(node as Schema, lookup).filter(Boolean)) {
      const { applied, chain } = costOf(inner);
      cost.applied += applied;
      cost.chain = Math.max(cost.chain, chain + 1);
    }
    open.delete(node);
    if (cost.chain > LONGEST_CHAIN) fault ??= `more than ${LONGEST_CHAIN} schemas lead one to the next. Flatten them`;
    if (cost.applied > MOST_APPLIED) fault ??= `more than ${MOST_APPLIED} schemas apply to one value. Use fewer`;
    costs.set(node, cost);
    return cost;
  }

  return (node) => {
    costOf(node);
    return fault;
  };
}
