import { createContext, Fragment, type ReactNode, use, useState } from "react";
import { isJsonObject, type Json, stringifyJson } from "../app/api.ts";
import { humanize, plural } from "./format.ts";
import { Text } from "./text.tsx";

const SHOWN = { characters: 600, lines: 10, entries: 20, depth: 3 };

/** True opens every fold inside. */
export const UnfoldAll = createContext(false);

export function useFold(): [isOpen: boolean, open: () => void] {
  const [isOpen, setOpen] = useState(false);
  return [use(UnfoldAll) || isOpen, () => setOpen(true)];
}

/** A card finds `data-folded` to say that part of what it asks about is not in view. */
export function Unfold({ onClick, children }: { onClick(): void; children: ReactNode }) {
  return (
    <button type="button" data-folded onClick={onClick} className="link block py-1 text-left text-xs font-medium">
      {children}
    </button>
  );
}

/** Text of any length. */
export function FoldedText({ children: text, exact }: { children: string; exact?: boolean }) {
  const [isOpen, open] = useFold();
  const start = text
    .slice(0, SHOWN.characters)
    .replace(/\p{Cs}$/u, "")
    .split("\n", SHOWN.lines)
    .join("\n");
  if (isOpen || start === text) return <Text exact={exact}>{text}</Text>;
  return (
    <>
      <Text exact={exact}>{`${start}…`}</Text>
      <Unfold onClick={open}>Show {plural(text.length - start.length, "more character")}</Unfold>
    </>
  );
}

/**
 * Labels beside their values. A row whose value is null, undefined or false is left out.
 * A value marked `data-nested` goes under its label, or a few levels would leave a phone no width.
 */
export function Details({ rows }: { rows: [label: ReactNode, value: ReactNode][] }) {
  return (
    <dl className="grid grid-cols-[fit-content(35%)_minmax(0,1fr)] gap-x-5 gap-y-1.5">
      {rows.map(
        ([label, value], index) =>
          (value ?? false) !== false && (
            <Fragment key={index}>
              <dt className="text-muted wrap-break-word">{label}</dt>
              {/* Stacked accents would otherwise be drawn over the next value. */}
              <dd className="overflow-y-clip wrap-anywhere has-[>[data-nested]]:col-span-2">{value}</dd>
            </Fragment>
          ),
      )}
    </dl>
  );
}

/** A key as a label. One that is not plain snake_case is shown as it is, so that two keys never look alike. */
export function KeyName({ name }: { name: string }) {
  if (/^[a-z][a-z\d]*(_[a-z\d]+)*$/.test(name)) return humanize(name);
  return (
    <code className="text-[0.8125rem]">
      <FoldedText exact>{name}</FoldedText>
    </code>
  );
}

const Word = ({ children }: { children: string }) => <span className="text-muted italic">{children}</span>;

/** Any JSON value as labelled fields, with hidden characters shown and long parts folded. */
export function Value({ value, depth = 0 }: { value: Json | undefined; depth?: number }) {
  const [isOpen, open] = useFold();
  if (value === undefined) return <Word>not set</Word>;
  if (value === null) return <Word>none</Word>;
  if (typeof value === "boolean") return <Word>{value ? "yes" : "no"}</Word>;
  if (value === "") return <Word>empty text</Word>;
  if (typeof value === "string") return <FoldedText exact>{value.trim() === value ? value : `“${value}”`}</FoldedText>;
  if (typeof value !== "object") return <span className="tabular-nums">{String(value)}</span>;
  const entries = Object.entries(value);
  if (entries.length === 0) return <Word>{isJsonObject(value) ? "no fields" : "empty list"}</Word>;
  if (depth >= SHOWN.depth) return <JsonText value={value} />;
  const shown = isOpen ? entries : entries.slice(0, SHOWN.entries);
  return (
    <div data-nested className={depth > 0 ? "border-l pl-3" : undefined}>
      <Details
        rows={shown.map(([key, inner]) => [
          Array.isArray(value) ? `${Number(key) + 1}.` : <KeyName key={key} name={key} />,
          <Value key={key} value={inner} depth={depth + 1} />,
        ])}
      />
      {shown.length < entries.length && (
        <Unfold onClick={open}>Show {plural(entries.length - shown.length, "more item")}</Unfold>
      )}
    </div>
  );
}

/** The value as JSON, for engineers. */
export function JsonText({ value }: { value: unknown }) {
  return (
    <div data-nested className="rounded-lg bg-sunken p-3 font-mono text-xs">
      <FoldedText exact>{stringifyJson(value, 2)}</FoldedText>
    </div>
  );
}
