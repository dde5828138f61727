import fc from "fast-check";
import { expect, test } from "vitest";
import { compileCondition } from "../../src/domain/cel.js";

const compile = (source) => compileCondition(source, ["args", "context"]);
const args = {
  n: 30,
  half: 20.5,
  text: "600",
  none: null,
  id: 9007199254740993n,
  list: [1, 2],
  typed: { $typeName: "x" },
};

test.each([
  ["args.n > 20 && args.n == 30 && args.n in [30]", true],
  ["args.half <= 20", false],
  ["args.n + 1.0 == 31", true],
  ["args.n + 1 == 31 && 2 * args.half == 41 && args.n / 4 == 7.5 && args.n % 7 == 2", true],
  ["args.id == 9007199254740993", true],
  ["args.id == 9007199254740992", false],
  ["args.id > 500.5", true],
  ["args.text == 600", false],
  ["double(args.text) > 500", true],
  ["has(args.absent) || has(args.none)", false],
  ["has(args.absent) && args.absent > 1", false],
  ["args.list.all(x, x > 0) && args.list.exists_one(x, x > 1)", true],
  ["args.list.filter(x, x > 1).map(x, x)[0] == 2 ? true : false", true],
  ["'Ab'.matches('(?i)^ab$') && 'Ab'.lowerAscii() == 'ab' && strings.quote('') == '\"\"'", true],
  ["args.typed['$typeName'] == 'x' && type(args.n) == double", true],
])("%s is %s", async (source, expected) => {
  expect((await compile(source))({ args })).toBe(expected);
});

test.each([
  ["args.absent > 1", "field not found: absent"],
  ["args.constructor == 1", "field not found: constructor"],
  ["args.text > 500", "no matching overload"],
  ["args.id + args.half > 2", "would lose digits"],
  ["args.n", "neither true nor false"],
  ["has(context.frozen)", "context has no value"],
])("%s has no value", async (source, why) => {
  expect((await compile(source))({ args })).toEqual({ error: expect.stringContaining(why) });
});

test.each([
  ["arg.n > 1", 'unknown name "arg". Did you mean "args"?'],
  ["args.list.all(x, y > 0)", 'unknown name "y"'],
  ["args.list.all(x, true) && x > 0", 'unknown name "x"'],
  ["{key: 1}.size() == 1", 'unknown name "key"'],
  ["args.text.startswith('a')", 'unknown function "startswith". Did you mean "startsWith"?'],
  ["args.n = 3", "at column 8, found ="],
])("%s does not compile", async (source, why) => {
  await expect(compile(source)).rejects.toThrow(why);
});

test("doubles and integers of any size compare with an integer literal as numbers do", async () => {
  const conditions = await Promise.all([">", "<=", "=="].map((operator) => compile(`args ${operator} 500`)));
  const number = fc.oneof(
    fc.double({ noNaN: true }),
    fc.double({ min: 499, max: 501, noNaN: true }),
    fc.bigInt(),
    fc.constant(500),
  );
  const property = fc.property(number, (n) => {
    expect(conditions.map((condition) => condition({ args: n }))).toEqual([n > 500, n <= 500, Number(n) === 500]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
