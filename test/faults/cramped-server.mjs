// A process whose files the test limits. It relays HTTP requests and tool calls over its IPC channel.
import { once } from "node:events";
import { createOnceover } from "../../dist/index.js";

const [data, api_key] = process.argv.slice(2);
const report = (fields, message) => process.send({ logged: { ...fields, message } });
const previewed = [];

const onceover = await createOnceover({
  data,
  api_key,
  log: { info: report, warn: report, error: report },
  policy: { rules: [{ tool: "pay", then: "allow" }] },
  tools: ["pay", "refund"].map((name) => ({
    name,
    async execute({ ref, waits }) {
      process.send({ effect: ref });
      if (waits) await once(process, `reply to ${ref}`);
      return `paid ${ref}`;
    },
    // The second preview comes between an approval and its dispatch record, where the disk is to fill up.
    async preview({ ref }) {
      if (previewed.push(ref) === 2) {
        process.send({ checking: ref });
        await once(process, `reply to ${ref}`);
      }
      return `Pay ${ref}`;
    },
  })),
});

process.on("message", async ({ id, path, body, reply }) => {
  if (reply) return process.emit(`reply to ${reply}`);
  const headers = { authorization: `Bearer ${api_key}`, "content-type": "application/json" };
  const init = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await onceover.fetch(new Request(`http://localhost${path}`, init));
  process.send({ id, status: response.status, body: await response.json() });
});
process.on("disconnect", () => process.exit());
process.send({ ready: true });
