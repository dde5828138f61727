import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { PYTHON } from "../support/python.js";
import { launch } from "../support/server.js";

const cwd = fileURLToPath(new URL("../../python", import.meta.url));

test.skipIf(!PYTHON)("the Python package and its examples pass their own tests", { timeout: 600_000 }, async () => {
  const pytest = launch(PYTHON, ["-m", "pytest", "-q", "--tb=short", "--show-capture=no"], { cwd });
  expect(await pytest.ended, pytest.stdout + pytest.stderr).toBe(0);
  expect(pytest.stdout).toMatch(/^\d+ passed in /m);
});
