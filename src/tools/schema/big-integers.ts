import type { Json, JsonObject } from "../../domain/json.js";
import { mapLeaves } from "./values.js";
import { subschemasOf } from "./well-formed.js";

const FIRST_STAND_IN = 2 ** 53;
/** Marks an `enum` that stands for a `multipleOf`. */
export const DIVISOR = "x-onceover-divisor";

/**
 * The validator knows only doubles, and rounding would make neighbouring ids equal. So each integer beyond 2^53, in
 * the schema and the value alike, is swapped for a double that keeps their order. `restore` undoes that in a message.
 */
export function withStandIns(schema: JsonObject, value: Json) {
  const magnitudes = new Set<bigint>();
  mapLeaves([schema, value], (leaf) => {
    if (isBeyondDoubles(leaf)) magnitudes.add(magnitudeOf(leaf));
    return null;
  });
  const ranked = [...magnitudes].sort((a, b) => (a < b ? -1 : 1));
  const standIns = new Map(ranked.map((magnitude, rank) => [magnitude, FIRST_STAND_IN + 2 * rank]));
  const originalOf = (standIn: number) => ranked[(standIn - FIRST_STAND_IN) / 2];
  const swap = (leaf: Json): Json => {
    if (!isBeyondDoubles(leaf)) return leaf;
    if (Number.isSafeInteger(Number(leaf))) return Number(leaf);
    return Math.sign(Number(leaf)) * (standIns.get(magnitudeOf(leaf)) ?? Number.NaN);
  };

  const swapped = mapLeaves(schema, swap) as JsonObject;
  // Order says nothing of divisibility, so that is worked out here.
  for (const [node] of [...subschemasOf(swapped, [])]) {
    const { multipleOf } = node;
    if (typeof multipleOf !== "number" || !Number.isInteger(multipleOf)) continue;
    const divisor = originalOf(multipleOf) ?? BigInt(multipleOf);
    const multiples = ranked.filter((magnitude) => magnitude % divisor === 0n).flatMap((n) => [swap(n), swap(-n)]);
    const isStandIn: JsonObject = {
      anyOf: [{ minimum: FIRST_STAND_IN }, { maximum: -FIRST_STAND_IN }],
      type: "number",
    };
    const exact = { if: isStandIn, then: { enum: multiples, [DIVISOR]: `${divisor}` }, else: { multipleOf } };
    node.allOf = [...(Array.isArray(node.allOf) ? node.allOf : []), exact];
    delete node.multipleOf;
  }
  return {
    schema: swapped,
    value: mapLeaves(value, swap),
    restore: (text: string) => text.replaceAll(/\b\d{16}\b/g, (digits) => `${originalOf(Number(digits)) ?? digits}`),
  };
}

export function isBeyondDoubles(leaf: Json): leaf is number | bigint {
  return typeof leaf === "bigint" || (Number.isInteger(leaf) && !Number.isSafeInteger(leaf));
}

function magnitudeOf(integer: number | bigint): bigint {
  return integer < 0 ? -BigInt(integer) : BigInt(integer);
}
