import { execFile, spawn } from "node:child_process";
import { on, once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startProxy } from "../../support/postgres-proxy.mjs";

const CLI = fileURLToPath(new URL("../../../dist/bundle/cli.js", import.meta.url));
const CONFIG = fileURLToPath(new URL("node.config.mjs", import.meta.url));
// A node lives for seconds, too short to repay optimising its code.
const SHORT_LIVED = ["--no-opt", "--single-threaded", "--min-semi-space-size=16"];
export const API_KEY = "chaos-key-0123456789abcdef";

/** Built nodes on one database, each behind a proxy of its own. */
export class Cluster {
  nodes = [];

  constructor(database, env, require) {
    Object.assign(this, { database, require, env: { ONCEOVER_API_KEY: API_KEY, ...env } });
  }

  async add() {
    const proxy = await startProxy(this.database.url);
    const args = [...SHORT_LIVED, CLI, "serve", "--port", "0", "--json", "--config", CONFIG, "--data", proxy.url];
    const child = spawn(process.execPath, args, { env: this.env, stdio: ["ignore", "pipe", "pipe", "ipc"] });
    const node = { child: child.setMaxListeners(0), proxy, log: "" };
    child.stderr.on("data", (text) => {
      node.log = (node.log + text).slice(-2000);
    });
    node.ended = once(child, "close").then(([code]) => {
      proxy.close();
      this.nodes = this.nodes.filter((other) => other !== node);
      this.require(code === null, `a node exited by itself: ${node.log}`);
    });
    this.nodes.push(node);
    const [line = "{}"] = (await Promise.race([once(child.stdout, "data"), node.ended])) ?? [];
    node.url = JSON.parse(line).url;
    if (!node.url) throw new Error(`A node did not start: ${line} ${node.log}`);
  }

  kill({ child, ended }) {
    child.kill("SIGKILL");
    return ended;
  }

  /** Asks the processes themselves, so it waits for one that is stopped. */
  async isAnyoneSending(ref) {
    async function answerOf(child) {
      child.send(ref, () => {});
      for await (const [answer] of on(child, "message")) if (answer.ref === ref) return answer.isSending;
    }
    const answers = this.nodes
      .filter(({ url }) => url)
      .map(({ child, ended }) => Promise.race([answerOf(child), ended]));
    return (await Promise.all(answers)).some(Boolean);
  }

  /** Rejects if a table disagrees with the journal. */
  checkData() {
    return promisify(execFile)(process.execPath, [CLI, "check", "--data", this.database.url], { env: this.env });
  }

  close() {
    return Promise.all(this.nodes.map((node) => this.kill(node)));
  }
}
