import { describe, expect, test } from "vitest";
import { never } from "../faults/life.mjs";
import { CACHE_MODES, counting, deferred } from "../support/onceover.js";
import { fact, startRig } from "./rig.js";

describe.each(CACHE_MODES)("a graceful stop ($mode)", ({ warmRuns }) => {
  async function writeInFlight(stop_seconds) {
    const reply = deferred();
    const signals = [];
    const [pay, calls] = counting("pay", { execute: (_, { signal }) => signals.push(signal) && reply.promise });
    const config = { tools: [pay], policy: { write_policy: "allow_all" }, limits: { stop_seconds } };
    const rig = await startRig({}, { warmRuns, config });
    return { rig, id: await rig.call("pay"), reply, calls, signals };
  }

  test("takes no more work, and waits for a dispatched write", async () => {
    const { rig, id, reply, calls, signals } = await writeInFlight(600);
    let hasStopped = false;
    const stopped = rig.api.close().then(() => (hasStopped = true));
    await expect(rig.call("pay")).rejects.toMatchObject({ code: "stopping" });
    await rig.idle();
    expect({ hasStopped, aborted: signals[0].aborted }).toEqual({ hasStopped: false, aborted: false });
    reply.resolve("paid");
    await stopped;
    expect(await rig.actions()).toMatchObject([{ status: "succeeded" }]);
    expect(rig.clock.nextTimerAt()).toBeUndefined();
    await rig.boot();
    expect(await rig.get(id)).toMatchObject({ status: "done", output: "paid" });
    expect(calls).toHaveLength(1);
  });

  test("leaves a write that outlasts it to recovery, which does not send it again", async () => {
    const { rig, id, calls, signals } = await writeInFlight(0);
    const stopped = rig.api.close();
    await expect.poll(() => signals[0].aborted).toBe(true);
    rig.clock.advance(1000);
    await stopped;
    await rig.boot();
    expect((await rig.api.runs.get(id)).waiting_on).toMatchObject([{ kind: "resolution" }]);
    expect(calls).toHaveLength(1);
  });

  test("waits until a success that came after its timeout is recorded", async () => {
    const { rig, reply } = await writeInFlight(600);
    await rig.advance(300_000);
    await rig.advance(1000);
    expect(await rig.actions()).toMatchObject([{ status: "uncertain" }]);
    const slowRead = deferred();
    rig.faults.lag = () => slowRead.promise;
    reply.resolve("paid");
    await rig.idle();
    const stopped = rig.api.close();
    await rig.idle();
    slowRead.resolve();
    await stopped;
    expect(await rig.actions()).toMatchObject([{ status: "succeeded", result: "paid" }]);
  });

  test("does not wait for a step, which runs again at the next start", async () => {
    let copies = 0;
    const main = async (context) => ({
      output: (await context.step("work", async () => (++copies === 1 ? never() : fact(copies)))).data.value,
    });
    const rig = await startRig({ main }, { warmRuns });
    const id = await rig.run("main");
    await rig.api.close();
    await rig.boot();
    expect(await rig.get(id)).toMatchObject({ status: "done", output: 2 });
  });

  test("takes back a dispatch that was being recorded, so that nobody is asked about it", async () => {
    const [pay, calls] = counting("pay");
    const rig = await startRig({}, { warmRuns, config: { tools: [pay], policy: { write_policy: "allow_all" } } });
    const stopped = deferred();
    rig.faults.commit = (changes) => {
      if (changes.some(({ actions }) => actions?.[0]?.status === "dispatched")) stopped.resolve(rig.api.close());
    };
    const id = await rig.call("pay");
    await stopped.promise;
    expect(calls).toEqual([]);
    rig.faults.commit = undefined;
    await rig.boot();
    expect((await rig.get(id)).status).toBe("done");
    expect(calls).toHaveLength(1);
  });
});
