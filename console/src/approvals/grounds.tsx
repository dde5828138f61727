import { markedSources, wordUse } from "../../../src/core/model/grounds.ts";
import { Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import type { Reviewed } from "./queries.ts";

const MOST_MARKS = 8;

/** Where a call's addresses and ids came from, and how much of its limits is used. */
export function Grounds({ approval }: { approval: Pick<Reviewed, "args" | "sources" | "limits"> }) {
  const marks = markedSources(approval);
  return (
    <>
      {marks.length > 0 && (
        <Notice tone={marks.some(({ source }) => source === "model") ? "warn" : undefined}>
          <ul aria-label="Where its values came from" className="space-y-0.5">
            {marks.slice(0, MOST_MARKS).map(({ path, words }) => (
              <li key={path}>
                <code className="font-medium">
                  <Text exact>{path}</Text>
                </code>{" "}
                <Text>{words}</Text>.
              </li>
            ))}
            {marks.length > MOST_MARKS && <li>So did {marks.length - MOST_MARKS} more values.</li>}
          </ul>
          <p className="mt-1 text-xs">This goes by matching text, which is evidence and not proof.</p>
        </Notice>
      )}
      {approval.limits?.map((use) => (
        <div key={`${use.rule_id} ${use.per}`} className="space-y-1 text-xs text-muted">
          <p>
            Limit: <Text>{wordUse(use)}</Text>
          </p>
          <div aria-hidden className="flex h-1.5 overflow-hidden rounded-full bg-sunken">
            <div className="bg-muted" style={{ width: shareOf(use.used, use) }} />
            <div className={!use.fits ? "bg-warn" : "bg-accent"} style={{ width: shareOf(use.amount, use) }} />
          </div>
        </div>
      ))}
    </>
  );
}

/** The same marks in brief, for one row of a table. */
export function SourceMarks({ approval }: { approval: Reviewed }) {
  return markedSources(approval)
    .slice(0, MOST_MARKS)
    .map(({ path, source, words }) => (
      <p key={path} className={source === "model" ? "text-xs text-warn" : "text-xs text-muted"}>
        <Text>{`${path} ${words}.`}</Text>
      </p>
    ));
}

type Use = NonNullable<Reviewed["limits"]>[number];

const shareOf = (part: number, { used, amount, max }: Use) => `${(100 * part) / (Math.max(max, used + amount) || 1)}%`;
