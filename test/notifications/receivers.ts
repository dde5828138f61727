import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { WebClient } from "@slack/web-api";
import { createEmulator } from "emulate";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished } from "vitest";

export const HOOK_SECRET = `whsec_${Buffer.from("a key of thirty-two bytes, here.").toString("base64")}`;
export const QUICK = { gather_seconds: 0 };
export const soon = (read) => expect.poll(read, { timeout: 20_000, interval: 15 });

/** A loopback server, closed when the test ends. */
export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** `got` holds each request that the official library accepts. */
export async function hookReceiver(answer = (response) => response.end()) {
  const got = [];
  const url = await listen(async (request, response) => {
    const body = new Webhook(HOOK_SECRET).verify(await text(request), request.headers);
    got.push({ id: request.headers["webhook-id"], ...body });
    answer(response, got.length);
  });
  const config = { type: "webhook", url, secret: HOOK_SECRET, ...QUICK };
  return { got, config, types: () => got.map(({ type }) => type) };
}

export async function mailReceiver(refusalOf = (_address, _command) => undefined) {
  const got = [];
  function refusal(address, command) {
    const responseCode = refusalOf(address, command);
    return responseCode && Object.assign(new Error("Not this mailbox"), { responseCode });
  }
  const server = new SMTPServer({
    disabledCommands: ["STARTTLS", "AUTH"],
    disableReverseLookup: true,
    onRcptTo: ({ address }, _session, done) => done(refusal(address, "RCPT")),
    async onData(stream, { envelope }, done) {
      const mail = { ...(await simpleParser(stream)), rcpt: envelope.rcptTo.map(({ address }) => address).join() };
      const error = refusal(mail.rcpt, "DATA");
      if (!error) got.push(mail);
      done(error);
    },
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const smtp_url = `smtp://127.0.0.1:${server.server.address().port}`;
  const config = { type: "email", smtp_url, from: "onceover@example.com", ...QUICK };
  return { got, config, lines: () => got.map(({ rcpt, subject }) => `${rcpt} ${subject}`).sort() };
}

/** The emulator, with an account NAME@example.com for each name. `calls` are the requests that it was sent. */
export async function slackWorkspace(...names) {
  const token = "xoxb-a-token-for-tests";
  const signing_secret = "a signing secret for tests";
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const users = names.map((name) => ({ name, email: `${name}@example.com` }));
  const seed = { slack: { users, channels: [{ name: "approvals" }], tokens: [{ token }] } };
  const emulator = await createEmulator({ service: "slack", port, seed });
  onTestFinished(() => emulator.close());
  const direct = `http://127.0.0.1:${port}`;
  const calls = [];
  const slack = { intercept: (_method, _response, _body) => false, losesReply: (_method) => false };
  const front = await listen(async (request, response) => {
    const body = await text(request);
    const method = request.url.split("/").at(-1);
    if (await slack.intercept(method, response, new URLSearchParams(body))) return;
    const headers = {
      authorization: request.headers.authorization,
      "content-type": request.headers["content-type"] ?? "",
    };
    const reply = await (await fetch(direct + request.url, { method: "POST", headers, body })).json();
    if (slack.losesReply(method)) return void response.destroy();
    calls.push({ method, ok: reply.ok, ...Object.fromEntries(new URLSearchParams(body)) });
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  const client = new WebClient(token, { slackApiUrl: `${direct}/api/` });
  const channel = (await client.conversations.list()).channels.find(({ name }) => name === "approvals").id;
  const { members } = await client.users.list({});
  return Object.assign(slack, {
    config: { type: "slack", token, signing_secret, channel, api_url: `${front}/api/`, ...QUICK },
    messages: async () => (await client.conversations.history({ channel })).messages,
    whispers: () => calls.filter(({ method, ok }) => ok && method === "chat.postEphemeral").map(({ text }) => text),
    /** The request that Slack makes when this person presses this button. */
    click(name, button, { secret = signing_secret, age = 0, message = undefined } = {}) {
      const user = { id: members.find(({ profile }) => profile.email === `${name}@example.com`).id };
      const actions = [{ ...button, action_ts: String(performance.now()) }];
      const payload = JSON.stringify({ type: "block_actions", user, channel: { id: channel }, actions, message });
      const body = new URLSearchParams({ payload }).toString();
      const timestamp = String(Math.floor(Date.now() / 1000) - age);
      const signature = `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex")}`;
      const headers = { "x-slack-request-timestamp": timestamp, "x-slack-signature": signature };
      return new Request("http://onceover.test/v1/channels/finance/callback", { method: "POST", headers, body });
    },
  });
}

export const buttonsOf = ({ blocks }) => blocks.flatMap((block) => (block.type === "actions" ? block.elements : []));
