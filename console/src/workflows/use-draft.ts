import { useState } from "react";
import { isJsonObject, type Json, type JsonObject } from "../app/api.ts";
import { type Language, type Mark, readText } from "../editor/text.ts";
import { objectIn } from "../editor/values.ts";
import { writeText } from "../editor/write-text.ts";

interface Step {
  text: string;
  language: Language;
  /** What the text said when it could last be read. */
  document: JsonObject;
  fault?: Mark;
  /** Changes of one kind in a row, such as typing in a field, are undone together. */
  kind?: string;
}

const MOST_UNDONE = 200;
const NO_WORKFLOW = { from: 0, to: 1, message: 'Expected an object with "entry_node", "nodes" and "edges".' };

function stepFor(value: Json, language: Language): Step {
  return { text: writeText(value, language), language, document: objectIn(value) };
}

export type Draft = ReturnType<typeof useDraft>;

/** A workflow as text and as data, kept in step. Text that cannot be read is never written over. */
export function useDraft(first: Json) {
  const [{ past, now, future }, setHistory] = useState(() => ({
    past: [] as Step[],
    now: stepFor(first, "yaml"),
    future: [] as Step[],
  }));
  function go(next: Step): void {
    const isSameChange = next.kind !== undefined && next.kind === now.kind;
    setHistory({ past: isSameChange ? past : [...past, now].slice(-MOST_UNDONE), now: next, future: [] });
  }
  const { language, document, fault } = now;
  const [before, after] = [past.at(-1), future.at(-1)];
  return {
    ...now,
    type(text: string) {
      const reading = readText(text, language);
      const typed = { text, language, document, kind: "text" };
      if (!reading.ok) go({ ...typed, fault: reading.fault });
      else go(isJsonObject(reading.value) ? { ...typed, document: reading.value } : { ...typed, fault: NO_WORKFLOW });
    },
    edit(changed: JsonObject, kind?: string) {
      if (!fault) go({ text: writeText(changed, language, now.text), language, document: changed, kind });
    },
    translate(to: Language) {
      if (!fault && to !== language) go(stepFor(document, to));
    },
    load: (value: Json) => go(stepFor(value, language)),
    undo:
      before &&
      (() => setHistory({ past: past.slice(0, -1), now: { ...before, kind: undefined }, future: [...future, now] })),
    redo: after && (() => setHistory({ past: [...past, now], now: after, future: future.slice(0, -1) })),
  };
}
