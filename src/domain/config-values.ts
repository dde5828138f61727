import { z } from "zod";
import type { JsonObject } from "./json.js";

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
