import { servePlugin } from "onceover/plugin";

servePlugin({
  async loop(run) {
    if (!run.context.resumed) await run.setState("conversation", "note", "kept");
    const { message } = await run.invokeModel("greet", { model: "shop:greeter", messages: run.context.input.messages });
    await run.callTool("small", "pay", { ref: "runner small", amount: 1 });
    const { text } = await run.callTool("large", "pay", { ref: "runner large", amount: 100 });
    return [message.content, text, await run.getState("conversation", "note")].join(" / ");
  },
});
