import { useState } from "react";
import { isJsonObject, type JsonObject, parseJson } from "../app/api.ts";
import { JsonField } from "./fields.tsx";
import type { Part } from "./part.ts";
import { besides, wordsOf } from "./problems.ts";
import { objectIn, only, without } from "./values.ts";

interface Props {
  object: JsonObject;
  /** The keys that have fields of their own. */
  known: string[];
  error: string | undefined;
  onChange(object: JsonObject): void;
}

/** Whatever the form has no field for, so that nothing is hidden or dropped. */
export function OtherKeys({ object, known, error, onChange }: Props) {
  const others = without(object, known);
  function parse(text: string): JsonObject {
    const value = parseJson(text);
    if (!isJsonObject(value)) throw new Error("Expected an object, in { and }.");
    const taken = known.find((key) => key in value);
    if (taken) throw new Error(`"${taken}" has a field of its own.`);
    return value;
  }
  return (
    <JsonField
      label="Other keys"
      value={Object.keys(others).length > 0 ? others : undefined}
      {...{ error, parse }}
      onChange={(value) => onChange({ ...only(object, known), ...objectIn(value) })}
    />
  );
}

/** The same, for a form that has a field for every key it knows of: it appears only once there is something to show. */
export function UnknownKeys({ part: { object, problems, onChange }, known }: { part: Part; known: string[] }) {
  const error = wordsOf(besides(problems, known));
  const isNeeded = error !== undefined || Object.keys(without(object, known)).length > 0;
  const [hasFocus, setFocus] = useState(false);
  if (!isNeeded && !hasFocus) return null;
  return (
    <fieldset className="col-span-full min-w-0" onFocus={() => setFocus(true)} onBlur={() => setFocus(false)}>
      <OtherKeys {...{ object, known, error, onChange }} />
    </fieldset>
  );
}
