import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { findProgram } from "../support/programs.js";
import { cellOf, NOW_MS, runCell, sharedSandbox } from "./cells.js";
import { JAVASCRIPT, PYTHON } from "./snippets.js";

const sandbox = sharedSandbox();
const bySnippet = (snippets, output) => output.split("-----\n").map((printed, at) => [snippets[at], printed]);

async function expectSameOutput(language, snippets, source, [program, ...args]) {
  const real = execFileSync(program, args, { input: source, encoding: "utf8", env: { TZ: "UTC", PYTHONUTF8: "1" } });
  const { end, texts } = await runCell(sandbox, language, source);
  expect(end).toEqual({ ok: true });
  expect(bySnippet(snippets, `${texts.join("\n")}\n`)).toEqual(bySnippet(snippets, real));
  expect(bySnippet(snippets, real).filter(([, printed]) => printed).length).toBeGreaterThanOrEqual(30);
}

test("everyday JavaScript prints what Node prints", async () => {
  const source = JAVASCRIPT.map((snippet) => `{ ${snippet} }`).join('\nconsole.log("-----");\n');
  await expectSameOutput("javascript", JAVASCRIPT, source, [process.execPath, "--input-type=module"]);
});

test.skipIf(!findProgram("python3"))("everyday Python prints what CPython prints", async () => {
  await expectSameOutput("python", PYTHON, PYTHON.join('\nprint("-----")\n'), [findProgram("python3"), "-"]);
});

test("Python knows time zones", async () => {
  const source = `from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError
for key, hour in [("America/New_York", 6), ("America/New_York", 7), ("Asia/Kolkata", 0), ("UTC", 0)]:
    there = datetime(2030, 3, 10, hour, tzinfo=ZoneInfo("UTC")).astimezone(ZoneInfo(key))
    print(there.isoformat(), there.dst(), there.tzname())
try: ZoneInfo("Mars/Base")
except ZoneInfoNotFoundError: print("none")`;
  expect((await runCell(sandbox, "python", source)).texts).toEqual([
    "2030-03-10T01:00:00-05:00 0:00:00 EST",
    "2030-03-10T03:00:00-04:00 1:00:00 EDT",
    "2030-03-10T05:30:00+05:30 0:00:00 GMT+5:30",
    "2030-03-10T00:00:00+00:00 0:00:00 UTC",
    "none",
  ]);
});

const TOUR = {
  javascript: `interface Row { n: number }
enum Size { Small = 7 }
const text0 = await tools.echo({ n: Size.Small } as Row); text(text0);
text(await Promise.all([tools.echo({ big: 12345678901234567890n }), tools.echo()]));
try { await tools.fail(); } catch (error) { text([error instanceof ToolError, error.code, error.message]); }
await tools.missing().catch((error) => text(error.code));
store("mine", { s: "é😀\\0" }); text([load("mine"), load("theirs"), load("none")]);
text(await search_tools("refund"));
await new Promise((resolve) => setTimeout(resolve, 86_400_000)); text(new Date().toISOString().slice(0, 19));
if (text0) return { done: true };`,
  python: `import asyncio, time
from datetime import datetime
text(await tools.echo(n=7))
async def both(): return await asyncio.gather(tools.echo({"big": 12345678901234567890}), tools.echo())
text(asyncio.run(both()))
try: await tools.fail()
except ToolError as error: text([True, error.code, str(error)])
try: await tools.missing()
except Exception as error: text(error.code)
store("mine", {"s": "é😀\\0"}); text([load("mine"), load("theirs"), load("none")])
text(await search_tools("refund"))
time.sleep(43_200); await asyncio.sleep(43_200); text(datetime.now().isoformat())
try: return {"done": True}
except: text("a return is no exception")`,
};

const CHANCE = {
  javascript: `const order = [];
await Promise.all([1, 2, 3].map(async (n) => order.push((await tools.echo({ n })).n, Date.now())));
await tools.echo({ order, random: [Math.random(), crypto.randomUUID()], at: performance.now() });`,
  python: `import asyncio, random, time, uuid
order = []
async def one(n): order.extend([(await tools.echo(n=n))["n"], round(time.time() * 1000)])
await asyncio.gather(one(1), one(2), one(3))
await tools.echo(order=order, random=[random.random(), str(uuid.uuid4())], at=[id(object()), *{"a", "b", "c"}])`,
};

describe.each(["javascript", "python"])("a %s cell", (language) => {
  test("calls tools, catches their errors, stores, loads, searches, sleeps and returns", async () => {
    const load = async (key) => (key === "theirs" ? 2n ** 64n : undefined);
    const { end, texts, effects } = await runCell(sandbox, language, TOUR[language], { load });
    expect(end).toEqual({ ok: true, value: { done: true } });
    expect(texts).toEqual([
      '{"n":7}',
      '[{"big":12345678901234567890},{}]',
      '[true,"rejected","No."]',
      "unknown_tool",
      '[{"s":"é😀\\u0000"},18446744073709551616,null]',
      '[{"name":"echo","query":"refund"}]',
      "2030-01-03T03:04:05",
    ]);
    expect(effects.filter(({ kind }) => kind === "call").slice(0, 3)).toEqual([
      { kind: "call", id: 1, name: "echo", args: { n: 7 }, line: 3 },
      { kind: "call", id: 2, name: "echo", args: { big: 12345678901234567890n }, line: 4 },
      { kind: "call", id: 3, name: "echo", args: {}, line: 4 },
    ]);
    expect(effects).toContainEqual({ kind: "store", key: "mine", value: { s: "é😀\0" } });
  });

  test("asks for the same in another process, and is not charged for the replay", async () => {
    async function play(options) {
      const session = await sandbox.start(cellOf(language, CHANCE[language], options), new AbortController().signal);
      const steps = [session.first];
      for (const id of [2, 3, 1]) steps.push(await session.deliver({ id, now_ms: NOW_MS + id, result: { n: id } }));
      session.kill();
      return { args: steps.at(-1).effects[0].args, compute: steps.map((step) => step.compute_ms) };
    }
    const { args } = await play();
    expect(args.order).toEqual([2, NOW_MS + 2, 3, NOW_MS + 3, 1, NOW_MS + 3]);
    const replay = { steps: 4, compute_ms: 30_001 };
    expect(await play({ replay })).toEqual({ args, compute: [0, 0, 0, 0] });
    const { random } = (await play({ seed: "another" })).args;
    expect(random.filter((value) => args.random.includes(value))).toEqual([]);
  });
});
