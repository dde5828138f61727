import { expect, test } from "vitest";
import { quickDesk } from "./desk.js";

test.each(["a server", "no server"])("with %s, a hold is placed, shown and lifted", async (mode) => {
  const { cli, json, serve } = quickDesk({ policy: { rules: [], write_policy: "allow_all" } });
  if (mode === "a server") await serve();
  const pay = async (amount) => (await json(["run", `pay ${amount}`])).status;
  expect(await pay(1)).toBe("done");
  expect((await json(["hold", "--tool", "pay"])).error.message).toContain("Add --place or --lift");
  expect((await cli(["hold", "--place", "--tool", "p*", "--reason", "Wrong prices"])).stdout).toMatch(
    /^The writes of the tool p\* are on hold: Wrong prices\. .*hold --lift --tool 'p\*'/,
  );
  expect(await pay(2)).toBe("waiting");
  expect(await json(["hold", "--place"])).toMatchObject({ held: true });
  expect(await json(["hold", "--lift"])).toMatchObject({ held: false, placed: [{ tool: "p*" }] });
  expect((await cli(["hold", "--lift", "--tool", "p*"])).stdout).toContain("Writes are not held.");
  expect(await pay(3)).toBe("done");
});
