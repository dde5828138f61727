import { describe, expect, test } from "vitest";
import { desk } from "../cli/desk.js";

const start = async (server, input, more = {}) =>
  (await server.http("POST", "/v1/runs?wait=60", { agent: "desk", input, ...more })).body;
const stats = async (server) => (await server.http("GET", "/v1/stats")).body;

describe("A. A pause costs storage only while it lasts", () => {
  test("1. a turn with no gated call leaves no checkpoint, and with store: false no fact", async () => {
    const server = await desk().serve();
    expect(await start(server, "hello", { store: false })).toMatchObject({ status: "done", answer: "Turn 1: hello" });
    expect(await stats(server)).toMatchObject({ checkpoints: 0, facts: 0 });

    expect(await start(server, "hello")).toMatchObject({ status: "done" });
    expect(await stats(server)).toMatchObject({ checkpoints: 0, facts: expect.toSatisfy((facts) => facts > 0) });
  });

  test("2. so does a turn whose model fails, and the caller gets the model's error", async () => {
    const server = await desk().serve();
    const failed = { status: "failed", error: { code: "model_error", message: expect.stringContaining("to lunch") } };
    expect(await start(server, "fail", { store: false })).toMatchObject(failed);
    expect(await stats(server)).toMatchObject({ checkpoints: 0, facts: 0 });

    expect(await start(server, "fail")).toMatchObject(failed);
    expect(await stats(server)).toMatchObject({ checkpoints: 0 });
  });

  describe.each([true, false])("with store: %s", (store) => {
    test("3, 4. a gated call waits with a checkpoint; after a restart it runs once, and the checkpoint goes", async () => {
      const shop = desk();
      const first = await shop.serve();
      const { id, ...run } = await start(first, "pay 99", { store });
      expect(run).toMatchObject({ status: "waiting", waiting_on: [{ kind: "approval" }] });
      expect(await stats(first)).toMatchObject({ checkpoints: 1, approvals_pending: 1 });
      expect(shop.lines("paid.txt")).toEqual([]);
      const server = await first.restart("SIGKILL");

      // The tool does not return until it is released, so this reply cannot have waited for it.
      const decisions = [{ tool_call_id: "call_1", decision: "approve" }];
      const reply = await server.http("POST", `/v1/runs/${id}/resume`, { decisions });
      expect(reply).toEqual({ status: 200, body: { status: "resuming", run_id: id } });
      shop.touch("release");

      const { body } = await server.http("GET", `/v1/runs/${id}?wait=60`);
      expect(body).toMatchObject({ status: "done", answer: "Closing words: paid 99" });
      expect(shop.lines("paid.txt")).toEqual(["99"]);
      expect(await stats(server)).toMatchObject({ checkpoints: 0, ...(!store && { facts: 0 }) });
    });
  });

  test("5. with no answer in time, the run is cancelled and its checkpoint goes at that moment", async () => {
    const shop = desk({ policy: { approval_timeout_seconds: 1 } });
    const server = await shop.serve();
    const run = await start(server, "pay 5");

    const seen = [];
    await expect.poll(async () => seen[seen.push(await stats(server)) - 1].runs.cancelled).toBe(1);
    expect(seen.filter(({ runs, checkpoints }) => runs.cancelled === 1 && checkpoints > 0)).toEqual([]);
    expect((await server.http("GET", `/v1/runs/${run.id}`)).body.error.code).toBe("approval_expired");
    const [approval] = (await server.http("GET", "/v1/approvals")).body.approvals;
    expect(approval.status).toBe("expired");

    const late = await server.http("POST", `/v1/approvals/${approval.id}/decision`, { decision: "approve" });
    expect(late.status).toBe(409);
    expect(shop.lines("paid.txt")).toEqual([]);
  });
});
