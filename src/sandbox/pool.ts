import { findBubblewrap } from "./bubblewrap.js";
import { CellProcess, type Launch } from "./cell-process.js";
import { findInstallation } from "./installation.js";
import type { Language, Sandbox, SandboxOptions } from "./sandbox.js";
import { startSession } from "./session.js";
import { SnapshotCache } from "./snapshot-cache.js";

/** An unused Python process takes several times the memory of a JavaScript one. */
const WARM = { javascript: 2, python: 1 };
/** Long enough for a short cell to finish before its successor's start competes with it. */
const REFILL_AFTER_MS = 50;
const START_WITHIN_MS = 300_000;

/** Started, unused processes of one language. No process ever runs a second cell. */
class Pool {
  #spares: Promise<CellProcess>[] = [];
  #refill: NodeJS.Timeout | undefined;
  #drain: NodeJS.Timeout | undefined;

  constructor(
    readonly version: string,
    private readonly size: number,
    private readonly idleMs: number,
    private readonly launch: () => Promise<CellProcess>,
  ) {}

  async take(): Promise<CellProcess> {
    const spare = await this.#spares.shift()?.catch(() => undefined);
    const child = spare?.isAlive ? spare : await this.launch();
    clearTimeout(this.#refill);
    this.#refill = setTimeout(() => this.fill().catch(() => {}), REFILL_AFTER_MS).unref();
    return child;
  }

  async fill(): Promise<void> {
    clearTimeout(this.#drain);
    while (this.#spares.length < this.size) this.#spares.push(this.launch());
    try {
      await Promise.all(this.#spares);
    } catch (error) {
      this.drain();
      throw error;
    }
    clearTimeout(this.#drain);
    this.#drain = setTimeout(() => this.drain(), this.idleMs).unref();
  }

  drain(): void {
    clearTimeout(this.#refill);
    clearTimeout(this.#drain);
    for (const spare of this.#spares.splice(0)) discard(spare);
  }
}

function discard(child: Promise<CellProcess>): void {
  child.then((unused) => unused.kill()).catch(() => {});
}

/** Starts nothing until a language is first used. */
export function createSandbox(options: SandboxOptions): Sandbox {
  const pools = new Map<Language, Pool>();
  const children = new Set<CellProcess>();
  const closing = new AbortController();
  let bubblewrap: Promise<string | undefined> | undefined;

  async function spawn(launch: Omit<Launch, "bubblewrap">): Promise<CellProcess> {
    if (options.bubblewrap !== false) bubblewrap ??= findBubblewrap(options.log);
    const found = await bubblewrap;
    closing.signal.throwIfAborted();
    const child = new CellProcess({ ...launch, bubblewrap: found });
    children.add(child);
    void child.exited.then(() => children.delete(child));
    return child;
  }

  async function failure(child: CellProcess): Promise<Error> {
    child.kill();
    const { stderr } = await child.exited;
    return new Error(`The interpreter for cells did not start: ${/^\w*Error.*/m.exec(stderr)?.[0] ?? stderr.trim()}`);
  }

  async function launchReady(launch: Omit<Launch, "bubblewrap">): Promise<CellProcess> {
    const child = await spawn(launch);
    const timer = setTimeout(() => child.kill(), START_WITHIN_MS);
    const line = await child.readLine(100).catch(() => undefined);
    clearTimeout(timer);
    if (line !== '{"kind":"ready"}') throw await failure(child);
    child.keepServerAlive(false);
    return child;
  }

  function createPool(task: Language): Pool {
    const installation = findInstallation(task);
    const snapshots = new SnapshotCache(options, installation.version, async (snapshotFd) => {
      const builder = await spawn({ task: "snapshot", installation, snapshotFd });
      await builder.readLine(100);
      if ((await builder.exited).code !== 0) throw await failure(builder);
    });
    const launch = (snapshotFd?: number) => launchReady({ task, installation, snapshotFd });
    const launchPython = () => snapshots.use(launch, () => !closing.signal.aborted);
    const idleMs = options.idleMs ?? 60_000;
    return new Pool(installation.version, WARM[task], idleMs, task === "python" ? launchPython : launch);
  }

  function poolOf(language: Language): Pool {
    const pool = pools.get(language) ?? createPool(language);
    pools.set(language, pool);
    return pool;
  }

  return {
    async start(cell, signal) {
      signal.throwIfAborted();
      const pool = poolOf(cell.language);
      const taking = pool.take();
      const child = await new Promise<CellProcess>((resolve, reject) => {
        const abort = () => {
          discard(taking);
          reject(signal.reason);
        };
        signal.addEventListener("abort", abort, { once: true });
        taking.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
      });
      return startSession(child, cell, { version: pool.version, signal, closing: closing.signal });
    },
    warm: async (language) => poolOf(language).fill(),
    async close() {
      closing.abort(new Error("The sandbox is closed."));
      for (const pool of pools.values()) pool.drain();
      for (const child of children) child.kill();
      await Promise.all([...children].map((child) => child.exited));
    },
  };
}
