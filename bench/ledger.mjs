import { openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Receiver } from "./work.mjs";

/** A receiver that several processes share, and that outlives a kill: a file to which each adds its lines. */
export class Ledger {
  #path;
  #file;

  constructor(folder) {
    this.#path = join(folder, "ledger.txt");
    this.#file = openSync(this.#path, "a");
  }

  note(kind, subject) {
    writeSync(this.#file, `${kind} ${subject}\n`);
  }

  allow(orderId) {
    this.note("allow", orderId);
  }

  execute = ({ order_id, amount }) => {
    this.note("effect", order_id);
    return { order_id, amount, status: "ok" };
  };

  #lines() {
    return readFileSync(this.#path, "utf8")
      .split("\n")
      .map((line) => line.split(" "));
  }

  subjectsOf(wanted) {
    return this.#lines().flatMap(([kind, subject]) => (kind === wanted ? [subject] : []));
  }

  check(expectedEffects) {
    const receiver = new Receiver();
    for (const [kind, order_id] of this.#lines()) {
      if (kind === "allow") receiver.allow(order_id);
      if (kind === "effect") receiver.execute({ order_id });
    }
    receiver.check(expectedEffects);
  }
}
