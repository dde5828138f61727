import fc from "fast-check";
import { expect, test } from "vitest";
import { BlobRef, Packer, Unpacker } from "../../src/core/store/sql/codec.js";
import { ID_PREFIXES, SHAPES, STEP_KEYS, WORDS } from "../../src/core/store/sql/vocabulary.js";
import { packKey, unpackKeys } from "../../src/core/store/sqlite/keys.js";
import { digest } from "../../src/lib/digest.js";
import { parseJson, stringifyJson } from "../../src/lib/json.js";

const SEEDED = { seed: 2, numRuns: 3000 };

const id = fc.stringMatching(/^(run|act|apr|zzz)_[0-9a-z]{22,25}$/);
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom(...WORDS, "__proto__", "\0", "\ud800", "a\udc00", "2026-02-30T00:00:00.000Z", "k".repeat(2000)),
  id,
  fc.stringMatching(/^[0-9a-f]{10,66}$/),
  fc.stringMatching(/^reply\/\d{1,11}(\/call\/\d{1,2}(#\d{1,3})?)?$/),
  fc
    .date({ noInvalidDate: true, min: new Date("1999-01-01"), max: new Date("3001-01-01") })
    .map((at) => at.toISOString()),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.constantFrom(null, true, false), fc.double(), fc.maxSafeInteger(), fc.nat(300), fc.bigInt()),
    fc.array(tie("value"), { maxLength: 40, size: "small" }),
    fc.array(fc.tuple(text, tie("value")), { maxLength: 5 }).map(Object.fromEntries),
    fc
      .tuple(fc.constantFrom(...SHAPES), fc.array(fc.tuple(fc.nat(50), tie("value")), { maxLength: 4 }))
      .map(([{ keys, template }, given]) => ({
        ...template,
        ...Object.fromEntries(given.map(([at, one]) => [keys[at] ?? `more${at}`, one])),
      })),
  ),
}));

function filled(unpacked, blobs) {
  if (unpacked instanceof BlobRef) return unpacked.isJson ? parseJson(blobs.get(unpacked.id)) : blobs.get(unpacked.id);
  if (typeof unpacked !== "object" || unpacked === null) return unpacked;
  if (Array.isArray(unpacked)) return unpacked.map((item) => filled(item, blobs));
  return Object.fromEntries(Object.entries(unpacked).map(([key, item]) => [key, filled(item, blobs)]));
}

test("any value reads back as the same JSON text, with its keys in order", () => {
  fc.assert(
    fc.property(
      fc.array(value, { maxLength: 3 }),
      fc.array(text, { maxLength: 3 }),
      fc.boolean(),
      (values, known, hasBlobs) => {
        const blobs = hasBlobs ? new Map() : undefined;
        const packer = new Packer(known, blobs);
        for (const one of values) packer.add(one);
        const unpacker = new Unpacker(packer.finish(), known);
        expect(stringifyJson(values.map(() => filled(unpacker.next(), blobs)))).toBe(stringifyJson(values));
        expect(unpacker.hasMore).toBe(false);
      },
    ),
    SEEDED,
  );
});

test("a result and the message that quotes it share one blob", () => {
  const [result, blobs] = [{ rows: Array(500).fill("a row") }, new Map()];
  new Packer([], blobs).add({ result }).finish();
  const packed = new Packer([], blobs).add({ content: JSON.stringify(result) }).finish();
  expect([blobs.size, packed.length < 40]).toEqual([1, true]);
});

test("a value that is cut short is an error, and never another value", () => {
  const packed = new Packer([]).add({ id: "run_0myc0yj0u000tnn8l2qcl65h", list: [1.5, "some text"] }).finish();
  for (let length = 0; length < packed.length; length++) {
    expect(() => new Unpacker(packed.subarray(0, length), []).next()).toThrow();
  }
});

test("the vocabulary is part of the format, and fits its tags", () => {
  expect(digest([WORDS, ID_PREFIXES, STEP_KEYS, SHAPES.map(({ keys, usual }) => [keys, usual])])).toBe(
    "922a737667543849b12deb0ff00819b0660b64ad03ddcded91eb7fd672bb1bc4",
  );
  expect(new Set(WORDS).size).toBe(WORDS.length);
  expect([SHAPES.length <= 24, ID_PREFIXES.length <= 8, STEP_KEYS.length <= 16]).toEqual([true, true, true]);
});

test("SQLite's keys read back exactly, and ids sort as their text does", () => {
  const digits = fc.stringMatching(/^[0-9a-z]{0,23}[1-9a-z]$/);
  fc.assert(
    fc.property(text, digits, digits, (any, ...pair) => {
      expect(unpackKeys({ key: packKey(any) }).key).toBe(any);
      const [a, b] = pair.map((one) => `run_${one}`);
      expect(Buffer.compare(packKey(a), packKey(b))).toBe(a < b ? -1 : Number(a > b));
    }),
    SEEDED,
  );
});
