import type { Path } from "../editor/text.ts";

/** Its path is a list of steps, since a key in a workflow may hold a dot. */
export interface Problem {
  path: Path;
  message: string;
}

/** The problems at a path or below it, with paths that start there. */
export function under(problems: readonly Problem[], ...path: Path): Problem[] {
  return problems
    .filter((problem) => path.every((step, depth) => String(step) === problem.path[depth]))
    .map((problem) => ({ ...problem, path: problem.path.slice(path.length) }));
}

export function wordsOf(problems: readonly Problem[]): string | undefined {
  const lines = problems.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return lines.join(" ") || undefined;
}
