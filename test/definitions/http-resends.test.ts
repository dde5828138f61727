import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/temp.js";
import { allowing, receiver, serve } from "./support.js";

const HANG_UP = [0];
const IN_USE = [409, {}, '{"error":{"code":"idempotency_key_in_use"}}'];
const retryAfter = (status, wait) => [status, { "retry-after": String(wait) }];

/** The receiver gives each answer in turn, and then the last for ever. `times` has when each request came. */
async function keyedWrite(answers, seconds = 86_400, options = {}) {
  const times = [];
  const target = await receiver((_, response) => {
    const [status, headers, body] = answers[times.length] ?? answers.at(-1);
    times.push(app.clock.now());
    if (status) response.writeHead(status, headers).end(body);
    else response.destroy();
  });
  const app = await serve(allowing(target), options);
  await app.define("tools", "it", { method: "POST", url: target.url, idempotent_for_seconds: seconds });
  const { id } = await app.post("/v1/runs", { tool: "it", args: {} });
  /** Moves the clock on whenever the action waits, until it has an outcome. */
  async function outcome(stepMs = 1000) {
    let action: { status: string; error: unknown } | undefined;
    const isOver = async () => {
      [action] = await app.actionsOf({ id });
      if (action?.status === "dispatched" && action.error) app.clock.advance(stepMs);
      return ["succeeded", "failed", "uncertain"].includes(action?.status);
    };
    await expect.poll(isOver, { interval: 5, timeout: 20_000 }).toBe(true);
    return action;
  }
  return { app, id, target, times, outcome };
}

test.each([
  ["a key that is in use", [HANG_UP, IN_USE, IN_USE, IN_USE, [409], [200]], "succeeded", 6],
  ["rate limits", [[500], [429], retryAfter(429, 1), retryAfter(503, 1), [200]], "succeeded", 5],
  ["a lost reply after several waits", [HANG_UP, IN_USE, IN_USE, HANG_UP, [200]], "succeeded", 5],
  ["three lost replies, with waits between", [HANG_UP, IN_USE, HANG_UP], "uncertain", 4],
  ["a conflict of another kind", [HANG_UP, [409, {}, "The order is closed."]], "uncertain", 2],
  ["a stored 409", [HANG_UP, [409, { "idempotent-replayed": "true" }]], "uncertain", 2],
  ["a refusal of the first attempt", [IN_USE], "failed", 1],
  ["a rate limit on the first attempt", [retryAfter(429, 1)], "failed", 1],
])("a keyed write that meets %s", async (_, answers, status, sends) => {
  const { target, outcome } = await keyedWrite(answers);
  expect([(await outcome()).status, target.requests.length]).toEqual([status, sends]);
  expect(new Set(target.requests.map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
});

test.each([
  ["seconds", retryAfter(503, 600)],
  ["a date", [503, { date: "Mon, 01 Jan 2001 00:00:00 GMT", "retry-after": "Mon, 01 Jan 2001 00:10:00 GMT" }]],
])("a Retry-After in %s parks the run on a stored timer", async (_, answer) => {
  const { app, id, times, outcome } = await keyedWrite([answer, [200]]);
  await expect.poll(async () => (await app.runs.get(id)).waiting_on[0]?.kind).toBe("timer");
  expect((await outcome(60_000)).status).toBe("succeeded");
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(600_000);
});

test("a restart neither shortens the wait nor changes the key", async () => {
  const options = { file: join(tempFolder(), "onceover.db") };
  const { app, id, target, times } = await keyedWrite([retryAfter(503, 600), [200]], 86_400, options);
  await expect.poll(async () => (await app.runs.get(id)).waiting_on[0]?.kind).toBe("timer");
  await app.close();
  app.clock.advance(300_000);
  const next = await serve(allowing(target), { ...options, clock: app.clock });
  const advanced = async () => {
    app.clock.advance(30_000);
    return (await next.actionsOf({ id }))[0].status;
  };
  await expect.poll(advanced).toBe("succeeded");
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(600_000);
  const [first, ...later] = target.requests.map(({ headers }) => headers["idempotency-key"]);
  expect(later).toEqual([first]);
});

test("a wait that would outlast the key is not begun", async () => {
  const { times, outcome } = await keyedWrite([retryAfter(503, 120)], 60);
  expect([(await outcome(0)).status, times.length]).toEqual(["uncertain", 1]);
});

test("a key that stays in use is tried until its window ends, and never after", async () => {
  const { times, outcome } = await keyedWrite([HANG_UP, IN_USE], 60);
  expect((await outcome()).status).toBe("uncertain");
  expect(times.at(-1) - times[0]).toBeGreaterThan(40_000);
  expect(times.at(-1) - times[0]).toBeLessThan(60_000);
});
