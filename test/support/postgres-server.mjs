import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { findProgram } from "./programs.ts";

/** PostgreSQL refuses to run as root. */
export function ordinaryUser() {
  if (process.getuid?.() !== 0) return {};
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
  return { uid, gid };
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await promisify(server.close).call(server);
  return port;
}

/**
 * A real server of its own on loopback, in a temporary folder. `settings` are PostgreSQL's. With `baseBackup`, the
 * flags for `pg_basebackup`, it starts from a copy of another server.
 */
export async function startPostgres(settings = {}, baseBackup = undefined) {
  const programs = dirname(realpathSync(findProgram("initdb")));
  const folder = mkdtempSync(join(tmpdir(), "onceover-postgres-"));
  const user = ordinaryUser();
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { LC_ALL: "C" } };
  const setUp = ["-D", "data", "-U", "onceover", "-A", "trust", "-E", "UTF8", "--no-sync"];
  const copy = ["-D", "data", "--no-sync", "--checkpoint=fast", ...(baseBackup ?? [])];
  await promisify(execFile)(
    join(programs, baseBackup ? "pg_basebackup" : "initdb"),
    baseBackup ? copy : setUp,
    options,
  );
  const port = await freePort();
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300, ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let server;

  function start() {
    server = spawn(join(programs, "postgres"), ["-D", "data", ...flags], {
      ...options,
      stdio: ["ignore", "ignore", "pipe"],
    });
    let last = "";
    return new Promise((resolve, reject) => {
      createInterface(server.stderr).on("line", (line) => {
        last = line;
        if (line.includes("ready to accept")) resolve();
      });
      server.on("close", () => reject(new Error(`PostgreSQL did not start: ${last}`)));
    });
  }

  /** As in a crash: the next start recovers from the log. */
  async function stop() {
    if (server.kill("SIGQUIT")) await once(server, "close");
  }

  await start();
  return {
    url: `postgres://onceover@127.0.0.1:${port}/postgres`,
    start,
    stop,
    async remove() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Vitest's global set-up: one server for the tests that do not stop it. */
export default async function shareServer({ provide }) {
  if (!findProgram("initdb")) return undefined;
  const server = await startPostgres({ fsync: "off", shared_buffers: "32MB" });
  provide("postgresUrl", server.url);
  return server.remove;
}
