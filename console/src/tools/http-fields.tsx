import type { JsonObject } from "../app/api.ts";
import { type Choice, ChoiceField, JsonField, TextField } from "../editor/fields.tsx";
import { UnknownKeys } from "../editor/other-keys.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { HeadersField } from "../editor/secret-fields.tsx";
import { FieldGroup } from "../editor/section.tsx";
import { TextMapField } from "../editor/text-map-field.tsx";
import { objectIn, textIn, without } from "../editor/values.ts";
import { ArgumentsField } from "./arguments-field.tsx";
import { SAFETY_KEYS, SafetyFields } from "./safety-fields.tsx";

const KEYS = [
  "description",
  "input_schema",
  "method",
  "url",
  "query",
  "headers",
  "body",
  "body_type",
  "encoding",
  ...SAFETY_KEYS,
];
const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "QUERY"].map((method): Choice => [method, method]);
const BODY_TYPES: Choice[] = [
  ["json", "JSON"],
  ["form", "A form"],
  ["multipart", "A multipart form"],
  ["text", "Text"],
];

const hasNoBody = ({ method }: JsonObject) => /^(GET|HEAD)$/i.test(textIn(method));

export const toolToStore = (config: JsonObject) =>
  hasNoBody(config) ? without(config, ["body", "body_type"]) : config;

export function HttpFields(part: Part) {
  const argumentNames = Object.keys(objectIn(objectIn(part.object.input_schema).properties));
  const reads = hasNoBody(part.object) || /^QUERY$/i.test(textIn(part.object.method));
  return (
    <>
      <FieldGroup title="What the model sees">
        <TextField
          label="Description"
          hint="What it does, and when to use it."
          className="col-span-full"
          {...fieldOf(part, "description")}
        />
        <ArgumentsField part={part} />
      </FieldGroup>
      <FieldGroup title="Request" note="{{ name }} stands for an argument, in the path, query, headers and body.">
        <div className="col-span-full grid gap-3 sm:grid-cols-[7rem_minmax(0,1fr)]">
          <ChoiceField label="Method" choices={METHODS} {...fieldOf(part, "method")} />
          <TextField
            label="URL"
            placeholder="https://shop.example.com/orders/{{ order_id }}"
            suggestions={[]}
            {...fieldOf(part, "url")}
          />
        </div>
        <TextMapField
          label="Query"
          noun="Parameter"
          hint="One that is only a placeholder is left out if its argument is."
          part={partOf(part, "query")}
          values={argumentNames.map((name) => `{{ ${name} }}`)}
        />
        <HeadersField part={partOf(part, "headers")} />
        {!hasNoBody(part.object) && (
          <>
            <JsonField
              label="Body"
              placeholder={'{"amount": "{{ amount }}"}'}
              hint="Without one, a POST, PUT or PATCH sends the arguments that nothing else uses."
              className="col-span-full"
              {...fieldOf(part, "body")}
            />
            <ChoiceField
              label="Send the body as"
              placeholder="JSON (default)"
              choices={BODY_TYPES}
              {...fieldOf(part, "body_type")}
            />
          </>
        )}
        <JsonField
          label="Styles of lists and objects"
          placeholder={'{"query": {"tags": {"style": "form", "explode": false}}}'}
          hint="Without one, a list repeats its name, and an object is sent as name[key]=value."
          className="col-span-full"
          {...fieldOf(part, "encoding")}
        />
      </FieldGroup>
      <FieldGroup title="Safety" note="The policy judges each call by these.">
        <SafetyFields
          usualEffect={reads ? "It only reads (default)" : "It changes something (default)"}
          {...{ part, argumentNames }}
        />
      </FieldGroup>
      <UnknownKeys part={part} known={KEYS} />
    </>
  );
}
