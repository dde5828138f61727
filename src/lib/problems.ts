import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { OnceoverError } from "./errors.js";
import { isJsonObject, type Json } from "./json.js";

/** One thing wrong with a config or a request. */
export interface Problem {
  path: (string | number)[];
  message: string;
  /** The choice that the value differs from only in letter case. */
  meant?: string;
}

export type Checked<T> = { ok: true; value: T } | { ok: false; problems: Problem[] };

export const MOST_PROBLEMS = 50;
const MOST_WORDED = 1000;
const LONGEST_QUOTE = 80;

export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}

/** A sentence that names the known word nearest to `word`, or lists the known words if none is near. */
export function suggest(word: string, known: Iterable<string>): string {
  const bare = (text: string) => text.slice(0, 200).toLowerCase().replaceAll(/[_-]/g, "");
  const ranked = [...known]
    .map((name) => {
      const edits = distance(bare(word), bare(name));
      const overlaps =
        Math.min(word.length, name.length) > 2 && (bare(name).includes(bare(word)) || bare(word).includes(bare(name)));
      return { name, edits: overlaps ? Math.min(edits, 1.5) : edits };
    })
    .sort((a, b) => a.edits - b.edits);
  const [nearest] = ranked;
  if (!nearest) return "There are none.";
  if (nearest.edits <= Math.max(2, word.length / 3)) return `Did you mean ${quote(nearest.name)}?`;
  const listed = ranked.slice(0, 20).map(({ name }) => quote(name));
  return `Expected one of ${listed.join(", ")}${ranked.length > listed.length ? ", …" : ""}.`;
}

/** A problem, if there is a message. */
export function at(path: Problem["path"], message: string | false | undefined): Problem[] {
  return message ? [{ path, message }] : [];
}

export function under(base: Problem["path"], problems: Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({ path: [...base, ...path], message }));
}

/** Every string in a value, with its path. */
export function stringsIn(value: Json | undefined, path: Problem["path"]): [path: Problem["path"], text: string][] {
  if (Array.isArray(value)) return value.flatMap((inner, index) => stringsIn(inner, [...path, index]));
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, inner]) => stringsIn(inner, [...path, key]));
  return typeof value === "string" ? [[path, value]] : [];
}

export function formatPath(path: Problem["path"]): string {
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w-]{1,80}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join("").replace(/^\./, "");
}

/** A problem's path as RFC 6901 writes it, such as `/nodes/2/config/model`. */
export function jsonPointer(path: Problem["path"]): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function formatProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

/** Validates, and words each issue so that it says what was expected and which valid key or value is nearest. */
export function check<Schema extends z.ZodType>(schema: Schema, input: unknown): Checked<z.output<Schema>> {
  // Passing an error map slows every parse, so it is used only to word a failure.
  const plain = schema.safeParse(input);
  if (plain.success) return { ok: true, value: plain.data };
  const knownKeysOf = new Map<unknown, string[]>();
  let worded = 0;
  const result = schema.safeParse(input, {
    reportInput: true,
    error: (issue) => {
      // A request can hold a million wrong items, and finding the nearest word for each would stall the server.
      if (++worded > MOST_WORDED) return "is not valid";
      // Only a raw issue still knows the schema that raised it.
      if (issue.code === "unrecognized_keys")
        knownKeysOf.set(issue.keys, Object.keys((issue.inst as Partial<z.ZodObject>).shape ?? {}));
      return wordIssue(issue);
    },
  });
  const { issues } = result.error ?? plain.error;
  return { ok: false, problems: problemsOf(issues, [], knownKeysOf).slice(0, MOST_PROBLEMS) };
}

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") return wordWrongType(issue.expected, issue.input);
  const wrong = choiceIn(issue);
  return wrong && wordWrongChoice(wrong.choices, wrong.given);
}

/** If the issue is that a value is none of some choices. */
function choiceIn(issue: z.core.$ZodRawIssue | z.core.$ZodIssue): { choices: unknown[]; given: unknown } | undefined {
  if (issue.code === "invalid_value") return { choices: issue.values, given: issue.input };
  if (issue.code !== "invalid_union" || !issue.discriminator) return undefined;
  if (!("options" in issue) || !Array.isArray(issue.options)) return undefined;
  return { choices: issue.options, given: (issue.input as Record<string, unknown> | undefined)?.[issue.discriminator] };
}

function wordWrongType(type: string, input: unknown): string | undefined {
  const expected = type === "record" ? "object" : type;
  if (input === undefined) return expected === "nonoptional" ? "is required" : `is required (expected ${expected})`;
  if (expected === "string" && ["number", "bigint", "boolean"].includes(typeof input)) {
    return `expected string, received ${typeof input === "boolean" ? "boolean" : "number"}. Put it in quotes.`;
  }
  return type === "record" ? `expected object, received ${z.core.util.parsedType(input)}` : undefined;
}

function wordWrongChoice(choices: readonly unknown[], input: unknown): string | undefined {
  const names = choices.map(String);
  if (input === undefined) return `is required (expected one of ${names.map(quote).join(", ")})`;
  return typeof input === "string" ? `${quote(input)} is not allowed. ${suggest(input, names)}` : undefined;
}

function problemsOf(
  issues: readonly z.core.$ZodIssue[],
  base: Problem["path"],
  knownKeysOf: Map<unknown, string[]>,
): Problem[] {
  return issues.slice(0, MOST_PROBLEMS).flatMap((issue): Problem[] => {
    const path = [...base, ...(issue.path as Problem["path"])];
    if (issue.code === "unrecognized_keys") {
      const known = knownKeysOf.get(issue.keys) ?? [];
      return issue.keys.slice(0, MOST_PROBLEMS).map((key) => ({
        path: [...path, key],
        message: `unknown key ${quote(key)}. ${known.length > 0 ? suggest(key, known) : "No key is expected here."}`,
      }));
    }
    if (issue.code === "invalid_key") return problemsOf(issue.issues, path, knownKeysOf);
    if (issue.code === "invalid_union") {
      // The branch of the right type, if there is one, has the useful complaint.
      const branch = issue.errors.find(([first]) => first?.code !== "invalid_type" || first.path.length > 0);
      if (branch) return problemsOf(branch, path, knownKeysOf);
    }
    const meant = meantBy(issue);
    return [{ path, message: issue.message.replace(/^Invalid (input|option): /, ""), ...(meant && { meant }) }];
  });
}

function meantBy(issue: z.core.$ZodIssue): string | undefined {
  if (issue.code === "custom") return issue.params?.meant;
  const { choices, given } = choiceIn(issue) ?? {};
  if (typeof given !== "string") return undefined;
  return choices?.find((one): one is string => typeof one === "string" && one.toLowerCase() === given.toLowerCase());
}

function refusal(code: "invalid_request" | "invalid_definition", found: Problem[]): OnceoverError {
  const problems = found.map(({ path, message }) => ({ path: formatPath(path), message }));
  return new OnceoverError(code, found.map(formatProblem).join("\n"), { problems });
}

export const invalidRequest = (problems: Problem[]) => refusal("invalid_request", problems);
export const invalidDefinition = (problems: Problem[]) => refusal("invalid_definition", problems);

/** Throws `invalid_request`, with every problem at once. */
export function checkedInput<Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> {
  const checked = check(schema, given);
  if (checked.ok) return checked.value;
  throw invalidRequest(checked.problems);
}

/** A corrected `type` shows the keys that go with it, and one check lists only so many problems. */
const MOST_ROUNDS = 100;

/** What a person typed, with each of the schema's choices in its own letter case: `then: Ask` means `then: ask`. */
export function inKnownCase<Input>(schema: z.ZodType, typed: Input): Input {
  let input: unknown = typed;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const checked = check(schema, input);
    const before = input;
    for (const { path, meant } of checked.ok ? [] : checked.problems) if (meant) input = withText(input, path, meant);
    if (input === before) break;
  }
  return input as Input;
}

/** A copy of an instance of a class would lose its methods, so that is left as it is. */
function withText(value: unknown, [step, ...rest]: Problem["path"], text: string): unknown {
  if (step === undefined) return text;
  if (!Array.isArray(value) && !z.core.util.isPlainObject(value)) return value;
  const inner = Reflect.get(value, step);
  const changed = withText(inner, rest, text);
  if (changed === inner) return value;
  return Array.isArray(value) ? value.with(Number(step), changed) : { ...value, [step]: changed };
}

/** `args` are what the call will be known by: they include the defaults that the schema fills in. */
export type Validation =
  | { ok: true; args: Json; parsed_digest?: string }
  /** `problems` are the parts of `problem`, so that a form can show each by its field. */
  | { ok: false; problem: string; problems?: { path: string; message: string }[] };
