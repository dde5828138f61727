// Gives the console something to show, and makes a link that opens it signed in.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "onceover/client";
import { DEFAULT_DATA_FOLDER } from "../../dist/core/store/data-folder.js";
import { findServer, keyFileIn } from "../../dist/lib/local-server.js";
import { isScripted } from "./model.mjs";

const SCRIPTED_RUNS = [
  ["customer-31", "My stand mixer came with a cracked bowl. Please refund $85 of order 1044."],
  ["recalls", "These toasters have been recalled. Refund orders 1051, 1052 and 1053 in full."],
].map(([id, input]) => ({ agent: "support", input, actor: { id, email: `${id}@example.com` } }));

// A real model costs money, so none is called until you ask.
const FIRST_RUNS = isScripted ? SCRIPTED_RUNS : [{ tool: "refund", args: { order_id: "1044", amount: 85 } }];

const PLAN = {
  title: "Settle the complaint about order 1045",
  on_failure: "undo",
  steps: [
    { id: "refund", tool: "refund", args: { order_id: "1045", amount: 89 } },
    {
      id: "tell",
      tool: "tell_customer",
      args: { order_id: "1045", text: "We are sorry. Your refund is number {{ steps.refund.refund_id }}." },
    },
  ],
};

/** A rule lets this refund through, and its undo then waits for a person. */
async function refundByMistake(api) {
  const run = await api.runs.create({ tool: "refund", args: { order_id: "1046", amount: 16 }, wait: 10 });
  if (run.status === "done") await api.runs.undo(run.id, { why: "It was meant for another order.", wait: 10 });
}

/** The link has a key of its own, which can be deleted. It is kept, so that an open page outlives a restart. */
async function linkKey(api, url, file) {
  const kept = existsSync(file) && readFileSync(file, "utf8").trim();
  const reply = kept && (await fetch(`${url}/v1/auth/me`, { headers: { authorization: `Bearer ${kept}` } }));
  if (reply.ok) return kept;
  const { key } = await api.apiKeys.create({ name: "Refund desk link" });
  writeFileSync(file, key, { mode: 0o600 });
  return key;
}

export async function prepareConsole(folder = DEFAULT_DATA_FOLDER) {
  const url = await findServer(folder);
  const api_key = process.env.ONCEOVER_API_KEY?.trim() || readFileSync(keyFileIn(folder), "utf8").trim();
  const api = createClient({ url, api_key });
  if ((await api.runs.list({ limit: 1 })).runs.length === 0) {
    for (const run of FIRST_RUNS) await api.runs.create({ ...run, wait: 10 });
    await api.runs.create({ plan: PLAN, wait: 10 });
    await refundByMistake(api);
  }
  return `${url}/#token=${await linkKey(api, url, join(folder, "link-key"))}`;
}
