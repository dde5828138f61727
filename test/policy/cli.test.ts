import { expect, test } from "vitest";
import { quickDesk } from "../cli/desk.js";

const ALLOW_SMALL = "\uFEFFrules:\r\n\r\n  - { id: small, tool: pay, when: args.amount < 50, then: allow }\r\n";

test("approve gives a grant, which a later run of the actor uses", async () => {
  const shop = quickDesk({ policy: { max_grant_seconds: 600 } });
  const { id } = await shop.json(["run", "pay 5"]);
  const lacking = await shop.cli(["approve", id, "--grant-when", "true"]);
  expect([lacking.code, lacking.stderr]).toEqual([2, expect.stringContaining("--grant-calls")]);
  const terms = ["--grant-calls", "2", "--grant-when", "args.amount < 10", "--grant-scope", "Actor"];
  expect((await shop.cli(["approve", id, ...terms])).stdout).toMatch(/allowed by the grant grt_/);
  expect([(await shop.cli(["run", "pay 6 60"])).code, shop.lines("paid.txt")]).toEqual([3, ["5", "6"]]);
});

test("a budget's question is shown with plain approve, which lets the run go on", async () => {
  const shop = quickDesk({ policy: { rules: [], write_policy: "allow_all" } });
  await (await shop.serve()).api.budget.set({ write_calls: 0 });
  const { stdout } = await shop.cli(["run", "pay 5"]);
  const [, id] = stdout.match(/Go on, up to 1 write call\?[\s\S]*approve (apr_\w+)\n/);
  expect([(await shop.cli(["approve", id])).code, shop.lines("paid.txt")]).toEqual([0, ["5"]]);
});

test("policy test reads a policy or a config, with or without a server, and places each fault", async () => {
  const shop = quickDesk();
  await shop.cli(["reject", (await shop.json(["run", "pay 5"])).id]);
  shop.touch("small.YML", ALLOW_SMALL);
  const { code, stdout } = await shop.cli(["policy", "test", "small.YML"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/saved +1\n[\s\S]*rejected +pay .*5.*allowed by small/)]);

  await shop.serve();
  shop.touch("next.json", JSON.stringify({ agents: {}, policy: { write_policy: "read_only" } }));
  expect(await shop.json(["policy", "test", "next.json"])).toMatchObject({ exit: 0, actions: 1, newly_denied: 1 });
  for (const [text, fault] of [
    [ALLOW_SMALL.replace("then", "than"), /bad.yaml:3: .*than/],
    ["policy:\n  rules:\n    - then: allow\n      tool: pya\n", /bad.yaml:4: policy.rules\[0\].tool.*"pay"/],
  ]) {
    shop.touch("bad.yaml", text);
    expect(await shop.cli(["policy", "test", "bad.yaml"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(fault),
    });
  }
});

test("check and policy test warn of a rule that misleads, and a card says what is used and whence a value came", async () => {
  const limit = { sum: "args.amount", seconds: 60, max: 10 };
  const rules = [
    { tool: "pay", limit, then: "allow" },
    { tool: "pay", when: "has(args.amuont) && args.amuont < 5", then: "allow" },
  ];
  const shop = quickDesk({ policy: { rules } });
  expect((await shop.cli(["check"])).stdout).toMatch(/Warning: policy.rules\[1\]: args.amuont could not be .*"amount"/);
  expect((await shop.cli(["run", "pay 6 7"])).stdout).toMatch(
    /6 of 10 is used in the last minute, and this call adds 7/,
  );
  shop.touch("next.yaml", "rules: [{ tool: pay, when: \"args.cmd.startsWith('ls')\", then: allow }]");
  const { stdout } = await shop.cli(["policy", "test", "next.yaml"]);
  expect(stdout).toMatch(/Rule rules\[0\] could not be evaluated on 2 calls[\s\S]*Write: commands\(args.cmd\)/);
});
