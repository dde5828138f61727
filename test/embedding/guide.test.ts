import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/temp.js";

const ROOT = join(import.meta.dirname, "../..");
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const blocksIn = (language) =>
  [...read("docs/embedding.md").matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, code]) => code);

test("the guide's program prints what its comments say", () => {
  const [code] = blocksIn("js");
  const folder = tempFolder();
  mkdirSync(join(folder, "node_modules"));
  for (const [name, from] of Object.entries({ onceover: ".", ai: "node_modules/ai", zod: "node_modules/zod" })) {
    symlinkSync(join(ROOT, from), join(folder, "node_modules", name), "junction");
  }
  writeFileSync(join(folder, "main.mjs"), code);
  const promised = [...code.matchAll(/^console\.log.* \/\/ (.*)$/gm)].map(([, line]) => `${line}\n`);
  expect(promised).toHaveLength(2);
  expect(execFileSync(process.execPath, ["main.mjs"], { cwd: folder, encoding: "utf8" })).toBe(promised.join(""));
});

test("its Next.js code is the example's", () => {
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
