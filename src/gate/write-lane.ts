import type { ActionRecord } from "../domain/action.js";
import type { RunContext } from "../engine/context.js";

/** Lets the writes of one turn go one at a time: of those that are ready, the one proposed first. */
export class WriteLane {
  private holder: number | undefined;
  private readonly waiting = new Map<number, { rank: number; admit(): void }>();

  constructor(private readonly context: RunContext) {}

  isHeldBy(index: number): boolean {
    return this.holder === index;
  }

  enter(index: number, action: ActionRecord): Promise<void> {
    return new Promise((admit) => {
      this.waiting.set(index, { rank: rankOf(index, action), admit });
      void this.admitNext();
    });
  }

  leave(index: number): void {
    if (!this.isHeldBy(index)) return;
    this.holder = undefined;
    if (this.waiting.size > 0) void this.admitNext();
  }

  private async admitNext(): Promise<void> {
    // Decisions that were made together arrive one by one. The choice waits for them all.
    await this.context.caughtUp();
    if (this.holder !== undefined || this.waiting.size === 0) return;
    const [index, { admit }] = [...this.waiting].reduce((first, other) =>
      other[1].rank < first[1].rank ? other : first,
    );
    this.waiting.delete(index);
    this.holder = index;
    admit();
  }
}

/** After a replay, the write that had the lane gets it back: it may hold a target that an earlier one wants. */
function rankOf(index: number, { lock, status }: ActionRecord): number {
  if (lock !== null) return -2;
  return status === "ready" ? index : -1;
}
