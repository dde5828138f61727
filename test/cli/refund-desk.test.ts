import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openOrders } from "../../examples/refund-desk/orders.mjs";
import { providerMock } from "../support/provider-mock.js";
import { launch, project } from "../support/server.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

async function openDesk(shop, env = {}) {
  const server = launch(process.execPath, [join(ROOT, "examples/refund-desk/start.mjs")], {
    cwd: shop.folder,
    env: { PORT: "0", ...env },
  });
  await expect.poll(() => server.stdout + server.stderr).toContain("onceover runs");
  return server;
}

const refundedCents = (shop, id) => openOrders(shop.path(".onceover/orders.db")).find(id).refunded_cents;

test("the commands that the example prints work, and a refund approved after a crash is made once", async () => {
  const shop = project();
  const server = await openDesk(shop);
  expect(server.stdout).toContain("The model is scripted");
  const results = [];
  for (const [, command, input] of server.stdout.matchAll(/npx onceover (\w+)(?: "(.*)")?$/gm)) {
    results.push(await shop.cli(input ? [command, input] : [command]));
  }
  expect(results.map(({ code }) => code)).toEqual([0, 3, 0, 0]);
  expect(results[2].stdout).toContain("Refund $40.00 on order 1042 (Kettle: $120.00 paid, $0.00 refunded so far)");
  expect([refundedCents(shop, "1041"), refundedCents(shop, "1042")]).toEqual([1500, 0]);

  server.child.kill("SIGKILL");
  await server.ended;
  await openDesk(shop);
  expect(await shop.json(["approve", /apr_\w+/.exec(results[1].stdout + results[1].stderr)[0]])).toMatchObject({
    run: { status: "done" },
  });
  expect(refundedCents(shop, "1042")).toBe(4000);

  const second = await shop.json(["run", "Refund $19.99 of order 1041"]);
  expect(second).toMatchObject({ exit: 3 });
  expect((await shop.json(["approve", second.id])).run.answer).toContain("does not have $19.99 left");
  expect(refundedCents(shop, "1041")).toBe(1500);
});

test("its reconcile function finds a refund whose reply was lost", async () => {
  const shop = project(`
    import config from ${JSON.stringify(join(ROOT, "examples/refund-desk/onceover.config.mjs"))};
    const [getOrder, refund] = config.tools;
    function execute(args, context) {
      if (args.amount === 5 || context.attempt > 1) refund.execute(args, context);
      throw new Error("The line dropped.");
    }
    export default { ...config, tools: [getOrder, { ...refund, execute }] };
  `);
  expect(await shop.json(["run", "Refund $5 of order 1041"])).toMatchObject({ exit: 0, status: "done" });
  // This one is not made at first, so it is sent again once it can no longer arrive.
  expect(await shop.json(["run", "Refund $6 of order 1042"])).toMatchObject({ exit: 0, status: "done" });
  expect([refundedCents(shop, "1041"), refundedCents(shop, "1042")]).toEqual([500, 600]);
});

test("with a key, it uses that provider", async () => {
  const { provider, requests } = await providerMock("anthropic", { text: "Which order?" });
  const shop = project();
  const server = await openDesk(shop, { ANTHROPIC_API_KEY: provider.api_key, ANTHROPIC_BASE_URL: provider.base_url });
  expect(server.stdout).toContain("The model is anthropic:");
  expect((await shop.json(["run", "Hello"])).answer).toBe("Which order?");
  expect(requests[0].body.tools.map(({ name }) => name)).toEqual(["get_order", "refund"]);
});
