import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { chain, SECRET, serveProject, signed, use } from "./fixtures.js";

const hex = (secret, text) => createHmac("sha256", secret).update(text).digest("hex");
const seconds = (age) => Math.floor(Date.now() / 1000) - age;
const form = (fields) => new URLSearchParams(fields).toString();

/** Each gives the headers with which its sender would send the body. */
const SENDERS = {
  standard: (body, { secret, age, id }) => {
    const headers = signed(id, body, { secret, at: new Date(seconds(age) * 1000) });
    return Object.fromEntries(Object.entries(headers).map(([name, text]) => [name.replace("webhook", "svix"), text]));
  },
  github: (body, { secret, id, event = "push" }) => ({
    "x-hub-signature-256": `sha256=${hex(secret, body)}`,
    "x-github-delivery": id,
    "x-github-event": event,
  }),
  stripe: (body, { secret, age }) => {
    const t = seconds(age);
    return {
      "stripe-signature": `t=${t},v1=${hex("retired", `${t}.${body}`)},v1=${hex(secret, `${t}.${body}`)},v0=00`,
    };
  },
  slack: (body, { secret, age }) => {
    const t = seconds(age);
    return { "x-slack-request-timestamp": t, "x-slack-signature": `v0=${hex(secret, `v0:${t}:${body}`)}` };
  },
};

async function hooked(scheme) {
  const secret = scheme === "standard" ? SECRET : "whsec_not base64, as é shows";
  const server = await serveProject();
  await server.send("PUT", "/v1/secrets/HOOK", { value: `${secret}\n` });
  const hook = ["hook", "webhook_in", { secret_ref: "secret://HOOK", output_key: "event", scheme }];
  const { triggers } = await server.add(chain([hook, use("note", { event: "event" })], { event: { type: "json" } }));
  expect(triggers).toMatchObject([{ problem: null }]);
  async function deliver(given, { as = scheme, sent = undefined, ...options } = {}) {
    const body = typeof given === "string" ? given : JSON.stringify(given);
    const headers = SENDERS[as](body, { secret, age: 0, id: "one", ...options });
    const response = await fetch(server.url + triggers[0].path, { method: "POST", body: sent ?? body, headers });
    const text = await response.text();
    return { status: response.status, body: text && JSON.parse(text) };
  }
  async function payloads() {
    for (const { id } of await server.runs()) await server.client.runs.wait(id);
    return server.notes.map(({ event }) => event);
  }
  return { server, deliver, payloads };
}

test.each(Object.keys(SENDERS))("%s: a delivery has one run, and a forged one has none", async (scheme) => {
  const { server, deliver, payloads } = await hooked(scheme);
  const event = (id, more) => ({ id, event_id: id, who: "Zoë", ...more });
  const forged = [
    await deliver(event("one"), { secret: "whsec_b3RoZXI=" }),
    await deliver(event("one"), { sent: "{}" }),
    await deliver(event("one"), { as: scheme === "github" ? "slack" : "github" }),
    ...(scheme === "github" ? [] : [await deliver(event("one"), { age: 400 })]),
  ];
  expect(forged.map(({ status }) => status)).toEqual(forged.map(() => 401));
  const first = await deliver(event("one"));
  expect(first.status).toBe(202);
  expect(await deliver(event("one", { attempt: 2 }), { age: 30 })).toEqual(first);
  expect((await server.client.runs.wait(first.body.run_id)).metadata.delivery_id).toBe("one");
  await deliver(event("two"), { id: "two" });
  expect(await payloads()).toEqual([event("one"), event("two")]);
});

test("GitHub's ping starts nothing, and its form gives the same payload as its JSON", async () => {
  const { server, deliver, payloads } = await hooked("github");
  expect((await deliver({ zen: "Hello." }, { event: "ping" })).status).toBe(200);
  await deliver(form({ payload: '{"title":"a+b & é"}' }), { event: "issues" });
  expect(await payloads()).toEqual([{ title: "a+b & é" }]);
  expect(await server.runs()).toMatchObject([{ metadata: { event: "issues" } }]);
});

test("Stripe's ping starts nothing", async () => {
  const { deliver, payloads } = await hooked("stripe");
  expect((await deliver({ id: "evt_1", type: "v2.core.event_destination.ping" })).status).toBe(200);
  expect(await payloads()).toEqual([]);
});

test("Slack gets its challenge back, and an empty 200 for a command or an interaction", async () => {
  const { deliver, payloads } = await hooked("slack");
  const handshake = { type: "url_verification", challenge: "abc", token: "old" };
  expect(await deliver(handshake)).toEqual({ status: 200, body: { challenge: "abc" } });
  expect((await deliver(handshake, { secret: "another" })).status).toBe(401);
  expect((await deliver(form({ ssl_check: 1, token: "old" }))).status).toBe(200);
  const command = { command: "/refund", text: "order 7", trigger_id: "1.2" };
  const click = { type: "block_actions", trigger_id: "3.4" };
  const sent = form({ token: "old", ...command });
  for (const body of [sent, sent, form({ payload: JSON.stringify({ ...click, token: "old" }) })]) {
    expect(await deliver(body)).toEqual({ status: 200, body: "" });
    await payloads();
  }
  expect(await payloads()).toEqual([command, click]);
});

test("the API token that Slack gives a workflow's step reaches no run", async () => {
  const { deliver, payloads } = await hooked("slack");
  const event = { type: "function_executed", inputs: { token: "kept" } };
  await deliver({ event_id: "one", event: { ...event, bot_access_token: "xwfp-1" } });
  await payloads();
  await deliver(form({ payload: JSON.stringify({ trigger_id: "two", bot_access_token: "xwfp-2" }) }));
  expect(await payloads()).toEqual([{ event_id: "one", event }, { trigger_id: "two" }]);
});
