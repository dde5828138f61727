import { OnceoverError } from "../domain/errors.js";
import { DEFAULT_LIMITS } from "../domain/limits.js";
import { formatProblem, type Problem, quote } from "../domain/problems.js";
import { jsonPointer } from "../domain/workflow/report.js";

/** Where a config was read from. */
export interface ConfigSource {
  file: string;
  /** The line of the key at `path`, or else of its nearest ancestor. Undefined in a config that is code. */
  lineOf(path: Problem["path"]): number | undefined;
}

export type Parsed = Pick<ConfigSource, "lineOf"> & { input: unknown };
export type ConfigReader = (text: string, file: string) => Parsed | Promise<Parsed>;

export interface PlacedProblem extends Problem {
  /** Set for a problem in a workflow file, whose path starts in that file. */
  file?: string;
  line?: number | undefined;
}

/** One line for each problem, in the `file:line:` form that editors and terminals link. */
export function configError(file: string | undefined, problems: readonly PlacedProblem[]): OnceoverError {
  const inOrder = problems.toSorted(
    (a, b) => (a.file ?? "").localeCompare(b.file ?? "") || (a.line ?? 0) - (b.line ?? 0),
  );
  const lines = inOrder.map((one) => {
    const text = one.file && one.path.length > 0 ? `${jsonPointer(one.path)}: ${one.message}` : formatProblem(one);
    return `${one.file ?? file ?? "config"}${one.line ? `:${one.line}` : ""}: ${text}`;
  });
  return new OnceoverError("invalid_config", lines.join("\n"), {
    problems: inOrder.map((one) => ({
      file: one.file ?? file ?? null,
      line: one.line ?? null,
      path: one.path,
      ...(one.file && { pointer: jsonPointer(one.path) }),
      message: one.message,
    })),
  });
}

/** A fault of the file itself, which keeps its keys from being checked. */
export function fileError(file: string, message: string, line?: number): OnceoverError {
  return configError(file, [{ path: [], message, line }]);
}

export function tooDeepError(file: string, line?: number): OnceoverError {
  return fileError(file, `nested more than ${DEFAULT_LIMITS.json_depth} levels deep, which is the limit`, line);
}

export function duplicateKeyError(file: string, key: string, line: number, firstLine: number): OnceoverError {
  return fileError(file, `duplicate key ${quote(key)}, first given on line ${firstLine}. Keep one of them.`, line);
}
