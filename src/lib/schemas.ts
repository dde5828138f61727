import { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "./json.js";

// Doors turn their input into `Json` before it is validated, so these need not walk it again.
export const jsonSchema = z.unknown() as z.ZodType<Json, Json>;
// Not a Zod record, which would silently drop a key named "__proto__".
export const jsonObjectSchema = z
  .unknown()
  .refine(isJsonObject, "expected an object")
  .meta({ type: "object" }) as z.ZodType<JsonObject, JsonObject>;

export const timeSchema = z.iso.datetime();

const TEN_YEARS_IN_SECONDS = 10 * 365 * 86_400;
export const secondsSchema = z.number().positive().max(TEN_YEARS_IN_SECONDS);

export const errorInfoSchema = z.object({
  code: z.string(),
  message: z.string(),
  details: jsonObjectSchema.optional(),
});
export type ErrorInfo = z.output<typeof errorInfoSchema>;

/**
 * Builds replies from the schema's list of public fields, so that a private field can never ride along. `usual` has the
 * values of fields that are stored only when they differ.
 */
export function publicView<Shape extends z.ZodRawShape>(
  schema: z.ZodObject<Shape>,
  usual: Partial<z.output<z.ZodObject<Shape>>> = {},
) {
  type View = z.output<z.ZodObject<Shape>>;
  const fields = Object.keys(schema.shape) as (keyof View)[];
  // Filling a copy of this is several times as fast as growing an object key by key.
  const blank = Object.fromEntries(fields.map((field) => [field, usual[field]])) as View;
  return (record: View): View => {
    const view = { ...blank };
    for (const field of fields) if (record[field] !== undefined) view[field] = record[field];
    return view;
  };
}

export const functionSchema = <Fn>() =>
  z.custom<Fn>((value) => typeof value === "function", "expected a function").meta({ title: "function" });
export const textMapSchema = z.record(z.string(), z.string());
export const httpUrlSchema = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });

/** The part of the Standard Schema interface (standardschema.dev) that types need. Zod, Valibot and ArkType have it. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly output: Output } | undefined;
  };
}

// Some libraries' schemas are functions.
export const anySchema = z.custom<JsonObject | StandardSchema>(
  (value) => (typeof value === "function" ? "~standard" in value : z.core.util.isObject(value)),
  "expected a JSON Schema object, or a Standard Schema such as Zod's",
);
