import type { z } from "zod";
import { OnceoverError } from "./errors.js";
import { check, formatPath, formatProblem, type Problem } from "./problems.js";

function refusal(code: "invalid_request" | "invalid_definition", found: Problem[]): OnceoverError {
  const problems = found.map(({ path, message }) => ({ path: formatPath(path), message }));
  return new OnceoverError(code, found.map(formatProblem).join("\n"), { problems });
}

export const invalidDefinition = (problems: Problem[]) => refusal("invalid_definition", problems);

/** Throws `invalid_request`, with every problem at once. */
export function checkedInput<Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> {
  const checked = check(schema, given);
  if (checked.ok) return checked.value;
  throw refusal("invalid_request", checked.problems);
}
