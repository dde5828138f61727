import { expect, test } from "vitest";
import { button, field } from "../console/form-helpers.js";
import { checkPage, listen, noBrowser, openPage, see } from "../support/browser.js";
import { startOnceover } from "../support/onceover.js";
import { providerMock } from "../support/provider-mock.js";
import { quickProject } from "../support/quick-cli.js";
import { startTeam } from "../support/team.js";

const ECHOES = { calls: [{ id: "c1", name: "echo", args: '{"word":"hello"}' }] };
const BAD_KEY = { status: 401, message: "Bad key mock-key-0123456789." };

test("check --models calls each model once, and says what is wrong", async () => {
  const { provider, requests } = await providerMock("anthropic", ECHOES, BAD_KEY, { text: "hello" });
  const agents = {
    one: { model: "test:good", fallback_models: ["test:locked", "fake:Hi"] },
    two: { model: "test:good", fallback_models: ["test:chatty", "google:any"] },
  };
  const { cli } = quickProject({ providers: { test: provider }, agents });
  expect([(await cli(["check"])).code, requests]).toEqual([0, []]);
  const { code, stdout } = await cli(["check", "--models"]);
  expect(stdout).toMatch(/test:good called a tool.*test:locked does not work.*API key.*called no tool.*no API key/s);
  expect(stdout).not.toContain(provider.api_key);
  expect([code, requests.map(({ body }) => body.model)]).toEqual([1, ["good", "locked", "chatty"]]);
});

test("a stored provider is tested through the address guard", async () => {
  const { provider, requests } = await providerMock("openai-compatible", ECHOES);
  const config = { type: provider.type, base_url: provider.base_url };
  const tested = async (allowed_hosts) => {
    const app = await startOnceover({ allowed_hosts });
    await app.providers.create({ name: "mine", config });
    await expect(app.providers.test("other", { model: "m" })).rejects.toMatchObject({ code: "not_found" });
    return app.providers.test("mine", { model: "m" });
  };
  expect([(await tested([])).problem, requests]).toEqual([expect.stringContaining("allowed_hosts"), []]);
  expect(await tested([new URL(provider.base_url).host])).toEqual({ model: "mine:m", ok: true, problem: null });
});

test.skipIf(noBrowser)("the console tests a provider", async () => {
  const { provider } = await providerMock("openai", BAD_KEY, ECHOES);
  const team = await startTeam(
    { providers: { test: provider }, agents: { desk: { model: "test:m" } } },
    { admin: "admin" },
  );
  const page = await openPage(`${await listen(team)}/settings/providers/test`, team.admin.token);
  await expect.poll(() => field(page, "Model").inputValue()).toBe("m");
  await button(page, "Test").click();
  await see(page.getByText("Check the provider's API key."));
  await checkPage(page, "settings-provider-test");
  await button(page, "Test").click();
  await see(page.getByText("test:m called a tool."));
});
