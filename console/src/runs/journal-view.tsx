import { ChevronRight, Download } from "lucide-react";
import { memo, useState } from "react";
import type { Fact } from "../../../src/core/model/fact.ts";
import { type Run, stringifyJson } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import { download } from "../ui/download.ts";
import { plural } from "../ui/format.ts";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { JsonText } from "../ui/value.tsx";
import { useJournal } from "./journal.ts";
import { Latest } from "./latest.tsx";

export function JournalView({ run }: { run: Run }) {
  return (
    <Loaded query={useJournal(run)}>
      {(facts) => (
        <>
          <div className="mb-2 flex items-center justify-between text-muted">
            {plural(facts.length, "fact")}, with times in UTC
            <Button
              size="small"
              icon={Download}
              onClick={() => download(`${run.id}.json`, [stringifyJson({ facts }, 2)], "application/json")}
            >
              Download
            </Button>
          </div>
          <Latest items={facts} most={500}>
            {(shown) => shown.map((fact) => <FactRow key={fact.seq} fact={fact} />)}
          </Latest>
        </>
      )}
    </Loaded>
  );
}

const FactRow = memo(({ fact: { seq, type, at, data } }: { fact: Fact }) => {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="group border-t" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="flex items-center gap-2 py-2 font-mono text-xs">
        <ChevronRight className="size-3.5 shrink-0 text-muted group-open:rotate-90" />
        <span className="min-w-6 text-muted">{seq}</span>
        <span className="min-w-0 flex-1">
          <Text>{type}</Text>
        </span>
        <time dateTime={at} title={at} className="text-muted">
          {at.slice(11, 23)}
        </time>
      </summary>
      <div className="pb-2">{isOpen && <JsonText value={data} />}</div>
    </details>
  );
});
