import { Plus, X } from "lucide-react";
import { useState } from "react";
import type { Json } from "../app/api.ts";
import { type Choice, ChoiceField, JsonField, TextField } from "../editor/fields.tsx";
import { NameField } from "../editor/name-field.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { besides, wordsOf } from "../editor/problems.ts";
import { freeName, listIn, objectIn, unlessEmpty, withValue } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Checkbox } from "../ui/field.tsx";

const TYPES: Choice[] = [
  ["string", "Text"],
  ["number", "Number"],
  ["integer", "Whole number"],
  ["boolean", "Yes or no"],
  ["array", "List"],
  ["object", "Object"],
];

/** The top-level properties of `input_schema`, as rows. Whatever else the schema says is kept, and is edited as JSON. */
export function ArgumentsField({ part }: { part: Part }) {
  const [isJson, setJson] = useState(false);
  return (
    <fieldset className="col-span-full min-w-0 space-y-1.5">
      <legend className="font-medium">Arguments</legend>
      {isJson ? (
        <JsonField label="JSON Schema" className="text-xs" {...fieldOf(part, "input_schema")} />
      ) : (
        <Rows {...partOf(part, "input_schema")} />
      )}
      <Button size="small" variant="ghost" className="align-top" onClick={() => setJson(!isJson)}>
        {isJson ? "Edit as a list" : "Edit as JSON Schema"}
      </Button>
    </fieldset>
  );
}

function Rows(schema: Part) {
  const properties = partOf(schema, "properties");
  const entries = Object.entries(properties.object);
  const names = Object.keys(properties.object);
  const required = listIn(schema.object.required);
  const fault = wordsOf(besides(schema.problems, ["properties"]));
  function change(nextEntries: [string, Json][], nextRequired: Json[]): void {
    const next = { type: "object", ...schema.object, properties: Object.fromEntries(nextEntries) };
    schema.onChange(withValue(next, ["required"], unlessEmpty(nextRequired)));
  }
  function add(): void {
    const name = freeName("argument", names);
    change([...entries, [name, { type: "string" }]], [...required, name]);
  }
  function row([name, property]: [string, Json], index: number) {
    const field = (key: string) => ({
      value: objectIn(property)[key],
      onChange: (value: Json | undefined) =>
        change(entries.with(index, [name, withValue(objectIn(property), [key], value)]), required),
    });
    const others = required.filter((one) => one !== name);
    const rename = (to: string) =>
      change(
        entries.with(index, [to, property]),
        required.map((one) => (one === name ? to : one)),
      );
    return (
      <div key={index} className="grid grid-cols-2 gap-2 rounded-lg bg-sunken/60 p-2 text-xs sm:grid-cols-4">
        <NameField
          label={`Argument ${index + 1}`}
          name={name}
          taken={names}
          error={fieldOf(properties, name).error}
          onRename={rename}
        />
        <ChoiceField label="Type" placeholder="Any" choices={TYPES} {...field("type")} />
        <TextField label="Meaning" className="col-span-2" {...field("description")} />
        <div className="col-span-full flex items-center justify-between">
          <Checkbox
            label="Required"
            checked={required.includes(name)}
            onChange={({ target }) => change(entries, target.checked ? [...others, name] : others)}
          />
          <Button
            variant="ghost"
            size="small"
            icon={X}
            aria-label={`Remove argument ${index + 1}`}
            onClick={() => change(entries.toSpliced(index, 1), others)}
          />
        </div>
      </div>
    );
  }
  return (
    <>
      {entries.map(row)}
      {fault && (
        <p role="alert" className="text-xs text-bad wrap-anywhere">
          {fault}
        </p>
      )}
      <Button size="small" icon={Plus} className="mr-1 align-top" onClick={add}>
        Add argument
      </Button>
    </>
  );
}
