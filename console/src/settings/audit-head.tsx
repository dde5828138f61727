import { useMutation, useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { api, stringifyJson } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import { download } from "../ui/download.ts";
import { formatNumber } from "../ui/format.ts";
import { ErrorState } from "../ui/states.tsx";

/** The same file as `onceover audit export` writes. */
async function downloadRecord(): Promise<void> {
  const parts: string[] = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const { entries, head, next_cursor } = await api.audit.export({ cursor });
    parts.push([...entries, ...(head ? [head] : [])].map((line) => `${stringifyJson(line)}\n`).join(""));
    cursor = next_cursor;
  }
  download("record.jsonl", parts, "application/jsonl");
}

export function AuditHead() {
  const { data: head, error } = useQuery({ queryKey: ["audit", "head"], queryFn: () => api.audit.head() });
  const saving = useMutation({ mutationFn: downloadRecord });
  return (
    <section aria-label="The record's head" className="card space-y-2 p-4">
      <div className="flex flex-wrap items-start justify-between gap-3">
        <div className="min-w-0 flex-[1_1_20rem] space-y-1">
          <h2 className="font-medium">The record's head{head && `, at entry ${formatNumber(head.position)}`}</h2>
          <p className="min-h-4 font-mono text-xs wrap-anywhere select-all">{head?.hash}</p>
          <p className="text-xs text-muted">
            Keep it somewhere else. <code>onceover audit verify</code> checks the export against it, and so shows
            whether any decision, write or setting up to here was altered.
            {head?.signature === null && " It is not signed, since the server has no secret key."}
          </p>
        </div>
        <Button icon={Download} busy={saving.isPending} onClick={() => saving.mutate()}>
          Export the record
        </Button>
      </div>
      <ErrorState error={saving.error ?? error} />
    </section>
  );
}
