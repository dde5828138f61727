import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { getPriority } from "node:os";
import { describe, expect, onTestFinished, test } from "vitest";
import { createSandbox } from "../../src/sandbox/pool.js";
import { cellOf, runCell } from "./cells.js";

function read(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}
const statOf = (pid) => read(pid, "stat").split(") ").at(-1).split(" ");
const isRunning = (pid) => !["", "Z"].includes(statOf(pid)[0]);
const isInterpreter = (pid) => read(pid, "cmdline").startsWith(process.execPath);

function descendants(parent, all = readdirSync("/proc").map((pid) => [Number(pid), Number(statOf(pid)[1])])) {
  return all.filter(([pid, above]) => pid && above === parent).flatMap(([pid]) => [pid, ...descendants(pid, all)]);
}
const interpreters = () => descendants(process.pid).filter(isInterpreter);

function openSandbox(options) {
  const sandbox = createSandbox({ log: { warn() {} }, ...options });
  onTestFinished(() => sandbox.close());
  return sandbox;
}

describe.skipIf(process.platform !== "linux")("the processes of cells", () => {
  test("start at a language's first use, run one cell each, and end when idle", async () => {
    const sandbox = openSandbox({ idleMs: 200 });
    expect(descendants(process.pid)).toEqual([]);
    await runCell(sandbox, "javascript", "globalThis.left = 1;");
    await expect.poll(interpreters).toHaveLength(2);
    expect((await runCell(sandbox, "javascript", "return typeof left;")).end.value).toBe("undefined");
    await sandbox.warm("javascript");
    await expect.poll(() => descendants(process.pid)).toEqual([]);
  });

  test("are few at a time: a further cell waits its turn, and may give up", async () => {
    const sandbox = openSandbox({ mostRunning: 1 });
    const start = (signal) => sandbox.start(cellOf("javascript", "await tools.echo();"), signal);
    await sandbox.warm("javascript");
    const first = await start(new AbortController().signal);
    const impatient = new AbortController();
    const [second, third] = [start(impatient.signal), start(new AbortController().signal)];
    await sandbox.warm("javascript");
    impatient.abort(new Error("Cancelled."));
    await expect(second).rejects.toThrow("Cancelled.");
    first.kill();
    expect((await third).first.effects).toHaveLength(1);
  });

  describe.each([false, true])("with bubblewrap: %s", (bubblewrap) => {
    test("have no environment and a low priority, and end on an abort", async () => {
      const sandbox = openSandbox({ bubblewrap });
      await sandbox.warm("javascript");
      const warm = interpreters();
      const controller = new AbortController();
      const session = await sandbox.start(cellOf("javascript", "await tools.echo(); for (;;);"), controller.signal);
      const spinning = session.deliver({ id: 1, now_ms: 0 });
      const pid = warm.find((each) => getPriority(each) >= 10);
      expect(read(pid, "environ").replace("PWD=/\0", "")).toBe("");
      expect(isRunning(pid)).toBe(true);
      controller.abort(new Error("Cancelled."));
      await expect(spinning).rejects.toThrow("Cancelled.");
      await expect.poll(() => isRunning(pid)).toBe(false);
      await sandbox.close();
      await expect.poll(() => descendants(process.pid)).toEqual([]);
    });

    test("end when the server is killed while a cell spins", async () => {
      const script = `import { createSandbox } from "${new URL("../../dist/sandbox/pool.js", import.meta.url)}";
const cell = ${JSON.stringify(cellOf("javascript", "await tools.echo(); for (;;);"))};
const session = await createSandbox({ log: console, bubblewrap: ${bubblewrap} }).start(cell, new AbortController().signal);
session.deliver({ id: 1, now_ms: 0 });
console.log("spinning");`;
      const server = spawn(process.execPath, ["--input-type=module", "-e", script]);
      onTestFinished(() => server.kill("SIGKILL"));
      await once(server.stdout, "data");
      const left = descendants(server.pid);
      onTestFinished(() => {
        for (const pid of left.filter(isRunning)) process.kill(pid, "SIGKILL");
      });
      expect(left.filter(isInterpreter)).not.toEqual([]);
      server.kill("SIGKILL");
      await expect.poll(() => left.filter(isRunning)).toEqual([]);
    });

    test("end their cell as crashed when something else kills them", async () => {
      const sandbox = openSandbox({ bubblewrap });
      const session = await sandbox.start(cellOf("javascript", "await tools.echo();"), new AbortController().signal);
      const killed = interpreters();
      for (const pid of killed) process.kill(pid, "SIGKILL");
      const { end } = await session.deliver({ id: 1, now_ms: 0 });
      expect(end.error).toEqual({ kind: "execution_error", message: "The interpreter crashed." });
      expect((await runCell(sandbox, "javascript", "return 1;")).end).toEqual({ ok: true, value: 1 });
    });
  });
});
