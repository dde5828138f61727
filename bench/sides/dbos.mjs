// One workflow of plain steps. It publishes the call as an event, and waits for the decision as a message.
import { DBOS } from "@dbos-inc/dbos-sdk";
import pg from "pg";
import { model as instantModel, opening } from "../work.mjs";

const WAIT_SECONDS = 60;

export async function open({ url, receiver, model = instantModel, tool }) {
  async function isApproved(call) {
    if (tool === "allowed") return true;
    await DBOS.setEvent("pending", call);
    // A topic for each call, so that a second approval cannot be taken for the next call's.
    return (await DBOS.recv(call.id, WAIT_SECONDS)) === "approve";
  }
  async function converse(job) {
    const messages = [opening(job)];
    for (;;) {
      const { text, tool_calls: [call] = [] } = await DBOS.runStep(async () => model(messages), { name: "model" });
      if (!call) return text;
      const act = async () => receiver.execute(call.args);
      const result = (await isApproved(call)) ? await DBOS.runStep(act, { name: "tool" }) : "Rejected.";
      messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", content: JSON.stringify(result) });
    }
  }
  async function converseAloud(job) {
    await DBOS.writeStream("reply", await converse(job));
    await DBOS.closeStream("reply");
  }
  const [desk, streamingDesk] = [converse, converseAloud].map((work) => DBOS.registerWorkflow(work));
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, logLevel: "error" });
  await DBOS.launch();

  const ended = async (id) => ({ id, text: await DBOS.getResult(id) });
  // The handle that started a workflow has its result at once. Any other way to it polls the database.
  const handles = new Map();
  async function resultOf(id) {
    const text = await handles.get(id).getResult();
    handles.delete(id);
    return { id, text };
  }
  async function selectOne(sql) {
    const client = new pg.Client(url);
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows[0].value;
  }
  const setting = async (name) => `${name}=${await selectOne(`SELECT current_setting('${name}') AS value`)}`;
  return {
    async start(job) {
      const handle = await DBOS.startWorkflow(desk)(job);
      handles.set(handle.workflowID, handle);
      return tool === "allowed" ? resultOf(handle.workflowID) : { id: handle.workflowID };
    },
    stream: async (job) => DBOS.readStream((await DBOS.startWorkflow(streamingDesk)(job)).workflowID, "reply"),
    pending: ({ id }) => DBOS.getEvent(id, "pending", WAIT_SECONDS),
    async approve({ id }, call) {
      await DBOS.send(id, "approve", call.id);
      return handles.has(id) ? resultOf(id) : ended(id);
    },
    // Launching has set the workflow going again.
    recover: ended,
    answer: ({ text }) => text,
    durability: async () =>
      `PostgreSQL, ${(await Promise.all(["server_version", "fsync", "synchronous_commit"].map(setting))).join(", ")}`,
    storedBytes: async () => Number(await selectOne("SELECT pg_database_size(current_database()) AS value")),
    close: () => DBOS.shutdown(),
  };
}
