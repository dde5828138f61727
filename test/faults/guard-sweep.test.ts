import { expect, test } from "vitest";
import { createGuard } from "../../src/sdk/guard.js";
import { crashPoints } from "../support/crash-points.js";
import { Life, never, WORKSPACE } from "./life.mjs";
import * as product from "./source.js";

const SCENARIOS = ["plain", "keyed", "checked"].flatMap((path) =>
  ["server", "caller"].flatMap((victim) => [true, false].map((asks) => ({ path, victim, asks }))),
);

/** One guarded refund, whose server or caller dies at the point numbered `crashAt`, and is then started again. */
async function play({ path, victim, asks }, crashAt: number) {
  const store = product.openSqliteStore(":memory:");
  const clock = product.movableClock({ frozen: true });
  const crash = crashPoints(crashAt);
  const config = { policy: { write_policy: asks ? "confirm_all_writes" : "allow_all" } };
  const [effects, resolutions] = [[], []];
  let server: Life;
  let caller: { isDead: boolean; isOver?: boolean; result?: unknown; error?: { code: string } };
  const passes = (point: string) => {
    if (!crash.passes(point)) return;
    if (victim === "server") void server.kill();
    else caller.isDead = true;
  };
  function commit(changes) {
    const fate = crash.commit(changes);
    if (victim === "server") return fate;
    caller.isDead ||= fate !== undefined;
  }

  function startCaller() {
    const self: typeof caller = { isDead: false };
    caller = self;
    const down = new product.OnceoverError("server_unreachable", "The connection was reset.");
    const send =
      (name: string) =>
      async (...given) => {
        if (!self.isDead) passes(`before ${name}`);
        if (self.isDead) return never();
        const { api, died, isDead } = server;
        if (isDead || !api) throw down;
        const reply = await Promise.race([api.guard[name](...given), died.then(() => Promise.reject(down))]);
        if (!self.isDead) passes(`after ${name}`);
        if (server.isDead) throw down;
        return self.isDead ? never() : reply;
      };
    const verbs = ["propose", "get", "claim", "heartbeat", "report", "reconcile"];
    const onceover = { guard: Object.fromEntries(verbs.map((name) => [name, send(name)])) };
    const refund = createGuard({ onceover, app: "billing" }).tool({
      name: "refund",
      target_key_fields: ["order"],
      preview: () => "A refund.",
      ...(path === "keyed" && { idempotent_for_seconds: 86_400 }),
      ...(path === "checked" && { reconcile: () => ({ happened: effects.length > 0, result: "refunded" }) }),
      execute(_args, { idempotency_key }) {
        passes("before the effect");
        if (self.isDead) return;
        if (path !== "keyed" || !effects.includes(idempotency_key)) effects.push(idempotency_key);
        passes("after the effect");
        return "refunded";
      },
    });
    refund({ order: 1 }, { key: "k" }).then(
      (result) => Object.assign(self, { isOver: true, result }),
      (error) => Object.assign(self, { isOver: true, error }),
    );
  }

  let hasLostCaller = false;
  const giveUpAtMs = Date.now() + 20_000;
  while (caller?.result === undefined || caller.isDead) {
    // A caller pauses in real time before it tries a server again.
    expect(Date.now(), `it hangs after ${crash.points.join("; ")}`).toBeLessThan(giveUpAtMs);
    if (!server || server.isDead) {
      server = new Life(product, { store, clock, faults: { commit } });
      await Promise.race([server.start(config, asks ? 0 : 256), server.died]);
      continue;
    }
    hasLostCaller ||= caller?.isDead;
    if (!caller || caller.isDead) startCaller();
    await server.idle();
    const [action] = await store.in(WORKSPACE).actions({}, { limit: 1, order: "asc" });
    const act = (deed: Promise<unknown>) => Promise.race([deed, server.died]);
    if (server.isDead || caller.isDead) continue;
    if (action?.status === "pending")
      await act(server.api.approvals.decide(action.approval_id, { decision: "approve" }));
    else if (caller.error) {
      expect(caller.error.code).toBe("uncertain");
      resolutions.push(effects.length > 0 ? "happened" : "retry");
      const resolution =
        effects.length > 0
          ? { outcome: "happened", result: "refunded" }
          : { outcome: "retry", attempt: action.attempt_count };
      await act(server.api.actions.resolve(action.id, resolution));
      startCaller();
    } else if (hasLostCaller && action?.status === "dispatched") clock.advance(1000);
  }
  await server.idle();
  const [{ actions }, { approvals }] = await Promise.all(
    ["actions", "approvals"].map(async (kind) => ({
      [kind]: await store.in(WORKSPACE)[kind]({}, { limit: 9, order: "asc" }),
    })),
  );
  void server.kill();
  await store.close();
  return {
    points: crash.points,
    effects,
    resolutions,
    result: caller.result,
    actions,
    approvals,
    logged: server.logged,
  };
}

test.each(SCENARIOS)("a $path guarded call (asks: $asks) happens once, wherever its $victim dies", async (scenario) => {
  const { points } = await play(scenario, -1);
  expect(points).toEqual(
    expect.arrayContaining(["before propose", "before the effect", "after the effect", "after report"]),
  );
  let resolved = 0;
  for (const [crashAt, point] of points.entries()) {
    const { effects, resolutions, ...rest } = await play(scenario, crashAt);
    expect({ effects: effects.length, ...rest }, point).toMatchObject({
      effects: 1,
      result: "refunded",
      actions: [{ status: "succeeded", lock: null }],
      approvals: scenario.asks ? [{ status: "approved" }] : [],
      logged: [],
    });
    // Only a dead caller leaves doubt, and a check that finds the effect ends it.
    const mayNeed = { plain: ["happened", "retry"], keyed: [], checked: ["retry"] }[scenario.path];
    expect(scenario.victim === "caller" ? mayNeed : [], point).toEqual(expect.arrayContaining(resolutions));
    resolved += resolutions.length;
  }
  expect(resolved > 0).toBe(scenario.victim === "caller" && scenario.path !== "keyed");
});
