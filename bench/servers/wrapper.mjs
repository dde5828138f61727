// The least that puts a library on HTTP: no framework, no key and no validation.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { announce, options } from "./options.mjs";

const side = await (await import(`../sides/${options.module}.mjs`)).open(options);

const ROUTES = {
  "/": () => ({}),
  async "/start"(job) {
    const run = await side.start(job);
    return { id: run.id, call: await side.pending(run) };
  },
  "/approve": async (run) => ({ answer: side.answer(await side.approve(run, run.call)) }),
};

async function stream(job, response) {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for await (const event of await side.stream(job)) response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.end();
}

const server = createServer(async (request, response) => {
  const body = request.method === "POST" ? await json(request) : undefined;
  if (request.url === "/stream") return stream(body, response);
  response.end(JSON.stringify(await ROUTES[request.url](body)));
});
server.listen(0, "127.0.0.1", () => announce(server.address()));
