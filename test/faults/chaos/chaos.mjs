import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Cluster } from "./cluster.mjs";
import { Load, pick } from "./load.mjs";
import { Receiver } from "./receiver.mjs";

const NODES = 3;
const PEOPLE = 8;
/** About as long as a run takes, so that a kill can find it at any of its steps. */
const RUN_MS = 400;
/** Only ends a wait that would never end. */
const PATIENCE_MS = 90_000;

/**
 * Three built nodes under load meet each of `faults` in turn: "kill", "kill keyed", "stop", "cut" or "restart".
 * `database` is from `startPostgres`. Without `leaseSeconds`, the nodes have the default settings.
 */
export async function chaos({ database, faults, leaseSeconds, onFault = () => {} }) {
  const violations = [];
  const require = (condition, problem) => condition || violations.push(problem);
  const receiver = new Receiver(require);
  const env = { RECEIVER_URL: await receiver.listen(), LEASE_SECONDS: leaseSeconds };
  const cluster = new Cluster(database, env, require);
  const load = new Load(cluster, receiver, require);
  const takeoversMs = [];
  let killsMidWrite = 0;

  async function patiently(what, work) {
    const limit = new AbortController();
    const tooLong = sleep(PATIENCE_MS, undefined, limit).then(() => {
      throw new Error(`Stuck, waiting for ${what}: ${JSON.stringify([...load.waitingFor.values()])}`);
    });
    return Promise.race([work, tooLong]).finally(() => limit.abort());
  }

  /** Resolves as the write arrives, so a fault that follows finds it in flight. */
  const nextWrite = (matches = () => true) =>
    new Promise((resolve) => {
      const listener = (write) => matches(write) && receiver.off("write", listener) && resolve(write);
      receiver.on("write", listener);
    });
  const senderOf = ({ pid }) => cluster.nodes.find(({ child }) => child.pid === pid);
  const busyNode = async () => senderOf(await nextWrite(senderOf));

  const acts = {
    // Half in the middle of a write, and half at any moment.
    async kill() {
      await sleep(Math.random() * RUN_MS);
      const node = Math.random() < 0.5 ? await busyNode() : pick(cluster.nodes);
      if (receiver.isAnswering(node.child.pid)) killsMidWrite += 1;
      await cluster.kill(node);
      // Runs that began now would mostly end before the next fault, and only cost time.
      await load.startNoRunsUntil(cluster.add());
    },
    // The re-send shows, at the receiver, when another node has gone on with the run.
    async "kill keyed"() {
      const write = await nextWrite((one) => one.tool === "keyed" && !one.isRepeat && senderOf(one));
      const resent = nextWrite(({ ref }) => ref === write.ref);
      await cluster.kill(senderOf(write));
      await cluster.add();
      takeoversMs.push((await resent).atMs - write.atMs);
    },
    async stop() {
      const { child } = await busyNode();
      child.kill("SIGSTOP");
      await untilLapsed(database);
      await sleep(Math.random() * 1000 * leaseSeconds);
      child.kill("SIGCONT");
    },
    async cut() {
      const { proxy } = await busyNode();
      Object.assign(proxy, { isDown: true }).cut();
      await sleep(Math.random() * 2000 * leaseSeconds);
      proxy.isDown = false;
    },
    async restart() {
      await busyNode();
      await database.stop();
      await sleep(Math.random() * 2000 * leaseSeconds);
      await database.start();
    },
  };

  try {
    await Promise.all(Array.from({ length: NODES }, () => cluster.add()));
    const people = Promise.all(Array.from({ length: PEOPLE }, () => load.person()));
    people.catch((error) => violations.push(error.stack));
    for (const [index, fault] of faults.entries()) {
      if (violations.length === 0) await patiently(`fault ${index + 1}, ${fault}`, acts[fault]());
      onFault(index + 1);
    }
    load.isWindingDown = true;
    await patiently("every run to end", people);
    await cluster.checkData();
  } catch (error) {
    violations.push(`${error.message} ${error.stdout ?? ""}`);
  } finally {
    load.isAbandoned = true;
    await cluster.close();
    receiver.close();
  }
  const repeats = receiver.writes.filter(({ isRepeat }) => isRepeat).length;
  return { violations, takeoversMs, killsMidWrite, ...load.counts, effects: receiver.effects.size, repeats };
}

/** Until only the other nodes have a lease. */
async function untilLapsed({ url }) {
  const client = new pg.Client(url);
  await client.connect();
  const live = async () => (await client.query("SELECT FROM onceover.nodes WHERE expires_at > now()")).rowCount;
  while ((await live()) >= NODES) await sleep(50);
  await client.end();
}
