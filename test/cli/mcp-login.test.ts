import { expect, test } from "vitest";
import { oauthBank } from "../support/oauth-bank.js";
import { project } from "../support/server.js";

test("a run says that it needs a sign-in, and goes on after mcp login", async () => {
  const bank = await oauthBank();
  const { cli, start, serve } = project({ ...bank.config(), policy: { rules: [{ tool: "bank.pay", then: "allow" }] } });
  async function login(comeBack) {
    const running = start(["mcp", "login", "bank"]);
    await expect.poll(() => running.stdout + running.stderr).toMatch(/http\S+\n/);
    await comeBack(await bank.auth.visit(/http\S+/.exec(running.stdout)[0]), running.child);
    expect(await running.ended).toBe(0);
    expect(running.stdout).toContain("Signed in to bank, for the workspace.");
  }
  expect(await cli(["check"])).toMatchObject({ code: 0, stdout: expect.stringContaining("mcp login bank") });

  // With no server, and a browser on another machine.
  await login((back, child) => child.stdin.write(`${back}\r\n`));
  await serve();
  expect(await cli(["mcp", "logout", "bank"])).toMatchObject({ code: 0 });
  const hinted = expect.stringContaining("mcp login bank");
  expect(await cli(["run", "--tool", "bank.pay"])).toMatchObject({ code: 3, stdout: hinted });
  expect(await cli(["inbox"])).toMatchObject({ stdout: hinted });
  await login(async (back) => {
    expect((await fetch(`${back.origin}/callback?state=other&code=1`)).status).toBe(400);
    expect(await (await fetch(back)).text()).toContain("Signed in");
  });
  await expect.poll(() => bank.calls).toEqual(["ada pay"]);
});
