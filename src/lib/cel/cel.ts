import { messageOf } from "../errors.js";
import type { Json, JsonObject } from "../json.js";
import { offload } from "../offload/pool.js";
import { foresee, quickOr } from "../offload/steps.js";
import { quote, suggest } from "../problems.js";
import type { Evaluation, evaluateExpression } from "./evaluate.js";
import type { parseExpression, Syntax, Use } from "./syntax.js";

/** Answers the calls of the functions in lookups.ts. */
export type LookUp = (name: string, args: Json[]) => Promise<Json>;

/** A compiled CEL condition. A value, or why there is none. */
export type Condition = (variables: Record<string, Json>, lookUp?: LookUp) => Promise<boolean | { error: string }>;

export interface Expression {
  /** The variables that it reads. */
  names: readonly string[];
  /** Gives a promise only if the work is too much to do at once, or looks something up. It rejects if `lookUp` does. */
  evaluate(variables: Record<string, Json | undefined>, lookUp?: LookUp): Evaluation | Promise<Evaluation>;
}

const MOST_CHARACTERS = 20_000;
const STEPS_TO_PARSE_A_CHARACTER = 40;
/** The last guard, for work that steps do not count, such as a search through a long text at each pass of a loop. */
const MOST_SECONDS = 30;
/** Each round answers all the look-ups that do not wait for another's answer. */
const MOST_ROUNDS = 200;

// Imported on first use: it takes longer to load than the rest of the server.
async function load() {
  const [syntax, evaluation] = await Promise.all([import("./syntax.js"), import("./evaluate.js")]);
  return { ...syntax, ...evaluation };
}
let loaded: ReturnType<typeof load> | undefined;

async function parse(source: string) {
  if (source.length > MOST_CHARACTERS) throw new Error(`it is longer than ${MOST_CHARACTERS} characters. Shorten it.`);
  loaded ??= load();
  const cel = await loaded;
  const syntax = await quickOr<Syntax>(
    () => {
      foresee(source.length * STEPS_TO_PARSE_A_CHARACTER);
      return cel.parseExpression(source);
    },
    () => offload<typeof parseExpression>("parseExpression", [source], { seconds: MOST_SECONDS, kind: "parse" }),
  );
  return { cel, syntax };
}

/**
 * Throws an error that says what is wrong with `source`, such as bad syntax or a name that is not in `variables`.
 * Without `variables`, any name may be used. It may call only those of the functions in lookups.ts that `lookups` names.
 */
export async function compileExpression(
  source: string,
  variables?: readonly string[],
  lookups: readonly string[] = [],
): Promise<Expression> {
  const { cel, syntax } = await parse(source);
  const references = cel.referencesIn(syntax);
  for (const { kind, name } of references) {
    const known = kind === "name" ? variables : [...cel.FUNCTION_NAMES, ...lookups];
    if (known && !known.includes(name)) throw new Error(`unknown ${kind} ${quote(name)}. ${suggest(name, known)}`);
  }
  const names = [...new Set(references.flatMap(({ kind, name }) => (kind === "name" ? name : [])))];
  const run = cel.evaluatorOf(syntax);
  const looksUp = references.some(({ kind, name }) => kind === "function" && lookups.includes(name));
  const once = (bound: JsonObject, answers?: JsonObject) =>
    quickOr<Evaluation>(
      () => run(bound, answers),
      () =>
        offload<typeof evaluateExpression>("evaluateExpression", [source, bound, answers], {
          seconds: MOST_SECONDS,
          kind: source,
        }).catch((error) => ({ error: messageOf(error) })),
    );
  async function inRounds(bound: JsonObject, lookUp: LookUp): Promise<Evaluation> {
    const answers: JsonObject = {};
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const result = await once(bound, answers);
      if (!("error" in result && result.questions)) return result;
      for (const [key, { name, args }] of Object.entries(result.questions)) answers[key] = await lookUp(name, args);
    }
    return { error: `it looks up more than ${MOST_ROUNDS} values one after another` };
  }
  const evaluate: Expression["evaluate"] = (given, lookUp) => {
    // Even where the result does not depend on it, so that a rule fails closed if its `context` could not be had.
    const missing = names.find((name) => given[name] === undefined);
    if (missing) return { error: `${missing} has no value` };
    const bound = Object.fromEntries(names.map((name) => [name, given[name] ?? null]));
    return looksUp && lookUp ? inRounds(bound, lookUp) : once(bound);
  };
  return { names, evaluate };
}

/** Throws as `compileExpression` does. */
export async function compileCondition(
  source: string,
  variables: readonly string[],
  lookups?: readonly string[],
): Promise<Condition> {
  const { evaluate } = await compileExpression(source, variables, lookups);
  return async (given, lookUp) => {
    const result = await evaluate(given, lookUp);
    if ("error" in result) return result;
    return typeof result.value === "boolean" ? result.value : { error: "it is neither true nor false" };
  };
}

export async function usesOf(source: string): Promise<Use[]> {
  const { cel, syntax } = await parse(source);
  return cel.usesIn(syntax);
}
