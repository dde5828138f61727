// Writes docs/reference/ from the build. With --check it writes nothing, and fails if a page is out of date.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { cliPage } from "./cli.mjs";
import { errorsPage, httpPage } from "./http.mjs";
import { configPage, pluginPage, policyPage, workflowPage } from "./schemas.mjs";

const COMMAND = "npm run reference";
const PAGES = {
  config: configPage,
  policy: policyPage,
  workflows: workflowPage,
  plugins: pluginPage,
  http: httpPage,
  cli: cliPage,
  errors: errorsPage,
};

for (const [name, blocksOf] of Object.entries(PAGES)) {
  const path = `docs/reference/${name}.md`;
  const file = new URL(`../../${path}`, import.meta.url);
  const text = `${[`<!-- Made from the source by "${COMMAND}". Do not edit. -->`, ...blocksOf()].join("\n\n")}\n`;
  if (existsSync(file) && readFileSync(file, "utf8").replaceAll("\r\n", "\n") === text) continue;
  if (process.argv.includes("--check")) {
    console.error(`${path} is out of date. Run: ${COMMAND}`);
    process.exitCode = 1;
  } else {
    writeFileSync(file, text);
    console.log(`Wrote ${path}`);
  }
}
