import { getEventListeners } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Watcher } from "../../src/api/watcher.js";
import { movableClock } from "../../src/sdk/testing.js";
import { collect, deferred } from "../support/onceover.js";
import { providerMock } from "../support/provider-mock.js";
import { chatChunk } from "../support/provider-mock-streams.js";
import { tempFolder } from "../support/temp.js";
import { follow, labelsOf, listen, parseEvents, serveShop, typesOf } from "./fixtures.js";

const GO = { agent: "desk", input: "Go." };
const onDisk = () => ({ file: join(tempFolder(), "db") });
const never = { steps: [() => deferred().promise] };
const durable = (events) => events.filter(({ id }) => id !== undefined);

/** What a chat window shows of the answer in progress, after each event. */
function screens(events) {
  let text = "";
  return events.map(({ type, data }) => {
    if (type === "delta") text += data.text;
    else if (type === "reset" || type === "message") text = "";
    return text;
  });
}

async function serveModel(...replies) {
  const { provider, requests } = await providerMock("openai-compatible", ...replies);
  return { requests, ...(await serveShop({ providers: { test: provider } })) };
}

test("events come in order, and their ids rise across a pause and a restart", async () => {
  const { post, get, restart } = await serveShop({}, onDisk());
  const first = parseEvents((await post("/v1/runs", { ...GO, stream: true })).text);
  expect(labelsOf(first.slice(0, 3))).toEqual(["ready", "message user", "message assistant"]);
  expect(labelsOf(first.slice(3)).sort()).toEqual(["action pending", "approval pending", "interrupt waiting"]);
  const ids = first[0].data;
  const { id, data } = first.at(-1);
  expect(data).toMatchObject({ ...ids, waiting_on: [{ kind: "approval" }], approvals: [{ tool: "refund" }] });

  await restart();
  await post(`/v1/approvals/${data.approvals[0].id}/decision?wait=60`, { decision: "approve" });
  const rest = parseEvents((await get(`/v1/runs/${ids.run_id}/events`, { "last-event-id": id })).text);
  expect(labelsOf(rest).join()).toBe(
    "ready,approval approved,action ready,action dispatched,action succeeded,message tool,message assistant,done done",
  );
  expect(rest.at(-1).data).toMatchObject({ ...ids, answer: "Refunded.", output: null, usage: { input_tokens: 0 } });
  const positions = [...first.slice(1), ...rest.slice(1)].map((event) => Number(event.id));
  expect(positions.filter((position, n) => !(position > (positions[n - 1] ?? 0)))).toEqual([]);
  const whole = parseEvents((await get(`/v1/runs/${ids.run_id}/events`)).text);
  expect(whole).toEqual([...first.slice(0, -1), ...rest.slice(1)]);
});

test("a failed run closes its stream with an error", async () => {
  const { client } = await serveShop({ steps: [] });
  const events = await collect(await client.runs.create({ ...GO, stream: true }));
  expect(events.at(-1)).toMatchObject({ type: "error", data: { status: "failed", code: "model_error" } });
});

test("a retried model call resets its text, so live and replayed views end up the same", async () => {
  const { client, onceover, requests } = await serveModel(
    { events: [chatChunk({ content: "Hel" })], end: "cut" },
    { text: "Hello." },
  );
  const live = await collect(await client.runs.create({ ...GO, stream: true }));
  expect(requests).toHaveLength(2);
  expect(screens(live).filter(Boolean)).toEqual(["Hel", "Hello."]);
  expect(durable(await collect(onceover.runs.events(live[0].data.run_id)))).toEqual(durable(live));
});

test("readers who join or reconnect in mid-answer see the text once", async () => {
  const { client, onceover, requests, dropConnections } = await serveModel({
    events: [chatChunk({ content: "One" })],
    end: "hang",
  });
  const { events } = follow(await client.runs.create({ ...GO, stream: true }));
  await expect.poll(() => screens(events).at(-1)).toBe("One");
  const { run_id } = events[0].data;
  const joiner = follow(onceover.runs.events(run_id));
  // As a browser's EventSource does: it keeps its text, and gives only the last id.
  const resumer = follow(onceover.runs.events(run_id, { after: durable(events).at(-1).id }));
  await expect.poll(() => typesOf(resumer.events)).toEqual(["ready", "reset", "delta"]);
  dropConnections();
  requests[0].send(chatChunk({ content: " two" }));
  for (const seen of [events, joiner.events, resumer.events]) {
    await expect.poll(() => screens(seen).at(-1)).toBe("One two");
    expect(screens(seen).filter((text) => !"One two".startsWith(text))).toEqual([]);
  }
  expect(labelsOf(events.filter(({ type }) => type !== "delta" && type !== "reset"))).toEqual([
    "ready",
    "message user",
  ]);
  await onceover.runs.cancel(run_id);
  await expect.poll(() => labelsOf(events).at(-1)).toBe("done cancelled");
});

test("the client resets text on reconnecting, even if it has seen no id", async () => {
  const delta = 'event: delta\ndata: {"text":"Hi"}\n\n';
  const bodies = [delta, `${delta}event: done\ndata: {}\n\n`];
  const headers = { "content-type": "text/event-stream" };
  const { client } = await listen({ fetch: () => new Response(bodies.shift(), { headers }) });
  expect(screens(await collect(client.runs.events("run_1")))).toEqual(["Hi", "", "Hi", "Hi"]);
});

test("a comment is sent after each 15 quiet seconds", async () => {
  const clock = movableClock({ frozen: true });
  const { raw } = await serveShop({}, { clock });
  const reader = (await raw("/v1/events")).body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toBe(": open\n\n");
  for (let beat = 0; beat < 2; beat++) {
    await expect.poll(() => clock.nextTimerAt()).toBe(clock.now() + 15_000);
    clock.advance(15_000);
    expect((await reader.read()).value).toBe(": keep-alive\n\n");
  }
  await reader.cancel();
  // What remains is the signing of the record's head, a minute after the start.
  await expect.poll(() => clock.nextTimerAt()).toBe(clock.now() + 30_000);
});

test("a disconnect or a HEAD leaves the run alone, and nothing behind", async () => {
  const spies = ["tree", "treeWithText", "workspace"].map((name) => vi.spyOn(Watcher.prototype, name));
  onTestFinished(() => vi.restoreAllMocks());
  const countOpen = () => spies.flatMap((spy) => spy.mock.results).filter(({ value }) => !value.isClosed).length;
  const answer = deferred();
  const { onceover, raw, dropConnections } = await serveShop({ steps: [() => answer.promise] });
  const start = { method: "POST", body: JSON.stringify({ ...GO, stream: true }) };
  const id = (await raw("/v1/runs", start)).headers.get("onceover-run-id");
  for (const path of [`/v1/runs/${id}/events`, "/v1/events"]) {
    for (const method of ["GET", "HEAD"]) expect((await raw(path, { method })).status).toBe(200);
  }
  const held = raw(`/v1/runs/${id}?wait=600`).catch(() => "cut");
  await expect.poll(countOpen).toBe(4);
  dropConnections();
  expect(await held).toBe("cut");
  await expect.poll(countOpen).toBe(0);

  const stop = new AbortController();
  await onceover.runs.create({ ...GO, stream: true }, { signal: stop.signal });
  stop.abort();
  const { signal } = new AbortController();
  for await (const _ of onceover.runs.events(id, {}, { signal })) break;
  answer.resolve("Done.");
  expect((await onceover.runs.wait(id, { signal })).status).toBe("done");
  expect([countOpen(), getEventListeners(signal, "abort"), onceover.logged]).toEqual([0, [], []]);
});

test("a run that stores nothing still streams everything", async () => {
  const { client } = await serveShop();
  const events = await collect(await client.runs.create({ agent: "chat", input: "Hi", store: false, stream: true }));
  expect(typesOf(events)).toEqual(["ready", "message", "delta", "message", "done"]);
  const again = await collect(client.runs.events(events[0].data.run_id));
  expect(again).toMatchObject([{ type: "ready" }, { type: "done", data: { answer: "Hello." } }]);
});

test("close() ends streams and waits, in a way that cannot pass for a finished run", async () => {
  const { onceover, raw } = await serveShop(never);
  const run = await onceover.runs.create(GO);
  const readers = [follow(onceover.runs.events(run.id)), follow(onceover.events())];
  const [waited, held] = [onceover.runs.wait(run.id).catch((error) => error), onceover.runs.get(run.id, { wait: 600 })];
  const response = await raw(`/v1/runs/${run.id}/events`);
  await onceover.close();
  for (const ended of [waited, ...readers.map((one) => one.ended)]) expect((await ended)?.code).toBe("stopping");
  expect((await held).status).toBe("running");
  expect([typesOf(parseEvents(await response.text())), onceover.logged]).toEqual([["ready", "message"], []]);
});

test("the client resumes a run's stream across a restart", async () => {
  const answers = [deferred().promise, "Done."];
  const { client, restart } = await serveShop({ steps: [() => answers.shift()] }, onDisk());
  const { events, ended } = follow(await client.runs.create({ ...GO, stream: true }));
  await expect.poll(() => [events.length, answers.length]).toEqual([2, 1]);
  await restart();
  expect(await ended).toBeUndefined();
  expect(labelsOf(durable(events))).toEqual(["message user", "message assistant", "done done"]);
});

test("the workspace feed is durable and resumable", async () => {
  const { onceover, client, restart } = await serveShop({}, onDisk());
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const read = (after) => follow(client.events({ after }, { signal: stop.signal })).events;
  const live = read();
  const run = await onceover.call("refund");
  await expect.poll(() => labelsOf(live)).toContain("run waiting");
  await (await restart()).decide(run);
  await expect.poll(() => labelsOf(live).at(-1)).toBe("run done");
  expect(labelsOf(live)).toEqual(expect.arrayContaining(["approval pending", "run waiting", "action succeeded"]));
  const outline = (events) => events.map(({ id, data }) => [id, data.id, data.status]);
  const [replayed, resumed] = [read(), read(live[2].id)];
  await expect.poll(() => [replayed, resumed].map(outline)).toEqual([live, live.slice(3)].map(outline));
});

test('a feed from "now" skips the past, and misses nothing if it is cut off before its first event', async () => {
  const { onceover } = await serveShop();
  await onceover.call("lookup");
  let missed = null;
  const { client } = await listen({
    async fetch(request) {
      const response = await onceover.fetch(request);
      if (missed) return response;
      missed = await onceover.call("lookup");
      return new Response("", response);
    },
  });
  const stream = client.events({ after: "now" });
  expect((await stream.next()).value.data.id).toBe(missed.id);
  await stream.return();
});
