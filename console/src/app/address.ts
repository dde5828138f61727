import { useNavigate, useParams, useSearch } from "@tanstack/react-router";

/** A `$name` of the page's path. */
export function useParam(name: string): string {
  return (useParams({ strict: false }) as Record<string, string>)[name] ?? "";
}

type Search = Record<string, string | undefined>;

/** State that is kept in the address's query, such as filters. An empty value removes its key. */
export function useSearchState(): [Search, (change: Search) => void] {
  const navigate = useNavigate();
  const change = (changed: Search) =>
    void navigate({ to: ".", search: (old: Search) => ({ ...old, ...changed }), replace: true, resetScroll: false });
  return [useSearch({ strict: false }) as Search, change];
}
