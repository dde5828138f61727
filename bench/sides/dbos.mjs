// One workflow of plain steps. It publishes the call as an event, and waits for the decision as a message.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { model } from "../work.mjs";

const WAIT_SECONDS = 60;

export async function open({ url, receiver }) {
  const desk = DBOS.registerWorkflow(
    async (job) => {
      const messages = [{ role: "user", content: JSON.stringify(job) }];
      for (;;) {
        const { text, tool_calls: [call] = [] } = await DBOS.runStep(async () => model(messages), { name: "model" });
        if (!call) return text;
        await DBOS.setEvent("pending", call);
        const isApproved = (await DBOS.recv("decision", WAIT_SECONDS)) === "approve";
        const result = isApproved
          ? await DBOS.runStep(async () => receiver.execute(call.args), { name: "tool" })
          : "No.";
        messages.push({ role: "assistant", tool_calls: [call] }, { role: "tool", content: JSON.stringify(result) });
      }
    },
    { name: "desk" },
  );
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, logLevel: "error" });
  await DBOS.launch();
  return {
    start: (job) => DBOS.startWorkflow(desk)(job),
    pending: (handle) => DBOS.getEvent(handle.workflowID, "pending", WAIT_SECONDS),
    async approve(handle) {
      await DBOS.send(handle.workflowID, "approve", "decision");
      return handle.getResult();
    },
    answer: (text) => text,
    close: () => DBOS.shutdown(),
  };
}
