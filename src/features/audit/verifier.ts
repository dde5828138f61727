// Checks a chain's entries, one at a time, and then its head. It needs nothing but those.

import { CHAIN_START, contentDigest, lineOf, nextHash } from "../../core/model/chain.js";
import type { ExportedEntry, Head } from "./contract.js";
import { isSignatureRight } from "./signatures.js";

export interface Flaw {
  /** The entry at fault. */
  position: number;
  kind: "changed" | "dropped" | "moved" | "head";
  problem: string;
}

type Named = Pick<ExportedEntry, "position" | "type" | "id">;

const nameOf = ({ position, type, id }: Named) => `Entry ${position} (${type} ${id})`;

const MOST_FLAWS = 100;

export class Verifier {
  count = 0;
  /** What the first entry follows. */
  start = CHAIN_START;
  /** How far retention says that it has removed the chain, and before what time it has removed contents. */
  readonly removed = { position: 0, before: "" };
  withoutContent = 0;
  private last: typeof CHAIN_START | undefined;
  private readonly flaws: Flaw[] = [];
  private unexplained: (Named & { at: string })[] = [];
  private hasNoted = false;

  /** `noted` is the hash of an earlier head, which the chain must pass through. */
  constructor(private readonly noted?: string) {}

  add(entry: ExportedEntry): void {
    const { position, at, type, id, content, previous, hash } = entry;
    if (!this.last && previous !== CHAIN_START.hash) this.start = { position: position - 1, hash: previous };
    const last = this.last ?? this.start;
    const isWhole = hash === nextHash(previous, lineOf(at, entry));
    // An entry that has the right hash before it, but the wrong position, is in its place.
    const place = previous === last.hash || (!isWhole && this.last) ? last.position + 1 : position;
    const changed = (how: string) => this.flag(place, "changed", `${nameOf({ position: place, type, id })} ${how}`);
    if (position > last.position + 1 && previous !== last.hash) this.flagDropped(last.position + 1, position - 1);
    else if (!isWhole || position !== place) changed("was changed: it does not match its hash.");
    else if (position <= last.position) this.flagMoved(entry);
    else if (previous !== last.hash) changed("does not follow the entry before it. One of the two was changed.");
    if (content && contentDigest(content) !== entry.digest)
      changed("was changed: its content is not what was recorded.");

    if (content === null && at >= this.removed.before) this.unexplained.push({ position, at, type, id });
    if (type === "retention" && isWhole) this.noteRetention(entry);
    this.withoutContent += Number(content === null);
    this.hasNoted ||= isWhole && (hash === this.noted || previous === this.noted);
    this.count++;
    const reached = previous === last.hash ? place : position;
    if (reached > last.position) this.last = { position: reached, hash };
  }

  /** For a line that is no entry at all. It stands in the next entry's place. */
  addUnreadable(cause: string): void {
    const position = this.end.position + 1;
    this.flag(position, "changed", `Entry ${position} was changed: ${cause}`);
  }

  get end(): typeof CHAIN_START {
    return this.last ?? this.start;
  }

  /** Checks the head that closes an export. */
  close(head: Head | undefined): void {
    const { position, hash } = this.end;
    const flag = (problem: string) => this.flag(position + 1, "head", problem);
    if (!head) flag(`There is no head after entry ${position}, so the end was cut off.`);
    else if (!isSignatureRight(head)) flag("The head was changed: it does not match its signature.");
    else if (head.position > position) this.flagDropped(position + 1, head.position);
    else if (head.position < position || head.hash !== hash)
      flag(
        `The head is of entry ${head.position}, and the entries do not lead to it. They were rewritten or added to.`,
      );
  }

  /** Whether the chain passes through the head that was noted. */
  get isNotedInChain(): boolean {
    return this.hasNoted || this.noted === this.start.hash;
  }

  /** The earliest comes first. */
  finish(): Flaw[] {
    const flaws = [...this.flaws];
    if (this.start.position > this.removed.position && !flaws.some(({ position }) => position <= this.start.position))
      flaws.push(dropped(this.removed.position + 1, this.start.position));
    for (const entry of this.unexplained.slice(0, MOST_FLAWS)) {
      const problem = `${nameOf(entry)} was changed: its content is gone, and retention did not remove it.`;
      flaws.push({ position: entry.position, kind: "changed", problem });
    }
    return flaws.sort((a, b) => a.position - b.position);
  }

  private noteRetention({ id: before, number }: ExportedEntry): void {
    this.removed.position = Math.max(this.removed.position, number);
    if (before <= this.removed.before) return;
    this.removed.before = before;
    this.unexplained = this.unexplained.filter(({ at }) => at >= before);
  }

  private flag(position: number, kind: Flaw["kind"], problem: string): void {
    if (this.flaws.length < MOST_FLAWS && !this.flaws.some((flaw) => flaw.position === position))
      this.flaws.push({ position, kind, problem });
  }

  private flagDropped(from: number, to: number): void {
    const { kind, problem } = dropped(from, to);
    this.flag(from, kind, problem);
  }

  /** It was taken for dropped when its place was passed. */
  private flagMoved(entry: ExportedEntry): void {
    const at = this.flaws.findIndex(({ position, kind }) => position === entry.position && kind === "dropped");
    if (at >= 0) this.flaws.splice(at, 1);
    this.flag(
      entry.position,
      "moved",
      `${nameOf(entry)} was moved or repeated: it comes after entry ${this.end.position}.`,
    );
  }
}

function dropped(from: number, to: number): Flaw {
  const problem = from === to ? `Entry ${from} was dropped.` : `Entries ${from} to ${to} were dropped.`;
  return { position: from, kind: "dropped", problem };
}
