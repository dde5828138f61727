import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "../..");
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const blocksIn = (language) =>
  [...read("docs/embedding.md").matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, code]) => code);

test("the guide's Next.js code is the example's", () => {
  const files = ["next.config.ts", "lib/onceover.ts", "app/api/chat/route.ts"];
  expect(files.map((file) => read(`examples/nextjs/${file}`))).toEqual(
    blocksIn("ts").map((code) => expect.stringContaining(code)),
  );
});

test("the example asks for the versions that it is tested with", () => {
  const rangesIn = ({ dependencies, devDependencies }) => ({ ...dependencies, ...devDependencies });
  const own = JSON.parse(read("package.json"));
  const example = JSON.parse(read("examples/nextjs/package.json"));
  expect({ ...rangesIn(own), onceover: `^${own.version}` }).toMatchObject(rangesIn(example));
});
