import { isJsonObject, type JsonObject, parseJson } from "../app/api.ts";
import { JsonField } from "../editor/fields.tsx";
import { objectIn } from "../editor/values.ts";
import { only, without } from "./draft.ts";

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
