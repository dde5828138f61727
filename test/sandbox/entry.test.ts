import { expect, test } from "vitest";
import { runCell, sharedSandbox } from "./cells.js";

const sandbox = sharedSandbox();
const WORK = "{ return await tools.echo({ n: 1 }); }";
const PYTHON_MAIN = "async def main():\n    await tools.echo(n=1)\n";

async function outcomeOf(language, source) {
  const { end, effects } = await runCell(sandbox, language, source);
  return { calls: effects.filter(({ kind }) => kind === "call").length, error: end.error?.message };
}

test.each([
  `async () => ${WORK}`,
  `// Echo.\nconst n = 1\n;(async function (): Promise<unknown> ${WORK}); // Done.`,
  `export default async function () ${WORK}`,
  `export default async function run() ${WORK}`,
  `const main = async () => ${WORK};\nexport default main;`,
  `export default async function main() ${WORK}\nmain();`,
  `export const main = async () => ${WORK};\nawait main();`,
  `(async () => ${WORK})()`,
  `function unused() {}\nconst result = await tools.echo({});`,
])("runs once: %j", async (source) => {
  expect(await outcomeOf("javascript", source)).toEqual({ calls: 1, error: undefined });
});

test("the function's value is the cell's", async () => {
  expect((await runCell(sandbox, "javascript", `async () => ${WORK}`)).end.value).toEqual({ n: 1 });
});

test.each([
  ["javascript", `console.log("main");\n// Call main() later.\nasync function main() ${WORK}`],
  ["javascript", `export async function main() ${WORK}`],
  ["javascript", `const ids = [1];\nconst refundAll = async () => ${WORK}`],
  ["javascript", `async (env) => ${WORK}`],
  ["javascript", `export default { async fetch() ${WORK} }`],
  ["python", `print("start")\n${PYTHON_MAIN}`],
  ["python", "import json\nIDS = [1]\ndef refund_all():\n    print(IDS)"],
])("says that nothing ran: %s %j", async (language, source) => {
  expect(await outcomeOf(language, source)).toEqual({ calls: 0, error: expect.stringContaining("did not run") });
});

test("a Python main that is called runs", async () => {
  expect(await outcomeOf("python", `${PYTHON_MAIN}await main()`)).toEqual({ calls: 1, error: undefined });
});
