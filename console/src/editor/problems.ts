import { type Problems, problemsIn } from "../ui/problems.ts";

/** The problems at a path or below it, with paths that start there. */
export function below(problems: Problems, start: string): Problems {
  return problems
    .filter(({ path }) => path.startsWith(start) && /^($|[.[])/.test(path.slice(start.length)))
    .map(({ path, message }) => ({ path: path.slice(start.length).replace(/^\./, ""), message }));
}

export const besides = (problems: Problems, starts: string[]): Problems =>
  problems.filter((problem) => starts.every((start) => below([problem], start).length === 0));

export function wordsOf(problems: Problems): string | undefined {
  const place = (path: string) => path.replace(/^\[(\d+)\]$/, (_whole, index) => `Item ${Number(index) + 1}`);
  return problems.map(({ path, message }) => (path ? `${place(path)}: ${message}` : message)).join(" ") || undefined;
}

/** For a dialog, which shows an error itself unless these fields show all of it. */
export function withFields(mutation: { isPending: boolean; error: unknown }, fields: string[]) {
  const problems = problemsIn(mutation.error);
  const arePlaced = problems.length > 0 && besides(problems, fields).length === 0;
  return {
    mutation: { isPending: mutation.isPending, error: arePlaced ? null : mutation.error },
    errorOf: (field: string) => wordsOf(below(problems, field)),
  };
}

/** Takes the reader to the first field that has a problem, and says whether there was one. */
export function showFirstProblem(form: HTMLFormElement | null): boolean {
  const first = form?.querySelector<HTMLElement>("[aria-invalid=true]");
  first?.focus({ preventScroll: true });
  first?.scrollIntoView({ block: "center" });
  return Boolean(first);
}
