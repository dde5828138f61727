import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const ASKS_OVER = 100;
const MOST_DELAY_MS = 60;

/** The world outside, over real HTTP. It keeps its own books, and emits "write" as each arrives. */
export class Receiver extends EventEmitter {
  writes = [];
  effects = new Set();
  /** The writes that have arrived and not yet taken effect. */
  open = new Set();
  /** People add a ref to these before they send the decision. */
  approved = new Set();
  mayRetry = new Set();
  #unanswered = new Set();
  #firstByRef = new Map();
  #server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    const answer = request.url === "/check" ? { happened: this.effects.has(body.ref) } : await this.#write(body);
    response.end(JSON.stringify(answer));
  });

  constructor(require) {
    super();
    this.require = require;
  }

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  isAnswering(pid) {
    return [...this.#unanswered].some((write) => write.pid === pid);
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #write(write) {
    const { ref, amount, account, tool, key } = write;
    const first = this.#firstByRef.get(ref) ?? write;
    const isKeyed = tool === "keyed" && key === first.key;
    this.#firstByRef.set(ref, first);
    this.require(amount <= ASKS_OVER || this.approved.has(ref), `${ref} was sent without permission`);
    this.require(
      first === write || isKeyed || this.mayRetry.delete(ref),
      `${ref} was sent again with no key or decision`,
    );
    const rival = [...this.open].find(
      (one) => one.account === account && one.ref !== ref && !this.effects.has(one.ref),
    );
    this.require(!rival || this.effects.has(ref), `${ref} overlaps ${rival?.ref} on account ${account}`);
    this.writes.push(Object.assign(write, { isRepeat: first !== write, atMs: performance.now() }));
    this.open.add(write);
    this.#unanswered.add(write);
    this.emit("write", write);
    await sleep(Math.random() * MOST_DELAY_MS);
    this.require(isKeyed || !this.effects.has(ref), `${ref} took effect twice`);
    this.effects.add(ref);
    this.open.delete(write);
    await sleep(Math.random() * MOST_DELAY_MS);
    this.#unanswered.delete(write);
    return "paid";
  }
}
