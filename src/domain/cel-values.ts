import {
  type CelInput,
  CelScalar,
  type CelValue,
  celFunc,
  celList,
  celMap,
  celType,
  isCelList,
  isCelMap,
  isCelUint,
} from "@bufbuild/cel";
import type { Json } from "./json.js";

// A fan-out reads the same large value once for each item.
const converted = new WeakMap<object, CelInput>();

/** Objects go in as maps: given a plain one, the library would read a `$typeName` key as a protobuf type. */
export function toCel(value: Json): CelInput {
  if (typeof value !== "object" || value === null) return value;
  const known = converted.get(value) ?? convert(value);
  converted.set(value, known);
  return known;
}

function convert(value: Json): CelInput {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return celList(value.map(convert));
  return celMap(new Map(Object.entries(value).map(([key, inner]) => [key, convert(inner)])));
}

/** A list may hold itself many times over at no cost, until it is copied. */
const MOST_VALUES = 5_000_000;
let valuesLeft = 0;

/** Throws for a value that JSON cannot hold, or one that is too large. */
export function toResult(value: CelValue): Json {
  valuesLeft = MOST_VALUES;
  return fromCel(value);
}

function fromCel(value: CelValue): Json {
  // Text counts by its length, since a text that was doubled is not yet in memory either.
  valuesLeft -= typeof value === "string" ? 1 + value.length / 16 : 1;
  if (valuesLeft < 0) throw new Error("its result is too large. Give back less");
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`it gives ${value}, as dividing by 0 does`);
  if (typeof value !== "object" || value === null) return value;
  if (isCelUint(value)) return fromCel(value.value);
  if (isCelList(value)) return Array.from(value, fromCel);
  if (isCelMap(value)) return Object.fromEntries(Array.from(value, ([key, inner]) => [fromCel(key), fromCel(inner)]));
  throw new Error(`it gives a ${celType(value).name}, which JSON cannot hold. Put string() around it`);
}

const { DOUBLE, INT } = CelScalar;

const OPERATORS: Record<string, (left: number, right: number) => number> = {
  "_+_": (left, right) => left + right,
  "_-_": (left, right) => left - right,
  "_*_": (left, right) => left * right,
  "_/_": (left, right) => left / right,
  "_%_": (left, right) => left % right,
};

function exactly(integer: bigint): number {
  if (Number.isSafeInteger(Number(integer))) return Number(integer);
  throw new Error(`${integer} would lose digits beside a decimal number. Put int() around the other one`);
}

/** To CEL a JSON number is a double and `1` is an int, and it has no arithmetic between the two. This adds it. */
export const MIXED_ARITHMETIC = [
  ...Object.entries(OPERATORS).flatMap(([name, apply]) => [
    celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => apply(exactly(left), right)),
    celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => apply(left, exactly(right))),
  ]),
  celFunc("_%_", [DOUBLE, DOUBLE], DOUBLE, (left, right) => left % right),
];
