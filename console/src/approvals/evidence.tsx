import { ExternalLink, Undo2 } from "lucide-react";
import type { Consequence, Diff } from "../../../src/core/model/evidence.ts";
import { hostOf, type LineKind, linesOf, undoLine } from "../../../src/core/model/evidence-text.ts";
import { cx } from "../ui/cx.ts";
import { humanize, plural } from "../ui/format.ts";
import { Text } from "../ui/text.tsx";
import { Details, FoldedText, Unfold, useFold, Value } from "../ui/value.tsx";

const SHOWN_LINES = 30;

const LOOKS: Record<LineKind, string> = {
  added: "bg-good-soft text-good",
  removed: "bg-bad-soft text-bad",
  same: "",
  heading: "text-muted",
};

/** What a call would change, and the business data about it. */
export function EvidenceView({ of: { evidence, context } }: { of: Consequence }) {
  const { fields = {}, diffs = [], links = [], files = [], notes = [] } = evidence ?? {};
  const rows = Object.entries(fields);
  if (files.length > 0) rows.push(["Files", files.join("\n")]);
  return (
    <>
      {rows.length > 0 && (
        <Details
          rows={rows.map(([label, value]) => [
            <Text key={label}>{/^[a-z_]+$/.test(label) ? humanize(label) : label}</Text>,
            <Value key={label} value={value} depth={1} />,
          ])}
        />
      )}
      {diffs.map((diff, index) => (
        <DiffView key={index} diff={diff} />
      ))}
      {links.map((link, index) => (
        <p key={index} className="wrap-anywhere">
          <a href={link.url} target="_blank" rel="noopener noreferrer" className="link">
            <Text>{link.label}</Text> <ExternalLink className="inline size-3.5" />
          </a>{" "}
          <span className="text-muted">{hostOf(link)}</span>
        </p>
      ))}
      {notes.length > 0 && (
        <p className="text-warn">
          <FoldedText>{notes.join("\n")}</FoldedText>
        </p>
      )}
      {context && Object.keys(context).length > 0 && (
        <div className="space-y-1.5 rounded-lg border px-3 py-2.5">
          <p className="text-xs font-medium text-muted">Context</p>
          <Value value={context} />
        </div>
      )}
    </>
  );
}

/** Lines wrap, since what has scrolled out of view would be approved unseen. */
function DiffView({ diff }: { diff: Diff }) {
  const [isOpen, open] = useFold();
  const lines = linesOf(diff);
  const shown = isOpen ? lines : lines.slice(0, SHOWN_LINES);
  return (
    <figure data-diff className="overflow-hidden rounded-lg border text-xs">
      <figcaption className="flex items-baseline justify-between gap-3 bg-page px-3 py-1.5">
        <code className="text-ink">
          <Text exact>{diff.path}</Text>
        </code>
        <span className="whitespace-nowrap tabular-nums">
          <span className="text-good">+{diff.added}</span> <span className="text-bad">−{diff.removed}</span>
        </span>
      </figcaption>
      <div className="font-mono leading-5">
        {shown.map(({ kind, text }, index) => (
          <div
            key={index}
            data-line={kind}
            className={cx("overflow-y-clip pr-3 pl-[calc(0.75rem+1ch)] -indent-[1ch]", LOOKS[kind])}
          >
            <Text exact>{text}</Text>
          </div>
        ))}
      </div>
      {(shown.length < lines.length || diff.notes.length > 0) && (
        <div className="border-t px-3 py-1.5">
          {shown.length < lines.length && (
            <Unfold onClick={open}>Show {plural(lines.length - shown.length, "more line")}</Unfold>
          )}
          {diff.notes.length > 0 && <p className="text-warn">{diff.notes.join(" ")}</p>}
        </div>
      )}
    </figure>
  );
}

export function UndoNote({ of }: { of: Parameters<typeof undoLine>[0] }) {
  const line = undoLine(of);
  if (!line) return null;
  return (
    <p
      className={cx(
        "flex items-start gap-1.5 text-[0.8125rem]",
        of.can_undo ? "text-good" : of.no_undo_reason ? "text-warn" : "text-muted",
      )}
    >
      <Undo2 className="mt-0.5 size-3.5 shrink-0" />
      <Text>{line}</Text>
    </p>
  );
}
