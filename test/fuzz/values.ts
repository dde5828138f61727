import fc from "fast-check";

/** `FUZZ_TIMES=50 FUZZ_SEED=3 npx vitest run test/fuzz` tries fifty times as many inputs, and other ones. */
export const TIMES = Number(process.env.FUZZ_TIMES ?? 1);
export const SEED = Number(process.env.FUZZ_SEED ?? 1);
export const TIMEOUT = { timeout: 120_000 * Math.max(TIMES, 1) };

export const tries = (count, salt = 0) => ({ seed: SEED * 1000 + salt, numRuns: Math.ceil(count * TIMES) });

const ODD_TEXTS = [
  ...["", " ", "\0", "a\0b", "\ud800", "a\udfffb", "\ufeff", "\u2028", "\r\n", "é😀", "İ", "\\", "'", '"', "\\u0000"],
  ...["__proto__", "constructor", "toString", "valueOf", "hasOwnProperty", "length", "toJSON", "~standard"],
  ...["%", "%00", "%ed%a0%80", "$&", "$'", "*", ".", "..", "/", "#", "{{", "{{ x }}", "${X}", "secret://X", "_"],
  ...["0", "-1", "1.5", "1e400", "2147483648", "9".repeat(20), "9".repeat(400), "NaN", "null", "true", "[]", "{}"],
  ...["2026-02-30", "0000-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "+275760-09-13T00:00:00Z", "99999999999d"],
];
const ODD_NUMBERS = [0, -1, 1, 0.5, 1e-7, 5e-324, 2 ** 31, 2 ** 53 - 1, -(2 ** 53) + 1, 1e21, 1.7e308, 2n ** 63n];

/** Long, and too varied to compress: PostgreSQL cannot index it. */
const LONG_TEXT = Array.from({ length: 900 }, (_, n) => (Math.imul(n + 1, 2654435761) >>> 0).toString(36)).join("");

export const oddText = fc.oneof(
  { arbitrary: fc.constantFrom(...ODD_TEXTS), weight: 6 },
  { arbitrary: fc.constantFrom("\0", "\ud800", "__proto__", "constructor", LONG_TEXT), weight: 4 },
  fc.string({ unit: "binary", maxLength: 6 }),
);
export const oddNumber = fc.constantFrom(...ODD_NUMBERS);

/** `fromEntries` makes `__proto__` a key like any other, as parsing does. */
export const objectOf = (keys, values, maxLength = 3) =>
  fc.array(fc.tuple(keys, values), { maxLength }).map(Object.fromEntries);

export const oddJson = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    { arbitrary: oddText, weight: 3 },
    { arbitrary: oddNumber, weight: 2 },
    fc.constantFrom(null, true, false),
    fc.array(tie("value"), { maxLength: 3 }),
    objectOf(oddText, tie("value")),
  ),
})).value;

/** Text that is made of a grammar's own pieces, in any order. */
export const soup = (pieces, maxLength = 10) =>
  fc
    .array(fc.oneof({ arbitrary: fc.constantFrom(...pieces), weight: 9 }, oddText), { maxLength, size: "max" })
    .map((parts) => parts.join(""));

const isHolder = (value) => typeof value === "object" && value !== null;

function pathsIn(value) {
  const inner = isHolder(value) ? Object.entries(value) : [];
  return [[], ...inner.flatMap(([key, one]) => pathsIn(one).map((path) => [key, ...path]))];
}

function changedAt(value, [step, ...rest], change) {
  if (step === undefined) return change(value);
  const entries = Object.entries(value)
    .map(([key, inner]) => [key, key === step ? changedAt(inner, rest, change) : inner])
    .filter(([, inner]) => inner !== undefined);
  return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
}

/** Most changes keep the type, so that they get past validation. */
const changes = fc.tuple(fc.nat(9), oddText, oddNumber, oddJson).map(([kind, text, number, json]) => (value) => {
  if (kind === 0) return undefined;
  if (kind < 3 || value === null || typeof value === "boolean") return json;
  if (typeof value === "string") return kind < 7 ? text : value + text;
  if (Array.isArray(value)) return [...value, kind < 7 ? (value[0] ?? text) : json];
  if (!isHolder(value)) return number;
  const [[, first] = [text, json], ...others] = Object.entries(value);
  return Object.fromEntries([...(kind < 7 ? Object.entries(value) : others), [text, first]]);
});

/** A valid example, with up to two of its parts changed. */
export function nearly(...examples) {
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), changes), { minLength: 1, maxLength: 2 });
  return fc.tuple(fc.constantFrom(...examples), edits).map(([example, some]) =>
    some.reduce((value, [pick, change]) => {
      const paths = pathsIn(value);
      return changedAt(value, paths[pick % paths.length], change) ?? {};
    }, example),
  );
}

/** A valid text, with up to three pieces put in or cut out. */
export function mistyped(text, pieces) {
  const edit = fc.tuple(fc.noBias(fc.nat(text.length)), fc.nat(4), soup(pieces, 2));
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((now, [at, cut, put]) => now.slice(0, at) + put + now.slice(at + cut), text));
}

/** Values that mostly fit a JSON Schema. `wordsFor` gives the texts that a key is likely to take. */
export function fitting(schema, wordsFor, key = "") {
  const within = (inner, name = key) => fitting(inner, wordsFor, name);
  const choices = schema.anyOf ?? schema.oneOf;
  function fit() {
    if ("const" in schema || schema.enum) return fc.constantFrom(...(schema.enum ?? [schema.const]));
    if (choices) return fc.oneof(...choices.map((one) => within(one)));
    if (schema.items) return fc.array(within(schema.items), { minLength: schema.minItems ?? 0, maxLength: 2 });
    if (schema.properties) {
      const fields = Object.fromEntries(
        Object.entries(schema.properties).map(([name, one]) => [name, within(one, name)]),
      );
      const names = Object.keys(fields);
      return fc
        .subarray(names, { maxLength: Math.min(3, names.length) })
        .chain((some) =>
          fc.record(Object.fromEntries([...(schema.required ?? []), ...some].map((n) => [n, fields[n]]))),
        );
    }
    if (schema.type === "string") return fc.oneof({ arbitrary: wordsFor(key), weight: 2 }, oddText);
    if (schema.type === "boolean") return fc.boolean();
    if (schema.type === "object") return objectOf(oddText, within(schema.additionalProperties ?? {}));
    if (!["integer", "number"].includes(schema.type)) return oddJson;
    const bounds = [schema.minimum, schema.maximum].filter((bound) => bound !== undefined);
    return fc.oneof(fc.constantFrom(1, 2, ...bounds), oddNumber);
  }
  return fc.oneof({ arbitrary: fit(), weight: 19 }, oddJson);
}
