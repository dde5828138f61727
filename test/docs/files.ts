// Checks the manual's configs, workflows and manifests with the product's own checkers.
import { join } from "node:path";
import { parse } from "yaml";
import { manifestSchema } from "../../src/adapters/plugins/manifest.js";
import { checkConfig } from "../../src/config.js";
import { nodeSchema } from "../../src/features/workflows/contract.js";
import { PAGES, ROOT, readersFolder, save } from "./pages.js";

const env = {
  HOME: "/home/reader",
  CRM_TOKEN: "a-token",
  OIDC_CLIENT_SECRET: "a-secret",
  SLACK_TOKEN: "a-token",
  SLACK_SECRET: "a-secret",
  SLACK_CHANNEL: "C0123",
  SMTP_URL: "smtp://mail.example.com",
  HOOK_URL: "https://ops.example.com/hook",
  HOOK_SECRET: `whsec_${Buffer.alloc(32).toString("base64")}`,
};

/** What a fragment may name without defining it. */
const DESK = {
  tools: ["refund", "find_order", "get_booking", "cancel_booking", "send_mail", "fetch", "write_file", "shell"].map(
    (name) => ({ name, execute() {} }),
  ),
  mcp_servers: { crm: { url: "https://crm.example.com/mcp" } },
};

function folderFor({ page }) {
  const folder = readersFolder();
  for (const { file, text } of PAGES.find(({ path }) => path === page).blocks) if (file) save(folder, file, text);
  return folder;
}

export async function checkModule(block) {
  const folder = folderFor(block);
  for (const [, name] of block.text.matchAll(/from "\.\/(\w+)\.js"; \/\/ Your own/g)) {
    save(folder, `${name}.js`, `export const ${name} = {};`);
  }
  const file = `example.m${block.language}`;
  save(folder, file, block.text.replace('"onceover"', JSON.stringify(join(ROOT, "src/index.ts"))));
  return checkConfig((await import(join(folder, file))).default, { env });
}

export async function checkData(block) {
  const data = block.language === "json" ? JSON.parse(block.text) : parse(block.text);
  if (data.runners) return manifestSchema.parse(data);
  if (data.type) return nodeSchema.parse(data);
  const file = join(folderFor(block), "onceover.config.yaml");
  const fragment = data.entry_node ? { workflows: [data] } : data;
  return checkConfig({ ...DESK, ...fragment }, { env, source: { file, lineOf: () => undefined } });
}
